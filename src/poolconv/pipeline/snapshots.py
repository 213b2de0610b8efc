"""An image at some point of the steps, small enough to look at, with what happens to it marked."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from poolconv.engine.pool.winners import winning_taps
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch, Sweep
from poolconv.geometry import Loss, Region, Shape
from poolconv.image.arrays import Array
from poolconv.pipeline.computation import Computation
from poolconv.pipeline.sampling import Sampler
from poolconv.pipeline.trip import watch
from poolconv.planning.plan import Layer

Room = Callable[[Shape], tuple[int, int]]  # The rows and columns of samples to keep of an image.

_MOST_WINNER_SAMPLES = 1 << 22


class Snapshot(NamedTuple):
    shape: Shape
    samples: Array  # Averaged over squares of `shrink` pixels. NaN where they are missing.
    shrink: int
    least: float  # Of the finite colours, before any averaging.
    most: float
    missing: Array | None  # For each sample, if the image has any that are.
    missing_count: int
    nan_count: int
    alpha: float | None  # The value of opaque, if the last channel is alpha.
    white: float | None = None  # If the values are still those of a picture.
    is_maps: bool = False  # Whether the channels are features, not colours.
    layer: Layer | None = None  # The step that reads it next.
    region_read: Region | None = None  # For the original, through all steps; else, by the next.
    winners: Array | None = None  # For each sample, whether the next step, a max or min, picks it.

    @property
    def colours(self) -> int:
        return self.shape.channels - (self.alpha is not None)

    @property
    def is_rgb(self) -> bool:
        return self.colours == 3 and not self.is_maps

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
    def unread_edges(self) -> Array:
        """The same, without the gaps between windows, which would cover a large picture."""
        top, left, bottom, right, _ = self.loss
        rows, columns = (
            slice(-(-first // self.shrink), (length - last) // self.shrink if last else None)
            for first, last, length in zip((top, left), (bottom, right), self.shape, strict=False)
        )
        unread = np.ones(self.samples.shape[:2], bool)
        unread[rows, columns] = False
        return unread

    @property
    def loss(self) -> Loss:
        return self.region_read.loss if self.region_read else Loss()

    def _unread_along(self, read: int, length: int) -> Array:
        packed = np.frombuffer(read.to_bytes(-(-length // 8), "little"), np.uint8)
        unread = np.unpackbits(packed, count=length, bitorder="little") == 0
        return np.logical_or.reduceat(unread, range(0, length, self.shrink))


def snapshots(frame: Computation, room: Room) -> list[Snapshot]:
    """Of the input and of each step's result."""
    return sampled(frame, [Sampler(shape, room(shape)) for shape in shapes_of(frame)])


def shapes_of(frame: Computation) -> list[Shape]:
    return [frame.plan.input, *(layer.output for layer in frame.plan.layers)]


def sampled(frame: Computation, samplers: Sequence[Sampler]) -> list[Snapshot]:
    """Take the frame past its samplers, and say what each has seen."""
    watch(frame, samplers)
    header, layers, result = frame.header, frame.plan.layers, []
    is_picture = header.dtype.kind == "u" and (header.dtype.itemsize == 1 or header.colours == 3)
    is_maps = header.format == "tiff" and header.colours > 1 and not header.rgb
    for steps, sampler in enumerate(samplers):
        shown = _seen(sampler)
        shown = shown._replace(
            white=header.white if is_picture else None,
            is_maps=is_maps or shown.colours not in (1, 3),
        )
        if steps < len(layers):
            layer = layers[steps]
            shown = shown._replace(
                layer=layer,
                region_read=layer.region_read if steps else frame.plan.region_read,
                winners=_winners(layer, sampler, samplers[steps + 1]),
            )
            is_picture &= not (layer.step.mixes_channels or layer.step.rescales)
            is_maps |= layer.step.mixes_channels
        result.append(shown)
    return result


def snapshot_of(array: Array, room: Room) -> Snapshot:
    """Of some values that are in memory, as (rows, columns, channels)."""
    shape, missing = Shape(*array.shape), type(array) is not np.ndarray
    sampler = Sampler(shape, room(shape))
    sampler(array, Values.of(array.dtype, shape.channels, alpha=False, opaque=1, missing=missing))
    return _seen(sampler)


def _seen(sampler: Sampler) -> Snapshot:
    likeness, missing = sampler.likeness(), None
    samples = np.asarray(likeness)
    if sampler.missing:
        missing = np.ma.getmaskarray(likeness)
        samples = np.where(missing, np.nan, samples)
    least, most = (sampler.least, sampler.most) if sampler.least <= sampler.most else (0, 0)
    alpha = sampler.values.opaque if sampler.values.alpha else None
    counts = sampler.missing, sampler.nans
    return Snapshot(sampler.shape, samples, sampler.shrink, least, most, missing, *counts, alpha)


def _winners(layer: Layer, before: Sampler, after: Sampler) -> Array | None:
    if not (layer.step.picks_a_pixel and before.shrink == after.shrink == 1):
        return None
    patch = Patch(*(Sweep(axis, range(axis.output)) for axis in (layer.rows, layer.columns)))
    if layer.output.pixels * layer.output.channels * patch.area > _MOST_WINNER_SAMPLES:
        return None
    pooled = after.likeness()
    down, across = winning_taps(before.tile(*patch.needs), patch, pooled, before.values)
    rows, columns, channels = np.indices(pooled.shape)
    rows = rows * layer.rows.stride - layer.rows.before + down * layer.rows.dilation
    columns = (
        columns * layer.columns.stride - layer.columns.before + across * layer.columns.dilation
    )
    won = ~np.ma.getmaskarray(pooled) if after.missing else np.ones(pooled.shape, bool)
    winners = np.zeros(layer.input, bool)
    winners[tuple(np.asarray(index)[won] for index in (rows, columns, channels))] = True
    return winners[:, :, : layer.input.channels - layer.alpha]
