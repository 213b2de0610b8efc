"""Correlation by FFT, whose cost hardly grows with the kernel.

It leaves noise on every sum, exact zeros too. So it is only for sums that are then rounded to whole
numbers, by callers who allow for `ROUNDOFF`.
"""

from functools import lru_cache
from itertools import product

import numpy as np

from poolconv.engine.windows import Patch
from poolconv.geometry import Axis
from poolconv.image.arrays import Array

# Of the largest possible sum. An FFT of n samples errs by a few log2(n) x sqrt(n) x 2^-53 of it.
ROUNDOFF = 2.0**-32
LONGEST_SPAN = 1024  # Keeps n small enough for that.
_LEAST_SIDE = 256
_SPANS_IN_A_SIDE = 3  # A span of each piece goes to waste.


class Spectral:
    """A tile is cut into overlapping pieces, each as large as one FFT takes quickly."""

    def __init__(self, weights: Array, rows: Axis, columns: Axis) -> None:
        @lru_cache(maxsize=4)
        def spectrum(shape: tuple[int, int]) -> Array:
            spread = np.zeros(shape)
            spread[: rows.span : rows.dilation, : columns.span : columns.dilation] = weights
            return np.fft.rfft2(spread).conj()

        self._spans, self._spectrum = (rows.span, columns.span), spectrum

    def __call__(self, padded: Array, patch: Patch) -> Array:
        (height, width, channels), (down, across) = padded.shape, self._spans
        shape = _side(height, down), _side(width, across)
        rows, columns = shape[0] - down + 1, shape[1] - across + 1
        sums = np.empty((height - down + 1, width - across + 1, channels))
        starts = range(0, len(sums), rows), range(0, sums.shape[1], columns), range(channels)
        for top, left, channel in product(*starts):
            out = sums[top : top + rows, left : left + columns, channel]
            piece = padded[top : top + shape[0], left : left + shape[1], channel]
            samples = np.zeros(shape)  # NumPy's own padding would cost it its vector code.
            samples[: len(piece), : piece.shape[1]] = piece
            spectrum = np.fft.rfft2(samples)
            spectrum *= self._spectrum(shape)
            by_row = np.fft.ifft(spectrum, axis=0, out=spectrum)[: len(out)]
            out[...] = np.fft.irfft(by_row, shape[1])[:, : out.shape[1]]
        return sums[:: patch.rows.axis.stride, :: patch.columns.axis.stride]


def _side(length: int, span: int) -> int:
    """Of the fewest equal pieces that cover the length, rounded up to a size with small factors."""
    outputs = length - span + 1
    pieces = -(-outputs // (max(_LEAST_SIDE, _SPANS_IN_A_SIDE * span) - span + 1))
    needed = -(-outputs // pieces) + span - 1
    return min(odd << (-(-needed // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15))
