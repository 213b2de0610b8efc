"""The lazy image, which stands for a file, an array or a step's result.

An image has frames, and a frame gives bands: some whole rows, as an array of (rows, columns,
channels). Nothing is read or computed until someone asks for bands or for a region.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, product
from operator import contains
from typing import TypeAlias

import numpy as np

from poolconv.errors import ReadError, option
from poolconv.image.arrays import Array, cut, split, stack_rows
from poolconv.image.header import Header, Stack
from poolconv.runtime.threads import Item, Outcome, ordered_map

# For each frame, its duration and what was made of each of its bands.
Bands: TypeAlias = Iterator[tuple[float | None, Iterator[Outcome]]]

# A band with its level in a pyramid, its place along each axis of frames, and its first row.
Piece: TypeAlias = tuple[int, tuple[int, ...], int, Array]

BAND_BYTES = 1 << 20  # What a decoder makes at a time: few calls, yet all in the cache.


class Image(ABC):
    """Frames of one size and kind. A subclass sets `header`, and gives its `frames`."""

    header: Header
    seekable = True  # Whether its frames, once given, and their rows may be read in any order.
    held_rows = 1  # The rows that its decoder must hold at once.
    missing_count = 0  # For an input, the missing samples that were met in its last reading.
    counted_rows = slice(None)  # The rows in which those are counted.
    reduced: Sequence[Header] = ()  # For a pyramid, the levels after its own.

    @abstractmethod
    def frames(self, threads: int) -> Iterator[Frame]:
        """Give the frames in order. Unless it is seekable, each is good only until the next is
        asked for. Those of a pipe come only once."""

    def bands(
        self, work: Callable[[Array], Outcome], threads: int, rows: int | None = None
    ) -> Bands[Outcome]:
        """Do `work` on every band, on threads, and give the outcomes in order, frame by frame.

        Given `rows`, every band but a frame's last has that height.
        """
        header = self.header
        pieces = split(range(header.shape.height), rows or rows_in_band(header.row_bytes))

        def read() -> Iterator[tuple[float | None, Array]]:
            for frame in self.frames(threads):
                for piece in pieces:
                    band = frame.read(piece)
                    if piece is pieces[-1]:
                        frame.finish()
                    yield frame.duration, band

        outcomes = ordered_map(
            lambda item: (item[0], work(item[1])),
            read(),
            threads if len(pieces) > 1 or header.frames != 1 else 1,
            caller_works=header.frames is not None,
        )
        return by_frame(outcomes, len(pieces))

    def all_bands(self, threads: int) -> Iterator[Array]:
        """Give the bands themselves, those of one frame after those of another."""
        return (band for _, bands in self.bands(_as_it_is, threads) for band in bands)

    def pieces(self, threads: int) -> Iterator[Piece]:
        """Give the bands of every level, in any order."""
        places = product(*map(range, self.header.frame_axes.shape))
        for (_, bands), place in zip(self.bands(_as_it_is, threads), places, strict=True):
            top = 0
            for band in bands:
                yield 0, place, top, band
                top += len(band)

    def regions(self, rows: range, columns: range, threads: int = 1) -> Sequence[Array] | Array:
        """Return the same rows and columns of each frame."""
        blocks = []
        for frame in self.frames(threads):
            blocks.append(frame.read(rows)[:, cut(columns)])
            frame.finish()
        return blocks

    def region(self, rows: range, columns: range, threads: int = 1) -> Array:
        """Return some rows and columns of an image that has one frame."""
        (block,) = self.regions(rows, columns, threads)
        return block

    def array(self, threads: int = 1) -> Array:
        """Return the whole image, as (frames, rows, columns, channels)."""
        header, top = self.header, 0
        shape = header.frame_count * header.shape.height, *header.shape[1:]
        for band in self.all_bands(threads):
            if not top:
                rows = np.empty_like(band, header.dtype, "C", shape=shape)
            rows[top : top + len(band)] = band
            top += len(band)
        return rows.reshape(-1, *header.shape)

    def frame(self, number: int) -> Image:
        """Return one of its frames as an image."""
        return _OneFrame(self, number)

    def part(self, box: Sequence[range], rows: range | None = None) -> Image:
        """Return the frames in a box, which is a range along each of its `frame_axes`."""
        return _Part(self, box, rows or range(self.header.shape.height))

    def slabs(self, depth: int, ceil: bool, threads: int) -> Iterator[list[Frame]]:
        """Give the frames in lists of `depth` neighbouring slices. Those that are left over make
        a shorter list with `ceil`, and are otherwise passed over."""
        frames = self.frames(threads)
        if depth > 1 and not self.seekable:
            frames = (hold(frame, self.header.shape.height) for frame in frames)
        for slab in in_slabs(frames, self.header.frame_axes, depth):
            if ceil or len(slab) == depth:
                yield slab
            else:
                for frame in slab:
                    frame.finish()

    def map(self, header: Header, convert: Callable[[Array], Array] | None = None) -> Image:
        """Return it under another header, with any `convert` done to every band."""
        return _Mapped(self, header, convert)


class Frame(ABC):
    """One picture. One thread reads it, and nobody writes into the bands that it gives."""

    duration: float | None = None  # Milliseconds, in an animation.
    reads_at_once = False  # Whether reading all its rows in one call takes no extra memory.

    @abstractmethod
    def read(self, rows: range) -> Array:
        """Return these rows. Unless its image is seekable, no call starts above the one before."""

    def finish(self) -> None:  # noqa: B027
        """Pass over the rows that nobody wanted, so that damage in them is found too."""


class WholeFrame(Frame):
    """A frame in memory, from its first read on."""

    reads_at_once = True

    def __init__(self, decode: Callable[[], Array], duration: float | None = None) -> None:
        self._decode, self.duration = decode, duration
        self._samples: Array | None = None

    @classmethod
    def of(cls, samples: Array, duration: float | None = None) -> WholeFrame:
        return cls(lambda: samples, duration)

    def read(self, rows: range) -> Array:
        if self._samples is None:
            self._samples = self._decode()
        return self._samples[cut(rows)]


class SlidingFrame(Frame):
    """The sliding cache: bands come from the top down as they are needed, and go once passed."""

    def __init__(self, bands: Iterator[Array]) -> None:
        self._bands = bands
        self._cache: deque[tuple[range, Array]] = deque()
        self._decoded = 0

    def read(self, rows: range) -> Array:
        while True:
            while self._cache and self._cache[0][0].stop <= rows.start:
                self._cache.popleft()
            if self._decoded >= rows.stop:
                break
            band = next(self._bands)
            self._cache.append((range(self._decoded, self._decoded + len(band)), band))
            self._decoded += len(band)
        return join_rows(list(self._cache), rows)

    def finish(self) -> None:
        self._cache.clear()
        for _ in self._bands:
            pass


class ArrayImage(Image):
    """An array of (frames, rows, columns, channels), in memory from its first use on."""

    def __init__(self, header: Header, load: Callable[[], Array]) -> None:
        self.header, self._load = header, load
        self.held_rows = header.shape.height * header.frame_count
        self._array: Array | None = None

    def array(self, threads: int = 1) -> Array:
        if self._array is None:
            self._array = self._load()
        return self._array

    def frames(self, threads: int) -> Iterator[Frame]:
        return map(WholeFrame.of, self.array())


class Derived(Image):
    """An image whose frames are made from those of a `source`, and are read as those are."""

    def __init__(self, source: Image, header: Header) -> None:
        self.source, self.header = source, header
        self.seekable, self.held_rows = source.seekable, source.held_rows


class _OneFrame(Derived):
    def __init__(self, source: Image, number: int) -> None:
        header, self._number = source.header, number
        stack = header.stack and header.stack._replace(shape=(), axes="")
        ndim = header.ndim and min(header.ndim, 3)
        alone = header._replace(frames=1, plays=None, ndim=ndim, stack=stack, grain=())
        super().__init__(source, alone)

    def frames(self, threads: int) -> Iterator[Frame]:
        passed = 0
        for frame in self.source.frames(threads):
            if passed == self._number:
                yield frame
                return
            passed += 1
        raise no_such_frame(self._number, passed)


class _Part(Derived):
    def __init__(self, source: Image, box: Sequence[range], rows: range) -> None:
        header = source.header.with_lengths([len(span) for span in box])
        super().__init__(source, header._replace(shape=header.shape._replace(height=len(rows))))
        self._box, self._top = box, rows.start

    def frames(self, threads: int) -> Iterator[Frame]:
        places = product(*map(range, self.source.header.frame_axes.shape))
        frames = zip(places, self.source.frames(threads), strict=True)
        wanted = (one for place, one in frames if all(map(contains, self._box, place)))
        return (_Lower(frame, self._top) for frame in islice(wanted, self.header.frames))


class _Lower(Frame):
    """Another frame, from some row on."""

    def __init__(self, frame: Frame, top: int) -> None:
        self._frame, self._top, self.duration = frame, top, frame.duration

    def read(self, rows: range) -> Array:
        return self._frame.read(range(rows.start + self._top, rows.stop + self._top))

    def finish(self) -> None:
        self._frame.finish()


class _Mapped(Derived):
    def __init__(
        self, source: Image, header: Header, convert: Callable[[Array], Array] | None
    ) -> None:
        super().__init__(source, header)
        self._convert = convert

    def frames(self, threads: int) -> Iterator[Frame]:
        for frame in self.source.frames(threads):
            yield ConvertedFrame(frame, self._convert) if self._convert else frame

    def bands(
        self, work: Callable[[Array], Outcome], threads: int, rows: int | None = None
    ) -> Bands[Outcome]:
        convert = self._convert or _as_it_is
        return self.source.bands(lambda band: work(convert(band)), threads, rows)


class ConvertedFrame(Frame):
    """Another frame, with `convert` done to every band."""

    def __init__(self, stored: Frame, convert: Callable[[Array], Array]) -> None:
        self._stored, self._convert, self.duration = stored, convert, stored.duration

    def read(self, rows: range) -> Array:
        return self._convert(self._stored.read(rows))

    def finish(self) -> None:
        self._stored.finish()


def no_such_frame(number: int, frames: int) -> ReadError:
    return ReadError(f"there is no frame {number}; {option('frame')} counts from 0 to {frames - 1}")


def in_slabs(items: Iterator[Item], axes: Stack, depth: int) -> Iterator[list[Item]]:
    """Given an item for each frame, give those of `depth` neighbouring slices at a time, and then
    those that are left over."""
    if depth == 1:
        yield from ([item] for item in items)
        return
    lengths, axis = axes.shape, axes.depth_axis
    between = math.prod(lengths[axis + 1 :])  # From one slice to the next, such as channels.
    for slices in split(range(lengths[axis]), depth) * math.prod(lengths[:axis]):
        group = list(islice(items, len(slices) * between))
        yield from (group[first::between] for first in range(between))
    next(items, None)  # Lets an input be checked to its end.


def by_frame(bands: Iterator[tuple[float | None, Outcome]], count: int) -> Bands[Outcome]:
    """Group the bands, `count` to a frame. A frame ends without waiting for the next to begin."""
    for duration, first in bands:
        yield duration, chain([first], (band for _, band in islice(bands, count - 1)))


def _as_it_is(band: Array) -> Array:
    return band


def hold(frame: Frame, height: int) -> WholeFrame:
    """Read all of a frame into memory, so that its rows can be read in any order."""
    first = frame.read(range(height if frame.reads_at_once else 1))
    samples = first
    if len(first) < height:
        samples = np.empty_like(first, shape=(height, *first.shape[1:]), order="C")
        for rows in split(range(height), rows_in_band(first.nbytes)):
            samples[cut(rows)] = frame.read(rows)
    frame.finish()
    return WholeFrame.of(samples, frame.duration)


def join_rows(bands: list[tuple[range, Array]], rows: range) -> Array:
    """Cut these rows out of neighbouring bands, each of which comes with the rows that it holds."""
    pieces = [
        band[max(rows.start - held.start, 0) : rows.stop - held.start]
        for held, band in bands
        if held.start < rows.stop
    ]
    return pieces[0] if len(pieces) == 1 else stack_rows(pieces)


def rows_in_band(row_bytes: int) -> int:
    return max(BAND_BYTES // row_bytes, 1)
