"""Weighted sums that outgrow their type, although the mean that they lead to does not."""

import math
from collections.abc import Callable

import numpy as np

from poolconv.engine.values import INT64, Gain
from poolconv.image.arrays import FLOAT64, Array

_HALF = 32


def halves(block: Array) -> tuple[Array, Array]:
    """The high and low bits of 64-bit integers, which can be summed apart."""
    return (block >> _HALF).astype(INT64), (block & (1 << _HALF) - 1).astype(INT64)


def join_halves(high: Array, low: Array) -> Array:
    """As float64, rounded only now, after all that cancels has."""
    carry, low = halves(low.astype(INT64, copy=False))
    joined: Array = np.ldexp((high.astype(INT64, copy=False) + carry).astype(FLOAT64), _HALF) + low
    return joined


def without_overflow(mean: Callable[[Array], Array], block: Array, gain: Gain) -> Array:
    """A linear function of floats. Where its sums overflow, it is redone on smaller samples."""
    try:
        with np.errstate(over="raise"):
            return mean(block)
    except FloatingPointError:
        _, bits = math.frexp(gain.absolute)
        first = mean(block)
        return np.where(np.isfinite(first), first, np.ldexp(mean(np.ldexp(block, -bits)), bits))
