"""An image as Python users give it: an array, nested lists, a tensor, a Pillow image, or an array
of xarray's or Dask's. None of those libraries is imported here."""

import math
import os
import sys
from typing import Any

import numpy as np

from poolconv.errors import PoolconvError, UsageError
from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.image.image import ArrayImage, Image
from poolconv.image.layouts import Layout, named_axes, sample_type
from poolconv.image.nodata import as_sample

_AS_COLOURS = ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB", "RGBX", "RGBa")


def as_image(array: Any, layout: str | None, alpha: bool | None) -> tuple[Image, Layout]:
    """Return it as an image, with its axes. If `layout` or `alpha` is None, the array may say."""
    samples, says_alpha = _as_array(array)
    header, found = describe_array(array, samples, layout, alpha, says_alpha)
    frames = found.as_frames(samples)
    return ArrayImage(header._replace(masked=hasattr(frames, "mask")), lambda: frames), found


def describe_array(
    array: Any, samples: Any, layout: str | None, alpha: bool | None, says_alpha: bool | None = None
) -> tuple[Header, Layout]:
    """Return the header and the axes of an array, from the shape and type of its `samples`."""
    if (axes := _named_axes(array)) and layout in (None, "hwc", "chw"):
        found = Layout(axes, samples.shape)
    else:
        is_picture = alpha or says_alpha is not None
        found = Layout.of(samples.shape, layout or ("hwc" if is_picture else None))
    dtype, fill = sample_type(samples.dtype), _fill_value(array)
    if alpha and found.shape.channels < 2:
        raise UsageError("alpha needs an image with at least two channels")
    header = Header(
        found.shape,
        dtype,
        found.frames,
        alpha=bool(says_alpha if alpha is None else alpha),
        nodata=None if fill is None else as_sample(fill, dtype),
        stack=found.stack,
        ndim=samples.ndim,
    )
    return header, found


def lazy_samples(image: Any) -> Any:
    """Return the Dask array that it is or holds, if any."""
    samples = image.data if is_data_array(image) and image.chunks else image
    return samples if _is_a(samples, "dask.array", "Array") else None


def is_data_array(image: object) -> bool:
    return _is_a(image, "xarray", "DataArray")


def _is_a(thing: object, module: str, name: str) -> bool:
    """If its library is not loaded, nothing is of that class."""
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def _named_axes(image: Any) -> str | None:
    """A `DataArray`'s dimensions as letters, if they say which are rows and columns."""
    return named_axes(image.dims) if is_data_array(image) and image.size else None


def _fill_value(image: Any) -> float | None:
    """Once xarray has turned a file's `_FillValue` into NaN, it keeps that under `encoding`."""
    if not is_data_array(image):
        return None
    for key in "_FillValue", "missing_value":
        if (value := image.attrs.get(key)) is not None:
            number: float = np.ravel(value)[0].item()
            return number
        if image.encoding.get(key) is not None and image.dtype.kind == "f":
            return math.nan
    return None


def _as_array(image: Any) -> tuple[Array, bool | None]:
    """Its samples, masked if they were. For a Pillow image, also whether it has alpha."""
    if isinstance(image, str | bytes | os.PathLike):
        raise PoolconvError("an image is an array here; for a file, use `process`")
    if _is_a(image, "PIL.Image", "Image"):
        return _as_a_file_is_read(image)
    if _is_a(image, "xarray", "Dataset"):
        raise PoolconvError("a `Dataset` has many arrays; pass one of its variables")
    if is_data_array(image):
        image = image.data
    if _is_a(image, "dask.array", "Array"):
        image = image.compute()
    if "numpy.ma" in sys.modules and isinstance(image, list | tuple) and _holds_masks(image):
        samples, hidden = (
            plain_array(_each(part, image), "the image's")
            for part in (np.ma.getdata, np.ma.getmaskarray)
        )
        return np.ma.MaskedArray(samples, hidden), None
    return plain_array(image, "the image's"), None


def _holds_masks(rows: object) -> bool:
    """Whether nested lists have a masked array among them, whose mask NumPy would drop."""
    if not isinstance(rows, list | tuple):
        return isinstance(rows, np.ma.MaskedArray)
    return not set(map(type, rows)) <= {int, float} and any(map(_holds_masks, rows))


def _each(part: Any, rows: object) -> object:
    return [_each(part, row) for row in rows] if isinstance(rows, list | tuple) else part(rows)


def plain_array(numbers: Any, whose: str) -> Array:
    try:
        array = np.asanyarray(numbers)  # A netCDF variable gives a masked one.
    except (ValueError, TypeError, RuntimeError) as error:
        if hasattr(numbers, "detach"):
            raise PoolconvError("pass a tensor as `tensor.detach().cpu().float()`") from error
        raise PoolconvError(f"{whose} rows must all be the same length") from error
    return array if _is_a(array, "numpy.ma", "MaskedArray") else np.asarray(array)


def _as_a_file_is_read(image: Any) -> tuple[Array, bool]:
    alpha = image.has_transparency_data
    if image.mode in (*_AS_COLOURS, "RGB"):
        image = image.convert("RGBA" if alpha else "RGB")
    elif image.mode in ("1", "L", "La"):
        image = image.convert("LA" if alpha else "L")
    return np.asarray(image), image.mode in ("LA", "RGBA")
