"""Numbers and users' text, as messages and views spell them."""

import math
from collections.abc import Iterable
from typing import Any


def count(amount: int, noun: str) -> str:
    return f"{amount} {noun}" if amount == 1 else f"{amount} {noun}s"


def difference(differing: int, values: int) -> str:
    return f"{differing} of {count(values, 'value')} {'differs' if differing == 1 else 'differ'}"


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


def shared_digits(values: Iterable[float]) -> int:
    """The leading digits that tell these values nothing of each other, as in 1000.1 and 1000.7."""
    finite = [value for value in values if math.isfinite(value)]
    low, high = min(finite, default=0), max(finite, default=0)
    if low == high or low <= 0 <= high:
        return 0
    return min(int(math.log10(max(-low, high) / (high - low))), 9)


def short(value: Any, digits: int = 4) -> str:
    """Thousands are rounded to units, which is shorter than an exponent."""
    return number(round(value) if 10**digits <= abs(value) < 1e6 else value, digits)


def told_apart(low: float, high: float, digits: int = 4) -> tuple[str, str]:
    digits += shared_digits([low, high])
    return short(low, digits), short(high, digits)


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that no terminal obeys them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
