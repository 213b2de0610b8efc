"""One input file on its way through the steps."""

import sys
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from poolconv.errors import PoolconvError, UsageError, context
from poolconv.files import STANDARD, Destination, shown
from poolconv.formats.reading import open_pictures
from poolconv.formats.registry import FORMATS, Format, suffix_of
from poolconv.options import Options
from poolconv.pipeline.parts import Part
from poolconv.pipeline.result import Result
from poolconv.planning import Plan
from poolconv.report import Report
from poolconv.steps import Step


class Task:
    """Making one reads the header only; pixels are decoded when something first needs them."""

    def __init__(
        self, source: str, steps: Sequence[Step], options: Options, format: Format | None = None
    ) -> None:
        self.source, self.options, self._name = source, options, shown(source, "input")
        with context(self._name):
            target = sys.stdin.fileno() if source == STANDARD else source
            with open(target, "rb", closefd=source != STANDARD) as file:
                self._opened = open_pictures(file, suffix_of(source), options)
            self.format = format or FORMATS[self._opened[0].picture.format]
            self.parts = [Part(part, steps, self.format, options) for part in self._opened]

    @property
    def plan(self) -> Plan:
        return self.parts[0].plan

    @property
    def footprint(self) -> int:
        """About how many bytes the decoded input and the result take together."""
        return sum(part.footprint for part in self.parts)

    def use_threads(self, threads: int) -> None:
        for part in self.parts:
            part.threads = threads

    def as_values(self) -> "Task":
        """The same task with NPY output: unrounded values, and colours for palette indices."""
        task = copy(self)
        task.format, task.options = FORMATS["npy"], replace(self.options, dtype=None, range=None)
        if any(part.picture.palette is not None for part in self.parts):
            task.parts = [Part(p, self.plan.steps, task.format, self.options) for p in self._opened]
        return task

    def decode(self) -> None:
        with context(self._name):
            for part in self.parts:
                part.frames()

    def prepare(self, destination: Destination, steps: int | None = None) -> list[Result]:
        """All that can be checked and made ready for writing, without the pixels."""
        if destination.path == STANDARD and not self.format.is_text and sys.stdout.isatty():
            raise UsageError(f"{self.format.title} is not for a terminal; redirect it, or use -o")
        with context(self._name):
            if len(self.parts) > 1 and self.format.name != "tiff":
                raise PoolconvError(
                    f"{self.format.title} cannot hold pages of different sizes or kinds; "
                    "choose one with --frame, or write TIFF"
                )
            plans = (part.plan if steps is None else part.plan.first(steps) for part in self.parts)
            return [
                Result.of(part, plan, self.format, self.options)
                for part, plan in zip(self.parts, plans, strict=True)
            ]

    def write(self, destination: Destination, steps: int | None = None) -> Report:
        """Write the result of all the steps, or of that many. A dry run only reports."""
        results = self.prepare(destination, steps)
        if self.options.dry_run:
            return self._report(destination, results, [n for r in results for n in r.notes])
        self.decode()
        label = f"{self._name}: cannot write {shown(destination.path, 'output')}"
        with context(label), destination.open() as stream:
            encoded = [result.encode(stream, self.options) for result in results]
        report = self._report(destination, results, [n for _, notes in encoded for n in notes])
        low, high = map(sum, zip(*(clipped for clipped, _ in encoded), strict=True))
        return report._replace(status="written", clipped_low=low, clipped_high=high)

    def _report(self, destination: Destination, results: list[Result], notes: list[str]) -> Report:
        notes += (
            f"also pages of {plan.input}, which become {plan.output} "
            f"with {plan.unread.pixels} pixels unread"
            for _, plan, *_ in results
            if plan.input != self.plan.input
        )
        return Report(
            self.source,
            destination.path,
            "planned",
            plan=results[0].plan,
            frames=sum(result.picture.frames for result in results),
            dtype=results[0].picture.dtype.name,
            notes=tuple(dict.fromkeys(notes)),
        )
