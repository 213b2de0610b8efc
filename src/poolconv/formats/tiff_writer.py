"""Writing TIFF, of any type and any number of channels."""

import math
from typing import IO, Any

import numpy as np
import tifffile

from poolconv.formats import tiff_stacks
from poolconv.formats.picture import UINT16, Picture, Pixels
from poolconv.options import Options

_CLASSIC_BYTES = (1 << 32) - (1 << 26)  # Beyond this, offsets need BigTIFF.


def write(stream: IO[bytes], picture: Picture, pixels: Pixels, options: Options) -> None:
    """Pages are added to those that the stream already holds."""
    height, width, channels = picture.shape
    leading = picture.stack.shape if picture.stack else (picture.frames,) * (picture.frames > 1)
    shape = (*leading, height, width, *[channels] * (channels > 1))
    rgb = picture.colours == 3 or (picture.rgb and picture.colours > 3)
    arguments = _colour(picture, rgb) | tiff_stacks.description(picture, shape, rgb)
    if resolution := picture.resolution:
        unit = (
            resolution.unit if resolution.unit in ("inch", "cm") else "inch" * bool(resolution.dpi)
        )
        counts = resolution.dpi if unit == "inch" else resolution[:2]
        arguments |= {"resolution": counts, "resolutionunit": {"inch": 2, "cm": 3}.get(unit, 1)}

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
            file.write(pixels.array().reshape(shape), software="poolconv", **arguments)
        else:
            room = file.write(
                shape=shape, dtype=dtype, returnoffset=True, software="poolconv", **arguments
            )
    if options.compression != "small" and room:
        stream.seek(room[0])
        stream.writelines(pixels.bands(lambda band: band.astype(dtype, copy=False).data))
    stream.seek(0, 2)


def _colour(picture: Picture, rgb: bool) -> dict[str, Any]:
    arguments: dict[str, Any] = {"iccprofile": picture.icc}
    if picture.palette is not None:
        colormap = np.zeros((3, 1 << 8 * picture.dtype.itemsize), UINT16)
        widening = 257 if picture.palette.itemsize == 1 else 1
        colormap[:, : len(picture.palette)] = picture.palette.T.astype(UINT16) * widening
        return arguments | {"photometric": "palette", "colormap": colormap}
    extras = ["unspecified"] * (picture.colours - (3 if rgb else 1)) + [
        "unassalpha"
    ] * picture.alpha
    if picture.shape.channels > 1:
        arguments |= {"planarconfig": "contig", "extrasamples": extras}
    return arguments | {"photometric": "rgb" if rgb else "minisblack"}
