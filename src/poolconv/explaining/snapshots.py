"""An image at some point of the steps, kept small enough to look at while its bands stream by, with
what happens to it marked."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from poolconv.engine.computed import Computed
from poolconv.engine.pool.extremes import winning_taps
from poolconv.engine.rounding import Rounding
from poolconv.engine.tiles import Tile
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch, Sweep
from poolconv.geometry import Loss, Region, Shape
from poolconv.image.arrays import Array, cut, stack_rows
from poolconv.image.image import Derived, Frame, SlidingFrame
from poolconv.limits import Limits
from poolconv.planning import Layer
from poolconv.result import Result
from poolconv.runtime.threads import thread_count

Room = Callable[[Shape], tuple[int, int]]  # The rows and columns of samples to keep of an image.

_MOST_NESTED = 32  # Each step calls the one before, and Python limits how deep that may go.
_MOST_WINNER_SAMPLES = 1 << 22
_LARGEST_EXAMPLE = 10  # Pixels a side. An array so small is numbers to work with, and no picture.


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


def snapshots(frame: Result, room: Room) -> list[Snapshot]:
    """Of the input and of each step's result."""
    return sampled(frame, [Sampler(shape, room(shape)) for shape in shapes_of(frame)])


def shapes_of(frame: Result) -> list[Shape]:
    return [frame.plan.input, *(layer.output for layer in frame.plan.layers)]


def sampled(frame: Result, samplers: Sequence[Sampler]) -> list[Snapshot]:
    """Take the frame past its samplers, and say what each has seen."""
    _pass_samplers(frame, samplers)
    header, layers, result = frame.given, frame.plan.layers, []
    is_picture = header.dtype.kind == "u" and (header.dtype.itemsize == 1 or header.colours == 3)
    is_example = header.ndim is not None and max(header.shape[:2]) <= _LARGEST_EXAMPLE
    is_maps = (header.rgb is False or is_example) and header.colours > 1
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


def _pass_samplers(frame: Result, samplers: Sequence[Sampler]) -> None:
    """Show each sampler its step's bands. Each step reads the one before, through a tap, so the
    frame is read and computed once. Fractions pass undivided, so the values are those of a run."""
    threads, limits = thread_count(frame.options.jobs), Limits.of(frame.options.max_pixels)
    apart = _steps_apart(frame)
    starts = [*range(apart), *range(apart, len(samplers), _MOST_NESTED)]
    for start, stop in pairwise([*starts, len(samplers)]):
        image = frame.after(start, divided=False)
        for step in range(start + 1, stop):
            tap = _Tap(image, samplers[step - 1])
            image = Computed.of(tap, image.values, frame.stages[step], divided=False)
            for chain in image.chains:
                limits.check_held("what a picture of these steps must hold", chain.held)
        for last in _Tap(image, samplers[stop - 1]).frames(threads):
            last.finish()


def _steps_apart(frame: Result) -> int:
    """Count the leading steps that are best begun from the file: those that work on a palette's
    indices, or that read the file from the bottom up."""
    apart = 0
    for number, step in enumerate(frame.plan.steps, 1):
        if not step.keeps_labels:
            break
        if frame.palette == "late colours" or (step.mirror.rows and frame.source.seekable):
            apart = number
    return apart


class _Tap(Derived):
    """An image of one frame, whose values a sampler sees as they go by."""

    def __init__(self, source: Computed, sampler: Sampler) -> None:
        super().__init__(source, source.header)
        self._values, self._sampler = source.values, sampler

    def frames(self, threads: int) -> Iterator[Frame]:
        yield SlidingFrame(map(self._seen, self.source.all_bands(threads)))

    def _seen(self, band: Array) -> Array:
        values, plain = self._values, band
        if values.is_fraction:
            rounding = Rounding.none(values)
            with np.errstate(all="ignore"):
                rounding.store(band, values, plain := rounding.empty(band.shape))
        self._sampler(plain, values.divided())
        return band


def snapshot_of(array: Array, room: Room) -> Snapshot:
    """Of some values that are in memory, as (rows, columns, channels)."""
    shape, missing = Shape(*array.shape), type(array) is not np.ndarray
    sampler = Sampler(shape, room(shape))
    sampler(array, Values.of(array.dtype, shape.channels, missing=missing))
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


