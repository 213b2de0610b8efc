"""Correlation without BLAS: as a sum of shifted copies of a block, which is the fastest way for a
few weights, or by `einsum` where each channel has a kernel of its own."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided

from poolconv.engine.blocks import MANY_CHANNELS, compact, copy_pixels
from poolconv.engine.windows import Patch
from poolconv.image.arrays import Array, DType

_WIDE_STRIDE = 4
_RUN = 1024  # Samples in the innermost loop: enough to hide its start, and the weights stay cached.
_LONG_PIXEL = 64  # With this many channels, a loop over one pixel beats gathering strided ones.


class Taps:
    """Taps of equal weight are added first and multiplied once; weights of 0 are skipped."""

    def __init__(self, weights: Array) -> None:
        groups = defaultdict(list)
        for (row, column), weight in np.ndenumerate(weights):
            if weight:
                groups[abs(weight.item())].append((weight < 0, row, column))
        # Ones go last, as they need no array of their own; a positive tap starts each group.
        ordered = sorted(groups.items(), key=lambda group: group[0] == 1)
        self.groups = [(weight, sorted(taps)) for weight, taps in ordered] or [(0, [(False, 0, 0)])]
        self.passes = sum(len(taps) + (weight != 1) for weight, taps in self.groups) - 1

    def __call__(self, padded: Array, patch: Patch) -> Array:
        rows, (axis, outputs) = patch
        if padded.shape[2] >= MANY_CHANNELS:
            return self._sum(padded, patch)
        if axis.stride > _WIDE_STRIDE:
            return self._sum(padded, patch, gather=True)
        # Summing every column and keeping some beats stepping between narrow pixels.
        every = patch.columns._replace(
            axis=axis._replace(stride=1), outputs=range((len(outputs) - 1) * axis.stride + 1)
        )
        return self._sum(padded, Patch(rows, every))[:, :: axis.stride]

    def _sum(self, padded: Array, patch: Patch, *, gather: bool = False) -> Array:
        def shifted(row: int, column: int) -> Array:
            view = padded[patch.rows.tap(row), patch.columns.tap(column)]
            return compact(view) if gather else view

        total = None
        for weight, taps in self.groups:
            terms = ((negative, shifted(row, column)) for negative, row, column in taps)
            if weight == 1 and total is not None:
                _accumulate(total, terms)
                continue
            negative, group = _signed_sum(terms, weight)
            if total is None:
                total = np.negative(group, out=group) if negative else group
            else:
                _accumulate(total, iter([(negative, group)]))
        assert total is not None
        return total


def _signed_sum(terms: Iterator[tuple[bool, Array]], weight: float) -> tuple[bool, Array]:
    """A new array: `weight` times the terms' sum, with signs relative to the first term's."""
    negative, first = next(terms)
    second = next(terms, None)
    if second is None:
        return negative, first * weight
    total = first + second[1] if second[0] == negative else first - second[1]
    _accumulate(total, ((sign != negative, term) for sign, term in terms))
    if weight != 1:
        total *= weight
    return negative, total


def _accumulate(total: Array, terms: Iterator[tuple[bool, Array]]) -> None:
    for negative, term in terms:
        (np.subtract if negative else np.add)(total, term, out=total)


class Depthwise:
    """The weights are repeated along a run of pixels, which one loop then covers."""

    def __init__(self, weights: Array, groups: int, stride: int, dtype: DType) -> None:
        channels = len(weights)
        self.multiplier = channels // groups
        self.gathers = stride > 1 and channels < _LONG_PIXEL
        self.pixels = max(_RUN // channels, 1) if stride == 1 or self.gathers else 1
        self.weights = np.tile(weights[:, 0].transpose(1, 2, 0).astype(dtype, "C"), self.pixels)

    def __call__(self, padded: Array, patch: Patch) -> Array:
        padded = compact(padded, self.weights.dtype)
        if self.multiplier > 1:
            padded = padded.repeat(self.multiplier, axis=2)
        windows = _gathered_windows(padded, patch) if self.gathers else patch.windows(padded)
        taps = windows.transpose(0, 2, 3, 1, 4)
        (height, width), channels = patch.size, padded.shape[2]
        result = np.empty((height, width, channels), padded.dtype)
        rest = width % self.pixels
        for part, pixels in (slice(width - rest), self.pixels), (slice(width - rest, width), rest):
            if (out := result[:, part]).size:
                run = pixels * channels
                samples = taps[:, :, :, part].reshape(*taps.shape[:3], -1, run)
                weights = self.weights[:, :, :run]
                np.einsum("yijrs,ijs->yrs", samples, weights, out=out.reshape(height, -1, run))
        return result


def _gathered_windows(padded: Array, patch: Patch) -> Array:
    """As `Patch.windows`, but each tap's pixels lie side by side, whatever the stride."""
    rows, columns = patch.rows.axis, patch.columns.axis
    stack = np.empty((len(padded), columns.size, patch.size[1], padded.shape[2]), padded.dtype)
    for column in range(columns.size):
        copy_pixels(stack[:, column], padded[:, patch.columns.tap(column)])
    down, tap, across, channel = stack.strides
    shape = *patch.size, rows.size, columns.size, padded.shape[2]
    strides = down * rows.stride, across, down * rows.dilation, tap, channel
    return as_strided(stack, shape, strides, writeable=False)
