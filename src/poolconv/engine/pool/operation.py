"""The pooling methods: each chooses its types once and returns the work for a tile."""

from poolconv.engine.pool.extremes import extreme
from poolconv.engine.pool.pooling import Pooling
from poolconv.engine.pool.totals import total
from poolconv.engine.values import Values
from poolconv.engine.windows import Operation

_FOLDS = {"max": extreme, "min": extreme, "avg": total, "sum": total}


def pool(pooling: Pooling, values: Values) -> Operation:
    if pooling.method not in _FOLDS:
        from poolconv.engine.pool import ranks

        return ranks.METHODS[pooling.method](pooling, values)
    fold, result = _FOLDS[pooling.method](pooling, values)
    return Operation(fold.over_windows, result, fold.dtype.itemsize, fold)
