"""From a PNG's compressed pixel data to bands of samples.

libpng can only read a whole file, and spends half its time in zlib. So isal inflates the data, and
libpng undoes the filters of each band while the next inflates.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from isal import igzip_lib

from poolconv.formats.png.filters import NONE, SUB
from poolconv.formats.png.unfiltering import FilteredBand
from poolconv.formats.reader import corrupt
from poolconv.image.arrays import UINT8, UINT16, Array, split
from poolconv.image.frames import rows_in_band
from poolconv.runtime.threads import ordered_map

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
_MOST_THREADS = 4  # Inflating cannot feed more.
_BANDS_AT_ONCE = 2  # Fewer turns between threads, each of which may idle a core.
_INPUT_BYTES = 512 << 10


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
            more = self._more() if self._stream.needs_input else None
            pieces.append(self._inflate(more or b"", count))
            # isal may ask for input while it still has output to give.
            if not pieces[-1] and (more == b"" or self._stream.eof):
                raise corrupt("PNG", "its pixel data ends too soon")
            count -= len(pieces[-1])
        return pieces

    def _more(self) -> bytes:
        """Chunks are often small, and each call would wait its turn for the interpreter."""
        pieces, size = [], 0
        for piece in self._compressed:
            pieces.append(piece)
            if (size := size + len(piece)) >= _INPUT_BYTES:
                break
        return b"".join(pieces)

    def finish(self) -> None:
        """The stream's own checksum comes last."""
        for more in self._compressed:
            self._inflate(more, 1)

    def _inflate(self, data: bytes, most: int) -> bytes:
        try:
            return b"" if self._stream.eof else self._stream.decompress(data, most)
        except igzip_lib.IsalError:  # type: ignore[misc]  # Its stub calls it an instance.
            raise corrupt("PNG", "its pixel data is damaged") from None


def _bands(raster: Raster, inflater: _Inflater, threads: int) -> Iterator[Array]:
    """While one thread inflates a band, others unfilter those before it."""
    # Filters look only at whole bytes, so samples of fewer bits pass for 8-bit grey.
    whole = raster if raster.depth >= 8 else raster._replace(width=raster.row_bytes, depth=8)
    rows = _BANDS_AT_ONCE * rows_in_band(1 + raster.row_bytes * 8 // min(raster.depth, 8))
    # One to spare, for the time that a band waits for the one above.
    threads = min(threads, _MOST_THREADS) + 1 if threads > 1 and raster.height > rows else 1
    filtered = _filtered(whole, inflater, rows, parts=max(threads - 1, 1))
    for band in ordered_map(FilteredBand.unfilter, filtered, threads):
        yield band if raster.depth >= 8 else _unpack(band, raster)


def _filtered(raster: Raster, inflater: _Inflater, rows: int, parts: int) -> Iterator[FilteredBand]:
    """Where it can, a band begins with a row that needs none above, so that it need not wait."""
    line_bytes, rest, above = 1 + raster.row_bytes, b"", None
    for wanted in split(range(raster.height), rows):
        data = b"".join([rest, *inflater.take(len(wanted) * line_bytes)])
        codes = data[len(rest) :: line_bytes]
        fresh = max(codes.rfind(NONE), codes.rfind(SUB)) if wanted.stop < raster.height else 0
        end = len(rest) + fresh * line_bytes if fresh > 0 else len(data)
        lines = np.frombuffer(data, UINT8, end).reshape(-1, line_bytes)
        yield (band := FilteredBand(lines, raster.channels, raster.depth, above, parts))
        rest, above = data[end:], band.last_row


def _unpack(band: Array, raster: Raster) -> Array:
    shifts = range(8 - raster.depth, -1, -raster.depth)
    samples = np.concatenate([band >> shift & (1 << raster.depth) - 1 for shift in shifts], axis=2)
    return samples.reshape(len(band), -1, 1)[:, : raster.width]
