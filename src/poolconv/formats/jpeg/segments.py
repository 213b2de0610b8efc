"""JPEG's container: segments with a marker and a length, and after each scan's, coded pixels."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

START, END = b"\xff\xd8", b"\xff\xd9"
JFIF, EXIF, ICC, SCAN, RESTART, RESTART_INTERVAL = 0xE0, 0xE1, 0xE2, 0xDA, 0xD0, 0xDD
FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
ICC_TAG = b"ICC_PROFILE\0"
COLOUR_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}

# Among coded pixels, 0xFF is followed only by 0, a restart's number, or more 0xFF as filling.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")


class Segment(NamedTuple):
    marker: int
    body: bytes

    def pack(self) -> bytes:
        return bytes([0xFF, self.marker]) + (len(self.body) + 2).to_bytes(2) + self.body


class Splitter:
    """Finds the segments of one picture, in bytes that `more` gives as they are needed."""

    def __init__(self, more: Callable[[], bytes]) -> None:
        self._more = more
        self.data, self.is_finished = bytearray(), False
        self.at = len(START)  # After the last segment found; in the end, after the picture.

    def __iter__(self) -> Iterator[Segment]:
        while True:
            while not (found := _MARKER.search(self.data, self.at)):
                self.at = max(self.at, len(self.data) - 1)
                self._extend_to(len(self.data) + 1)
            marker, self.at = found[0], found.end()
            if marker == END:
                return
            if marker == START:
                raise EOFError  # The next picture has begun.
            start = self.at + 2
            self._extend_to(start)
            self.at += max(int.from_bytes(self.data[self.at : start]), 2)
            self._extend_to(self.at)
            yield Segment(marker[1], bytes(self.data[start : self.at]))

    def header(self) -> list[Segment]:
        """The segments up to the first scan's, inclusive."""
        segments = []
        for segment in self:
            segments.append(segment)
            if segment.marker == SCAN:
                return segments
        raise EOFError

    def finish(self) -> bytes:
        """Go on to the picture's end, and give back the bytes that follow it."""
        self.is_finished = True
        for _ in self:
            pass
        spare = bytes(self.data[self.at :])
        del self.data[self.at :]
        return spare

    def _extend_to(self, length: int) -> None:
        while len(self.data) < length:
            if not (more := self._more()):
                raise EOFError
            self.data += more
