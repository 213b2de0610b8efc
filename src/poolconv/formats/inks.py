"""CMYK and Lab to RGB, through the picture's profile where it has one."""

import io

import numpy as np
from PIL import Image, ImageCms

from poolconv.formats.picture import UINT8, Array, Opened, unsupported


def as_rgb(part: Opened, model: str) -> Opened:
    picture, mode = part.picture, model.upper()
    if picture.dtype != UINT8 or picture.shape.channels != len(mode):
        raise unsupported(f"{model} other than plain 8-bit", "convert it to RGB")
    profile = picture.icc if picture.icc and picture.icc[16:20].strip() == model.encode() else None

    def convert(samples: Array) -> Array:
        image = Image.frombytes(mode, samples.shape[1::-1], samples.tobytes())
        if model == "CMYK" and not profile:
            return np.asarray(image.convert("RGB"))
        source = io.BytesIO(profile) if profile else ImageCms.createProfile("LAB")
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
        return np.asarray(transform.apply(image))

    def decode(frames: range, threads: int) -> Array:
        return np.stack([convert(frame) for frame in part.decode(frames, threads)])

    rgb = picture._replace(shape=picture.shape._replace(channels=3), icc=None)
    return Opened(
        rgb.noting(f"{model} converted to RGB{' by its profile' * bool(profile)}"), decode
    )
