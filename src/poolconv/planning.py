"""Steps bound to a size: each output size, each lost pixel, and where the output lies on the input.

The engine and every report read this one plan. It needs no NumPy.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence, Sized
from math import prod
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

from poolconv.errors import PoolconvError, UsageError, context, option
from poolconv.geometry import Axis, Loss, Mirror, Pair, Region, Shape, Sides, Uses, mirrored, ones
from poolconv.limits import Limits
from poolconv.notebooks import mime_bundle
from poolconv.runtime.process import cached_property
from poolconv.spelling import count
from poolconv.steps import Step, as_steps

if TYPE_CHECKING:
    from poolconv.placement import Placement

SEARCH_DISTANCE = 4096
_MOST_COUNTED = 2_000_000  # Rows and columns, of all the steps together, whose uses are counted.


class Layer(NamedTuple):
    """One step of a plan. Receptive field and total stride are on the original image's axes."""

    step: Step
    input: Shape
    output: Shape
    rows: Axis
    columns: Axis
    alpha: bool  # Whether the input's last channel is coverage, not colour.
    receptive_field: Pair
    total_stride: Pair
    slices: Axis | None = None  # Given for a pool in depth, if the number of slices is known.

    @property
    def dropped_slices(self) -> int:
        return max(self.slices.leftover, 0) if self.slices else 0

    @property
    def padding(self) -> Sides:
        return Sides(self.rows.before, self.columns.before, self.rows.after, self.columns.after)

    @property
    def region_read(self) -> Region:
        """The pixels of this step's input that it reads."""
        return self.trace(Region.whole(self.output))

    @property
    def dropped(self) -> Loss:
        return self.region_read.loss

    def trace(self, outputs: Region) -> Region:
        """The pixels of this step's input on which these outputs depend."""
        mirror = self.step.mirror
        _, rows, columns = outputs
        if mirror.transpose:
            rows, columns = columns, rows
        rows = mirrored(rows, self.input.height) if mirror.rows else rows
        columns = mirrored(columns, self.input.width) if mirror.columns else columns
        return Region(self.input, self.rows.pixels_read(rows), self.columns.pixels_read(columns))


