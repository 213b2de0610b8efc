"""JPEG's container: segments with a marker and a length, and after each scan's, coded pixels."""

import re
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

START, END = b"\xff\xd8", b"\xff\xd9"
HUFFMAN_TABLES, SCAN, RESTART_INTERVAL, COMMENT = 0xC4, 0xDA, 0xDD, 0xFE
FRAMES = frozenset(range(0xC0, 0xD0)) - {HUFFMAN_TABLES, 0xC8, 0xCC}
APPLICATIONS = range(0xE0, 0xF0)
JFIF, EXIF, ICC, ADOBE = 0xE0, 0xE1, 0xE2, 0xEE
JFIF_TAG, ICC_TAG = b"JFIF\0", b"ICC_PROFILE\0"
COLOUR_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}
COEFFICIENTS = 64

_PROGRESSIVE_FRAMES = (0xC2, 0xCA)
_FIRST_ARITHMETIC_FRAME = 0xC9
# Among coded pixels, 0xFF is followed only by 0, a restart's number, or more 0xFF as filling.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")


def restart(number: int) -> bytes:
    return bytes([0xFF, 0xD0 + number % 8])


class Segment(NamedTuple):
    marker: int
    body: bytes
    coded: bytes = b""  # What lies before the next segment. Only a scan should have any.

    def pack(self) -> bytes:
        length = (len(self.body) + 2).to_bytes(2)
        return bytes([0xFF, self.marker]) + length + self.body + self.coded


class ScanHeader(NamedTuple):
    channels: list[int]
    tables: list[tuple[int, int]]  # For each channel, the numbers of its DC and AC tables.
    band: range = range(COEFFICIENTS)
    refines: bool = False  # Whether earlier scans brought the higher bits of these coefficients.
    is_last: bool = True  # Whether it brings their lowest.


class FrameHeader(NamedTuple):
    marker: int
    precision: int
    height: int
    width: int
    names: bytes  # A byte for each channel.
    sampling: list[tuple[int, int]]  # For each channel, its blocks across and down in a unit.

    @classmethod
    def among(cls, header: list[Segment]) -> Self:
        marker, body, _ = next((s for s in header if s.marker in FRAMES), Segment(0, b""))
        precision, height, width = struct.unpack_from(">BHH", body)
        return cls(marker, precision, height, width, body[6::3], _halves(body[7::3]))

    @property
    def is_progressive(self) -> bool:
        return self.marker in _PROGRESSIVE_FRAMES

    @property
    def is_huffman(self) -> bool:
        return self.marker < _FIRST_ARITHMETIC_FRAME

    def scan(self, body: bytes) -> ScanHeader:
        channels: list[int] = []
        for name in body[1:-3:2]:  # They come in the frame's order, and some share a name.
            channels.append(self.names.index(name, channels[-1] + 1 if channels else 0))
        tables = _halves(body[2:-3:2])
        if not self.is_progressive:
            return ScanHeader(channels, tables)
        first, last, (high, low) = body[-3], body[-2], divmod(body[-1], 16)
        return ScanHeader(channels, tables, range(first, last + 1), high > 0, low == 0)


def _halves(data: bytes) -> list[tuple[int, int]]:
    return [divmod(byte, 16) for byte in data]


class Splitter:
    """Finds the segments of one picture, in bytes that `more` gives as they are needed."""

    def __init__(self, more: Callable[[], bytes]) -> None:
        self._more = more
        self.data, self.is_finished, self.has_end = bytearray(), False, False
        self.at = len(START)  # After the last segment found; in the end, after the picture.

    @classmethod
    def of(cls, data: bytes) -> Self:
        pieces = iter([data])
        return cls(lambda: next(pieces, b""))

    def __iter__(self) -> Iterator[Segment]:
        """A picture whose end marker is lost ends with the data, or where the next begins."""
        while found := self._next_marker():
            self.has_end = found[0] == END
            self.at = found.start() if found[0] == START else found.end()
            if found[0] in (START, END):
                return
            marker, start = found[0][1], self.at + 2
            self._extend_to(start)
            self.at += max(int.from_bytes(self.data[self.at : start]), 2)
            self._extend_to(self.at)
            yield Segment(marker, bytes(self.data[start : self.at]))
        self.at = len(self.data)

    def header(self) -> list[Segment]:
        """The segments up to the first scan's, inclusive."""
        segments = []
        for segment in self:
            segments.append(segment)
            if segment.marker == SCAN:
                return segments
        raise EOFError

    def parts(self) -> list[Segment]:
        """The start marker and all segments, each with the bytes that follow it."""
        found, starts, stops = [Segment(START[1], b"")], [self.at], []
        for segment in self:
            found.append(segment)
            stops.append(self.at - len(segment.pack()))
            starts.append(self.at)
        stops.append(self.at - len(END))
        return [
            segment._replace(coded=bytes(self.data[start:stop]))
            for segment, start, stop in zip(found, starts, stops, strict=True)
        ]

    def finish(self) -> bytes:
        """Go on to the picture's end, and give back the bytes that follow it."""
        self.is_finished = True
        for _ in self:
            pass
        spare = bytes(self.data[self.at :])
        del self.data[self.at :]
        return spare

    def _next_marker(self) -> re.Match[bytes] | None:
        while not (found := _MARKER.search(self.data, self.at)):
            self.at = max(self.at, len(self.data) - 1)
            if not (more := self._more()):
                return None
            self.data += more
        return found

    def _extend_to(self, length: int) -> None:
        while len(self.data) < length:
            if not (more := self._more()):
                raise EOFError
            self.data += more
