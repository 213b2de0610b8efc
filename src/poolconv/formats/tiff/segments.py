"""A TIFF page's strips or tiles, decoded as their rows are needed."""

import math
import threading
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from imagecodecs import deflate_decode, delta_decode
from tifffile import COMPRESSION, PREDICTOR

from poolconv.formats.reader import corrupt
from poolconv.formats.source import Source
from poolconv.image.arrays import UINT8, Array, cut
from poolconv.image.frames import BAND_BYTES, Frame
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


class _Segment(NamedTuple):
    plane: int
    top: int
    left: int
    samples: Array  # (rows, columns, samples)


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
        self._slabs: dict[int, list[_Segment]] = {}  # By first row.
        # Made here, since tifffile reads these tags from the file when first asked.
        tables = {"jpegtables": page.jpegtables, "jpegheader": self._key.jpegheader}
        self._decode_any = partial(self._key.decode, _fullsize=self._key.is_tiled, **tables)

    def read(self, rows: range) -> Array:
        planes, (width, samples) = len(self._planes), self._key.shaped[3:]
        band = np.empty((planes, len(rows), width, samples), self._key.dtype)
        tops = range(rows.start // self._slab_rows * self._slab_rows, rows.stop, self._slab_rows)
        self._slabs = {top: self._slabs[top] for top in tops if top in self._slabs}
        for top in tops:
            if top not in self._slabs:
                self._slabs[top] = self._decode_slab(top)
            for segment in self._slabs[top]:
                _paste(segment, band[segment.plane - self._planes.start], rows)
        band = band[0] if planes == 1 else band[..., 0].transpose(1, 2, 0)
        return band.view(UINT8) if band.dtype.kind == "b" else band

    def _decode_slab(self, top: int) -> list[_Segment]:
        planes, *lengths, samples = self._key.shaped
        depth, height, width = size = segment_shape(self._key)
        grid = (planes, *(-(-length // side) for length, side in zip(lengths, size, strict=True)))
        downs = range(grid[2])[top // height : (top + self._slab_rows) // height]
        places = list(product(self._planes, [self._layer // depth], downs, range(grid[3])))
        indices = np.ravel_multi_index(tuple(zip(*places, strict=True)), grid).tolist()
        reading = threading.Lock()

        def decode(item: tuple[tuple[int, ...], int]) -> _Segment:
            (plane, _, down, across), index = item
            with reading:
                data = self._load(index)
            if data:
                decoded = self._decode(data, index)[self._layer % depth]
            else:
                decoded = np.broadcast_to(self._empty, (height, width, samples))
            if len(decoded) < min(height, lengths[1] - down * height):
                raise corrupt("TIFF", "a strip or tile has too few rows")
            return _Segment(plane, down * height, across * width, decoded)

        return shared_map(decode, list(zip(places, indices, strict=True)), self._threads)

    def _load(self, index: int) -> bytes:
        offset, count = self._page.dataoffsets[index], self._page.databytecounts[index]
        self._source.seek(offset)
        return self._source.take(count) if offset else b""

    def _decode(self, data: bytes, index: int) -> Array:
        if self._has_plain_floats:
            return _decode_floats(data, self._key)
        segment: Array = self._decode_any(data, index)[0]
        return segment


def _paste(segment: _Segment, band: Array, rows: range) -> None:
    shared = range(max(rows.start, segment.top), min(rows.stop, segment.top + len(segment.samples)))
    if shared:
        target = band[cut(shared, rows.start), segment.left :][:, : segment.samples.shape[1]]
        target[...] = segment.samples[cut(shared, segment.top), : target.shape[1]]


def _has_plain_floats(page: Any) -> bool:
    """Whether it has tiles of whole floats, predicted and deflated, as large maps do."""
    is_whole = page.bitspersample == 8 * page.dtype.itemsize and page.fillorder == 1
    is_packed = page.compression in _DEFLATE and page.predictor == PREDICTOR.FLOATINGPOINT
    return bool(page.is_tiled and page.tiledepth == 1 and is_whole and is_packed)


def _decode_floats(data: bytes, page: Any) -> Array:
    """Twice as fast as tifffile. The predictor sorts each row's bytes by significance, and then
    stores their differences."""
    shape = 1, page.tilelength, page.tilewidth, page.shaped[-1]
    size = page.dtype.itemsize
    inflated = deflate_decode(data, out=math.prod(shape) * size)
    differences = np.frombuffer(inflated, UINT8).reshape(-1, size * shape[2], shape[3])
    by_significance = delta_decode(differences, axis=1).reshape(len(differences), size, -1)
    floats = np.empty((len(differences), shape[2] * shape[3], size), UINT8)
    for place in range(size):
        floats[:, :, -1 - place] = by_significance[:, place]
    return floats.view(f"<f{size}").reshape(1, -1, *shape[2:])
