"""A Zarr array as frames. Each chunk is decoded once, however many frames it spans."""

import math
import weakref
from collections.abc import Iterator
from itertools import product
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from poolconv.errors import ReadError, context
from poolconv.image.arrays import Array, cut, split
from poolconv.image.header import Header
from poolconv.image.image import Frame, Image, join_rows
from poolconv.image.layouts import Layout

_DECODED_BYTES = 8 << 20  # About what zarr is asked for at once, since each call costs.
_KEPT_BYTES = 8 << 20  # Frames that wait their turn go to the disk beyond this.


class ZarrImage(Image):
    def __init__(self, header: Header, array: Any, layout: Layout) -> None:
        self.header, self._array, self._layout = header, array, layout
        chunk = Layout(layout.axes, tuple(map(min, array.chunks, array.shape)))
        (height, width, _), (rows, columns, _) = header.shape, chunk.shape
        row_of_chunks = chunk.frames * rows * header.row_bytes
        across = -(-width // columns)
        self.rows = min(rows * max(_DECODED_BYTES // row_of_chunks, 1), height)
        self.columns = columns * max(_DECODED_BYTES * across // row_of_chunks, 1)
        self.held_rows = max(self.rows, -(-chunk.frames * rows // across))

    def frames(self, threads: int) -> Iterator[Frame]:
        lengths, groups = self.header.frame_axes.shape, dict[tuple[range, ...], _SharedChunks]()
        grain = self.header.grain or (1,)
        for place in product(*map(range, lengths)):
            box = tuple(
                range(n - n % side, min(n - n % side + side, length))
                for n, side, length in zip(place, grain, lengths, strict=True)
            )
            group = groups[box] = groups.get(box) or _SharedChunks(self, box)
            within = [n - span.start for n, span in zip(place, box, strict=True)]
            number = int(np.ravel_multi_index(within, [len(span) for span in box]))
            if number == group.frames - 1:
                del groups[box]
            yield _ChunkedFrame(group, number, self.rows)

    def decode(self, box: tuple[range, ...], top: int, columns: range) -> Array:
        """Return some columns of a run of `rows`, as (frames, rows, columns, channels)."""
        axes, spans = self._layout.axes, iter(box)
        within = {"y": slice(top, top + self.rows), "x": cut(columns), "c": slice(None)}
        block = self._array[tuple(within.get(axis) or cut(next(spans)) for axis in axes)]
        return Layout(axes, block.shape).as_frames(block)


class _SharedChunks:
    """The frames that share their chunks. What is decoded for one is kept for the others."""

    def __init__(self, image: ZarrImage, box: tuple[range, ...]) -> None:
        self._image, self._box, self.frames = image, box, math.prod(map(len, box))
        self._offsets: dict[tuple[int, int], int] = {}  # By first row and column.
        self._file = SpooledTemporaryFile(_KEPT_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def rows(self, number: int, top: int) -> Array:
        """Return one frame's run of rows that begins there."""
        image, (height, width, channels) = self._image, self._image.header.shape
        if self.frames == 1:
            band: Array = image.decode(self._box, top, range(width))[0]
            return band
        band = np.empty((min(image.rows, height - top), width, channels), image.header.dtype)
        for columns in split(range(width), image.columns):
            if (key := (top, columns.start)) not in self._offsets:
                frames = np.ascontiguousarray(image.decode(self._box, top, columns), band.dtype)
                with context("cannot keep its chunks in the temporary folder (TMPDIR)", ReadError):
                    self._offsets[key] = self._file.seek(0, 2)
                    self._file.write(frames.data)
            own = band[:, cut(columns)]
            self._file.seek(self._offsets[key] + number * own.nbytes)
            own[...] = np.frombuffer(self._file.read(own.nbytes), band.dtype).reshape(own.shape)
        return band


class _ChunkedFrame(Frame):
    """It keeps the runs of rows that were read last."""

    def __init__(self, group: _SharedChunks, number: int, rows: int) -> None:
        self._group, self._number, self._rows = group, number, rows
        self._runs: dict[int, Array] = {}  # By first row.

    def read(self, rows: range) -> Array:
        tops = range(rows.start - rows.start % self._rows, rows.stop, self._rows)
        self._runs = {top: run for top, run in self._runs.items() if top in tops}
        for top in tops:
            if top not in self._runs:
                self._runs[top] = self._group.rows(self._number, top)
        return join_rows([(range(t, t + len(self._runs[t])), self._runs[t]) for t in tops], rows)
