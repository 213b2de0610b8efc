"""The pooling methods: each chooses its types once and returns the work for a tile."""

from poolconv.engine.pool.extremes import extreme
from poolconv.engine.pool.median import median
from poolconv.engine.pool.mode import mode
from poolconv.engine.pool.totals import total

METHODS = {
    "max": extreme,
    "min": extreme,
    "avg": total,
    "sum": total,
    "median": median,
    "mode": mode,
}
