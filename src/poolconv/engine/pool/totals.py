"""Sum and average pooling."""

import math

import numpy as np

from poolconv.engine.blocks import compact, spread
from poolconv.engine.folds import Fold, Term
from poolconv.engine.operation import Operation
from poolconv.engine.pool import Pooling
from poolconv.engine.validity import Validity, all_count, conclude
from poolconv.engine.values import (
    INT64,
    Gain,
    Values,
    check_no_overflow,
    exact_float,
    halves,
    join_halves,
    without_overflow,
)
from poolconv.engine.windows import Patch, Sweep
from poolconv.geometry import Axis
from poolconv.image.arrays import FLOAT64, Array, DType
from poolconv.ratios import MAX_DIVISOR

_MOST_DEPTHS = 64  # The depths below this already have too large a common multiple.
_LONG_SUM = 1024  # Beyond this many terms, float32 would lose digits that it can show.


def total(pooling: Pooling, values: Values) -> Operation:
    totals = _Totals(pooling, values)
    operation = Operation.folding(Fold(totals.terms, totals.finish), totals.result, totals.work)
    if values.is_finite or values.missing:
        return operation

    def compute(block: Array, patch: Patch) -> Array:
        return without_overflow(lambda some: operation.compute(some, patch), block, totals.gain)

    return (
        operation._replace(compute=compute) if totals.averages and not values.alpha else operation
    )


