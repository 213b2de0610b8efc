"""Users' arrays, with their axes in any order, as (frames, rows, columns, channels), and back."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from poolconv.errors import PoolconvError, option
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8, Array, DType
from poolconv.image.header import Header, Stack
from poolconv.spelling import count

_MOST_COLOURS = 4
# The two layouts that serve arrays of one to four axes. `q` is an axis of frames with no name.
_BY_COUNT = {"hwc": ("x", "yx", "yxc", "qyxc"), "chw": ("x", "yx", "cyx", "qcyx")}
_DIMENSIONS = {
    **dict.fromkeys(("y", "lat", "latitude", "rlat"), "y"),
    **dict.fromkeys(("x", "lon", "long", "longitude", "rlon"), "x"),
    **dict.fromkeys(("c", "channel", "band"), "c"),
    **dict.fromkeys(("z", "depth"), "z"),
    **dict.fromkeys(("t", "time"), "t"),
}


class Layout(NamedTuple):
    """An array's axes. `y`, `x` and `c` are rows, columns and channels; any others are frames."""

    axes: str
    lengths: tuple[int, ...]
    channels_first: bool = False  # Where channels go, if the steps make some and it has no `c`.

    @classmethod
    def of(cls, shape: tuple[int, ...], layout: str | None) -> Self:
        """Fails unless the layout fits the shape or, with none, the shape leaves no doubt."""
        if not 1 <= len(shape) <= len("tczyx") or 0 in shape:
            raise PoolconvError(f"an image has 1 to 5 axes, none empty, but this has shape {shape}")
        if layout is None and len(shape) in (3, 4) and _is_doubtful(shape):
            raise PoolconvError(_choices(shape))
        known = _BY_COUNT.get(layout or "hwc", (layout,))
        if not (axes := next((one for one in known if one and len(one) == len(shape)), None)):
            example = "tczyx" if len(shape) > 4 else "tzyx"[-max(len(shape), 2) :]
            raise PoolconvError(
                f"shape {shape} needs a {option('layout')} with a letter for each axis, "
                f"such as {example}"
            )
        return cls(axes, shape, layout == "chw")

    @property
    def frame_axes(self) -> list[int]:
        return [place for place, name in enumerate(self.axes) if name not in "yxc"]

    @property
    def frames(self) -> int:
        return math.prod(self.lengths[place] for place in self.frame_axes)

    @property
    def shape(self) -> Shape:
        """Of one frame."""
        return Shape(*map(self.length, "yxc"))

    @property
    def long_axes(self) -> str:
        """Those that decide the samples' order: `y`, `x`, and any other that is longer than 1."""
        return "".join(
            a for a, n in zip(self.axes, self.lengths, strict=True) if n > 1 or a in "yx"
        )

    @property
    def stack(self) -> Stack | None:
        """The axes of its frames, if they have names."""
        names = "".join(self.axes[place] for place in self.frame_axes).upper()
        if names in ("", "Q"):
            return None
        order = "".join(name.upper() if name in "yxc" else "*" for name in self.axes)
        return Stack(tuple(self.lengths[place] for place in self.frame_axes), names, order)

    def length(self, axis: str) -> int:
        return self.lengths[self.axes.index(axis)] if axis in self.axes else 1

    def resized(self, shape: Shape) -> Self:
        """For frames of this shape. It gains an axis only if they need one."""
        axes, lengths = list(self.axes), list(self.lengths)
        if "y" not in axes and shape[::2] != (1, 1):
            axes, lengths = ["y", *axes], [1, *lengths]
        if "c" not in axes and shape.channels > 1:
            place = 0 if self.channels_first else len(axes)
            axes.insert(place, "c")
            lengths.insert(place, 1)
        new = dict(zip("yxc", shape, strict=True))
        return type(self)("".join(axes), tuple(map(new.get, axes, lengths)), self.channels_first)

    def as_frames(self, array: Array) -> Array:
        """A view, unless the axes of its frames lie apart."""
        if array.dtype == bool:
            array = array.view(np.uint8).clip(max=1)  # Pillow's true is 255.
        return array.transpose(self.order).reshape(self.frames, *self.shape)

    def from_frames(self, frames: Array, header: Header) -> Array:
        """Return a view, with these axes, of the frames that this header describes."""
        lengths = dict(zip(self.frame_axes, header.frame_axes.shape, strict=False))
        pooled = self._replace(lengths=tuple(map(lengths.get, range(len(self.axes)), self.lengths)))
        result = pooled.resized(Shape(*frames.shape[1:]))
        lengths_in_order = [result.lengths[place] for place in result.order]
        return frames.reshape(lengths_in_order).transpose(np.argsort(result.order))

    @property
    def order(self) -> list[int]:
        """The transposition that puts frames first, then rows, columns and channels."""
        return self.frame_axes + [self.axes.index(name) for name in "yxc" if name in self.axes]


