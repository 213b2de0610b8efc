"""The axes that a description declares, which win over a page's tags: frames and channels out of
any order, and back into it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poolconv.formats.raw import RawImage
from poolconv.formats.source import Source
from poolconv.formats.tiff.pages import Pages
from poolconv.formats.tiff.tags import Page, TiffAnnotation
from poolconv.geometry import Shape
from poolconv.image.arrays import Array
from poolconv.image.header import Header, Stack
from poolconv.image.image import ArrayImage, Image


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


def rearranged(stored: Image, axes: Axes, source: Source) -> Image:
    """Frames out of pages that are cut across them. Mostly, the whole stack must be held."""
    header = stored.header._replace(shape=axes.frame, frames=math.prod(axes.stack.shape))
    if axes.is_interleaved and isinstance(stored, Pages) and stored.start is not None:
        source.seek(stored.start)
        return RawImage(header, source, stored.stored)

    def load() -> Array:
        array = stored.array().reshape(axes.shape)
        return array.transpose(axes.to_frames).reshape(-1, *header.shape)

    return ArrayImage(header, load)


class Declaration(NamedTuple):
    """What a description says of its series. With no `pages`, it does not fit its own page."""

    pages: int = 0
    axes: Axes | None = None
    annotation: TiffAnnotation | None = None
    stands_alone: bool = False  # Even as one page, it is no frame among those around it.


def as_pages(image: Image, axes: Axes, threads: int) -> Image:
    """Return a result, held whole, as grey pages that run through its last two axes."""
    page, places = Shape(*[1, 1, *(n for n in axes.shape if n > 1)][-2:]), axes.to_frames
    frames = math.prod(axes.shape) // page.pixels

    def load() -> Array:
        array = image.array(threads).reshape([axes.shape[n] for n in places])
        return array.transpose(np.argsort(places)).reshape(-1, *page)

    return ArrayImage(
        image.header._replace(shape=page, frames=frames, alpha=False, rgb=False), load
    )


def leading_axes(shape: tuple[int, ...], names: str, page_shape: tuple[int, ...]) -> Axes:
    """Axes that run from page to page, and leave each page to its own tags."""
    planes, depth, height, width, samples = page_shape
    if depth > 1:
        shape, names = (*shape, depth), names + "Z"
    lengths = (*shape, height, width, planes * samples)
    if planes * samples == 1:
        return Axes(lengths[:-1], names + "YX", "*" * len(names) + "YX")
    return Axes(lengths, names + "YXS", "*" * len(names) + "YXS")
