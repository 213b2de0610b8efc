"""A kernel for each channel. BLAS has no matrix to multiply there, so `einsum` forms the sums."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from poolconv.engine.blocks import compact, copy_pixels
from poolconv.engine.windows import Patch
from poolconv.image.arrays import Array, DType

_RUN = 1024  # Samples in the innermost loop: enough to hide its start, and the weights stay cached.
_LONG_PIXEL = 64  # With this many channels, a loop over one pixel beats gathering strided ones.


class Depthwise:
    """The weights are repeated along a run of pixels, which one loop then covers."""

    def __init__(self, weights: Array, groups: int, stride: int, dtype: DType) -> None:
        channels = len(weights)
        self.multiplier = channels // groups
        self.gathers = stride > 1 and channels < _LONG_PIXEL
        self.pixels = max(_RUN // channels, 1) if stride == 1 or self.gathers else 1
        self.weights = np.tile(weights[:, 0].transpose(1, 2, 0).astype(dtype, "C"), self.pixels)

    def __call__(self, padded: Array, patch: Patch) -> Array:
        padded = compact(padded, self.weights.dtype)
        if self.multiplier > 1:
            padded = padded.repeat(self.multiplier, axis=2)
        windows = _gathered_windows(padded, patch) if self.gathers else patch.windows(padded)
        taps = windows.transpose(0, 2, 3, 1, 4)
        (height, width), channels = patch.size, padded.shape[2]
        result = np.empty((height, width, channels), padded.dtype)
        rest = width % self.pixels
        for part, pixels in (slice(width - rest), self.pixels), (slice(width - rest, width), rest):
            if (out := result[:, part]).size:
                run = pixels * channels
                samples = taps[:, :, :, part].reshape(*taps.shape[:3], -1, run)
                weights = self.weights[:, :, :run]
                np.einsum("yijrs,ijs->yrs", samples, weights, out=out.reshape(height, -1, run))
        return result


def _gathered_windows(padded: Array, patch: Patch) -> Array:
    """As `Patch.windows`, but each tap's pixels lie side by side, whatever the stride."""
    rows, columns = patch.rows.axis, patch.columns.axis
    stack = np.empty((len(padded), columns.size, patch.size[1], padded.shape[2]), padded.dtype)
    for column in range(columns.size):
        copy_pixels(stack[:, column], padded[:, patch.columns.tap(column)])
    down, tap, across, channel = stack.strides
    shape = *patch.size, rows.size, columns.size, padded.shape[2]
    strides = down * rows.stride, across, down * rows.dilation, tap, channel
    return as_strided(stack, shape, strides, writeable=False)
