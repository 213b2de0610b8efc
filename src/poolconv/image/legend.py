"""What a file says that its numbers mean: where they lie, their scale, and their names."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

from poolconv.geometry import Mirror, Shape
from poolconv.image.arrays import DType


class Line(NamedTuple):
    """A position along one of the output's axes, times `step` plus `start`, is the input's."""

    step: float = 1
    start: float = 0


class Placement(NamedTuple):
    """The affine map from an output's pixels to the pixels that the input stores.

    Positions count from the top left corner, so the first pixel's centre is (0.5, 0.5).
    `x` gives the input's x: from the output's x, or from its y if they are `transposed`.
    """

    x: Line = Line()
    y: Line = Line()
    transposed: bool = False

    @property
    def is_mirrored(self) -> bool:
        return self.transposed or min(self.x.step, self.y.step) < 0

    def to_input(self, x: float, y: float) -> tuple[float, float]:
        x, y = (y, x) if self.transposed else (x, y)
        return self.x.step * x + self.x.start, self.y.step * y + self.y.start

    def to_output(self, x: float, y: float) -> tuple[float, float]:
        x, y = (x - self.x.start) / self.x.step, (y - self.y.start) / self.y.step
        return (y, x) if self.transposed else (x, y)

    def then(self, later: "Placement") -> "Placement":
        """This map, with one more step after it."""
        x, y = (later.y, later.x) if self.transposed else (later.x, later.y)
        left, top = self.to_input(later.x.start, later.y.start)
        return Placement(
            Line(self.x.step * x.step, left),
            Line(self.y.step * y.step, top),
            self.transposed != later.transposed,
        )


class Change(NamedTuple):
    """All that happened between the stored samples and the written ones."""

    placement: Placement
    keeps_scale: bool
    keeps_channels: bool
    frame: int | None  # The only one of its series that is written.
    shape: Shape  # The output's, as are the type and the format.
    dtype: DType
    format: str


class Annotation(ABC):
    """Some of a file's metadata, in that file's own dialect."""

    formats: ClassVar[tuple[str, ...]]  # Those that can carry it.

    @abstractmethod
    def contents(self) -> list[str]:
        """What it holds, in the words of a note. What it holds no longer is reported lost."""

    @abstractmethod
    def after(self, change: Change) -> Self | None:
        """As much as is true of the output, if any is."""


class Legend(NamedTuple):
    """A series' annotations, and the stored samples of which they speak."""

    annotations: tuple[Annotation, ...]
    stored: Shape
    upright: Mirror = Mirror()
    rescaled: bool = False  # Whether reading gives other values than the stored ones.
    first_frame: int = 0  # Counted through the file, as `--frame` counts.

    def contents(self) -> list[str]:
        return [name for annotation in self.annotations for name in annotation.contents()]

    def after(self, change: Change) -> "Legend":
        changed = (one.after(change) for one in self.annotations if change.format in one.formats)
        return Legend(tuple(filter(None, changed)), change.shape)
