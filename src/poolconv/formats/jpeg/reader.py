"""Reading JPEG: what a picture's header says, and which later pictures are its extras or frames."""

import struct
from collections.abc import Sequence

from poolconv.formats import exif
from poolconv.formats.end_to_end import EndToEndReader, Picture, pass_gap
from poolconv.formats.jpeg import segments
from poolconv.formats.jpeg.decoding import decode
from poolconv.formats.jpeg.segments import COLOUR_SPACES, START, FrameHeader, Segment, Splitter
from poolconv.formats.reader import TRAILING_DATA, Reader, corrupt, unsupported
from poolconv.formats.source import Source
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8
from poolconv.image.header import Header, Resolution
from poolconv.image.image import Frame, Image, WholeFrame

_DCT_FRAMES = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)
_PIXELS_IN_A_BYTE = 512  # With Huffman codes, a block of 64 takes a bit at least.
_READ_BYTES = 128 << 10
# The start marker turns up by chance in a video, so there a usual first segment must follow it.
_SURE_START = (
    rb"\xff\xd8\xff(?:[\xe0-\xef]..(?:JFIF|Exif|AVI1|Adob|http|ICC_|MPF\0)"
    rb"|[\xc0\xc4\xdb\xfe][\0\1])"
)
_EXIF_TAG, _XMP_TAG, _MPF_TAG = b"Exif\0\0", b"http://ns.adobe.com/", b"MPF\0"
_MPF_PICTURES, _MPF_ENTRIES = 0xB001, 0xB002
_MPF_ENTRY = "8xI4x"  # Of each picture, only its offset.
_READ = (segments.JFIF_TAG, segments.ICC_TAG, _MPF_TAG, b"Adobe", b"AVI1")  # Nothing is lost.
_NAMES = {_EXIF_TAG: "EXIF", _XMP_TAG: "XMP", b"Photoshop": "IPTC", b"JFXX": "a thumbnail"}


class JpegReader(EndToEndReader):
    _last: "_JpegPicture"

    def read_headers(self) -> Sequence[Image]:
        images = list(super().read_headers())
        if TRAILING_DATA in self.dropped and not self.source.is_pipe:
            from poolconv.formats.maps.jpeg_mask import with_appended_mask

            if masked := with_appended_mask(images[0], self.source):
                images[0] = masked
                self.dropped.remove(TRAILING_DATA)
        if all(image.header.shape.channels != 4 for image in images):
            return images
        from poolconv.formats.colour_spaces import as_rgb

        return [as_rgb(s, "CMYK") if s.header.shape.channels == 4 else s for s in images]

    def read_picture(self) -> Picture:
        self._last = _JpegPicture(self)
        return self._last

    def has_another(self) -> bool:
        """A picture's own extras, such as a gain map or a motion photo's video, are passed over."""
        main, offset, passed = self._last.metadata, len(self._last.splitter.data), 0
        while gap := pass_gap(self, START, _SURE_START, may_mix=main.has_directory):
            splitter, offset = _splitter(self.source), offset + gap.length
            if not main.owns(JpegHeader(splitter), offset, passed, gap.has_data):
                self.source.put_back(bytes(splitter.data))
                return True
            self.source.put_back(splitter.finish())
            self.notes.append("the main picture of a multi-picture JPEG was read")
            offset, passed = offset + len(splitter.data), passed + 1
        return False


class _JpegPicture(Picture):
    seekable = keeps_its_bytes = True

    def __init__(self, reader: Reader) -> None:
        self._reader, self.splitter = reader, _splitter(reader.source)
        self.metadata = metadata = JpegHeader(self.splitter)
        marker, precision, height, width, _, sampling = metadata.frame
        channels = len(sampling)
        if precision != 8 or marker not in _DCT_FRAMES or channels not in COLOUR_SPACES:
            raise unsupported(f"kind of JPEG: lossless, or {channels} channels of {precision} bits")
        reader.dropped |= metadata.dropped
        self.held_rows = height
        self.header = Header(
            Shape(height, width, channels),
            UINT8,
            icc=metadata.icc,
            resolution=metadata.resolution,
        ).oriented(exif.orientation(metadata.exif))

    def skip(self) -> None:
        """Takes in the whole picture. If its end is lost, the decoder will say what else is."""
        splitter, shape = self.splitter, self.header.shape
        self._reader.source.put_back(splitter.finish())
        if shape.pixels > _PIXELS_IN_A_BYTE * len(splitter.data) and self.metadata.frame.is_huffman:
            raise corrupt("JPEG", f"far too little data for {shape.width}x{shape.height} pixels")

    def frame(self, threads: int) -> Frame:
        if not self.splitter.is_finished:
            self.skip()
        return WholeFrame(lambda: decode(self.metadata.frame, self.splitter, self._reader.notes))


def _splitter(source: Source) -> Splitter:
    return Splitter(lambda: source.some(_READ_BYTES))


class JpegHeader:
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

    def owns(self, later: "JpegHeader", offset: int, passed: int, after_data: bool) -> bool:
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
