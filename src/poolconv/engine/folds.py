"""Maxima, minima and sums over windows, one axis at a time: the cost follows the side."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from poolconv.engine.blocks import MANY_CHANNELS, compact
from poolconv.engine.values import Array, DType
from poolconv.engine.windows import Patch, Run


class Fold(NamedTuple):
    """A pool in three parts: lift pixels to some layers, combine each layer, lower the results."""

    combine: np.ufunc
    neutral: float  # Padding, which never changes a result.
    dtype: DType
    lift: Callable[[Array], list[Array]] = lambda block: [block]
    lower: Callable[[list[Array], Patch], Array] = lambda layers, patch: layers[0]

    def over_windows(self, block: Array, patch: Patch) -> Array:
        padded = (patch.pad(layer, self.neutral, self.dtype) for layer in self.lift(block))
        return self.lower([fold_windows(layer, patch, self.combine) for layer in padded], patch)

    def over_tile(self, block: Array) -> list[Array]:
        """One tile's share of a window that covers the whole image."""
        return [self._to_one_pixel(layer) for layer in self.lift(block)]

    def over_shares(self, shares: Iterable[list[Array]], patch: Patch) -> Array:
        layers = zip(*shares, strict=True)
        return self.lower([self._to_one_pixel(np.concatenate(layer)) for layer in layers], patch)

    def _to_one_pixel(self, block: Array) -> Array:
        block = compact(block)
        while block.shape[0] > block.shape[1] and len(block) % 2 == 0:
            block = block.reshape(len(block) // 2, -1, block.shape[2])  # Longer rows are faster.
        row_dtype = self.dtype
        if self.combine is np.add and block.dtype.kind == "u" and block.itemsize < 4:
            row_dtype = np.min_scalar_type(len(block) << 8 * block.itemsize)
        row = self.combine.reduce(block, axis=0, dtype=row_dtype)
        pixel: Array = self.combine.reduce(np.ascontiguousarray(row.T), axis=1, dtype=self.dtype)
        return pixel[None, None]


def fold_windows(padded: Array, patch: Patch, combine: np.ufunc) -> Array:
    return fold_across(fold_down(padded, patch.rows, combine), patch.columns, combine)


def fold_down(block: Array, run: Run, combine: np.ufunc) -> Array:
    size, stride = run.axis.size, run.axis.stride
    if size - 1 > stride * size.bit_length():
        return _fold_by_doubling(block, run, combine)
    if size == 1:
        return block[run.tap(0)]
    if size > 2 * len(run.outputs) and run.axis.dilation == 1:
        # Without `out=`, with which NumPy 2.1 gets minima of reversed rows wrong.
        starts = range(0, len(run.outputs) * stride, stride)
        reduced: Array = np.empty_like(block[run.tap(0)])
        for row, start in zip(reduced, starts, strict=True):
            row[...] = combine.reduce(block[start : start + size], axis=0, dtype=block.dtype)
        return reduced
    result: Array = combine(block[run.tap(0)], block[run.tap(1)])
    for index in range(2, size):
        combine(result, block[run.tap(index)], out=result)
    return result


def fold_across(block: Array, run: Run, combine: np.ufunc) -> Array:
    # With few channels, folding every column and keeping some beats stepping between pixels.
    fold = fold_down if block.shape[2] >= MANY_CHANNELS else _fold_by_doubling
    return fold(block.swapaxes(0, 1), run, combine).swapaxes(0, 1)


def _fold_by_doubling(block: Array, run: Run, combine: np.ufunc) -> Array:
    """Windows of 2 from windows of 1, of 4 from 2, and so on, at every position."""
    size, dilation = run.axis.size, run.axis.dilation
    folded, length = block, 1

    def join(first: Array, second: Array, offset: int) -> Array:
        second = second[offset * dilation :]
        joined: Array = combine(first[: len(second)], second)
        return joined

    if combine is np.add:
        for digit in f"{size:b}"[1:]:
            folded, length = join(folded, folded, length), 2 * length
            if digit == "1":
                folded, length = join(folded, block, length), length + 1
    while length < size:  # Maxima and minima do not mind an overlap.
        more = min(length, size - length)
        folded, length = join(folded, folded, more), length + more
    return folded[run.tap(0)]
