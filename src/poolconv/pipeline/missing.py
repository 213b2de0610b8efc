"""Finding an input's missing samples, and counting them."""

from collections.abc import Iterator

import numpy as np

from poolconv.image.arrays import Array, cut, split
from poolconv.image.frames import ConvertedSeries, Frame, Series, rows_in_band
from poolconv.image.nodata import as_sample, with_mask
from poolconv.options import Options


def with_missing(series: Series, options: Options) -> Series:
    """The series with its missing samples masked, if it can have any."""
    header = series.header
    if isinstance(series, MaskedSeries):
        return series
    if options.nodata == "none":
        return _Unmasked(series) if header.masked or header.nodata is not None else series
    nodata = header.nodata if options.nodata is None else options.nodata
    assert not isinstance(nodata, str)
    stored = None if nodata is None else as_sample(nodata, header.dtype)
    if stored is None and not header.masked:
        return series if header.nodata is None else _Unmasked(series)
    return MaskedSeries(series, stored, options)


class _Unmasked(ConvertedSeries):
    def __init__(self, series: Series) -> None:
        super().__init__(series, series.header._replace(nodata=None, masked=False), np.asarray)


class MaskedSeries(Series):
    """Its bands are masked arrays. `count` is the missing samples of the last trip through it."""

    def __init__(self, series: Series, nodata: float | None, options: Options) -> None:
        self.is_exact = options.nodata is not None  # The user's value has passed through no file.
        self.alpha = series.header.alpha and options.alpha != "channel"
        self._series, self.header, self.count = series, series.header._replace(nodata=nodata), 0
        self.seekable, self.held_rows = series.seekable, series.held_rows

    def frames(self, threads: int) -> Iterator[Frame]:
        self.count = 0
        return (_MaskedFrame(frame, self) for frame in self._series.frames(threads))


class _MaskedFrame(Frame):
    def __init__(self, frame: Frame, series: MaskedSeries) -> None:
        self._frame, self._series, self.duration = frame, series, frame.duration
        self._uncounted = np.ones(series.header.shape.height, bool)

    def read(self, rows: range) -> Array:
        if not self._series.seekable:
            self._count_above(rows.start)
        return self._read(rows)

    def finish(self) -> None:
        self._count_above(len(self._uncounted))
        self._frame.finish()

    def _count_above(self, stop: int) -> None:
        """Rows that no window reads may have missing samples too."""
        if (left := np.flatnonzero(self._uncounted[:stop])).size:
            for rows in split(
                range(left[0], left[-1] + 1), rows_in_band(self._series.header.row_bytes)
            ):
                if self._uncounted[cut(rows)].any():
                    self._read(rows)

    def _read(self, rows: range) -> Array:
        series = self._series
        band = with_mask(
            self._frame.read(rows), series.header.nodata, series.alpha, series.is_exact
        )
        missing, fresh = np.ma.getmaskarray(band), self._uncounted[cut(rows)]
        self._series.count += int(np.count_nonzero(missing if fresh.all() else missing[fresh]))
        fresh[:] = False
        return band
