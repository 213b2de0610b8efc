"""CMYK and Lab to RGB, through the picture's profile where it has one."""

import io

import numpy as np
import PIL.Image
from PIL import ImageCms

from poolconv.formats.reader import unsupported
from poolconv.image.arrays import UINT8, Array
from poolconv.image.image import Image


def as_rgb(image: Image, model: str) -> Image:
    header, mode = image.header, model.upper()
    if header.dtype != UINT8 or header.shape.channels != len(mode):
        raise unsupported(f"{model} other than plain 8-bit", "convert it to RGB")
    profile = header.icc if header.icc and header.icc[16:20].strip() == model.encode() else None
    transform = None
    if profile or model == "Lab":
        source = io.BytesIO(profile) if profile else ImageCms.createProfile("LAB")
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")

    def convert(band: Array) -> Array:
        image = PIL.Image.frombytes(mode, band.shape[1::-1], band.tobytes())
        return np.asarray(transform.apply(image) if transform else image.convert("RGB"))

    note = f"{model} converted to RGB" + (" by its profile" if profile else "")
    rgb = header.noting(note, shape=header.shape._replace(channels=3), icc=None)
    return image.map(rgb, convert)
