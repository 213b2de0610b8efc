"""Which type a result is written in, how its values map into that type, and how the format shows
that one is missing. The answer follows from the input's type, the steps and the format."""

import math
from typing import NamedTuple

import numpy as np

from poolconv.engine.rounding import Marking, Rounding
from poolconv.engine.values import Values, holds
from poolconv.errors import PoolconvError
from poolconv.formats.registry import Format
from poolconv.image.arrays import FLOAT32, UINT8, UINT16, DType, full_scale, limits
from poolconv.image.header import Header
from poolconv.options import Options
from poolconv.planning import Plan
from poolconv.spelling import number

_FEWEST_LEVELS = 16
_WITHIN = 1 - 1e-6  # As floats, the limits of 64-bit integers round to just beyond themselves.
_USUAL_IN_GRIDS = -9999  # Not every program reads NaN there.
_WIDER = [np.dtype(code) for code in ("u2", "i2", "u4", "i4", "i8")]


class OutputType(NamedTuple):
    rounding: Rounding
    white: float  # In the output.
    notes: list[str]


def choose_output_type(
    source: Header, plan: Plan, result: Values, format: Format, options: Options
) -> OutputType:
    layers = plan.layers
    if rounded := [number for number, layer in enumerate(layers) if layer.step.rounds_to]:
        # The last type that a step chose takes the input's place.
        chosen = np.dtype(layers[rounded[-1]].step.rounds_to)
        source = source._replace(is_text=False, dtype=chosen, maxval=None)
        layers = layers[rounded[-1] :]
    # A grid of whole numbers stands for an 8-bit picture, wherever a depth is needed.
    is_grid = source.is_text and source.dtype.kind != "f"
    nominal = UINT8 if is_grid else source.dtype
    white = 255 if is_grid else source.white
    gain = math.prod(layer.step.terms_summed(layer.rows, layer.columns) for layer in layers)
    widened = gain > 1 and not (options.dtype or options.range or format.is_array)
    is_rescaled = not result.is_whole and any(layer.step.rescales for layer in layers)
    if options.dtype:
        dtype = _asked_for(options.dtype, format)
    elif format.dtypes is not None:
        dtype = _picture_type(nominal, white * gain if widened else None, format, format.dtypes)
    elif options.range:
        dtype = nominal
    elif not (format.is_array or is_rescaled) and _stays_in_range(source, result):
        dtype = source.dtype
    else:
        dtype = result.dtype

    is_usual = dtype in (nominal, source.dtype) or "text" in format.holds
    notes = [] if is_usual else [f"{source.dtype} written as {dtype}"]
    full = full_scale(dtype)
    if options.range or dtype.kind == "f":
        return OutputType(Rounding(dtype), full, notes)
    if nominal.kind == "f":
        raise PoolconvError(
            f"floats may mean 0..1 or 0..255, so {dtype} needs --range clip, signed or normalize; "
            "or write TIFF or NPY"
        )
    if _are_labels(source, plan) and not (source.maxval and "maxval" in format.holds):
        return OutputType(Rounding(dtype, may_clip=False), full, notes)
    if is_rescaled and not options.dtype and result.high - result.low < _FEWEST_LEVELS:
        raise PoolconvError(
            f"these steps give fractions from {result.low:.3g} to {result.high:.3g}, which {dtype} "
            "would round away; write NPY or TIFF, or use --range normalize"
        )
    outgrown = format.dtypes is None and dtype != nominal and not options.dtype
    if format.is_array or widened or outgrown:
        return OutputType(Rounding(dtype), full, notes)
    return _at_same_brightness(source, nominal, white, dtype, format, notes)


def _are_labels(source: Header, plan: Plan) -> bool:
    """Whether the results name classes, which must be neither scaled nor clipped."""
    only_chosen = all(step.keeps_labels or step.picks_a_pixel for step in plan.steps)
    return source.shape.channels == 1 and only_chosen and any(step.votes for step in plan.steps)


def _asked_for(name: str, format: Format) -> DType:
    if format.dtypes and name not in format.dtypes:
        held = " or ".join(format.dtypes)
        raise PoolconvError(f"{format.title} holds {held}, not {name}; write TIFF or NPY")
    return np.dtype(name)


