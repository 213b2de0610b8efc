"""An OME description for a stack that came without one."""

import math
from xml.etree.ElementTree import Element, SubElement

from poolconv.errors import PoolconvError
from poolconv.formats.tiff.imagej import ImageJ
from poolconv.formats.tiff.ome import MICRON, TYPES, Ome
from poolconv.formats.tiff.shaped import Shaped
from poolconv.formats.tiff.tags import stated_number
from poolconv.image.annotations import Metadata
from poolconv.image.header import Header, Stack

_OME = "{http://www.openmicroscopy.org/Schemas/OME/2016-06}"
_LENGTHS = {unit: unit for unit in ("pm", "nm", "mm", "cm", "m")} | {"inch": "in"}
_LENGTHS |= dict.fromkeys(("micron", "microns", "um", "\\u00B5m", MICRON), MICRON)
_TIMES = {"sec": "s", "msec": "ms", "hr": "h"} | {unit: unit for unit in ("s", "ms", "min", "h")}
# What OME can take over from the description that it replaces.
_TAKEN = {"pixel size", "slice spacing", "frame interval"}
_TAKEN |= {f"the description's {key}" for key in ("name", "unit", "spacing", "finterval")}


def as_ome(header: Header, number: int = 0) -> Header:
    """The header of the series of that number, with an OME description in place of any other."""
    metadata = header.metadata or Metadata((), header.shape)
    if any(isinstance(one, Ome) for one in metadata.annotations):
        return header
    if header.dtype.name not in TYPES:
        raise PoolconvError(
            f"OME-TIFF cannot hold {header.dtype}; use --dtype float64, or a name without .ome"
        )
    old = next((one for one in metadata.annotations if isinstance(one, ImageJ | Shaped)), None)
    if lost := [name for name in (old.contents() if old else []) if name not in _TAKEN]:
        header = header.noting(f"not carried to OME: {', '.join(lost)}")
    header = _with_ome_axes(header)
    root = Element(f"{_OME}OME", Creator="poolconv")
    fields = {key: str(value) for key, value in old.fields.items()} if old else {}
    root.append(image := _image(header, fields, number))
    others = (one for one in metadata.annotations if one is not old)
    return header._replace(metadata=metadata._replace(annotations=(*others, Ome(root, image))))


def _with_ome_axes(header: Header) -> Header:
    """OME's pages run through Z, C and T alone, and each holds Y and X."""
    stack = header.frame_axes
    long = [(name, n) for name, n in zip(stack.axes, stack.shape, strict=True) if n > 1]
    names, spare = "", [name for name in "ZTC" if name not in dict(long)]
    for name, length in reversed(long):
        if name not in "ZCT" or name in names:
            if not spare:
                raise PoolconvError(f"OME-TIFF cannot hold the axes {stack.axes}; drop .ome")
            name = spare.pop(0)
            header = header.noting(f"an axis of {length} frames was written as OME's {name}")
        names = name + names
    order = "*" * len(names) + "YX"
    return header._replace(stack=Stack(tuple(n for _, n in long), names, order))


def _image(header: Header, fields: dict[str, str], number: int) -> Element:
    assert header.stack is not None
    (height, width, samples), axes = header.shape, header.stack.axes
    counts = dict.fromkeys("ZCT", 1) | dict(zip(axes, header.stack.shape, strict=True))
    if not (header.rgb or header.masked or "C" in axes):  # Then each channel gets its own page.
        axes, counts["C"], samples = axes + "C", samples, 1
    sizes = counts | {"X": width, "Y": height, "C": counts["C"] * samples}
    image = Element(f"{_OME}Image", ID=f"Image:{number}")
    if "name" in fields:
        image.set("Name", fields["name"])
    pixels = SubElement(
        image,
        f"{_OME}Pixels",
        {f"Size{axis}": str(size) for axis, size in sizes.items()} | _spacing(header, fields),
        ID=f"Pixels:{number}",
        DimensionOrder="XY" + "".join(dict.fromkeys(axes[::-1] + "ZCT")),
        Type=TYPES[header.dtype.name],
    )
    for channel in range(counts["C"]):
        attributes = {"ID": f"Channel:{number}:{channel}", "SamplesPerPixel": str(samples)}
        SubElement(pixels, f"{_OME}Channel", attributes)
    return image


def _spacing(header: Header, fields: dict[str, str]) -> dict[str, str]:
    """OME's attributes for the steps in space and time that ImageJ's fields give."""
    unit, resolution = fields.get("unit", ""), header.resolution
    steps = {
        "PhysicalSizeX": (1 / resolution.x if resolution else math.nan, _LENGTHS.get(unit)),
        "PhysicalSizeY": (
            1 / resolution.y if resolution else math.nan,
            _LENGTHS.get(fields.get("yunit", unit)),
        ),
        "PhysicalSizeZ": (
            stated_number(fields.get("spacing")),
            _LENGTHS.get(fields.get("zunit", unit)),
        ),
        "TimeIncrement": (
            stated_number(fields.get("finterval")),
            _TIMES.get(fields.get("tunit", "sec")),
        ),
    }
    attributes: dict[str, str] = {}
    for name, (step, known_unit) in steps.items():
        if known_unit and step > 0:
            attributes |= {name: str(step), f"{name}Unit": known_unit}
    return attributes
