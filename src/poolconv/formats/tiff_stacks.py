"""A TIFF stack's axes and calibration, in the dialects of ImageJ, OME and tifffile."""

import math
from typing import Any

import tifffile

from poolconv.formats.picture import Picture, Resolution, Stack

# What stays true when the pixels change. Display ranges, origins and regions do not.
_IMAGEJ_KEYS = ("unit", "yunit", "zunit", "tunit", "spacing", "finterval", "fps", "mode", "loop")
_IMAGEJ_TAGS = ("Labels", "LUTs")
_OME_KEYS = ("PhysicalSizeZ", "PhysicalSizeZUnit", "TimeIncrement", "TimeIncrementUnit")
_OME_DTYPES = ("int8", "int16", "int32", "uint8", "uint16", "uint32", "float32", "float64")


def described(picture: Picture, file: tifffile.TiffFile, series: Any) -> Picture:
    """The picture with its stack axes, and with OME's pixel size as its resolution."""
    leading = [
        (n, axis) for n, axis in zip(series.shape, series.axes, strict=True) if axis not in "YXS"
    ]
    shape, axes = tuple(n for n, _ in leading), "".join(axis for _, axis in leading)
    if math.prod(shape) != picture.frames:
        shape, axes = (picture.frames,), "I"
    metadata: dict[str, Any] = {}
    if series.kind == "imagej":
        found = file.imagej_metadata or {}
        metadata = {key: found[key] for key in (*_IMAGEJ_KEYS, *_IMAGEJ_TAGS) if key in found}
    elif series.kind == "ome":
        found = tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"]["Pixels"]
        metadata = {key: found[key] for key in _OME_KEYS if key in found}
        if (x := found.get("PhysicalSizeX")) and (y := found.get("PhysicalSizeY")):
            unit = found.get("PhysicalSizeXUnit", "\N{MICRO SIGN}m")
            picture = picture._replace(resolution=Resolution(1 / x, 1 / y, unit))
    return picture._replace(stack=Stack(shape, axes, series.kind, metadata))


def description(picture: Picture, shape: tuple[int, ...], rgb: bool) -> dict[str, Any]:
    """The arguments that make tifffile describe a stack of this whole `shape` as its source did."""
    stack, channels = picture.stack, picture.shape.channels
    if stack is None:
        return {"metadata": {} if picture.frames > 1 else None}
    axes = stack.axes + "YX" + "S" * (channels > 1)
    if stack.dialect == "imagej" and (channels == 1 or (rgb and channels <= 4)):
        # Described by hand, because tifffile's own ImageJ mode refuses the 32-bit sums.
        metadata = dict(stack.metadata)
        tags = {key: metadata.pop(key) for key in _IMAGEJ_TAGS if key in metadata and stack.shape}
        metadata = {key: value for key, value in metadata.items() if key in _IMAGEJ_KEYS}
        text = tifffile.imagej_description(shape, axes=axes.replace("I", "Z"), rgb=rgb, **metadata)
        extratags = tifffile.imagej_metadata_tag(tags, "<") if tags else ()
        return {"metadata": None, "description": text.encode(), "extratags": extratags}
    if stack.dialect == "ome" and picture.dtype.name in _OME_DTYPES:
        metadata = {
            "axes": axes,
            "UUID": "urn:uuid:00000000-0000-0000-0000-000000000000",
            **stack.metadata,
        }
        if picture.resolution and picture.resolution.unit:
            for axis, count in zip("XY", picture.resolution[:2], strict=True):
                metadata[f"PhysicalSize{axis}"] = 1 / count
                metadata[f"PhysicalSize{axis}Unit"] = picture.resolution.unit.replace("inch", "in")
        return {"metadata": metadata, "ome": True}
    return {"metadata": {"axes": axes} if stack.shape else None}
