"""How far a number that was written in decimals may lie from the value that it stands for."""

import numpy as np

from poolconv.image.arrays import Array
from poolconv.image.grids import Grid

_MOST_PLACES = 400  # Beyond any float.


def places_shown(grid: Grid) -> Array:
    """For each cell, the decimal places to which it was rounded.

    A whole number among decimals has only dropped its zeros: 4 beside 3.25 is 4.00.
    """
    places = np.empty((len(grid.rows), grid.width), np.int16)
    figures = np.empty_like(places)
    is_bare = np.empty(places.shape, bool)
    for index, row in enumerate(grid.rows):
        places[index], figures[index], is_bare[index] = zip(*map(_measure, row.cells), strict=True)
    decimals = ~is_bare & (places < _MOST_PLACES)
    if not decimals.any():
        return np.full_like(places, _MOST_PLACES)
    # The others show either a fixed number of places, or of significant figures.
    implied = np.minimum(places[decimals].max(), figures[decimals].max() - figures).clip(min=0)
    return np.where(is_bare, implied, places)


def half_unit(places: Array) -> Array:
    half: Array = 0.5 * 10.0 ** -places.astype(float)
    return half


def _measure(cell: str) -> tuple[int, int, bool]:
    """Its places, its significant figures, and whether it is digits alone."""
    mantissa, _, exponent = cell.lower().lstrip("+-").partition("e")
    whole, _, fraction = mantissa.partition(".")
    if "/" in cell or not (whole + fraction).isdecimal():  # A fraction, NaN or infinity is exact.
        return _MOST_PLACES, 0, False
    places = max(min(len(fraction) - float(exponent or 0), _MOST_PLACES), -_MOST_PLACES)
    figures = min(len((whole + fraction).lstrip("0")), _MOST_PLACES)
    return int(places), figures, not (fraction or exponent)
