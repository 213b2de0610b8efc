"""NPY arrays as pictures."""

from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from poolconv.formats.picture import UINT8, Array, Opened, Picture, Pixels, Source
from poolconv.geometry import Shape
from poolconv.layouts import as_frames, from_frames
from poolconv.npy import open_npy
from poolconv.options import Options


def read(source: Source, format: str, options: Options) -> list[Opened]:
    array = open_npy(source.stream(), source.data)
    frames = as_frames(array, options.layout)
    picture = Picture(
        "npy",
        Shape(*frames.shape[1:]),
        frames.dtype.newbyteorder("="),
        frames=len(frames),
        maxval=1 if array.dtype == bool else None,
        axes=array.ndim,
    )
    return [Opened(picture, lambda wanted, _: frames[wanted.start : wanted.stop])]


def write(stream: IO[bytes], picture: Picture, pixels: Pixels, options: Options) -> None:
    axes = picture.axes or (4 if picture.frames > 1 else 3 if options.layout == "chw" else 2)
    stand_in: Array = np.broadcast_to(UINT8.type(0), (picture.frames, *picture.shape))
    shape = from_frames(stand_in, options.layout, axes).shape
    header = {"descr": picture.dtype.str, "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(stream, header)
    if options.layout == "chw":
        frames = pixels.array()
        stream.writelines(plane.tobytes() for frame in frames for plane in np.moveaxis(frame, 2, 0))
    else:
        stream.writelines(pixels.bands(lambda band: band.data))
