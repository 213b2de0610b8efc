"""What is known of the samples before any is seen: their type, range and channels. Also helpers
that keep sums from overflowing."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from poolconv.errors import PoolconvError, option
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, DType, limits

# How precise a step must be, which follows from what becomes of its result.
Precision: TypeAlias = Literal[
    "usual",  # It stays floats, which are float32 unless the samples need more.
    "float64",  # It stays float64, so whole numbers beyond 64 bits may be rounded.
    "exact",  # It is rounded to integers in the end. Fractions stay exact, and floats are float64.
    "rounded",  # It is rounded to integers at once, so only the rounded value need be right.
]

INT64 = np.dtype("i8")
_INTEGERS = [*(np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4")), INT64]
_LARGEST_FLOAT32 = 1e38
_LARGEST_DIVISOR = 1 << 53
_HALF = 32


def holds(dtype: DType, low: float, high: float) -> bool:
    least, most = limits(dtype)
    return least <= low and high <= most


def exact_float(magnitude: float) -> DType | None:
    """The narrowest float in which whole numbers up to `magnitude` add without rounding."""
    return FLOAT32 if magnitude <= 1 << 24 else FLOAT64 if magnitude <= 1 << 53 else None


class Gain(NamedTuple):
    """The sums of the positive and of the negative weights that a window applies."""

    positive: float
    negative: float = 0

    @property
    def absolute(self) -> float:
        return self.positive - self.negative

    def bounds(self, low: float, high: float) -> tuple[float, float]:
        if math.isinf(high):
            return -math.inf, math.inf
        return (
            self.positive * low + self.negative * high,
            self.positive * high + self.negative * low,
        )


class Values(NamedTuple):
    """The range always includes 0, so padding and partial sums stay inside it.

    Fractions of whole numbers stay exact by never being divided: blocks hold their numerators, and
    `dtype`, `low`, `high` and `opaque` describe those. The one division comes with the rounding.
    """

    dtype: DType
    low: float
    high: float
    real: DType  # For work that is not exact, and for fractions once they are divided.
    channels: int
    alpha: bool  # Whether the last channel is coverage, not colour.
    opaque: float  # The alpha of an opaque pixel.
    missing: bool = False  # Whether blocks are masked arrays.
    precision: Precision = "usual"  # Of the step that is given these values.
    is_fraction: bool = False
    divisor: int = 1

    @classmethod
    def of(
        cls,
        dtype: DType,
        channels: int,
        *,
        alpha: bool = False,
        opaque: float = 1,
        missing: bool = False,
    ) -> "Values":
        """Describe stored samples, which may be anything that their type holds."""
        real = FLOAT64 if dtype.itemsize >= (8 if dtype.kind == "f" else 4) else FLOAT32
        return cls(dtype.newbyteorder("="), *limits(dtype), real, channels, alpha, opaque, missing)

    @property
    def is_whole(self) -> bool:
        """Whether blocks hold integers, which may be numerators."""
        return self.dtype.kind != "f"

    @property
    def is_finite(self) -> bool:
        return self.high < math.inf

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    @property
    def may_overflow(self) -> bool:
        return not holds(self.dtype, self.low, self.high)

    def can_defer(self, divisor: int) -> bool:
        """Whether a division by this can wait for the end."""
        return (self.is_whole or self.is_fraction) and self.divisor * divisor <= _LARGEST_DIVISOR

    def as_fraction(self, low: float, high: float, divisor: int, *, whole: bool = True) -> "Values":
        """Numerators in this range, over a further divisor. Large ones are floats, which are exact
        up to 2^53, and beyond that lose digits where integers would wrap."""
        numerators = self.as_whole(low, high) if whole and self.is_whole else None
        if numerators is None or numerators.dtype.itemsize > 4:
            numerators = self._replace(dtype=FLOAT64, low=min(low, 0), high=max(high, 0))
        opaque, divisor = self.opaque * divisor, self.divisor * divisor
        return numerators._replace(is_fraction=True, divisor=divisor, opaque=opaque)

    def divided(self) -> "Values":
        """The values themselves, as a user gets them."""
        if not self.is_fraction:
            return self
        plain = self._replace(dtype=self.real, is_fraction=False, divisor=1)
        low, high, opaque = (n / self.divisor for n in (self.low, self.high, self.opaque))
        return plain.as_real(low, high)._replace(opaque=opaque)

    def as_real(self, low: float, high: float) -> "Values":
        dtype = FLOAT64 if self.dtype == FLOAT64 or self.is_fraction else self.real
        if max(-low, high) > _LARGEST_FLOAT32:
            low, high = -math.inf, math.inf
        return self._replace(dtype=dtype, low=min(low, 0), high=max(high, 0))

    def with_alpha(self) -> "Values":
        """These colours once alpha has weighed them, in a float that keeps their digits."""
        high = max(self.high, self.opaque)
        if not self.can_defer(1):
            return self.as_real(self.low, high)
        real = self.real if self.is_fraction else np.result_type(self.real, self.dtype)
        return self.as_fraction(self.low, high, 1, whole=False)._replace(real=real)

    def as_whole(self, low: float, high: float) -> "Values":
        """This type if it holds the range, else the narrowest that does, else int64."""
        bounds = max(min(low, 0), -(1 << 64)), min(max(high, 0), 1 << 64)
        wider = (dtype for dtype in _INTEGERS if dtype.itemsize >= self.dtype.itemsize)
        dtype = next((d for d in (self.dtype, *wider) if holds(d, *bounds)), None)
        if dtype is None and self.is_fraction:
            return self.as_real(low, high)
        if dtype is None and self.precision == "float64":
            return self.as_real(-math.inf, math.inf)
        return self._replace(dtype=INT64 if dtype is None else dtype, low=bounds[0], high=bounds[1])

    def weighted(self, gain: Gain) -> "Values":
        """The values of a weighted sum: exact, where weights and samples are whole."""
        exact = self.is_whole and isinstance(gain.positive + gain.negative, int)
        return (self.as_whole if exact else self.as_real)(*gain.bounds(self.low, self.high))


def fits_64_bits(block: Array, gain: Gain, bias: float = 0) -> bool:
    """Where types alone cannot rule out wrapping, the samples must."""
    low, high = gain.bounds(min(int(block.min()), 0), max(int(block.max()), 0))
    return holds(INT64, low - bias, high + bias)


def check_no_overflow(block: Array, gain: Gain, bias: float = 0) -> None:
    if not fits_64_bits(block, gain, bias):
        raise PoolconvError(
            "these values could outgrow 64-bit integers; "
            f"use {option('dtype', 'float64')} to allow rounding"
        )


def halves(block: Array) -> tuple[Array, Array]:
    """The high and low bits of 64-bit integers, which can be summed apart."""
    return (block >> _HALF).astype(INT64), (block & (1 << _HALF) - 1).astype(INT64)


def join_halves(high: Array, low: Array) -> Array:
    """As float64, rounded only now, after all that cancels has."""
    carry, low = halves(low.astype(INT64, copy=False))
    joined: Array = np.ldexp((high.astype(INT64, copy=False) + carry).astype(FLOAT64), _HALF) + low
    return joined


def without_overflow(mean: Callable[[Array], Array], block: Array, gain: Gain) -> Array:
    """A linear function of floats. Where its sums overflow, it is redone on smaller samples."""
    try:
        with np.errstate(over="raise"):
            return mean(block)
    except FloatingPointError:
        _, bits = math.frexp(gain.absolute)
        first = mean(block)
        return np.where(np.isfinite(first), first, np.ldexp(mean(np.ldexp(block, -bits)), bits))
