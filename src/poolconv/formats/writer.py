"""The writer protocol: a writer draws on results, which are computed as it asks for them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Protocol, TypeVar

import numpy as np

from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.options import Options

Encoded = TypeVar("Encoded")


class Writable(Protocol):
    """A series on its way out. Its header describes what the format can hold, and no more."""

    @property
    def header(self) -> Header: ...

    def frames(
        self, encode: Callable[[Array], Encoded], rows: int | None = None
    ) -> Iterator[tuple[float | None, Iterator[Encoded]]]:
        """Each frame's duration in milliseconds, and its bands, encoded on threads.

        Given `rows`, every band but a frame's last has that height.
        """


class Relabelled:
    """The same frames under another header."""

    def __init__(self, series: Writable, header: Header) -> None:
        self.header, self.frames = header, series.frames


class Writer(ABC):
    """One output in one format. It only appends to its stream, unless it asks for `rewritable`."""

    def __init__(self, stream: IO[bytes], options: Options) -> None:
        self.stream, self.options = stream, options
        self.notes: list[str] = []  # What the format could not keep.
        self.side_files: dict[str, bytes] = {}  # What goes beside it, by suffix.
        self.revised: Header | None = None  # What was written, if the pixels made it differ.

    @classmethod
    def foresee(cls, header: Header, options: Options) -> Header:
        """The header as the file will have it, with notes on what needs no pixel to be known."""
        return header

    @abstractmethod
    def write_series(self, series: Writable) -> None: ...

    def write(self, all_series: Sequence[Writable]) -> None:
        """There are several only if the format holds them, or they go out end to end."""
        for series in all_series:
            self.write_series(series)


def grey_as_rgb(header: Header) -> Header:
    shape = header.shape._replace(channels=3 + header.alpha)
    return header.noting("grey written as RGB", shape=shape)


def all_bands(
    series: Writable, encode: Callable[[Array], Encoded], rows: int | None = None
) -> Iterator[Encoded]:
    """For formats in which one frame's bands simply follow another's."""
    return (band for _, bands in series.frames(encode, rows) for band in bands)


def whole_frames(series: Writable) -> Iterator[tuple[float | None, Array]]:
    """For libraries that take no less."""
    for duration, bands in series.frames(lambda band: band):
        frame, top = np.empty(series.header.shape, series.header.dtype), 0
        for band in bands:
            frame[top : top + len(band)] = band
            top += len(band)
        yield duration, frame
