"""Which type a result is written in, and how its values map into that type.

The answer follows from the input's type, the steps and the format, never from the pixels.
"""

import math
from typing import NamedTuple

import numpy as np

from poolconv.engine.rounding import Rounding
from poolconv.engine.values import Values, holds
from poolconv.errors import PoolconvError
from poolconv.formats.registry import FORMATS, Format, Holds
from poolconv.image.arrays import UINT8, UINT16, DType, full_scale
from poolconv.image.header import Header
from poolconv.options import Options
from poolconv.planning.plan import Plan

_FEWEST_LEVELS = 16
_WITHIN = 1 - 1e-6  # As floats, the limits of 64-bit integers round to just beyond themselves.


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
        source, layers = (
            source._replace(format="npy", dtype=chosen, maxval=None),
            layers[rounded[-1] :],
        )
    # A grid of whole numbers stands for an 8-bit picture, wherever a depth is needed.
    is_grid = FORMATS[source.format].is_text and source.dtype.kind != "f"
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
    else:
        dtype = (
            source.dtype
            if not (format.is_array or is_rescaled) and _stays_in_range(source, result)
            else result.dtype
        )

    is_usual = dtype in (nominal, source.dtype) or format.is_printable
    notes = [] if is_usual else [f"{source.dtype} written as {dtype}"]
    full = full_scale(dtype)
    if options.range or dtype.kind == "f":
        return OutputType(Rounding(dtype), full, notes)
    if nominal.kind == "f":
        raise PoolconvError(
            f"floats may mean 0..1 or 0..255, so {dtype} needs --range clip, signed or normalize; "
            "or write TIFF or NPY"
        )
    if _are_labels(source, plan) and not (source.maxval and Holds.MAXVAL in format.holds):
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
    if source.maxval and dtype == nominal and Holds.MAXVAL in format.holds:
        return OutputType(Rounding(dtype, ceiling=white), white, notes)
    narrowed = dtype.itemsize == 1 < nominal.itemsize
    if narrowed and nominal.itemsize > 2:
        raise PoolconvError(
            f"{nominal} has no usual white, so {dtype} needs --range clip, signed or normalize"
        )
    if not (narrowed or source.maxval):
        return OutputType(Rounding(dtype), full, notes)
    rounding = Rounding(dtype, span=full, extent=white)
    return OutputType(rounding, full, [*notes, f"0..{white} scaled to 0..{full}"])


def stretched(output: OutputType, rule: str, least: float, most: float) -> OutputType:
    """The rounding that maps a result's actual range onto the whole of the type's."""
    dtype = output.rounding.dtype
    if rule == "signed":
        most = max(-least, most) or 1
        least = -most
    rounding = output.rounding._replace(origin=least, span=output.white, extent=most - least or 1)
    note = f"{least:g}..{most:g} mapped to 0..{output.white}"
    if rule == "signed" and dtype.kind == "i":
        rounding = rounding._replace(origin=0, extent=most)
        note = f"{least:g}..{most:g} mapped to -{output.white}..{output.white}"
    return OutputType(rounding, output.white, [*output.notes, note])
