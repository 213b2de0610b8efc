"""An image at some point of the steps, small enough to look at, with what happens to it marked."""

from typing import NamedTuple

import numpy as np

from poolconv.engine.pool.winners import winning_taps
from poolconv.engine.windows import Patch, Sweep
from poolconv.geometry import Loss, Region, Shape
from poolconv.image.arrays import Array
from poolconv.pipeline.computation import Computation
from poolconv.planning.plan import Layer, plan
from poolconv.steps import Pool

_MOST_WINNER_SAMPLES = 1 << 22


class Snapshot(NamedTuple):
    shape: Shape
    samples: Array  # Averaged over squares of `shrink` pixels.
    shrink: int
    layer: Layer | None  # The step that reads it next.
    region_read: Region | None  # For the original, through all steps; else, by the next.
    winners: Array | None  # For each sample, whether the next step, a max or min, picks it.
    alpha: float | None  # The value of opaque, if the last channel is alpha.
    white: float | None  # If the values are still those of a picture.
    is_maps: bool  # Whether the channels are features, not colours.

    @property
    def unread(self) -> Array:
        """For each sample, whether it is, or holds, a dropped pixel."""
        if self.region_read is None:
            return np.zeros(self.samples.shape[:2], bool)
        rows = self._unread_along(self.region_read.rows, self.shape.height)
        columns = self._unread_along(self.region_read.columns, self.shape.width)
        unread: Array = rows[:, None] | columns
        return unread

    @property
    def loss(self) -> Loss:
        return self.region_read.loss if self.region_read else Loss()

    def _unread_along(self, read: int, length: int) -> Array:
        packed = np.frombuffer(read.to_bytes(-(-length // 8), "little"), np.uint8)
        unread = np.unpackbits(packed, count=length, bitorder="little") == 0
        return np.logical_or.reduceat(unread, range(0, length, self.shrink))


def snapshot(frame: Computation, steps: int, room: tuple[int, int]) -> Snapshot:
    """The first frame after that many steps, within `room` rows and columns."""
    before = frame.plan.first(steps)
    shape, layer = before.output, next(iter(frame.plan.layers[steps:]), None)
    mixed = before.mixes_channels
    has_alpha = frame.header.alpha and not mixed
    shrink = max(-(-shape.height // room[0]), -(-shape.width // room[1]))
    if shrink > 1:
        squares = Pool(
            "avg", (min(shrink, shape.height), min(shrink, shape.width)), ceil=True, nan="omit"
        )
        before = plan(
            before.input,
            [*before.steps, squares],
            alpha=any(one.alpha for one in frame.plan.layers),
            max_pixels=1 << 62,
        )
    samples = frame.with_plan(before).array()

    region_read = (layer.region_read if steps else frame.plan.region_read) if layer else None
    winners = _winners(frame, steps, samples) if shrink == 1 else None
    white = frame.header.white if frame.header.dtype.itemsize == 1 or shape.channels > 2 else None
    white = white if frame.header.dtype.kind == "u" and not mixed else None
    is_maps = mixed or shape.channels - has_alpha not in (1, 3)
    if type(samples) is not np.ndarray:
        samples = np.ma.filled(samples.astype(float), np.nan)
    alpha = frame.header.white if has_alpha else None
    return Snapshot(shape, samples, shrink, layer, region_read, winners, alpha, white, is_maps)


def _winners(frame: Computation, steps: int, samples: Array) -> Array | None:
    layer = next(iter(frame.plan.layers[steps:]), None)
    if not (layer and layer.step.picks_a_pixel):
        return None
    patch = Patch(*(Sweep(axis, range(axis.output)) for axis in (layer.rows, layer.columns)))
    if layer.output.pixels * layer.output.channels * patch.area > _MOST_WINNER_SAMPLES:
        return None
    pooled = frame.first(steps + 1).array()
    down, across = winning_taps(samples, patch, pooled, frame.first(steps).program.values)
    rows, columns, channels = np.indices(pooled.shape)
    rows = rows * layer.rows.stride - layer.rows.before + down * layer.rows.dilation
    columns = (
        columns * layer.columns.stride - layer.columns.before + across * layer.columns.dilation
    )
    winners = np.zeros(samples.shape, bool)
    winners[rows, columns, channels] = True
    return winners[:, :, : samples.shape[2] - layer.alpha]
