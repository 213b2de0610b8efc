"""Conv: pad, form the weighted sums, add the bias. Whole weights on whole samples stay exact."""

import math
from typing import NamedTuple

import numpy as np

from poolconv.engine.blocks import compact, interleave, planes
from poolconv.engine.conv.methods import choose_method, gain_of
from poolconv.engine.conv.screening import screened
from poolconv.engine.operation import Operation
from poolconv.engine.values import (
    INT64,
    Values,
    check_no_overflow,
    exact_float,
    halves,
    holds,
    join_halves,
    without_overflow,
)
from poolconv.engine.windows import Patch
from poolconv.geometry import Axis
from poolconv.image.arrays import FLOAT32, FLOAT64, Array
from poolconv.ratios import as_ratio


class Convolution(NamedTuple):
    weights: Array  # (rows, columns), or (outputs, inputs of one group, rows, columns) to mix.
    divisor: int
    bias: tuple[float, ...]  # One for all output channels, or one for each.
    rows: Axis
    columns: Axis


def convolve(conv: Convolution, values: Values) -> Operation:
    if values.alpha:
        return _over_black(conv, values) if conv.weights.ndim == 4 else _by_coverage(conv, values)
    exact = _in_whole_numbers(conv, values)
    operation = (exact and _exact(exact, values)) or _approximate(conv, values)
    if conv.weights.ndim == 2:
        return operation
    outputs, inputs = conv.weights.shape[:2]
    return operation._replace(
        values=operation.values._replace(channels=outputs),
        groups=values.channels // inputs,
    )