def _picture_type(
    nominal: DType, largest_sum: float | None, format: Format, held: tuple[str, ...]
) -> DType:
    if nominal.kind == "f":
        return np.dtype(held[0])
    if largest_sum and ("uint16" not in held or largest_sum > 0xFFFF):
        raise PoolconvError(
            f"these sums can reach {largest_sum}, more than {format.title} holds; write TIFF or NPY"
        )
    deep = largest_sum or nominal.itemsize > 1
    return UINT16 if deep and "uint16" in held else np.dtype(held[0])


def _stays_in_range(source: Header, result: Values) -> bool:
    if source.dtype.kind == "f":
        return result.dtype == source.dtype
    if source.dtype.itemsize == 8 and not result.is_whole:
        return result.is_finite and holds(source.dtype, result.low * _WITHIN, result.high * _WITHIN)
    return result.is_finite and holds(source.dtype, round(result.low), round(result.high))


def _at_same_brightness(
    source: Header, nominal: DType, white: float, dtype: DType, format: Format, notes: list[str]
) -> OutputType:
    full = full_scale(dtype)
    if source.maxval and dtype == nominal and "maxval" in format.holds:
        return OutputType(Rounding(dtype, ceiling=white), white, notes)
    narrowed = dtype.itemsize == 1 < nominal.itemsize
    if narrowed and nominal.itemsize > 2:
        raise PoolconvError(
            f"{nominal} has no usual white, so {dtype} needs --range clip, signed or normalize"
        )
    lacks_bytes = nominal == UINT8 and "uint8" not in (format.dtypes or ["uint8"])
    if not (narrowed or lacks_bytes or source.maxval):
        return OutputType(Rounding(dtype), full, notes)
    rounding = Rounding(dtype, span=full, extent=white)
    return OutputType(rounding, full, [*notes, f"0..{white} scaled to 0..{full}"])


def stretched(output: OutputType, is_signed: bool, least: float, most: float) -> OutputType:
    """The rounding that maps a result's actual range onto the whole of the type's."""
    dtype = output.rounding.dtype
    if is_signed:
        most = max(-least, most) or 1
        least = -most
    rounding = output.rounding._replace(origin=least, span=output.white, extent=most - least or 1)
    note = f"{least:g}..{most:g} mapped to 0..{output.white}"
    if is_signed and dtype.kind == "i":
        rounding = rounding._replace(origin=0, extent=most)
        note = f"{least:g}..{most:g} mapped to -{output.white}..{output.white}"
    return OutputType(rounding, output.white, [*output.notes, note])


def marked(
    header: Header,
    source: Header,
    plan: Plan,
    values: Values,
    format: Format,
    options: Options,
    nodata_is_taken: bool,
) -> tuple[Header, Marking]:
    """Choose how missing samples are shown. Returns the header, in a type that can show them."""
    from poolconv.image.nodata import as_sample

    header = header._replace(nodata=None, masked=False, masks_channels=False)
    own = None if source.nodata is None else as_sample(source.nodata, header.dtype)
    has_nodata, has_mask = "nodata" in format.holds, "mask" in format.holds
    if not (format.is_array or has_nodata):
        return _as_picture(header, own, format)
    is_free = not (options.dtype or options.range) and header.palette is None
    if not has_nodata and (is_free or header.dtype.kind == "f"):
        floats = np.result_type(header.dtype, FLOAT32) if is_free else header.dtype
        return _in_type(header, floats, format).noting("missing samples are NaN"), Marking(math.nan)
    if source.nodata is None and has_mask and not source.masks_channels:
        return header._replace(masked=True), Marking(masked=True)
    keeps_scale = all(step.keeps_scale for step in plan.steps) and not options.stretches
    dtype, nodata = header.dtype, own if keeps_scale else None
    if has_nodata and "text" in format.holds and (nodata is None or math.isnan(nodata)):
        nodata = as_sample(_USUAL_IN_GRIDS, dtype)
    if nodata is None or nodata_is_taken:
        reach = limits(dtype) if options.stretches else (values.low, values.high)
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
        if least + 1 <= low or high <= most - 1:
            return candidate, least if least + 1 <= low else most
    return dtype, limits(dtype)[0] if dtype.itemsize == 8 else None


def _in_type(header: Header, dtype: DType, format: Format) -> Header:
    if dtype == header.dtype or "text" in format.holds:
        return header._replace(dtype=dtype)
    return header.noting(f"{dtype} is used, to have a value for missing samples", dtype=dtype)


def _as_picture(header: Header, nodata: float | None, format: Format) -> tuple[Header, Marking]:
    """A picture can only lack whole pixels. Where just a channel is missing, the value stands."""
    fill = nodata or 0
    if "alpha" not in format.holds:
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
