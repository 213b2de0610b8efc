"""From a PNG's compressed pixel data to bands of samples.

libpng can only read a whole file, and spends half its time in zlib. So isal inflates the data, and
libpng undoes the filters of each band, given as a small uncompressed PNG, while the next inflates.
"""

import io
import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from imagecodecs import deflate_encode, png_decode
from isal import igzip_lib

from poolconv.formats.png.chunks import COLOUR_TYPES, HEADER, SIGNATURE, pack
from poolconv.formats.png.filters import NONE
from poolconv.formats.reader import corrupt
from poolconv.image.arrays import UINT8, UINT16, Array, split
from poolconv.image.frames import rows_in_band
from poolconv.runtime.threads import read_ahead

LIBPNG_LONGEST_SIDE = 1_000_000
# The seven passes of interlacing, each as its first row and column and the steps between them.
_ADAM7 = (
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
)
_BANDS_AHEAD = 2

# libpng's warnings are about harmless things; damage raises an error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class Raster(NamedTuple):
    """How the samples are stored."""

    height: int
    width: int
    channels: int
    depth: int
    interlaced: bool

    @property
    def row_bytes(self) -> int:
        return -(-self.width * self.channels * self.depth // 8)


def decode(raster: Raster, compressed: Iterator[bytes], threads: int) -> Iterator[Array]:
    """The stored samples, each in a byte or two, a band at a time; all at once if interlaced."""
    inflater = _Inflater(compressed)
    if raster.interlaced:
        dtype = UINT16 if raster.depth == 16 else UINT8
        frame = np.empty(raster[:3], dtype)
        for top, left, down, across in _ADAM7:
            if (part := frame[top::down, left::across]).size:
                reduced = raster._replace(height=part.shape[0], width=part.shape[1])
                part[...] = np.concatenate(list(_bands(reduced, inflater, threads)))
        yield frame
    else:
        yield from _bands(raster, inflater, threads)
    inflater.finish()


class _Inflater:
    def __init__(self, compressed: Iterator[bytes]) -> None:
        self._compressed = compressed
        self._stream = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)

    def take(self, count: int) -> list[bytes]:
        """Exactly this many bytes, in pieces."""
        pieces = []
        while count:
            more = next(self._compressed, None) if self._stream.needs_input else b""
            if more is None or self._stream.eof:
                raise corrupt("PNG", "its pixel data ends too soon")
            pieces.append(self._stream.decompress(more, count))
            count -= len(pieces[-1])
        return pieces

    def finish(self) -> None:
        """The stream's own checksum comes last."""
        for more in self._compressed:
            if not self._stream.eof:
                self._stream.decompress(more, 1)


def _bands(raster: Raster, inflater: _Inflater, threads: int) -> Iterator[Array]:
    line_bytes = 1 + raster.row_bytes  # Each row follows its filter's code.
    bands = split(
        range(raster.height),
        rows_in_band(raster.width * raster.channels * -(-raster.depth // 8) + 1),
    )
    filtered: Iterator[list[bytes]] = (inflater.take(len(rows) * line_bytes) for rows in bands)
    if threads > 1 and len(bands) > 1:
        filtered = read_ahead(filtered, _BANDS_AHEAD)
    # Filters look only at whole bytes, so samples of fewer bits pass for 8-bit grey.
    whole = raster if raster.depth >= 8 else raster._replace(width=raster.row_bytes, depth=8)
    above = bytes(raster.row_bytes)
    for pieces in filtered:
        band = _unfilter(whole, b"".join([bytes([NONE]), above, *pieces]))[1:]
        above = band[-1].astype(band.dtype.newbyteorder(">")).tobytes()
        yield band if raster.depth >= 8 else _unpack(band, raster)


def _unfilter(raster: Raster, lines: bytes) -> Array:
    height = len(lines) // (1 + raster.row_bytes)
    header = HEADER.pack(raster.width, height, raster.depth, COLOUR_TYPES[raster.channels], 0, 0, 0)
    stored = pack(b"IDAT", deflate_encode(lines, level=0))
    file = b"".join((SIGNATURE, pack(b"IHDR", header), stored, pack(b"IEND")))
    if raster.width <= LIBPNG_LONGEST_SIDE:
        return np.atleast_3d(png_decode(file))
    from PIL.PngImagePlugin import PngImageFile

    return np.atleast_3d(np.asarray(PngImageFile(io.BytesIO(file))))


def _unpack(band: Array, raster: Raster) -> Array:
    shifts = range(8 - raster.depth, -1, -raster.depth)
    samples = np.concatenate([band >> shift & (1 << raster.depth) - 1 for shift in shifts], axis=2)
    return samples.reshape(len(band), -1, 1)[:, : raster.width]
