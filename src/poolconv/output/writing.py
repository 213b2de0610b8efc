"""One input on its way through the steps and into one file."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial, reduce
from typing import Any

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.computed import Counted
from poolconv.engine.rounding import Counts, NodataTakenError
from poolconv.engine.values import Values
from poolconv.errors import ClusterError, PoolconvError, ReadError, UsageError, context, option
from poolconv.formats.registry import Format
from poolconv.formats.writer import writer_of
from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.image.image import Derived, Frame, Image
from poolconv.inputs import Input
from poolconv.limits import Limits
from poolconv.options import Options
from poolconv.output.metadata import check_holds_frames, keeps_palette, output_header, with_frames
from poolconv.output.paths import OutputSideFiles
from poolconv.output.report import Report
from poolconv.output.sample_type import OutputType, choose_output_type, marked, stretched
from poolconv.planning import Plan
from poolconv.result import PaletteUse, Result, cached_by_header, precision_for
from poolconv.runtime.files import Destination
from poolconv.runtime.names import shown
from poolconv.runtime.threads import thread_count
from poolconv.spelling import count
from poolconv.steps import Step

Progress = Callable[[float, int | None], None]  # It is told the frames done, and those in all.


class Output:
    """A file that is about to be written. Making one reads no pixel, and fails if the steps do not
    fit the input or the format cannot hold their result."""

    def __init__(
        self,
        input: Input,
        steps: Sequence[Step],
        format: Format,
        destination: Destination,
        options: Options | None = None,
        palette: PaletteUse | None = None,
    ) -> None:
        """By default the options are the input's, and a palette is kept wherever it can be."""
        self._input, self._steps, self._destination = input, steps, destination
        self._format, self._options = format.for_name(destination.path), options or input.options
        if "store" in format.holds:
            from poolconv.runtime.stores import check_replaceable

            with context(f"cannot write {destination.path}", unless=(UsageError,)):
                check_replaceable(destination)
        elif self._options.scheduler:
            raise UsageError(
                "a cluster takes the files of a batch or the chunks of a Zarr output; "
                f"write .zarr, or drop {option('scheduler')}"
            )
        self._end_to_end = "end to end" in format.holds and destination.is_stream
        with context(input.name):
            self._results = self._plan(palette)
            self._choose_storage(nodata_is_taken=False)

    @property
    def held_bytes(self) -> int:
        return max(result.held_bytes for result in self._results)

    def write(self, threads: int | None = None, progress: Progress | None = None) -> Report:
        """Compute the result and write it. A dry run only reports."""
        self._input.on_read = progress and self._counting_for(progress)
        threads = threads or thread_count(self._options.jobs)
        with context(self._input.name):
            if self._options.dry_run:
                return self._dry_run()
            try:
                return self._write(threads)
            except NodataTakenError:
                has_gone_out = self._format.is_array and self._destination.is_stream
                if has_gone_out or "nodata" not in self._format.holds:
                    raise
            self._choose_storage(nodata_is_taken=True)
            return self._write(threads)

    def _counting_for(self, progress: Progress) -> Callable[[float], None]:
        readings, done = 2 if self._options.stretches else 1, 0.0

        def advance(share: float) -> None:
            nonlocal done
            done += share / readings
            progress(done, self._input.frames)

        return advance

    def _plan(self, palette: PaletteUse | None) -> list[Result]:
        """Return a result for each of the input's images."""
        if len(self._input.images) > 1:
            self._check_several()
        return [
            Result(
                one, self._steps, self._options, palette=palette or self._palette_use(one.header)
            )
            for one in self._input.images
        ]

    def _check_several(self) -> None:
        pixels = sum(one.header.frame_count * one.header.shape.pixels for one in self._input.images)
        Limits.of(self._options.max_pixels).check_total(pixels)
        if not (self._end_to_end or "several images" in self._format.holds):
            raise PoolconvError(
                f"{self._format.title} cannot hold several series, such as pages of two sizes; "
                "choose one with --frame, or write TIFF"
            )

    def _palette_use(self, header: Header) -> PaletteUse:
        is_kept = keeps_palette(header, self._steps, self._format, self._options)
        return "indices" if is_kept else "as asked"

    def _choose_storage(self, *, nodata_is_taken: bool) -> None:
        settings = self._format, self._options, self._end_to_end, nodata_is_taken
        chosen = [
            _storage(one.given, one.plan, self._values(one), *settings) for one in self._results
        ]
        self._headers, self._types = [header for header, _ in chosen], [type for _, type in chosen]

    def _values(self, result: Result) -> Values:
        """Return the values that a result's type must hold."""
        return result.values

    def _write(self, threads: int) -> Report:
        format, destination, input = self._format, self._destination, self._input
        for result in self._results:
            result.check_held()
        label = f"cannot write {shown(destination.path, 'output')}"
        with context(label, unless=(ReadError, UsageError, ClusterError)), ExitStack() as cleanup:
            side_files = OutputSideFiles(destination, format, input.files)
            with self._open() as target:
                stored = [self._stored(number, threads) for number in range(len(self._results))]
                made = self._joined(stored)
                if self._options.scheduler:
                    from poolconv.output.cluster import OnCluster

                    made = [OnCluster(input, made[0], target)]
                images = [self._with_frames_counted(one, threads, cleanup) for one in made]
                writer = writer_of(format)(target, format, self._options, threads)
                writer.write(images)
                input.check_unchanged()
                side_files.check_not_misplaced(writer.side_files, images[0].header)
            writer.notes += side_files.renew(writer.side_files)
        headers = [header for image in images for header in (image.header, *image.reduced)]
        report = self._report(headers, writer.notes)
        counts, revised = reduce(Counts.plus, (one.counts for one in made)), writer.revised
        missing = [image.missing_count for image in input.images if image.header.has_missing]
        frames = sum(one.header.frames or one.frames_done for one in made)
        return report._replace(
            status="written",
            frames=revised.frame_count if revised else frames,
            shape=revised.shape if revised else report.shape,
            frames_known=True,
            clipped_low=counts.low,
            clipped_high=counts.high,
            missing=(sum(missing), counts.missing) if missing else None,
        )

    def _open(self) -> AbstractContextManager[Any]:
        """Give what the format's writer writes into: a stream, or a store's folder."""
        if "store" not in self._format.holds:
            is_text = not self._format.holds.isdisjoint(("text", "digits"))
            return self._destination.open(text=is_text)
        from poolconv.runtime.stores import open_store

        return open_store(self._destination)

    def _joined(self, stored: list[Result]) -> Sequence[Counted]:
        """Return the images that the writer is given."""
        return stored

    def _stored(self, number: int, threads: int) -> Result:
        """Return one of the results as the format holds it."""
        plain, header, chosen = self._results[number], self._headers[number], self._types[number]
        source, options, holds = plain.source, self._options, self._format.holds
        if header.frames is None and not (self._end_to_end or "frames" in holds):
            source = _OnlyOneFrame(source, self._format)
        # A type that nobody asked for needs more precision only if it rounds fractions.
        is_needed = options.dtype or not (header.dtype.kind == "f" or plain.values.is_whole)
        at_once = not (options.stretches or chosen.rounding.scales)
        precision = precision_for(header.dtype if is_needed else None, at_once=at_once)
        result = partial(
            Result, source, plain.plan.steps, options, palette=plain.palette, precision=precision
        )
        if options.stretches:  # Computing twice spares keeping the values.
            extremes = _extremes(result(), chosen.rounding.opaque is not None, threads)
            self._types[number] = chosen = stretched(chosen, options.range == "signed", *extremes)
        return result(rounding=chosen.rounding, header=header)

    def _with_frames_counted(self, result: Counted, threads: int, cleanup: ExitStack) -> Image:
        """A pipe's frames are counted, if the format needs that, in a temporary file."""
        if result.header.frames is not None or "frames" not in self._format.holds:
            return result
        from tempfile import TemporaryFile

        from poolconv.formats.raw import RawImage
        from poolconv.formats.source import Source

        file = cleanup.enter_context(TemporaryFile())  # noqa: SIM115
        file.writelines(band.data for band in result.all_bands(threads))
        file.seek(0)
        counted = result.header._replace(frames=result.frames_done)
        header = with_frames(counted, self._format, Limits.of(self._options.max_pixels), False)
        return RawImage(header, Source(file), header.dtype)

    def _dry_run(self) -> Report:
        """Report what a real run would find without reading a pixel."""
        destination = self._destination
        with context(f"cannot write {shown(destination.path, 'output')}"):
            folder = os.path.dirname(os.path.realpath(destination.path))
            if not (destination.is_stream or destination.make_folders or os.path.isdir(folder)):
                folder = os.path.dirname(destination.path)
                raise PoolconvError(f"there is no folder {folder}; make it first")
            report = self._report(self._headers, [])
        try:
            for result in self._results:
                result.check_held()
        except PoolconvError as error:  # A dry run holds nothing, so it only tells.
            return report.noting(f"a real run would stop: {error}")
        return report

    def _report(self, headers: Sequence[Header], writers_notes: Sequence[str]) -> Report:
        format, plan, frames = self._format, self._results[0].plan, self._input.frames
        written = [writer_of(format).foresee(header, format, self._options) for header in headers]
        notes = [note for step in self._steps for note in step.notes]
        for result, chosen, header in zip(self._results, self._types, headers, strict=True):
            notes += *result.given.notes, *chosen.notes, *header.notes
        notes += *self._input.notes, *(note for one in written for note in one.notes)
        notes += writers_notes
        for other in (result.plan for result in self._results):
            if (other.input, other.unread_slices) != (plan.input, plan.unread_slices):
                slices = other.unread_slices
                dropped = f", and {count(slices, 'slice')} dropped" if slices else ""
                notes.append(
                    f"also pages of {other.input}, which become {other.output} "
                    f"with {other.unread.pixels} pixels unread{dropped}"
                )
        return Report(
            self._input.files[0],
            self._destination.path,
            "planned",
            plan=plan,
            frames=sum(header.frame_count for header in headers),
            dtype=headers[0].dtype.name,
            notes=tuple(dict.fromkeys(notes)),
            shape=written[0].shape,
            frames_known=frames is not None,
        )


