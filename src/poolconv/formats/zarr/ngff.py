"""OME-Zarr's attributes, versions 0.4 and 0.5, as a calibration and back."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from poolconv.image.arrays import limits
from poolconv.image.calibration import Calibration, Ruler, unit_named
from poolconv.image.header import Header

RGB = ["FF0000", "00FF00", "0000FF"]
_TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}
_STEPS = {"X": "pixel size", "Y": "pixel size", "Z": "slice spacing", "T": "frame interval"}


def axis_names(multiscale: Mapping[str, Any]) -> list[str]:
    """Time and channels are known by their type, whatever their names."""
    by_type = {"time": "t", "channel": "c"}
    return [by_type.get(axis.get("type"), axis["name"].lower()) for axis in multiscale["axes"]]


def read_calibration(multiscale: Mapping[str, Any], omero: Sequence[Any]) -> Calibration:
    """Return that of the finest level, whose own transformations come before those of all."""
    rulers = [
        Ruler(unit=unit_named(axis.get("unit")) or axis.get("unit")) for axis in multiscale["axes"]
    ]
    for owner in multiscale["datasets"][0], multiscale:
        for move in owner.get("coordinateTransformations") or ():
            scales = move.get("scale") or [1] * len(rulers)
            shifts = move.get("translation") or [0] * len(rulers)
            rulers = [
                Ruler(float(step * scale), float(start * scale + shift), unit)
                for (step, start, unit), scale, shift in zip(rulers, scales, shifts, strict=True)
            ]
    named = zip(map(str.upper, axis_names(multiscale)), rulers, strict=True)
    by_axis = {axis: ruler for axis, ruler in named if axis in _STEPS}
    channels = [(one.get("label"), _colour(one.get("color"))) for one in omero]
    holds = [_STEPS[axis] for axis, ruler in by_axis.items() if ruler.step != 1 or ruler.unit]
    holds += ["origin", "axis directions"] * any(ruler.start for ruler in by_axis.values())
    holds += ["channel names"] * any(name for name, _ in channels)
    return Calibration(by_axis, channels, multiscale.get("name"), holds=tuple(holds))


def _colour(text: object) -> str | None:
    return str(text).upper() if re.fullmatch("[0-9a-fA-F]{6}", str(text)) else None


def attributes(levels: Sequence[Header], lengths: Mapping[str, int]) -> dict[str, Any]:
    """Return those of an image whose first level has these axes."""
    header, datasets = levels[0], []
    first = Calibration.of(header)
    for number, level in enumerate(levels):
        rulers = [Calibration.of(level).rulers.get(axis.upper(), Ruler()) for axis in lengths]
        moves = [
            {"type": "scale", "scale": [float(ruler.step) for ruler in rulers]},
            {"type": "translation", "translation": [float(ruler.start) for ruler in rulers]},
        ]
        datasets.append({"path": str(number), "coordinateTransformations": moves})
    axes = [{"name": axis, "type": _TYPES[axis]} for axis in lengths]
    for axis in axes:
        if unit := first.rulers.get(axis["name"].upper(), Ruler()).unit:
            axis["unit"] = unit
    multiscale = {"name": first.name or "image", "axes": axes, "datasets": datasets}
    ome: dict[str, Any] = {"version": "0.5", "multiscales": [multiscale]}
    channels = first.channels if len(first.channels) == lengths.get("c", 1) else ()
    if header.rgb and header.shape.channels == len(RGB):
        channels = channels or list(zip("RGB", RGB, strict=True))
    if any(map(any, channels)):
        low, high = (end if math.isfinite(end) else int(end > 0) for end in limits(header.dtype))
        shown = {"active": True, "window": {"min": low, "max": high, "start": low, "end": high}}
        ome["omero"] = {
            "channels": [
                {"label": name or str(number), "color": colour or "FFFFFF", **shown}
                for number, (name, colour) in enumerate(channels)
            ]
        }
    return {"ome": ome}
