"""CMYK and Lab to RGB, through the picture's profile where it has one."""

import io

import numpy as np
from PIL import Image, ImageCms

from poolconv.formats.reader import unsupported
from poolconv.image.arrays import UINT8, Array
from poolconv.image.frames import ConvertedSeries, Series


def as_rgb(series: Series, model: str) -> Series:
    header, mode = series.header, model.upper()
    if header.dtype != UINT8 or header.shape.channels != len(mode):
        raise unsupported(f"{model} other than plain 8-bit", "convert it to RGB")
    profile = header.icc if header.icc and header.icc[16:20].strip() == model.encode() else None
    transform = None
    if profile or model == "Lab":
        source = io.BytesIO(profile) if profile else ImageCms.createProfile("LAB")
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")

    def convert(band: Array) -> Array:
        image = Image.frombytes(mode, band.shape[1::-1], band.tobytes())
        return np.asarray(transform.apply(image) if transform else image.convert("RGB"))

    note = f"{model} converted to RGB" + (" by its profile" if profile else "")
    rgb = header.noting(note, shape=header.shape._replace(channels=3), icc=None)
    return ConvertedSeries(series, rgb, convert)
