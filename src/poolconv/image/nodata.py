"""No-data values: which sample one names, and which samples it marks as missing."""

import math

import numpy as np

from poolconv.image.arrays import FLOAT32, FLOAT64, Array, DType, limits
from poolconv.image.header import Header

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


def with_mask(band: Array, nodata: float | None, alpha: bool, exactly: bool) -> Array:
    """The band with its no-data samples masked too. Alpha is missing only with all its colours."""
    samples, missing = np.asarray(band), np.ma.getmask(band)
    if nodata is not None:
        found = equals_nodata(samples, nodata, exactly=exactly)
        if alpha:
            found[..., -1] = found[..., :-1].all(axis=-1)
        missing = found if missing is np.ma.nomask else found | missing
    return np.ma.MaskedArray(samples, missing)


def _is_largest(value: float, dtype: DType) -> bool:
    if dtype.kind != "f" or dtype.itemsize < FLOAT32.itemsize:
        return False
    return math.isclose(abs(value), np.finfo(dtype).max.item(), rel_tol=_NEAR_LARGEST)
