"""Sorting the samples of every window at once."""

from collections.abc import Callable, Sequence

import numpy as np

from poolconv.engine.blocks import chunks, compact
from poolconv.engine.pool.networks import sort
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
    return sort([compact(windows[:, :, i, j]) for i, j in np.ndindex(windows.shape[2:4])])


def _by_sort(windows: Array) -> Ranked:
    # NumPy's vector sort wants 32 bits; its radix sort wins on one enormous window.
    narrow, enormous = windows.itemsize < 4, windows[0, 0].nbytes > _CHUNK_BYTES
    dtype = np.result_type(windows.dtype, np.int32) if narrow and not enormous else windows.dtype
    samples = np.array(np.moveaxis(windows, 4, 2), dtype, order="C")
    samples = samples.reshape(*samples.shape[:3], -1)
    samples.sort(kind="stable" if narrow and enormous else None)
    return np.moveaxis(samples, 3, 0)
