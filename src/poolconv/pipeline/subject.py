"""An image to be looked into, whether it is a file or an array."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from poolconv.errors import context
from poolconv.formats.reading import Input, OneFrame
from poolconv.formats.registry import FORMATS, Format
from poolconv.geometry import Shape
from poolconv.image.frames import ArraySeries, HeldSeries, Series
from poolconv.image.given import given_frames
from poolconv.image.header import Header
from poolconv.options import Options
from poolconv.pipeline.computation import Computation
from poolconv.runtime.files import shown
from poolconv.steps import Step

_HELD_BYTES = 256 << 20


class Subject:
    """Its series can be read any number of times. `name` is what messages call it."""

    def __init__(
        self, name: str, format: Format, series: Sequence[Series], options: Options
    ) -> None:
        self.name, self.format, self.series, self.options = name, format, series, options
        self._last_frame: dict[int, Series] = {}

    def computations(self, steps: Sequence[Step], dtype: str | None = None) -> list[Computation]:
        """One for each series, as precise as a result of that type needs."""
        with context(self.name):
            options = replace(self.options, dtype=dtype)
            return [Computation(series, steps, options) for series in self.series]

    def frame(self, number: int, steps: Sequence[Step], dtype: str | None = None) -> Computation:
        """One frame, for those who look at it often: it is kept in memory, if it fits."""
        with context(self.name):
            if number not in self._last_frame:
                series = OneFrame.among(self.series, number)
                fits = series.header.shape.height * series.header.row_bytes <= _HELD_BYTES
                self._last_frame = {number: HeldSeries(series) if fits else series}
            return Computation(self._last_frame[number], steps, replace(self.options, dtype=dtype))


@contextmanager
def opened(
    image: object, options: Options, *, alpha: bool | None = None, name: str | None = None
) -> Iterator[Subject]:
    """A path is opened, and its headers are read. Anything else is taken as `apply` takes it."""
    if isinstance(image, str | os.PathLike):
        name = name or shown(os.fspath(image), "input")
        with context(name):
            file = Input(os.fspath(image), options, twice=True)
        with closing(file):
            yield Subject(name, file.format, file.series, options)
            with context(name):
                file.check_unchanged()
    else:
        name = name or "the image"
        with context(name):
            series = _array_series(image, options, alpha)
        yield Subject(name, FORMATS["npy"], [series], options)


def _array_series(image: object, options: Options, alpha: bool | None) -> Series:
    frames, alpha, layout, _ = given_frames(image, options.layout, alpha, options.nodata)
    header = Header(
        "npy",
        Shape(*frames.shape[1:]),
        frames.dtype.newbyteorder("="),
        len(frames),
        alpha,
        masked=hasattr(frames, "mask"),
        ndim=len(layout.axes),
    )
    series = ArraySeries(header, lambda: frames)
    return series if options.frame is None else OneFrame.among([series], options.frame)
