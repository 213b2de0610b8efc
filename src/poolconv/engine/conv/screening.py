"""Sums that are about to be rounded to integers, at the price of float32.

Float32's error has a known bound, so only sums that fall that near to a half could round the wrong
way. Those few are done again in float64.
"""

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.conv.methods import Method, choose_method, gain_of
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.geometry import Axis
from poolconv.image.arrays import FLOAT32, Array, cut, split

_ROUNDOFF = 2.0**-24
_SPARE_ROUNDINGS = 8  # Of the weights, the bias, and a separable kernel's factors.
# In the units of `Method.cost`.
_SCREENING_COST, _REDOING_COST = 16, 100
_REDONE_SAMPLES = 1 << 18


def screened(
    weights: Array, bias: float, rows: Axis, columns: Axis, values: Values, usual: Method
) -> Method | None:
    """A method whose sums, with the bias, are already rounded; if it is cheaper than the usual."""
    gain = gain_of(weights)
    largest = (gain.positive - gain.negative) * values.magnitude + abs(bias)
    doubt = (weights.size + _SPARE_ROUNDINGS) * _ROUNDOFF * largest
    quick = choose_method(weights, rows, columns, values._replace(dtype=FLOAT32, real=FLOAT32))
    cost = quick.cost + _SCREENING_COST + 2 * doubt * weights.size * _REDOING_COST
    if cost >= usual.cost:
        return None

    def correlate(padded: Array, patch: Patch) -> Array:
        sums = compact(
            quick.correlate(padded if quick.converts else compact(padded, FLOAT32), patch)
        )
        if bias:
            sums += bias
        rounded: Array = np.rint(sums)
        np.abs(np.subtract(sums, rounded, out=sums), out=sums)
        doubtful = np.flatnonzero(sums >= 0.5 - doubt)
        windows = np.moveaxis(patch.windows(padded), 4, 2)
        for part in split(range(len(doubtful)), max(_REDONE_SAMPLES // weights.size, 1)):
            cells = np.unravel_index(doubtful[cut(part)], sums.shape)
            rounded[cells] = np.rint((windows[cells] * weights).sum(axis=(1, 2)) + bias)
        return rounded

    return Method(correlate, FLOAT32, cost, converts=True)
