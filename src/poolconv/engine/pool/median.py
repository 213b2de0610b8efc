"""Median pooling."""

import math

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.folds import fold_windows
from poolconv.engine.operation import Operation
from poolconv.engine.pool import Pooling
from poolconv.engine.pool.sorting import Ranked, Run, merge, pick_from_sorted, sort
from poolconv.engine.validity import Validity, all_count, conclude
from poolconv.engine.values import Values, halves, join_halves
from poolconv.engine.windows import Patch, Sweep
from poolconv.image.arrays import Array, cut, limits, split

_COUNT = np.dtype("i4")
_SHORT_SHARE = 1 / 16  # Of a tile's windows, the most that are picked out to be sorted.
_LARGEST_AREA = 49  # Of a window whose median is selected without a full sort.
_PLANE_BYTES = 384 << 10  # With less, threads mostly wait for the interpreter.


def median(pooling: Pooling, values: Values) -> Operation:
    is_odd = pooling.is_full and pooling.area % 2 == 1 and all_count(values, pooling.omit_nan)
    if is_odd and values.is_whole:
        result = values
    elif values.can_defer(2):
        result = values.as_fraction(2 * values.low, 2 * values.high, 2)
    else:
        result = values.as_real(values.low, values.high)
    last = limits(values.dtype)[1]  # What does not count sorts last.

    def middle(ranked: Ranked, counts: Array | int) -> Array:
        upper = _at_rank(ranked, counts // 2, len(ranked) // 2)
        if result.divisor == values.divisor and isinstance(counts, int) and counts % 2:
            return upper
        lower = _at_rank(ranked, (counts - 1) // 2, (len(ranked) - 1) // 2)
        combine = _mean if result.divisor == values.divisor else _sum
        return combine(lower, upper, result)

    def among(padded: Array, patch: Patch, counts: Array | int) -> Array:
        """Where few windows lack a sample, as at the edges, only those are sorted."""
        windows, is_short = patch.windows(padded), np.not_equal(counts, patch.area)
        is_small = patch.area % 2 and patch.area <= _LARGEST_AREA
        if not is_small or np.count_nonzero(is_short) > _SHORT_SHARE * is_short.size:
            return pick_from_sorted(windows, counts, middle, result.dtype)
        medians = compact(middle([_select_median(padded, patch)], 1), result.dtype)
        if isinstance(counts, np.ndarray) and is_short.any():
            short = np.divmod(np.flatnonzero(is_short)[None] // counts.shape[2], patch.size[1])
            medians[short] = pick_from_sorted(windows[short], counts[short], middle, result.dtype)
        return medians

    def compute(block: Array, patch: Patch) -> Array:
        def count(mask: Array) -> Array:
            return fold_windows(patch.pad(mask, 0, _COUNT), patch, np.add)

        validity = Validity.of(block, values, pooling.omit_nan)
        samples, counts = validity.filled(last), patch.counts()
        if validity.counted is not None and not validity.counted.all():
            counts = count(validity.counted)
        medians = among(patch.pad(samples, last), patch, counts)
        if not values.is_finite and (nan := np.isnan(samples)).any():
            medians = np.where(count(nan) > 0, math.nan, medians)
        present = None if validity.present is None else count(validity.present)
        return conclude(medians, result, np.asarray(counts) > 0, present)

    return Operation(compute, result, values.dtype.itemsize, takes_masks=True)


def _sum(lower: Array, upper: Array, result: Values) -> Array:
    if lower.dtype.kind != "f" and lower.itemsize == 8:
        return join_halves(*map(np.add, halves(lower), halves(upper)))
    total: Array = np.add(lower, upper, dtype=result.dtype, casting="unsafe")
    return total


def _mean(lower: Array, upper: Array, result: Values) -> Array:
    """Halved first, so that the sum cannot overflow."""
    mean: Array = np.add(*(np.multiply(side, 0.5, dtype=result.dtype) for side in (lower, upper)))
    return mean


def _at_rank(ranked: Ranked, ranks: Array | int, usual: int) -> Array:
    """Each window's sample of a given rank. Most windows want the `usual` one."""
    if isinstance(ranks, int):
        return ranked[ranks]
    chosen: Array = ranked[usual].copy()
    where = np.nonzero(ranks != usual)
    wanted = np.maximum(ranks[where], 0)
    where = where if ranks.shape == chosen.shape else where[:2]
    if isinstance(ranked, np.ndarray):
        chosen[where] = ranked[(wanted, *where)]
    else:
        chosen[where] = np.stack([plane[where] for plane in ranked])[wanted, np.arange(len(wanted))]
    return chosen


def _select_median(padded: Array, patch: Patch) -> Array:
    """The median of small, full windows of odd area, which share most of their comparisons.

    Each row of a window is sorted once, for all the windows above and below that hold it. At stride
    1, two windows differ by a single row, so their common rows are merged once for both.
    """
    (height, width), axis, columns = patch.size, patch.rows.axis, patch.columns
    result = np.empty((height, width, padded.shape[2]), padded.dtype)
    for strip in split(range(height), 2 * max(_PLANE_BYTES // result[0].nbytes, 1)):
        block = padded[strip.start * axis.stride :][: len(axis.reach(strip))]
        taps = [compact(block[:, columns.tap(index)]) for index in range(columns.axis.size)]
        rows = sort(taps, patch.area - len(taps))
        if axis.stride == axis.dilation == 1 < axis.size:
            _fill_in_twos(result[cut(strip)], rows, axis.size)
        else:
            runs = [_part(rows, Sweep(axis, strip).tap(index)) for index in range(axis.size)]
            (result[cut(strip)],) = merge(runs, 0)
    return result


def _fill_in_twos(out: Array, rows: Run, size: int) -> None:
    """Windows 0 and 1 have rows 1 to `size - 1` in common. Those are merged from pairs of rows,
    which the next two windows use again."""
    upper, lower, twos = _part(rows, slice(1, -1, 2)), _part(rows, slice(2, None, 2)), len(out[::2])
    pairs = merge([upper, lower], (size - 2) * len(rows))
    common = merge([_part(pairs, slice(n, n + twos)) for n in range(size // 2)], len(rows))
    for windows, own in (out[::2], slice(0, 2 * twos, 2)), (out[1::2], slice(size, None, 2)):
        (windows[...],) = merge([_part(common, slice(len(windows))), _part(rows, own)], 0)


def _part(run: Run, rows: slice) -> Run:
    return [plane[rows] for plane in run]