class Plan:
    def __init__(self, input: Shape, layers: tuple[Layer, ...]) -> None:
        self.input, self.layers = input, layers

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and (self.input, self.layers) == (other.input, other.layers)

    def __hash__(self) -> int:
        return hash((self.input, self.layers))

    @property
    def output(self) -> Shape:
        return self.layers[-1].output if self.layers else self.input

    @property
    def steps(self) -> list[Step]:
        return [layer.step for layer in self.layers]

    @property
    def mixes_channels(self) -> bool:
        """Whether the output's channels are feature maps, no longer the image's own."""
        return any(step.mixes_channels for step in self.steps)

    @property
    def transposes(self) -> bool:
        """Whether the output's rows are the original's columns."""
        return sum(step.mirror.transpose for step in self.steps) % 2 == 1

    @cached_property
    def region_read(self) -> Region:
        """The pixels of the original image that reach the output."""
        return self.trace(Region.whole(self.output))

    @property
    def unread(self) -> Loss:
        return self.region_read.loss

    @cached_property
    def uses(self) -> Uses | None:
        """How often the input's pixels are used. None if the sides are too long to count along."""
        axes = (axis for layer in self.layers for axis in (layer.rows, layer.columns))
        if sum(len(axis.extent) for axis in axes) > _MOST_COUNTED:
            return None
        rows, columns = [1] * self.output.height, [1] * self.output.width
        for layer in reversed(self.layers):
            mirror = layer.step.mirror
            if mirror.transpose:
                rows, columns = columns, rows
            rows = layer.rows.uses(rows[::-1] if mirror.rows else rows)
            columns = layer.columns.uses(columns[::-1] if mirror.columns else columns)
        least = 0 if self.unread_slices else min(rows) * min(columns)
        return Uses(least, max(rows) * max(columns), rows, columns)

    @property
    def depth(self) -> int:
        """The slices of the original stack behind each of the output."""
        return prod(step.depth for step in self.steps)

    @property
    def in_depth(self) -> list[Axis]:
        """The windows of each pool in depth. There are none if the slices were not counted."""
        return [layer.slices for layer in self.layers if layer.slices]

    @property
    def unread_slices(self) -> int:
        if not (axes := self.in_depth):
            return 0
        read = axes[-1].output
        for axis in reversed(axes):
            read = min(read * axis.size, axis.length)
        return axes[0].length - read

    def trace(self, outputs: Region) -> Region:
        """The pixels of the original image on which these outputs depend."""
        for layer in reversed(self.layers):
            outputs = layer.trace(outputs)
        return outputs

    def placement(self, upright: Mirror = Mirror()) -> "Placement":
        """Place the output on the stored picture, which the `upright` flip made the input."""
        from poolconv.placement import placement

        height, width, _ = upright.turn(self.input)
        layers = ((layer.rows, layer.columns, layer.step.mirror) for layer in self.layers)
        return placement([(Axis(height), Axis(width), upright), *layers])

    def first(self, steps: int) -> "Plan":
        return Plan(self.input, self.layers[:steps])

    def __repr__(self) -> str:
        steps, unread = count(len(self.layers), "step"), count(self.unread.pixels, "pixel")
        return f"<Plan: {self.input} to {self.output} in {steps}, {unread} unread>"

    def _repr_mimebundle_(self, **wanted: object) -> dict[str, str]:
        return mime_bundle(self)

    def check_nothing_dropped(self) -> None:
        for number, layer in enumerate(self.layers, 1):
            if layer.dropped_slices:
                raise PoolconvError(
                    f"step {number} ({layer.step}) would drop "
                    f"{count(layer.dropped_slices, 'slice')}, which {option('strict')} forbids; "
                    "ceil keeps them"
                )
            if dropped := layer.dropped.pixels:
                raise PoolconvError(
                    f"step {number} ({layer.step}) would drop {dropped} pixels of its "
                    f"{layer.input} input, which {option('strict')} forbids; "
                    "`poolconv plan` lists sizes that drop nothing"
                )


def plan(
    shape: Sequence[int],
    steps: Step | Iterable[Step],
    *,
    alpha: bool = False,
    slices: int | None = None,
    max_pixels: int | None = None,
) -> Plan:
    """Work out every size and loss, with no image at hand.

    Args:
        shape: (rows, columns) or (rows, columns, channels). Without channels, there are as many
            as the first weights take.
        steps: What is done, in order.
        alpha: Whether the last channel is coverage, which weights do not see.
        slices: How many the stack has, for a pool in depth.
        max_pixels: Refuse an input or output larger than this.

    >>> from poolconv import Pool
    >>> plan((16, 16), [Pool("max", size=3, stride=2)]).unread
    Loss(top=0, left=0, bottom=1, right=1, pixels=31)
    """
    steps, limits = as_steps(steps), Limits.of(max_pixels)
    is_sizes = isinstance(shape, Sized) and all(isinstance(side, Integral) for side in shape)
    if not is_sizes or len(shape) not in (2, 3) or min(shape) < 1:
        raise UsageError("a size is two whole numbers and perhaps the channels, each at least 1")
    expected = next((step.input_channels for step in steps if step.input_channels), 1)
    original = Shape(int(shape[0]), int(shape[1]), int(shape[2]) if len(shape) == 3 else expected)
    limits.check_streamed("the image", original)
    return Plan(original, tuple(_layers(original, steps, alpha, slices, limits)))


