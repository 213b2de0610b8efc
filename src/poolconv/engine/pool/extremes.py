"""Max and min pooling."""

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.folds import Fold, Term
from poolconv.engine.pool.pooling import Pooling
from poolconv.engine.validity import Validity, all_count, conclude
from poolconv.engine.values import Values
from poolconv.engine.windows import Operation, Patch
from poolconv.image.arrays import Array, limits


def extreme(pooling: Pooling, values: Values) -> Operation:
    least, most = limits(values.dtype)
    combine, neutral = (np.maximum, least) if pooling.method == "max" else (np.minimum, most)
    if all_count(values, pooling.omit_nan):
        fold = Fold.of_samples(combine, neutral, values.dtype)
        return fold.operation(values, values.dtype)

    def terms(block: Array) -> dict[str, Term]:
        validity = Validity.of(block, values, pooling.omit_nan)
        found = {"best": Term(validity.filled(neutral), combine, neutral, values.dtype)}
        if values.alpha:  # The most opaque pixel gives it, also where the least gives the colour.
            found["alpha"] = Term(
                validity.filled(least)[:, :, -1:], np.maximum, least, values.dtype
            )
        if validity.present is not None:
            found["present"] = Term.any_of(validity.present)
        if validity.counted is not None and validity.counted is not validity.present:
            found["counted"] = Term.any_of(validity.counted)
        return found

    def finish(folded: dict[str, Array], patch: Patch) -> Array:
        best = compact(folded["best"])
        if values.alpha:
            best = np.concatenate([best[:, :, :-1], folded["alpha"]], axis=2)
        return conclude(best, values, folded.get("counted"), folded.get("present"))

    return Fold(terms, finish).operation(values, values.dtype)
