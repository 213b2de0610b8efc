"""From a snapshot's values to shades that can be looked at."""

import numpy as np

from poolconv.image.arrays import Array
from poolconv.pipeline.snapshots import Snapshot

_FEW_SAMPLES = 5000


def to_rgb(shown: Snapshot, channel: int | None = None) -> tuple[Array, str]:
    """8-bit RGB of the picture or of one channel, and how it was mapped, if it was."""
    colours = shown.samples[:, :, : shown.shape.channels - (shown.alpha is not None)]
    values = (colours if channel is None else colours[:, :, channel, None]).astype(float)
    if shown.white and ((values < 0) | (values > shown.white)).mean() < 0.05:
        shades, note = values / shown.white, ""
    else:
        shades, note = _stretched(values)
    shades = np.nan_to_num(shades).clip(0, 1)
    if shown.alpha:
        cover = np.nan_to_num(shown.samples[:, :, -1:] / shown.alpha).clip(0, 1)
        shades = shades * cover + 0.85 * (1 - cover)
    rgb = np.broadcast_to(np.rint(255 * shades).astype(np.uint8), (*shades.shape[:2], 3))
    return np.ascontiguousarray(rgb), note


def _stretched(values: Array) -> tuple[Array, str]:
    """Shades from 0 to 1 for values with no white of their own, and what they stand for."""
    finite = np.append(values[np.isfinite(values)], 0)
    outliers = 0.002 * (finite.size > _FEW_SAMPLES)  # A few extremes would leave the rest flat.
    least, most = np.quantile(finite, (outliers, 1 - outliers))
    peak = max(-least, most) or np.abs(finite).max() or 1
    if least < 0:
        return 0.5 + values / (2 * peak), f"grey is 0, white is {peak:.4g}"
    return values / peak, f"black is 0, white is {peak:.4g}"
