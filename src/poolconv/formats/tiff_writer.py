"""Writing TIFF, of any type and any number of channels."""

import io
import math
from typing import IO, Any

import numpy as np
import tifffile

from poolconv.formats import tiff_stacks
from poolconv.formats.picture import UINT16, Picture, Pixels, Resolution
from poolconv.options import Options

_CLASSIC_BYTES = (1 << 32) - (1 << 26)  # Beyond this, offsets need BigTIFF.


def write(stream: IO[bytes], picture: Picture, pixels: Pixels, options: Options) -> None:
    """Pages are added to those that the stream already holds."""
    height, width, channels = picture.shape
    leading = picture.stack.shape if picture.stack else (picture.frames,) * (picture.frames > 1)
    shape = (*leading, height, width, *[channels] * (channels > 1))
    rgb = picture.colours == 3 or (picture.rgb and picture.colours > 3)
    arguments = _colour(picture, rgb) | tiff_stacks.description(picture, shape, rgb)
    if picture.resolution:
        arguments |= _resolution(picture.resolution)
    dtype, appending = picture.dtype.newbyteorder("<"), stream.tell() > 0
    stream.seek(0)
    with tifffile.TiffWriter(
        stream,
        byteorder="<",
        bigtiff=math.prod(shape) * dtype.itemsize > _CLASSIC_BYTES,
        append="force" if appending else False,
        ome=arguments.pop("ome", False),
    ) as file:
        if options.compression == "small":
            predictor = picture.palette is None and dtype.itemsize < 8
            arguments |= {"compression": "zlib", "predictor": predictor, "maxworkers": options.jobs}
            room = file.write(pixels.array().reshape(shape), **arguments)
        else:
            room = file.write(shape=shape, dtype=dtype, returnoffset=True, **arguments)
    if room:  # Left for uncompressed pixels, which go straight in as they are computed.
        stream.seek(room[0])
        stream.writelines(pixels.bands(lambda band: band.astype(dtype, copy=False).data))
    stream.seek(0, io.SEEK_END)


def _resolution(resolution: Resolution) -> dict[str, Any]:
    """Units that TIFF lacks, such as micrometres, are named in the stack's description."""
    if resolution.unit == "cm":
        return {"resolution": resolution[:2], "resolutionunit": "centimeter"}
    if resolution.dpi:
        return {"resolution": resolution.dpi, "resolutionunit": "inch"}
    return {"resolution": resolution[:2], "resolutionunit": "none"}


def _colour(picture: Picture, rgb: bool) -> dict[str, Any]:
    arguments: dict[str, Any] = {"iccprofile": picture.icc, "software": "poolconv"}
    if picture.palette is not None:
        colormap = np.zeros((3, 1 << 8 * picture.dtype.itemsize), UINT16)
        widening = 257 if picture.palette.itemsize == 1 else 1
        colormap[:, : len(picture.palette)] = picture.palette.T.astype(UINT16) * widening
        return arguments | {"photometric": "palette", "colormap": colormap}
    extras = ["unspecified"] * (picture.colours - (3 if rgb else 1))
    if picture.alpha:
        extras.append("unassalpha")
    if picture.shape.channels > 1:
        arguments |= {"planarconfig": "contig", "extrasamples": extras}
    return arguments | {"photometric": "rgb" if rgb else "minisblack"}
