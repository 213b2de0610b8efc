"""Pages of one kind as frames, with their samples as stored: in one piece, or in strips or tiles
that are decoded as their rows are needed."""

import math
import threading
from collections.abc import Iterator, Sequence
from itertools import product
from operator import add, eq
from typing import Any

import numpy as np
from tifffile import COMPRESSION, TIFF

from poolconv.formats.raw import RawFrame
from poolconv.formats.reader import corrupt, unsupported
from poolconv.formats.source import Source
from poolconv.formats.tiff.codecs import decoder_for, segment_shape
from poolconv.formats.tiff.tags import Page, Tag
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8, Array, DType
from poolconv.image.header import Header, Resolution
from poolconv.image.image import BAND_BYTES, Frame, Image, join_rows
from poolconv.image.nodata import with_nodata
from poolconv.runtime.threads import shared_map

_BEST_RATIOS = {
    COMPRESSION.NONE: 1,
    COMPRESSION.PACKBITS: 64,
    COMPRESSION.DEFLATE: 1032,
    COMPRESSION.ADOBE_DEFLATE: 1032,
    COMPRESSION.LZW: 4096,
}
_BANDS_IN_A_SLAB = 4  # Enough strips for threads to share.


class Pages(Image):
    def __init__(
        self, source: Source, pages: Sequence[Page], count: int, *, planes_as_frames: bool = False
    ) -> None:
        """If `count` is more than the pages, the others' samples simply follow the first's."""
        self._source, self._pages = source, pages
        self._key = key = pages[0].keyframe
        planes, depth, height, width, samples = key.shaped
        every = range(planes)
        self._planes = [range(n, n + 1) for n in every] if planes_as_frames else [every]
        shape = Shape(height, width, len(self._planes[0]) * samples)
        self.header = _describe(key, shape, count * len(self._planes) * depth)
        self.stored: DType = key.dtype.newbyteorder(key.parent.byteorder)
        for own_key in {page.keyframe for page in pages}:
            _check_segments_listed(own_key)
        self._offsets = _plain_offsets(pages, count)
        if not self._offsets:
            check_within(pages, source)
            _check_enough_data(key)
            self.held_rows = min(slab_rows(key), height)
        elif max(self._offsets) + key.nbytes > source.spool():
            raise EOFError

    @property
    def start(self) -> int | None:
        """Where its samples begin, if they all lie plainly in one piece."""
        offsets, size = self._offsets, self._key.nbytes
        is_one_piece = all(map(eq, offsets[1:], (offset + size for offset in offsets)))
        return offsets[0] if offsets and is_one_piece else None

    def frames(self, threads: int) -> Iterator[Frame]:
        key, header, layers = self._key, self.header, range(self._key.imagedepth)
        if not self._offsets:
            for page, planes, layer in product(self._pages, self._planes, layers):
                yield SegmentedFrame(self._source, page, planes, layer, header.nodata or 0, threads)
            return
        planar, size = len(self._planes[0]) > 1, key.nbytes // (len(self._planes) * len(layers))
        for offset in self._offsets:
            for start in range(offset, offset + key.nbytes, size):
                yield RawFrame(self._source, start, header.shape, self.stored, planar)


def check_within(pages: Sequence[Page], source: Source) -> None:
    for page in pages:
        if max(map(add, page.dataoffsets, page.databytecounts), default=0) > source.spool():
            raise EOFError


def check_no_spare_samples(page: Page, source: Source) -> None:
    """Where a description and the tags disagree, the first strip shows which of them is wrong."""
    if page.compression in _BEST_RATIOS and page.databytecounts[0]:
        source.seek(page.dataoffsets[0])
        data = source.take(page.databytecounts[0])
        if page.fillorder == 1 and len(TIFF.DECOMPRESSORS[page.compression](data)) > _room(page):
            raise corrupt("TIFF", "its strips or tiles hold more than its size")


