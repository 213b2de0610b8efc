"""Pages of one kind as frames, with their samples as stored."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from operator import add, eq

from tifffile import COMPRESSION, TIFF

from poolconv.formats.raw import RawFrame
from poolconv.formats.reader import corrupt, unsupported
from poolconv.formats.source import Source
from poolconv.formats.tiff.codecs import segment_shape
from poolconv.formats.tiff.segments import SegmentedFrame, slab_rows
from poolconv.formats.tiff.tags import Page, Tag
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8, DType
from poolconv.image.frames import Frame, Series
from poolconv.image.header import Header, Resolution
from poolconv.image.nodata import with_nodata

_BEST_RATIOS = {
    COMPRESSION.NONE: 1,
    COMPRESSION.PACKBITS: 64,
    COMPRESSION.DEFLATE: 1032,
    COMPRESSION.ADOBE_DEFLATE: 1032,
    COMPRESSION.LZW: 4096,
}


class Pages(Series):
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
        "tiff",
        shape,
        UINT8 if dtype.kind == "b" else dtype,
        frames,
        icc=bytes(page.iccprofile) if page.iccprofile else None,
        resolution=_resolution(page),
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
