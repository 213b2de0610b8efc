"""A TIFF page's strips or tiles, decoded as their rows are needed."""

import math
from itertools import product
from typing import Any

import numpy as np
from imagecodecs import deflate_decode, delta_decode
from tifffile import COMPRESSION, PREDICTOR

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
    """One layer of a page, which nearly always has only one. It keeps the slabs last read, so
    reading on, upwards or downwards, decodes each only once."""

    def __init__(self, source: Source, page: Any, layer: int, threads: int) -> None:
        self._source, self._page, self._layer, self._threads = source, page, layer, threads
        self._key = page.keyframe
        self._slab_rows = slab_rows(self._key)
        self._slabs: dict[range, Array] = {}

    def read(self, rows: range) -> Array:
        every, height = range(self._key.imagelength), self._slab_rows
        tops = range(rows.start // height * height, rows.stop, height)
        wanted = [every[top : top + height] for top in tops]
        self._slabs = {slab: self._slabs[slab] for slab in wanted if slab in self._slabs}
        self._slabs |= {slab: self._decode_slab(slab) for slab in wanted if slab not in self._slabs}
        return join_rows([(slab, self._slabs[slab]) for slab in wanted], rows)

    def _decode_slab(self, rows: range) -> Array:
        planes, *lengths, samples = self._key.shaped
        depth, height, width = size = segment_shape(self._key)
        grid = (planes, *(-(-length // side) for length, side in zip(lengths, size, strict=True)))
        slab = np.empty((planes, len(rows), lengths[2], samples), self._key.dtype)

        def decode(item: tuple[tuple[int, ...], int, bytes]) -> None:
            (plane, _, down, across), index, data = item
            target = slab[plane, down * height - rows.start :, across * width :][:height, :width]
            if data:
                segment = self._decode(data, index)[self._layer % depth]
                target[...] = segment[: target.shape[0], : target.shape[1]]
            else:  # A sparse file leaves out what is empty.
                target[...] = self._key.nodata

        downs = range(rows.start // height, -(-rows.stop // height))
        places = list(product(range(planes), [self._layer // depth], downs, range(grid[3])))
        indices = np.ravel_multi_index(tuple(zip(*places, strict=True)), grid).tolist()
        shared_map(
            decode, list(zip(places, indices, map(self._load, indices), strict=True)), self._threads
        )
        band = slab[0] if planes == 1 else slab[..., 0].transpose(1, 2, 0)
        return band.view(UINT8) if band.dtype == bool else band

    def _load(self, index: int) -> bytes:
        offset, count = self._page.dataoffsets[index], self._page.databytecounts[index]
        self._source.seek(offset)
        return self._source.take(count) if offset else b""

    def _decode(self, data: bytes, index: int) -> Array:
        key = self._key
        if (
            key.compression in _DEFLATE
            and key.predictor == PREDICTOR.FLOATINGPOINT
            and _is_plain(key)
        ):
            return _decode_floats(data, key)
        tables = {"jpegtables": self._page.jpegtables, "jpegheader": key.jpegheader}
        segment: Array = key.decode(data, index, _fullsize=key.is_tiled, **tables)[0]
        return segment


def _is_plain(page: Any) -> bool:
    """Whether it is a tiled page of whole floats, as large maps are."""
    is_whole = page.bitspersample == 8 * page.dtype.itemsize
    return bool(page.is_tiled and page.tiledepth == 1 and is_whole and page.fillorder == 1)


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
