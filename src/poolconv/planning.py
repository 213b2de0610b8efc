"""Steps bound to a size. The engine and every report read this one plan."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from poolconv.bitsets import mirrored, ones
from poolconv.errors import PoolconvError, UsageError, context
from poolconv.geometry import Axis, Coverage, Loss, Pair, Shape, Sides
from poolconv.options import MAX_PIXELS
from poolconv.sizing import smallest_input
from poolconv.steps import Conv, Pool, Step

_PADDING_SHARE = 16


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

    @property
    def padding(self) -> Sides:
        return Sides(self.rows.before, self.columns.before, self.rows.after, self.columns.after)

    @property
    def mixes_channels(self) -> bool:
        return isinstance(self.step, Conv) and self.step.channels is not None

    @property
    def coverage(self) -> Coverage:
        """The pixels of this step's input that it reads."""
        return self.trace(_all_of(self.output))

    @property
    def dropped(self) -> Loss:
        return self.coverage.loss

    def trace(self, outputs: Coverage) -> Coverage:
        """The pixels of this step's input on which these outputs depend."""
        mirror = self.step.mirror
        _, rows, columns = outputs
        if mirror.transpose:
            rows, columns = columns, rows
        rows = mirrored(rows, self.input.height) if mirror.rows else rows
        columns = mirrored(columns, self.input.width) if mirror.columns else columns
        return Coverage(self.input, self.rows.pixels_read(rows), self.columns.pixels_read(columns))


@dataclass(frozen=True)
class Plan:
    input: Shape
    layers: tuple[Layer, ...]

    @property
    def output(self) -> Shape:
        return self.layers[-1].output if self.layers else self.input

    @property
    def steps(self) -> list[Step]:
        return [layer.step for layer in self.layers]

    @property
    def mixes_channels(self) -> bool:
        """Whether the output's channels are feature maps, no longer the image's own."""
        return any(layer.mixes_channels for layer in self.layers)

    @property
    def transposes(self) -> bool:
        """Whether the output's rows are the original's columns."""
        return sum(step.mirror.transpose for step in self.steps) % 2 == 1

    @cached_property
    def coverage(self) -> Coverage:
        """The pixels of the original image that reach the output."""
        return self.trace(_all_of(self.output))

    @property
    def unread(self) -> Loss:
        return self.coverage.loss

    def trace(self, outputs: Coverage) -> Coverage:
        """The pixels of the original image on which these outputs depend."""
        for layer in reversed(self.layers):
            outputs = layer.trace(outputs)
        return outputs

    def first(self, count: int) -> "Plan":
        return Plan(self.input, self.layers[:count])

    def check_nothing_dropped(self) -> None:
        for number, layer in enumerate(self.layers, 1):
            if count := layer.dropped.pixels:
                raise PoolconvError(
                    f"step {number} ({layer.step}) would drop {count} pixels of its "
                    f"{layer.input} input, which --strict forbids; "
                    "`poolconv plan` lists sizes that drop nothing"
                )


def plan(
    shape: Sequence[int],
    steps: Iterable[Step],
    *,
    alpha: bool = False,
    max_pixels: int = MAX_PIXELS,
) -> Plan:
    """Work out every size and loss for an image of (rows, columns[, channels]).

    >>> plan((16, 16), [Pool("max", size=3, stride=2)]).unread
    Loss(top=0, left=0, bottom=1, right=1, pixels=31)
    """
    steps = list(steps)
    if len(shape) not in (2, 3) or min(shape) < 1:
        raise UsageError("a size is a width, a height and perhaps channels, each at least 1")
    channels = shape[2] if len(shape) == 3 else _expected_channels(steps)
    original = Shape(int(shape[0]), int(shape[1]), int(channels))
    check_limit("the image", original, max_pixels)
    return Plan(original, tuple(_layers(original, steps, alpha, max_pixels)))


