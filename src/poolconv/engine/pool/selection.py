"""The median of small, full windows, with as few comparisons as can be.

Each column is sorted once, for all the windows that share it. Sorting the rows next leaves only the
samples near one diagonal as candidates, and of every network only the comparisons that lead to the
median are made.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.pool.sorting import merge_exchanges
from poolconv.engine.windows import Patch
from poolconv.image.arrays import Array

LARGEST_AREA = 49
_STRIP_BYTES = 1 << 20  # For all the planes together, so that they stay in the nearest caches.
_LEAST_PLANE_BYTES = 256 << 10  # With less, threads mostly wait for the interpreter.


class _Comparison(NamedTuple):
    low: int  # The places that get the lesser and the greater.
    high: int
    wants_low: bool
    wants_high: bool


def select_median(padded: Array, patch: Patch) -> Array:
    """For windows of odd area."""
    (height, width), rows, columns = patch.size, patch.rows.axis, patch.columns.axis
    column_network = _pruned(merge_exchanges(rows.size), set(range(rows.size)))
    network, middle = _median_network(rows.size, columns.size)
    result = np.empty((height, width, padded.shape[2]), padded.dtype)
    strip = max(max(_STRIP_BYTES // patch.area, _LEAST_PLANE_BYTES) // padded[0].nbytes, 1)
    for top in range(0, height, strip):
        part = slice(top, top + strip)
        ranks = _run(column_network, [padded[patch.rows.tap(i)][part] for i in range(rows.size)])
        gather: Callable[[Array], Array] = compact if columns.stride > 1 else np.asarray
        taps = [
            gather(rank[:, patch.columns.tap(j)]) for rank in ranks for j in range(columns.size)
        ]
        result[part] = _run(network, taps)[middle]
    return result


def _run(network: Sequence[_Comparison], planes: list[Array]) -> list[Array]:
    for low, high, wants_low, wants_high in network:
        first, second = planes[low], planes[high]
        if wants_low:
            planes[low] = np.minimum(first, second)
        if wants_high:
            planes[high] = np.maximum(first, second)
    return planes


@cache
def _median_network(height: int, width: int) -> tuple[list[_Comparison], int]:
    """For a window with sorted columns, in row order. Also the place where the median ends."""
    pairs = [
        (i * width + a, i * width + b) for i in range(height) for a, b in merge_exchanges(width)
    ]
    half, candidates, too_low = height * width // 2, [], 0
    for i, j in np.ndindex(height, width):
        if (height - i) * (width - j) > half + 1:  # That many are no less than it.
            too_low += 1
        elif (i + 1) * (j + 1) <= half + 1:
            candidates.append(i * width + j)
    pairs += [(candidates[a], candidates[b]) for a, b in merge_exchanges(len(candidates))]
    middle = candidates[half - too_low]
    return _pruned(pairs, {middle}), middle


def _pruned(pairs: Sequence[tuple[int, int]], wanted: set[int]) -> list[_Comparison]:
    network = []
    for low, high in reversed(pairs):
        if wanted & {low, high}:
            network.append(_Comparison(low, high, low in wanted, high in wanted))
            wanted |= {low, high}
    return network[::-1]
