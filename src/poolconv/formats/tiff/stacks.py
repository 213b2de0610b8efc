"""A TIFF stack's axes and calibration, in the dialects of ImageJ, OME and tifffile."""

import math
from typing import Any

import tifffile

from poolconv.image.header import Header, Resolution, Stack

# What stays true when the pixels change. Display ranges, origins and regions do not.
_IMAGEJ_KEYS = ("unit", "yunit", "zunit", "tunit", "spacing", "finterval", "fps", "mode", "loop")
_IMAGEJ_TAGS = ("Labels", "LUTs")
_OME_KEYS = ("PhysicalSizeZ", "PhysicalSizeZUnit", "TimeIncrement", "TimeIncrementUnit")
_OME_DTYPES = ("int8", "int16", "int32", "uint8", "uint16", "uint32", "float32", "float64")


def check_complete(file: tifffile.TiffFile, size: int) -> None:
    """ImageJ may describe all its frames on the first page, and give the others no page at all."""
    first, images = file.pages.first, (file.imagej_metadata or {}).get("images", 1)
    if (
        len(file.pages) == 1
        and first.is_final
        and first.dataoffsets[0] + images * first.nbytes > size
    ):
        raise EOFError


def described(header: Header, file: tifffile.TiffFile, series: Any) -> Header:
    """The header with its stack axes, and with OME's pixel size as its resolution."""
    leading = [
        (n, axis) for n, axis in zip(series.shape, series.axes, strict=True) if axis not in "YXS"
    ]
    shape, axes = tuple(n for n, _ in leading), "".join(axis for _, axis in leading)
    if math.prod(shape) != header.frames:
        shape, axes = (header.frame_count,), "I"
    metadata: dict[str, Any] = {}
    if series.kind == "imagej":
        found = file.imagej_metadata or {}
        metadata = {key: found[key] for key in (*_IMAGEJ_KEYS, *_IMAGEJ_TAGS) if key in found}
    elif series.kind == "ome":
        found = tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"]["Pixels"]
        metadata = {key: found[key] for key in _OME_KEYS if key in found}
        if (x := found.get("PhysicalSizeX")) and (y := found.get("PhysicalSizeY")):
            unit = found.get("PhysicalSizeXUnit", "\N{MICRO SIGN}m")
            header = header._replace(resolution=Resolution(1 / x, 1 / y, unit))
    return header._replace(stack=Stack(shape, axes, series.kind, metadata))


def is_ome(header: Header) -> bool:
    return bool(header.stack and header.stack.dialect == "ome") and header.dtype.name in _OME_DTYPES


def description(header: Header, shape: tuple[int, ...], rgb: bool) -> dict[str, Any]:
    """The arguments that make tifffile describe a stack of this whole `shape` as its source did."""
    stack, channels = header.stack, header.shape.channels
    if stack is None:
        return {"metadata": {} if header.frames != 1 else None}
    axes = stack.axes + "YX" + "S" * (channels > 1)
    if stack.dialect == "imagej" and (channels == 1 or (rgb and channels <= 4)):
        # Described by hand, because tifffile's own ImageJ mode refuses the 32-bit sums.
        metadata = dict(stack.metadata)
        tags = {key: metadata.pop(key) for key in _IMAGEJ_TAGS if key in metadata and stack.shape}
        metadata = {key: value for key, value in metadata.items() if key in _IMAGEJ_KEYS}
        text = tifffile.imagej_description(shape, axes=axes.replace("I", "Z"), rgb=rgb, **metadata)
        extratags = tifffile.imagej_metadata_tag(tags, "<") if tags else ()
        return {"metadata": None, "description": text.encode(), "extratags": extratags}
    if is_ome(header):
        metadata = {
            "axes": axes,
            "UUID": "urn:uuid:00000000-0000-0000-0000-000000000000",
            **stack.metadata,
        }
        if header.resolution and header.resolution.unit:
            for axis, count in zip("XY", header.resolution[:2], strict=True):
                metadata[f"PhysicalSize{axis}"] = 1 / count
                metadata[f"PhysicalSize{axis}Unit"] = header.resolution.unit.replace("inch", "in")
        return {"metadata": metadata}
    return {"metadata": {"axes": axes} if stack.shape else None}
