"""Which type a result is written in, and how its values map into that type.

The answer follows from the input's type, the steps and the format, never from the pixels.
"""

import math
from typing import NamedTuple

import numpy as np

from poolconv.engine.storing import Storage
from poolconv.engine.values import DType, Values, full_scale, holds
from poolconv.errors import PoolconvError
from poolconv.formats.picture import UINT8, UINT16, Picture
from poolconv.formats.registry import FORMATS, Format
from poolconv.options import Options
from poolconv.planning import Plan
from poolconv.steps import Pool


class Depth(NamedTuple):
    storage: Storage
    white: float  # In the output.
    notes: list[str]


def choose_depth(
    source: Picture, plan: Plan, result: Values, format: Format, options: Options
) -> Depth:
    # A grid of whole numbers stands for an 8-bit picture, wherever a depth is needed.
    is_grid = FORMATS[source.format].is_text and source.dtype.kind != "f"
    nominal = UINT8 if is_grid else source.dtype
    white = 255 if is_grid else source.white
    gain = _sum_gain(plan)
    widened = gain > 1 and not (options.dtype or options.range or format.is_array)
    if options.dtype:
        dtype = _asked_for(options.dtype, format)
    elif format.dtypes is not None:
        dtype = _picture_type(nominal, white * gain if widened else None, format, format.dtypes)
    elif options.range:
        dtype = nominal
    else:
        dtype = (
            source.dtype
            if not format.is_array and _stays_in_range(source, result)
            else result.dtype
        )

    notes = [f"{source.dtype} written as {dtype}"] * (dtype != nominal and not format.is_text)
    full = full_scale(dtype)
    if options.range or dtype.kind == "f":
        return Depth(Storage(dtype), full, notes)
    if nominal.kind == "f":
        raise PoolconvError(
            f"floats may mean 0..1 or 0..255, so {dtype} needs --range clip, signed or normalize; "
            "or write TIFF or NPY"
        )
    outgrown = format.dtypes is None and dtype != nominal and not options.dtype
    if format.is_array or widened or outgrown:
        return Depth(Storage(dtype), full, notes)
    return _at_same_brightness(source, nominal, white, dtype, format, notes)


def _sum_gain(plan: Plan) -> int:
    """How many samples the `sum` steps add into one."""
    sums = (
        layer
        for layer in plan.layers
        if isinstance(layer.step, Pool) and layer.step.method == "sum"
    )
    return math.prod(layer.rows.size * layer.columns.size for layer in sums)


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


def _stays_in_range(source: Picture, result: Values) -> bool:
    if source.dtype.kind == "f":
        return result.dtype == source.dtype
    if source.dtype.itemsize == 8 and not result.is_whole:  # Floats blur these limits.
        return result.is_finite and holds(
            source.dtype, result.low * 0.999999, result.high * 0.999999
        )
    return result.is_finite and holds(source.dtype, round(result.low), round(result.high))


def _at_same_brightness(
    source: Picture, nominal: DType, white: float, dtype: DType, format: Format, notes: list[str]
) -> Depth:
    full = full_scale(dtype)
    if source.maxval and dtype == nominal and "maxval" in format.holds:
        return Depth(Storage(dtype, ceiling=white), white, notes)
    narrowed = dtype.itemsize == 1 < nominal.itemsize
    if narrowed and nominal.itemsize > 2:
        raise PoolconvError(
            f"{nominal} has no usual white, so {dtype} needs --range clip, signed or normalize"
        )
    if not (narrowed or source.maxval):
        return Depth(Storage(dtype), full, notes)
    storage = Storage(dtype, span=full, extent=white)
    return Depth(storage, full, [*notes, f"0..{white} scaled to 0..{full}"])


def stretched(depth: Depth, rule: str, least: float, most: float) -> Depth:
    """The storage that maps a result's actual range onto the whole of the type's."""
    dtype = depth.storage.dtype
    if rule == "signed":
        most = max(-least, most) or 1
        least = -most
    storage = depth.storage._replace(origin=least, span=depth.white, extent=most - least or 1)
    note = f"{least:g}..{most:g} mapped to 0..{depth.white}"
    if rule == "signed" and dtype.kind == "i":
        storage = storage._replace(origin=0, extent=most)
        note = f"{least:g}..{most:g} mapped to -{depth.white}..{depth.white}"
    return Depth(storage, depth.white, [*depth.notes, note])
