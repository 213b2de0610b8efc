"""A series holds frames, and a frame gives bands of rows: arrays of (rows, columns, channels)."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from poolconv.image.arrays import Array, cut, split, stack_rows
from poolconv.image.header import Header

BAND_BYTES = 1 << 20  # What a decoder makes at a time: few calls, yet all in the cache.


class Frame(ABC):
    """One picture. One thread reads it, and nobody writes into the bands that it gives."""

    duration: float | None = None  # Milliseconds, in an animation.
    reads_at_once = False  # Whether reading all its rows in one call takes no extra memory.

    @abstractmethod
    def read(self, rows: range) -> Array:
        """These rows. Unless its series is seekable, no call starts above the one before."""

    def finish(self) -> None:  # noqa: B027
        """Pass over the rows that nobody wanted, so that damage in them is found too."""


class Series(ABC):
    """Frames of one size and kind."""

    header: Header
    seekable = True  # Whether a frame's rows may be read in any order.
    held_rows = 1  # The rows that its decoder must hold at once.

    @abstractmethod
    def frames(self, threads: int) -> Iterator[Frame]:
        """Each frame is good until the next is asked for. From a pipe, they come only once."""


class WholeFrame(Frame):
    """A frame in memory, from its first read on."""

    reads_at_once = True

    def __init__(self, decode: Callable[[], Array], duration: float | None = None) -> None:
        self._decode, self.duration = decode, duration
        self._samples: Array | None = None

    @classmethod
    def of(cls, samples: Array, duration: float | None = None) -> "WholeFrame":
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


class ConvertedSeries(Series):
    """Another series, under a new header, and with any `convert` done to every band."""

    def __init__(
        self, stored: Series, header: Header, convert: Callable[[Array], Array] | None = None
    ) -> None:
        self._stored, self.header, self._convert = stored, header, convert
        self.seekable, self.held_rows = stored.seekable, stored.held_rows

    def frames(self, threads: int) -> Iterator[Frame]:
        for frame in self._stored.frames(threads):
            yield ConvertedFrame(frame, self._convert) if self._convert else frame


class ConvertedFrame(Frame):
    def __init__(self, stored: Frame, convert: Callable[[Array], Array]) -> None:
        self._stored, self._convert, self.duration = stored, convert, stored.duration

    def read(self, rows: range) -> Array:
        return self._convert(self._stored.read(rows))

    def finish(self) -> None:
        self._stored.finish()


class ArraySeries(Series):
    """An array of (frames, rows, columns, channels), in memory from its first use on."""

    def __init__(self, header: Header, load: Callable[[], Array]) -> None:
        self.header, self._load = header, load
        self.held_rows = header.shape.height * header.frame_count
        self._array: Array | None = None

    def frames(self, threads: int) -> Iterator[Frame]:
        if self._array is None:
            self._array = self._load()
        return map(WholeFrame.of, self._array)


class HeldSeries(Series):
    """Another series, kept in memory once it has been read."""

    def __init__(self, series: Series) -> None:
        self._series, self.header = series, series.header
        self._frames: list[Frame] = []

    def frames(self, threads: int) -> Iterator[Frame]:
        if not self._frames:
            self._frames = [hold(f, self.header.shape.height) for f in self._series.frames(threads)]
        return iter(self._frames)


def hold(frame: Frame, height: int) -> WholeFrame:
    """All of a frame in memory, so that its rows can be read in any order."""
    first = frame.read(range(height if frame.reads_at_once else 1))
    samples = first
    if len(first) < height:
        samples = np.empty_like(first, shape=(height, *first.shape[1:]), order="C")
        for rows in split(range(height), rows_in_band(first.nbytes)):
            samples[cut(rows)] = frame.read(rows)
    frame.finish()
    return WholeFrame.of(samples, frame.duration)


def join_rows(bands: list[tuple[range, Array]], rows: range) -> Array:
    """These rows out of neighbouring bands, each with the rows that it holds. A view if one."""
    pieces = [
        band[max(rows.start - held.start, 0) : rows.stop - held.start]
        for held, band in bands
        if held.start < rows.stop
    ]
    return pieces[0] if len(pieces) == 1 else stack_rows(pieces)


def rows_in_band(row_bytes: int) -> int:
    return max(BAND_BYTES // row_bytes, 1)
