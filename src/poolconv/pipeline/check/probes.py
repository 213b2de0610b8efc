"""Trying steps on a single pixel. Candidates share most of their steps, and so most of the work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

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
_KEPT_BYTES = 64 << 20
_WIDE = 1e20
# A probe knows only the slack of other steps, so it lets pass whatever is roughly right.
_SLACKS, _SHARE = 64, 1e-3


@dataclass(eq=False)
class _Prefix:
    """A frame after some steps. Those that begin alike form a tree, whose root is the frame."""

    frame: int
    shape: Shape
    alpha: bool
    last: "tuple[_Prefix, Layer] | None" = None
    longer: dict[int, "_Prefix"] = field(default_factory=dict)


class Prober:
    """`work` tells how much it has done so far.

    Steps and layers are told apart by identity, as hashing them would cost as much as a pixel does.
    The layers keep them all alive.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject, self.work = subject, 0
        self._roots: dict[int, _Prefix] = {}
        self._layers: dict[tuple[int, Shape, bool], Layer] = {}
        self._operations: dict[tuple[int, Values], Operation] = {}
        self._blocks: dict[tuple[_Prefix, Tile], tuple[Array, Values]] = {}
        self._kept_bytes = 0

    def output(self, steps: Sequence[Step], frame: int) -> Shape:
        return self._after(steps, frame).shape

    def windows(self, steps: Sequence[Step]) -> tuple[object, ...]:
        """Where each step's windows fall. Padding that none of them reads makes no difference."""
        prefix, axes = self._after(steps, 0), []
        while prefix.last:
            prefix, layer = prefix.last
            for axis in layer.rows, layer.columns:
                after = max(axis.after - max(axis.slack, 0), 0)
                axes.append((axis._replace(after=after, ceil=False), axis.output))
        return tuple(axes)

    def may_fit(self, steps: Sequence[Step], spot: Spot) -> bool:
        """Whether they give nearly their pixel there, and not the one that was found to differ."""
        row, column, _ = spot.cell
        tile = range(row, row + 1), range(column, column + 1)
        with np.errstate(all="ignore"):
            computed = self._block(self._after(steps, spot.frame), tile)
        if computed is None:
            return True
        ours, standard, allowed = spot.standard.stored(*computed), spot.standard, spot.margin
        if standard.dtype.kind == "f":
            theirs = np.abs(np.ma.filled(spot.theirs, 0), dtype=FLOAT64)
            largest = theirs.max(where=np.isfinite(theirs), initial=0)
            allowed = allowed + _SLACKS * spot.slack + _SHARE * largest
        if (standard.errors(ours, spot.theirs) > allowed).any():
            return False
        return bool((standard.errors(ours, spot.ours) > spot.slack / _SLACKS).any())

    def _after(self, steps: Sequence[Step], frame: int) -> _Prefix:
        if frame not in self._roots:
            start = self._subject.frame(frame, [], "float64")
            self._roots[frame] = _Prefix(frame, start.header.shape, start.program.values.alpha)
        prefix = self._roots[frame]
        for step in steps:
            prefix = prefix.longer.get(id(step)) or self._extended(prefix, step)
        return prefix

    def _extended(self, prefix: _Prefix, step: Step) -> _Prefix:
        shape, alpha, limit = prefix.shape, prefix.alpha, self._subject.options.max_pixels
        if (layer := self._layers.get((id(step), shape, alpha))) is None:
            (layer,) = plan(shape, step, alpha=alpha, max_pixels=limit).layers
            self._layers[id(step), shape, alpha] = layer
        longer = _Prefix(prefix.frame, layer.output, alpha and not step.mixes_channels)
        longer.last, prefix.longer[id(step)] = (prefix, layer), longer
        return longer

    def _block(self, prefix: _Prefix, tile: Tile) -> tuple[Array, Values] | None:
        """None if it depends on so much of the image that only a whole run can tell."""
        if (prefix, tile) in self._blocks:
            return self._blocks[prefix, tile]
        if math.prod(map(len, tile)) * prefix.shape.channels > _LARGEST_BLOCK:
            return None
        computed = self._compute(*prefix.last, tile) if prefix.last else self._read(prefix, tile)
        if computed:
            self._blocks[prefix, tile] = computed
            self._keep(computed[0].nbytes)
        return computed

    def _compute(self, before: _Prefix, layer: Layer, tile: Tile) -> tuple[Array, Values] | None:
        patch = Patch.behind(layer.rows, layer.columns, layer.step.mirror, *tile)
        if (given := self._block(before, patch.needs)) is None:
            return None
        block, values = given
        if values.is_finite and not (values.is_whole or values.is_fraction):
            values = values._replace(low=-_WIDE, high=_WIDE)  # So that one operation serves all.
        operation = self._operations.get((id(layer), values)) or self._compile(layer, values)
        result = operation.compute(block, patch)
        if rounding := operation.rounding:
            rounding.store(block, values, result := rounding.empty(block.shape))
        self.work += CALL_WORK + work_of(layer, math.prod(patch.size))
        return result, operation.values

    def _compile(self, layer: Layer, values: Values) -> Operation:
        operation = layer.step.operation(layer.rows, layer.columns, values._replace(real=FLOAT64))
        if operation.values.missing and not operation.takes_masks:
            operation = propagating(operation, layer.step.mirror)
        self._operations[id(layer), values] = operation
        self._keep(weights_of(layer) * FLOAT64.itemsize)
        self.work += CALL_WORK + weights_of(layer)
        return operation

    def _read(self, root: _Prefix, tile: Tile) -> tuple[Array, Values]:
        start = self._subject.frame(root.frame, [], "float64")
        with context(self._subject.name):
            return start.region(*tile).copy(), start.program.values

    def _keep(self, size: int) -> None:
        self._kept_bytes += size
        if self._kept_bytes > _KEPT_BYTES:
            self._blocks, self._operations, self._kept_bytes = {}, {}, 0


def weights_of(layer: Layer) -> int:
    kernel = getattr(layer.step, "kernel", None)
    return len(kernel.weights) if kernel else 0


def work_of(layer: Layer, pixels: int) -> int:
    """For that many pixels of its output."""
    if layer.step.mixes_channels:
        return pixels * layer.output.channels + pixels * weights_of(layer) // _BLAS_SPEED_UP
    return pixels * layer.output.channels * (layer.rows.size + layer.columns.size)
