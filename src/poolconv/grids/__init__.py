"""Rows of numbers as people type, paste or export them. Ambiguous text is refused.

`grid.split_grid` shows the whole way from text to rows. Nothing here needs NumPy.
"""

from poolconv.grids.grid import Grid, Row, split_grid
from poolconv.grids.lines import decode, parse_number

__all__ = ["Grid", "Row", "decode", "parse_number", "split_grid"]
