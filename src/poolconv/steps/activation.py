"""The activation step."""

from __future__ import annotations

from typing import TYPE_CHECKING

from poolconv.errors import choose
from poolconv.geometry import Axis
from poolconv.spelling import number
from poolconv.steps.arithmetic import Arithmetic, Window
from poolconv.steps.step import Step
from poolconv.steps.syntax import choice

if TYPE_CHECKING:
    from poolconv.engine.values import Values
    from poolconv.engine.windows import Operation

ACTIVATIONS = ("relu", "abs")


class Activation(Step):
    """Apply a function to every value.

    Args:
        function: "relu" makes negative values 0; "abs" drops their sign.

    >>> from poolconv import apply
    >>> apply([-2, 3], Activation("relu")).tolist()
    [0, 3]
    """

    kind = "activation"
    keys = (choice("function", ACTIVATIONS, "The function"),)

    def __init__(self, function: str = "relu") -> None:
        self.function = choose("activation", function, ACTIVATIONS)

    def __str__(self) -> str:
        return f"activation {self.function}"

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine import pointwise

        return pointwise.ACTIVATIONS[self.function](values)

    def explain(self, window: Window) -> Arithmetic:
        before, after = number(window.samples.item()), number(window.value)
        return Arithmetic([f"{self.function}({before}) = {after}"])
