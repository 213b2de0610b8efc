"""How far an honest result in floats may lie from ours: each value's slack.

The slack goes through the steps beside the values, as further channels before theirs. Each step
passes on what it is given, and adds what its own arithmetic may lose. That follows the size of a
sum's terms, not of the sum, so cancellation is no false alarm. Errors of different terms are taken
to be independent: their worst case would outgrow the values within a few layers.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from poolconv.engine.compile import Program, compile_stages
from poolconv.engine.rounding import quotients
from poolconv.engine.tiles import Stage
from poolconv.engine.validity import propagating
from poolconv.engine.values import Values
from poolconv.engine.windows import Operation, Patch
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, DType
from poolconv.pipeline.computation import Computation
from poolconv.planning.plan import Layer
from poolconv.steps import Pool

# A result's slack, from the colours given, their slack, the result's colours, and the windows.
Spread: TypeAlias = Callable[[Array, Array, Array, Patch], Array]

_FEW = 4  # Roundings in a formula without a sum.
_DEVIATIONS = 8  # A sum's random error stays within this many, over millions of sums.
_LONGEST_RUN = 4096  # Libraries add longer sums in blocks.
_SMOOTH = ("sigmoid", "tanh", "silu", "hardswish")  # Libraries get their tails only roughly.


def roundoff(dtype: DType) -> float:
    """The relative error of one rounding."""
    return float(np.finfo(dtype).eps) / 2


def with_slack(computation: Computation, unit: float) -> Program:
    """Its program, for a result whose roundings are of this `unit`. See `split_slack`."""
    layers = computation.plan.layers
    # Whole numbers must be equal, so no slack passes a quantize.
    exact = max((n for n, layer in enumerate(layers, 1) if layer.step.rounds_to), default=0)
    start = computation.first(exact).program
    stages = [s for pass_ in start.passes for s in (*pass_.chain.stages, pass_.closing) if s]
    values = _as_floats(start.values)

    def begin(block: Array, patch: Patch) -> Array:
        floats = quotients(block, start.values, FLOAT64).astype(FLOAT64, copy=False)
        return _joined(floats, unit * np.abs(_colours(floats, values)))

    stages.append(Stage.pointwise(_paired(begin, values), computation.plan.first(exact).output))
    for layer in layers[exact:]:
        channels = _doubled(values).channels
        *before, operation = _operations(layer, values, unit)
        stages += (Stage.pointwise(one, layer.input._replace(channels=channels)) for one in before)
        stages.append(Stage(operation, channels, layer.rows, layer.columns, layer.step.mirror))
        alpha = values.alpha and not layer.step.mixes_channels
        values = values._replace(channels=layer.output.channels, alpha=alpha)
    series = computation.series
    given = start.values._replace(dtype=series.header.dtype)
    return compile_stages(series.header.shape, given, stages, series.seekable)


def split_slack(block: Array, channels: int) -> tuple[Array, Array]:
    """The values, which have that many channels, and the slack of their colours."""
    return block[:, :, -channels:], np.ma.filled(block[:, :, :-channels], 0)


def _operations(layer: Layer, values: Values, unit: float) -> Iterator[Operation]:
    step: Any = layer.step
    if step.kind == "pool" and step.method in ("max", "avg", "sum"):
        # The same pool bounds its own error, and so a global one still streams.
        if step.method != "max":
            yield _before_a_sum(layer.rows.size * layer.columns.size, values, unit)
        yield step.operation(layer.rows, layer.columns, _doubled(values))
        return
    operation = step.operation(layer.rows, layer.columns, values)
    if values.missing and not operation.takes_masks:
        operation = propagating(operation, step.mirror)
    plain = values._replace(channels=values.channels - values.alpha, alpha=False, missing=False)
    spread = _SPREADS.get(step.kind, _by_trial)(layer, plain, unit)

    def compute(block: Array, patch: Patch) -> Array:
        given, slack = split_slack(block, values.channels)
        result = operation.compute(given, patch)
        colours = _colours(given, values), _colours(result, operation.values)
        return _joined(result, spread(colours[0], slack, colours[1], patch))

    yield _paired(compute, _as_floats(operation.values))


def _before_a_sum(terms: int, values: Values, unit: float) -> Operation:
    loss = _FEW * unit + _drift(terms) + roundoff(FLOAT32) * math.sqrt(terms)

    def compute(block: Array, patch: Patch) -> Array:
        given, slack = split_slack(block, values.channels)
        return _joined(given, slack + loss * np.abs(_colours(given, values)))

    return _paired(compute, values)


def _conv(layer: Layer, values: Values, unit: float) -> Spread:
    step: Any = layer.step
    kernel = step.kernel
    if step.mixes_channels and kernel.shape[1] * step.groups != values.channels:
        kernel = kernel.depthwise()  # As Keras keeps them.
    weights = kernel.array().astype(FLOAT64) / kernel.divisor
    terms = weights[0].size if weights.ndim == 4 else weights.size
    largest = np.abs(weights).max() or 1
    squares = np.square(weights / largest)
    if weights.ndim == 2 and squares.any():  # Neighbours may err alike, and a blur keeps that.
        squares *= max(np.square(weights.sum() / largest) / squares.sum(), 1)
    as_applied = {"size": None, "sigma": None, "normalize": False, "flip_kernel": False}
    squared = step.replace(kernel=squares, kernel_layout="oihw", bias=0, **as_applied)
    add_squares = squared.operation(layer.rows, layer.columns, values).compute
    of_terms = _FEW * unit + _drift(terms) + roundoff(FLOAT32) * _DEVIATIONS * math.sqrt(terms)
    of_sum = 2 * unit + _drift(terms)
    of_bias = of_sum * np.abs(step.bias)

    def spread(given: Array, slack: Array, result: Array, patch: Patch) -> Array:
        variance = _finite(np.square(slack) + np.square(of_terms * given))
        total: Array = largest * np.sqrt(add_squares(variance, patch))
        total += of_sum * np.abs(result) + of_bias
        return total

    return spread


def _channelwise(layer: Layer, values: Values, unit: float) -> Spread:
    step: Any = layer.step
    slope = np.abs(np.divide(step.factor, step.divisor, dtype=FLOAT64))
    constant = _FEW * unit * (slope * np.abs(step.offset) + np.abs(step.shift))
    return lambda given, slack, *_: (slack + _FEW * unit * np.abs(given)) * slope + constant


def _choosing_pool(layer: Layer, values: Values, unit: float) -> Spread:
    largest = Pool("max", padding="same").operation(layer.rows, layer.columns, values).compute
    return lambda given, slack, result, patch: largest(slack, patch) + unit * np.abs(result)


def _by_trial(layer: Layer, values: Values, unit: float) -> Spread:
    """For a step without a window: see what it makes of each end of the slack."""
    compute = layer.step.operation(layer.rows, layer.columns, values).compute
    is_smooth = getattr(layer.step, "function", None) in _SMOOTH

    def spread(given: Array, slack: Array, result: Array, patch: Patch) -> Array:
        above, below = compute(given + slack, patch), compute(given - slack, patch)
        moved: Array = np.maximum(np.abs(above - result), np.abs(below - result))
        if layer.step.rescales:
            moved += _FEW * unit * (2 + np.abs(given) if is_smooth else np.abs(result))
        return moved

    return spread


_SPREADS = {"conv": _conv, "scale": _channelwise, "norm": _channelwise, "pool": _choosing_pool}


def _drift(terms: int) -> float:
    """What a long sum loses when all its roundings lean one way. Halves are added as float32."""
    return roundoff(FLOAT32) * min(terms, _LONGEST_RUN) / 2


def _as_floats(values: Values) -> Values:
    return values.divided()._replace(dtype=FLOAT64, real=FLOAT64, low=-math.inf, high=math.inf)


def _doubled(values: Values) -> Values:
    return values._replace(channels=2 * values.channels - values.alpha)


def _paired(compute: Callable[[Array, Patch], Array], result: Values) -> Operation:
    return Operation(compute, _doubled(result), FLOAT64.itemsize, takes_masks=True)


def _colours(block: Array, values: Values) -> Array:
    colours: Array = np.ma.filled(block, 0)[:, :, : values.channels - values.alpha]
    return colours


def _joined(block: Array, slack: Array) -> Array:
    joined = np.concatenate([_finite(slack), np.asarray(block)], axis=2)
    if not np.ma.isMaskedArray(block):
        return joined
    missing = np.ma.getmaskarray(block)
    return np.ma.MaskedArray(joined, np.dstack([missing[:, :, : slack.shape[2]], missing]))


def _finite(slack: Array) -> Array:
    """NaN and infinity must be met exactly, and lend no slack to their neighbours."""
    finite = np.isfinite(slack)
    return slack if finite.all() else np.where(finite, slack, 0)
