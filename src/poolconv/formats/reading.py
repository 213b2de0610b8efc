"""Opening any input, and what holds for every format: one line for damage, `--frame`, limits."""

from collections.abc import Iterator, Sequence
from typing import Self

from poolconv.errors import ReadError, context, option
from poolconv.formats.maps.side_files import SideFiles
from poolconv.formats.reader import corrupt, decoding
from poolconv.formats.registry import HEAD_BYTES, recognise, suffix_of
from poolconv.formats.source import Source
from poolconv.image.arrays import Array
from poolconv.image.frames import Frame, Series
from poolconv.image.header import Header
from poolconv.options import Options


class Input:
    """An open file: its format, and its series, whose headers are read and whose pixels are not."""

    def __init__(self, path: str, options: Options, *, twice: bool = False) -> None:
        """With `twice`, even a pipe's frames can be read more than once."""
        source = Source.open(path)
        self._mask: Input | None = None
        try:
            if twice:
                source.spool()
            self.format = format = recognise(source.peek(HEAD_BYTES), suffix_of(path))
            self.side_files = format.side_files(path)
            with decoding(format.title):
                self._reader = format.reader()(source, format.name, options, self.side_files)
                stored = self._reader.read_headers()
            self.series: list[Series] = [_Checked(one, format.title) for one in stored]
            self._read_as_maps(options)
            if options.frame is not None:
                self.series = [OneFrame.among(self.series, options.frame)]
        except BaseException:
            source.close()
            if self._mask:
                self._mask.close()
            raise

    def _read_as_maps(self, options: Options) -> None:
        """Side files speak of the first series, which is all that GDAL sees."""
        if mask := self.side_files.mask:
            with context(mask, ReadError):
                self._mask = Input(mask, Options())
        for number, series in enumerate(self.series):
            side_files = SideFiles() if number else self.side_files
            if series.header.is_map or side_files.describe_a_map:
                from poolconv.formats.maps.meaning import as_map

                own_mask = self._mask.series[0] if self._mask and not number else None
                self.series[number] = as_map(series, side_files, own_mask, options)

    @property
    def notes(self) -> list[str]:
        """What reading has shown so far."""
        notes, dropped = self._reader.notes, sorted(self._reader.dropped)
        return [*notes, f"not carried: {', '.join(dropped)}"] if dropped else notes

    def drain(self) -> None:
        """Take what is left in a pipe, so that the program that fills it does not fail."""
        self._reader.source.drain()

    def check_unchanged(self) -> None:
        """Fail if another program has written to it since it was opened."""
        self._reader.source.check_unchanged()
        if self._mask:
            self._mask.check_unchanged()

    def close(self) -> None:
        self._reader.close()
        if self._mask:
            self._mask.close()


class OneFrame(Series):
    def __init__(self, series: Series, number: int) -> None:
        self._series, self._number = series, number
        self.seekable, self.held_rows = series.seekable, series.held_rows
        stack, ndim = series.header.stack, series.header.ndim
        self.header = series.header._replace(
            frames=1,
            plays=None,
            ndim=ndim and min(ndim, 3),
            stack=stack and stack._replace(shape=(), axes=""),
        )

    @classmethod
    def among(cls, all_series: Sequence[Series], number: int) -> Self:
        """Frames are numbered straight through the file."""
        first = 0
        for series in all_series:
            if series.header.frames is None or number < first + series.header.frames:
                return cls(series, number - first)
            first += series.header.frames
        raise _no_such_frame(number, first)

    def frames(self, threads: int) -> Iterator[Frame]:
        passed = 0
        for frame in self._series.frames(threads):
            if passed == self._number:
                yield frame
                return
            passed += 1
        raise _no_such_frame(self._number, passed)


def _no_such_frame(number: int, frames: int) -> ReadError:
    return ReadError(f"there is no frame {number}; {option('frame')} counts from 0 to {frames - 1}")


class _Checked(Series):
    """Damage met in decoding becomes one line, as does a decoder at odds with its header."""

    def __init__(self, series: Series, title: str) -> None:
        self._series, self._title, self.header = series, title, series.header
        self.seekable, self.held_rows = series.seekable, series.held_rows
        if min(self.header.shape) < 1 or self.header.frames == 0:
            raise corrupt(title, "it has no pixels")

    def frames(self, threads: int) -> Iterator[Frame]:
        with decoding(self._title):
            for frame in self._series.frames(threads):
                yield _CheckedFrame(frame, self.header, self._title)


class _CheckedFrame(Frame):
    def __init__(self, frame: Frame, header: Header, title: str) -> None:
        self._frame, self._header, self._title = frame, header, title
        self.duration, self.reads_at_once = frame.duration, frame.reads_at_once

    def read(self, rows: range) -> Array:
        with decoding(self._title):
            band = self._frame.read(rows)
        header = self._header
        if band.shape != (len(rows), *header.shape[1:]):
            raise corrupt(self._title, "its pixels do not match its header")
        if header.palette is not None and band.max() >= len(header.palette):
            raise corrupt(self._title, "a pixel names a colour that its palette lacks")
        if header.maxval and band.max() > header.maxval:
            raise corrupt(self._title, f"it has values above its maxval of {header.maxval}")
        return band

    def finish(self) -> None:
        with decoding(self._title):
            self._frame.finish()
