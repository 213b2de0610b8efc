"""PNG, JPEG and Netpbm pictures that are laid end to end, as by ffmpeg's `image2pipe`. They are
frames, whatever lies between them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import count, groupby
from typing import NamedTuple

from poolconv.errors import ReadError
from poolconv.formats.reader import TRAILING_DATA, Reader
from poolconv.formats.registry import HEAD_BYTES, by_magic
from poolconv.formats.source import PADDING
from poolconv.image.header import Header
from poolconv.image.image import Frame, Image

_LONGEST_START = 16


class Picture(ABC):
    """One of them, with its header read and its source standing at its pixels."""

    header: Header
    seekable = False
    held_rows = 1
    keeps_its_bytes = False  # Whether, once skipped, it needs the source no more.

    @abstractmethod
    def frame(self, threads: int) -> Frame:
        """In a pipe, finishing the frame leaves the source after the picture."""

    @abstractmethod
    def skip(self) -> None:
        """In a file, move past the picture without decoding it."""


class EndToEndReader(Reader):
    @abstractmethod
    def read_picture(self) -> Picture:
        """The picture that begins where the source stands."""

    @abstractmethod
    def has_another(self) -> bool:
        """Called after a picture. Moves to the start of the next, if there is one."""

    def read_after(self, last: Picture) -> Picture:
        """Frames of one image have one header, which is that of the first."""
        picture = self.read_picture()
        old, new = last.header, picture.header
        if new.kind == old.kind and new.resolution != old.resolution:
            self.dropped.add("the resolution of later pictures")
        if new.kind == old.kind and new.colour_chunks != old.colour_chunks:
            self.dropped.add("the colour space of later pictures")
        return picture

    def read_headers(self) -> Sequence[Image]:
        return self.images_from(self.read_picture())

    def images_from(self, first: Picture) -> Sequence[Image]:
        if self.source.is_pipe:
            return [_Piped(self, first)]
        images = []
        for _, group in groupby(self._scan(first), lambda found: found[1].header.kind):
            alike = iter(group)
            offset, picture = next(alike)
            images.append(_Stored(self, picture, [offset, *(offset for offset, _ in alike)]))
        return images

    def _scan(self, picture: Picture) -> Iterator[tuple[int, Picture]]:
        offset = 0
        while True:
            picture.skip()
            yield offset, picture
            if not self.has_another():
                return
            offset, picture = self.source.tell(), self.read_after(picture)


class _Stored(Image):
    """In a file, the pictures are counted first, and can be read again."""

    def __init__(self, reader: EndToEndReader, first: Picture, offsets: list[int]) -> None:
        self._reader, self._offsets = reader, offsets
        self._only = first if first.keeps_its_bytes and offsets == [0] else None
        self.header = first.header._replace(frames=len(offsets))
        self.seekable = first.seekable
        self.held_rows = first.held_rows

    def frames(self, threads: int) -> Iterator[Frame]:
        for offset in self._offsets:
            self._reader.source.seek(offset)
            yield (self._only or self._reader.read_picture()).frame(threads)


class _Piped(Image):
    """In a pipe, nobody can tell how many will come."""

    def __init__(self, reader: EndToEndReader, first: Picture) -> None:
        self._reader, self._first = reader, first
        self.header = first.header._replace(frames=None)
        self.seekable = first.seekable
        self.held_rows = first.held_rows

    def frames(self, threads: int) -> Iterator[Frame]:
        picture = self._first
        for number in count(1):
            yield (frame := picture.frame(threads))
            frame.finish()
            if not self._reader.has_another():
                return
            picture = self._reader.read_after(picture)
            if picture.header.kind != self.header.kind:
                raise ReadError(
                    f"frame {number} ({picture.header.shape}) differs in size or kind from the "
                    f"first ({self.header.shape}); pass such pictures as files"
                )


class Gap(NamedTuple):
    length: int
    has_data: bool  # Whether it is more than padding.


def pass_gap(reader: Reader, start: bytes, sure_start: bytes, may_mix: bool = False) -> Gap | None:
    """Move to the next picture, if there is one. After padding, it need only begin with `start`.
    Among other data, it must match the pattern `sure_start`.

    Unless a picture `may_mix` with those of other formats, one that follows it is an error.
    """
    source = reader.source
    length = source.pass_padding()
    if not (head := source.peek(len(start))):
        return None
    if head == start:
        return Gap(length, False)
    if (other := by_magic(source.peek(HEAD_BYTES))) and not may_mix:
        raise ReadError(f"a {other.title} follows a picture of another format; pass them apart")
    data, has_data = b"", False
    while more := source.some():
        data += more
        found = re.search(sure_start, data, re.DOTALL)
        passed = found.start() if found else max(len(data) - _LONGEST_START, 0)
        has_data = has_data or _is_data(data[:passed])
        data, length = data[passed:], length + passed
        if found:
            source.put_back(data)
            break
    if has_data or (not more and _is_data(data)):
        reader.dropped.add(TRAILING_DATA)
    return Gap(length, has_data) if more else None


def _is_data(data: bytes) -> bool:
    return bool(data.strip(PADDING + b"\xff"))
