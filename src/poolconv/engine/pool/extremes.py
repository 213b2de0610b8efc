"""Max and min pooling, and where each result was found."""

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.folds import Fold, Term
from poolconv.engine.operation import Operation
from poolconv.engine.pool import Pooling
from poolconv.engine.validity import Validity, all_count, conclude
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.image.arrays import Array, limits


def extreme(pooling: Pooling, values: Values) -> Operation:
    least, most = limits(values.dtype)
    combine, neutral = (np.maximum, least) if pooling.method == "max" else (np.minimum, most)
    if all_count(values, pooling.omit_nan):
        fold = Fold.of_samples(combine, neutral, values.dtype)
        return Operation.folding(fold, values, values.dtype)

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

    return Operation.folding(Fold(terms, finish), values, values.dtype)


def winning_taps(block: Array, patch: Patch, pooled: Array, values: Values) -> tuple[Array, Array]:
    """For each pooled sample, the row and column, in its window, of the first pixel to equal it."""
    samples, _, _, counted = Validity.of(block, values, omit_nan=False)
    windows, results = patch.windows(patch.pad(samples)), np.asarray(pooled)[:, :, None, None]
    equal = (windows == results) | (np.isnan(windows) & np.isnan(results))
    real = patch.windows(patch.pad(np.ones(block.shape, bool)))
    eligible = real if counted is None else patch.windows(patch.pad(counted))
    score = real.astype(np.uint8) + (equal & eligible)
    first = score.reshape(*patch.size, patch.area, -1).argmax(axis=2)
    rows, columns = np.divmod(first, patch.columns.axis.size)
    return rows, columns
