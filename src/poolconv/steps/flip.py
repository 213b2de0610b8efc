"""The flip step."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from poolconv.errors import choose
from poolconv.geometry import Axis, Mirror
from poolconv.spelling import number
from poolconv.steps.step import Arithmetic, Step, Variant
from poolconv.steps.syntax import choice

if TYPE_CHECKING:
    from poolconv.engine.operation import Operation
    from poolconv.engine.values import Values
    from poolconv.steps.window import Window

FLIPS = {
    "horizontal": Mirror(columns=True),
    "vertical": Mirror(rows=True),
    "both": Mirror(rows=True, columns=True),
    "diagonal": Mirror(transpose=True),
    "anti-diagonal": Mirror(rows=True, columns=True, transpose=True),
}


class Flip(Step):
    """Mirror the image.

    Args:
        axis: "horizontal" swaps left and right, "vertical" top and bottom, and "both" turns by
            180 degrees. "diagonal" is the transpose; "anti-diagonal" mirrors in the other one.

    >>> from poolconv import apply
    >>> apply([[1, 2], [3, 4]], Flip("horizontal")).tolist()
    [[2, 1], [4, 3]]
    """

    kind = "flip"
    keys = (choice("axis", tuple(FLIPS), "How to mirror (horizontal swaps left and right)"),)
    keeps_labels = keeps_scale = True

    def __init__(self, axis: str = "horizontal") -> None:
        self.name = choose("axis", axis, FLIPS)
        self.mirror = FLIPS[self.name]

    def __str__(self) -> str:
        return f"flip {self.name}"

    @property
    def title(self) -> str:
        return "Turn by 180 degrees" if self.name == "both" else f"{self.name.capitalize()} flip"

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine import pointwise

        return pointwise.flip(self.mirror, values)

    def explain(self, window: Window) -> Arithmetic:
        place = f"row {window.rows[0]}, column {window.columns[0]}"
        return Arithmetic([f"{number(window.value)} moves here from {place}."])


class ReverseColours(Flip):
    """RGB to BGR, and back. Alpha stays last. It serves only `check`, so it has no option."""

    kind = "reverse-colours"

    def __init__(self) -> None:
        pass

    def __str__(self) -> str:
        return self.kind

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine import pointwise

        return pointwise.reverse_colours(values)


def as_bgr(channels: int, did: str, whose: str, rank: int) -> Iterator[Variant]:
    """Give the variant in which red and blue change places here, if there are such channels."""
    if channels in (3, 4):
        did, remedy = f"{did} as BGR, as OpenCV does", f"the {whose}'s red and blue swapped"
        yield Variant("channel-order", did, remedy, after=[ReverseColours()], rank=rank)
