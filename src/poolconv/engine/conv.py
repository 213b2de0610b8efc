"""Conv: pad, form the weighted sums, divide once, add the bias."""

import numpy as np

from poolconv.engine.blocks import compact, interleave, planes
from poolconv.engine.correlation import choose_method, gain_of
from poolconv.engine.values import FLOAT64, Array, Values, check_no_overflow, exact_float
from poolconv.engine.windows import Operation, Patch
from poolconv.errors import UsageError
from poolconv.kernels import Kernel
from poolconv.planning import Layer
from poolconv.steps import Conv


def prepare(step: Conv, layer: Layer, values: Values) -> Operation:
    if step.kernel is None:
        raise UsageError("a size alone can be planned but not run; give a kernel too")
    if not layer.alpha:
        return _plain(step.kernel, step.bias, layer, values, layer.input.channels)
    if layer.mixes_channels:
        return _over_black(step.kernel, step.bias, layer, values)
    return _by_coverage(step.kernel, step.bias, layer, values)


def _weights(kernel: Kernel) -> Array:
    return np.array(kernel.weights, np.int64 if kernel.is_whole else FLOAT64).reshape(kernel.shape)


def _plain(
    kernel: Kernel, bias: tuple[float, ...], layer: Layer, values: Values, channels: int
) -> Operation:
    weights = _weights(kernel)
    gain = gain_of(weights)
    if kernel.divisor != 1 and values.weighted(gain).may_overflow:
        values = values._replace(dtype=FLOAT64)  # The result is rounded anyway.
    total = values.weighted(gain)
    method = choose_method(weights, layer.rows, layer.columns, channels, values)
    if total.is_whole and kernel.divisor == 1 and all(isinstance(b, int) for b in bias):
        result = values.as_whole(total.low + min(bias), total.high + max(bias))
        work = total.as_whole(result.low, result.high).dtype
    else:
        low, high = total.low / kernel.divisor, total.high / kernel.divisor
        result = values.as_real(low + min(bias), high + max(bias))
        # Exact sums stay exact until the one division.
        too_long = total.is_whole and exact_float(total.magnitude) != result.dtype
        work = FLOAT64 if too_long else result.dtype
    offsets = np.array(bias).astype(work) if any(bias) else None
    guarded = total.may_overflow or result.may_overflow

    def compute(block: Array, patch: Patch) -> Array:
        if guarded:
            check_no_overflow(block, gain, max(map(abs, bias)))
        sums = method.correlate(patch.pad(block, 0, method.dtype), patch)
        if kernel.divisor == 1 and offsets is None and sums.dtype == result.dtype:
            return sums
        sums = compact(compact(sums), work)  # Pixels are gathered faster in the narrower type.
        if kernel.divisor != 1:
            sums /= kernel.divisor
        if offsets is not None:
            sums += offsets[0] if len(offsets) == 1 else np.tile(offsets, (sums.shape[1], 1))
        return compact(sums, result.dtype)

    return Operation(compute, result, method.dtype.itemsize)


def _over_black(kernel: Kernel, bias: tuple[float, ...], layer: Layer, values: Values) -> Operation:
    """A layer's weights see the picture laid over black. Their feature maps have no alpha."""
    shown = values.as_real(values.low, values.high)
    mixing = _plain(kernel, bias, layer, shown, layer.input.channels - 1)

    def compute(block: Array, patch: Patch) -> Array:
        *colours, alpha = planes(block, shown.dtype)
        share = alpha / values.opaque
        visible = [np.where(alpha > 0, colour * share, 0) for colour in colours]
        return mixing.compute(interleave(visible, shown.dtype), patch)

    return mixing._replace(compute=compute)


def _by_coverage(
    kernel: Kernel, bias: tuple[float, ...], layer: Layer, values: Values
) -> Operation:
    """Conv on a picture with alpha.

    Whatever share of a pixel is transparent is filled with its window's mean visible colour, so
    hidden colours never show and a flat shape gains no false edge. That mean, and the new alpha,
    weigh the window's pixels by the magnitudes of the kernel's weights.
    """
    channels = layer.input.channels
    biases = bias * (channels - 1) if len(bias) == 1 else bias
    plain = _plain(kernel, (*biases, 0), layer, values, channels)
    result = plain.values.with_alpha()
    weights, wide = _weights(kernel), values._replace(dtype=FLOAT64)
    signed, unsigned = (
        choose_method(w, layer.rows, layer.columns, 1, wide).correlate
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
            outputs.append((sums / (values.opaque * kernel.divisor) + offset) * visible)
        coverage = np.where(unseen > 0, values.opaque * seen / (seen + unseen), values.opaque)
        return interleave([*outputs, coverage], result.dtype)

    return Operation(compute, result, FLOAT64.itemsize)
