"""Writing PNG and animated PNG. Bands are filtered and deflated apart, on threads, then joined."""

import struct
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
from isal import isal_zlib

from poolconv.formats.picture import UINT8, Array, Picture, Pixels
from poolconv.formats.png_chunks import CHANNELS, FRAME, HEADER, PALETTE, SIGNATURE, pack
from poolconv.formats.png_filters import AVERAGE, NONE, PAETH, SUB, UP, filtered
from poolconv.options import Options

_COLOUR_TYPES = {channels: code for code, channels in CHANNELS.items() if code != PALETTE}
_ZLIB_HEADER, _LAST_BLOCK = b"\x78\x5e", b"\x03\x00"
_ADLER_MODULUS = 65521
_PIECE_BYTES = 256 << 10
_SAMPLE_BYTES = 8 << 10


class _Band(NamedTuple):
    rows: int
    deflated: bytes
    length: int
    adler: int


def write(stream: IO[bytes], picture: Picture, pixels: Pixels, options: Options) -> None:
    stream.write(SIGNATURE + b"".join(_header_chunks(picture)))
    small, indexed = options.compression == "small", picture.palette is not None
    bands = pixels.bands(partial(_deflate, small=small, indexed=indexed))
    height, width, _ = picture.shape
    sequence = 0
    for frame in range(picture.frames):
        if picture.frames > 1:
            delay = _delay(picture.durations[frame])
            stream.write(pack(b"fcTL", FRAME.pack(sequence, width, height, 0, 0, *delay, 0, 0)))
            sequence += 1
        for body in _zlib_stream(bands, height):
            stream.write(
                pack(b"fdAT", sequence.to_bytes(4) + body) if frame else pack(b"IDAT", body)
            )
            sequence += frame > 0
    stream.write(pack(b"IEND"))


def _header_chunks(picture: Picture) -> Iterator[bytes]:
    height, width, channels = picture.shape
    colour_type = _COLOUR_TYPES[channels] if picture.palette is None else PALETTE
    yield pack(
        b"IHDR", HEADER.pack(width, height, 8 * picture.dtype.itemsize, colour_type, 0, 0, 0)
    )
    if picture.icc:
        yield pack(b"iCCP", b"ICC profile\0\0" + zlib.compress(picture.icc))
    yield from (c for c in picture.colour_chunks if not (picture.icc and c[4:8] == b"sRGB"))
    if picture.palette is not None:
        yield pack(b"PLTE", picture.palette[:, :3].tobytes())
        if picture.palette.shape[1] == 4:
            yield pack(b"tRNS", picture.palette[:, 3].tobytes())
    if picture.resolution:
        dpi, x, y = picture.resolution.dpi, picture.resolution.x, picture.resolution.y
        counts = [n / 0.0254 for n in dpi] if dpi else [1000, 1000 * y / x]
        whole = [min(max(round(count), 1), (1 << 31) - 1) for count in counts]
        yield pack(b"pHYs", struct.pack(">IIB", *whole, bool(dpi)))
    if picture.frames > 1:
        yield pack(b"acTL", struct.pack(">II", picture.frames, picture.plays or 0))


def _delay(milliseconds: float) -> tuple[int, int]:
    from fractions import Fraction

    seconds = min(milliseconds / 1000, 0xFFFF)
    return Fraction(seconds).limit_denominator(int(0xFFFF / max(seconds, 1))).as_integer_ratio()


def _zlib_stream(bands: Iterator[_Band], height: int) -> Iterator[bytes]:
    """One frame's bands, between a zlib header and the checksum of them all."""
    prefix, low, high = _ZLIB_HEADER, 1, 0
    while height:
        band = next(bands)
        height -= band.rows
        high = (high + (band.adler >> 16) + band.length * (low - 1)) % _ADLER_MODULUS
        low = (low + (band.adler & 0xFFFF) - 1) % _ADLER_MODULUS
        yield (
            prefix
            + band.deflated
            + (b"" if height else _LAST_BLOCK + struct.pack(">HH", high, low))
        )
        prefix = b""


def _deflate(band: Array, *, small: bool, indexed: bool) -> _Band:
    step = band.shape[2] * band.itemsize
    rows = (
        np.ascontiguousarray(band, band.dtype.newbyteorder(">")).reshape(len(band), -1).view(UINT8)
    )
    deflater: Any
    kinds: tuple[int, ...]
    if small:
        deflater = zlib.compressobj(
            9 if indexed else 8, wbits=-15, memLevel=9, strategy=zlib.Z_FILTERED
        )
        kinds = (NONE,) if indexed else (UP, SUB, AVERAGE, PAETH)
    else:
        deflater = isal_zlib.compressobj(2, wbits=-15)
        kinds = (UP,) if indexed or _up_will_do(rows, step) else (PAETH, SUB, UP)
    pieces, adler = [], 1
    count = max(_PIECE_BYTES // rows.shape[1], 1)
    for top in range(0, len(rows), count):
        lines = filtered(rows[max(top - 1, 0) : top + count], step, kinds, 1 if small else 7)[
            bool(top) :
        ].data
        adler = isal_zlib.adler32(lines, adler)
        pieces.append(deflater.compress(lines))
    pieces.append(deflater.flush(zlib.Z_SYNC_FLUSH))
    return _Band(len(rows), b"".join(pieces), rows.size + len(rows), adler)


def _up_will_do(rows: Array, step: int) -> bool:
    """Whether a sample shows that the dearer filters would gain next to nothing."""
    sample = rows[len(rows) // 2 - 1 :][: _SAMPLE_BYTES // rows.shape[1] + 2, :_SAMPLE_BYTES]

    def size(kind: int) -> int:
        return len(isal_zlib.compress(filtered(sample, step, [kind])[1:].data, 1))

    if len(sample) < 2:
        return True
    by_up = size(UP)
    return by_up > 0.65 * sample[1:].size or 0.97 * by_up < size(PAETH)
