"""What a pooling method is told."""

from typing import NamedTuple

from poolconv.geometry import Axis


class Pooling(NamedTuple):
    method: str
    rows: Axis
    columns: Axis
    is_full: bool  # Whether every place of a window holds a pixel, on an image of any size.
    count_padding: bool
    omit_nan: bool

    @property
    def area(self) -> int:
        return self.rows.size * self.columns.size

    @property
    def is_global(self) -> bool:
        return self.rows.covers_all and self.columns.covers_all
