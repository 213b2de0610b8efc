"""Scaling and shifting each channel: (x - offset) * factor / divisor + shift."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.operation import Operation
from poolconv.engine.pointwise import on_colours
from poolconv.engine.values import INT64, Gain, Values, check_no_overflow, holds
from poolconv.engine.windows import Patch
from poolconv.image.arrays import FLOAT64, Array
from poolconv.ratios import MAX_DIVISOR, as_ratio

Numbers = tuple[float, ...]  # One for all channels, or one for each.


class Affine(NamedTuple):
    offset: Numbers = (0,)
    factor: Numbers = (1,)
    divisor: Numbers = (1,)
    shift: Numbers = (0,)

    def by_channel(self, channels: int) -> list[tuple[float, ...]]:
        return list(zip(*(some * (channels // len(some)) for some in self), strict=True))


def transform(affine: Affine, values: Values) -> Operation:
    by_channel = affine.by_channel(values.channels - values.alpha)
    return _exact(by_channel, values) or _approximate(by_channel, values)


def _exact(by_channel: list[tuple[float, ...]], values: Values) -> Operation | None:
    """On numerators, if every number is a simple fraction."""
    if not values.can_defer(1):
        return None
    every, lines = [*by_channel, (0, 1, 1, 0)][: values.channels], {}  # Alpha stays as it is.
    for numbers in set(every):
        if None in (ratios := [as_ratio(number) for number in numbers]):
            return None
        offset, factor, divisor, shift = (Fraction(*ratio) for ratio in filter(None, ratios))
        lines[numbers] = factor / divisor, (shift - offset * factor / divisor) * values.divisor
    slopes, intercepts = zip(*(lines[numbers] for numbers in every), strict=True)
    common = math.lcm(*(number.denominator for number in (*slopes, *intercepts)))
    if common > MAX_DIVISOR:
        return None
    factors, shifts = ([int(n * common) for n in some] for some in (slopes, intercepts))
    if not (
        values.can_defer(common) and holds(INT64, min(factors + shifts), max(factors + shifts))
    ):
        return None

    gain = Gain(max(*factors, 0), min(*factors, 0))
    products = [factor * end for factor in factors for end in (values.low, values.high)]
    low, high = min(products) + min(shifts), max(products) + max(shifts)
    if common == 1 and not values.is_fraction:
        result = values.as_whole(low, high)
    else:
        result = values.as_fraction(low, high, common)
    # Products may wrap in the result's type, and come back with the shift.
    work, is_identity = result.dtype, set(factors) == {1} and not any(shifts)
    factor_row, shift_row = (np.array(some).astype(work) for some in (factors, shifts))

    def compute(block: Array, patch: Patch) -> Array:
        if result.may_overflow:
            check_no_overflow(block, gain, max(map(abs, shifts)))
        block = compact(block, work)
        if is_identity:
            return block
        scaled: Array = block * _along_row(factor_row, block)
        if any(shifts):
            scaled += _along_row(shift_row, block)
        return scaled

    return Operation(compute, result, work.itemsize)


def _approximate(by_channel: list[tuple[float, ...]], values: Values) -> Operation:
    plain = values.divided()
    ends = [
        (end - offset) * factor / divisor + shift if plain.is_finite else end
        for offset, factor, divisor, shift in by_channel
        for end in (plain.low, plain.high)
    ]
    columns = zip(
        (np.subtract, np.multiply, np.divide, np.add),
        zip(*by_channel, strict=True),
        Affine(),
        strict=True,
    )
    passes = [
        (ufunc, np.array(some, FLOAT64)) for ufunc, some, idle in columns if set(some) != set(idle)
    ]

    def function(colours: Array) -> Array:
        out = None
        for ufunc, numbers in passes:
            colours = out = ufunc(
                colours, _along_row(numbers.astype(colours.dtype), colours), out=out
            )
        return colours

    return on_colours(function, values, min(ends), max(ends))


def _along_row(numbers: Array, block: Array) -> Array:
    """A number for each channel, repeated for each pixel: broadcasting over few is slow."""
    return (
        numbers[:1].reshape(())
        if (numbers == numbers[0]).all()
        else np.tile(numbers, (block.shape[1], 1))
    )
