"""Someone else's result: a file, an array or typed rows, and the ways to read its axes."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import numpy as np

from poolconv import grids
from poolconv.checking.agreement import places_shown
from poolconv.errors import UsageError, context, excerpt
from poolconv.formats.npy import count_axes
from poolconv.formats.registry import BY_SUFFIX, Format, suffix_of
from poolconv.formats.source import Source
from poolconv.formats.text import split_typed
from poolconv.geometry import Shape
from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.image.image import ArrayImage, Image
from poolconv.image.layouts import layout_of_result, written_layouts
from poolconv.inputs import Input, frame_among
from poolconv.limits import Limits
from poolconv.options import Options
from poolconv.output.report import size_json
from poolconv.result import Result
from poolconv.runtime.names import STANDARD, shown
from poolconv.runtime.process import cached_property
from poolconv.spelling import count
from poolconv.steps.weights import is_file

MOST_REORDERED = 1 << 22  # Values that are worth loading to see if they only lie in another order.


class Size(NamedTuple):
    """The frames of one image, and their shape."""

    frames: int
    shape: Shape

    @property
    def values(self) -> int:
        return self.frames * math.prod(self.shape)

    def axes(self, layout: str) -> tuple[int, ...]:
        """As an array has them, less those of length 1."""
        return tuple(length for length in self.all_axes(layout) if length > 1)

    def all_axes(self, layout: str) -> tuple[int, ...]:
        height, width, channels = self.shape
        return (
            (self.frames, channels, height, width)
            if layout == "chw"
            else (self.frames, *self.shape)
        )

    def as_json(self) -> dict[str, int]:
        return size_json(self.shape) | {"frames": self.frames}

    def __str__(self) -> str:
        return (
            str(self.shape)
            if self.frames == 1
            else f"{count(self.frames, 'frame')} of {self.shape}"
        )


class Reading(NamedTuple):
    """Their values, in the sizes that ours have."""

    images: Sequence[Image]
    places: Array | None  # For decimals: those shown of each value of the one frame.


class Expected:
    def __init__(
        self, input: Input, ours: Header, layout: str | None, places: Array | None
    ) -> None:
        """`ours` is the header of our result, and `layout` the order in which it would be saved."""
        self._ours, self._letters, self._is_array = ours, layout, input.format.is_array
        self.name, self.format, self._places = input.name, input.format, places
        with context(input.name):
            self.images = [_as_seen(image, input.options) for image in input.images]
        self._limits = Limits.of(input.options.max_pixels)
        self.images[0] = self._with_our_axes(self.images[0])
        self.sizes = [Size(one.header.frame_count, one.header.shape) for one in self.images]
        # Letters have put the axes in order already. All that is left to try is where channels go.
        self.layout = "chw" if re.search("c.*[hy]", layout or "") else "hwc"
        self.other_layout = "hwc" if self.layout == "chw" else "chw"
        self._stored_layout = self.layout if self.images[0].header.ndim else "hwc"

    def _with_our_axes(self, image: Image) -> Image:
        """Formats order a stack's axes in their own ways, and channels may be frames in one."""
        ours, theirs = _named_axes(self._ours), _named_axes(image.header)
        if (
            not ours
            or ours != theirs
            or (image.header.shape == self._ours.shape and [*ours] == [*theirs])
        ):
            return image

        def load() -> Array:
            self._limits.check_held(
                "a stack whose axes must be moved", image.header.shape, image.header.frame_count
            )
            array = image.array().reshape([*theirs.values()])
            return array.transpose([[*theirs].index(name) for name in ours]).reshape(
                -1, *self._ours.shape
            )

        return ArrayImage(
            image.header._replace(shape=self._ours.shape, frames=self._ours.frames, ndim=None), load
        )

    def fits(self, sizes: Sequence[Size], layout: str) -> bool:
        """Whether ours, saved in that layout, could be theirs. Axes of length 1 do not count."""
        if layout == self.layout and sizes == self.sizes:
            return True
        if len(sizes) > 1 or len(self.sizes) > 1:
            return False
        (ours,), (theirs,) = sizes, self.sizes
        if _is_flattened(theirs.axes(self._stored_layout), ours.axes(layout), self._is_array):
            return layout == self.layout or ours.axes(layout) != ours.axes(self.layout)
        # They may have reshaped, where they should have transposed.
        is_reshaped = ours == theirs and ours.shape.channels > 1 and ours.shape.pixels > 1
        return is_reshaped and ours.values <= MOST_REORDERED

    def reading(self, sizes: Sequence[Size], layout: str) -> Reading:
        """For sizes that fit."""
        if layout == self.layout and sizes == self.sizes:
            return Reading(self.images, None if self._places is None else self._places[:, :, None])

        def arranged(stored: Array) -> Array:
            if layout == self.layout and self._is_flat and sizes[0].frames == self._ours.frames:
                header = self._ours._replace(shape=sizes[0].shape)
                coming, saved = written_layouts(header, self._letters, is_one_frame=False)
                axes = [saved.axes.index(name) for name in coming.axes]
                return stored.reshape(saved.lengths).transpose(axes).reshape(-1, *header.shape)
            frames = stored.reshape(sizes[0].all_axes(layout))
            return np.moveaxis(frames, 1, 3) if layout == "chw" else frames

        header = self.images[0].header._replace(frames=sizes[0].frames, shape=sizes[0].shape)
        image = ArrayImage(header, lambda: arranged(self._stored))
        return Reading([image], None if self._places is None else arranged(self._places)[0])

    @property
    def _is_flat(self) -> bool:
        return len(self.sizes[0].axes("hwc")) == 1

    @cached_property
    def _stored(self) -> Array:
        """All the values, in the file's order."""
        (frames, shape), image = self.sizes[0], self.images[0]
        whole = shape._replace(height=frames * shape.height)
        self._limits.check_held("an array whose axes must be moved", whole)
        array = image.array()
        return np.moveaxis(array, 3, 1) if self._stored_layout == "chw" else array


