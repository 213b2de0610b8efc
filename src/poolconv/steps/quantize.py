"""The quantize step."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

from poolconv.errors import PoolconvError, UsageError, choose, option
from poolconv.geometry import Axis
from poolconv.options import INTEGER_TYPES, ROUNDING_RULES
from poolconv.spelling import number
from poolconv.steps import syntax
from poolconv.steps.pointwise import NUMBERS, ChannelwiseStep, Scale, instead
from poolconv.steps.step import Arithmetic, Site, Step, Variant, bug, change
from poolconv.steps.syntax import Key, choice, source_name, spell

if TYPE_CHECKING:
    from poolconv.engine.operation import Operation
    from poolconv.engine.values import Values
    from poolconv.steps.pointwise import NumbersLike
    from poolconv.steps.window import Window

_ROUNDINGS = {
    "half-even": "rounded to whole numbers, with halves to even",
    "half-up": "rounded halves up",
    "half-away": "rounded halves away from zero",
    "floor": "rounded down (floor)",
    "trunc": "cut off the fractions (towards zero)",
    "tflite": "rounded twice in fixed point, as TFLite and CMSIS-NN do",
}
_USUAL_TYPES = "uint8", "int8", "uint16", "int16"
_SHORT_BITS = 7, 8, 15, 16  # Of a multiplier in a small register, with a sign or without.


class Quantize(ChannelwiseStep):
    """Round to whole numbers, and saturate into an integer type, as an accelerator's layer does.

    Args:
        type: "int8", "uint8", "int16" and so on.
        rounding: Where a half goes: "half-even", "half-up" (towards plus infinity) or "half-away"
            (from zero). Or, for every fraction, "floor" (as a right shift does) or "trunc". With
            "tflite", the multiplier is applied in fixed point, as TFLite and CMSIS-NN apply it.
        scale: First divide by this in float32, as ONNX's `QuantizeLinear` does. It is a number, a
            list with one for each channel, or a file that holds such a list.
        multiplier: First multiply by this in float32, as ONNX Runtime and PyTorch requantise.
        zero_point: Add this after the rounding.
        min: Then saturate at this. By default, it is the least of the type.
        max: And at this.

    >>> from poolconv import apply
    >>> apply([-2.5, 2.5, 300], Quantize("int8", rounding="half-up"))
    array([ -2,   3, 127], dtype=int8)
    >>> apply([-12.05, 0, 1], Quantize("uint8", scale=0.1, zero_point=128))
    array([  8, 128, 138], dtype=uint8)
    """

    kind = "quantize"
    keys = (
        Key(
            "type", "TYPE", "Round and saturate into int8, uint8, int16, ...", choices=INTEGER_TYPES
        ),
        choice("rounding", (*ROUNDING_RULES, "tflite"), "How to round"),
        Key("scale", NUMBERS, "First divide by this, in float32."),
        Key("multiplier", NUMBERS, "First multiply by this, in float32."),
        Key("zero-point", NUMBERS, "Add this after the rounding."),
        Key("min", "N", "Then saturate at this. Default: the type's least.", syntax.whole),
        Key("max", "N", "And at this. Default: the type's greatest.", syntax.whole),
    )

    def __init__(
        self,
        type: str = "int8",
        *,
        rounding: str = "half-even",
        scale: NumbersLike | None = None,
        multiplier: NumbersLike | None = None,
        zero_point: NumbersLike = 0,
        min: int | None = None,
        max: int | None = None,
    ) -> None:
        name = getattr(type, "__name__", type)  # np.int8 will do.
        self.rounds_to: str = choose("integer type", name, INTEGER_TYPES)
        self.rounding = choose("rounding", rounding, _ROUNDINGS)
        self.scale = () if scale is None else self._load(scale, "scale")
        self.multiplier = () if multiplier is None else self._load(multiplier, "multiplier")
        self.zero_point, ends = self._load(zero_point, "zero point"), _ends_of(self.rounds_to)
        self.least, self.most = (ends[0] if min is None else min), (ends[1] if max is None else max)
        self._is_plain = (self.least, self.most) == ends
        self._is_plain &= not (self.scale or self.multiplier or any(self.zero_point))
        self._check()
        self._spelling = spell(
            self.kind,
            self.rounds_to,
            scale=source_name(scale, "values"),
            multiplier=source_name(multiplier, "values"),
            zero_point=any(self.zero_point) and source_name(zero_point, "values"),
            min=min is not None and str(min),
            max=max is not None and str(max),
            rounding=self.rounding != "half-even" and self.rounding,
        )

    @property
    def title(self) -> str:
        return f"Quantisation to {self.rounds_to}"

    def _check(self) -> None:
        low, high = _ends_of(self.rounds_to)
        if self.scale and self.multiplier:
            raise UsageError("scale divides and multiplier multiplies; give one of them")
        if self.rounding == "tflite" and not self.multiplier:
            raise UsageError("rounding=tflite needs a multiplier")
        if not all(factor > 0 for factor in self.scale + self.multiplier):
            raise UsageError("a scale or a multiplier must be above 0")
        for value in *self.zero_point, self.least, self.most:
            if not (low <= value <= high and value == math.floor(value)):
                raise UsageError(
                    f"{self.rounds_to} cannot hold {value} as a zero point, min or max"
                )
        if self.least > self.most:
            raise UsageError(f"min is above max: {self.least} and {self.most}")

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine.quantizing import Requantizing, quantize

        if self._is_plain:
            return quantize(self.rounds_to, self.rounding, values)
        if values.alpha:
            raise PoolconvError(
                f"alpha has no scale or zero point; use {option('alpha', 'channel')}"
            )
        if self.rounding == "tflite" and not values.divided().is_whole:
            raise PoolconvError("rounding=tflite is for whole sums, and these have fractions")
        numbers = self.scale, self.multiplier, self.zero_point, self.least, self.most
        return quantize(self.rounds_to, self.rounding, values, Requantizing(*numbers))

    def explain(self, window: Window) -> Arithmetic:
        value, after = window.samples.item(), window.value.item()
        scale, multiplier, zero = (
            some[window.channel % len(some)] if some else 0
            for some in (self.scale, self.multiplier, self.zero_point)
        )
        lines = []
        if scale or multiplier:
            formula = f"{number(value)} {'/' if scale else 'x'} {number(scale or multiplier)}"
            lines.append(
                f"{formula} = {number(value := value / scale if scale else value * multiplier)}"
            )
        is_saturated = not self.least - 1 < value + zero < self.most + 1
        how = "saturates" if is_saturated else f"rounds ({self.rounding})"
        shifted = f" plus a zero point of {zero}" if zero else ""
        lines.append(f"In {self.rounds_to}, {number(value)}{shifted} {how} to {number(after)}.")
        return Arithmetic(lines)

    def variants(self, site: Site) -> Iterator[Variant]:
        yield from self.other_roundings(but=self.rounding)
        yield _wrapping(self.rounds_to)
        if any(self.zero_point):
            yield self.setting("zero-point", "left out the output's zero point", zero_point=0)
            opposite = ",".join(str(-int(zero)) for zero in self.zero_point)
            yield self.setting(
                "zero-point", "subtracted the output's zero point", zero_point=opposite
            )
        low, high = _ends_of(self.rounds_to)
        if self.most != high:
            yield self.setting("clip", f"did not saturate at {self.most}", max=high)
        if self.zero_point == (self.least,) != (0,):
            yield self.setting("zero-point", "put the ReLU at 0, not at the zero point", min=0)
            yield self.setting("clip", "ended a ReLU6 at the integer 6", max=6)
        if self.least != low:
            yield self.setting("clip", "saturated only at the type's ends", min=low, max=high)
        if low:
            yield self.setting("clip", f"saturated at {-high}, not at {low}", min=-high)
        if len(set(self.zero_point)) == 1 and (zero := int(self.zero_point[0])) > self.least:
            yield self.setting("activation", "added a ReLU", min=zero)
        yield from self._other_factors()
        if other := {"int8": "uint8", "uint8": "int8"}.get(self.rounds_to):
            moved = [Scale(shift=128), Wrap(self.rounds_to)]
            yield bug("zero-point", f"wrote {other}, with a zero point 128 away", after=moved)

    def shifted(self, shift: Step) -> list[Step]:
        stored = Quantize(self.rounds_to, min=self.least, max=self.most)
        return [self.replace(type="int64", min=None, max=None), shift, stored]

    def _other_factors(self) -> Iterator[Variant]:
        key, factors = ("scale", self.scale) if self.scale else ("multiplier", self.multiplier)
        if len(set(factors)) > 1:
            first: dict[str, Any] = {key: factors[0]}
            yield self.setting("scale", f"used the first channel's {key} for all", **first)
        for times, word in ((2, "twice"), (0.5, "half")) if factors else ():
            other = {key: ",".join(repr(factor * times) for factor in factors)}
            yield Variant(
                "scale", f"used {word} the {key}, as a wrong shift does", f"that {key}", other
            )
        for bits, half in product(_SHORT_BITS, (0, 0.5)) if self.multiplier else ():
            parts = map(math.frexp, self.multiplier)
            short = [math.ldexp(int(top * 2**bits + half), power - bits) for top, power in parts]
            did = f"kept only {bits} bits of the multiplier"
            yield bug("scale", did, arguments={"multiplier": short})

    def other_roundings(self, but: str | None = None) -> Iterator[Variant]:
        for rule, did in _ROUNDINGS.items():
            if but == "tflite" and rule.startswith("half"):
                did = "rounded once, where TFLite rounds twice"
            if rule != but and (rule != "tflite" or self.multiplier):
                yield self.setting("rounding", did, rounding=rule)

    def after_scaling(self, factor: object) -> Iterator[Variant]:
        """Give the variants in which the factor of a step before is its own multiplier."""
        for rule in ("tflite", self.rounding) if not (self.scale or self.multiplier) else ():
            did = _ROUNDINGS[rule] if rule == "tflite" else "multiplied in float32"
            arguments = {"multiplier": factor, "rounding": rule}
            remedy = "the factor as the multiplier" + ", and rounding=tflite" * (rule == "tflite")
            yield Variant("rounding", did, remedy, into=instead([]), next=change(arguments), rank=1)


class Wrap(Quantize):
    """Round, and keep only the low bits. It serves only `check`, so it has no option."""

    kind = "wrap"

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine.quantizing import wrap

        return wrap(self.rounds_to, self.rounding, values)


def other_ways_to_store(name: str) -> Iterator[Variant]:
    """Give the variants of `Quantize("int64")` that make whole numbers of their type.

    Typed numbers, which are read as int64, do not say what type they came from.
    """
    yield from Quantize("int64").other_roundings()
    for usual in _USUAL_TYPES if name == "int64" else [name]:
        yield _wrapping(usual)
        if name == "int64":
            yield Variant(
                "clip", f"clipped to the range of {usual}", "ours clipped too", {"type": usual}
            )


def _wrapping(name: str) -> Variant:
    did = f"let values wrap round in {name}, where they should saturate"
    return Variant("wrap", did, "ours wrapped too", into=partial(_wrapped, name))


def _wrapped(name: str, step: Quantize) -> list[Step]:
    if not (step.scale or step.multiplier or any(step.zero_point)):
        return [Wrap(name, rounding=step.rounding)]
    return [step.replace(type="int64", min=None, max=None), Wrap(name)]


def _ends_of(name: str) -> tuple[int, int]:
    bits = int(name.lstrip("uint")) - name.startswith("i")
    return -(1 << bits) if name.startswith("i") else 0, (1 << bits) - 1
