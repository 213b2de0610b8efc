"""Reading a TIFF's pages through tifffile, strictly."""

import logging
import math
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import groupby
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from poolconv.formats import tiff_stacks
from poolconv.formats.picture import (
    UINT8,
    Array,
    Opened,
    Picture,
    Resolution,
    Source,
    corrupt,
    unsupported,
)
from poolconv.formats.tiff_colour import with_meaning
from poolconv.formats.tiff_writer import write
from poolconv.geometry import Shape
from poolconv.options import Options

__all__ = ["read", "write"]

_ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION = 274, 282, 283
_BEST_RATIOS = {
    COMPRESSION.NONE: 1,
    COMPRESSION.PACKBITS: 64,
    COMPRESSION.DEFLATE: 1032,
    COMPRESSION.ADOBE_DEFLATE: 1032,
    COMPRESSION.LZW: 4096,
}
_complaints: ContextVar[list[str] | None] = ContextVar("complaints", default=None)


def _collect(record: logging.LogRecord) -> bool:
    """tifffile logs lost pages and strips, and carries on with zeros. That must not pass."""
    if (complaints := _complaints.get()) is None:
        return True
    message = record.getMessage()
    if record.levelno >= logging.ERROR or any(
        s in message for s in ("zeroed", "segments", "ImageJ")
    ):
        complaints.append(message.split("> ", 1)[-1])
    return False


logging.getLogger("tifffile").addFilter(_collect)


@contextmanager
def _strictly() -> Iterator[None]:
    complaints: list[str] = []
    token = _complaints.set(complaints)
    try:
        yield
    finally:
        _complaints.reset(token)
    if complaints:
        raise corrupt("TIFF", complaints[0])


def read(source: Source, format: str, options: Options) -> list[Opened]:
    with _strictly():
        file = tifffile.TiffFile(source.stream(), name="input", size=len(source.data))
        if not file.pages:
            raise corrupt("TIFF", "it has no pages")
        _check_pages_end(file, source)
        if len(file.series) == 1 and not _palettes_differ(file):
            return [_series(source, file, file.series[0])]
        pages = [page.aspage() for page in file.pages]
        pages = [page for page in pages if not page.is_reduced] or pages
        runs = groupby(pages, lambda page: (page.hash, _colormap_bytes(page)))
        return [_pages(source, list(run)) for _, run in runs]


def _check_pages_end(file: tifffile.TiffFile, source: Source) -> None:
    """Each page points to the next, and tifffile would follow a loop for ever."""
    layout, offset, seen = file.tiff, file.pages.first.offset, set()
    with suppress(struct.error):  # It reports a chain that runs off the end itself.
        while offset:
            if offset in seen:
                raise corrupt("TIFF", "its pages form a loop")
            seen.add(offset)
            (tags,) = struct.unpack_from(layout.tagnoformat, source.data, offset)
            end = offset + layout.tagnosize + tags * layout.tagsize
            (offset,) = struct.unpack_from(layout.offsetformat, source.data, end)


def _palettes_differ(file: tifffile.TiffFile) -> bool:
    """tifffile would give every page of a series the first one's palette."""
    if file.pages.first.photometric != PHOTOMETRIC.PALETTE or file.is_imagej:
        return False
    return len({_colormap_bytes(page.aspage()) for page in file.pages}) > 1


def _colormap_bytes(page: Any) -> bytes | None:
    return page.colormap.tobytes() if page.photometric == PHOTOMETRIC.PALETTE else None


def _series(source: Source, file: tifffile.TiffFile, series: Any) -> Opened:
    page, count = series.keyframe, series.size // max(series.keyframe.size, 1)
    if series.dataoffset is not None and page.is_final:  # Stored plainly, so it need not be copied.
        if series.dataoffset + series.nbytes > len(source.data):
            raise corrupt("TIFF", "it is cut short")
        dtype = page.dtype.newbyteorder(file.byteorder)
        stored = np.frombuffer(source.data, dtype, series.size, series.dataoffset)
        pages = stored.reshape(count, *page.shaped)
        part = _interpret(source, page, count, lambda chosen, _: pages[chosen.start : chosen.stop])
    else:
        part = _pages(source, list(series.pages))
    return part._replace(picture=tiff_stacks.described(part.picture, file, series))


def _pages(source: Source, pages: list[Any]) -> Opened:
    for page in pages:
        if page is None:
            raise unsupported("TIFF whose pages lie in other files", "join them into one")
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if max(ends, default=math.inf) > len(source.data):
            raise corrupt("TIFF", "it is cut short")
    first = pages[0].keyframe
    _check_enough_data(first)

    def load(chosen: range, threads: int) -> Array:
        stored = np.empty((len(chosen), *first.shaped), first.dtype)
        with _strictly():
            for number, out in zip(chosen, stored, strict=True):
                pages[number].asarray(out=out, squeeze=False, maxworkers=threads)
        return stored

    return _interpret(source, first, len(pages), load)


def _check_enough_data(page: Any) -> None:
    """Before the allocation that a damaged size would ask for. Sparse files omit tiles."""
    ratio, stored = _BEST_RATIOS.get(page.compression), sum(page.databytecounts)
    if ratio and page.dtype is not None and all(page.databytecounts):
        claimed = max(page.size, math.prod(page.chunks)) * page.dtype.itemsize
        if claimed > 8 * ratio * stored:  # A one-bit sample becomes a byte.
            raise corrupt(
                "TIFF", f"far too little data for {page.imagewidth}x{page.imagelength} pixels"
            )


def _interpret(
    source: Source, page: Any, count: int, load: Callable[[range, int], Array]
) -> Opened:
    """`load` gives pages as (pages, planes, depth, rows, columns, samples)."""
    planes, depth, height, width, samples = page.shaped
    if (
        page.dtype is None
        or page.dtype.kind not in "biuf"
        or not isinstance(page.bitspersample, int)
    ):
        raise unsupported(f"TIFF of {page.dtype or 'odd'} samples", "save integers or floats")

    def decode(frames: range, threads: int) -> Array:
        stored = load(range(frames.start // depth, -(-frames.stop // depth)), threads)
        stored = np.moveaxis(stored, 1, -1).reshape(-1, height, width, planes * samples)
        stored = stored[frames.start % depth :][: len(frames)]
        return stored.view(UINT8) if stored.dtype == bool else stored

    picture = Picture(
        "tiff",
        Shape(height, width, planes * samples),
        UINT8 if page.dtype == bool else page.dtype,
        frames=count * depth,
        orientation=int(page.tags.valueof(_ORIENTATION, 1)),
        icc=bytes(page.iccprofile) if page.iccprofile else None,
        resolution=_resolution(page),
    )
    if page.is_geotiff:
        picture = picture.noting("georeferencing is not carried to the output")
    return with_meaning(Opened(picture, decode), page, source)


def _resolution(page: Any) -> Resolution | None:
    ratios = [page.tags.valueof(tag, (0, 0)) for tag in (_X_RESOLUTION, _Y_RESOLUTION)]
    if not all(isinstance(ratio, tuple) and len(ratio) == 2 and min(ratio) > 0 for ratio in ratios):
        return None
    x, y = (top / bottom for top, bottom in ratios)
    unit = {2: "inch", 3: "cm"}.get(page.resolutionunit, "")
    return Resolution(x, y, unit) if unit or (x, y) != (1, 1) or page.imagej_description else None
