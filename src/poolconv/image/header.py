"""All that a file says about its pixels: their size and type, and the metadata that gives them
their meaning."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from poolconv.errors import PoolconvError
from poolconv.geometry import Mirror, Shape
from poolconv.image.arrays import Array, DType, full_scale

if TYPE_CHECKING:
    from poolconv.image.annotations import Annotation, Metadata

_PER_INCH = {"inch": 1, "cm": 2.54, "m": 0.0254}
_EXIF_ORIENTATIONS = {
    2: Mirror(columns=True),
    3: Mirror(rows=True, columns=True),
    4: Mirror(rows=True),
    5: Mirror(transpose=True),
    6: Mirror(rows=True, transpose=True),
    7: Mirror(rows=True, columns=True, transpose=True),
    8: Mirror(columns=True, transpose=True),
}


class Resolution(NamedTuple):
    """Pixels to the unit, across and down. With no unit, only their ratio means anything."""

    x: float
    y: float
    unit: str = ""

    @property
    def dpi(self) -> tuple[float, float] | None:
        factor = _PER_INCH.get(self.unit)
        return (self.x * factor, self.y * factor) if factor else None

    def transposed(self) -> "Resolution":
        return Resolution(self.y, self.x, self.unit)


class Stack(NamedTuple):
    """The axes that a file declares. Its frames run through `shape`, whose `axes` are such as
    T and Z. `order` lists all axes as stored, with `*` for each axis of frames, as in "**YXS".
    """

    shape: tuple[int, ...]
    axes: str
    order: str

    @property
    def depth_axis(self) -> int:
        """The place of the axis along which a pool's depth runs. Channels are never mixed."""
        others = [place for place, name in enumerate(self.axes) if name != "C"]
        found = [place for place in others if self.axes[place] == "Z"]
        found = found or [place for place in others if self.shape[place] > 1] or others[:1]
        if len(found) != 1:
            fact = "it has several axes of frames, and no Z" if found else "its frames are channels"
            raise PoolconvError(f"{fact}, so it has no depth; a pool in depth needs slices")
        return found[0]


class Header(NamedTuple):
    """What the frames of one image have in common. It is complete before any pixel is read."""

    shape: Shape
    dtype: DType
    frames: int | None = 1  # None for pictures in a pipe, which are as many as come.
    alpha: bool = False  # The last channel is coverage.
    maxval: int | None = None  # White, where that is not the type's largest value.
    nodata: float | None = None  # Samples that equal it are missing.
    masked: bool = False  # Whether its bands are masked arrays, which hide what is missing.
    masks_channels: bool = False  # Whether those may hide some channels of a pixel and not all.
    palette: Array | None = None  # If given, the samples are indices into its rows.
    indices_are_data: bool = False  # Whether that palette only says how to show them.
    upright: Mirror = Mirror()  # The flip that makes the stored rows the picture as it is seen.
    icc: bytes | None = None
    colour_chunks: tuple[bytes, ...] = ()  # PNG's other ways to describe colour.
    resolution: Resolution | None = None
    plays: int | None = None  # Given for an animation; 0 is for ever.
    stack: Stack | None = None
    metadata: "Metadata | None" = None
    rgb: bool | None = None  # Given by TIFF, where three channels need not be RGB, and more may be.
    is_text: bool = False  # Whether it is a bare grid of numbers, which has no type of its own.
    is_map: bool = False  # Whether GDAL's conventions hold for it.
    map_opaque: float | None = None  # The alpha of a map's opaque pixels.
    may_be_slices: bool = False  # Whether the file leaves open that its channels are slices.
    ndim: int | None = None  # How many axes it had as an array.
    layout: str | None = None  # Their letters, if it named them.
    grain: tuple[int, ...] = ()  # Along each axis, the frames that are decoded together.
    notes: tuple[str, ...] = ()

    @property
    def white(self) -> float:
        return self.maxval or full_scale(self.dtype)

    @property
    def has_missing(self) -> bool:
        """Whether any of its samples can be missing."""
        return self.masked or self.nodata is not None

    @property
    def annotations(self) -> "tuple[Annotation, ...]":
        return self.metadata.annotations if self.metadata else ()

    @property
    def opaque(self) -> float:
        return self.map_opaque or self.white

    @property
    def colours(self) -> int:
        return self.shape.channels - self.alpha

    @property
    def frame_count(self) -> int:
        """The frames that there are at least."""
        return self.frames or 1

    @property
    def frame_axes(self) -> Stack:
        """The axes that its frames run through: those that it declares, or else one, named Q."""
        if self.stack and self.stack.shape:
            return self.stack
        return Stack((self.frame_count,), "Q", "*YX")

    @property
    def slices(self) -> int:
        """Its length in depth."""
        return self.frame_axes.shape[self.frame_axes.depth_axis]

    @property
    def is_animation(self) -> bool:
        return self.plays is not None and self.frames != 1

    @property
    def row_bytes(self) -> int:
        return self.shape.width * self.shape.channels * self.dtype.itemsize

    @property
    def kind(self) -> tuple[object, ...]:
        """What two pictures must share to be frames of one image."""
        palette = None if self.palette is None else self.palette.tobytes()
        return self.shape, self.dtype, self.alpha, self.maxval, palette, self.upright, self.icc

    def noting(self, note: str, **changes: Any) -> "Header":
        return self._replace(notes=(*self.notes, note), **changes)

    def with_lengths(self, lengths: Sequence[int]) -> "Header":
        """Return it with other lengths along its `frame_axes`."""
        stack = self.stack and self.stack._replace(shape=tuple(lengths[: len(self.stack.shape)]))
        return self._replace(frames=math.prod(lengths), stack=stack)

    def with_slices(self, count: int) -> "Header":
        lengths = list(self.frame_axes.shape)
        lengths[self.frame_axes.depth_axis] = count
        return self.with_lengths(lengths)

    def turned_upright(self) -> "Header":
        """Return the header that it has once its `upright` flip is done."""
        shape, resolution = self.upright.turn(self.shape), self.resolution
        if resolution and self.upright.transpose:
            resolution = resolution.transposed()
        return self._replace(shape=shape, upright=Mirror(), resolution=resolution)

    def with_colours(self, advice: str = "") -> "Header":
        """Return a palette picture's header, once each index has become its colour."""
        assert self.palette is not None
        channels = self.palette.shape[1]
        return self.noting(
            f"palette expanded to {'RGBA' if channels == 4 else 'RGB'}{advice}",
            shape=self.shape._replace(channels=channels),
            dtype=self.palette.dtype,
            alpha=channels == 4,
            palette=None,
            rgb=True,
        )

    def oriented(self, code: int) -> "Header":
        """With the orientation that EXIF and TIFF give this number."""
        if code not in _EXIF_ORIENTATIONS:
            return self
        return self.noting(f"turned upright (orientation {code})", upright=_EXIF_ORIENTATIONS[code])


def opaque_in_maps(dtype: DType) -> float:
    """GDAL's alpha runs to 255, in floats too, unless it has 16 bits."""
    return full_scale(dtype) if dtype.kind != "f" and dtype.itemsize <= 2 else 255
