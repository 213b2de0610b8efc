"""NPY arrays as images."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, cast

import numpy as np
from numpy.lib import format as npy_format

from poolconv.errors import PoolconvError
from poolconv.formats.raw import RawImage
from poolconv.formats.reader import Reader, corrupt
from poolconv.formats.registry import Format
from poolconv.formats.writer import Writer
from poolconv.image.arrays import UINT8, Array
from poolconv.image.header import Header
from poolconv.image.image import ArrayImage, Frame, Image
from poolconv.image.layouts import Layout, written_layouts
from poolconv.image.npy import read_npy_header
from poolconv.options import Options
from poolconv.runtime.files import rewritable

_HELD_FRAME_BYTES = 2 << 20


class NpyReader(Reader):
    def read_headers(self) -> Sequence[Image]:
        source = self.source
        stored = read_npy_header(cast(IO[bytes], source))
        if source.size is not None:
            stored.check_length(source.size - source.tell())
        layout = Layout.of(stored.shape, self.options.layout)
        dtype = UINT8 if stored.dtype == bool else stored.dtype
        header = Header(
            layout.shape,
            dtype.newbyteorder("="),
            layout.frames,
            maxval=1 if stored.dtype == bool else None,
            stack=layout.stack,
            ndim=len(stored.shape),
        )
        axes = layout.long_axes
        # The frames that lie between one channel of a frame and its next.
        between = math.prod(map(layout.length, axes.partition("c")[2].strip("yx")))
        has_whole_rows = axes == "x" or axes.endswith(("yx", "yxc"))
        if stored.fortran_order or not has_whole_rows or (between > 1 and source.is_pipe):

            def load() -> Array:
                return layout.as_frames(stored.array(source.read(stored.nbytes + 1)))

            return [ArrayImage(header, load)]
        image = _Array(header, source, dtype, planar=axes.endswith("x"), planes_apart=between)
        if stored.dtype == bool:  # Any byte but 0 is true.
            return [image.map(header, lambda band: band.clip(max=1))]
        return [image]


class _Array(RawImage):
    def frames(self, threads: int) -> Iterator[Frame]:
        yield from super().frames(threads)
        if self._source.is_pipe and self._source.some():
            raise corrupt("NPY", "more follows the array; pipe one array at a time")


def count_axes(path: str) -> int | None:
    """Those of the array in a file, if it holds one."""
    with suppress(OSError, PoolconvError), open(path, "rb") as file:
        return len(read_npy_header(file).shape)
    return None


class NpyWriter(Writer):
    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        _layouts(header, options)  # Fails if the layout has no place for the frames.
        return header

    def write_image(self, image: Image) -> None:
        header = image.header
        coming, stored = _layouts(header, self.options)
        self._begin(header, stored)
        frame_bytes = header.shape.height * header.row_bytes
        if stored.long_axes == coming.long_axes:
            self.stream.writelines(self.encoded(image, self._bytes_of))
        elif not stored.long_axes.endswith("yx"):
            self._write_from_memory(image, coming, stored)
        elif stored.long_axes == coming.long_axes[:-3] + "cyx" and frame_bytes <= _HELD_FRAME_BYTES:
            for _, (first, *others) in image.bands(_channels_first, self.threads):
                self.stream.write(
                    self._bytes_of(np.concatenate([first, *others], 1) if others else first)
                )
        else:
            self._write_planes(image, coming, stored)

    def _begin(self, header: Header, stored: Layout) -> None:
        fields = {"descr": header.dtype.str, "fortran_order": False, "shape": stored.lengths}
        npy_format.write_array_header_1_0(self.stream, fields)

    def _bytes_of(self, samples: Array) -> memoryview:
        return np.ascontiguousarray(samples).data

    def _write_planes(self, image: Image, coming: Layout, stored: Layout) -> None:
        """Each band has a piece of each channel's plane, and those are put in their places."""
        header = image.header
        lengths = [1 if name in "yx" else stored.length(name) for name in stored.axes]
        numbers = _arranged(np.arange(math.prod(lengths)).reshape(lengths), stored, coming)
        sample_bytes = self._bytes_of(np.zeros(1, header.dtype)).nbytes
        plane_bytes = header.shape.pixels * sample_bytes
        with rewritable(self.stream) as file:
            start, frames = file.tell(), image.bands(_channels_first, self.threads)
            by_frame = numbers.reshape(header.frame_count, -1)
            for (_, bands), planes in zip(frames, by_frame, strict=True):
                at = start
                for band in bands:
                    for plane, piece in zip(planes.tolist(), band, strict=True):
                        file.seek(at + plane * plane_bytes)
                        file.write(self._bytes_of(piece))
                    at += band[0].size * sample_bytes

    def _write_from_memory(self, image: Image, coming: Layout, stored: Layout) -> None:
        array = image.array(self.threads).reshape(coming.lengths)
        self.stream.writelines(map(self._bytes_of, _arranged(array, coming, stored)))


def _layouts(header: Header, options: Options) -> tuple[Layout, Layout]:
    layout = options.layout or header.layout
    return written_layouts(header, layout, is_one_frame=options.frame is not None)


def _arranged(array: Array, old: Layout, new: Layout) -> Array:
    return array.transpose([old.axes.index(name) for name in new.axes])


def _channels_first(band: Array) -> Array:
    """By way of single rows, which stay in the nearest cache."""
    return np.ascontiguousarray(np.ascontiguousarray(band.swapaxes(1, 2)).swapaxes(0, 1))
