"""Reading a grid. Its size and type are found first, so that limits apply before the numbers."""

import io
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import IO

import numpy as np

from poolconv.errors import PoolconvError
from poolconv.formats.reader import Reader
from poolconv.formats.registry import HEAD_BYTES
from poolconv.formats.text import plain
from poolconv.geometry import Shape
from poolconv.image import grids
from poolconv.image.arrays import Array
from poolconv.image.frames import ArraySeries, Series
from poolconv.image.header import Header

MAX_TEXT_BYTES = 256 << 20
SMALL_BYTES = 64 << 10  # Parsed at once, so that even a dry run finds a slip.
_NOT_WHOLE = re.compile(r"[^-+\d ]")


class TextReader(Reader):
    def read_headers(self) -> Sequence[Series]:
        grids.decode(self.source.peek(HEAD_BYTES))  # Refuses binary data before reading it all.
        file, size = self._whole_file()
        if size > SMALL_BYTES and (found := plain.survey(file)):

            def load() -> Array:
                values = found.load(file)
                return _parse(_split(file)) if values is None else values

            return [self._series(found.head, found.height, found.is_whole, load)]
        grid = _split(file)
        parse = cache(lambda: _parse(grid))
        if size <= SMALL_BYTES:
            parse()
        return [self._series(grid, len(grid.rows), _is_whole(grid), parse)]

    def _whole_file(self) -> tuple[IO[bytes], int]:
        """A pipe is kept in memory: on disk, an endless one would meet no limit."""
        file: IO[bytes]
        if (size := self.source.size) is None:
            file = io.BytesIO()
            while file.tell() <= MAX_TEXT_BYTES and (piece := self.source.some()):
                file.write(piece)
            size = file.tell()
        else:
            file = self.source.file()
        if size > MAX_TEXT_BYTES:
            raise PoolconvError(f"over the limit of {MAX_TEXT_BYTES >> 20} MB for text; use NPY")
        return file, size

    def _series(
        self, grid: grids.Grid, height: int, is_whole: bool, load: Callable[[], Array]
    ) -> Series:
        shape, dtype = Shape(height, grid.width), plain.number_type(is_whole)
        header = Header(self.format, shape, dtype, ndim=2, notes=grid.notes)
        return ArraySeries(header, lambda: load()[None, :, :, None])


def _split(file: IO[bytes]) -> grids.Grid:
    file.seek(0)
    return grids.split_grid(grids.decode(file.read()))


def _is_whole(grid: grids.Grid) -> bool:
    return not any(_NOT_WHOLE.search(row.text) for row in grid.rows)


def _parse(grid: grids.Grid) -> Array:
    is_whole = _is_whole(grid)
    values = np.empty((len(grid.rows), grid.width), plain.number_type(is_whole))
    for index, row in enumerate(grid.rows):
        try:
            values[index] = _numbers(row, int if is_whole else float)
        except OverflowError:
            raise PoolconvError(
                f"{row.place} has a whole number beyond 64 bits; add .0 to it"
            ) from None
    return values


def _numbers(row: grids.Row, convert: Callable[[str], float]) -> list[float]:
    if "_" not in row.text:  # Python would take it for grouping.
        try:
            return list(map(convert, row.cells))
        except ValueError:
            pass  # There is a fraction, or a slip to be named.
    ratios = (grids.parse_number(cell, row.place) for cell in row.cells)
    return [top / bottom for top, bottom in ratios]