class _Totals:
    """An average of whole numbers is a fraction: its sums go on as numerators, over `common`."""

    def __init__(self, pooling: Pooling, values: Values) -> None:
        self.pooling, self.values, self.averages = pooling, values, pooling.method == "avg"
        self.gain, self.is_plain = Gain(pooling.area), all_count(values, pooling.omit_nan)
        sums = values.weighted(self.gain)
        self.work, self.result, self.common = sums.dtype, sums, 1
        self.in_halves = sums.may_overflow and self.averages and not values.alpha
        self.guarded = sums.may_overflow and not (self.averages or values.alpha)
        is_long = pooling.area > _LONG_SUM or pooling.is_global or values.missing
        if values.alpha or (is_long and not sums.is_whole):
            self.work = FLOAT64
        if self.averages and values.can_defer(pooling.area):
            # Under alpha too, so that an opaque picture's means are as exact as without it.
            common = self._common_count() if self.is_plain or values.alpha else None
            common = common if common and values.can_defer(common) else None
            self.common = common or pooling.area
            low, high = values.low * self.common, values.high * self.common
            is_whole = self.is_plain and common is not None
            self.result = values.as_fraction(low, high, self.common, whole=is_whole)
        elif self.averages:
            self.result = values.as_real(values.low, values.high)
        if values.alpha:
            self.result = self.result.with_alpha()

    def _common_count(self) -> int | None:
        """A small multiple of every window's count, if there is one."""
        counts = (self._counts_along(axis) for axis in (self.pooling.rows, self.pooling.columns))
        depth = self.pooling.depth
        depths = range(1, min(depth, _MOST_DEPTHS) if self.pooling.rows.ceil else 1)
        common = math.prod(math.lcm(*some) for some in (*counts, {depth, *depths}))
        return common if common <= max(MAX_DIVISOR, self.pooling.area) else None

    def _counts_along(self, axis: Axis) -> set[int]:
        edge = min(-(-max(axis.span, axis.before, axis.after) // axis.stride) + 1, axis.output)
        ends = Sweep(axis, range(edge)), Sweep(axis, range(axis.output - edge, axis.output))
        counts = (end.counts(with_padding=self.pooling.count_padding) for end in ends)
        return {axis.size, *(count for some in counts for count in some.tolist())}

    def terms(self, block: Array) -> dict[str, Term]:
        found: dict[str, Term] = {}
        if not self.is_plain:
            block = self._weigh(Validity.of(block, self.values, self.pooling.omit_nan), found)
        if self.guarded:
            check_no_overflow(block, self.gain)
        if self.in_halves:
            high, low = halves(block)
            return found | {"high": Term.sum_of(high, INT64), "sums": Term.sum_of(low, INT64)}
        return found | {"sums": Term.sum_of(block, self.work)}

    def _weigh(self, validity: Validity, found: dict[str, Term]) -> Array:
        """The samples to add up. Each colour weighs as much as its alpha."""
        samples, count_type = validity.filled(0), np.min_scalar_type(self.pooling.area)
        if validity.usable is not None:
            found["usable"] = Term.sum_of(validity.usable, count_type)
        if validity.present is not None and validity.present is not validity.usable:
            found["present"] = Term.any_of(validity.present)
        if not self.values.alpha:
            return samples
        weights = alpha = compact(samples[:, :, -1:], FLOAT64)
        factors = spread(alpha, self.values.channels)
        if validity.usable is not None:
            weights = factors = factors * validity.usable
        found["weights"] = Term.sum_of(weights, FLOAT64)
        weighted: Array = factors * samples
        weighted[:, :, -1:] = alpha
        return weighted

    def finish(self, folded: dict[str, Array], patch: Patch) -> Array:
        sums = compact(folded["sums"])
        if self.in_halves:
            sums = join_halves(folded["high"], sums)
        if self.is_plain:
            return self._mean(sums, patch) if self.averages else compact(sums, self.result.dtype)
        usable = folded.get("usable")
        present = folded.get("present", usable) if self.values.missing else None
        pooled = self._weighted(sums, folded.get("weights"), usable, patch)
        return conclude(compact(pooled, self.result.dtype), self.result, usable, present)

    def _mean(self, sums: Array, patch: Patch) -> Array:
        means = self._share(sums, patch.area)
        if not patch.touches_padding:
            return means
        # Only the edges have fewer terms, so only they are redone.
        rows, columns = (sweep.counts(with_padding=self.pooling.count_padding) for sweep in patch)
        short, narrow = rows < patch.rows.axis.size, columns < patch.columns.axis.size
        edges = (
            self._share(sums[short], np.outer(rows[short], columns)[:, :, None]),
            self._share(sums[:, narrow], np.outer(rows, columns[narrow])[:, :, None]),
        )
        means = means.copy() if means is sums else means
        means[short], means[:, narrow] = edges
        return means

    def _share(self, sums: Array, counts: Array | int) -> Array:
        """The mean of that many terms, times `common`."""
        dtype = self.result.dtype
        if isinstance(counts, int) and counts == self.common:
            return compact(sums, dtype)
        if self.result.is_whole:
            return compact(compact(sums, dtype) * np.asarray(self.common // counts, dtype))
        if self.result.is_fraction:
            return np.asarray(np.multiply(sums, self.common, dtype=FLOAT64) / counts)
        return compact(np.divide(sums, counts, dtype=self._division_type(sums)), dtype)

    def _division_type(self, sums: Array) -> DType:
        is_narrow = sums.dtype == self.result.dtype and exact_float(self.pooling.area)
        return sums.dtype if is_narrow else FLOAT64

    def _weighted(
        self, sums: Array, weights: Array | None, usable: Array | None, patch: Patch
    ) -> Array:
        count = patch.counts() if usable is None else usable
        terms: Array | int = 1
        if self.averages:
            padding = patch.counts(with_padding=self.pooling.count_padding) - patch.counts()
            terms = count + np.asarray(padding) if self.pooling.count_padding else count
        if weights is None:
            return self._share(sums, terms) if self.averages else sums
        factor = np.multiply(count, self.common, dtype=FLOAT64)
        divisors = spread(np.where(weights > 0, weights * terms, 1), self.values.channels)
        pooled: Array = sums * factor / divisors
        pooled[:, :, -1:] = sums[:, :, -1:] * self.common / np.atleast_3d(count)[:, :, -1:]
        return pooled
