"""Numbers and users' text, as messages and views spell them."""

from typing import Any


def count(amount: int, noun: str) -> str:
    return f"{amount} {noun}" if amount == 1 else f"{amount} {noun}s"


def number(value: Any, digits: int = 7) -> str:
    """Whole numbers in full; others to a few significant digits."""
    if getattr(value, "mask", False):
        return "--"
    value = value.item() if hasattr(value, "item") else value
    if value != value:
        return "NaN"
    if isinstance(value, int) or (value.is_integer() and abs(value) < 1e15):
        return str(int(value))
    return f"{value:.{digits}g}"


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that no terminal obeys them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