class Sampler:
    """Averages over squares that fit the `room`, with the true extremes and some exact `tiles`."""

    values: Values

    def __init__(self, shape: Shape, room: tuple[int, int], tiles: Iterable[Tile] = ()) -> None:
        self.shape = shape
        self.shrink = max(-(-shape.height // room[0]), -(-shape.width // room[1]))
        self.least, self.most = math.inf, -math.inf  # Of the finite colours.
        self.missing = self.nans = 0
        everything = range(shape.height), range(shape.width)
        self._tiles: dict[Tile, list[Array]] = {
            tile: [] for tile in (tiles if self.shrink > 1 else [everything])
        }
        squares = -(-shape.height // self.shrink), -(-shape.width // self.shrink), shape.channels
        self._sums, self._weights = np.zeros(squares), np.zeros(squares)
        self._present = np.zeros(squares, bool)
        self._top = 0

    def __call__(self, band: Array, values: Values) -> None:
        self.values, top = values, self._top
        for (rows, columns), pieces in self._tiles.items():
            if rows.start < top + len(band) and top < rows.stop:
                pieces.append(band[max(rows.start - top, 0) : rows.stop - top, cut(columns)].copy())
        samples = np.asarray(band)
        present = ~np.ma.getmaskarray(band) if values.missing else None
        usable = self._measure(samples, present)
        if self.shrink > 1:
            with np.errstate(all="ignore"):
                self._average(samples, present, usable)
        self._top += len(band)

    def tile(self, rows: range, columns: range) -> Array:
        """Exact values: one of the tiles asked for, or any if nothing had to shrink."""
        if self.shrink > 1:
            return stack_rows(self._tiles[rows, columns])
        (pieces,) = self._tiles.values()
        if len(pieces) > 1:
            pieces[:] = [stack_rows(pieces)]
        return pieces[0][cut(rows), cut(columns)]

    def likeness(self) -> Array:
        """Masked where samples can be missing. A square with no finite sample is NaN."""
        if self.shrink == 1:
            return self.tile(range(self.shape.height), range(self.shape.width))
        with np.errstate(all="ignore"):
            averages: Array = self._sums / self._weights
        if self.values.alpha:
            averages[averages[:, :, -1] == 0] = 0
        return np.ma.MaskedArray(averages, ~self._present) if self.values.missing else averages

    def _measure(self, samples: Array, present: Array | None) -> Array | None:
        """Returns which samples are finite and present, unless all are."""
        usable = present
        if present is not None:
            self.missing += present.size - int(np.count_nonzero(present))
        if samples.dtype.kind == "f" and not (finite := np.isfinite(samples)).all():
            usable = finite if present is None else finite & present
            nans = np.isnan(samples) if present is None else np.isnan(samples) & present
            self.nans += int(np.count_nonzero(nans))
        colours = np.s_[:, :, : samples.shape[2] - self.values.alpha]
        counted = samples[colours] if usable is None else samples[colours][usable[colours]]
        if counted.size:
            self.least = min(self.least, counted.min().item())
            self.most = max(self.most, counted.max().item())
        return usable

    def _average(self, samples: Array, present: Array | None, usable: Array | None) -> None:
        weights = usable
        if usable is not None:
            samples = np.where(usable, samples, 0)
        if self.values.alpha:  # A colour counts as far as it is visible.
            weights = np.ones(samples.shape) if usable is None else usable.astype(float)
            weights[:, :, :-1] *= samples[:, :, -1:]
            samples = samples * weights
        starts = np.arange(0, self.shape.width, self.shrink)
        widths = np.diff(starts, append=self.shape.width)[:, None]

        def totals(rows: Array) -> Array:
            return np.add.reduceat(rows.sum(axis=0, dtype=float), starts)

        for square in range(
            self._top // self.shrink, -(-(self._top + len(samples)) // self.shrink)
        ):
            top = square * self.shrink - self._top
            rows = slice(max(top, 0), top + self.shrink)
            self._sums[square] += totals(samples[rows])
            self._weights[square] += (
                widths * len(samples[rows]) if weights is None else totals(weights[rows])
            )
            if present is not None:
                self._present[square] |= totals(present[rows]) > 0
