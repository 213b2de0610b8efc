"""Sorting the samples of every window at once."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from poolconv.engine.blocks import chunks, compact
from poolconv.image.arrays import Array, DType

_NETWORK_BYTES = 256  # Up to this window, whole-plane minima and maxima beat `np.sort`.
_NETWORK_CELLS = 32 << 10  # With fewer, its many calls cost more than their work.
_PLANE_BYTES = 512 << 10
_CHUNK_BYTES = 12 << 20

Ranked = Sequence[Array] | Array  # A block for each rank, from the least up.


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
    taps = [compact(windows[:, :, i, j]) for i, j in np.ndindex(windows.shape[2:4])]
    for a, b in merge_exchanges(len(taps)):
        taps[a], taps[b] = np.minimum(taps[a], taps[b]), np.maximum(taps[a], taps[b])
    return taps


def _by_sort(windows: Array) -> Ranked:
    # NumPy's vector sort wants 32 bits; its radix sort wins on one enormous window.
    narrow, enormous = windows.itemsize < 4, windows[0, 0].nbytes > _CHUNK_BYTES
    dtype = np.result_type(windows.dtype, np.int32) if narrow and not enormous else windows.dtype
    samples = np.array(np.moveaxis(windows, 4, 2), dtype, order="C")
    samples = samples.reshape(*samples.shape[:3], -1)
    samples.sort(kind="stable" if narrow and enormous else None)
    return np.moveaxis(samples, 3, 0)


@cache
def merge_exchanges(count: int) -> list[tuple[int, int]]:
    """Batcher's odd-even merge sort, as the pairs of places to put in order."""
    pairs = []
    for level in range((count - 1).bit_length()):
        merged = 2 << level
        for gap in (1 << shift for shift in range(level, -1, -1)):
            first_pass = 2 * gap == merged
            for a in range(count - gap):
                if a // merged == (a + gap) // merged and bool(a & gap) != first_pass:
                    pairs.append((a, a + gap))
    return pairs
