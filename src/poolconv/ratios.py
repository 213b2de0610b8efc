"""Floats that stand for simple fractions, such as 0.1 or 1/3."""

import math

MAX_DIVISOR = 1 << 20


def as_ratio(value: float) -> tuple[int, int] | None:
    """The numerator and small denominator of which the value is the nearest float, if any."""
    if isinstance(value, int) or value.is_integer():
        return (int(value), 1) if abs(value) < 1 << 63 else None
    from fractions import Fraction

    nearest = Fraction(value).limit_denominator(MAX_DIVISOR) if math.isfinite(value) else 0
    return nearest.as_integer_ratio() if float(nearest) == value else None
