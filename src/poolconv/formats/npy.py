"""NPY arrays as images."""

import math
from collections.abc import Iterator, Sequence
from typing import IO, cast

import numpy as np
from numpy.lib import format as npy_format

from poolconv.formats.raw import RawSeries
from poolconv.formats.reader import Reader, corrupt
from poolconv.formats.writer import Writable, Writer, all_bands
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8, Array
from poolconv.image.frames import ArraySeries, ConvertedSeries, Frame, Series
from poolconv.image.header import Header
from poolconv.image.layouts import as_frames, from_frames
from poolconv.image.npy import NpyHeader, read_npy_header
from poolconv.runtime.files import rewritable

_HELD_FRAME_BYTES = 2 << 20


class NpyReader(Reader):
    def read_headers(self) -> Sequence[Series]:
        source, layout = self.source, self.options.layout
        stored = read_npy_header(cast(IO[bytes], source))
        if source.size is not None:
            stored.check_length(source.size - source.tell())
        frames, *shape = as_frames(_stand_in(stored.shape), layout).shape
        dtype = UINT8 if stored.dtype == bool else stored.dtype
        header = Header(
            self.format,
            Shape(*shape),
            dtype.newbyteorder("="),
            frames,
            maxval=1 if stored.dtype == bool else None,
            ndim=len(stored.shape),
        )
        if stored.fortran_order:  # Its rows are spread over the whole file.
            return [ArraySeries(header, lambda: self._load_whole(stored))]
        series = _Array(header, source, dtype, planar=layout == "chw")
        if stored.dtype == bool:  # Any byte but 0 is true.
            return [ConvertedSeries(series, header, lambda band: band.clip(max=1))]
        return [series]

    def _load_whole(self, stored: NpyHeader) -> Array:
        return as_frames(stored.array(self.source.read(stored.nbytes + 1)), self.options.layout)


class _Array(RawSeries):
    def frames(self, threads: int) -> Iterator[Frame]:
        yield from super().frames(threads)
        if self._source.is_pipe and self._source.some():
            raise corrupt("NPY", "more follows the array; pipe one array at a time")


class NpyWriter(Writer):
    def write_series(self, series: Writable) -> None:
        header, layout = series.header, self.options.layout
        ndim = header.ndim or (4 if header.frames != 1 else 3 if layout == "chw" else 2)
        shape = from_frames(_stand_in((header.frame_count, *header.shape)), layout, ndim).shape
        fields = {"descr": header.dtype.str, "fortran_order": False, "shape": shape}
        npy_format.write_array_header_1_0(self.stream, fields)
        if layout == "chw" and header.shape.channels > 1:
            for _, bands in series.frames(_channels_first):
                self._write_planes(header, bands)
        else:
            self.stream.writelines(all_bands(series, lambda band: band.data))

    def _write_planes(self, header: Header, bands: Iterator[Array]) -> None:
        """Each band has a piece of every plane, so a frame too large to hold needs seeking."""
        plane_bytes = math.prod(header.shape[:2]) * header.dtype.itemsize
        if plane_bytes * header.shape.channels <= _HELD_FRAME_BYTES:
            first, *others = bands
            self.stream.write((np.concatenate([first, *others], axis=1) if others else first).data)
            return
        with rewritable(self.stream) as file:
            at = file.tell()
            for band in bands:
                for number, piece in enumerate(band):
                    file.seek(at + number * plane_bytes)
                    file.write(piece.data)
                at += band[0].nbytes


def _channels_first(band: Array) -> Array:
    """By way of single rows, which stay in the nearest cache."""
    return np.ascontiguousarray(np.ascontiguousarray(band.swapaxes(1, 2)).swapaxes(0, 1))


def _stand_in(shape: tuple[int, ...]) -> Array:
    """An array that has a shape and takes no memory."""
    return np.broadcast_to(UINT8.type(0), shape)
