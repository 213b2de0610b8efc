"""A TIFF page's strips or tiles, decoded as their rows are needed."""

import math
import sys
import threading
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from imagecodecs import deflate_decode, delta_decode
from tifffile import COMPRESSION, PREDICTOR

from poolconv.formats.reader import corrupt
from poolconv.formats.source import Source
from poolconv.image.arrays import UINT8, Array
from poolconv.image.frames import BAND_BYTES, Frame, join_rows
from poolconv.runtime.threads import shared_map

_DEFLATE = (COMPRESSION.DEFLATE, COMPRESSION.ADOBE_DEFLATE)
_BANDS_IN_A_SLAB = 4  # Enough strips for threads to share.


def segment_shape(page: Any) -> tuple[int, int, int]:
    """The depth, rows and columns of one strip or tile."""
    if page.is_tiled:
        return page.tiledepth, page.tilelength, page.tilewidth
    return 1, min(page.rowsperstrip, page.imagelength), page.imagewidth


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
        self._slab_rows, self._has_plain_floats = slab_rows(self._key), _has_plain_floats(self._key)
        self._slabs: dict[int, Array] = {}  # By first row.
        # Made here, since tifffile reads these tags from the file when first asked.
        tables = {"jpegtables": page.jpegtables, "jpegheader": self._key.jpegheader}
        self._decode_any = partial(self._key.decode, _fullsize=self._key.is_tiled, **tables)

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
            return self._decoded(data, indices[0], shape[1])[None]  # It may be the whole page.
        slab, reading = np.empty(shape, self._key.dtype), threading.Lock()

        def decode(item: tuple[tuple[int, ...], int]) -> None:
            (plane, _, down, across), index = item
            rest = slab[plane - self._planes.start, down * height - top :, across * width :]
            target = rest[:height, :width]
            with reading:
                data = self._load(index)
            if not data:
                target[...] = self._empty
            elif self._has_plain_floats:
                _decode_floats(data, self._key, target)
            else:
                target[...] = self._decoded(data, index, len(target))[:, : target.shape[1]]

        shared_map(decode, list(zip(places, indices, strict=True)), self._threads)
        return slab

    def _load(self, index: int) -> bytes:
        offset, count = self._page.dataoffsets[index], self._page.databytecounts[index]
        self._source.seek(offset)
        return self._source.take(count) if offset else b""

    def _decoded(self, data: bytes, index: int, rows: int) -> Array:
        segment: Array = self._decode_any(data, index)[0][self._layer % segment_shape(self._key)[0]]
        return _first_rows(segment, rows)


def _first_rows(segment: Array, rows: int) -> Array:
    if len(segment) < rows:
        raise corrupt("TIFF", "a strip or tile has too few rows")
    return segment[:rows]


def _has_plain_floats(page: Any) -> bool:
    """Whether it has tiles of whole floats, predicted and deflated, as large maps do."""
    is_whole = page.bitspersample == 8 * page.dtype.itemsize and page.fillorder == 1
    is_packed = page.compression in _DEFLATE and page.predictor == PREDICTOR.FLOATINGPOINT
    return bool(page.is_tiled and page.tiledepth == 1 and is_whole and is_packed)


def _decode_floats(data: bytes, page: Any, target: Array) -> None:
    """Twice as fast as tifffile. The predictor sorts each row's bytes by significance, and then
    stores their differences. Here they are summed straight into their places."""
    (rows, columns, samples), size = target.shape, target.itemsize
    row_shape = size, page.tilewidth, samples
    room = np.empty(page.tilelength * math.prod(row_shape), UINT8)
    inflated = room[: len(deflate_decode(data, out=room.data))]
    differences = _first_rows(inflated.reshape(-1, *row_shape), rows)
    tile = np.empty((rows, *row_shape[1:]), target.dtype)
    places = np.moveaxis(tile[..., None].view(UINT8), 3, 0)
    carried = np.zeros((rows, samples), UINT8)
    for number, place in enumerate(places[::-1] if sys.byteorder == "little" else places):
        differences[:, number, 0] += carried
        carried = delta_decode(differences[:, number], axis=1, out=place)[:, -1]
    target[...] = tile[:, :columns]
