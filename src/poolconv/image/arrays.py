"""The array types that every layer shares."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

UINT8, UINT16 = np.dtype("u1"), np.dtype("u2")
FLOAT32, FLOAT64 = np.dtype("f4"), np.dtype("f8")


def limits(dtype: DType) -> tuple[float, float]:
    if dtype.kind == "f":
        return -math.inf, math.inf
    bits = 8 * dtype.itemsize - (dtype.kind == "i")
    return -(1 << bits) if dtype.kind == "i" else 0, (1 << bits) - 1


def full_scale(dtype: DType) -> float:
    """White, or opaque."""
    return 1 if dtype.kind == "f" else limits(dtype)[1]


def cut(span: range, origin: int = 0) -> slice:
    """These positions, in an array that begins at `origin`."""
    return slice(span.start - origin, span.stop - origin)


def split(span: range, length: int) -> list[range]:
    """Consecutive pieces of that length; the last may be shorter."""
    return [span[start : start + length] for start in range(0, len(span), length)]
