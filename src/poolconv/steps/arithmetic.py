"""One output cell's sum, as a step sets it out for the views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np

    from poolconv.image.arrays import Array


class Window(NamedTuple):
    """What a step read to make one sample."""

    rows: range  # Positions in the step's input; those outside it are padding.
    columns: range
    samples: Array  # (rows, columns, channels): the sample's channel, or all that are mixed.
    real: Array  # (rows, columns): true where a pixel stands, false on padding.
    missing: Array | None  # Like the samples, if some can be.
    places: int  # Padding included, but not the overhang of `ceil`.
    winner: tuple[int, int] | None  # The row and column of the pixel that a max or min picked.
    channel: int
    channels: int  # Of the step's output.
    value: np.generic


class Arithmetic(NamedTuple):
    lines: Sequence[str]
    weights: Array | None = None  # In the shape of the window's samples.
    products: Array | None = None
    divisor: int = 1  # Of the weights.