@contextmanager
def opened_expected(given: object, ours: Result) -> Iterator[Expected]:
    """Open their result. The options that change the input's pixels do not apply to it."""
    options = ours.options
    theirs = Options(
        nodata="none" if options.nodata == "none" else None,
        palette=options.palette,
        max_pixels=options.max_pixels,
    )
    name, source, places = "the expected array", given, None
    with ExitStack() as cleanup:
        if isinstance(given, str) and _is_typed(given):
            name = excerpt(given)
            with context(f"the expected rows {name}", UsageError):
                source, places = _typed(given)
        elif isinstance(given, str | os.PathLike):
            name = shown(os.fspath(given), "input")
            with context(name):
                source = _rereadable(os.fspath(given), cleanup)
                if (format := BY_SUFFIX.get(suffix_of(source))) and "dump" in format.holds:
                    source = _dumped(source, format, ours)
        elif isinstance(given, int | float | np.number):
            source = [given]
        ndim = count_axes(source) if isinstance(source, str) else _axes_in_memory(source)
        theirs = replace(
            theirs, layout=None if ndim == 1 else layout_of_result(options.layout, ndim)
        )
        input = cleanup.enter_context(Input(source, theirs, twice=True, name=name))
        first = input.images[0].header
        with context(name):
            if isinstance(source, str) and input.format.is_bare_text and first.dtype.kind == "f":
                with open(source, "rb") as file:
                    places = places_shown(grids.split_grid(grids.decode(file.read())))
            if options.frame is not None and (len(input.images), first.frame_count) != (1, 1):
                input.images = [frame_among(input.images, options.frame)]
        yield Expected(input, ours.header._replace(ndim=None), options.layout, places)
        with context(name):
            input.check_unchanged()


def _named_axes(header: Header) -> dict[str, int]:
    """Return those longer than 1, in the order of its samples, if each has its own name."""
    lengths, names, _ = header.frame_axes
    axes = [
        (name, n) for name, n in zip(names + "YXC", lengths + header.shape, strict=True) if n > 1
    ]
    return dict(axes) if len(dict(axes)) == len(axes) and "Q" not in dict(axes) else {}


def _dumped(path: str, format: Format, ours: Result) -> Array:
    """Read a dump as one row, in the type that ours would be dumped in."""
    from poolconv.formats.dumps import read_dump

    Limits.of(ours.options.max_pixels).check_held("it", Shape(1, os.path.getsize(path) // 8))
    size = Size(ours.header.frame_count, ours.plan.output)
    with open(path, "rb") as file:
        return read_dump(file, format, ours.header.dtype, size.values)


def _is_flattened(theirs: Sequence[int], ours: Sequence[int], may_join: bool) -> bool:
    """Whether they have our axes, of which an array may have joined some neighbours into one."""
    if not may_join:
        return theirs == ours
    joints, own = (set(accumulate(axes, mul, initial=1)) for axes in (theirs, ours))
    return math.prod(theirs) == math.prod(ours) and joints <= own


def _axes_in_memory(image: object) -> int:
    if isinstance(image, list | tuple):
        return 1 + (_axes_in_memory(image[0]) if image else 0)
    return getattr(image, "ndim", 0)


def _is_typed(text: str) -> bool:
    is_path = text == STANDARD or os.path.exists(text) or is_file(text)
    return not is_path and bool(re.match(r"[\W\d]|nan\b|inf\b|.*[(\[]", text, re.IGNORECASE))


def _typed(text: str) -> tuple[Array, Array | None]:
    grid = split_typed(text)
    ratios = [[grids.parse_number(cell, row.place) for cell in row.cells] for row in grid.rows]
    values = np.array([[top if low == 1 else top / low for top, low in row] for row in ratios])
    return (
        (values, None) if values.dtype.kind == "i" else (values.astype(float), places_shown(grid))
    )


def _rereadable(path: str, cleanup: ExitStack) -> str:
    """A pipe is copied to a file, since a grid is read once more for its digits."""
    if path != STANDARD and (os.path.isfile(path) or os.path.isdir(path)):
        return path
    from shutil import copyfileobj
    from tempfile import TemporaryDirectory

    with closing(Source.open(path)) as source:
        copy = os.path.join(cleanup.enter_context(TemporaryDirectory()), os.path.basename(path))
        with open(copy, "wb") as file:
            copyfileobj(source.file(), file)
    return copy


def _as_seen(image: Image, options: Options) -> Image:
    """Return it upright, and in colours."""
    result = Result(image, [], options)
    result.check_held()
    return result.map(result.given) if result.stages[0] else image
