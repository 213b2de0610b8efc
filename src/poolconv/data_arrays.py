"""A result as an xarray `DataArray`: with its input's names, and coordinates that have moved."""

import json
import math
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np

from poolconv.errors import PoolconvError, option
from poolconv.image.arrays import FLOAT32, Array, DType
from poolconv.image.layouts import Layout
from poolconv.image.nodata import as_sample
from poolconv.placement import AxisMap, Placement
from poolconv.result import Result

# Attributes that speak of the values' scale, and those that speak of the input's own samples.
_OF_SCALE = ("scale_factor", "add_offset", "scales", "offsets", "units", "valid_")
_STALE = ("STATISTICS_", "actual_range", "_FillValue", "missing_value", "nodata", "transform")


def as_data_array(samples: Any, source: Any, layout: Layout, result: Result) -> Any:
    """Label the samples of a result. They have the source's axes already, and may be lazy."""
    plan = result.plan
    axes, moves = layout.axes, plan.placement()
    old = {axis: name for axis, name in zip(axes, source.dims, strict=True) if axis in "yxc"}
    new = {"y": "y", "c": "c"} | old
    if moves.transposed:  # The ground stays where it is, so the rows are now its columns.
        new |= {"y": new["x"], "x": new["y"]}
    frames = iter(name for name in source.dims if name not in old.values())
    dims = [new.get(axis) or next(frames) for axis in layout.resized(plan.output).axes]
    sizes = dict(zip(dims, samples.shape, strict=True))
    lines = {old[axis]: line for axis, line in (("y", moves.y), ("x", moves.x)) if axis in old}
    if plan.depth > 1:
        place = layout.stack.depth_axis if layout.stack else 0
        lines[source.dims[layout.frame_axes[place]]] = AxisMap(plan.depth)
    coords = {
        name: moved
        for name, coordinate in source.coords.items()
        if not (plan.mixes_channels and old.get("c") in coordinate.dims)
        and (moved := _moved(coordinate, lines, sizes, moves))
    }
    keeps_scale = all(step.keeps_scale for step in plan.steps)
    lost = _STALE if keeps_scale else _STALE + _OF_SCALE
    attrs = {key: value for key, value in source.attrs.items() if not str(key).startswith(lost)}
    encoding = {key: value for key, value in source.encoding.items() if key == "grid_mapping"}
    if result.header.masked:
        fill, dtype = _fill_for(result)
        filled = partial(_filled, fill=fill, dtype=dtype)
        is_lazy = not isinstance(samples, np.ndarray)
        samples = (
            samples.map_blocks(filled, meta=np.empty(0, dtype)) if is_lazy else filled(samples)
        )
        (encoding if "_FillValue" in source.encoding else attrs)["_FillValue"] = fill
    labelled = type(source)(samples, coords, dims, attrs=attrs)
    labelled.name, labelled.encoding = source.name, encoding  # Not the name of a Dask array.
    return labelled


def _fill_for(result: Result) -> tuple[float, DType]:
    """xarray has no masks. The input's value marks what is missing if no result can equal it, or if
    integers were asked for. Otherwise NaN does."""
    dtype, nodata = result.header.dtype, result.source.header.nodata
    fill = None if nodata is None else as_sample(nodata, dtype)
    only_chooses = all(step.keeps_labels or step.picks_a_pixel for step in result.plan.steps)
    must_be_whole = result.options.dtype is not None and dtype.kind != "f"
    if fill is not None and (only_chooses or must_be_whole):
        return fill, dtype
    if must_be_whole:
        raise _no_value_left(dtype)
    return math.nan, np.result_type(dtype, FLOAT32)


def _filled(samples: Array, fill: float, dtype: DType) -> Array:
    if (samples == fill).any():
        raise _no_value_left(dtype)
    filled: Array = np.ma.filled(samples.astype(dtype, copy=False), fill)
    return filled


def _no_value_left(dtype: DType) -> PoolconvError:
    return PoolconvError(
        f"{dtype} has no value left for missing samples; use a float {option('dtype')}"
    )


def _moved(
    coordinate: Any, lines: dict[Hashable, AxisMap], sizes: dict[Hashable, int], moves: Placement
) -> tuple[Any, Array, dict[str, Any]] | None:
    """A coordinate at the centres of the windows. None if it has no value between two pixels."""
    values, attrs = coordinate.data, dict(coordinate.attrs)
    is_longitude = str(coordinate.name).lower().startswith("lon")
    for axis, name in enumerate(coordinate.dims):
        if line := lines.get(name):
            centres = (np.arange(sizes[name]) + 0.5) * line.step + line.start - 0.5
            if (values := _interpolated(values, centres, axis, is_longitude)) is None:
                return None
            attrs = {key: value for key, value in attrs.items() if key != "actual_range"}
    if "GeoTransform" in attrs:  # rioxarray trusts this before the coordinates.
        ground = np.reshape(list(map(float, attrs["GeoTransform"].split())), (2, 3))
        ground = ground @ [
            [1, 0, 0],
            [moves.x.start, moves.x.step, 0],
            [moves.y.start, 0, moves.y.step],
        ]
        attrs["GeoTransform"] = " ".join(map(str, ground.ravel().tolist()))
    if gcps := attrs.get("gcps"):  # Its control points, as GeoJSON or as the text of that.
        points = json.loads(gcps if isinstance(gcps, str) else json.dumps(gcps))
        for point in (feature["properties"] for feature in points["features"]):
            point["col"], point["row"] = moves.to_output(point["col"], point["row"])
        attrs["gcps"] = json.dumps(points) if isinstance(gcps, str) else points
    return coordinate.dims, values, attrs


def _interpolated(values: Array, positions: Array, axis: int, is_longitude: bool) -> Array | None:
    """Along straight lines between neighbours, which go on beyond the ends for padding."""
    last = values.shape[axis] - 1
    if (positions == positions.clip(0, last).round()).all():
        return np.take(values, positions.astype(int), axis)
    if values.dtype.kind not in "iufmM" or not last:
        return None
    values = values.astype(float) if values.dtype.kind in "iu" else values
    before = np.floor(positions).clip(0, last - 1).astype(int)
    share = (positions - before).reshape(-1, *[1] * (values.ndim - axis - 1))
    start, end = np.take(values, before, axis), np.take(values, before + 1, axis)
    distance = end - start
    if is_longitude:  # From 359 to 0 is one degree.
        distance = np.where(abs(distance) > 180, distance - np.copysign(360, distance), distance)
    between: Array = start + distance * share
    return between
