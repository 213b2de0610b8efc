"""Where an output's pixels lie on the input, which georeferencing and spacings must follow."""

from collections.abc import Iterable
from typing import NamedTuple

from poolconv.geometry import Axis, Mirror, Shape


class AxisMap(NamedTuple):
    """A position along one of the output's axes, times `step` plus `start`, is the input's."""

    step: float = 1
    start: float = 0


class Placement(NamedTuple):
    """The affine map from an output's pixels to the pixels that the input stores.

    Positions count from the top left corner, so the first pixel's centre is (0.5, 0.5).
    `x` gives the input's x: from the output's x, or from its y if they are `transposed`.
    """

    x: AxisMap = AxisMap()
    y: AxisMap = AxisMap()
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
            AxisMap(self.x.step * x.step, left),
            AxisMap(self.y.step * y.step, top),
            self.transposed != later.transposed,
        )


def placement(layers: Iterable[tuple[Axis, Axis, Mirror]]) -> Placement:
    """Place the output of some layers, each given as its rows, its columns and its flip."""
    whole = Placement()
    for rows, columns, mirror in layers:
        whole = whole.then(Placement(_of_windows(columns), _of_windows(rows)))
        whole = whole.then(_of_flip(mirror, Shape(rows.output, columns.output)))
    return whole


def _of_windows(axis: Axis) -> AxisMap:
    return AxisMap(axis.stride, (axis.span - axis.stride) / 2 - axis.before)


def _of_flip(mirror: Mirror, before: Shape) -> Placement:
    return Placement(
        AxisMap(-1, before.width) if mirror.columns else AxisMap(),
        AxisMap(-1, before.height) if mirror.rows else AxisMap(),
        mirror.transpose,
    )
