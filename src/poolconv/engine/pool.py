"""The pooling methods: each chooses its types once and returns the work for a tile."""

from poolconv.engine.extremes import extreme
from poolconv.engine.folds import Fold
from poolconv.engine.totals import total
from poolconv.engine.values import Values
from poolconv.engine.windows import Operation
from poolconv.planning import Layer
from poolconv.steps import Pool

_FOLDS = {"max": extreme, "min": extreme, "avg": total, "sum": total}


def prepare(step: Pool, layer: Layer, values: Values) -> tuple[Operation, Fold | None]:
    """The operation, and its fold if a window can be put together from parts."""
    if step.method not in _FOLDS:
        from poolconv.engine import ranks

        return ranks.METHODS[step.method](step, layer, values), None
    fold, result = _FOLDS[step.method](step, layer, values)
    return Operation(fold.over_windows, result, fold.dtype.itemsize), fold
