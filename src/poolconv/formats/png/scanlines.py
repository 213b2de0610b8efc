"""From a PNG's compressed pixel data to bands of samples.

libpng can only read a whole file, and spends half its time in zlib. So isal inflates the data, and
libpng is given each band as a small uncompressed PNG, to undo its filters while the next inflates.
"""

from __future__ import annotations

from collections.abc import Iterator
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
from imagecodecs import png_decode
from isal import igzip_lib

from poolconv.formats.png.chunks import (
    COLOUR_TYPES,
    HEADER,
    SIGNATURE,
    pack,
    pack_between,
    stored_stream,
)
from poolconv.formats.png.filters import NONE, SUB, byte_rows, filtered_as_first
from poolconv.formats.reader import corrupt
from poolconv.image.arrays import UINT8, UINT16, Array, split
from poolconv.image.image import rows_in_band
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
_NARROWEST_PART = 256
_WIDEST_PART = 999_999  # libpng takes a million columns, and one is lent by the part before.


class Scanlines(NamedTuple):
    """How the samples are stored."""

    height: int
    width: int
    channels: int
    depth: int
    interlaced: bool

    @property
    def row_bytes(self) -> int:
        return -(-self.width * self.channels * self.depth // 8)


def decode(scanlines: Scanlines, compressed: Iterator[bytes], threads: int) -> Iterator[Array]:
    """The stored samples, each in a byte or two, a band at a time; all at once if interlaced."""
    inflater = _Inflater(compressed)
    if scanlines.interlaced:
        dtype = UINT16 if scanlines.depth == 16 else UINT8
        frame = np.empty(scanlines[:3], dtype)
        for top, left, down, across in _ADAM7:
            if (part := frame[top::down, left::across]).size:
                reduced = scanlines._replace(height=part.shape[0], width=part.shape[1])
                part[...] = np.concatenate(list(_bands(reduced, inflater, threads)))
        yield frame
    else:
        yield from _bands(scanlines, inflater, threads)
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


def _bands(scanlines: Scanlines, inflater: _Inflater, threads: int) -> Iterator[Array]:
    """While one thread inflates a band, others unfilter those before it."""
    # Filters look only at whole bytes, so samples of fewer bits pass for 8-bit grey.
    whole = (
        scanlines
        if scanlines.depth >= 8
        else scanlines._replace(width=scanlines.row_bytes, depth=8)
    )
    rows = _BANDS_AT_ONCE * rows_in_band(1 + scanlines.row_bytes * 8 // min(scanlines.depth, 8))
    # One to spare, for the time that a band waits for the one above.
    threads = min(threads, _MOST_THREADS) + 1 if threads > 1 and scanlines.height > rows else 1
    filtered = _filtered(whole, inflater, rows, parts=max(threads - 1, 1))
    for band in ordered_map(FilteredBand.unfilter, filtered, threads):
        yield band if scanlines.depth >= 8 else _unpack(band, scanlines)


def _filtered(
    scanlines: Scanlines, inflater: _Inflater, rows: int, parts: int
) -> Iterator[FilteredBand]:
    """Where it can, a band begins with a row that needs none above, so that it need not wait."""
    line_bytes, rest, above = 1 + scanlines.row_bytes, b"", None
    for wanted in split(range(scanlines.height), rows):
        data = b"".join([rest, *inflater.take(len(wanted) * line_bytes)])
        codes = data[len(rest) :: line_bytes]
        fresh = max(codes.rfind(NONE), codes.rfind(SUB)) if wanted.stop < scanlines.height else 0
        end = len(rest) + fresh * line_bytes if fresh > 0 else len(data)
        lines = np.frombuffer(data, UINT8, end).reshape(-1, line_bytes)
        yield (band := FilteredBand(lines, scanlines.channels, scanlines.depth, above, parts))
        rest, above = data[end:], band.last_row


def _unpack(band: Array, scanlines: Scanlines) -> Array:
    shifts = range(8 - scanlines.depth, -1, -scanlines.depth)
    samples = np.concatenate(
        [band >> shift & (1 << scanlines.depth) - 1 for shift in shifts], axis=2
    )
    return samples.reshape(len(band), -1, 1)[:, : scanlines.width]


class FilteredBand:
    """Lines of bytes, each after its filter's code. Most filters need the row above.

    A band that waits for that row is undone in `parts`, from the left. So the next band can begin
    its first part while this one goes on to its second.
    """

    def __init__(
        self, lines: Array, channels: int, depth: int, above: SimpleQueue[bytes] | None, parts: int
    ) -> None:
        self._lines, self._channels, self._depth = lines, channels, depth
        self._above = above if lines[0, 0] > SUB else None
        self._pixel_bytes, self._row_bytes = channels * depth // 8, lines.shape[1] - 1
        width = self._row_bytes // self._pixel_bytes
        part = max(-(-width // parts), _NARROWEST_PART) if self._above else width
        self._parts = split(range(self._row_bytes), min(part, _WIDEST_PART) * self._pixel_bytes)
        self.last_row: SimpleQueue[bytes] = SimpleQueue()  # In pieces, from the left.

    def unfilter(self) -> Array:
        above = b"" if self._above else bytes(self._row_bytes)
        done: list[Array] = []
        try:
            for part in self._parts:
                while self._above and len(above) < part.stop:
                    above += self._above.get()
                done.append(self._unfilter_part(part, above, done[-1] if done else None))
                self.last_row.put(byte_rows(done[-1][-1:]).tobytes())
        except BaseException:
            self.last_row.put(bytes(self._row_bytes))  # Or the next band would wait for ever.
            raise
        return (np.concatenate(done, axis=1) if len(done) > 1 else done[0])[1:]

    def _unfilter_part(self, part: range, above: bytes, left: Array | None) -> Array:
        """With the row above. Filters look left too, so the last column there goes in again."""
        if left is None:
            return self._decode(above[: part.stop], self._lines[:, : 1 + part.stop])
        codes, own = self._lines[:, :1], self._lines[:, 1 + part.start : 1 + part.stop]
        edge = filtered_as_first(byte_rows(left[:, -1:]), codes)
        lines = np.concatenate([codes, edge, own], axis=1)
        return self._decode(above[part.start - self._pixel_bytes : part.stop], lines)[:, 1:]

    def _decode(self, above: bytes, lines: Array) -> Array:
        size = len(above) // self._pixel_bytes, 1 + len(lines)
        fields = HEADER.pack(*size, self._depth, COLOUR_TYPES[self._channels], 0, 0, 0)
        stream = stored_stream(bytes([NONE]) + above, lines.ravel().data)
        file = pack_between(SIGNATURE + pack(b"IHDR", fields), b"IDAT", stream, pack(b"IEND"))
        return np.atleast_3d(png_decode(file))
