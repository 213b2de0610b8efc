"""Correlation as a sum of shifted copies of a block: the fastest way for a few weights."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from poolconv.engine.blocks import MANY_CHANNELS, compact
from poolconv.engine.windows import Patch
from poolconv.image.arrays import Array

_WIDE_STRIDE = 4


class Taps:
    """Taps of equal weight are added first and multiplied once; weights of 0 are skipped."""

    def __init__(self, weights: Array) -> None:
        groups = defaultdict(list)
        for (row, column), weight in np.ndenumerate(weights):
            if weight:
                groups[abs(weight.item())].append((weight < 0, row, column))
        # Ones go last, as they need no array of their own; a positive tap starts each group.
        ordered = sorted(groups.items(), key=lambda group: group[0] == 1)
        self.groups = [(weight, sorted(taps)) for weight, taps in ordered] or [(0, [(False, 0, 0)])]
        self.passes = sum(len(taps) + (weight != 1) for weight, taps in self.groups) - 1

    def __call__(self, padded: Array, patch: Patch) -> Array:
        rows, (axis, outputs) = patch
        if padded.shape[2] >= MANY_CHANNELS:
            return self._sum(padded, patch)
        if axis.stride > _WIDE_STRIDE:
            return self._sum(padded, patch, gather=True)
        # Summing every column and keeping some beats stepping between narrow pixels.
        every = patch.columns._replace(
            axis=axis._replace(stride=1), outputs=range((len(outputs) - 1) * axis.stride + 1)
        )
        return self._sum(padded, Patch(rows, every))[:, :: axis.stride]

    def _sum(self, padded: Array, patch: Patch, *, gather: bool = False) -> Array:
        def shifted(row: int, column: int) -> Array:
            view = padded[patch.rows.tap(row), patch.columns.tap(column)]
            return compact(view) if gather else view

        total = None
        for weight, taps in self.groups:
            terms = ((negative, shifted(row, column)) for negative, row, column in taps)
            if weight == 1 and total is not None:
                _accumulate(total, terms)
                continue
            negative, group = _signed_sum(terms, weight)
            if total is None:
                total = np.negative(group, out=group) if negative else group
            else:
                _accumulate(total, iter([(negative, group)]))
        assert total is not None
        return total


def _signed_sum(terms: Iterator[tuple[bool, Array]], weight: float) -> tuple[bool, Array]:
    """A new array: `weight` times the terms' sum, with signs relative to the first term's."""
    negative, first = next(terms)
    second = next(terms, None)
    if second is None:
        return negative, first * weight
    total = first + second[1] if second[0] == negative else first - second[1]
    _accumulate(total, ((sign != negative, term) for sign, term in terms))
    if weight != 1:
        total *= weight
    return negative, total


def _accumulate(total: Array, terms: Iterator[tuple[bool, Array]]) -> None:
    for negative, term in terms:
        (np.subtract if negative else np.add)(total, term, out=total)
