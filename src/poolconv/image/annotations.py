"""Metadata in a file's own dialect, such as GeoTIFF's or OME's, and how it follows the steps."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

from poolconv.geometry import Mirror, Shape
from poolconv.image.arrays import DType
from poolconv.image.features import Feature
from poolconv.placement import Placement


class Change(NamedTuple):
    """All that happened between the stored samples and the written ones."""

    placement: Placement
    keeps_scale: bool
    keeps_channels: bool
    frame: int | None  # The only one of its image that is written.
    shape: Shape  # The output's, as is the type.
    dtype: DType
    holds: frozenset[Feature]  # What the output's format can hold.
    depth: int = 1  # The stored slices behind each that is written, along the `depth_axis`.
    depth_axis: str = ""
    slices: int = 0  # Those that are written, if the depth is more than 1.


class Annotation(ABC):
    """Some of a file's metadata, in that file's own dialect."""

    needs: ClassVar[Feature]  # What a format must hold to carry it.

    @abstractmethod
    def contents(self) -> list[str]:
        """What it holds, in the words of a note. What it holds no longer is reported lost."""

    @abstractmethod
    def after(self, change: Change) -> Self | None:
        """As much as is true of the output, if any is."""


class Metadata(NamedTuple):
    """An image's annotations, and the stored samples of which they speak."""

    annotations: tuple[Annotation, ...]
    stored: Shape
    upright: Mirror = Mirror()
    rescaled: bool = False  # Whether reading gives other values than the stored ones.
    first_frame: int = 0  # Counted through the file, as `--frame` counts.

    def contents(self) -> list[str]:
        return [name for annotation in self.annotations for name in annotation.contents()]

    def after(self, change: Change) -> "Metadata":
        changed = (one.after(change) for one in self.annotations if one.needs in change.holds)
        return Metadata(tuple(filter(None, changed)), change.shape)
