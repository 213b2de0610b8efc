"""The array types that every layer shares."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from poolconv.geometry import Mirror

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


def overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def mirror_view(block: Array, mirror: Mirror) -> Array:
    block = block[:: -1 if mirror.rows else 1, :: -1 if mirror.columns else 1]
    return block.swapaxes(0, 1) if mirror.transpose else block


def stack_rows(bands: Sequence[Array], axis: int = 0) -> Array:
    """One under another, with their masks if they have such."""
    is_masked = type(bands[0]) is not np.ndarray
    stacked = np.concatenate([np.asarray(band) for band in bands], axis)
    if is_masked:
        masks = [np.ma.getmaskarray(band) for band in bands]
        return np.ma.MaskedArray(stacked, np.concatenate(masks, axis))
    return stacked


def interleave_rows(blocks: Sequence[Array]) -> Array:
    """Join blocks of one shape: the first row of each, then the second of each, and so on."""
    by_row = stack_rows([block[:, None] for block in blocks], axis=1)
    return by_row.reshape(-1, *blocks[0].shape[1:])


def split(span: range, length: int) -> list[range]:
    """Consecutive pieces of that length; the last may be shorter."""
    return [span[start : start + length] for start in range(0, len(span), length)]
