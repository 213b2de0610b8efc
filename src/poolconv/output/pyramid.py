"""Writing a pyramid: how many levels it has, and the one type that they share."""

from collections.abc import Sequence
from itertools import count

from poolconv.engine.computed import Counted
from poolconv.engine.values import Values
from poolconv.errors import PoolconvError, UsageError, option
from poolconv.formats.registry import Format
from poolconv.image.header import Header
from poolconv.inputs import Input
from poolconv.output.report import Report
from poolconv.output.writing import Output
from poolconv.pyramid import BYTES_UNDER_WAY, Pyramid
from poolconv.result import PaletteUse, Result
from poolconv.runtime.files import Destination
from poolconv.steps import Step

_SMALL_SIDE = 512  # With `auto`, levels are added until no side is longer than this.


class PyramidOutput(Output):
    """Its results are the levels. The first is planned as a pool of one pixel, so that its type and
    metadata are chosen as the others' are."""

    def __init__(
        self, input: Input, steps: Sequence[Step], format: Format, destination: Destination
    ) -> None:
        if len(steps) != 1:
            raise UsageError(f"a pyramid is made by one pool, not by {len(steps)} steps")
        if input.options.stretches:
            raise UsageError(f"a pyramid holds the input itself, so drop {option('range')}")
        if not format.pyramid_writer_class:
            raise UsageError(f"{format.title} cannot hold a pyramid; write TIFF or Zarr")
        if steps[0].depth > 1 and "levels in depth" not in format.holds:
            raise UsageError(f"the levels of a {format.title} cannot lose slices; write Zarr")
        format = format._replace(writer_class=format.pyramid_writer_class)
        holds = format.holds
        if input.frames != 1 or format.for_name(destination.path) != format:
            holds -= {"mask"}  # OME has no place for them.
        super().__init__(input, steps, format._replace(holds=holds), destination)

    @property
    def held_bytes(self) -> int:
        return super().held_bytes + BYTES_UNDER_WAY

    def _plan(self, palette: PaletteUse | None) -> list[Result]:
        if len(self._input.images) > 1:
            raise PoolconvError("it has several series, and a pyramid is made of one")
        (image,), (step,), wanted = self._input.images, self._steps, self._options.levels
        palette, levels = self._palette_use(image.header), list[Result]()
        for number in count():
            level = Result(image, [step.at_level(number)], self._options, palette=palette)
            if levels and _size(level) == _size(levels[-1]):
                if wanted == "auto":
                    break
                raise PoolconvError(f"it is too small for more than {number - 1} reduced levels")
            levels.append(level)
            sides, window = level.plan.output, step.at_level(1)
            is_small = all(sides[n] <= _SMALL_SIDE or window.axis(n, 1).size == 1 for n in (0, 1))
            if number == wanted or (wanted == "auto" and is_small):
                break
        return levels

    def _values(self, result: Result) -> Values:
        return self._results[-1].values

    def _joined(self, stored: list[Result]) -> Sequence[Counted]:
        return [Pyramid(stored)]

    def _report(self, headers: Sequence[Header], writers_notes: Sequence[str]) -> Report:
        plans = tuple(result.plan for result in self._results)
        report = super()._report(headers, writers_notes)
        plan = plans[1] if len(plans) > 1 else plans[0]  # That of the first reduced level, if any.
        return report._replace(plan=plan, levels=plans, frames=headers[0].frame_count)


def _size(level: Result) -> tuple[object, ...]:
    return level.plan.output, level.header.frames
