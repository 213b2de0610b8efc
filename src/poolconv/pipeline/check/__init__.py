"""Comparing with someone else's result, and finding why it differs. Start at `verdict.judge`."""
