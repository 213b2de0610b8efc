"""Comparing a result with someone else's, and finding the cause of a difference."""
