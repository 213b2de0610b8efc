"""The activation step."""

from __future__ import annotations

from typing import TYPE_CHECKING

from poolconv.errors import UsageError, choose
from poolconv.geometry import Axis
from poolconv.spelling import number
from poolconv.steps import syntax
from poolconv.steps.arithmetic import Arithmetic, Window
from poolconv.steps.step import Step
from poolconv.steps.syntax import Key, choice, spell

if TYPE_CHECKING:
    from poolconv.engine.values import Values
    from poolconv.engine.windows import Operation

ACTIVATIONS = ("relu", "abs", "relu6", "leaky-relu", "sigmoid", "tanh", "silu", "hardswish")
_DEFAULT_SLOPE, _STEEPEST = 0.01, 1000


class Activation(Step):
    """Apply a function to every value. Alpha is left as it is.

    Args:
        function: "relu", "abs", "relu6", "leaky-relu", "sigmoid", "tanh", "silu" or "hardswish",
            each as PyTorch defines it.
        slope: What "leaky-relu" multiplies negative values by. By default 0.01.

    >>> from poolconv import apply
    >>> apply([-2, 3], Activation("leaky-relu", slope=0.1)).tolist()
    [-0.2, 3.0]
    """

    kind = "activation"
    keys = (
        choice("function", ACTIVATIONS, "The function"),
        Key("slope", "X", "Of leaky-relu, below zero. Default: 0.01.", syntax.real),
    )

    def __init__(self, function: str = "relu", *, slope: float | None = None) -> None:
        self.function, self.slope = choose("activation", function, ACTIVATIONS), slope
        self.rescales = self.function not in ("relu", "abs", "relu6")
        if self.function == "leaky-relu":
            self.slope = _DEFAULT_SLOPE if slope is None else float(slope)
            if not abs(self.slope) <= _STEEPEST:
                raise UsageError(f"slope must be from -{_STEEPEST} to {_STEEPEST}, not {slope}")
        elif slope is not None:
            raise UsageError(f"slope applies only to leaky-relu, not to {self.function}")

    def __str__(self) -> str:
        return spell(self.kind, self.function, slope=self.slope is not None and repr(self.slope))

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine import activations

        if self.slope is not None:
            return activations.leaky_relu(values, self.slope)
        return activations.FUNCTIONS[self.function](values)

    def explain(self, window: Window) -> Arithmetic:
        before, after = number(window.samples.item()), number(window.value)
        return Arithmetic([f"{self.function}({before}) = {after}"])
