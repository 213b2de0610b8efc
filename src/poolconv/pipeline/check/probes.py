"""Trying steps on a single pixel. Candidates share most of their steps, and so most of the work."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from poolconv.engine.tiles import Tile
from poolconv.engine.validity import propagating
from poolconv.engine.values import Values
from poolconv.engine.windows import Operation, Patch
from poolconv.errors import context
from poolconv.geometry import Shape
from poolconv.image.arrays import FLOAT64, Array
from poolconv.pipeline.check.comparison import Spot
from poolconv.pipeline.subject import Subject
from poolconv.planning.plan import Layer, plan
from poolconv.steps import Step

# Work is counted in samples handled.
CALL_WORK = 10_000  # What a step costs however small its block.
_BLAS_SPEED_UP = 16  # Products in a matrix multiplication that cost as much as one sample.
_LARGEST_BLOCK = 1 << 21
_BLOCKS_KEPT = 24
# A probe knows only the slack of other steps, so it lets pass whatever is roughly right.
_SLACKS, _SHARE = 64, 1e-3


class Prober:
    """`work` tells how much it has done so far."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self.work = subject, 0
        self._layer = lru_cache(maxsize=None)(self._bind)
        self._operation = lru_cache(maxsize=256)(self._compile)
        self._block = lru_cache(maxsize=_BLOCKS_KEPT)(self._compute)
        self._input = lru_cache(maxsize=_BLOCKS_KEPT)(self._read)
        self._start = lru_cache(maxsize=None)(self._describe)

    def layers(self, steps: Sequence[Step], frame: int = 0) -> tuple[Layer, ...]:
        """Each is planned alone, so it knows nothing of the receptive field."""
        (shape, alpha), layers = self._start(frame), []
        for step in steps:
            layers.append(layer := self._layer(step, shape, alpha))
            shape, alpha = layer.output, alpha and not step.mixes_channels
        return tuple(layers)

    def output(self, steps: Sequence[Step], frame: int = 0) -> Shape:
        layers = self.layers(steps, frame)
        return layers[-1].output if layers else self._start(frame)[0]

    def may_fit(self, steps: Sequence[Step], spot: Spot) -> bool:
        """Whether they give nearly their pixel there, and not the one that was found to differ."""
        layers, (row, column, _) = self.layers(steps, spot.frame), spot.cell
        tile = range(row, row + 1), range(column, column + 1)
        try:
            block, values = self._block(spot.frame, layers, tile)
        except _TooLargeError:
            return True
        ours, standard = spot.standard.stored(block, values), spot.standard
        allowed = spot.margin
        if standard.dtype.kind == "f":
            theirs = np.abs(np.ma.filled(spot.theirs, 0), dtype=FLOAT64)
            largest = theirs.max(where=np.isfinite(theirs), initial=0)
            allowed = allowed + _SLACKS * spot.slack + _SHARE * largest
        if (standard.errors(ours, spot.theirs) > allowed).any():
            return False
        return bool((standard.errors(ours, spot.ours) > spot.slack / _SLACKS).any())

    def _compute(self, frame: int, layers: tuple[Layer, ...], tile: Tile) -> tuple[Array, Values]:
        if not layers:
            return self._input(frame, tile)
        layer = layers[-1]
        patch = Patch.behind(layer.rows, layer.columns, layer.step.mirror, *tile)
        samples = math.prod(map(len, needs := patch.needs)) * layer.input.channels
        if samples > _LARGEST_BLOCK:
            raise _TooLargeError
        block, values = self._block(frame, layers[:-1], needs)
        operation = self._operation(layer, values)
        with np.errstate(all="ignore"):
            result = operation.compute(block, patch)
            if rounding := operation.rounding:
                rounding.store(block, values, result := rounding.empty(block.shape))
        self.work += CALL_WORK + work_of(layer, math.prod(patch.size))
        return result, operation.values

    def _compile(self, layer: Layer, values: Values) -> Operation:
        self.work += CALL_WORK + weights_of(layer)
        operation = layer.step.operation(layer.rows, layer.columns, values._replace(real=FLOAT64))
        if operation.values.missing and not operation.takes_masks:
            return propagating(operation, layer.step.mirror)
        return operation

    def _read(self, frame: int, tile: Tile) -> tuple[Array, Values]:
        computation = self._subject.frame(frame, [], "float64")
        with context(self._subject.name):
            return computation.region(*tile).copy(), computation.program.values

    def _describe(self, frame: int) -> tuple[Shape, bool]:
        computation = self._subject.frame(frame, [], "float64")
        return computation.header.shape, computation.program.values.alpha

    def _bind(self, step: Step, shape: Shape, alpha: bool) -> Layer:
        return plan(shape, step, alpha=alpha, max_pixels=self._subject.options.max_pixels).layers[0]


class _TooLargeError(Exception):
    """The pixel depends on so much of the image that only a whole run can tell."""


def weights_of(layer: Layer) -> int:
    channels = layer.input.channels * layer.output.channels if layer.step.mixes_channels else 1
    return layer.rows.size * layer.columns.size * channels


def work_of(layer: Layer, pixels: int) -> int:
    """For that many pixels of its output."""
    if layer.step.mixes_channels:
        return pixels * layer.output.channels + pixels * weights_of(layer) // _BLAS_SPEED_UP
    return pixels * layer.output.channels * (layer.rows.size + layer.columns.size)
