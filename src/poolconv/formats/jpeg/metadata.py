"""What a JPEG's header says besides how to decode it, and which later pictures it calls its own."""

import struct

from poolconv.formats import exif
from poolconv.formats.jpeg import segments
from poolconv.formats.jpeg.segments import FrameHeader, Segment, Splitter
from poolconv.image.header import Resolution

_EXIF_TAG, _XMP_TAG, _MPF_TAG = b"Exif\0\0", b"http://ns.adobe.com/", b"MPF\0"
_MPF_PICTURES, _MPF_ENTRIES = 0xB001, 0xB002
_MPF_ENTRY = "8xI4x"  # Of each picture, only its offset.
_READ = (segments.JFIF_TAG, segments.ICC_TAG, _MPF_TAG, b"Adobe", b"AVI1")  # Nothing is lost.
_NAMES = {_EXIF_TAG: "EXIF", _XMP_TAG: "XMP", b"Photoshop": "IPTC", b"JFXX": "a thumbnail"}


class Metadata:
    def __init__(self, splitter: Splitter) -> None:
        self._segments, self._splitter = splitter.header(), splitter
        self.frame = FrameHeader.among(self._segments)
        self.exif = next(iter(self._tagged(segments.EXIF, _EXIF_TAG)), None)
        self._xmp = b"".join(self._tagged(segments.EXIF, _XMP_TAG))
        self._index = next(iter(self._tagged(segments.ICC, _MPF_TAG)), b"")

    @property
    def icc(self) -> bytes | None:
        pieces = sorted(self._tagged(segments.ICC, segments.ICC_TAG))
        return b"".join(piece[2:] for piece in pieces) or None

    @property
    def resolution(self) -> Resolution | None:
        jfif = self._tagged(segments.JFIF, segments.JFIF_TAG)
        unit, x, y = struct.unpack_from(">2xBHH", jfif[0].ljust(7, b"\0")) if jfif else (0, 0, 0)
        if unit in (1, 2) and x and y:
            return Resolution(x, y, "inch" if unit == 1 else "cm")
        aspect = Resolution(x, y) if x and y and x != y else None
        return exif.resolution(self.exif) or aspect

    @property
    def dropped(self) -> set[str]:
        return {name for segment in self._segments if (name := _name_if_dropped(segment))}

    @property
    def extras(self) -> int:
        """How many later pictures it lists as its own, in an MPF index or else in XMP."""
        if self._index:
            return max(int(exif.numbers(self._index).get(_MPF_PICTURES, 1)) - 1, 0)
        return max(self._xmp.count(b"image/jpeg") - 1, 0) if self.has_directory else 0

    @property
    def has_directory(self) -> bool:
        return b"Container:Directory" in self._xmp

    def owns(self, later: "Metadata", offset: int, passed: int, after_data: bool) -> bool:
        """Whether the picture at this offset is an extra, after as many as were `passed`.

        A list alone does not settle it: editors keep the list and drop the pictures, and phones
        put pictures that they do not list among their other data.
        """
        if later.extras or later.has_directory:
            return False
        if offset in self._offsets():
            return True
        is_listed = passed < self.extras
        if b"hdrgm:" in later._xmp or later._index:  # It calls itself a gain map, or one of a set.
            return is_listed or b"hdrgm:" in self._xmp
        if (later.frame.height, later.frame.width) == (self.frame.height, self.frame.width):
            return False
        return is_listed or (after_data and self.exif is not None and later.exif is None)

    def _offsets(self) -> list[int]:
        """Where the MPF index puts its pictures, from the start of this one."""
        if not self.extras or not self._index:
            return []
        entry = struct.Struct(exif.byte_order(self._index) + _MPF_ENTRY)
        entries = self._index[int(exif.numbers(self._index).get(_MPF_ENTRIES, 0)) :]
        count = min(self.extras + 1, len(entries) // entry.size)
        base = self._splitter.data.find(_MPF_TAG + self._index) + len(_MPF_TAG)
        return [base + offset for (offset,) in entry.iter_unpack(entries[: count * entry.size])]

    def _tagged(self, marker: int, tag: bytes) -> list[bytes]:
        bodies = (segment.body for segment in self._segments if segment.marker == marker)
        return [body[len(tag) :] for body in bodies if body.startswith(tag)]


def _name_if_dropped(segment: Segment) -> str | None:
    if segment.marker == segments.COMMENT:
        return "comments"
    if segment.marker not in segments.APPLICATIONS or segment.body.startswith(_READ):
        return None
    names = (name for tag, name in _NAMES.items() if segment.body.startswith(tag))
    return next(names, "a maker's own data")
