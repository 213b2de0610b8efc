"""Where a max or min pool found each of its results."""

import numpy as np

from poolconv.engine.windows import Patch
from poolconv.image.arrays import Array


def winning_taps(block: Array, patch: Patch, pooled: Array, alpha: bool) -> tuple[Array, Array]:
    """For each pooled sample, the row and column, in its window, of the first pixel to equal it."""
    eligible = np.ones(block.shape, bool)
    if alpha:
        eligible[:, :, :-1] = block[:, :, -1:] > 0
    windows, results = patch.windows(patch.pad(block)), pooled[:, :, None, None]
    equal = (windows == results) | (np.isnan(windows) & np.isnan(results))
    real = patch.windows(patch.pad(np.ones(block.shape, bool)))
    score = real.astype(np.uint8) + (equal & patch.windows(patch.pad(eligible)))
    first = score.reshape(*patch.size, patch.area, -1).argmax(axis=2)
    rows, columns = np.divmod(first, patch.columns.axis.size)
    return rows, columns
