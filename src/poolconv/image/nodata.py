"""Missing samples in an input: which sample a no-data value names, and masking and counting them.

From here on, the bands of an image whose header `has_missing` are masked arrays.
"""

import math
from collections.abc import Iterator

import numpy as np

from poolconv.image.arrays import FLOAT32, FLOAT64, Array, DType, cut, limits, split
from poolconv.image.header import Header
from poolconv.image.image import Derived, Frame, Image, rows_in_band
from poolconv.options import Options

_GDAL_TOLERANCE = 4 * float(np.finfo(FLOAT32).eps)  # Relative. It serves for float64 too.
_NEAR_LARGEST = 1e-3  # Files give the largest float32 as briefly as -3.4e38.


def with_nodata(header: Header, text: str, bits: int | None = None) -> Header:
    """The header with the no-data value that a file spells so, for samples of that many bits."""
    if (nodata := parse_nodata(text, header.dtype, bits)) is None:
        note = "its no-data value was ignored, since no sample can equal it"
        return header.noting(note, nodata=None)
    return header._replace(nodata=nodata)


def parse_nodata(text: str, dtype: DType, bits: int | None = None) -> float | None:
    """The sample that the text names, if there is one."""
    try:
        value = float(text.replace(",", "."))  # Some locales wrote a decimal comma.
    except ValueError:
        return None
    if text.strip().lstrip("-").isdecimal() and math.isfinite(value):
        value = int(text)  # A float has only 53 bits.
    sample = as_sample(value, dtype)
    is_too_wide = sample is not None and dtype.kind == "u" and bits and sample >= 1 << bits
    return None if is_too_wide else sample


def as_sample(nodata: float, dtype: DType) -> float | None:
    """The value as that type holds it, if it can."""
    if dtype.kind != "f":
        least, most = limits(dtype)
        return int(nodata) if least <= nodata <= most and nodata == int(nodata) else None
    largest = float(np.finfo(dtype).max)
    if largest < abs(nodata) < math.inf:
        return math.copysign(largest, nodata) if _is_largest(nodata, dtype) else None
    return float(dtype.type(nodata))


def equals_nodata(samples: Array, nodata: float, *, exactly: bool = False) -> Array:
    """Where the samples are the no-data value. As in GDAL, floats need only be very near to it,
    since a file gives it as text and its samples may have passed through float32."""
    found: Array
    if math.isnan(nodata):
        found = np.isnan(samples)
    elif samples.dtype.kind != "f" or not (margin := _margin(nodata, exactly)):
        found = samples == nodata
    else:
        largest = np.finfo(samples.dtype).max.item()
        found = samples >= max(nodata - margin, -largest)
        found &= samples <= min(nodata + margin, largest)
    return found


def _margin(nodata: float, exactly: bool) -> float:
    if _is_largest(nodata, FLOAT32) or _is_largest(nodata, FLOAT64):
        return abs(nodata) * _NEAR_LARGEST
    return 0 if exactly or math.isinf(nodata) else abs(nodata) * _GDAL_TOLERANCE


def _is_largest(value: float, dtype: DType) -> bool:
    if dtype.kind != "f" or dtype.itemsize < FLOAT32.itemsize:
        return False
    return math.isclose(abs(value), np.finfo(dtype).max.item(), rel_tol=_NEAR_LARGEST)


def with_missing(image: Image, options: Options) -> Image:
    """Return the image with its missing samples masked, as the file and `--nodata` mark them."""
    header = image.header
    nodata = header.nodata if options.nodata is None else options.nodata
    sample = None if nodata is None or isinstance(nodata, str) else as_sample(nodata, header.dtype)
    if nodata != "none" and (sample is not None or header.masked):
        return _MaskedImage(image, sample, options)
    plain = header._replace(nodata=None, masked=False)
    return image.map(plain, np.asarray) if header.has_missing else image


def hide_nodata(band: Array, header: Header, options: Options) -> Array:
    """Mask a band's no-data samples too. Alpha is missing only where all its colours are."""
    samples, missing = np.asarray(band), np.ma.getmask(band)
    if header.nodata is not None:
        is_exact = options.nodata is not None  # The user's value has passed through no file.
        found = equals_nodata(samples, header.nodata, exactly=is_exact)
        if header.alpha and options.alpha != "channel":
            found[..., -1] = found[..., :-1].all(axis=-1)
        missing = found if missing is np.ma.nomask else found | missing
    return np.ma.MaskedArray(samples, missing)


class _MaskedImage(Derived):
    def __init__(self, source: Image, nodata: float | None, options: Options) -> None:
        super().__init__(source, source.header._replace(nodata=nodata))
        self.options = options

    def frames(self, threads: int) -> Iterator[Frame]:
        self.missing_count = 0
        return (_CountedFrame(frame, self) for frame in self.source.frames(threads))


class _CountedFrame(Frame):
    """It counts the missing samples of each row once, also in rows that no window reads."""

    def __init__(self, frame: Frame, image: _MaskedImage) -> None:
        self._frame, self._image, self.duration = frame, image, frame.duration
        self._uncounted = np.zeros(image.header.shape.height, bool)
        self._uncounted[image.counted_rows] = True

    def read(self, rows: range) -> Array:
        if not self._image.seekable:
            self._count_above(rows.start)
        return self._read(rows)

    def finish(self) -> None:
        self._count_above(len(self._uncounted))
        self._frame.finish()

    def _count_above(self, stop: int) -> None:
        if (left := np.flatnonzero(self._uncounted[:stop])).size:
            height = rows_in_band(self._image.header.row_bytes)
            for rows in split(range(left[0], left[-1] + 1), height):
                if self._uncounted[cut(rows)].any():
                    self._read(rows)

    def _read(self, rows: range) -> Array:
        band = hide_nodata(self._frame.read(rows), self._image.header, self._image.options)
        missing, fresh = np.ma.getmaskarray(band), self._uncounted[cut(rows)]
        uncounted = missing if fresh.all() else missing[fresh]
        self._image.missing_count += int(np.count_nonzero(uncounted))
        fresh[:] = False
        return band
