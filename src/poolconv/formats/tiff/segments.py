"""A TIFF page's strips or tiles, decoded as their rows are needed."""

import threading
from itertools import product
from typing import Any

import numpy as np

from poolconv.formats.reader import corrupt
from poolconv.formats.source import Source
from poolconv.formats.tiff.codecs import decoder_for, segment_shape
from poolconv.image.arrays import UINT8, Array
from poolconv.image.frames import BAND_BYTES, Frame, join_rows
from poolconv.runtime.threads import shared_map

_BANDS_IN_A_SLAB = 4  # Enough strips for threads to share.


def slab_rows(page: Any) -> int:
    """A slab is the rows that are decoded together: whole strips, or whole rows of tiles."""
    rows = segment_shape(page)[1]
    row_bytes = page.imagewidth * page.samplesperpixel * page.dtype.itemsize
    return int(rows * max(_BANDS_IN_A_SLAB * BAND_BYTES // (rows * row_bytes), 1))


class SegmentedFrame(Frame):
    """One layer of a page, which nearly always has only one. It keeps the slab last read, so
    reading on, upwards or downwards, decodes each slab only once."""

    def __init__(
        self, source: Source, page: Any, planes: range, layer: int, empty: float, threads: int
    ) -> None:
        """`empty` is the value of what a sparse file leaves out."""
        self._source, self._page, self._layer, self._threads = source, page, layer, threads
        self._key, self._planes = page.keyframe, planes
        self._empty = np.array(empty, self._key.dtype)
        self._slab_rows, self._decode = slab_rows(self._key), decoder_for(page)
        self._slabs: dict[int, Array] = {}  # By first row.

    def read(self, rows: range) -> Array:
        tops = range(rows.start // self._slab_rows * self._slab_rows, rows.stop, self._slab_rows)
        self._slabs = {top: self._slabs[top] for top in tops if top in self._slabs}
        for top in tops:
            if top not in self._slabs:
                slab = self._decode_slab(top)
                slab = slab[0] if len(slab) == 1 else slab[..., 0].transpose(1, 2, 0)
                self._slabs[top] = slab.view(UINT8) if slab.dtype.kind == "b" else slab
        return join_rows([(range(t, t + len(self._slabs[t])), self._slabs[t]) for t in tops], rows)

    def _decode_slab(self, top: int) -> Array:
        """As (planes, rows, columns, samples)."""
        planes, *lengths, samples = self._key.shaped
        depth, height, width = size = segment_shape(self._key)
        grid = (planes, *(-(-length // side) for length, side in zip(lengths, size, strict=True)))
        downs = range(grid[2])[top // height : (top + self._slab_rows) // height]
        places = list(product(self._planes, [self._layer // depth], downs, range(grid[3])))
        indices = np.ravel_multi_index(tuple(zip(*places, strict=True)), grid).tolist()
        shape = len(self._planes), min(self._slab_rows, lengths[1] - top), lengths[2], samples
        if len(places) == 1 and not self._key.is_tiled and (data := self._load(indices[0])):
            return self._decoded(data, indices[0], shape[1:])[None]  # It may be the whole page.
        slab, reading = np.empty(shape, self._key.dtype), threading.Lock()

        def decode(item: tuple[tuple[int, ...], int]) -> None:
            (plane, _, down, across), index = item
            rest = slab[plane - self._planes.start, down * height - top :, across * width :]
            target = rest[:height, :width]
            with reading:
                data = self._load(index)
            target[...] = self._decoded(data, index, target.shape) if data else self._empty

        shared_map(decode, list(zip(places, indices, strict=True)), self._threads)
        return slab

    def _load(self, index: int) -> bytes:
        offset, count = self._page.dataoffsets[index], self._page.databytecounts[index]
        self._source.seek(offset)
        return self._source.take(count) if offset else b""

    def _decoded(self, data: bytes, index: int, shape: tuple[int, ...]) -> Array:
        """The part of a strip or tile that lies within the page."""
        layer = self._decode(data, index)[self._layer % segment_shape(self._key)[0]]
        segment: Array = layer[: shape[0], : shape[1]]
        if segment.shape != shape or segment.dtype.itemsize > self._key.dtype.itemsize:
            cause = "has too few rows" if len(segment) < shape[0] else "does not fit its page"
            raise corrupt("TIFF", f"a strip or tile {cause}")
        return segment
