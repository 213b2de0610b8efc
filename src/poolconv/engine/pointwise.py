"""The steps without a window: flips, palettes, grey, and what the others share."""

from collections.abc import Callable

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.rounding import Rounding, quotients
from poolconv.engine.values import Values
from poolconv.engine.windows import Operation, Patch
from poolconv.geometry import Mirror
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, full_scale, mirror_view

_LUMA = (299, 587, 114)  # ITU-R BT.601, in thousandths.
_TRANSPOSE_SLOWNESS = 6  # Reading down columns is quick only in tiles this many times smaller.


def flip(mirror: Mirror, values: Values) -> Operation:
    def compute(block: Array, patch: Patch) -> Array:
        return mirror_view(block, mirror)

    slowness = _TRANSPOSE_SLOWNESS if mirror.transpose else 1
    return Operation(compute, values, values.dtype.itemsize * slowness)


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


def quantize(name: str, rule: str, values: Values) -> Operation:
    """It ends a pass, whose rounding does the work and counts what saturates."""
    dtype = np.dtype(name)
    opaque = full_scale(dtype)
    rounding = Rounding.none(values)._replace(
        dtype=dtype, rule=rule, opaque=opaque if values.alpha else None
    )
    result = Values.of(
        dtype, values.channels, alpha=values.alpha, opaque=opaque, missing=values.missing
    )
    result = result._replace(may_round=values.may_round)
    return Operation(lambda block, patch: block, result, dtype.itemsize, rounding=rounding)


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
