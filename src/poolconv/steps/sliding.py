"""What conv and pool share: a window that slides by a stride, over padding, with a dilation."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from poolconv.errors import UsageError, choose
from poolconv.geometry import PADDING_RULES, Axis, Pair, Sides
from poolconv.steps import syntax
from poolconv.steps.step import Step
from poolconv.steps.syntax import Key

PairLike: TypeAlias = int | Sequence[int]
PaddingLike: TypeAlias = int | Sequence[int] | str

ONE = Pair(1, 1)
_LARGEST = 1 << 31


class SlidingStep(Step):
    has_window = True

    def __init__(self, padding: PaddingLike, dilation: PairLike) -> None:
        self.padding = _as_padding(padding)
        self.dilation = as_pair("dilation", dilation)

    def _padded(self, axis: Axis, index: int) -> Axis:
        axis = axis._replace(dilation=self.dilation[index])
        if isinstance(self.padding, str):
            return axis.with_padding(self.padding)
        return axis._replace(before=self.padding[index], after=self.padding[index + 2])

    def _unusual_spacing(self) -> dict[str, object]:
        return {
            "padding": self.padding != Sides() and self.padding,
            "dilation": self.dilation != ONE and self.dilation,
        }


def sliding_keys(default_stride: str) -> tuple[Key, ...]:
    padding = "N, WxH, TOP,LEFT,BOTTOM,RIGHT, valid, same, same-lower or full. Default: 0."
    return (
        Key("stride", "N|WxH", f"Step between windows. Default: {default_stride}.", syntax.pair),
        Key("padding", "PADDING", padding, syntax.padding),
        Key("dilation", "N|WxH", "Step between a window's taps. Default: 1.", syntax.pair),
    )


def as_whole(name: str, value: Any, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise UsageError(f"{name} must be a whole number, not {value!r}") from None
    if not least <= number < _LARGEST:
        bound = f"at least {least}" if number < least else f"less than {_LARGEST}"
        raise UsageError(f"{name} must be {bound}, not {number}")
    return number


def as_pair(name: str, value: PairLike | str) -> Pair:
    numbers = _as_numbers(name, value, least=1)
    if len(numbers) not in (1, 2):
        raise UsageError(f"{name} is one number or (rows, columns), not {value!r}")
    return Pair(numbers[0], numbers[-1])


def _as_padding(value: PaddingLike) -> Sides | str:
    if isinstance(value, str):
        return choose("padding", value, PADDING_RULES)
    numbers = _as_numbers("padding", value, least=0)
    if len(numbers) not in (1, 2, 4):
        raise UsageError("padding is one number, (rows, columns) or (top, left, bottom, right)")
    return Sides(*(numbers * 4)[:4])


def _as_numbers(name: str, value: Any, least: int) -> list[int]:
    several = isinstance(value, Sequence) and not isinstance(value, str)
    return [as_whole(name, number, least) for number in (value if several else [value])]
