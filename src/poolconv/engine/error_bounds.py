"""How far an honest result in floats may lie from ours: each value's error bound.

The bounds go through the steps beside the values, as further channels before theirs. Each step
passes on the bounds that it is given, and adds what its own arithmetic may lose. That follows the
size of a sum's terms, not of the sum, so cancellation is no false alarm. Errors of different terms
are taken to be independent, since their worst case would outgrow the values within a few layers.

`unit` is always the relative error of one rounding in their type.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from poolconv.engine.operation import Operation
from poolconv.engine.rounding import quotients
from poolconv.engine.validity import propagating
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.geometry import Mirror
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, DType

# A result's bounds, from the colours given, their bounds, the result's colours, and the windows.
Growth: TypeAlias = Callable[[Array, Array, Array, Patch], Array]

_FEW = 4  # Roundings in a formula without a sum.
_DEVIATIONS = 8  # A sum's random error stays within this many, over millions of sums.
_LONGEST_RUN = 4096  # Libraries add longer sums in blocks.


def roundoff(dtype: DType) -> float:
    """Return the relative error of one rounding."""
    return float(np.finfo(dtype).eps) / 2


def as_floats(values: Values) -> Values:
    """Describe values as they are beside their bounds: float64, of any size."""
    return values.divided()._replace(dtype=FLOAT64, real=FLOAT64, low=-math.inf, high=math.inf)


def colours_of(values: Values) -> Values:
    """Describe the colours alone, which are what has bounds."""
    return values._replace(channels=values.channels - values.alpha, alpha=False, missing=False)


def with_bounds(values: Values) -> Values:
    """Describe blocks that hold the colours' bounds, and then the values."""
    return values._replace(channels=2 * values.channels - values.alpha)


def split_bounds(block: Array, channels: int) -> tuple[Array, Array]:
    """Return the values, which have that many channels, and the bounds of their colours."""
    return block[:, :, -channels:], np.ma.filled(block[:, :, :-channels], 0)


def first_bounds(values: Values, unit: float) -> Operation:
    """Make the operation that puts a bound of one rounding beside each value."""
    plain = as_floats(values)

    def compute(block: Array, patch: Patch) -> Array:
        floats = quotients(block, values, FLOAT64).astype(FLOAT64, copy=False)
        return _joined(floats, unit * np.abs(_colours(floats, plain)))

    return _bounded(compute, plain)


def beside(operation: Operation, mirror: Mirror, values: Values, grow: Growth) -> Operation:
    """Make an operation on these values also work out the bounds of its result."""
    operation = propagating(operation, mirror)

    def compute(block: Array, patch: Patch) -> Array:
        given, bounds = split_bounds(block, values.channels)
        result = operation.compute(given, patch)
        colours = _colours(given, values), _colours(result, operation.values)
        return _joined(result, grow(colours[0], bounds, colours[1], patch))

    return _bounded(compute, as_floats(operation.values))


def before_a_sum(terms: int, values: Values, unit: float) -> Operation:
    """Make the operation that adds to each bound its share of what a plain sum may lose."""
    loss = _FEW * unit + drift(terms) + roundoff(FLOAT32) * math.sqrt(terms)

    def compute(block: Array, patch: Patch) -> Array:
        given, bounds = split_bounds(block, values.channels)
        return _joined(given, bounds + loss * np.abs(_colours(given, values)))

    return _bounded(compute, values)


def of_weighted_sums(
    weights: Array, bias: Sequence[float], unit: float, convolve: Callable[[Array], Operation]
) -> Growth:
    """`convolve` makes the same conv with other weights, and no bias."""
    terms = weights[0].size if weights.ndim == 4 else weights.size
    largest = np.abs(weights).max() or 1
    squares = np.square(weights / largest)
    if weights.ndim == 2 and squares.any():  # Neighbours may err alike, and a blur keeps that.
        squares *= max(np.square(weights.sum() / largest) / squares.sum(), 1)
    add_squares = convolve(squares).compute
    of_terms = _FEW * unit + drift(terms) + roundoff(FLOAT32) * _DEVIATIONS * math.sqrt(terms)
    of_sum = 2 * unit + drift(terms)
    of_bias = of_sum * np.abs(bias)

    def grow(given: Array, bounds: Array, result: Array, patch: Patch) -> Array:
        variance = _finite(np.square(bounds) + np.square(of_terms * given))
        total: Array = largest * np.sqrt(add_squares(variance, patch))
        total += of_sum * np.abs(result) + of_bias
        return total

    return grow


def of_lines(slope: Array, offset: Sequence[float], shift: Sequence[float], unit: float) -> Growth:
    """For (x - offset) * slope + shift."""
    constant = _FEW * unit * (np.abs(slope) * np.abs(offset) + np.abs(shift))
    return lambda given, bounds, *_: (bounds + _FEW * unit * np.abs(given)) * abs(slope) + constant


def of_choices(largest: Operation, unit: float) -> Growth:
    """For a step that chooses among a window's samples. `largest` is a max pool of that window."""
    return lambda _, bounds, result, patch: largest.compute(bounds, patch) + unit * np.abs(result)


def by_trial(operation: Operation, unit: float, *, is_smooth: bool = False) -> Growth:
    """See what an operation makes of both ends of each bound, and add a few roundings of `unit`.

    Libraries get the tails of a function that `is_smooth` only roughly.
    """

    def grow(given: Array, bounds: Array, result: Array, patch: Patch) -> Array:
        above, below = (operation.compute(end, patch) for end in (given + bounds, given - bounds))
        moved: Array = np.maximum(np.abs(above - result), np.abs(below - result))
        if unit:
            moved += _FEW * unit * (2 + np.abs(given) if is_smooth else np.abs(result))
        return moved

    return grow


def drift(terms: int) -> float:
    """Return what a long sum loses when all its roundings lean one way. Halves add as float32."""
    return roundoff(FLOAT32) * min(terms, _LONGEST_RUN) / 2


def _bounded(compute: Callable[[Array, Patch], Array], result: Values) -> Operation:
    return Operation(compute, with_bounds(result), FLOAT64.itemsize, takes_masks=True)


def _colours(block: Array, values: Values) -> Array:
    colours: Array = np.ma.filled(block, 0)[:, :, : values.channels - values.alpha]
    return colours


def _joined(block: Array, bounds: Array) -> Array:
    joined = np.concatenate([_finite(bounds), np.asarray(block)], axis=2)
    if not np.ma.isMaskedArray(block):
        return joined
    missing = np.ma.getmaskarray(block)
    return np.ma.MaskedArray(joined, np.dstack([missing[:, :, : bounds.shape[2]], missing]))


def _finite(bounds: Array) -> Array:
    """NaN and infinity must be met exactly, and lend no error to their neighbours."""
    finite = np.isfinite(bounds)
    return bounds if finite.all() else np.where(finite, bounds, 0)