def _room(page: Page) -> int:
    """The bytes of one strip or tile. Each row is padded to a byte, and the whole may be too."""
    depth, rows, columns = segment_shape(page)
    return int(depth * rows * -(-columns * page.shaped[-1] * page.bitspersample // 8) + 1)


def _plain_offsets(pages: Sequence[Page], count: int) -> Sequence[int]:
    """Where each page's samples begin, if every frame lies uncompressed and in one piece."""
    key = pages[0].keyframe
    if not key.is_final or min(key.shaped[:2]) > 1 or not all(map(_is_in_one_piece, pages)):
        if count > len(pages):
            raise corrupt("TIFF", "some of its pages are missing")
        return ()
    if count > len(pages):
        end = key.dataoffsets[0] + count * key.nbytes
        if end > key.parent.filehandle.size:
            raise EOFError
        return range(key.dataoffsets[0], end, key.nbytes)
    return [page.dataoffsets[0] for page in pages]


def _is_in_one_piece(page: Page) -> bool:
    starts, ends = page.dataoffsets, map(add, page.dataoffsets, page.databytecounts)
    return bool(starts[0]) and all(map(eq, starts[1:], ends))


def _check_segments_listed(page: Page) -> None:
    """Too many are as bad as too few: the size that the page states is then in doubt."""
    if Tag.NDPI_RESTARTS in page.tags:
        raise unsupported("NDPI slide", "convert it to OME-TIFF")
    expected = math.prod(page.chunked)
    offsets = page.tags.get(Tag.TILE_OFFSETS) or page.tags.get(Tag.STRIP_OFFSETS)
    counts = page.tags.get(Tag.TILE_BYTE_COUNTS) or page.tags.get(Tag.STRIP_BYTE_COUNTS)
    listed = {len(page.dataoffsets), len(page.databytecounts)}
    listed |= {tag.count for tag in (offsets, counts) if tag}
    has_counts = counts or Tag.JPEG_BYTE_COUNT in page.tags
    if listed != {expected} or not has_counts:
        raise corrupt("TIFF", "its list of strips or tiles does not fit its size")


def _check_enough_data(page: Page) -> None:
    """Before the allocation that a damaged size would ask for. Sparse files omit tiles."""
    ratio, stored = _BEST_RATIOS.get(page.compression), sum(page.databytecounts)
    if ratio and page.dtype is not None and all(page.databytecounts):
        claimed = max(page.size, math.prod(page.chunks)) * page.dtype.itemsize
        if claimed > 8 * ratio * stored:  # A one-bit sample becomes a byte.
            raise corrupt(
                "TIFF", f"far too little data for {page.imagewidth}x{page.imagelength} pixels"
            )


def _describe(page: Page, shape: Shape, frames: int) -> Header:
    dtype = page.dtype
    if dtype is None or dtype.kind not in "biuf" or not isinstance(page.bitspersample, int):
        raise unsupported(f"TIFF of {dtype or 'odd'} samples", "save integers or floats")
    if not page.size:
        raise corrupt("TIFF", "it has no pixels")
    header = Header(
        shape,
        UINT8 if dtype.kind == "b" else dtype,
        frames,
        icc=bytes(page.iccprofile) if page.iccprofile else None,
        resolution=_resolution(page),
        rgb=False,
    )
    if (text := page.tags.valueof(Tag.GDAL_NODATA)) is not None:
        header = with_nodata(header, str(text), page.bitspersample)
    return header.oriented(int(page.tags.valueof(Tag.ORIENTATION, 1)))


def _resolution(page: Page) -> Resolution | None:
    ratios = [page.tags.valueof(tag, (0, 0)) for tag in (Tag.X_RESOLUTION, Tag.Y_RESOLUTION)]
    if not all(isinstance(ratio, tuple) and len(ratio) == 2 and min(ratio) > 0 for ratio in ratios):
        return None
    x, y = (top / bottom for top, bottom in ratios)
    unit = {2: "inch", 3: "cm"}.get(page.resolutionunit, "")
    return Resolution(x, y, unit) if unit or (x, y) != (1, 1) or page.imagej_description else None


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
