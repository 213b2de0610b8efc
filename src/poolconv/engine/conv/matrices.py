"""Correlation as matrix multiplication, which BLAS does far faster than NumPy can add.

A band matrix holds a copy of the kernel for each of several neighbouring outputs. Its zeros would
spread NaN and infinity, so the banded methods are for finite samples only.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from poolconv.engine.blocks import MANY_CHANNELS, chunks, compact
from poolconv.engine.windows import Patch, Sweep
from poolconv.geometry import Axis
from poolconv.image.arrays import Array, DType, cut, split

GROUP = 8  # Outputs for each band matrix: more waste work on zeros, fewer starve BLAS.
_VECTOR = 16
_CHUNK_BYTES = 1 << 20
_LEAST_COLUMNS = 32
_SMALL_PRODUCT = 1_000_000  # Up to this many multiplications, OpenBLAS skips a slow repacking.


def _band(weights: Array, axis: Axis, dtype: DType, group: int = GROUP) -> Array:
    """For each output of a group, the weights at the positions where it reads."""
    band = np.zeros((group, (group - 1) * axis.stride + axis.span, *weights.shape[1:]), dtype)
    for output, row in enumerate(band):
        row[output * axis.stride :][: axis.span : axis.dilation] = weights
    return band


def _multiply_groups(band: Array, samples: Array, step: int, out: Array) -> None:
    """`out = band @ samples`, with the band moving `step` rows on for each group of outputs."""
    size, depth = band.shape
    groups, rest = divmod(len(out), size)
    if groups:
        strides = (samples.strides[0] * step, *samples.strides)
        grouped = as_strided(samples, (groups, depth, samples.shape[1]), strides)
        np.matmul(band, grouped, out=out[: groups * size].reshape(groups, size, -1))
    if rest:
        tail = samples[groups * step :]
        np.matmul(band[:rest, : len(tail)], tail, out=out[-rest:])


class BandDown:
    """Any 2-D kernel. Each row is stacked with its shifts; a band then runs down the stack."""

    def __init__(self, weights: Array, rows: Axis, dtype: DType) -> None:
        self.band = _band(weights, rows, dtype).reshape(GROUP, -1)

    def __call__(self, padded: Array, patch: Patch) -> Array:
        (height, width), axis = patch.size, patch.columns.axis
        channels, step = padded.shape[2], GROUP * patch.rows.axis.stride * axis.size
        result = np.empty((height, width * channels), self.band.dtype)
        if axis.size == 1:
            samples = compact(padded[:, patch.columns.tap(0)], result.dtype)
            samples = samples.reshape(len(padded), -1)
            for part in split(range(width * channels), max(_SMALL_PRODUCT // self.band.size, 1024)):
                _multiply_groups(self.band, samples[:, cut(part)], step, result[:, cut(part)])
            return result.reshape(height, width, channels)

        shifts = self._shifts(padded, patch)
        in_cache = _CHUNK_BYTES // (len(padded) * axis.size * result.itemsize)
        length = max(min(in_cache, _SMALL_PRODUCT // self.band.size) // 64, 1) * 64
        room = np.empty(len(padded) * axis.size * length, result.dtype)
        for start in range(0, width * channels, length):
            out = result[:, start : start + length]
            stack = room[: len(padded) * axis.size * out.shape[1]].reshape(-1, out.shape[1])
            for columns, shifted in shifts:
                by_row = stack.reshape(len(padded), axis.size, -1)
                by_row[:, columns] = shifted[:, :, start : start + length]
            _multiply_groups(self.band, stack, step, out)
        return result.reshape(height, width, channels)

    def _shifts(self, padded: Array, patch: Patch) -> list[tuple[slice, Array]]:
        """Kernel columns, and views of what they read: (rows, those columns, samples).

        Columns that fall on the same phase of the stride share one gathering of its pixels.
        """
        axis, samples = patch.columns.axis, patch.size[1] * padded.shape[2]
        common = np.gcd(axis.stride, axis.dilation).item()
        period, shifts = axis.stride // common, []
        for first in range(min(period, axis.size)):
            phase = compact(padded[:, first * axis.dilation :: axis.stride])
            phase = compact(phase, self.band.dtype)
            shape = len(phase), len(range(first, axis.size, period)), samples
            pixel = phase.shape[2] * phase.itemsize
            strides = phase.strides[0], pixel * axis.dilation // common, phase.itemsize
            shifts.append((slice(first, None, period), as_strided(phase, shape, strides)))
        return shifts


class BandAcross:
    """A kernel of one row, on few channels. The band steps over the channels, so none is moved."""

    def __init__(self, weights: Array, columns: Axis, channels: int, dtype: DType) -> None:
        if columns.stride == 1:  # Then a group may be any run of samples, so it fills a vector.
            by_sample = columns._replace(dilation=columns.dilation * channels)
            band = _band(weights[0], by_sample, dtype, _VECTOR)
        else:
            band = np.kron(_band(weights[0], columns, dtype), np.eye(channels, dtype=dtype))
        self.band = np.ascontiguousarray(band.T)

    def __call__(self, padded: Array, patch: Patch) -> Array:
        (height, width), channels = patch.size, padded.shape[2]
        samples = compact(padded[patch.rows.tap(0)], self.band.dtype).reshape(height, -1)
        result = np.empty((height, width * channels), self.band.dtype)
        step = self.band.shape[1] * patch.columns.axis.stride
        _multiply_groups(self.band.T, samples.T, step, result.T)
        return result.reshape(height, width, channels)


class Mixing:
    """A layer's 4-D weights: a few rows of windows at a time, times one matrix for each group."""

    def __init__(self, weights: Array, groups: int, dtype: DType) -> None:
        by_group = weights.reshape(groups, -1, *weights.shape[1:]).transpose(0, 3, 4, 2, 1)
        self.matrices = by_group.astype(dtype, "C").reshape(groups, -1, by_group.shape[-1])

    def __call__(self, padded: Array, patch: Patch) -> Array:
        padded = compact(padded, self.matrices.dtype)
        groups, depth, outputs = self.matrices.shape
        result = np.empty((*patch.size, groups * outputs), self.matrices.dtype)
        rows = patch.rows.axis
        overlap = rows.dilation == 1 and rows.stride < rows.size
        if groups == 1 and overlap and padded.shape[2] < MANY_CHANNELS:
            self._by_columns(padded, patch, result)
            return result
        windows = patch.windows(padded)
        windows = windows.reshape(*windows.shape[:4], groups, -1)
        cells = max(_CHUNK_BYTES // (groups * depth * result.itemsize), 256)
        for part in chunks(*patch.size, cells):
            samples = windows[part].transpose(4, 0, 1, 2, 3, 5).reshape(groups, -1, depth)
            out = result[part].reshape(-1, groups, outputs).swapaxes(0, 1)
            np.matmul(samples, self.matrices, out=out)
        return result

    def _by_columns(self, padded: Array, patch: Patch, result: Array) -> None:
        """With few channels, gathering windows costs as much as multiplying them. So each column
        of windows is gathered once, and its windows overlap there as they do in the picture."""
        (matrix,), (height, width) = self.matrices, patch.size
        one_row = Sweep(Axis(len(padded)), range(len(padded)))
        pieces = Patch(one_row, patch.columns).windows(padded).swapaxes(0, 1)
        in_cache = _CHUNK_BYTES // pieces[0].nbytes
        length = max(min(_SMALL_PRODUCT // matrix.size, in_cache), _LEAST_COLUMNS)
        for left in range(0, width, length):
            columns = pieces[left : left + length].copy()
            line = columns[0, 0].nbytes
            strides = line * patch.rows.axis.stride, line * len(padded), columns.itemsize
            samples = as_strided(columns, (height, len(columns), len(matrix)), strides)
            np.matmul(samples, matrix, out=result[:, left : left + length])
