"""JPEG. simplejpeg decodes straight into an array and, unlike Pillow, notices damage."""

import mmap
import struct
from collections.abc import Iterator
from typing import IO

import numpy as np
import simplejpeg

from poolconv.formats import exif
from poolconv.formats.picture import (
    UINT8,
    Array,
    Opened,
    Picture,
    Pixels,
    Resolution,
    Source,
    corrupt,
    unsupported,
)
from poolconv.geometry import Shape
from poolconv.options import Options
from poolconv.threads import shared_map

DEFAULT_QUALITY = 95
_JFIF, _EXIF, _ICC, _START_OF_SCAN = 0xE0, 0xE1, 0xE2, 0xDA
_RESTART, _RESTART_INTERVAL = 0xD0, 0xDD
_BAND_PIXELS = 1 << 19
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_DCT_FRAMES = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)
_ICC_TAG = b"ICC_PROFILE\0"
_ICC_PIECE_BYTES = 65519
_COLOUR_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}
_USUAL_SAMPLING = (0x11, 0x21, 0x22, 0x12, 0x41)


def read(source: Source, format: str, options: Options) -> list[Opened]:
    segments = list(_segments(source.data))

    def tagged(marker: int, tag: bytes) -> list[bytes]:
        return [body[len(tag) :] for m, body in segments if m == marker and body.startswith(tag)]

    marker, frame = next(((m, body) for m, body in segments if m in _FRAMES), (0, b""))
    precision, height, width, channels = struct.unpack_from(">BHHB", frame)
    if precision != 8 or marker not in _DCT_FRAMES or channels not in _COLOUR_SPACES:
        raise unsupported(f"kind of JPEG: lossless, or {channels} channels of {precision} bits")
    if marker < 0xC9 and height * width > 512 * len(source.data):  # A block takes a bit at least.
        raise corrupt("JPEG", f"far too little data for {width}x{height} pixels")
    exif_block = next(iter(tagged(_EXIF, b"Exif\0\0")), None)
    picture = Picture(
        "jpeg",
        Shape(height, width, channels),
        UINT8,
        orientation=exif.orientation(exif_block),
        icc=b"".join(piece[2:] for piece in sorted(tagged(_ICC, _ICC_TAG))) or None,
        resolution=_resolution(tagged(_JFIF, b"JFIF\0")) or exif.resolution(exif_block),
    )
    if tagged(_ICC, b"MPF\0"):
        picture = picture.noting("the main picture of a multi-picture JPEG was read")
    luma, *others = frame[7::3]
    usual = channels == 1 or (
        luma in _USUAL_SAMPLING and others == [0x11, 0x11, luma][: channels - 1]
    )

    def decode(frames: range, threads: int) -> Array:
        if not usual:  # simplejpeg knows only the usual ways to subsample.
            from PIL.JpegImagePlugin import JpegImageFile

            return np.asarray(JpegImageFile(source.stream()))[None]
        samples: Array = simplejpeg.decode_jpeg(source.data, _COLOUR_SPACES[channels], strict=True)
        return (~samples if channels == 4 else samples)[None]  # JPEG stores ink inverted.

    if channels == 4:
        from poolconv.formats.inks import as_rgb

        return [as_rgb(Opened(picture, decode), "CMYK")]
    return [Opened(picture, decode)]


def _segments(data: bytes | mmap.mmap) -> Iterator[tuple[int, bytes]]:
    """The header's segments, by marker."""
    at = 2
    while at + 4 <= len(data) and data[at] == 0xFF:
        marker = data[at + 1]
        end = at + 1 if marker == 0xFF else at + 2 + int.from_bytes(data[at + 2 : at + 4])
        yield marker, data[at + 4 : end]
        if marker == _START_OF_SCAN:
            return
        at = end
    raise corrupt("JPEG", "its header is damaged or cut short")


def _resolution(jfif: list[bytes]) -> Resolution | None:
    unit, x, y = struct.unpack_from(">2xBHH", jfif[0]) if jfif else (0, 0, 0)
    if unit in (1, 2) and x and y:
        return Resolution(x, y, "inch" if unit == 1 else "cm")
    return None


def write(stream: IO[bytes], picture: Picture, pixels: Pixels, options: Options) -> list[str]:
    """Bands are encoded apart, on threads, and joined by restart markers. No pixel differs."""
    quality, (height, width, channels) = options.quality or DEFAULT_QUALITY, picture.shape
    sampling = "Gray" if channels == 1 else "444" if quality >= 90 else "420"
    block = 16 if sampling == "420" else 8
    rows = max(_BAND_PIXELS // (16 * width), 1) * 16
    samples = pixels.array()[0]

    def encode(top: int) -> bytes:
        band = samples[top : top + rows]
        return bytes(simplejpeg.encode_jpeg(band, quality, _COLOUR_SPACES[channels], sampling))

    stream.write(b"\xff\xd8" + b"".join(_metadata(picture)))
    for number, data in enumerate(shared_map(encode, range(0, height, rows), options.jobs or 1)):
        *tables, scan = segments = list(_segments(data))
        if number:
            stream.write(bytes([0xFF, _RESTART + (number - 1) % 8]))
        else:
            for marker, body in tables[1:]:  # All but its own JFIF.
                whole = body[:1] + height.to_bytes(2) + body[3:] if marker in _FRAMES else body
                stream.write(_segment(marker, whole))
            if rows < height:
                blocks = rows // block * -(-width // block)
                stream.write(_segment(_RESTART_INTERVAL, blocks.to_bytes(2)))
            stream.write(_segment(*scan))
        stream.write(data[2 + sum(4 + len(body) for _, body in segments) : -2])
    stream.write(b"\xff\xd9")
    return [f"JPEG at quality {quality} is lossy"]


def _metadata(picture: Picture) -> Iterator[bytes]:
    dpi = picture.resolution and picture.resolution.dpi
    density = [min(max(round(count), 1), 0xFFFF) for count in dpi or (1, 1)]
    yield _segment(_JFIF, b"JFIF\0\1\1" + struct.pack(">BHH2x", bool(dpi), *density))
    profile = picture.icc or b""
    starts = range(0, len(profile), _ICC_PIECE_BYTES)
    for number, start in enumerate(starts, 1):
        piece = profile[start : start + _ICC_PIECE_BYTES]
        yield _segment(_ICC, _ICC_TAG + bytes([number, len(starts)]) + piece)


def _segment(marker: int, body: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body
