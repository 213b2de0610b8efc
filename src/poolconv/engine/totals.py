"""Sum and average pooling."""

import math

import numpy as np

from poolconv.engine.blocks import compact, interleave, planes
from poolconv.engine.folds import Fold
from poolconv.engine.values import (
    FLOAT32,
    FLOAT64,
    Array,
    Gain,
    Values,
    check_no_overflow,
    exact_float,
)
from poolconv.engine.windows import Patch
from poolconv.planning import Layer
from poolconv.steps import Pool

_LONG_SUM = 1024  # Beyond this many terms, float32 would lose digits that it can show.


def total(step: Pool, layer: Layer, values: Values) -> tuple[Fold, Values]:
    gain, averages = Gain(layer.rows.size * layer.columns.size), step.method == "avg"
    sums = values.weighted(gain)
    result = values.as_real(values.low, values.high) if averages else sums
    if layer.alpha:
        return _by_coverage(step, values, result)
    # An average is rounded anyway, so it is not refused for a sum beyond 64 bits.
    wide = (sums.may_overflow and averages) if sums.is_whole else gain.positive > _LONG_SUM
    fold = Fold(np.add, 0, FLOAT64 if wide else sums.dtype)
    if step.nan == "omit" and not values.is_finite:
        return _without_nan(step, fold, result), result
    return _average(step, fold, sums, result) if averages else _sum(fold, gain, result), result


def _sum(fold: Fold, gain: Gain, result: Values) -> Fold:
    def lift(block: Array) -> list[Array]:
        if result.may_overflow:
            check_no_overflow(block, gain)
        return [block]

    def lower(layers: list[Array], patch: Patch) -> Array:
        return layers[0].astype(result.dtype, copy=False)

    return fold._replace(lift=lift, lower=lower)


def _average(step: Pool, fold: Fold, sums: Values, result: Values) -> Fold:
    holds_sums = result.dtype == fold.dtype or exact_float(sums.magnitude) is FLOAT32
    work = result.dtype if holds_sums else FLOAT64

    def lower(layers: list[Array], patch: Patch) -> Array:
        block = compact(layers[0])
        means = np.divide(block, patch.area, dtype=work)
        if patch.touches_padding:  # Only the edges have fewer terms, so only they are redone.
            rows, columns = (run.counts(with_padding=step.count_padding) for run in patch)
            short, narrow = rows < patch.rows.axis.size, columns < patch.columns.axis.size
            means[short] = block[short] / np.outer(rows[short], columns)[:, :, None]
            means[:, narrow] = block[:, narrow] / np.outer(rows, columns[narrow])[:, :, None]
        return compact(means, result.dtype)

    return fold._replace(lower=lower)


def _without_nan(step: Pool, fold: Fold, result: Values) -> Fold:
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


def _by_coverage(step: Pool, values: Values, plain: Values) -> tuple[Fold, Values]:
    """Each pixel's colour weighs as much as its alpha; the alpha itself is averaged."""
    result = plain.with_alpha()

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
