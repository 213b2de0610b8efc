"""Reading a TIFF's pages through tifffile, strictly."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, product
from operator import add, eq
from typing import Any

import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from poolconv.formats.raw import RawFrame
from poolconv.formats.reader import Reader, corrupt, unsupported
from poolconv.formats.source import Source
from poolconv.formats.tiff import stacks
from poolconv.formats.tiff.chain import check_chain
from poolconv.formats.tiff.colour import with_meaning
from poolconv.formats.tiff.segments import SegmentedFrame, slab_rows
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8
from poolconv.image.frames import Frame, Series
from poolconv.image.header import Header, Resolution

_ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION = 274, 282, 283
_BEST_RATIOS = {
    COMPRESSION.NONE: 1,
    COMPRESSION.PACKBITS: 64,
    COMPRESSION.DEFLATE: 1032,
    COMPRESSION.ADOBE_DEFLATE: 1032,
    COMPRESSION.LZW: 4096,
}


class TiffReader(Reader):
    def read_headers(self) -> Sequence[Series]:
        size = self.source.spool()
        file = tifffile.TiffFile(self.source.file(), name="input", size=size)
        check_chain(file, self.source)
        stacks.check_complete(file, size)
        if len(file.series) == 1 and not _palettes_differ(file):
            all_series = [self._described_series(file, file.series[0])]
        else:
            pages = [page.aspage() for page in file.pages]
            pages = [page for page in pages if not page.is_reduced] or pages
            runs = groupby(pages, lambda page: (page.hash, _colormap_bytes(page)))
            all_series = [_Pages(self.source, list(run)) for _, run in runs]
        return [with_meaning(series, series.key, self.source) for series in all_series]

    def _described_series(self, file: tifffile.TiffFile, series: Any) -> "_Pages":
        key = series.keyframe
        if series.dataoffset is not None and key.is_final:  # A huge stack has only its first page.
            offsets = range(
                series.dataoffset, series.dataoffset + series.nbytes, max(key.nbytes, 1)
            )
            pages = _Pages(self.source, [key], offsets)
        else:
            pages = _Pages(self.source, list(series.pages))
        pages.header = stacks.described(pages.header, file, series)
        return pages


class _Pages(Series):
    """Pages of one kind, with their samples as stored."""

    def __init__(self, source: Source, pages: list[Any], offsets: Sequence[int] = ()) -> None:
        """`offsets` gives where each lies, if they are stored plainly."""
        if any(page is None for page in pages):
            raise unsupported("TIFF whose pages lie in other files", "join them into one")
        self._source, self._pages, self.key = source, pages, pages[0].keyframe
        self.header = _describe(self.key, len(offsets or pages))
        if not offsets and self.key.is_final:
            offsets = [page.dataoffsets[0] for page in pages if _is_in_one_piece(page)]
            offsets = offsets if len(offsets) == len(pages) else ()
        self._offsets = offsets if self.key.imagedepth == 1 or self.key.shaped[0] == 1 else ()
        if self._offsets:
            end = max(self._offsets) + self.key.nbytes
        else:
            end = max(map(_end_of_data, pages))
            _check_enough_data(self.key)
            self.held_rows = min(slab_rows(self.key), self.key.imagelength)
        if end > source.spool():
            raise EOFError

    def frames(self, threads: int) -> Iterator[Frame]:
        key, layers = self.key, range(self.key.imagedepth)
        if not self._offsets:
            for page, layer in product(self._pages, layers):
                yield SegmentedFrame(self._source, page, layer, threads)
            return
        stored, planar = key.dtype.newbyteorder(key.parent.byteorder), key.shaped[0] > 1
        for offset, layer in product(self._offsets, layers):
            start = offset + layer * key.nbytes // len(layers)
            yield RawFrame(self._source, start, self.header.shape, stored, planar)


def _is_in_one_piece(page: Any) -> bool:
    starts, ends = page.dataoffsets, map(add, page.dataoffsets, page.databytecounts)
    return bool(starts[0]) and all(map(eq, starts[1:], ends))


def _end_of_data(page: Any) -> int:
    if min(len(page.dataoffsets), len(page.databytecounts)) < math.prod(page.keyframe.chunked):
        raise corrupt("TIFF", "some of its strips or tiles are not listed")
    return int(max(map(add, page.dataoffsets, page.databytecounts)))


def _palettes_differ(file: tifffile.TiffFile) -> bool:
    """tifffile would give every page of a series the first one's palette."""
    if file.pages.first.photometric != PHOTOMETRIC.PALETTE or file.is_imagej:
        return False
    return len({_colormap_bytes(page.aspage()) for page in file.pages}) > 1


def _colormap_bytes(page: Any) -> bytes | None:
    return page.colormap.tobytes() if page.photometric == PHOTOMETRIC.PALETTE else None


def _check_enough_data(page: Any) -> None:
    """Before the allocation that a damaged size would ask for. Sparse files omit tiles."""
    ratio, stored = _BEST_RATIOS.get(page.compression), sum(page.databytecounts)
    if ratio and page.dtype is not None and all(page.databytecounts):
        claimed = max(page.size, math.prod(page.chunks)) * page.dtype.itemsize
        if claimed > 8 * ratio * stored:  # A one-bit sample becomes a byte.
            raise corrupt(
                "TIFF", f"far too little data for {page.imagewidth}x{page.imagelength} pixels"
            )


def _describe(page: Any, count: int) -> Header:
    planes, depth, height, width, samples = page.shaped
    dtype = page.dtype
    if dtype is None or dtype.kind not in "biuf" or not isinstance(page.bitspersample, int):
        raise unsupported(f"TIFF of {dtype or 'odd'} samples", "save integers or floats")
    if not page.size:
        raise corrupt("TIFF", "it has no pixels")
    header = Header(
        "tiff",
        Shape(height, width, planes * samples),
        UINT8 if dtype.kind == "b" else dtype,
        frames=count * depth,
        icc=bytes(page.iccprofile) if page.iccprofile else None,
        resolution=_resolution(page),
    )
    if page.is_geotiff:
        header = header.noting("georeferencing is not carried to the output")
    return header.oriented(int(page.tags.valueof(_ORIENTATION, 1)))


def _resolution(page: Any) -> Resolution | None:
    ratios = [page.tags.valueof(tag, (0, 0)) for tag in (_X_RESOLUTION, _Y_RESOLUTION)]
    if not all(isinstance(ratio, tuple) and len(ratio) == 2 and min(ratio) > 0 for ratio in ratios):
        return None
    x, y = (top / bottom for top, bottom in ratios)
    unit = {2: "inch", 3: "cm"}.get(page.resolutionunit, "")
    return Resolution(x, y, unit) if unit or (x, y) != (1, 1) or page.imagej_description else None
