"""The median of small, full windows, which share most of their comparisons.

Each row of a window is sorted once, for all the windows above and below that hold it. At stride 1,
two windows differ by a single row, so the rows that they have in common are merged once for both.
"""

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.pool.networks import Run, merge, sort
from poolconv.engine.windows import Patch, Sweep
from poolconv.image.arrays import Array, cut, split

LARGEST_AREA = 49
_PLANE_BYTES = 384 << 10  # With less, threads mostly wait for the interpreter.


def select_median(padded: Array, patch: Patch) -> Array:
    """For windows of odd area."""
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
