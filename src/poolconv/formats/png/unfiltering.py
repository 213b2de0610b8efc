"""Undoing a PNG's filters, a band at a time. libpng is given each as a small uncompressed PNG."""

from queue import SimpleQueue

import numpy as np
from imagecodecs import png_decode

from poolconv.formats.png import zlib_stream
from poolconv.formats.png.chunks import COLOUR_TYPES, HEADER, SIGNATURE, pack, pack_between
from poolconv.formats.png.filters import NONE, SUB, byte_rows, filtered_as_first
from poolconv.image.arrays import Array, split

_NARROWEST_PART = 256
_WIDEST_PART = 999_999  # libpng takes a million columns, and one is lent by the part before.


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
        stream = zlib_stream.stored(bytes([NONE]) + above, lines.ravel().data)
        file = pack_between(SIGNATURE + pack(b"IHDR", fields), b"IDAT", stream, pack(b"IEND"))
        return np.atleast_3d(png_decode(file))
