"""The steps without a window: flips, activations, and palettes and grey."""

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.values import Gain, Values, check_no_overflow
from poolconv.engine.windows import Operation, Patch
from poolconv.geometry import Mirror
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, limits, mirror_view

_LUMA = (299, 587, 114)  # ITU-R BT.601, in thousandths.
_TRANSPOSE_SLOWNESS = 6  # Reading down columns is quick only in tiles this many times smaller.


def flip(mirror: Mirror, values: Values) -> Operation:
    def compute(block: Array, patch: Patch) -> Array:
        return mirror_view(block, mirror)

    slowness = _TRANSPOSE_SLOWNESS if mirror.transpose else 1
    return Operation(compute, values, values.dtype.itemsize * slowness)


def relu(values: Values) -> Operation:
    zero, most = values.dtype.type(0), values.dtype.type(limits(values.dtype)[1])
    # `clip` is vectorised against a scalar, where `maximum` is not.
    return Operation(
        lambda block, patch: compact(block).clip(zero, most),
        values._replace(low=0),
        values.dtype.itemsize,
    )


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

    return Operation(
        compute, colours, np.dtype(np.intp).itemsize, groups=1
    )  # `take` widens its indices.


ACTIVATIONS = {"relu": relu, "abs": absolute}
