"""Pooling. Each method chooses its types once, and returns the work for a tile."""

from importlib import import_module
from typing import NamedTuple

from poolconv.engine.operation import Operation
from poolconv.engine.values import Values
from poolconv.geometry import Axis

# Each method's module in this package, and its function there.
_METHODS = {
    "max": ("extremes", "extreme"),
    "min": ("extremes", "extreme"),
    "avg": ("totals", "total"),
    "sum": ("totals", "total"),
    "median": ("median", "median"),
    "mode": ("mode", "mode"),
}


class Pooling(NamedTuple):
    method: str
    rows: Axis
    columns: Axis
    depth: int  # Its blocks have a row of each of this many slices in turn; with `ceil`, or fewer.
    is_full: bool  # Whether every place of a window holds a pixel, on an image of any size.
    count_padding: bool
    omit_nan: bool

    @property
    def area(self) -> int:
        return self.depth * self.rows.size * self.columns.size

    @property
    def is_global(self) -> bool:
        return self.rows.covers_all and self.columns.covers_all

    def operation(self, values: Values) -> Operation:
        """Only the method that is used is imported."""
        module, function = _METHODS[self.method]
        make = getattr(import_module(f"{__name__}.{module}"), function)
        operation: Operation = make(self, values)
        return operation