def _in_whole_numbers(conv: Convolution, values: Values) -> Convolution | None:
    """The same conv as whole weights and biases for the numerators, if it can be exact."""
    if conv.weights.dtype.kind != "i" or not values.can_defer(conv.divisor):
        return None
    ratios = [as_ratio(bias) for bias in conv.bias]
    below = conv.divisor * values.divisor
    factor = math.lcm(below, *(ratio[1] if ratio else 0 for ratio in ratios)) // below
    largest = factor * max(-int(conv.weights.min()), int(conv.weights.max()))
    if not factor or not values.can_defer(conv.divisor * factor) or not holds(INT64, 0, largest):
        return None
    bias = tuple(top * (below * factor // bottom) for top, bottom in filter(None, ratios))
    weights = conv.weights if factor == 1 else conv.weights * factor
    return conv._replace(weights=weights, divisor=conv.divisor * factor, bias=bias)


def _exact(conv: Convolution, values: Values) -> Operation | None:
    """None if the sums of a fraction could pass 96 bits."""
    gain = gain_of(conv.weights)
    total = values.weighted(gain)
    low, high = gain.bounds(values.low, values.high)
    low, high = low + min(conv.bias), high + max(conv.bias)
    if conv.divisor == 1 and not values.is_fraction:
        result = values.as_whole(low, high)
    else:
        result = values.as_fraction(low, high, conv.divisor)
    in_halves = total.may_overflow and result.is_fraction
    guarded = not in_halves and (total.may_overflow or result.may_overflow)
    half = values._replace(dtype=INT64, low=-(1 << 32), high=1 << 32)
    if in_halves and half.weighted(gain).may_overflow:
        return None
    samples = half if in_halves else values
    method = choose_method(conv.weights, conv.rows, conv.columns, samples, gain)
    work = total.as_whole(result.low, result.high).dtype if result.is_whole else FLOAT64
    offsets = np.array(conv.bias, object).astype(work) if any(conv.bias) else None

    def compute(block: Array, patch: Patch) -> Array:
        if guarded:
            check_no_overflow(block, gain, max(map(abs, conv.bias)))
        if in_halves:
            sums = join_halves(*(method.sums(part, patch) for part in halves(block)))
        else:
            sums = method.sums(block, patch)
        if offsets is None and sums.dtype == result.dtype:
            return sums
        sums = compact(compact(sums), work)  # Pixels are gathered faster in the narrower type.
        return compact(_add_bias(sums, offsets), result.dtype)

    return Operation(compute, result, method.dtype.itemsize)


def _approximate(conv: Convolution, values: Values) -> Operation:
    """In floats, dividing by the input's divisor along with the kernel's."""
    gain, plain = gain_of(conv.weights), values.divided()
    low, high = (bound / conv.divisor for bound in gain.bounds(plain.low, plain.high))
    result = plain.as_real(low + min(conv.bias), high + max(conv.bias))
    loses_digits = (
        conv.weights.dtype.kind == "i" and exact_float(np.abs(conv.weights).max()) is not FLOAT32
    )
    work = FLOAT64 if loses_digits else result.dtype
    samples = values._replace(dtype=work, real=work, is_fraction=False)
    method = choose_method(conv.weights, conv.rows, conv.columns, samples, gain)
    divisor = conv.divisor * values.divisor
    is_plain = values.is_whole and (divisor, conv.weights.ndim, len(conv.bias)) == (1, 2, 1)
    if (
        values.precision == "rounded"
        and is_plain
        and (quick := screened(conv.weights, conv.bias[0], conv.rows, conv.columns, values, method))
    ):
        return quick
    offsets = np.array(conv.bias, work) if any(conv.bias) else None

    def mean(block: Array, patch: Patch) -> Array:
        sums = method.sums(block, patch)
        return sums if divisor == 1 else np.divide(sums := compact(sums), divisor, out=sums)

    def compute(block: Array, patch: Patch) -> Array:
        if values.is_finite:
            means = mean(block, patch)
        else:
            means = without_overflow(lambda some: mean(some, patch), block, gain)
        return _add_bias(means, offsets).astype(result.dtype, copy=False)

    return Operation(compute, result, method.dtype.itemsize)


def _add_bias(sums: Array, offsets: Array | None) -> Array:
    """In place."""
    if offsets is not None:
        sums = compact(sums)
        sums += offsets[0] if len(offsets) == 1 else np.tile(offsets, (sums.shape[1], 1))
    return sums


def _over_black(conv: Convolution, values: Values) -> Operation:
    """A layer's weights see the picture laid over black. Their feature maps have no alpha."""
    shown = (
        values.as_fraction(values.low, values.high, 1, whole=False)
        if values.can_defer(1)
        else values.as_real(values.low, values.high)
    )
    mixing = convolve(conv, shown._replace(channels=values.channels - 1, alpha=False))

    def compute(block: Array, patch: Patch) -> Array:
        *colours, alpha = planes(block, shown.dtype)
        share = alpha / values.opaque
        visible = [np.where(alpha > 0, colour * share, 0) for colour in colours]
        return mixing.compute(interleave(visible, shown.dtype), patch)

    return mixing._replace(compute=compute)


def _by_coverage(conv: Convolution, values: Values) -> Operation:
    """Conv on a picture with alpha.

    Whatever share of a pixel is transparent is filled with its window's mean visible colour, so
    hidden colours never show and a flat shape gains no false edge. That mean, and the new alpha,
    weigh the window's pixels by the magnitudes of the kernel's weights.
    """
    biases = conv.bias * (values.channels - 1) if len(conv.bias) == 1 else conv.bias
    plain = convolve(conv._replace(bias=(*biases, 0)), values._replace(alpha=False))
    result = plain.values._replace(alpha=True).with_alpha()
    # Colours are numerators over this, as they are without alpha.
    scale = result.divisor / (conv.divisor * values.divisor)
    weights, wide = conv.weights, values._replace(dtype=FLOAT64, channels=1)
    signed, unsigned = (
        choose_method(w, conv.rows, conv.columns, wide).correlate
        for w in (weights, np.abs(weights))
    )
    is_blur = bool((weights >= 0).all())

    def compute(block: Array, patch: Patch) -> Array:
        if (block[:, :, -1] == values.opaque).all():
            colours = np.array(plain.compute(block, patch), result.dtype)
            colours[:, :, -1] = result.opaque
            return colours
        *colour_planes, alpha = planes(patch.pad(block), FLOAT64)
        clear = patch.pad(values.opaque - block[:, :, -1:], 0, FLOAT64)
        seen, unseen = unsigned(alpha, patch), unsigned(clear, patch)
        missing = unseen if is_blur else signed(clear, patch)
        visible, divisor = (seen > 0) | (unseen == 0), np.where(seen > 0, seen, 1)
        outputs = []
        for plane, offset in zip(colour_planes, biases, strict=True):
            covered = plane * alpha if values.is_finite else np.where(alpha > 0, plane * alpha, 0)
            sums = signed(covered, patch)
            sums = sums + (sums if is_blur else unsigned(covered, patch)) * missing / divisor
            outputs.append((sums / values.opaque * scale + offset * result.divisor) * visible)
        coverage = np.where(unseen > 0, result.opaque * seen / (seen + unseen), result.opaque)
        return interleave([*outputs, coverage], result.dtype)

    return Operation(compute, result, FLOAT64.itemsize)
