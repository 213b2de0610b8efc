"""Finding an input's missing samples, and counting them."""

import math
from collections.abc import Iterator

import numpy as np

from poolconv.engine.values import holds
from poolconv.image.arrays import Array, DType, cut, split
from poolconv.image.frames import ConvertedSeries, Frame, Series, rows_in_band
from poolconv.options import Options

_NEAR = 1e-6  # Tags give the largest float32 to as few as seven digits.


def with_missing(series: Series, options: Options) -> Series:
    """The series with its missing samples masked, if it can have any."""
    header = series.header
    if isinstance(series, MaskedSeries):
        return series
    if options.nodata == "none":
        return _Unmasked(series) if header.masked or header.nodata is not None else series
    nodata = header.nodata if options.nodata is None else options.nodata
    assert not isinstance(nodata, str)
    stored = None if nodata is None else as_stored(nodata, header.dtype)
    if stored is None and not header.masked:
        return series if header.nodata is None else _Unmasked(series)
    return MaskedSeries(series, stored)


def as_stored(nodata: float, dtype: DType) -> float | None:
    """The value as that type holds it, if it can."""
    if dtype.kind != "f":
        return int(nodata) if holds(dtype, nodata, nodata) and nodata == int(nodata) else None
    largest = float(np.finfo(dtype).max)
    if largest < abs(nodata) < math.inf:
        return math.copysign(largest, nodata) if _is_largest(nodata, dtype) else None
    return float(dtype.type(nodata))


def _is_largest(value: float, dtype: DType) -> bool:
    return dtype.kind == "f" and math.isclose(abs(value), np.finfo(dtype).max.item(), rel_tol=_NEAR)


class _Unmasked(ConvertedSeries):
    def __init__(self, series: Series) -> None:
        super().__init__(series, series.header._replace(nodata=None, masked=False), np.asarray)


class MaskedSeries(Series):
    """Its bands are masked arrays. `count` is the missing samples of the last trip through it."""

    def __init__(self, series: Series, nodata: float | None) -> None:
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
        band = masked(self._frame.read(rows), self._series.header.nodata, self._series.header.alpha)
        missing, fresh = np.ma.getmaskarray(band), self._uncounted[cut(rows)]
        self._series.count += int(np.count_nonzero(missing if fresh.all() else missing[fresh]))
        fresh[:] = False
        return band


def masked(band: Array, nodata: float | None, alpha: bool) -> Array:
    """Alpha is no measurement: it is missing only with all its colours."""
    samples, missing = np.asarray(band), np.ma.getmask(band)
    if nodata is not None:
        found = np.isnan(samples) if math.isnan(nodata) else samples == nodata
        if _is_largest(nodata, samples.dtype):
            found |= samples == math.copysign(np.finfo(samples.dtype).max.item(), nodata)
        if alpha:
            found[..., -1] = found[..., :-1].all(axis=-1)
        missing = found if missing is np.ma.nomask else found | missing
    return np.ma.MaskedArray(samples, missing)
