"""Sum and average pooling."""

import math

import numpy as np

from poolconv.engine.blocks import compact, interleave, planes
from poolconv.engine.folds import Fold
from poolconv.engine.pool.pooling import Pooling
from poolconv.engine.values import Gain, Values, check_no_overflow, exact_float
from poolconv.engine.windows import Patch
from poolconv.image.arrays import FLOAT32, FLOAT64, Array

_LONG_SUM = 1024  # Beyond this many terms, float32 would lose digits that it can show.


def total(pooling: Pooling, values: Values) -> tuple[Fold, Values]:
    gain, averages = Gain(pooling.area), pooling.method == "avg"
    sums = values.weighted(gain)
    result = values.as_real(values.low, values.high) if averages else sums
    if values.alpha:
        return _by_coverage(pooling, values, result)
    # An average is rounded anyway, so it is not refused for a sum beyond 64 bits.
    wide = (sums.may_overflow and averages) if sums.is_whole else gain.positive > _LONG_SUM
    fold = Fold(np.add, 0, FLOAT64 if wide else sums.dtype)
    if pooling.omit_nan and not values.is_finite:
        return _without_nan(pooling, fold, result), result
    return _average(pooling, fold, sums, result) if averages else _sum(fold, gain, result), result


def _sum(fold: Fold, gain: Gain, result: Values) -> Fold:
    def terms(block: Array) -> list[Array]:
        if result.may_overflow:
            check_no_overflow(block, gain)
        return [block]

    def finish(folded: list[Array], patch: Patch) -> Array:
        return folded[0].astype(result.dtype, copy=False)

    return fold._replace(terms=terms, finish=finish)


def _average(pooling: Pooling, fold: Fold, sums: Values, result: Values) -> Fold:
    holds_sums = result.dtype == fold.dtype or exact_float(sums.magnitude) is FLOAT32
    work = result.dtype if holds_sums else FLOAT64

    def finish(folded: list[Array], patch: Patch) -> Array:
        block = compact(folded[0])
        means = np.divide(block, patch.area, dtype=work)
        if patch.touches_padding:  # Only the edges have fewer terms, so only they are redone.
            rows, columns = (sweep.counts(with_padding=pooling.count_padding) for sweep in patch)
            short, narrow = rows < patch.rows.axis.size, columns < patch.columns.axis.size
            means[short] = block[short] / np.outer(rows[short], columns)[:, :, None]
            means[:, narrow] = block[:, narrow] / np.outer(rows, columns[narrow])[:, :, None]
        return compact(means, result.dtype)

    return fold._replace(finish=finish)


def _without_nan(pooling: Pooling, fold: Fold, result: Values) -> Fold:
    def terms(block: Array) -> list[Array]:
        block = compact(block)
        present = ~np.isnan(block)
        return [np.where(present, block, 0), present]

    def finish(folded: list[Array], patch: Patch) -> Array:
        sums, present = map(compact, folded)
        if pooling.method == "avg":
            padding = patch.counts(with_padding=pooling.count_padding) - patch.counts()
            sums = sums / (present + np.asarray(padding, present.dtype))
        return compact(np.where(present > 0, sums, math.nan), result.dtype)

    return fold._replace(terms=terms, finish=finish)


def _by_coverage(pooling: Pooling, values: Values, plain: Values) -> tuple[Fold, Values]:
    """Each pixel's colour weighs as much as its alpha; the alpha itself is averaged."""
    result = plain.with_alpha()

    def terms(block: Array) -> list[Array]:
        *colours, alpha = planes(block, FLOAT64)
        if values.is_finite:
            return [*(colour * alpha for colour in colours), alpha]
        if pooling.omit_nan:
            alpha = np.where(np.isnan(block).any(axis=2, keepdims=True), 0, alpha)
        return [*(np.where(alpha > 0, colour * alpha, 0) for colour in colours), alpha]

    def finish(folded: list[Array], patch: Patch) -> Array:
        *colours, coverage = folded
        real = patch.counts()
        terms = patch.counts(with_padding=pooling.count_padding) if pooling.method == "avg" else 1
        divisor = np.where(coverage > 0, coverage * terms, 1)
        return interleave([*(c * real / divisor for c in colours), coverage / real], result.dtype)

    return Fold(np.add, 0, FLOAT64, terms, finish), result
