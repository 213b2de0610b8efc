"""Which input sizes suit some steps. The two axes are independent, so each is searched alone."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from math import prod

from poolconv.bitsets import ones
from poolconv.geometry import Axis, Shape
from poolconv.steps import Step

SEARCH_DISTANCE = 4096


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
    reaches_end = axis.slack <= axis.after or axis.pad_mode != "zeros"
    return axis.output * axis.size >= axis.length and reaches_end
