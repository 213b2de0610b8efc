"""Users' arrays, with their axes in any order, as (frames, rows, columns, channels), and back."""

import numpy as np

from poolconv.errors import PoolconvError
from poolconv.image.arrays import Array
from poolconv.spelling import count

_MOST_COLOURS = 4


def as_frames(array: Array, layout: str | None) -> Array:
    """A view of the array. One axis is a row; a fourth, leading one is frames."""
    if not 1 <= array.ndim <= 4 or not array.size:
        raise PoolconvError(
            f"an image has 1 to 4 axes, none empty, but this has shape {array.shape}"
        )
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise PoolconvError(f"an image holds integers or floats, but this holds {array.dtype}")
    if array.dtype == bool:
        array = array.view(np.uint8).clip(max=1)  # Pillow's true is 255.
    if array.ndim < 3:
        return np.atleast_2d(array)[None, :, :, None]
    first, _, last = array.shape[-3:]
    if layout is None and _could_be_planes(array.shape):
        raise PoolconvError(
            f"shape {array.shape} is ambiguous: set --layout to chw if it has "
            f"{count(first, 'channel')}, or to hwc if it has {last}"
        )
    frames = array if array.ndim == 4 else array[None]
    return np.moveaxis(frames, 1, 3) if layout == "chw" else frames


def _could_be_planes(shape: tuple[int, ...]) -> bool:
    """Whether the channels may as well come first. Feature maps are mostly square."""
    first, middle, last = shape[-3:]
    is_square = first != middle == last
    if last > _MOST_COLOURS:
        return is_square or first <= _MOST_COLOURS
    return is_square and (first > _MOST_COLOURS or len(shape) == 4)


def from_frames(frames: Array, layout: str | None, ndim: int) -> Array:
    """A view with as many axes as the input had, or more if the result needs them."""
    if ndim < 3 and frames.shape[3] == 1:
        return frames[0, 0, :, 0] if ndim == 1 and frames.shape[1] == 1 else frames[0, :, :, 0]
    if layout == "chw":
        frames = np.moveaxis(frames, 3, 1)
    return frames if ndim == 4 else frames[0]
