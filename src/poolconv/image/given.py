"""An image as Python users give it: an array, nested lists, a tensor or a Pillow image."""

import os
import sys
from typing import Any, NamedTuple

import numpy as np

from poolconv.errors import PoolconvError, UsageError
from poolconv.image.arrays import Array
from poolconv.image.layouts import as_frames

_AS_COLOURS = ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB", "RGBX", "RGBa")


class Given(NamedTuple):
    frames: Array  # (frames, rows, columns, channels)
    alpha: bool
    layout: str | None
    ndim: int  # How many axes it came with.


def given_frames(image: Any, layout: str | None, alpha: bool | None) -> Given:
    """Where `layout` or `alpha` is None, the image itself may say."""
    array, says_alpha = _as_array(image)
    layout = layout or ("hwc" if alpha or hasattr(image, "getbands") else None)
    frames = as_frames(array, layout)
    if alpha and frames.shape[3] < 2:
        raise UsageError("alpha needs an image with at least two channels")
    return Given(frames, says_alpha if alpha is None else alpha, layout, array.ndim)


def _as_array(image: Any) -> tuple[Array, bool]:
    """Its samples, masked if they were, and whether it says that the last channel is alpha."""
    if isinstance(image, str | bytes | os.PathLike):
        raise PoolconvError("an image is an array here; for a file, use `process`")
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(image, pillow.Image):
        return _as_a_file_is_read(image)
    if (masked := sys.modules.get("numpy.ma")) and isinstance(image, masked.MaskedArray):
        return image, False
    return plain_array(image, "the image's"), False


def plain_array(numbers: Any, whose: str) -> Array:
    try:
        return np.asarray(numbers)
    except (ValueError, TypeError, RuntimeError) as error:
        if hasattr(numbers, "detach"):
            raise PoolconvError("pass a tensor as `tensor.detach().cpu().float()`") from error
        raise PoolconvError(f"{whose} rows must all be the same length") from error


def _as_a_file_is_read(image: Any) -> tuple[Array, bool]:
    alpha = image.has_transparency_data
    if image.mode in (*_AS_COLOURS, "RGB"):
        image = image.convert("RGBA" if alpha else "RGB")
    elif image.mode in ("1", "L", "La"):
        image = image.convert("LA" if alpha else "L")
    return np.asarray(image), image.mode in ("LA", "RGBA")
