"""Where a max or min pool found each of its results."""

import numpy as np

from poolconv.engine.validity import Validity
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.image.arrays import Array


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
