"""Rows of numbers as people type, paste or export them. Ambiguous text is refused.

`grid.split_grid` shows the whole way from text to rows. Nothing here needs NumPy.
"""

from poolconv.image.grids.grid import Grid, Row, split_grid
from poolconv.image.grids.lines import decode
from poolconv.image.grids.words import parse_number

__all__ = ["Grid", "Row", "decode", "parse_number", "split_grid"]
