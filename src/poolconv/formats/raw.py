"""Samples stored plainly, row after row, as in NPY, Netpbm and uncompressed TIFF."""

from collections.abc import Iterator

import numpy as np

from poolconv.formats.source import Source
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8, Array, DType, split
from poolconv.image.header import Header
from poolconv.image.image import Frame, Image, SlidingFrame, WholeFrame, rows_in_band


class RawFrame(Frame):
    """Any rows of a frame in a file. If it is `planar`, each channel lies whole, that many planes
    after the last."""

    reads_at_once = True

    def __init__(
        self,
        source: Source,
        offset: int,
        shape: Shape,
        dtype: DType,
        planar: bool,
        planes_apart: int = 1,
    ) -> None:
        self._source, self._offset, self._dtype = source, offset, dtype
        self._shape, self._planar, self._planes_apart = shape, planar, planes_apart

    def read(self, rows: range) -> Array:
        height, width, channels = self._shape
        planes, samples = (channels, width) if self._planar else (1, width * channels)
        band = np.empty((planes, len(rows), samples), self._dtype)
        for number, plane in enumerate(band):
            row = number * self._planes_apart * height + rows.start
            self._source.seek(self._offset + row * plane[0].nbytes)
            _fill(self._source, plane)
        return band.transpose(1, 2, 0) if self._planar else band.reshape(-1, width, channels)


class RawImage(Image):
    """Frames that follow one another from where the source stands, with nothing between."""

    def __init__(
        self,
        header: Header,
        source: Source,
        stored: DType,
        planar: bool = False,
        planes_apart: int = 1,
    ) -> None:
        """`planes_apart` frames have their first channel before any of them has its second."""
        self._planes_apart = planes_apart
        self.header, self._source, self._stored = header, source, stored
        self._planar = planar and header.shape.channels > 1
        self._offset = None if source.is_pipe else source.tell()
        length = header.frame_count * header.shape.height * header.row_bytes
        if source.size is not None and source.tell() + length > source.size:
            raise EOFError
        self.seekable = self._planar or not source.is_pipe
        self.held_rows = header.shape.height if self._planar and source.is_pipe else 1

    def frames(self, threads: int) -> Iterator[Frame]:
        shape = self.header.shape
        for number in range(self.header.frame_count):
            if self._offset is not None:
                group, place = divmod(number, apart := self._planes_apart)
                plane = group * apart * shape.channels + place
                offset = self._offset + plane * shape.pixels * self._stored.itemsize
                yield RawFrame(self._source, offset, shape, self._stored, self._planar, apart)
            elif self._planar:
                planes = _fill(self._source, np.empty((shape.channels, *shape[:2]), self._stored))
                yield WholeFrame.of(planes.transpose(1, 2, 0))
            else:
                yield (frame := raw_frame(self._source, shape, self._stored))
                frame.finish()


def raw_frame(source: Source, shape: Shape, dtype: DType) -> Frame:
    """The frame that begins where the source stands."""
    if not source.is_pipe:
        return RawFrame(source, source.tell(), shape, dtype, planar=False)
    height = rows_in_band(shape.width * shape.channels * dtype.itemsize)
    bands = split(range(shape.height), height)
    return SlidingFrame(_fill(source, np.empty((len(rows), *shape[1:]), dtype)) for rows in bands)


def _fill(source: Source, array: Array) -> Array:
    source.fill(array.reshape(-1).view(UINT8).data)
    return array