def reads_twice(steps: Sequence[Step], options: Options, format: Format | None) -> bool:
    """Whether writing may need the input twice: to count its frames, to find its range, or because
    a result turns out to equal the no-data value."""
    is_counted = options.levels or (format and "store" in format.holds)
    if is_counted or any(step.depth > 1 for step in steps):
        return True
    has_nodata = options.nodata not in (None, "none") and bool(format and "nodata" in format.holds)
    return has_nodata or (options.stretches and not options.dry_run)


@cached_by_header
def _storage(
    given: Header,
    plan: Plan,
    values: Values,
    format: Format,
    options: Options,
    end_to_end: bool,
    nodata_is_taken: bool,
) -> tuple[Header, OutputType]:
    """Choose how a format holds a result. `nodata_is_taken` says that a real value of the result
    is known to equal the input's no-data value."""
    values = values.divided()
    chosen = choose_output_type(given, plan, values, format, options)
    header, chosen = output_header(given, plan, chosen, format, options)
    if values.missing:
        header, marking = marked(header, given, plan, values, format, options, nodata_is_taken)
        rounding = chosen.rounding._replace(dtype=header.dtype, marking=marking)
        chosen = chosen._replace(rounding=rounding)
    header = with_frames(header, format, Limits.of(options.max_pixels), end_to_end)
    writer_of(format).foresee(header, format, options)  # It may still refuse.
    return header, chosen


def _extremes(result: Result, has_alpha: bool, threads: int) -> tuple[float, float]:
    """Find the least and the greatest finite colour."""
    values = result.values

    def measure(band: Array) -> list[float]:
        colours = band[:, :, : values.channels - has_alpha]
        samples = np.ma.compressed(colours) if values.missing else compact(colours)
        if not values.is_finite:
            samples = samples[np.isfinite(samples)]
        return [samples.min().item(), samples.max().item()] if samples.size else []

    found: list[float] = []
    for _, bands in result.bands(measure, threads):
        found += (value for pair in bands for value in pair)
        found = [min(found), max(found)] if found else []
    return min(found, default=0), max(found, default=0)


class _OnlyOneFrame(Derived):
    """A pipe's pictures, on their way into a format that holds one. A second is an error."""

    def __init__(self, source: Image, format: Format) -> None:
        super().__init__(source, source.header)
        self._format = format

    def frames(self, threads: int) -> Iterator[Frame]:
        for number, frame in enumerate(self.source.frames(threads)):
            if number:
                check_holds_frames(self._format, "several frames")
            yield frame
