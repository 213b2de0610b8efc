"""What a step read to make one sample, from which it explains that sample."""

from typing import NamedTuple

import numpy as np

from poolconv.image.arrays import Array


class Census(NamedTuple):
    """Of the samples in a window that are neither padding nor missing."""

    numbers: int = 0
    nans: int = 0
    total: float = 0  # Of the numbers.

    def plus(self, samples: Array) -> "Census":
        numbers = samples[samples == samples]
        nans, total = samples.size - numbers.size, float(numbers.sum(dtype=float))
        return Census(self.numbers + numbers.size, self.nans + nans, self.total + total)


class Window(NamedTuple):
    """What a step read to make one sample. Of a whole large image, the arrays hold a corner."""

    rows: range  # Positions in the step's input; those outside it are padding.
    columns: range
    samples: Array  # (rows, columns, channels): the sample's channel, or all that are mixed.
    real: Array  # (rows, columns): true where a pixel stands, false on padding.
    missing: Array | None  # Like the samples, if some can be.
    padding: int  # Its places on padding, without the overhang of `ceil`.
    winner: tuple[int, int] | None  # The row and column of the pixel that a max or min picked.
    channel: int
    channels: int  # Of the step's output.
    value: np.generic
    census: Census
