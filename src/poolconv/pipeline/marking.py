"""How each format shows that a result is missing."""

import math

import numpy as np

from poolconv.engine.rounding import Marking
from poolconv.engine.values import holds
from poolconv.formats.registry import Format, Holds
from poolconv.image.arrays import FLOAT32, UINT8, DType, limits
from poolconv.image.header import Header
from poolconv.image.nodata import as_sample
from poolconv.pipeline.computation import Computation
from poolconv.spelling import number

_USUAL_IN_GRIDS = -9999  # Not every program reads NaN there.
_WIDER = [np.dtype(code) for code in ("u2", "i2", "u4", "i4", "i8")]


def marked(
    header: Header, computation: Computation, format: Format, nodata_is_taken: bool
) -> tuple[Header, Marking]:
    """The output's header, in a type that can show it, and the way to."""
    source, options = computation.header, computation.options
    header = header._replace(nodata=None, masked=False, masks_channels=False)
    has_nodata, has_mask = Holds.NODATA in format.holds, Holds.MASK in format.holds
    if not (format.is_array or has_nodata):
        return _as_picture(header, source.nodata, format)
    is_free = not (options.dtype or options.range) and header.palette is None
    if not has_nodata and (is_free or header.dtype.kind == "f"):
        floats = np.result_type(header.dtype, FLOAT32) if is_free else header.dtype
        return _in_type(header, floats, format).noting("missing samples are NaN"), Marking(math.nan)
    if source.nodata is None and has_mask and not source.masks_channels:
        return header._replace(masked=True), Marking(masked=True)
    own = None if source.nodata is None else as_sample(source.nodata, header.dtype)
    is_stretched = options.range in ("signed", "normalize")
    keeps_scale = all(step.keeps_scale for step in computation.plan.steps) and not is_stretched
    dtype, nodata = header.dtype, own if keeps_scale else None
    if has_nodata and format.is_printable and (nodata is None or math.isnan(nodata)):
        nodata = as_sample(_USUAL_IN_GRIDS, dtype)
    if nodata is None or nodata_is_taken:
        values = computation.program.values.divided()
        reach = limits(dtype) if is_stretched else (values.low, values.high)
        dtype, nodata = _spare_value(dtype, *reach, may_widen=is_free)
    if nodata is None and has_mask:
        header = header.noting(f"{dtype} has no value to spare, so a mask shows what is missing")
        return header._replace(masked=True), Marking(masked=True, pixels="all or none")
    nodata = next(value for value in (nodata, own, limits(dtype)[0]) if value is not None)
    if not has_nodata or source.nodata is None or number(nodata) != number(source.nodata):
        header = header.noting(f"missing samples are {number(nodata)}")
    if source.masked and has_nodata and not source.masks_channels:
        header = header.noting("the no-data value takes the place of the mask page")
    header = _in_type(header, dtype, format)._replace(nodata=nodata)
    return header, Marking(nodata, is_nodata=not math.isnan(nodata))


def _spare_value(
    dtype: DType, low: float, high: float, *, may_widen: bool
) -> tuple[DType, float | None]:
    """A type, and a value of it that no result in this range can be."""
    if dtype.kind == "f":
        return dtype, math.nan
    wider = [other for other in _WIDER if may_widen and holds(other, *limits(dtype))]
    for candidate in dtype, *wider:
        least, most = limits(candidate)
        if least < math.floor(low) or most > math.ceil(high):
            return candidate, least if least < math.floor(low) else most
    return dtype, limits(dtype)[0] if dtype.itemsize == 8 else None


def _in_type(header: Header, dtype: DType, format: Format) -> Header:
    if dtype == header.dtype or format.is_printable:
        return header._replace(dtype=dtype)
    return header.noting(f"{dtype} is used, to have a value for missing samples", dtype=dtype)


def _as_picture(header: Header, nodata: float | None, format: Format) -> tuple[Header, Marking]:
    """A picture can only lack whole pixels. Where just a channel is missing, the value stands."""
    fill = (nodata is not None and as_sample(nodata, header.dtype)) or 0
    if Holds.ALPHA not in format.holds:
        note = f"missing pixels are white, since {format.title} has no alpha"
        return header.noting(note), Marking(fill, pixels="white")
    header = header.noting("missing pixels are transparent")
    if header.palette is not None:
        palette = np.full((max(len(header.palette), int(fill) + 1), 4), 255, UINT8)
        palette[: len(header.palette), : header.palette.shape[1]] = header.palette
        palette[int(fill), 3] = 0
        return header._replace(palette=palette), Marking(fill)
    if header.alpha:
        return header, Marking(fill, pixels="transparent")
    shape = header.shape._replace(channels=header.shape.channels + 1)
    return header._replace(shape=shape, alpha=True), Marking(fill, pixels="new alpha")
