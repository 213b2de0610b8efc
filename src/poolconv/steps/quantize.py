"""The quantize step."""

from __future__ import annotations

from typing import TYPE_CHECKING

from poolconv.choices import INTEGER_TYPES, ROUNDING_RULES
from poolconv.errors import choose
from poolconv.geometry import Axis
from poolconv.spelling import number
from poolconv.steps.arithmetic import Arithmetic, Window
from poolconv.steps.step import Step
from poolconv.steps.syntax import Key, choice, spell

if TYPE_CHECKING:
    from poolconv.engine.values import Values
    from poolconv.engine.windows import Operation


class Quantize(Step):
    """Round to whole numbers, and saturate into an integer type, as an accelerator's layer does.

    Args:
        type: "int8", "uint8", "int16" and so on.
        rounding: Where a half goes: "half-even", "half-up" (towards plus infinity) or "half-away"
            (from zero). Or, for every fraction, "floor" (as a right shift does) or "trunc".

    >>> from poolconv import apply
    >>> apply([-2.5, 2.5, 300], Quantize("int8", rounding="half-up"))
    array([ -2,   3, 127], dtype=int8)
    """

    kind = "quantize"
    keys = (
        Key(
            "type", "TYPE", "Round and saturate into int8, uint8, int16, ...", choices=INTEGER_TYPES
        ),
        choice("rounding", ROUNDING_RULES, "How to round"),
    )

    def __init__(self, type: str = "int8", *, rounding: str = "half-even") -> None:
        name = getattr(type, "__name__", type)  # np.int8 will do.
        self.rounds_to: str = choose("integer type", name, INTEGER_TYPES)
        self.rounding = choose("rounding", rounding, ROUNDING_RULES)

    def __str__(self) -> str:
        return spell(
            self.kind, self.rounds_to, rounding=self.rounding != "half-even" and self.rounding
        )

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine import pointwise

        return pointwise.quantize(self.rounds_to, self.rounding, values)

    def explain(self, window: Window) -> Arithmetic:
        before, after = window.samples.item(), window.value.item()
        how = "saturates" if abs(before - after) >= 1 else f"rounds ({self.rounding})"
        return Arithmetic([f"In {self.rounds_to}, {number(before)} {how} to {number(after)}."])
