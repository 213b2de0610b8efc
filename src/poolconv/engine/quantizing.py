"""Making integers, to the last bit as inference runtimes do."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.operation import Operation
from poolconv.engine.rounding import RULES, Counts, Rounding, clip, quotients
from poolconv.engine.values import INT64, Gain, Values, check_no_overflow
from poolconv.engine.windows import Patch
from poolconv.errors import PoolconvError
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, full_scale

_BITS = 31  # Of the fraction in a fixed-point multiplier.


class Requantizing(NamedTuple):
    """Each of the first three has a number for all channels, or one for each, or none."""

    scale: tuple[float, ...]
    multiplier: tuple[float, ...]
    zero_point: tuple[float, ...]
    least: int
    most: int


def quantize(name: str, rule: str, values: Values, how: Requantizing | None = None) -> Operation:
    """It ends a chain, whose rounding does the work and counts what saturates."""
    dtype = np.dtype(name)
    opaque = full_scale(dtype)
    rounding = Rounding.none(values)._replace(
        dtype=dtype, rule=rule, opaque=opaque if values.alpha else None
    )
    if how:
        rounding = rounding._replace(requantize=partial(_requantized, how, rule))
    result = Values.of(
        dtype, values.channels, alpha=values.alpha, opaque=opaque, missing=values.missing
    )
    return Operation(lambda block, patch: block, result, dtype.itemsize, rounding=rounding)


def wrap(name: str, rule: str, values: Values) -> Operation:
    """Round, and keep only the low bits, as a cast does."""
    rounding, result = Rounding(INT64, rule=rule), quantize(name, rule, values).values

    def compute(block: Array, patch: Patch) -> Array:
        if any(rounding.store(block, values, whole := rounding.empty(block.shape))):
            raise PoolconvError("a cast of values beyond 64 bits is not defined")
        return whole.astype(result.dtype)

    return Operation(compute, result, INT64.itemsize)


def _requantized(
    how: Requantizing, rule: str, block: Array, values: Values
) -> tuple[Array, Counts]:
    whole = compact(quotients(block, values, FLOAT64))
    if rule == "tflite":
        whole = _in_fixed_point(whole, how.multiplier)
    elif how.scale or how.multiplier:
        combine, factors = (np.divide, how.scale) if how.scale else (np.multiply, how.multiplier)
        whole = combine(whole.astype(FLOAT32), np.array(factors, FLOAT32))
    if whole.dtype.kind == "f":
        whole = RULES[rule](whole.astype(FLOAT64))
        if np.isnan(whole).any():
            raise PoolconvError("an integer cannot hold the NaN among these values")
    elif whole.itemsize == 8:
        check_no_overflow(whole, Gain(1), max(map(abs, how.zero_point)))
    work = FLOAT64 if whole.dtype.kind == "f" else INT64
    return clip(
        whole.astype(work, copy=False) + np.array(how.zero_point, work), how.least, how.most
    )


def _in_fixed_point(sums: Array, multipliers: tuple[float, ...]) -> Array:
    """Multiply by a fraction of 31 bits, rounding half up, and then shift, rounding half away."""
    fractions, exponents = np.array([_fixed(one) for one in multipliers]).T
    left, right = exponents.clip(0, _BITS + 1), (-exponents).clip(min=0)
    room = np.ldexp(1.0, _BITS - left)
    if ((sums >= room) | (sums < -room)).any():
        raise PoolconvError("a sum outgrows int32, for which TFLite's rounding is not defined")
    high = ((sums.astype(INT64) << left) * fractions + (1 << _BITS - 1)) >> _BITS
    rounded: Array = np.sign(high) * ((np.abs(high) + (1 << right >> 1)) >> right)
    return rounded


def _fixed(multiplier: float) -> tuple[int, int]:
    """Return q and e, for which it is q x 2^(e - 31), with q from 2^30 to below 2^31."""
    fraction, exponent = math.frexp(multiplier)
    whole = math.floor(fraction * (1 << _BITS) + 0.5)
    if whole == 1 << _BITS:
        whole, exponent = whole // 2, exponent + 1
    return (whole, exponent) if exponent >= -_BITS else (0, 0)
