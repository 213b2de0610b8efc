"""An image as Python users give it: an array, nested lists, a tensor or a Pillow image."""

import os
import sys
from typing import Any

import numpy as np

from poolconv.errors import PoolconvError
from poolconv.image.arrays import Array

_AS_COLOURS = ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB", "RGBX", "RGBa")


def as_array(image: Any) -> tuple[Array, bool]:
    """Its samples, masked if they were, and whether it says that the last channel is alpha."""
    if isinstance(image, str | bytes | os.PathLike):
        raise PoolconvError("an image is an array here; for a file, use `process`")
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(image, pillow.Image):
        return _as_a_file_is_read(image)
    if (masked := sys.modules.get("numpy.ma")) and isinstance(image, masked.MaskedArray):
        return image, False
    try:
        return np.asarray(image), False
    except (ValueError, TypeError, RuntimeError) as error:
        if hasattr(image, "detach"):
            raise PoolconvError("pass a tensor as `tensor.detach().cpu().float()`") from error
        raise PoolconvError("the image's rows must all be the same length") from error


def _as_a_file_is_read(image: Any) -> tuple[Array, bool]:
    alpha = image.has_transparency_data
    if image.mode in (*_AS_COLOURS, "RGB"):
        image = image.convert("RGBA" if alpha else "RGB")
    elif image.mode in ("1", "L", "La"):
        image = image.convert("LA" if alpha else "L")
    return np.asarray(image), image.mode in ("LA", "RGBA")
