"""Choosing, once for each kernel, the cheapest way to form its weighted sums."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from poolconv.engine.blocks import MANY_CHANNELS, compact
from poolconv.engine.conv import spectral
from poolconv.engine.conv.matrices import GROUP, BandAcross, BandDown, Mixing
from poolconv.engine.conv.taps import Depthwise, Taps
from poolconv.engine.folds import fold_windows
from poolconv.engine.values import INT64, Gain, Values, exact_float, holds
from poolconv.engine.windows import Patch, Sweep
from poolconv.geometry import Axis
from poolconv.image.arrays import FLOAT64, Array, DType, cut, split

Correlate = Callable[[Array, Patch], Array]

# Costs were fitted to timings. Their unit is one byte that NumPy adds to one output.
_BLAS_SPEED_UP = 6  # BLAS multiplies and adds this many samples while NumPy adds one.
_BLAS_PASSES = 2  # Converting to floats, and storing the sums.
_GATHER_COST = 12  # Picking one sample out of a strided row.
_FFT_COST = 520
_MOST_WASTE = 6  # Taps sum every column at small strides, and gather at larger ones.
_GATHERED_SAMPLES = 1 << 18
_CLEAR_WIN = 4  # Taps are not even set up if a band matrix beats their best case by this.
_DEEPEST_DOWN, _DEEPEST_ACROSS = 1 << 21, 1 << 14  # Beyond these, a band matrix is too large.
_MANY_FILTERS = 8  # With this many for each input channel, BLAS beats the depthwise sums.


class Method(NamedTuple):
    """Forms the sums from a padded block of `dtype`. Its cost is bytes added per output."""

    correlate: Correlate
    dtype: DType
    cost: float
    converts: bool = False  # Whether it takes any type, and converts only what it reads.
    is_separated: bool = False  # Whether it sums down, then across.

    def sums(self, block: Array, patch: Patch) -> Array:
        return self.correlate(patch.pad(block, 0, None if self.converts else self.dtype), patch)


class _Sums(NamedTuple):
    rows: Axis
    columns: Axis
    channels: int
    exact: DType  # A type in which the sums are exact, or as exact as they need be.
    blas: DType | None  # The same, among the types that BLAS takes.


def gain_of(weights: Array) -> Gain:
    """The greatest gain among the output channels. Whole weights add up without limit."""
    by_output = weights.reshape(len(weights) if weights.ndim == 4 else 1, -1)
    kind: type = float
    if weights.dtype.kind == "i":
        low, high = (int(end) * by_output.shape[1] for end in (weights.min(), weights.max()))
        kind = np.int64 if holds(INT64, low, high) else object
    positive, negative = np.maximum(by_output, 0), np.minimum(by_output, 0)
    return Gain(max(positive.sum(1, kind).tolist()), min(negative.sum(1, kind).tolist()))


def choose_method(
    weights: Array, rows: Axis, columns: Axis, values: Values, gain: Gain | None = None
) -> Method:
    """Whole weights on whole samples give the same sums by every method. Give the weights' `gain`
    if it is known, since a layer may have millions."""
    gain = gain or gain_of(weights)
    total = values.weighted(gain)
    blas = exact_float(total.magnitude) if total.is_whole else total.dtype
    wanted = _Sums(rows, columns, values.channels, total.dtype, blas)
    if weights.ndim == 4:
        dtype = total.dtype if blas is None else blas
        return Method(_layer_sums(weights, columns, values, dtype), dtype, 0)

    methods = _one_pass_methods(weights, wanted)
    if weights.size > 1 and (weights == 1).all():
        cost = wanted.exact.itemsize * sum(axis.size.bit_length() + 1 for axis in (rows, columns))
        methods.append(Method(_box_sums, wanted.exact, cost * columns.stride / 2))
    if factors := _factors(weights, total.dtype):
        methods.append(_two_passes(*factors, wanted))
    largest = gain.absolute * values.magnitude
    if total.is_whole and spectral.ROUNDOFF * largest < 0.5:
        fft = by_fft(weights, rows, columns)
        methods.append(fft._replace(correlate=lambda *given: np.rint(fft.correlate(*given))))
    best = min(methods, key=lambda method: method.cost)
    return best if values.is_finite else _minding_nan(best, weights)


def by_fft(weights: Array, rows: Axis, columns: Axis) -> Method:
    """Its sums are only near the true ones."""
    fits = max(rows.span, columns.span) <= spectral.LONGEST_SPAN
    cost = _FFT_COST * rows.stride * columns.stride if fits else math.inf
    return Method(spectral.Spectral(weights, rows, columns), FLOAT64, cost, converts=True)


def _layer_sums(weights: Array, columns: Axis, values: Values, dtype: DType) -> Correlate:
    outputs, inputs = weights.shape[:2]
    groups = values.channels // inputs
    mixing = Mixing(weights, groups, dtype)
    if groups == 1 or inputs > 1 or outputs >= groups * _MANY_FILTERS:
        return mixing
    depthwise = Depthwise(weights, groups, columns.stride, dtype)
    if values.is_finite or weights.dtype.kind == "f":
        return depthwise

    def correlate(padded: Array, patch: Patch) -> Array:
        """Numerators can overflow where their fraction does not, and `einsum` would not tell."""
        sums = depthwise(padded, patch)
        return sums if np.isfinite(sums).all() else mixing(padded, patch)

    return correlate


def _one_pass_methods(weights: Array, wanted: _Sums) -> list[Method]:
    rows, columns, channels, exact, blas = wanted
    few_channels = channels < MANY_CHANNELS
    methods = []
    if blas is not None:
        depth = ((GROUP - 1) * rows.stride + rows.span) * columns.size
        stacked = columns.size * rows.stride if columns.size > 1 else 0
        gathered = rows.stride * min(columns.stride, columns.size) if columns.stride > 1 else 0
        cost = blas.itemsize * (_BLAS_PASSES + depth / _BLAS_SPEED_UP + stacked)
        cost += _GATHER_COST * gathered
        if depth < _DEEPEST_DOWN:
            methods.append(Method(BandDown(weights, rows, blas), blas, cost, converts=True))
        depth = ((GROUP - 1) * columns.stride + columns.span) * channels
        if rows.size == 1 and few_channels and depth < _DEEPEST_ACROSS:
            band = BandAcross(weights, columns, channels, blas)
            methods.append(
                Method(band, blas, blas.itemsize * (_BLAS_PASSES + depth / _BLAS_SPEED_UP))
            )
    least = exact.itemsize * np.count_nonzero(weights)
    if not any(method.cost < least - _CLEAR_WIN for method in methods):
        taps = Taps(weights)
        waste = min(columns.stride, _MOST_WASTE) if few_channels else 1
        methods.append(Method(taps, exact, exact.itemsize * taps.passes * waste))
    return methods


def _box_sums(padded: Array, patch: Patch) -> Array:
    return fold_windows(padded, patch, np.add)


def _factors(weights: Array, dtype: DType) -> tuple[Array, Array] | None:
    """A column and a row whose product is the kernel, if there are such."""
    if min(weights.shape) == 1 or not weights.any():
        return None
    i, j = np.unravel_index(np.abs(weights).argmax(), weights.shape)
    column, row = weights[:, j : j + 1], weights[i : i + 1] * np.sign(weights[i, j])
    if weights.dtype.kind == "i":
        row = row // np.gcd.reduce(row[0])
        column = column // row[0, j]
        return (column, row) if np.array_equal(column.astype(object) * row, weights) else None
    column = column / row[0, j]
    tolerance = 2 * np.finfo(dtype).eps + 8 * np.finfo(FLOAT64).eps
    return (column, row) if np.allclose(column * row, weights, tolerance, atol=0) else None


def _two_passes(column: Array, row: Array, wanted: _Sums) -> Method:
    """Down, then across: the cost follows the kernel's side, not its area."""
    one = Axis(1)
    down = min(_one_pass_methods(column, wanted._replace(columns=one)), key=lambda m: m.cost)
    across = min(_one_pass_methods(row, wanted._replace(rows=one)), key=lambda m: m.cost)

    def correlate(padded: Array, patch: Patch) -> Array:
        middle = down.correlate(padded, Patch(patch.rows, Sweep(one, range(padded.shape[1]))))
        each_row = Sweep(one, patch.rows.outputs)
        return across.correlate(compact(middle, across.dtype), Patch(each_row, patch.columns))

    cost = down.cost * wanted.columns.stride + across.cost
    return Method(correlate, down.dtype, cost, down.converts, is_separated=True)


def _minding_nan(fast: Method, weights: Array) -> Method:
    """In a CNN, 0 times NaN is NaN, and only the windows that hold it are touched."""
    if isinstance(fast.correlate, Taps) and weights.all():
        return fast

    def correlate(padded: Array, patch: Patch) -> Array:
        finite = np.isfinite(padded)
        if finite.all():
            return fast.correlate(padded, patch)
        sums = fast.correlate(np.where(finite, padded, 0), patch)
        untouched = fold_windows(finite, patch, np.minimum)
        sums = np.where(untouched, sums, np.nan)
        if np.isinf(padded).any():  # Those windows may be infinite instead, so each is summed.
            has_nan = fold_windows(np.isnan(padded), patch, np.maximum)
            cells = np.argwhere(~(untouched | has_nan))
            windows = np.moveaxis(patch.windows(padded), 4, 2)
            for part in split(range(len(cells)), max(_GATHERED_SAMPLES // weights.size, 1)):
                where = tuple(cells[cut(part)].T)
                gathered = windows[where]
                infinities = np.where(np.isinf(gathered), gathered, 0)
                sums[where] = (infinities * np.sign(weights)).sum(axis=(1, 2))
        return sums

    return fast._replace(correlate=correlate)
