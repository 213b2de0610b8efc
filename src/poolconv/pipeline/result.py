"""A computation's frames, as one format will hold them: what a writer draws on."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np

from poolconv.engine.blocks import compact
from poolconv.engine.execute import Bands, Execution, by_frame
from poolconv.engine.rounding import Counts
from poolconv.formats.raw import RawSeries
from poolconv.formats.registry import Format, Holds
from poolconv.formats.source import Source
from poolconv.formats.writer import Encoded, all_bands
from poolconv.image.arrays import Array, split
from poolconv.image.frames import SlidingFrame
from poolconv.options import Options
from poolconv.pipeline import metadata
from poolconv.pipeline.computation import Computation
from poolconv.pipeline.marking import marked
from poolconv.pipeline.output_type import choose_output_type, stretched
from poolconv.runtime.threads import ordered_map


class Result:
    """Making one fails, with no pixel read, if the format cannot hold it."""

    def __init__(
        self,
        computation: Computation,
        format: Format,
        threads: int,
        end_to_end: bool,
        *,
        nodata_is_taken: bool = False,
    ) -> None:
        """`nodata_is_taken` says that a real result is known to equal the input's no-data value."""
        self._format, self._threads, self._end_to_end = format, threads, end_to_end
        source, plan, options = computation.header, computation.plan, computation.options
        values = computation.program.values.divided()
        self._type = choose_output_type(source, plan, values, format, options)
        header, self._type = metadata.output_header(source, plan, self._type, format, options)
        if values.missing:
            header, marking = marked(header, computation, format, nodata_is_taken)
            rounding = self._type.rounding._replace(dtype=header.dtype, marking=marking)
            self._type = self._type._replace(rounding=rounding)
        self.header = metadata.with_frames(header, format, computation.limits, end_to_end)
        scaled = self._type.rounding.scales or options.range in ("signed", "normalize")
        self.computation = computation.stored_as(header.dtype, scaled=scaled)
        self.counts, self.frames_done = Counts(), 0
        self._spooled: Computation | None = None

    @property
    def missing(self) -> tuple[int, int] | None:
        """Samples in and out, if there can be such."""
        given = self.computation.missing
        return None if given is None else (given, self.counts.missing)

    @property
    def notes(self) -> list[str]:
        return [*self.computation.header.notes, *self._type.notes, *self.header.notes]

    def prepare(self, cleanup: ExitStack) -> None:
        """Find what a writer must know first, and only the pixels can tell."""
        if (rule := self.computation.options.range) in ("signed", "normalize"):
            self._type = stretched(self._type, rule, *self._extremes())
        if self.header.frames is None and Holds.FRAMES in self._format.holds:
            self._spool(cleanup)

    def frames(self, encode: Callable[[Array], Encoded], rows: int | None = None) -> Bands[Encoded]:
        computed = (self._spooled or self.computation).program.last.bands
        pieces = split(range(self.header.shape.height), rows) if rows else computed
        if pieces == computed:
            return self._stream(encode)

        def regrouped() -> Iterator[tuple[float | None, Array]]:
            for duration, bands in self._stream(lambda band: band):
                frame = SlidingFrame(bands)
                yield from ((duration, frame.read(piece)) for piece in pieces)

        threads = self._threads if len(pieces) > 1 or self.header.frames != 1 else 1
        encoded = ordered_map(
            lambda item: (item[0], encode(item[1])),
            regrouped(),
            threads,
            caller_works=self.header.frames is not None,
        )
        return by_frame(encoded, len(pieces))

    def _stream(self, encode: Callable[[Array], Encoded]) -> Bands[Encoded]:
        computation = self._spooled or self.computation
        rounding = None if self._spooled else self._type.rounding
        execution = Execution(computation.program, self._threads, rounding)
        is_timed = self.computation.header.plays is not None
        for number, (duration, bands) in enumerate(computation.stream(execution, encode), 1):
            if number > 1 and self.header.frames is None and not self._end_to_end:
                metadata.check_holds_frames(self._format, "several frames")
            self.frames_done = number
            yield duration if is_timed else metadata.DEFAULT_DURATION, bands
        self.counts = self.counts.plus(execution.counts)

    def _extremes(self) -> tuple[float, float]:
        """The least and greatest finite colour. Computing twice spares keeping the values."""
        program = self.computation.program
        colours = program.values.channels - (self._type.rounding.opaque is not None)

        def measure(band: Array) -> list[float]:
            colour = band[:, :, :colours]
            samples = np.ma.compressed(colour) if program.values.missing else compact(colour)
            if not program.values.is_finite:
                samples = samples[np.isfinite(samples)]
            return [samples.min().item(), samples.max().item()] if samples.size else []

        found: list[float] = []
        for _, bands in self.computation.stream(Execution(program, self._threads), measure):
            found += (value for pair in bands for value in pair)
            found = [min(found), max(found)] if found else []
        return min(found, default=0), max(found, default=0)

    def _spool(self, cleanup: ExitStack) -> None:
        """A pipe's frames are counted by keeping their results in a temporary file."""
        from tempfile import TemporaryFile

        file = cleanup.enter_context(TemporaryFile())  # noqa: SIM115
        file.writelines(all_bands(self, lambda band: band.data))
        file.seek(0)
        counted = self.header._replace(frames=self.frames_done)
        self.header = metadata.with_frames(counted, self._format, self.computation.limits, False)
        series = RawSeries(counted, Source(file), counted.dtype)
        options = Options(nodata="none", max_pixels=self.computation.options.max_pixels)
        self._spooled = Computation(series, [], options, indices=True)
