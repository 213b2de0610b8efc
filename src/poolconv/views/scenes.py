"""An image at some point of the steps, small enough to look at, with what happens to it marked."""

from typing import NamedTuple

import numpy as np

from poolconv.engine.values import Array
from poolconv.engine.windows import Patch, Run
from poolconv.engine.winners import winning_taps
from poolconv.geometry import Coverage, Shape
from poolconv.pipeline.parts import Part
from poolconv.planning import Layer, plan
from poolconv.steps import Pool
from poolconv.views import words

_FEW_SAMPLES = 5000
_MOST_WINNER_SAMPLES = 1 << 22


class Scene(NamedTuple):
    shape: Shape
    samples: Array  # Averaged over squares of `shrink` pixels.
    shrink: int
    layer: Layer | None  # The step that reads it next.
    coverage: Coverage | None  # For the original, through all steps; else, by the next.
    winners: Array | None  # For each sample, whether the next step, a max or min, picks it.
    alpha: float | None  # The value of opaque, if the last channel is alpha.
    white: float | None  # If the values are still those of a picture.
    is_maps: bool  # Whether the channels are features, not colours.

    @property
    def unread(self) -> Array:
        """For each sample, whether it is, or holds, a dropped pixel."""
        if self.coverage is None:
            return np.zeros(self.samples.shape[:2], bool)
        rows = self._unread_along(self.coverage.rows, self.shape.height)
        columns = self._unread_along(self.coverage.columns, self.shape.width)
        unread: Array = rows[:, None] | columns
        return unread

    def _unread_along(self, read: int, length: int) -> Array:
        packed = np.frombuffer(read.to_bytes(-(-length // 8), "little"), np.uint8)
        unread = np.unpackbits(packed, count=length, bitorder="little") == 0
        return np.logical_or.reduceat(unread, range(0, length, self.shrink))

    def to_rgb(self, channel: int | None = None) -> tuple[Array, str]:
        """8-bit RGB of the picture or of one channel, and how it was mapped, if it was."""
        colours = self.samples[:, :, : self.shape.channels - (self.alpha is not None)]
        values = (colours if channel is None else colours[:, :, channel, None]).astype(float)
        if self.white and ((values < 0) | (values > self.white)).mean() < 0.05:
            shades, note = values / self.white, ""
        else:
            shades, note = _stretched(values)
        shades = np.nan_to_num(shades).clip(0, 1)
        if self.alpha:
            cover = np.nan_to_num(self.samples[:, :, -1:] / self.alpha).clip(0, 1)
            shades = shades * cover + 0.85 * (1 - cover)
        rgb = np.broadcast_to(np.rint(255 * shades).astype(np.uint8), (*shades.shape[:2], 3))
        return np.ascontiguousarray(rgb), note

    @property
    def title(self) -> str:
        return f"{self.shape}" + f" (shown at 1/{self.shrink})" * (self.shrink > 1)

    @property
    def loss(self) -> str | None:
        return (
            words.loss(self.coverage.loss) if self.coverage and self.coverage.loss.pixels else None
        )


def _stretched(values: Array) -> tuple[Array, str]:
    """Shades from 0 to 1 for values with no white of their own, and what they stand for."""
    finite = np.append(values[np.isfinite(values)], 0)
    outliers = 0.002 * (finite.size > _FEW_SAMPLES)  # A few extremes would leave the rest flat.
    least, most = np.quantile(finite, (outliers, 1 - outliers))
    peak = max(-least, most) or np.abs(finite).max() or 1
    if least < 0:
        return 0.5 + values / (2 * peak), f"grey is 0, white is {peak:.4g}"
    return values / peak, f"black is 0, white is {peak:.4g}"


def scene(part: Part, steps: int, room: tuple[int, int]) -> Scene:
    """The first frame after that many steps, within `room` rows and columns."""
    before = part.plan.first(steps)
    shape, layer = before.output, next(iter(part.plan.layers[steps:]), None)
    mixed = before.mixes_channels
    has_alpha = part.picture.alpha and not mixed
    shrink = max(-(-shape.height // room[0]), -(-shape.width // room[1]))
    if shrink > 1:
        squares = Pool(
            "avg", (min(shrink, shape.height), min(shrink, shape.width)), ceil=True, nan="omit"
        )
        before = plan(before.input, [*before.steps, squares], alpha=part.alpha, max_pixels=1 << 62)
    samples = part.first_frame(before).array()[0]

    coverage = (layer.coverage if steps else part.plan.coverage) if layer else None
    winners = _winners(part, steps, samples) if shrink == 1 else None
    white = part.picture.white if part.picture.dtype.itemsize == 1 or shape.channels > 2 else None
    white = white if part.picture.dtype.kind == "u" and not mixed else None
    is_maps = mixed or shape.channels - has_alpha not in (1, 3)
    alpha = part.picture.white if has_alpha else None
    return Scene(shape, samples, shrink, layer, coverage, winners, alpha, white, is_maps)


def _winners(part: Part, steps: int, samples: Array) -> Array | None:
    layer = next(iter(part.plan.layers[steps:]), None)
    if not (layer and isinstance(layer.step, Pool) and layer.step.picks_a_pixel):
        return None
    patch = Patch(*(Run(axis, range(axis.output)) for axis in (layer.rows, layer.columns)))
    if layer.output.pixels * layer.output.channels * patch.area > _MOST_WINNER_SAMPLES:
        return None
    pooled = part.first_frame(part.plan.first(steps + 1)).array()[0]
    down, across = winning_taps(samples, patch, pooled, layer.alpha)
    rows, columns, channels = np.indices(pooled.shape)
    rows = rows * layer.rows.stride - layer.rows.before + down * layer.rows.dilation
    columns = (
        columns * layer.columns.stride - layer.columns.before + across * layer.columns.dilation
    )
    winners = np.zeros(samples.shape, bool)
    winners[rows, columns, channels] = True
    return winners[:, :, : samples.shape[2] - layer.alpha]
