"""Bytes to arrays and back. Each library's quirks stay in its own module."""
