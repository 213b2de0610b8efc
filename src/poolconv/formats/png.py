"""Reading PNG. libpng gives true samples at every depth; Pillow gives a palette's indices."""

import logging
import struct
import zlib
from collections.abc import Iterable

import numpy as np
from imagecodecs import png_decode

from poolconv.formats import exif, png_bands
from poolconv.formats.picture import (
    UINT8,
    UINT16,
    Array,
    Opened,
    Picture,
    Resolution,
    Source,
    corrupt,
    unsupported,
)
from poolconv.formats.png_chunks import CHANNELS, HEADER, PALETTE, Chunk, split
from poolconv.formats.png_writer import write
from poolconv.geometry import Shape
from poolconv.options import Options

__all__ = ["read", "write"]

_DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
_COLOUR_KINDS = (b"cICP", b"sRGB", b"gAMA", b"cHRM")
_LIBPNG_LONGEST_SIDE = 1_000_000
_DEFLATE_BEST_RATIO = 1032
_MAX_PROFILE_BYTES = 16 << 20

# libpng's warnings are about harmless things; damage raises an error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read(source: Source, format: str, options: Options) -> list[Opened]:
    chunks = list(split(source.data))
    first = {chunk.kind: chunk for chunk in reversed(chunks)}
    if chunks[0].kind != b"IHDR" or b"IDAT" not in first:
        raise corrupt("PNG", "it lacks a header or pixels")
    for chunk in chunks:
        if chunk.kind != b"IDAT":
            chunk.check()
    picture = _describe(first, len(source.data))
    if b"acTL" in first and b"fcTL" in first:
        from poolconv.formats.apng import animation

        return [animation(picture, chunks)]

    _, _, depth, colour_type, _, _, interlaced = HEADER.unpack(first[b"IHDR"].body)
    by_pillow = colour_type == PALETTE or max(picture.shape) > _LIBPNG_LONGEST_SIDE
    if colour_type == PALETTE:
        indexed = picture.shape._replace(channels=1)
        picture = picture._replace(shape=indexed, alpha=False, palette=_palette(first))
    elif by_pillow and (depth != 8 or b"tRNS" in first):
        raise unsupported("PNG: over a million pixels a side, and not plain 8-bit", "use TIFF")

    def decode(frames: range, threads: int) -> Array:
        if by_pillow:
            samples = _by_pillow(source, chunks)
        elif depth < 8 or interlaced or b"tRNS" in first:
            samples = png_decode(source.data)
        else:
            samples = png_bands.decode(picture, chunks, threads)
        return samples.reshape(1, *samples.shape[:2], -1)

    return [Opened(picture, decode)]


def _describe(first: dict[bytes, Chunk], file_bytes: int) -> Picture:
    """The picture as libpng gives it: whole bytes, with palettes and colour keys applied."""
    width, height, depth, colour_type, *_ = HEADER.unpack(first[b"IHDR"].body)
    if depth not in _DEPTHS.get(colour_type, ()):
        raise corrupt("PNG", f"there is no colour type {colour_type} of depth {depth}")
    if width * height * CHANNELS[colour_type] * depth > 8 * _DEFLATE_BEST_RATIO * file_bytes:
        raise corrupt("PNG", f"far too little data for {width}x{height} pixels")
    channels = 3 if colour_type == PALETTE else CHANNELS[colour_type]
    keyed = b"tRNS" in first and channels in (1, 3)
    notes = []
    if depth < 8 and colour_type != PALETTE:
        notes.append(f"{depth}-bit grey read as 0..255")
    if keyed and colour_type != PALETTE:
        notes.append("colour key read as alpha")
    return Picture(
        "png",
        Shape(height, width, channels + keyed),
        UINT16 if depth == 16 else UINT8,
        alpha=keyed or channels in (2, 4),
        orientation=exif.orientation(bytes(first[b"eXIf"].body) if b"eXIf" in first else None),
        icc=_profile(first[b"iCCP"]) if b"iCCP" in first else None,
        colour_chunks=tuple(bytes(first[kind].whole) for kind in _COLOUR_KINDS if kind in first),
        resolution=_resolution(first[b"pHYs"]) if b"pHYs" in first else None,
        notes=tuple(notes),
    )


def _profile(chunk: Chunk) -> bytes:
    _, _, packed = bytes(chunk.body).partition(b"\0")
    inflater = zlib.decompressobj()
    profile = inflater.decompress(packed[1:], _MAX_PROFILE_BYTES)
    if not inflater.eof:
        raise corrupt("PNG", "its colour profile is cut short or absurdly large")
    return profile


def _resolution(chunk: Chunk) -> Resolution | None:
    x, y, in_metres = struct.unpack(">IIB", chunk.body)
    return Resolution(x, y, "m" if in_metres else "") if x and y else None


def _palette(first: dict[bytes, Chunk]) -> Array:
    if b"PLTE" not in first:
        raise corrupt("PNG", "it lacks its palette")
    colours = np.frombuffer(first[b"PLTE"].body, UINT8).reshape(-1, 3)[:256]
    if b"tRNS" not in first:
        return colours.copy()
    alpha = bytes(first[b"tRNS"].body).ljust(len(colours), b"\xff")[: len(colours)]
    return np.column_stack([colours, np.frombuffer(alpha, UINT8)])


def _by_pillow(source: Source, chunks: Iterable[Chunk]) -> Array:
    from PIL.PngImagePlugin import PngImageFile

    for chunk in chunks:
        chunk.check()  # Pillow skips the checksums of pixel data.
    return np.asarray(PngImageFile(source.stream()))
