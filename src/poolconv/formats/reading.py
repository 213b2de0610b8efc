"""Opening any input, and what all formats share: frames, palettes and orientation."""

import mmap
import os
import stat
from typing import IO

import numpy as np

from poolconv import grids
from poolconv.errors import PoolconvError
from poolconv.formats.picture import Array, Opened, Source, corrupt, decoding
from poolconv.formats.registry import FORMATS, HEAD_BYTES, recognise
from poolconv.geometry import Shape
from poolconv.options import Options
from poolconv.planning import check_limit

MAX_TEXT_BYTES = 256 << 20
_MAP_FROM_BYTES = 1 << 20


def open_pictures(file: IO[bytes], suffix: str, options: Options) -> list[Opened]:
    """The file's upright pictures, from its header: several only for pages of different kinds."""
    head = file.read(HEAD_BYTES)
    format = recognise(head, suffix)
    if format.is_text:
        grids.decode(head)  # Refuses a stream of binary data before reading it all.
        data: bytes | mmap.mmap = head + file.read(MAX_TEXT_BYTES)
        if len(data) > MAX_TEXT_BYTES:
            raise PoolconvError(f"over the limit of {MAX_TEXT_BYTES >> 20} MB for text; use NPY")
    else:
        data = _whole(file, head)
    with decoding(format.title):
        parts: list[Opened] = format.codec().read(Source(data), format.name, options)
    if options.frame is not None:
        parts = [_one_frame(parts, options.frame)]
    budget = options.max_pixels
    for picture, _ in parts:
        if min(picture.shape) < 1 or picture.frames < 1:
            raise corrupt(format.title, "it has no pixels")
        check_limit("the image", picture.shape, budget, picture.frames)
        budget -= picture.frames * picture.shape.pixels
    return [_upright(_guarded(part)) for part in parts]


def _whole(file: IO[bytes], head: bytes) -> bytes | mmap.mmap:
    """Large files are mapped, so that only what a decoder touches is ever read."""
    status = os.fstat(file.fileno())
    if (
        stat.S_ISREG(status.st_mode)
        and status.st_size > _MAP_FROM_BYTES
        and file.tell() == len(head)
    ):
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return head + file.read()


def _one_frame(parts: list[Opened], number: int) -> Opened:
    first = 0
    for picture, decode in parts:
        if number < first + picture.frames:
            chosen = range(number - first, number - first + 1)
            single = picture._replace(frames=1, plays=None, axes=min(picture.axes or 0, 3) or None)
            if single.stack:
                single = single._replace(stack=single.stack._replace(shape=(), axes=""))
            return Opened(single, lambda _, threads: decode(chosen, threads))  # noqa: B023
        first += picture.frames
    raise PoolconvError(f"there is no frame {number}; --frame counts from 0 to {first - 1}")


def _guarded(part: Opened) -> Opened:
    """Damage met in decoding becomes one line, as does a decoder at odds with the header."""
    picture, title = part.picture, FORMATS[part.picture.format].title

    def decode(frames: range, threads: int) -> Array:
        with decoding(title):
            samples = part.decode(frames, threads)
        if samples.shape != (len(frames), *picture.shape):
            raise corrupt(title, "its pixels do not match its header")
        if picture.palette is not None and samples.max() >= len(picture.palette):
            raise corrupt(title, "a pixel names a colour that its palette lacks")
        return samples

    return Opened(picture, decode)


def _upright(part: Opened) -> Opened:
    picture, code = part.picture, part.picture.orientation
    if code not in range(2, 9):
        return part
    picture = picture.noting(f"turned upright (orientation {code})", orientation=1)
    if code >= 5:
        height, width, channels = picture.shape
        resolution = picture.resolution and picture.resolution.transposed()
        picture = picture._replace(shape=Shape(width, height, channels), resolution=resolution)

    def decode(frames: range, threads: int) -> Array:
        samples = part.decode(frames, threads)
        samples = samples[
            :, :: -1 if code in (3, 4, 6, 7) else 1, :: -1 if code in (2, 3, 7, 8) else 1
        ]
        return samples.swapaxes(1, 2) if code >= 5 else samples

    return Opened(picture, decode)


def in_colours(part: Opened) -> Opened:
    """A palette picture as its colours; any other as it is."""
    picture, palette = part.picture, part.picture.palette
    if palette is None:
        return part
    channels = palette.shape[1]
    picture = picture.noting(
        f"palette expanded to {'RGBA' if channels == 4 else 'RGB'}",
        shape=picture.shape._replace(channels=channels),
        dtype=palette.dtype,
        alpha=channels == 4,
        palette=None,
    )

    def decode(frames: range, threads: int) -> Array:
        indices = part.decode(frames, threads)[..., 0]
        colours = np.empty((*indices.shape, channels), palette.dtype)
        rows = max((1 << 18) // picture.shape.width, 1)  # `take` copies its indices to 64 bits.
        for frame, target in zip(indices, colours, strict=True):
            for top in range(0, len(frame), rows):
                palette.take(frame[top : top + rows], 0, target[top : top + rows], "clip")
        return colours

    return Opened(picture, decode)
