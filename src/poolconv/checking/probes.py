"""Trying steps on a single pixel. Candidates share most of their steps, and so most of the work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from poolconv.checking.comparison import Spot, frame_result
from poolconv.engine.computed import Computed
from poolconv.engine.tiles import Stage
from poolconv.engine.values import Values
from poolconv.errors import context
from poolconv.geometry import Shape
from poolconv.image.arrays import FLOAT64, Array
from poolconv.image.header import Header
from poolconv.image.image import Frame, Image, WholeFrame
from poolconv.inputs import Input
from poolconv.planning import Layer, plan
from poolconv.result import Result, stage_for
from poolconv.steps import Step

# Work is counted in samples handled.
CALL_WORK = 10_000  # What a step costs however small its block.
_BLAS_SPEED_UP = 16  # Products in a matrix multiplication that cost as much as one sample.
_LARGEST_BLOCK = 1 << 21
_KEPT_BYTES = 64 << 20
_WIDE = 1e20
# A probe knows only the error bounds of other steps, so it lets pass whatever is roughly right.
_BOUNDS, _SHARE = 64, 1e-3


class _TooLargeError(Exception):
    """A pixel depends on so much of the image that only a whole run can tell."""


class _Probe(Image):
    """A frame after some steps, which remembers the regions that it was asked for. Probes that
    begin with the same steps form a tree, whose root is the frame itself."""

    def __init__(
        self, prober: Prober, header: Header, source: Result | tuple[_Probe, Layer]
    ) -> None:
        self._prober, self.header, self.source = prober, header, source

    @cached_property
    def values(self) -> Values:
        if isinstance(self.source, Result):
            return self.source.values
        return self._prober.stage(*self.source).operation.values

    def frames(self, threads: int) -> Iterator[Frame]:
        shape = self.header.shape
        yield WholeFrame.of(self.region(range(shape.height), range(shape.width)))

    def regions(self, rows: range, columns: range, threads: int = 1) -> Array:
        prober, key = self._prober, (self, rows, columns)
        if (block := prober.blocks.get(key)) is not None:
            return block
        if len(rows) * len(columns) * self.header.shape.channels > _LARGEST_BLOCK:
            raise _TooLargeError
        if isinstance(self.source, Result):
            with context(prober.input.name):
                block = self.source.regions(rows, columns, threads, in_tiles=False)
        else:
            before, layer = self.source
            image = Computed.of(before, before.values, [prober.stage(before, layer)], divided=False)
            block = image.regions(rows, columns, in_tiles=False)
            prober.work += CALL_WORK + work_of(layer, len(rows) * len(columns))
        prober.blocks[key] = block
        prober.count_kept(block.nbytes)
        return block


class Prober:
    """It tries steps on single pixels. `work` tells how much it has done so far.

    Steps and layers are told apart by identity, as hashing them would cost as much as a pixel does.
    The layers keep them all alive.
    """

    def __init__(self, input: Input) -> None:
        self.input, self.work = input, 0
        self.forget()

    def forget(self) -> None:
        """Let go of all steps, and of what was worked out for them."""
        self.blocks: dict[tuple[_Probe, range, range], Array] = {}
        self._roots: dict[int, _Probe] = {}
        self._longer: dict[tuple[_Probe, int], _Probe] = {}  # By the identity of the next step.
        self._layers: dict[tuple[int, Shape, bool], Layer] = {}
        self._stages: dict[tuple[int, Values], Stage] = {}
        self._kept_bytes = 0

    def output(self, steps: Sequence[Step], frame: int) -> Shape:
        return self._after(steps, frame).header.shape

    def windows(self, steps: Sequence[Step]) -> tuple[object, ...]:
        """Where each step's windows fall. Padding that none of them reads makes no difference."""
        probe, axes = self._after(steps, 0), []
        while not isinstance(probe.source, Result):
            probe, layer = probe.source
            for axis in layer.rows, layer.columns:
                after = max(axis.after - max(axis.leftover, 0), 0)
                axes.append((axis._replace(after=after, ceil=False), axis.output))
        return tuple(axes)

    def may_fit(self, steps: Sequence[Step], spot: Spot) -> bool:
        """Whether they give nearly their pixel there, and not the one that was found to differ."""
        if any(step.depth > 1 for step in steps):  # A probe has one frame, so it cannot tell.
            return True
        row, column, _ = spot.cell
        probe, criterion, allowed = self._after(steps, spot.frame), spot.criterion, spot.margin
        if probe.header.shape != criterion.shape:  # Theirs is flat, so the spot lies elsewhere.
            return True
        try:
            pixel = probe.region(range(row, row + 1), range(column, column + 1))
        except _TooLargeError:
            return True
        ours = criterion.compared(pixel, probe.values).values
        if criterion.in_floats:
            theirs = np.abs(np.ma.filled(spot.theirs, 0), dtype=FLOAT64)
            largest = theirs.max(where=np.isfinite(theirs), initial=0)
            allowed = allowed + _BOUNDS * spot.bound + _SHARE * largest
        if (criterion.errors(ours, spot.theirs) > allowed).any():
            return False
        return bool((criterion.errors(ours, spot.ours) > spot.bound / _BOUNDS).any())

    def stage(self, before: _Probe, layer: Layer) -> Stage:
        """Make the stage that does a layer after a probe, unless it was made before."""
        values = before.values._replace(real=FLOAT64, precision="float64")
        if values.is_finite and not (values.is_whole or values.is_fraction):
            values = values._replace(low=-_WIDE, high=_WIDE)  # So that one stage serves all.
        if (stage := self._stages.get((id(layer), values))) is None:
            stage = self._stages[id(layer), values] = stage_for(layer, values)
            self.count_kept(layer.step.weight_count * FLOAT64.itemsize)
            self.work += CALL_WORK + layer.step.weight_count
        return stage

    def count_kept(self, size: int) -> None:
        """Count some bytes that are remembered, and forget them all once they are too many."""
        self._kept_bytes += size
        if self._kept_bytes > _KEPT_BYTES:
            self.blocks, self._stages, self._kept_bytes = {}, {}, 0

    def _after(self, steps: Sequence[Step], frame: int) -> _Probe:
        if frame not in self._roots:
            start = frame_result(self.input, frame, [])
            self._roots[frame] = _Probe(self, start.header, start)
        probe = self._roots[frame]
        for step in steps:
            probe = self._longer.get((probe, id(step))) or self._extended(probe, step)
        return probe

    def _extended(self, probe: _Probe, step: Step) -> _Probe:
        shape, alpha, limit = probe.header.shape, probe.header.alpha, self.input.options.max_pixels
        if (layer := self._layers.get((id(step), shape, alpha))) is None:
            (layer,) = plan(shape, step, alpha=alpha, max_pixels=limit).layers
            self._layers[id(step), shape, alpha] = layer
        header = Header(layer.output, FLOAT64, alpha=alpha and not step.mixes_channels)
        self._longer[probe, id(step)] = longer = _Probe(self, header, (probe, layer))
        return longer


def work_of(layer: Layer, pixels: int) -> int:
    """For that many pixels of its output."""
    if layer.step.mixes_channels:
        return pixels * layer.output.channels + pixels * layer.step.weight_count // _BLAS_SPEED_UP
    taps = layer.step.depth * layer.rows.size + layer.columns.size
    return pixels * layer.output.channels * taps
