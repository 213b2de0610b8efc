"""Max and min pooling."""

import math

import numpy as np

from poolconv.engine.blocks import interleave, planes
from poolconv.engine.folds import Fold
from poolconv.engine.pool.pooling import Pooling
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.image.arrays import Array, limits


def extreme(pooling: Pooling, values: Values) -> tuple[Fold, Values]:
    least, most = limits(values.dtype)
    is_max = pooling.method == "max"
    if pooling.omit_nan and not values.is_finite:
        fold = Fold(np.fmax if is_max else np.fmin, math.nan, values.dtype)
    else:
        fold = Fold(np.maximum if is_max else np.minimum, least if is_max else most, values.dtype)
    if not values.alpha:
        return fold, values

    def reverse_for_min(alpha: Array) -> Array:
        # The most opaque pixel gives the alpha, also where the least gives the colour.
        if is_max:
            return alpha
        return ~alpha if values.is_whole else -alpha

    def terms(block: Array) -> list[Array]:
        *colours, alpha = planes(block)
        visible = alpha > 0
        return [*(np.where(visible, c, fold.neutral) for c in colours), reverse_for_min(alpha)]

    def finish(folded: list[Array], patch: Patch) -> Array:
        alpha = reverse_for_min(folded[-1])
        colours = [np.where(alpha > 0, colour, 0) for colour in folded[:-1]]
        return interleave([*colours, alpha], values.dtype)

    return fold._replace(terms=terms, finish=finish), values
