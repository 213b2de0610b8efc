"""Bytes to frames and back. Each library's quirks stay in its own module."""