def check_limit(what: str, shape: Shape, max_pixels: int, frames: int = 1) -> None:
    """A pixel is up to four channels, so that feature maps count for what they weigh."""
    pixels = frames * shape.pixels * -(-shape.channels // 4)
    if pixels > max_pixels:
        size = f"{frames} frames of {shape}" if frames > 1 else shape
        raise PoolconvError(
            f"{what} is {size}, over the limit of {max_pixels:,} pixels; raise --max-pixels"
        )


def _layers(shape: Shape, steps: list[Step], alpha: bool, max_pixels: int) -> Iterator[Layer]:
    field, jump, transposed = Pair(1, 1), Pair(1, 1), False
    for number, step in enumerate(steps, 1):
        rows, columns = step.axis(0, shape.height), step.axis(1, shape.width)
        with context(f"step {number} ({step})"):
            _check_windows(step, rows, columns, steps, max_pixels)
            channels = _output_channels(step, shape, alpha)
            output = Shape(rows.output, columns.output, channels)
            check_limit("its output", output, max_pixels)
        if step.mirror.transpose:
            output = Shape(output.width, output.height, channels)
        down, across = (columns, rows) if transposed else (rows, columns)
        field = Pair(
            field.rows + (down.span - 1) * jump.rows,
            field.columns + (across.span - 1) * jump.columns,
        )
        jump = Pair(jump.rows * down.stride, jump.columns * across.stride)
        layer = Layer(step, shape, output, rows, columns, alpha, field, jump)
        yield layer
        shape, transposed = output, transposed != step.mirror.transpose
        alpha = alpha and not layer.mixes_channels


def _check_windows(step: Step, rows: Axis, columns: Axis, steps: list[Step], limit: int) -> None:
    if rows.output < 1 or columns.output < 1:
        padded = Shape(rows.padded, columns.padded)
        note = " with padding" if padded != Shape(rows.length, columns.length) else ""
        raise PoolconvError(
            f"its {Shape(rows.span, columns.span)} window is larger than its {padded} input{note}; "
            f"these steps need an image of at least {smallest_input(steps)}"
        )
    extent = Shape(*(axis.padded + max(-axis.slack, 0) for axis in (rows, columns)))
    useful = rows.length * columns.length + rows.output * columns.output
    # Padding that dwarfs both input and output would take memory for nothing.
    check_limit(
        "its padded input",
        extent,
        min(limit, max(_PADDING_SHARE * useful, limit // _PADDING_SHARE)),
    )
    if isinstance(step, Pool) and (rows.has_empty_window() or columns.has_empty_window()):
        raise PoolconvError("one of its windows holds only padding; use less padding")


def _output_channels(step: Step, shape: Shape, alpha: bool) -> int:
    if not isinstance(step, Conv):
        return shape.channels
    colours = shape.channels - alpha
    if step.kernel and step.channels and step.kernel.shape[1] != colours:
        weights = step.kernel.shape
        hint = "check --kernel-layout" + (", or use --gray" if weights[1] == 1 else "")
        if alpha and weights[1] == shape.channels:
            hint = "use --alpha channel to feed it the alpha too"
        raise PoolconvError(
            f"weights of shape {weights} (out, in, height, width) take {weights[1]} channels, "
            f"but the {shape} input has {colours}{' and alpha' * alpha}; {hint}"
        )
    if len(step.bias) not in (1, outputs := step.channels or colours):
        raise PoolconvError(f"the bias has {len(step.bias)} numbers for {outputs} output channels")
    return step.channels or shape.channels


def _expected_channels(steps: list[Step]) -> int:
    """The channels to assume when a size names none: those that the first weights take."""
    for step in steps:
        if isinstance(step, Conv) and step.channels:
            return step.kernel.shape[1] if step.kernel else 1
    return 1


def _all_of(shape: Shape) -> Coverage:
    return Coverage(shape, ones(shape.height), ones(shape.width))