def sample_type(dtype: DType) -> DType:
    """Return the type in which an array's samples are read, if they can be."""
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise PoolconvError(f"an image holds integers or floats, but this holds {dtype}")
    return UINT8 if dtype.kind == "b" else dtype.newbyteorder("=")


def named_axes(names: Iterable[object]) -> str | None:
    """Return the names of dimensions as letters, if they say which are rows and columns."""
    axes = "".join(_DIMENSIONS.get(str(name).lower(), "q") for name in names)
    return axes if axes.count("y") == axes.count("x") == 1 >= axes.count("c") else None


def is_slices(layout: str) -> bool:
    """Whether it ends in frames of one channel, as `zyx` does."""
    return layout.endswith(("zyx", "tyx"))


def written_layouts(
    header: Header, layout: str | None, is_one_frame: bool
) -> tuple[Layout, Layout]:
    """A result's axes in the order in which its bands come, and in that of its array."""
    if layout is None or layout in _BY_COUNT:
        ndim = header.ndim or (4 if header.frames != 1 else 3 if layout == "chw" else 2)
        axes, frames = _BY_COUNT[layout or "hwc"][ndim - 1], {"q": header.frame_count}
    else:
        axes = "".join(name for name in layout if name in "yxc" or not is_one_frame)
        frames = _named_frames(header, axes)
    lengths = tuple(frames.get(name, 1) for name in axes)
    stored = Layout(axes, lengths, layout == "chw")
    if "c" in frames:  # A stack's pages are its channels, so `resized` must leave them alone.
        sides = dict(zip("yx", header.shape, strict=False))
        stored = stored._replace(lengths=tuple(map(sides.get, axes, lengths)))
    else:
        stored = stored.resized(header.shape)
    order = [*(name for name in frames if name in stored.axes), *"yxc"]
    order = sorted(stored.axes, key=lambda name: order.index(name) if name in order else -1)
    return Layout("".join(order), tuple(map(stored.length, order))), stored


def layout_of_result(layout: str | None, ndim: int | None) -> str:
    """How to read a result with that many axes: steps may add channels, and `--frame` takes the
    axes of frames away."""
    if layout is None or layout in _BY_COUNT:
        return layout or "hwc"
    frame = "".join(name for name in layout if name in "yxc")
    known = (one + more for one in (layout, frame) for more in ("", "c" * ("c" not in layout)))
    return next((one for one in known if len(one) == ndim), layout)


def _named_frames(header: Header, axes: str) -> dict[str, int]:
    """The lengths of a result's axes of frames, from the slowest, under the layout's letters."""
    stack = header.frame_axes
    long = [(name.lower(), n) for name, n in zip(stack.axes, stack.shape, strict=True) if n > 1]
    free = [name for name in axes if name not in ("yxc" if header.shape.channels > 1 else "yx")]
    if len(dict(long)) == len(long) and all(name in free for name, _ in long):
        return dict(long)
    if len(long) == 1 and len(others := [name for name in free if name != "c"] or free) == 1:
        return {others[0]: header.frame_count}
    raise PoolconvError(
        f"the layout {axes} does not say where {count(header.frame_count, 'frame')} go"
        + (f", whose axes are {stack.axes}" if stack.axes.strip("Q") else "")
        + f"; name one axis for each, or set {option('layout')} to hwc or chw"
    )


def _is_doubtful(shape: tuple[int, ...]) -> bool:
    """Whether the last axis is too long for colours, or the others look more like a square map."""
    first, middle, last = shape[-3:]
    is_square = first != middle == last
    could_be_first = first > _MOST_COLOURS or len(shape) == 4 or (first == 3 and last > 1)
    return last > _MOST_COLOURS or (is_square and could_be_first)


def _choices(shape: tuple[int, ...]) -> str:
    first, middle, last = shape[-3:]
    each = " in each frame" if len(shape) == 4 else ""
    return (
        f"shape {shape} is ambiguous: set {option('layout')} to "
        f"hwc for {count(last, 'channel')} of {middle}x{first}{each}, "
        f"to chw for {count(first, 'channel')} of {last}x{middle}, or "
        f"to {'tzyx'[-len(shape) :]} for {count(first, 'separate slice')} of {last}x{middle}"
    )