def _layers(
    shape: Shape, steps: list[Step], alpha: bool, slices: int | None, limits: Limits
) -> Iterator[Layer]:
    field, jump, transposed = Pair(1, 1), Pair(1, 1), False
    for number, step in enumerate(steps, 1):
        rows, columns = step.axis(0, shape.height), step.axis(1, shape.width)
        deep = Axis.of_slices(slices, step.depth, rows.ceil) if slices and step.depth > 1 else None
        with context(f"step {number} ({step})"):
            if deep and (slices := deep.output) < 1:
                raise PoolconvError(
                    f"its window of {deep.size} slices is deeper than its input of {deep.length}"
                    + "; slices are the frames along Z of one file or array" * (deep.length == 1)
                )
            _check_fits(rows, columns, steps)
            output = Shape(rows.output, columns.output, step.output_channels(shape, alpha))
            limits.check_padding(shape, Shape(len(rows.extent), len(columns.extent)), output)
            limits.check_streamed("its output", output)
            if not (step.accepts(rows) and step.accepts(columns)):
                raise PoolconvError("one of its windows holds only padding; use less padding")
        output = step.mirror.turn(output)
        down, across = (columns, rows) if transposed else (rows, columns)
        field = Pair(
            field.rows + (down.span - 1) * jump.rows,
            field.columns + (across.span - 1) * jump.columns,
        )
        jump = Pair(jump.rows * down.stride, jump.columns * across.stride)
        yield Layer(step, shape, output, rows, columns, alpha, field, jump, deep)
        shape, transposed = output, transposed != step.mirror.transpose
        alpha = alpha and not step.mixes_channels


def _check_fits(rows: Axis, columns: Axis, steps: list[Step]) -> None:
    if rows.output < 1 or columns.output < 1:
        padded = Shape(rows.padded, columns.padded)
        note = " with padding" if padded != Shape(rows.length, columns.length) else ""
        raise PoolconvError(
            f"its {Shape(rows.span, columns.span)} window is larger than its {padded} input{note}; "
            f"these steps need an image of at least {smallest_input(steps)}"
        )


def smallest_input(steps: Sequence[Step]) -> Shape:
    """The smallest image on which every window fits."""
    return Shape(_smallest(steps, 0), _smallest(steps, 1))


def lossless_sizes(steps: Sequence[Step], shape: Shape) -> tuple[Shape | None, Shape | None]:
    """The nearest sizes, one no larger and one no smaller, at which no step drops a pixel."""
    below, above = [], []
    for index, length in enumerate(shape[:2]):
        # The pattern of drops repeats with the total stride.
        period = prod(axis.stride for _, axis in _follow(steps, index, length))
        distance = min(2 * period, SEARCH_DISTANCE)
        below.append(_lossless(steps, index, range(length, max(length - distance, 0), -1)))
        above.append(_lossless(steps, index, range(length, length + distance)))
    return Shape(*below) if all(below) else None, Shape(*above) if all(above) else None


def _follow(steps: Sequence[Step], index: int, length: int) -> Iterator[tuple[Step, Axis]]:
    """One axis of the original image, as each step meets it."""
    for step in steps:
        axis = step.axis(index, length)
        yield step, axis
        length, index = max(axis.output, 1), index ^ step.mirror.transpose


def _smallest(steps: Sequence[Step], index: int) -> int:
    def fits(length: int) -> bool:
        return all(axis.output >= 1 for _, axis in _follow(steps, index, length))

    return 1 + bisect_left(range(1, 1 << 62), True, key=fits)


def _lossless(steps: Sequence[Step], index: int, lengths: Iterable[int]) -> int:
    """The first length at which every step reads all its input, or 0."""
    for length in lengths:
        followed = list(_follow(steps, index, length))
        if all(_may_read_all(axis) for _, axis in followed) and all(
            axis.pixels_read(ones(axis.output)) == ones(axis.length) and step.accepts(axis)
            for step, axis in followed
        ):
            return length
    return 0


def _may_read_all(axis: Axis) -> bool:
    """A quick test that spares most lengths the exact one."""
    reaches_end = axis.leftover <= axis.after or axis.pad_mode != "zeros"
    return axis.output * axis.size >= axis.length and reaches_end
