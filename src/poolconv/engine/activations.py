"""The activation functions. Those made of straight lines keep whole numbers and fractions exact."""

import math
from collections.abc import Callable

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.pointwise import keeping_alpha, on_colours
from poolconv.engine.values import Gain, Values, check_no_overflow
from poolconv.engine.windows import Operation, Patch
from poolconv.image.arrays import Array, limits
from poolconv.ratios import as_ratio

_LEAST_SILU, _LEAST_HARDSWISH = -0.28, -0.375


def relu(values: Values, ceiling: float = math.inf) -> Operation:
    top = min(ceiling * values.divisor, limits(values.dtype)[1])
    zero, most = values.dtype.type(0), values.dtype.type(top)
    # NaN stays NaN, so floats keep their endless range.
    high = (
        max(min(values.high, top), values.opaque * values.alpha) if values.is_finite else math.inf
    )
    # `clip` is vectorised against a scalar, where `maximum` is not.
    compute = keeping_alpha(lambda block: compact(block).clip(zero, most), values)
    return Operation(compute, values._replace(low=0, high=high), values.dtype.itemsize)


def absolute(values: Values) -> Operation:
    if values.is_whole:
        result = values.as_whole(values.low, values.magnitude)  # |-128| is too much for int8.
    else:
        result = values._replace(high=values.magnitude)

    def compute(block: Array, patch: Patch) -> Array:
        if result.may_overflow:
            check_no_overflow(block, Gain(0, -1))
        return np.abs(compact(block, result.dtype))

    return Operation(compute, result._replace(low=0), result.dtype.itemsize)


def leaky_relu(values: Values, slope: float) -> Operation:
    ratio = as_ratio(slope)
    if not (ratio and values.can_defer(ratio[1])):
        plain = values.divided()
        ends = (plain.low * slope, plain.high) if plain.is_finite else (-math.inf, math.inf)
        return on_colours(lambda x: np.where(x < 0, x * slope, x), values, min(ends), max(ends))
    top, bottom = ratio
    ends = values.low * top, values.high * bottom
    result = values.as_fraction(min(ends), max(ends), bottom)

    def compute(block: Array, patch: Patch) -> Array:
        block = compact(block, result.dtype)
        return np.where(block < 0, block * np.array(top).astype(block.dtype), block * bottom)

    return Operation(compute, result, result.dtype.itemsize)


def _sigmoid(x: Array) -> Array:
    """Where the exponential overflows, the result is rightly 0."""
    below = np.exp(-x)
    below += 1
    return np.reciprocal(below, out=below)


def _smooth(
    function: Callable[[Array], Array], low: float, high: float | None
) -> Callable[[Values], Operation]:
    """With no `high`, the function never exceeds its input."""

    def operation(values: Values) -> Operation:
        plain = values.divided()
        if not plain.is_finite:
            return on_colours(function, values, -math.inf, math.inf)
        return on_colours(function, values, low if plain.low < 0 else 0, high or plain.high)

    return operation


FUNCTIONS: dict[str, Callable[[Values], Operation]] = {
    "relu": relu,
    "abs": absolute,
    "relu6": lambda values: relu(values, 6),
    "sigmoid": _smooth(_sigmoid, 0, 1),
    "tanh": _smooth(np.tanh, -1, 1),
    "silu": _smooth(lambda x: x * _sigmoid(x), _LEAST_SILU, None),
    "hardswish": _smooth(lambda x: x * (x + 3).clip(0, 6) / 6, _LEAST_HARDSWISH, None),
}
