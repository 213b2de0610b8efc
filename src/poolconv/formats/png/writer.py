"""Writing PNG and animated PNG. Bands are filtered and deflated apart, on threads, then joined."""

import struct
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain, count
from typing import Any, NamedTuple

from isal import isal_zlib

from poolconv.formats.png.chunks import (
    COLOUR_TYPES,
    FRAME,
    HEADER,
    PALETTE,
    SIGNATURE,
    ZLIB_START,
    join_adlers,
    pack,
    zlib_end,
)
from poolconv.formats.png.filters import AVERAGE, NONE, PAETH, SUB, UP, byte_rows, filtered
from poolconv.formats.writer import DEFAULT_DURATION, Writer
from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.image.image import Image, rows_in_band

_PIECE_BYTES = 256 << 10
_SAMPLE_BYTES = 8 << 10
_JUDGED_BYTE = 7  # Filters are judged on one byte in this many, which visits every channel.
_NOISE_RATIO = 0.65  # No filter helps data that deflates worse than this.
_FEW_REPEATS_RATIO = 0.5  # Nor does searching hard for repeats, beyond this.
_WORTHWHILE_RATIO = 0.97


class _DeflatedBand(NamedTuple):
    rows: int
    deflated: bytes
    length: int
    adler: int


class PngWriter(Writer):
    def write_image(self, image: Image) -> None:
        header, small = image.header, self.options.compression == "small"
        encode = partial(_deflate, small=small, indexed=header.palette is not None)
        frames = image.bands(
            encode, self.threads, rows_in_band(header.row_bytes) if small else None
        )
        if header.is_animation:
            self._write_file(header, _animation_chunks(header, frames))
            return
        for _, bands in frames:
            bodies = _zlib_stream(bands, header.shape.height)
            self._write_file(header, (pack(b"IDAT", body) for body in bodies))

    def _write_file(self, header: Header, pixel_chunks: Iterator[bytes]) -> None:
        self.stream.writelines(chain([SIGNATURE], _header_chunks(header), pixel_chunks))
        self.stream.write(pack(b"IEND"))
        self.stream.flush()


def _animation_chunks(
    header: Header, frames: Iterator[tuple[float | None, Iterator[_DeflatedBand]]]
) -> Iterator[bytes]:
    (height, width, _), sequence = header.shape, count()
    yield pack(b"acTL", struct.pack(">II", header.frames, header.plays))
    for number, (duration, bands) in enumerate(frames):
        delay = _delay(DEFAULT_DURATION if duration is None else duration)
        yield pack(b"fcTL", FRAME.pack(next(sequence), width, height, 0, 0, *delay, 0, 0))
        for body in _zlib_stream(bands, height):
            yield (
                pack(b"fdAT", next(sequence).to_bytes(4) + body) if number else pack(b"IDAT", body)
            )


def _header_chunks(header: Header) -> Iterator[bytes]:
    height, width, channels = header.shape
    colour_type = COLOUR_TYPES[channels] if header.palette is None else PALETTE
    yield pack(b"IHDR", HEADER.pack(width, height, 8 * header.dtype.itemsize, colour_type, 0, 0, 0))
    if header.icc:
        yield pack(b"iCCP", b"ICC profile\0\0" + zlib.compress(header.icc))
    yield from (c for c in header.colour_chunks if not (header.icc and c[4:8] == b"sRGB"))
    if header.palette is not None:
        yield pack(b"PLTE", header.palette[:, :3].tobytes())
        if header.palette.shape[1] == 4:
            yield pack(b"tRNS", header.palette[:, 3].tobytes())
    if header.resolution:
        dpi, x, y = header.resolution.dpi, header.resolution.x, header.resolution.y
        counts = [n / 0.0254 for n in dpi] if dpi else [1000, 1000 * y / x]
        whole = [min(max(round(n), 1), (1 << 31) - 1) for n in counts]
        yield pack(b"pHYs", struct.pack(">IIB", *whole, bool(dpi)))


def _delay(milliseconds: float) -> tuple[int, int]:
    from fractions import Fraction

    seconds = min(milliseconds / 1000, 0xFFFF)
    return Fraction(seconds).limit_denominator(int(0xFFFF / max(seconds, 1))).as_integer_ratio()


def _zlib_stream(bands: Iterator[_DeflatedBand], height: int) -> Iterator[bytes]:
    """One frame's bands, between a zlib header and the checksum of them all."""
    start, adler = ZLIB_START, 1
    for band in bands:
        height -= band.rows
        adler = join_adlers(adler, band.adler, band.length)
        yield b"".join((start, band.deflated, b"" if height else zlib_end(adler)))
        start = b""


def _deflate(band: Array, *, small: bool, indexed: bool) -> _DeflatedBand:
    rows, step = byte_rows(band), band.shape[2] * band.itemsize
    deflater: Any
    kinds: tuple[int, ...]
    if small:
        deflater = zlib.compressobj(
            9 if indexed else 8, wbits=-15, memLevel=9, strategy=zlib.Z_FILTERED
        )
        kinds = (NONE,) if indexed else (UP, SUB, AVERAGE, PAETH)
    else:
        level, window_bits, kinds = _quick_settings(rows, step, indexed)
        deflater = isal_zlib.compressobj(level, wbits=-window_bits)
    pieces, adler = [], 1
    height = max(_PIECE_BYTES // rows.shape[1], 1)
    for top in range(0, len(rows), height):
        piece = rows[max(top - 1, 0) : top + height]  # With the row above, for the filters.
        lines = filtered(piece, step, kinds, 1 if small else _JUDGED_BYTE)[bool(top) :].data
        adler = isal_zlib.adler32(lines, adler)
        pieces.append(deflater.compress(lines))
    pieces.append(deflater.flush(zlib.Z_SYNC_FLUSH))
    return _DeflatedBand(len(rows), b"".join(pieces), rows.size + len(rows), adler)


def _quick_settings(rows: Array, step: int, indexed: bool) -> tuple[int, int, tuple[int, ...]]:
    """isal's level and window, and the filters to try, as far as a sample shows them to pay."""
    sample = rows[len(rows) // 2 - 1 :][: _SAMPLE_BYTES // rows.shape[1] + 2, :_SAMPLE_BYTES]

    def ratio(kind: int) -> float:
        lines = filtered(sample, step, [kind])[1:]
        return len(isal_zlib.compress(lines.data, 1)) / lines.size

    if indexed or len(sample) < 2:
        return 2, 15, (UP,)
    by_up = ratio(UP)
    up_will_do = by_up > _NOISE_RATIO or _WORTHWHILE_RATIO * by_up < ratio(PAETH)
    level, window_bits = (1, 12) if by_up > _FEW_REPEATS_RATIO else (2, 15)
    return level, window_bits, (UP,) if up_will_do else (PAETH, SUB, UP)
