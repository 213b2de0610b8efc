"""Sums that are about to be rounded to integers, at the price of float32 or of an FFT.

Their error has a known bound, so only sums that fall that near to a half could round the wrong way.
Those few are done again, plainly, in float64.
"""

import math

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.conv import spectral
from poolconv.engine.conv.methods import Method, by_fft, choose_method, gain_of
from poolconv.engine.operation import Operation
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.geometry import Axis
from poolconv.image.arrays import FLOAT32, Array, cut, split

_FLOAT32_ROUNDOFF = 2.0**-24
_SPARE_ROUNDINGS = 8  # Of the weights, the bias, and a separable kernel's factors.
# In the units of `Method.cost`.
_SCREENING_COST, _REDOING_COST = 16, 100
_REDONE_SAMPLES = 1 << 18


def screened(
    weights: Array, bias: float, rows: Axis, columns: Axis, values: Values, usual: Method
) -> Operation | None:
    """The rounded sums, with the bias; if that is cheaper than the usual method."""
    gain = gain_of(weights)
    largest = gain.absolute * values.magnitude + abs(bias)
    short = choose_method(weights, rows, columns, values._replace(dtype=FLOAT32, real=FLOAT32))
    terms = sum(weights.shape) if short.is_separated else weights.size
    doubts = {
        short: (terms + _SPARE_ROUNDINGS) * _FLOAT32_ROUNDOFF * largest,
        by_fft(weights, rows, columns): spectral.ROUNDOFF * largest,
    }

    def cost(method: Method) -> float:
        return method.cost + _SCREENING_COST + 2 * doubts[method] * weights.size * _REDOING_COST

    quick = min(doubts, key=cost)
    if not (cost(quick) < usual.cost and (doubt := doubts[quick]) < 0.5):
        return None
    low, high = (bound + bias for bound in gain.bounds(values.low, values.high))
    result = values.as_whole(math.ceil(low - 0.5 - doubt), math.floor(high + 0.5 + doubt))

    def compute(block: Array, patch: Patch) -> Array:
        padded = patch.pad(block)
        samples = padded if quick.converts else compact(padded, quick.dtype)
        sums = compact(quick.correlate(samples, patch))
        if bias:
            sums += bias
        rounded: Array = np.rint(sums)
        np.abs(np.subtract(sums, rounded, out=sums), out=sums)
        doubtful = np.flatnonzero(sums >= 0.5 - doubt)
        windows = np.moveaxis(patch.windows(padded), 4, 2)
        for part in split(range(len(doubtful)), max(_REDONE_SAMPLES // weights.size, 1)):
            cells = np.unravel_index(doubtful[cut(part)], sums.shape)
            rounded[cells] = np.rint((windows[cells] * weights).sum(axis=(1, 2)) + bias)
        return rounded.astype(result.dtype)

    return Operation(compute, result, quick.dtype.itemsize)
