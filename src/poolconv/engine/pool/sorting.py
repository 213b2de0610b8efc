"""Sorting the samples of every window at once: by `np.sort`, or by a comparison network, which puts
whole planes in order with minima and maxima alone.

A run is a list of planes that is sorted at every position. Where only a median is wanted, `others`
says how many more samples its window has. Ranks too far from the middle of a run to be the median
are then never computed. As many go from either end, so the median of the rest is the same.
"""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, zip_longest
from typing import NamedTuple, TypeAlias

import numpy as np

from poolconv.engine.blocks import chunks, compact
from poolconv.image.arrays import Array, DType

_NETWORK_BYTES = 256  # Up to this window, whole-plane minima and maxima beat `np.sort`.
_NETWORK_CELLS = 32 << 10  # With fewer, its many calls cost more than their work.
_PLANE_BYTES = 512 << 10
_CHUNK_BYTES = 12 << 20

Ranked = Sequence[Array] | Array  # A block for each rank, from the least up.
Run: TypeAlias = list[Array]


def pick_from_sorted(
    windows: Array, counts: Array | int, pick: Callable[[Ranked, Array | int], Array], dtype: DType
) -> Array:
    """Sort each window and `pick` from its `counts` least samples, a chunk at a time."""
    height, width, window_rows, window_columns, channels = windows.shape
    area = window_rows * window_columns
    many = height * width * channels >= _NETWORK_CELLS
    small = area <= 16 or (many and area * windows.itemsize <= _NETWORK_BYTES)
    plane_bytes = min(_PLANE_BYTES, _CHUNK_BYTES // area // (1 if small else 4))
    result = np.empty((height, width, channels), dtype)
    for part in chunks(height, width, plane_bytes // (channels * windows.itemsize)):
        ranked = _by_network(windows[part]) if small else _by_sort(windows[part])
        result[part] = pick(ranked, counts if isinstance(counts, int) else counts[part])
    return result


def _by_network(windows: Array) -> Ranked:
    return sort([compact(windows[:, :, i, j]) for i, j in np.ndindex(windows.shape[2:4])])


def _by_sort(windows: Array) -> Ranked:
    # NumPy's vector sort wants 32 bits; its radix sort wins on one enormous window.
    narrow, enormous = windows.itemsize < 4, windows[0, 0].nbytes > _CHUNK_BYTES
    dtype = np.result_type(windows.dtype, np.int32) if narrow and not enormous else windows.dtype
    samples = np.array(np.moveaxis(windows, 4, 2), dtype, order="C")
    samples = samples.reshape(*samples.shape[:3], -1)
    samples.sort(kind="stable" if narrow and enormous else None)
    return np.moveaxis(samples, 3, 0)


class _Comparator(NamedTuple):
    low: int  # The places that get the lesser and the greater.
    high: int
    wants_low: bool
    wants_high: bool


def sort(planes: Sequence[Array], others: int = sys.maxsize) -> Run:
    return merge([[plane] for plane in planes], others)


def merge(runs: Sequence[Run], others: int) -> Run:
    if len(runs) == 1:
        return runs[0]
    early, late = runs[: len(runs) // 2], runs[len(runs) // 2 :]
    first = merge(early, others + sum(map(len, late)))
    second = merge(late, others + len(first))
    spare = max(len(first) + len(second) - others - 1, 0) // 2
    network, order = _network(len(first), len(second), spare)
    planes = first + second
    made: dict[int, Array] = {}  # These planes are no caller's, so they can be overwritten.
    for low, high, wants_low, wants_high in network:
        pair = planes[low], planes[high]
        if wants_low:
            planes[low] = made[low] = np.minimum(*pair, out=None if wants_high else made.get(low))
        if wants_high:
            planes[high] = made[high] = np.maximum(*pair, out=made.get(high))
    return [planes[place] for place in order]


@cache
def _network(first: int, second: int, spare: int) -> tuple[list[_Comparator], list[int]]:
    """For runs of these lengths, and all ranks but the `spare` at either end. Also their places."""
    pairs: list[tuple[int, int]] = []
    order = _odd_even_merge(range(first), range(first, first + second), pairs)
    order = order[spare : len(order) - spare]
    wanted, network = set(order), []
    for low, high in reversed(pairs):
        if wanted & {low, high}:
            network.append(_Comparator(low, high, low in wanted, high in wanted))
            wanted |= {low, high}
    return network[::-1], order


def _odd_even_merge(first: range, second: range, pairs: list[tuple[int, int]]) -> list[int]:
    """Batcher's. It adds the pairs of places to put in order, and returns the places by rank."""
    if not (first and second):
        return [*first, *second]
    if len(first) == len(second) == 1:
        pairs.append((first[0], second[0]))
        return [*first, *second]
    evens, odds = (_odd_even_merge(first[n::2], second[n::2], pairs) for n in (0, 1))
    pairs += zip(odds, evens[1:], strict=False)
    return [place for place in chain(*zip_longest(evens, odds)) if place is not None]
