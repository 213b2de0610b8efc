"""What ImageJ's and tifffile's descriptions have in common: fields for spacings and units."""

import math
from collections.abc import Mapping
from typing import Any

from poolconv.formats.tiff.tags import stated_number
from poolconv.image.annotations import Change
from poolconv.image.calibration import Calibration, Ruler, unit_named
from poolconv.image.header import Header

# The fields that follow a pool's depth along each axis, and the power with which they do.
_SPACINGS = {"Z": {"spacing": 1, "z_spacing": 1, "zorigin": -1}, "T": {"finterval": 1, "fps": -1}}
_CALIBRATING = {"pixel size", "slice spacing", "frame interval", "origin", "axis directions"}
_CALIBRATING |= {f"the description's {key}" for key in ("name", "unit", "spacing", "finterval")}


def respaced(fields: Mapping[str, Any], change: Change) -> dict[str, Any]:
    """Return the fields of ImageJ's or tifffile's description after a pool in depth. If its axis
    has no name, nobody can tell which of them speak of it, and all go."""
    kept = dict(fields)
    for axis, powers in _SPACINGS.items() if change.depth > 1 else ():
        for key in powers.keys() & fields.keys():
            number = stated_number(str(fields[key])) * change.depth ** powers[key]
            if change.depth_axis not in _SPACINGS or math.isnan(number):
                del kept[key]
            elif axis == change.depth_axis:
                kept[key] = str(number) if isinstance(fields[key], str) else number
    return kept


def calibration_in(fields: Mapping[str, Any], header: Header, contents: list[str]) -> Calibration:
    """Return what ImageJ's or tifffile's description says of the axes, with the resolution."""
    unit, (across, down, _) = fields.get("unit"), header.resolution or (1, 1, "")
    across, down = (1 / across, 1 / down) if unit else (1, 1)
    steps = {"X": across, "Y": down, "Z": fields.get("spacing"), "T": fields.get("finterval")}
    rulers = {}
    for axis, stated in steps.items():
        if 0 < (step := stated_number(str(stated), 1 if unit and axis == "Z" else 0)) < math.inf:
            own = fields.get(f"{axis.lower()}unit", "sec" if axis == "T" else unit)
            origin = stated_number(str(fields.get(f"{axis.lower()}origin")))
            start = 0 if math.isnan(origin) else (0.5 * (axis in "XY") - origin) * step
            rulers[axis] = Ruler(step, start, unit_named(own))
    name = str(fields["name"]) if "name" in fields else None
    return Calibration(
        rulers, (), name, holds=tuple(one for one in contents if one in _CALIBRATING)
    )
