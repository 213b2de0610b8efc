"""The tags and the description of the pages that are written, as tifffile takes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poolconv.formats.tiff import shaped
from poolconv.formats.tiff.axes import Axes
from poolconv.formats.tiff.tags import Tag, TiffAnnotation, text_tag
from poolconv.image.arrays import UINT16
from poolconv.image.header import Header, Resolution


def page_tags(header: Header, *, planar: bool = False) -> dict[str, Any]:
    if not splits_colours(header):
        return _tags(header, _colour(header, planar))
    grey = header._replace(shape=header.shape._replace(channels=1), alpha=False, icc=None)
    return _tags(header, _colour(grey, planar=False))


def splits_colours(header: Header) -> bool:
    return any(annotation.splits_colours(header) for annotation in annotations_of(header))


def annotations_of(header: Header) -> list[TiffAnnotation]:
    return [one for one in header.annotations if isinstance(one, TiffAnnotation)]


def descriptions(headers: Sequence[Header]) -> list[str | None]:
    """For the first page of each series."""
    for header in headers:
        for annotation in annotations_of(header):
            if text := annotation.file_description(headers):
                return [text, *(None for _ in headers[1:])]
    return [_description(header, is_alone=len(headers) == 1) for header in headers]


def _description(header: Header, is_alone: bool) -> str | None:
    for annotation in annotations_of(header):
        if text := annotation.description(header):
            return text
    is_plain = is_alone and Axes.of(header).names in ("YX", "YXS")
    return None if is_plain else shaped.describe(header, {})


def _tags(header: Header, colour: dict[str, Any]) -> dict[str, Any]:
    arguments, extra = dict(colour), []
    if header.resolution:
        arguments |= _resolution(header.resolution)
    if header.nodata is not None:
        extra.append(text_tag(Tag.GDAL_NODATA, str(header.nodata).encode()))
    for annotation in annotations_of(header):
        arguments |= annotation.photometric(header)
        extra += annotation.extra_tags(header)
    return arguments | {"extratags": extra}


def _resolution(resolution: Resolution) -> dict[str, Any]:
    """Units that TIFF lacks, such as micrometres, are named in the stack's description."""
    if resolution.unit == "cm":
        return {"resolution": resolution[:2], "resolutionunit": "centimeter"}
    if resolution.dpi:
        return {"resolution": resolution.dpi, "resolutionunit": "inch"}
    return {"resolution": resolution[:2], "resolutionunit": "none"}


def _colour(header: Header, planar: bool) -> dict[str, Any]:
    arguments: dict[str, Any] = {"iccprofile": header.icc, "software": "poolconv"}
    if header.palette is not None:
        colormap = np.zeros((3, 1 << 8 * header.dtype.itemsize), UINT16)
        widening = 257 if header.palette.itemsize == 1 else 1
        colormap[:, : len(header.palette)] = header.palette.T.astype(UINT16) * widening
        return arguments | {"photometric": "palette", "colormap": colormap}
    rgb = header.rgb and header.colours >= 3
    extras = ["unspecified"] * (header.colours - (3 if rgb else 1))
    if header.alpha:
        extras.append("unassalpha")
    if header.shape.channels > 1:
        arguments |= {"planarconfig": "separate" if planar else "contig", "extrasamples": extras}
    return arguments | {"photometric": "rgb" if rgb else "minisblack"}
