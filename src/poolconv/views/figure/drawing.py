"""What a figure says, as plain data. Each item has a role, which tells what it stands for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from poolconv.image.arrays import Array

Point: TypeAlias = tuple[float, float]
Anchor: TypeAlias = Literal["start", "middle", "end"]

_BASELINE = 0.35  # How far below its middle a line of digits stands, for a size of 1.


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @classmethod
    def around(cls, centre: Point, width: float, height: float) -> Box:
        return cls(centre[0] - width / 2, centre[1] - height / 2, width, height)

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre(self) -> Point:
        return self.left + self.width / 2, self.top + self.height / 2

    def inset(self, by: float) -> Box:
        return Box(self.left + by, self.top + by, self.width - 2 * by, self.height - 2 * by)

    def at_least(self, side: float) -> Box:
        return Box.around(self.centre, max(self.width, side), max(self.height, side))


class Rect(NamedTuple):
    """Its stroke is centred on its edge."""

    role: str
    box: Box
    fill: str | None = None
    stroke: str | None = None
    width: float = 1
    radius: float = 0
    dash: float = 0  # The length of each dash, and of each gap.


class Polyline(NamedTuple):
    role: str
    points: Sequence[Point]
    stroke: str
    width: float = 1


class Text(NamedTuple):
    """One line, whose middle is at the height of `at`."""

    role: str
    at: Point
    text: str
    size: float
    fill: str
    anchor: Anchor = "middle"

    @property
    def baseline(self) -> float:
        return self.at[1] + _BASELINE * self.size


class Raster(NamedTuple):
    role: str
    box: Box
    pixels: Array  # 8-bit RGB or RGBA, stretched over the box.


class Group(NamedTuple):
    """Later items lie over earlier ones."""

    role: str
    items: Sequence[Item]

    def walk(self) -> Iterator[Item]:
        for item in self.items:
            yield item
            if isinstance(item, Group):
                yield from item.walk()

    def find(self, role: str) -> list[Item]:
        return [item for item in self.walk() if item.role == role]


Item: TypeAlias = Rect | Polyline | Text | Raster | Group


class Drawing(NamedTuple):
    """On white."""

    width: int
    height: int
    content: Group


class Moment(NamedTuple):
    """One frame of an animation: some marks over a drawing that its neighbours share."""

    backdrop: Drawing
    marks: Group
    milliseconds: int
