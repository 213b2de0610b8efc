"""The operations without a window: flips, palettes, grey, rounding and the activation functions.
Those made of straight lines keep whole numbers and fractions exact."""

import math
from collections.abc import Callable

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.operation import Operation
from poolconv.engine.rounding import quotients
from poolconv.engine.values import Gain, Values, check_no_overflow
from poolconv.engine.windows import Patch
from poolconv.geometry import Mirror
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, limits, mirror_view
from poolconv.ratios import as_ratio

_LUMA = (299, 587, 114)  # ITU-R BT.601, in thousandths.
_TRANSPOSE_SLOWNESS = 6  # Reading down columns is quick only in tiles this many times smaller.
_LEAST_SILU, _LEAST_HARDSWISH = -0.28, -0.375


def flip(mirror: Mirror, values: Values) -> Operation:
    def compute(block: Array, patch: Patch) -> Array:
        return mirror_view(block, mirror)

    slowness = _TRANSPOSE_SLOWNESS if mirror.transpose else 1
    return Operation(compute, values, values.dtype.itemsize * slowness)


def reverse_colours(values: Values) -> Operation:
    order = [2, 1, 0, *range(3, values.channels)]
    return Operation(
        lambda block, _: block[:, :, order], values, values.dtype.itemsize, takes_masks=True
    )


def keeping_alpha(
    function: Callable[[Array], Array], values: Values
) -> Callable[[Array, Patch], Array]:
    """A function that gives a new block of the same type, kept from changing alpha."""

    def compute(block: Array, patch: Patch) -> Array:
        result = function(block)
        if values.alpha:
            result[:, :, -1] = block[:, :, -1]
        return result

    return compute


def on_colours(
    function: Callable[[Array], Array], values: Values, low: float, high: float
) -> Operation:
    """A function of floats, with results in this range. It sees neither numerators nor alpha, and
    must not write into its argument."""
    plain = values.divided()
    result = plain.as_real(low, max(high, plain.opaque * values.alpha))

    def compute(block: Array, patch: Patch) -> Array:
        floats = compact(quotients(block, values, result.dtype), result.dtype)
        if not values.alpha:
            return function(floats)
        return np.concatenate([function(compact(floats[:, :, :-1])), floats[:, :, -1:]], axis=2)

    return Operation(compute, result, result.dtype.itemsize)


def divide(values: Values) -> Operation:
    """Fractions as floats."""
    plain = values.divided()

    def compute(block: Array, patch: Patch) -> Array:
        return compact(quotients(block, values, plain.dtype), plain.dtype)

    return Operation(compute, plain, plain.dtype.itemsize)


def gray(values: Values) -> Operation:
    """Luma in the samples' own type, as if the picture had been saved in grey. Alpha stays."""
    work = FLOAT32 if values.dtype.itemsize == 1 else FLOAT64

    def compute(block: Array, patch: Patch) -> Array:
        luma = compact(block, work)[:, :, :3] @ np.array(_LUMA, work)
        luma /= sum(_LUMA)
        result = np.empty((*luma.shape, block.shape[2] - 2), values.dtype)
        result[:, :, 0] = np.rint(luma, out=luma) if values.is_whole else luma
        result[:, :, 1:] = block[:, :, 3:]
        return result

    return Operation(
        compute, values._replace(channels=values.channels - 2), work.itemsize, groups=1
    )


def look_up(palette: Array, colours: Values) -> Operation:
    """Indices to their colours."""

    def compute(block: Array, patch: Patch) -> Array:
        return palette.take(block[:, :, 0], axis=0, mode="clip")  # The reader checked their range.

    index_bytes = np.dtype(np.intp).itemsize  # `take` widens its indices.
    return Operation(compute, colours, index_bytes, groups=1)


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


ACTIVATIONS: dict[str, Callable[[Values], Operation]] = {
    "relu": relu,
    "abs": absolute,
    "relu6": lambda values: relu(values, 6),
    "sigmoid": _smooth(_sigmoid, 0, 1),
    "tanh": _smooth(np.tanh, -1, 1),
    "silu": _smooth(lambda x: x * _sigmoid(x), _LEAST_SILU, None),
    "hardswish": _smooth(lambda x: x * (x + 3).clip(0, 6) / 6, _LEAST_HARDSWISH, None),
}
