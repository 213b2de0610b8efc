"""Declared axes win over a page's tags: frames and channels out of any order, and back into it."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from poolconv.formats.raw import RawSeries
from poolconv.formats.source import Source
from poolconv.formats.tiff.pages import Pages
from poolconv.formats.tiff.tags import Page
from poolconv.formats.writer import Encoded, Writable, all_bands
from poolconv.geometry import Shape
from poolconv.image.arrays import Array, cut, split
from poolconv.image.frames import ArraySeries, Series
from poolconv.image.header import Header, Stack


class Axes(NamedTuple):
    """A whole series as its file stores it. `order` is as in a `Stack`."""

    shape: tuple[int, ...]
    names: str
    order: str

    @classmethod
    def declared(cls, shape: Sequence[int], names: str, page: Page) -> "Axes":
        """S or C is the channels, unless it runs from page to page, before both Y and X."""
        first = min(names.index("Y"), names.index("X"))
        if page.shaped[0] > 1 and page.imagedepth == 1:  # The axis before may be a page's planes.
            first = max((n for n in range(first) if shape[n] > 1), default=first)
        inner = [n for name in "SC" for n in range(first, len(names)) if names[n] == name]
        channel = max(inner, key=lambda n: shape[n] > 1, default=None)
        order = (name if name in "YX" or n == channel else "*" for n, name in enumerate(names))
        return cls(tuple(shape), names, "".join(order))

    @classmethod
    def of(cls, header: Header) -> "Axes":
        """Those in which a result is written."""
        (height, width, channels), stack = header.shape, header.stack or _plain_stack(header)
        order = stack.order if stack.shape else stack.order.replace("*", "")
        if channels == 1:
            order = order.replace("S", "")
        elif set(order).isdisjoint("SC"):
            order += "S"
        frames = zip(stack.shape, stack.axes, strict=True)
        lengths = {"Y": height, "X": width}
        axes = [next(frames) if a == "*" else (lengths.get(a, channels), a) for a in order]
        return cls(tuple(n for n, _ in axes), "".join(name for _, name in axes), order)

    @property
    def stack(self) -> Stack:
        places = self._places("*")
        names = "".join(self.names[n] for n in places)
        return Stack(tuple(self.shape[n] for n in places), names, self.order)

    @property
    def frame(self) -> Shape:
        return Shape(*(math.prod(self.shape[n] for n in self._places(a)) for a in ("Y", "X", "SC")))

    @property
    def is_interleaved(self) -> bool:
        """Whether it is stored a frame at a time, and each frame a pixel at a time."""
        return self._significant.lstrip("*") in ("YX", "YXC")

    @property
    def is_planar(self) -> bool:
        """Whether it is stored a frame at a time, and each frame a channel at a time."""
        return self._significant.lstrip("*") == "CYX"

    @property
    def to_frames(self) -> list[int]:
        """The transposition that puts frames first, then rows, columns and channels."""
        return [n for letters in ("*", "Y", "X", "SC") for n in self._places(letters)]

    @property
    def _significant(self) -> str:
        axes = zip(self.order, self.shape, strict=True)
        return "".join(a for a, n in axes if n > 1 or a in "YX").replace("S", "C")

    def _places(self, letters: str) -> list[int]:
        return [n for n, letter in enumerate(self.order) if letter in letters]


def _plain_stack(header: Header) -> Stack:
    return Stack((), "", "YX") if header.frames == 1 else Stack((header.frame_count,), "Q", "*YX")


def lies_in_pages(axes: Axes, page: Page) -> bool:
    """Whether the pages' own rows and columns are Y and X, and any samples its channels."""
    planes, _, height, width, samples = page.shaped
    if axes.is_planar:
        return axes.frame == (height, width, planes) and samples == 1
    as_stored = axes.frame in ((height, width, samples), (height, width, planes * samples))
    return axes.is_interleaved and as_stored


def rearranged(stored: Series, axes: Axes, source: Source) -> Series:
    """Frames out of pages that are cut across them. Mostly, the whole stack must be held."""
    header = stored.header._replace(shape=axes.frame, frames=math.prod(axes.stack.shape))
    if axes.is_interleaved and isinstance(stored, Pages) and stored.start is not None:
        source.seek(stored.start)
        return RawSeries(header, source, stored.stored)

    def load() -> Array:
        pages = (frame.read(range(stored.header.shape.height)) for frame in stored.frames(1))
        array = _joined(pages, stored.header).reshape(axes.shape)
        return array.transpose(axes.to_frames).reshape(-1, *header.shape)

    return ArraySeries(header, load)


class Rearranged:
    """A result, held whole, as grey pages that run through its last two axes."""

    def __init__(self, series: Writable, axes: Axes) -> None:
        self._series, self._axes = series, axes
        page = Shape(*[1, 1, *(n for n in axes.shape if n > 1)][-2:])
        frames = math.prod(axes.shape) // page.pixels
        self.header = series.header._replace(shape=page, frames=frames, alpha=False, rgb=False)

    def frames(
        self, encode: Callable[[Array], Encoded], rows: int | None = None
    ) -> Iterator[tuple[float | None, Iterator[Encoded]]]:
        shape, places, height = self._axes.shape, self._axes.to_frames, self.header.shape.height
        array = _joined(all_bands(self._series, lambda band: band), self._series.header)
        array = array.reshape([shape[n] for n in places]).transpose(np.argsort(places))
        for page in array.reshape(-1, *self.header.shape):
            yield None, (encode(page[cut(band)]) for band in split(range(height), rows or height))


def _joined(bands: Iterator[Array], header: Header) -> Array:
    """The rows of all frames, one under another."""
    shape = (header.frame_count * header.shape.height, *header.shape[1:])
    array, top = (np.ma.masked_all if header.masked else np.empty)(shape, header.dtype), 0
    for band in bands:
        array[top : top + len(band)] = band
        top += len(band)
    return array
