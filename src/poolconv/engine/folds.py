"""Maxima, minima and sums over windows, one axis at a time: the cost follows the side."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from poolconv.engine.blocks import MANY_CHANNELS, compact
from poolconv.engine.windows import Patch, Sweep
from poolconv.geometry import Axis
from poolconv.image.arrays import Array, DType, limits

_TALL, _MANY_CALLS = 4, 256  # Rows of a window.


class Term(NamedTuple):
    """Samples to combine over each window."""

    samples: Array
    combine: np.ufunc
    neutral: float  # Padding, which never changes a result.
    dtype: DType

    @classmethod
    def sum_of(cls, samples: Array, dtype: DType) -> "Term":
        return cls(samples, np.add, 0, dtype)

    @classmethod
    def any_of(cls, mask: Array) -> "Term":
        return cls(mask, np.maximum, False, mask.dtype)

    def over_windows(self, patch: Patch) -> Array:
        if self.combine is not np.add:
            padded = patch.pad(self.samples, self.neutral, self.dtype)
            return fold_windows(padded, patch, self.combine)
        padded = patch.pad(self.samples)
        if patch.rows.axis.size < _TALL and _are_pairs(padded, patch.columns.axis, self.dtype):
            return fold_down(_pair_sums(padded, self.dtype), patch.rows, np.add)
        return fold_across(_sum_down(padded, patch.rows, self.dtype), patch.columns, np.add)

    def over_all(self) -> "Term":
        """As one pixel."""
        block = compact(self.samples)
        while block.shape[0] > block.shape[1] and len(block) % 2 == 0:
            block = block.reshape(len(block) // 2, -1, block.shape[2])  # Longer rows are faster.
        is_sum = self.combine is np.add
        dtype = _narrowest_sum(block, len(block), self.dtype) if is_sum else self.dtype
        row = self.combine.reduce(block, axis=0, dtype=dtype)
        pixel = self.combine.reduce(np.ascontiguousarray(row.T), axis=1, dtype=self.dtype)
        return self._replace(samples=pixel[None, None])


Terms: TypeAlias = dict[str, Term]


class Fold(NamedTuple):
    """A pool whose window can be put together from parts.

    `terms` says what to combine over the windows, such as values and counts, and `finish` makes
    the result from those.
    """

    terms: Callable[[Array], Terms]
    finish: Callable[[dict[str, Array], Patch], Array]

    @classmethod
    def of_samples(cls, combine: np.ufunc, neutral: float, dtype: DType) -> "Fold":
        return cls(
            lambda block: {"samples": Term(block, combine, neutral, dtype)},
            lambda folded, patch: folded["samples"],
        )

    def over_windows(self, block: Array, patch: Patch) -> Array:
        terms = self.terms(block)
        return self.finish({name: term.over_windows(patch) for name, term in terms.items()}, patch)

    def over_tile(self, block: Array) -> Terms:
        """One tile's share of a window that covers the whole image."""
        return {name: term.over_all() for name, term in self.terms(block).items()}

    def over_shares(self, shares: Iterator[Terms], patch: Patch) -> Array:
        folded = {name: term.samples for name, term in next(shares).items()}
        for share in shares:
            folded = {
                name: term.combine(folded[name], term.samples) for name, term in share.items()
            }
        return self.finish(folded, patch)


def fold_windows(padded: Array, patch: Patch, combine: np.ufunc) -> Array:
    return fold_across(fold_down(padded, patch.rows, combine), patch.columns, combine)


def fold_down(block: Array, sweep: Sweep, combine: np.ufunc) -> Array:
    size, stride = sweep.axis.size, sweep.axis.stride
    if size - 1 > stride * size.bit_length():
        return _fold_by_doubling(block, sweep, combine)
    if size == 1:
        return block[sweep.tap(0)]
    is_exact = combine is not np.add or block.dtype.kind != "f"  # `reduce` may add in any order.
    if size > 2 * len(sweep.outputs) and sweep.axis.dilation == 1 and is_exact:
        # Without `out=`, with which NumPy 2.1 gets minima of reversed rows wrong.
        starts = range(0, len(sweep.outputs) * stride, stride)
        reduced: Array = np.empty_like(block[sweep.tap(0)])
        for row, start in zip(reduced, starts, strict=True):
            row[...] = combine.reduce(block[start : start + size], axis=0, dtype=block.dtype)
        return reduced
    result: Array = combine(block[sweep.tap(0)], block[sweep.tap(1)])
    for index in range(2, size):
        combine(result, block[sweep.tap(index)], out=result)
    return result


def _sum_down(block: Array, sweep: Sweep, dtype: DType) -> Array:
    """Columns are summed in the narrowest type that holds them, and widened after."""
    narrow = _narrowest_sum(block, sweep.axis.size, dtype)
    if _TALL <= sweep.axis.size <= min(sweep.axis.stride, _MANY_CALLS) and narrow != block.dtype:
        sums = compact(block[sweep.tap(0)], narrow)  # Each row is read once, so widen as it is.
        for index in range(1, sweep.axis.size):
            np.add(sums, block[sweep.tap(index)], out=sums, casting="unsafe")
        return compact(sums, dtype)
    return compact(fold_down(compact(block, narrow), sweep, np.add), dtype)


def _narrowest_sum(block: Array, terms: int, dtype: DType) -> DType:
    """A type for sums of that many samples, where `dtype` holds those of a whole window."""
    if block.dtype.kind != "u" or block.itemsize > 2:
        return dtype
    narrow: DType = np.min_scalar_type(terms * limits(block.dtype)[1])
    return narrow if narrow.itemsize < dtype.itemsize else dtype


def _are_pairs(block: Array, columns: Axis, sums: DType) -> bool:
    """Whether the two samples of each window's row make one word of the sums' type."""
    in_twos = (columns.size, columns.stride, columns.dilation, block.shape[2]) == (2, 2, 1, 1)
    return in_twos and block.dtype.kind == sums.kind == "u" and sums.itemsize == 2 * block.itemsize


def _pair_sums(block: Array, dtype: DType) -> Array:
    """A word is low + high x 2^bits, so taking away high x (2^bits - 1) leaves their sum."""
    words, bits = block[:, :, 0].view(dtype), 8 * block.itemsize
    excess = words >> bits
    excess *= (1 << bits) - 1
    sums: Array = np.subtract(words, excess, out=excess)[:, :, None]
    return sums


def fold_across(block: Array, sweep: Sweep, combine: np.ufunc) -> Array:
    # With few channels, folding every column and keeping some beats stepping between pixels.
    fold = fold_down if block.shape[2] >= MANY_CHANNELS else _fold_by_doubling
    return fold(block.swapaxes(0, 1), sweep, combine).swapaxes(0, 1)


def _fold_by_doubling(block: Array, sweep: Sweep, combine: np.ufunc) -> Array:
    """Windows of 2 from windows of 1, of 4 from 2, and so on, at every position."""
    size, dilation = sweep.axis.size, sweep.axis.dilation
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
    return folded[sweep.tap(0)]
