"""A plan's layers, made ready for one type of sample."""

from collections.abc import Iterator
from typing import NamedTuple

from poolconv.engine import pointwise
from poolconv.engine.folds import Fold
from poolconv.engine.values import Values
from poolconv.engine.windows import Operation, Patch, Run
from poolconv.errors import context
from poolconv.geometry import Axis, Shape
from poolconv.planning import Layer, Plan
from poolconv.steps import Activation, Conv, Mirror, Pool


class Stage(NamedTuple):
    input: Shape
    output: Shape
    rows: Axis
    columns: Axis
    mirror: Mirror
    operation: Operation
    fold: Fold | None = None  # Set for a pool of the whole image that can be done tile by tile.

    def patch(self, rows: range, columns: range) -> Patch:
        return patch_behind(self.rows, self.columns, self.mirror, rows, columns)


def patch_behind(down: Axis, across: Axis, mirror: Mirror, rows: range, columns: range) -> Patch:
    """The windows behind these rows and columns of a step's output."""
    if mirror.transpose:
        rows, columns = columns, rows
    if mirror.rows:
        rows = range(down.length - rows.stop, down.length - rows.start)
    if mirror.columns:
        columns = range(across.length - columns.stop, across.length - columns.start)
    return Patch(Run(down, rows), Run(across, columns))


def prepare_stages(plan: Plan, values: Values, gray: bool) -> Iterator[Stage]:
    """With `gray`, the image has two more channels than the plan's input."""
    if gray:
        height, width, channels = shape = plan.input
        colour = Shape(height, width, channels + 2)
        yield Stage(colour, shape, Axis(height), Axis(width), Mirror(), pointwise.gray(values))
    for number, layer in enumerate(plan.layers, 1):
        with context(f"step {number} ({layer.step})"):
            operation, fold = _prepare(layer, values)
        axes = layer.rows, layer.columns
        whole = all(axis.size == axis.span == axis.length == axis.padded for axis in axes)
        fold = fold if whole else None
        yield Stage(layer.input, layer.output, *axes, layer.step.mirror, operation, fold)
        values = operation.values


def _prepare(layer: Layer, values: Values) -> tuple[Operation, Fold | None]:
    step = layer.step
    if isinstance(step, Pool):
        from poolconv.engine import pool

        return pool.prepare(step, layer, values)
    if isinstance(step, Conv):
        from poolconv.engine import conv

        return conv.prepare(step, layer, values), None
    if isinstance(step, Activation):
        return pointwise.ACTIVATIONS[step.function](values), None
    return pointwise.flip(step.mirror, values), None
