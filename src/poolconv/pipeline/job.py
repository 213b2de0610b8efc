"""One input file on its way through the steps."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import reduce
from typing import Self, TypeAlias

from poolconv.engine.rounding import Counts, NodataTakenError
from poolconv.errors import PoolconvError, ReadError, UsageError, context
from poolconv.formats.reading import Input, OneFrame
from poolconv.formats.registry import FORMATS, Format, Holds
from poolconv.image.frames import HeldSeries, Series
from poolconv.options import Options
from poolconv.pipeline.computation import Computation
from poolconv.pipeline.outputs import OutputSideFiles
from poolconv.pipeline.palettes import keeps_palette, palette_reading
from poolconv.pipeline.report import Report
from poolconv.pipeline.result import Result
from poolconv.planning.plan import Plan
from poolconv.runtime.files import Destination, shown
from poolconv.runtime.threads import thread_count
from poolconv.steps import Step

Progress: TypeAlias = Callable[[float, int | None], None]  # Frames done, and frames in all.

_HELD_FOR_VIEWS_BYTES = 16 << 20


class Job:
    """Making one reads the headers and plans the steps. Close it, or use it in a `with`."""

    def __init__(
        self,
        source: str,
        steps: Sequence[Step],
        options: Options,
        format: Format | None = None,
        *,
        inspected: bool = False,
    ) -> None:
        """`inspected` says that the pixels will be wanted again, for pictures or single steps."""
        self.source, self.options, self._name = source, options, shown(source, "input")
        twice = inspected or (options.range in ("signed", "normalize") and not options.dry_run)
        # A result that turns out to equal the no-data value means starting again.
        twice |= options.nodata not in (None, "none") and bool(
            format and Holds.NODATA in format.holds
        )
        with context(self._name), ExitStack() as on_error:
            self._input = Input(source, options, twice=twice)
            on_error.callback(self.close)
            self.format = format or self._input.format
            self._computations = [
                Computation(
                    s, steps, options, indices=keeps_palette(s.header, steps, self.format, options)
                )
                for s in self._input.series
            ]
            self._check_total()
            on_error.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *details: object) -> None:
        with closing(self):
            if error is None:
                self._input.drain()

    def close(self) -> None:
        self._input.close()

    @property
    def plan(self) -> Plan:
        return self._computations[0].plan

    @property
    def frames(self) -> int | None:
        """None while a pipe may bring more."""
        counts = [series.header.frames for series in self._input.series]
        return None if None in counts else sum(filter(None, counts))

    @property
    def _files(self) -> list[str]:
        """Those that are read."""
        return [self.source, *self._input.side_files.paths]

    @property
    def held_bytes(self) -> int:
        with context(self._name):
            return max(computation.held_bytes for computation in self._computations)

    def write(
        self, destination: Destination, threads: int | None = None, progress: Progress | None = None
    ) -> Report:
        """Write the result of the steps. A dry run only reports."""
        if progress:
            self._report_progress_to(progress)
        try:
            return self._write(self._computations, self.format, destination, threads)
        except NodataTakenError:
            is_out = self.format.is_array and destination.is_stream  # Part of it, at least.
            if is_out or Holds.NODATA not in self.format.holds:
                raise
        return self._write(
            self._computations, self.format, destination, threads, nodata_is_taken=True
        )

    def check_unchanged(self) -> None:
        with context(self._name):
            self._input.check_unchanged()

    def check_values(self) -> None:
        """Fail now, before anything is written, if `write_values` would for any step."""
        with context(self._name):
            if len(self._input.series) > 1:
                raise PoolconvError(
                    "--save-steps cannot hold pages of different sizes or kinds; "
                    "choose one with --frame"
                )
            for steps in range(1, len(self.plan.layers) + 1):
                Result(self._values(self._input.series[0], steps), FORMATS["npy"], 1, False)

    def write_values(self, destination: Destination, steps: int) -> None:
        """Write the unrounded values after that many steps, as NPY."""
        computations = [self._values(series, steps) for series in self._input.series]
        self._write(computations, FORMATS["npy"], destination, None)

    def first_frame(self) -> Computation:
        """Its unrounded values, for views. They look often, so a frame that fits is kept."""
        series: Series = OneFrame(self._input.series[0], 0)
        if series.header.shape.height * series.header.row_bytes <= _HELD_FOR_VIEWS_BYTES:
            series = HeldSeries(series)
        return self._values(series, len(self.plan.layers))

    def _values(self, series: Series, steps: int) -> Computation:
        dtype = self.options.dtype if self.options.dtype == "float64" else None
        options = replace(self.options, dtype=dtype, range=None)
        as_written = keeps_palette(series.header, self.plan.steps, self.format, self.options)
        computation = Computation(series, self.plan.steps[:steps], options)
        return (
            computation.on_indices()
            if as_written and not palette_reading(series.header, options)
            else computation
        )

    def _write(
        self,
        computations: list[Computation],
        format: Format,
        destination: Destination,
        threads: int | None,
        *,
        nodata_is_taken: bool = False,
    ) -> Report:
        format = format.for_name(destination.path)
        with context(self._name), ExitStack() as cleanup:
            end_to_end = Holds.END_TO_END in format.holds and destination.is_stream
            if len(computations) > 1 and not (end_to_end or Holds.SERIES in format.holds):
                raise PoolconvError(
                    f"{format.title} cannot hold several series, such as pages of two sizes; "
                    "choose one with --frame, or write TIFF"
                )
            threads = threads or thread_count(self.options.jobs)
            results = [
                Result(one, format, threads, end_to_end, nodata_is_taken=nodata_is_taken)
                for one in computations
            ]
            if not self.options.dry_run:
                for computation in computations:
                    computation.check_held()
            label = f"cannot write {shown(destination.path, 'output')}"
            with context(label, unless=(ReadError, UsageError)):
                if self.options.dry_run:
                    _check_folder(destination)
                    return self._report(destination, format, results)
                side_files = OutputSideFiles(destination, format, self._files)
                with destination.open(text=format.is_printable) as stream:
                    for result in results:
                        result.prepare(cleanup)
                    writer = format.writer()(stream, self.options)
                    writer.write(results)
                    self._input.check_unchanged()
                    legend = results[0].header.legend
                    is_placed = bool(legend and "georeferencing" in legend.contents())
                    side_files.check_not_misplaced(writer.side_files, is_placed)
                writer.notes += side_files.renew(writer.side_files)
        report = self._report(destination, format, results, writer.notes)
        counts = [result.missing for result in results if result.missing]
        low, high, _ = reduce(Counts.plus, (result.counts for result in results))
        report = report._replace(
            status="written",
            frames=sum(result.frames_done for result in results),
            frames_known=True,
            clipped_low=low,
            clipped_high=high,
            missing=(sum(a for a, _ in counts), sum(b for _, b in counts)) if counts else None,
        )
        if revised := writer.revised:
            return report._replace(frames=revised.frame_count, shape=revised.shape)
        return report

    def _report(
        self,
        destination: Destination,
        format: Format,
        results: list[Result],
        more: Sequence[str] = (),
    ) -> Report:
        stored = [format.writer().foresee(result.header, self.options) for result in results]
        notes = [note for step in self.plan.steps for note in step.notes]
        notes += (note for result in results for note in result.notes)
        notes += (*self._input.notes, *(note for header in stored for note in header.notes), *more)
        notes += (
            f"also pages of {plan.input}, which become {plan.output} "
            f"with {plan.unread.pixels} pixels unread"
            for plan in (result.computation.plan for result in results)
            if plan.input != self.plan.input
        )
        if self.options.dry_run:
            notes += filter(None, map(_refusal, self._computations))
        return Report(
            self.source,
            destination.path,
            "planned",
            plan=results[0].computation.plan,
            frames=self.frames or 1,
            dtype=results[0].header.dtype.name,
            notes=tuple(dict.fromkeys(notes)),
            shape=stored[0].shape,
            frames_known=self.frames is not None,
        )

    def _check_total(self) -> None:
        """Each series is within the limit; so must they be together."""
        if len(self._computations) > 1:
            headers = [computation.header for computation in self._computations]
            pixels = sum(header.frame_count * header.shape.pixels for header in headers)
            self._computations[0].limits.check_total(pixels)

    def _report_progress_to(self, progress: Progress) -> None:
        trips, done = 2 if self.options.range in ("signed", "normalize") else 1, 0.0

        def advance(share: float) -> None:
            nonlocal done
            done += share / trips
            progress(done, self.frames)

        for computation in self._computations:
            computation.on_read = advance


def _refusal(computation: Computation) -> str | None:
    """A dry run holds nothing, so it only tells of the limit on that."""
    try:
        computation.check_held()
    except PoolconvError as error:
        return f"a real run would stop: {error}"
    return None


def _check_folder(destination: Destination) -> None:
    """What opening it would find, for a dry run."""
    if destination.is_stream or destination.make_folders:
        return
    if not os.path.isdir(os.path.dirname(os.path.realpath(destination.path))):
        folder = os.path.dirname(destination.path)
        raise PoolconvError(f"there is no folder {folder}; make it first")
