"""The pooling methods: each chooses its types once and returns the work for a tile."""

import math

import numpy as np

from poolconv.engine.blocks import compact, interleave, planes
from poolconv.engine.folds import Fold
from poolconv.engine.values import (
    FLOAT64,
    Array,
    Gain,
    Values,
    check_no_overflow,
    exact_float,
    limits,
)
from poolconv.engine.windows import Operation, Patch
from poolconv.planning import Layer
from poolconv.steps import Pool

_LONG_SUM = 1024  # Beyond this many terms, float32 would lose digits that it can show.


def prepare(step: Pool, layer: Layer, values: Values) -> tuple[Operation, Fold | None]:
    """The operation, and its fold if a window can be put together from parts."""
    if step.method not in _FOLDS:
        from poolconv.engine import ranks

        return ranks.METHODS[step.method](step, layer, values), None
    fold, result = _FOLDS[step.method](step, layer, values)
    return Operation(fold.over_windows, result, fold.dtype.itemsize), fold


def _extreme(step: Pool, layer: Layer, values: Values) -> tuple[Fold, Values]:
    least, most = limits(values.dtype)
    if step.method == "max":
        fold, skipping_nan = Fold(np.maximum, least, values.dtype), np.fmax
    else:
        fold, skipping_nan = Fold(np.minimum, most, values.dtype), np.fmin  # type: ignore[assignment]
    if step.nan == "omit" and not values.is_finite:
        fold = fold._replace(combine=skipping_nan, neutral=math.nan)
    if not layer.alpha:
        return fold, values

    def reverse_for_min(alpha: Array) -> Array:
        # The most opaque pixel gives the alpha, also where the least gives the colour.
        return alpha if step.method == "max" else ~alpha if values.is_whole else -alpha

    def lift(block: Array) -> list[Array]:
        *colours, alpha = planes(block)
        visible = alpha > 0
        return [*(np.where(visible, c, fold.neutral) for c in colours), reverse_for_min(alpha)]

    def lower(layers: list[Array], patch: Patch) -> Array:
        alpha = reverse_for_min(layers[-1])
        colours = [np.where(alpha > 0, colour, 0) for colour in layers[:-1]]
        return interleave([*colours, alpha], values.dtype)

    return fold._replace(lift=lift, lower=lower), values


def _total(step: Pool, layer: Layer, values: Values) -> tuple[Fold, Values]:
    gain = Gain(layer.rows.size * layer.columns.size)
    total = values.weighted(gain)
    result = values.as_real(values.low, values.high) if step.method == "avg" else total
    if layer.alpha:
        return _total_by_coverage(step, values, result)
    if not total.is_whole:
        dtype = FLOAT64 if gain.positive > _LONG_SUM else total.dtype
    else:
        # An average of 64-bit samples is rounded anyway; it must not be refused for their sum.
        dtype = FLOAT64 if total.may_overflow and step.method == "avg" else total.dtype
    fold = Fold(np.add, 0, dtype)
    if step.nan == "omit" and not values.is_finite:
        return _total_without_nan(step, fold, result), result

    def checked(block: Array) -> list[Array]:
        check_no_overflow(block, gain)
        return [block]

    def average(layers: list[Array], patch: Patch) -> Array:
        exact = exact_float(total.magnitude) == result.dtype or dtype == result.dtype
        sums = compact(layers[0])
        means = np.divide(sums, patch.area, dtype=result.dtype if exact else FLOAT64)
        if patch.touches_padding:
            rows, columns = (run.counts(with_padding=step.count_padding) for run in patch)
            short, narrow = rows < patch.rows.axis.size, columns < patch.columns.axis.size
            means[short] = sums[short] / np.multiply.outer(rows[short], columns)[:, :, None]
            means[:, narrow] = (
                sums[:, narrow] / np.multiply.outer(rows, columns[narrow])[:, :, None]
            )
        return compact(means, result.dtype)

    if step.method == "avg":
        return fold._replace(lower=average), result
    fold = fold._replace(lower=lambda layers, patch: layers[0].astype(result.dtype, copy=False))
    return fold._replace(lift=checked) if total.may_overflow else fold, result


def _total_without_nan(step: Pool, fold: Fold, result: Values) -> Fold:
    def lift(block: Array) -> list[Array]:
        block = compact(block)
        present = ~np.isnan(block)
        return [np.where(present, block, 0), present]

    def lower(layers: list[Array], patch: Patch) -> Array:
        sums, present = map(compact, layers)
        if step.method == "avg":
            padding = patch.counts(with_padding=step.count_padding) - patch.counts()
            sums = sums / (present + np.asarray(padding, present.dtype))
        return compact(np.where(present > 0, sums, math.nan), result.dtype)

    return fold._replace(lift=lift, lower=lower)


def _total_by_coverage(step: Pool, values: Values, plain: Values) -> tuple[Fold, Values]:
    """Each pixel's colour weighs as much as its alpha; the alpha itself is averaged."""
    result = plain.as_real(plain.low, plain.high)
    result = result._replace(dtype=np.result_type(result.dtype, plain.dtype))

    def lift(block: Array) -> list[Array]:
        *colours, alpha = planes(block, FLOAT64)
        if values.is_finite:
            return [*(colour * alpha for colour in colours), alpha]
        if step.nan == "omit":
            alpha = np.where(np.isnan(block).any(axis=2, keepdims=True), 0, alpha)
        return [*(np.where(alpha > 0, colour * alpha, 0) for colour in colours), alpha]

    def lower(layers: list[Array], patch: Patch) -> Array:
        *colours, coverage = layers
        real = patch.counts()
        terms = patch.counts(with_padding=step.count_padding) if step.method == "avg" else 1
        divisor = np.where(coverage > 0, coverage * terms, 1)
        return interleave([*(c * real / divisor for c in colours), coverage / real], result.dtype)

    return Fold(np.add, 0, FLOAT64, lift, lower), result


_FOLDS = {"max": _extreme, "min": _extreme, "avg": _total, "sum": _total}
