"""What is known of the samples before any is seen: their type, range and channels."""

import math
from typing import NamedTuple

import numpy as np

from poolconv.errors import PoolconvError
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, DType, limits

_INTEGERS = [np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "i8")]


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

    def bounds(self, low: float, high: float) -> tuple[float, float]:
        if math.isinf(high):
            return -math.inf, math.inf
        return (
            self.positive * low + self.negative * high,
            self.positive * high + self.negative * low,
        )


class Values(NamedTuple):
    """The range always includes 0, so padding and partial sums stay inside it."""

    dtype: DType
    low: float
    high: float
    real: DType  # For work that is not in whole numbers.
    channels: int
    alpha: bool  # Whether the last channel is coverage, not colour.
    opaque: float  # The alpha of an opaque pixel.
    may_round: bool = False  # Whether whole numbers past 64 bits may become float64.

    @classmethod
    def of(
        cls, dtype: DType, channels: int, *, alpha: bool, opaque: float, float64: bool = False
    ) -> "Values":
        wide = float64 or dtype.itemsize >= (8 if dtype.kind == "f" else 4)
        native = dtype.newbyteorder("=")
        return cls(
            native, *limits(dtype), FLOAT64 if wide else FLOAT32, channels, alpha, opaque, float64
        )

    @property
    def is_whole(self) -> bool:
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

    def as_real(self, low: float, high: float) -> "Values":
        dtype = FLOAT64 if self.dtype == FLOAT64 else self.real
        if max(-low, high) > 1e38:
            low, high = -math.inf, math.inf
        return self._replace(dtype=dtype, low=min(low, 0), high=max(high, 0))

    def with_alpha(self) -> "Values":
        """These colours once alpha has weighed them, in a float that keeps their digits."""
        real = self.as_real(self.low, max(self.high, self.opaque))
        return real._replace(dtype=np.result_type(real.dtype, self.dtype))

    def as_whole(self, low: float, high: float) -> "Values":
        """This type if it holds the range, else the narrowest that does, else int64."""
        low, high = max(min(low, 0), -(1 << 64)), min(max(high, 0), 1 << 64)
        wider = (dtype for dtype in _INTEGERS if dtype.itemsize >= self.dtype.itemsize)
        dtype = next((d for d in (self.dtype, *wider) if holds(d, low, high)), None)
        if dtype is None and self.may_round:
            return self.as_real(-math.inf, math.inf)
        return self._replace(dtype=_INTEGERS[-1] if dtype is None else dtype, low=low, high=high)

    def weighted(self, gain: Gain) -> "Values":
        """The values of a weighted sum: exact, where weights and samples are whole."""
        exact = self.is_whole and isinstance(gain.positive + gain.negative, int)
        return (self.as_whole if exact else self.as_real)(*gain.bounds(self.low, self.high))


def check_no_overflow(block: Array, gain: Gain, bias: float = 0) -> None:
    """Where types alone cannot rule out wrapping past 64 bits, the samples must."""
    low, high = gain.bounds(min(int(block.min()), 0), max(int(block.max()), 0))
    if not holds(_INTEGERS[-1], low - bias, high + bias):
        raise PoolconvError(
            "these values could outgrow 64-bit integers; use --dtype float64 to allow rounding"
        )
