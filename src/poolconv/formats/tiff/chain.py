"""Each page of a TIFF points to the next, and to its tags' values. tifffile goes on quietly where
a pointer is broken, and follows a loop for ever, so they are followed here first."""

import logging
import struct
from typing import NamedTuple

import tifffile

from poolconv.formats.reader import check_no_second, corrupt
from poolconv.formats.source import Source
from poolconv.formats.tiff.tags import LAYOUT_TAGS, MEANING_TAGS, Page, Tag

_MAGIC = rb"II[*+]\0|MM\0[*+]"
_SEARCHED_BYTES = 1 << 16
_HEADER_BYTES = 8
_TYPE_BYTES = {code: struct.calcsize(form) for code, form in tifffile.TIFF.DATA_FORMATS.items()}
_COMPARED = {*LAYOUT_TAGS, *MEANING_TAGS, Tag.ORIENTATION, Tag.DESCRIPTION}
_NEEDED = {*LAYOUT_TAGS, *Tag}
_POINTERS = {Tag.SUB_PAGES, Tag.EXIF, Tag.GPS}

# What tifffile logs is either harmless or found here.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Directory(NamedTuple):
    """Where a page's tags lie, and those that say what kind of page it is."""

    offset: int
    kind: list[tuple[int, int, bytes]]  # Each one's code, type and value.
    strip: int | None  # Where its samples begin, if it has only one strip.


def read_chain(file: tifffile.TiffFile, source: Source) -> list[Directory]:
    if not file.pages:
        raise corrupt("TIFF", "it has no pages")
    layout, offset, end = file.tiff, file.pages.first.offset, 0
    entry = struct.Struct(file.byteorder + ("HHQQ" if file.is_bigtiff else "HHII"))
    chain: dict[int, Directory] = {}
    while offset:
        if offset in chain:
            raise corrupt("TIFF", "its pages form a loop")
        source.seek(offset)
        (count,) = struct.unpack(layout.tagnoformat, source.take(layout.tagnosize))
        entries = source.take(count * entry.size)
        (following,) = struct.unpack(layout.offsetformat, source.take(layout.offsetsize))
        end = max(end, source.tell())
        chain[offset] = Directory(offset, *_read_entries(entries, entry, source))
        offset = following
    if len(file.pages) < len(chain) and not file.is_scanimage:
        raise corrupt("TIFF", f"page {len(file.pages)} cannot be read")
    _check_nothing_follows(file, source, end)
    return list(chain.values())


def open_pages(file: tifffile.TiffFile, chain: list[Directory]) -> list[Page]:
    """A page of the same kind as the one before shares its tags, which is far quicker."""
    pages: list[Page] = [file.pages.first]
    for index, (offset, kind, strip) in enumerate(chain[1:], 1):
        if kind == chain[index - 1].kind:
            key, known = pages[-1].keyframe, {}
            if strip and key.is_final:  # Then there is nothing more to read.
                known = {"dataoffsets": (strip,), "databytecounts": (key.nbytes,)}
            pages.append(tifffile.TiffFrame(file, index, offset=offset, keyframe=key, **known))
        else:
            file.filehandle.seek(offset)
            pages.append(tifffile.TiffPage(file, index))
    return pages


def _read_entries(
    entries: bytes, entry: struct.Struct, source: Source
) -> tuple[list[tuple[int, int, bytes]], int | None]:
    """An entry is a code, a type, a count, and then the value if it fits, or else its offset."""
    kind, strip, room, size = [], None, (entry.size - 4) // 2, source.spool()
    for number, (code, datatype, count, offset) in enumerate(entry.iter_unpack(entries), 1):
        if datatype not in _TYPE_BYTES:  # The standard says to skip such a tag.
            if code in _NEEDED:
                raise corrupt("TIFF", f"its tag {code} is of no known type")
            continue
        length = count * _TYPE_BYTES[datatype]
        if (length > room or code in _POINTERS) and offset + length > size:
            raise EOFError
        if length > room and offset < _HEADER_BYTES:
            raise corrupt("TIFF", f"its tag {code} has no value")
        if code in _COMPARED and length > room:
            source.seek(offset)
            kind.append((code, datatype, source.take(length)))
        elif code in _COMPARED:
            start = number * entry.size - room
            kind.append((code, datatype, entries[start : start + length]))
        elif code == Tag.STRIP_OFFSETS and count == 1 and length == room:
            strip = offset
    return kind, strip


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
