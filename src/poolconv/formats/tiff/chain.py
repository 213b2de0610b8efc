"""Each page of a TIFF points to the next. tifffile stops quietly where that chain breaks, and
follows a loop for ever, so it is walked here first."""

import logging
import struct

import tifffile

from poolconv.formats.reader import check_no_second, corrupt
from poolconv.formats.source import Source

_MAGIC = rb"II[*+]\0|MM\0[*+]"
_SEARCHED_BYTES = 1 << 16

# What tifffile logs is either harmless or found here.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def check_chain(file: tifffile.TiffFile, source: Source) -> None:
    if not file.pages:
        raise corrupt("TIFF", "it has no pages")
    layout, offset, seen, end = file.tiff, file.pages.first.offset, set(), 0
    while offset:
        if offset in seen:
            raise corrupt("TIFF", "its pages form a loop")
        seen.add(offset)
        source.seek(offset)
        (tags,) = struct.unpack(layout.tagnoformat, source.take(layout.tagnosize))
        source.seek(source.tell() + tags * layout.tagsize)
        (offset,) = struct.unpack(layout.offsetformat, source.take(layout.offsetsize))
        end = max(end, source.tell())
    if len(file.pages) < len(seen) and not file.is_scanimage:
        raise corrupt("TIFF", f"page {len(file.pages)} cannot be read")
    _check_nothing_follows(file, source, end)


def _check_nothing_follows(file: tifffile.TiffFile, source: Source, end: int) -> None:
    """A TIFF does not state its length: it ends soon after the last thing that it points to."""
    last = file.pages[-1].aspage()
    end = max(
        end,
        *(tag.valueoffset + tag.valuebytecount for tag in (*file.pages.first.tags, *last.tags)),
        *map(sum, zip(last.dataoffsets, last.databytecounts, strict=False)),
    )
    source.seek(min(end, source.spool()))
    spare = source.read(_SEARCHED_BYTES)
    check_no_second(source, end + len(spare) - len(spare.lstrip(b"\0")), _MAGIC, "TIFF")
