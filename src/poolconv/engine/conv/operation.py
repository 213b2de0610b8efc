"""Conv: pad, form the weighted sums, divide once, add the bias."""

from typing import NamedTuple

import numpy as np

from poolconv.engine.blocks import compact, interleave, planes
from poolconv.engine.conv.methods import choose_method, gain_of
from poolconv.engine.values import Values, check_no_overflow, exact_float
from poolconv.engine.windows import Operation, Patch
from poolconv.geometry import Axis
from poolconv.image.arrays import FLOAT64, Array


class Convolution(NamedTuple):
    weights: Array  # (rows, columns), or (outputs, inputs, rows, columns) to mix the channels.
    divisor: int
    bias: tuple[float, ...]  # One for all output channels, or one for each.
    rows: Axis
    columns: Axis


def convolve(conv: Convolution, values: Values) -> Operation:
    if not values.alpha:
        return _plain(conv, values)
    return _over_black(conv, values) if conv.weights.ndim == 4 else _by_coverage(conv, values)


def _plain(conv: Convolution, values: Values) -> Operation:
    weights, bias = conv.weights, conv.bias
    gain = gain_of(weights)
    if conv.divisor != 1 and values.weighted(gain).may_overflow:
        values = values._replace(dtype=FLOAT64)  # The result is rounded anyway.
    total = values.weighted(gain)
    method = choose_method(weights, conv.rows, conv.columns, values)
    if total.is_whole and conv.divisor == 1 and all(isinstance(b, int) for b in bias):
        result = values.as_whole(total.low + min(bias), total.high + max(bias))
        work = total.as_whole(result.low, result.high).dtype
    else:
        low, high = total.low / conv.divisor, total.high / conv.divisor
        result = values.as_real(low + min(bias), high + max(bias))
        # Exact sums stay exact until the one division.
        too_long = total.is_whole and exact_float(total.magnitude) != result.dtype
        work = FLOAT64 if too_long else result.dtype
    if weights.ndim == 4:
        result = result._replace(channels=len(weights))
    offsets = np.array(bias).astype(work) if any(bias) else None
    guarded = total.may_overflow or result.may_overflow

    def compute(block: Array, patch: Patch) -> Array:
        if guarded:
            check_no_overflow(block, gain, max(map(abs, bias)))
        sums = method.correlate(patch.pad(block, 0, method.dtype), patch)
        if conv.divisor == 1 and offsets is None and sums.dtype == result.dtype:
            return sums
        sums = compact(compact(sums), work)  # Pixels are gathered faster in the narrower type.
        if conv.divisor != 1:
            sums /= conv.divisor
        if offsets is not None:
            sums += offsets[0] if len(offsets) == 1 else np.tile(offsets, (sums.shape[1], 1))
        return compact(sums, result.dtype)

    return Operation(compute, result, method.dtype.itemsize)


def _over_black(conv: Convolution, values: Values) -> Operation:
    """A layer's weights see the picture laid over black. Their feature maps have no alpha."""
    shown = values.as_real(values.low, values.high)
    mixing = _plain(conv, shown._replace(channels=values.channels - 1, alpha=False))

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
    plain = _plain(conv._replace(bias=(*biases, 0)), values)
    result = plain.values.with_alpha()
    weights, wide = conv.weights, values._replace(dtype=FLOAT64, channels=1)
    signed, unsigned = (
        choose_method(w, conv.rows, conv.columns, wide).correlate
        for w in (weights, np.abs(weights))
    )
    is_blur = bool((weights >= 0).all())

    def compute(block: Array, patch: Patch) -> Array:
        if (block[:, :, -1] == values.opaque).all():
            colours = np.array(plain.compute(block, patch), result.dtype)
            colours[:, :, -1] = values.opaque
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
            outputs.append((sums / (values.opaque * conv.divisor) + offset) * visible)
        coverage = np.where(unseen > 0, values.opaque * seen / (seen + unseen), values.opaque)
        return interleave([*outputs, coverage], result.dtype)

    return Operation(compute, result, FLOAT64.itemsize)
