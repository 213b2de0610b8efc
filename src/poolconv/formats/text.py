"""Grids of numbers as text. Whole numbers are read as int64, any others as float64."""

from collections.abc import Sequence

import numpy as np

from poolconv.errors import PoolconvError, excerpt
from poolconv.formats.reader import Reader
from poolconv.formats.registry import HEAD_BYTES
from poolconv.formats.writer import Writable, Writer, all_bands
from poolconv.geometry import Shape
from poolconv.image import grids
from poolconv.image.arrays import Array
from poolconv.image.frames import ArraySeries, Series
from poolconv.image.header import Header

MAX_TEXT_BYTES = 256 << 20
_DELIMITERS = {"txt": " ", "csv": ",", "tsv": "\t"}


class TextReader(Reader):
    def read_headers(self) -> Sequence[Series]:
        """Only all the numbers tell a grid's size and type."""
        grids.decode(self.source.peek(HEAD_BYTES))  # Refuses binary data before reading it all.
        if len(data := self.source.read(MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
            raise PoolconvError(f"over the limit of {MAX_TEXT_BYTES >> 20} MB for text; use NPY")
        grid = grids.split_grid(grids.decode(data))
        values = np.stack([_numbers(row) for row in grid.rows])
        notes = (f"skipped the title {excerpt(grid.title)}",) if grid.title else ()
        header = Header(self.format, Shape(*values.shape), values.dtype, ndim=2, notes=notes)
        return [ArraySeries(header, lambda: values[None, :, :, None])]


def _numbers(row: grids.Row) -> Array:
    if all(map(str.isdecimal, row.cells)) and max(map(len, row.cells)) < 19:
        return np.array(list(map(int, row.cells)), np.int64)
    ratios = (grids.parse_number(cell, row.place) for cell in row.cells)
    numbers = [top if bottom == 1 else top / bottom for top, bottom in ratios]
    try:
        return np.array(numbers, np.int64 if all(isinstance(n, int) for n in numbers) else float)
    except OverflowError:
        raise PoolconvError(
            f"{row.place} has a whole number beyond 64 bits; add .0 to it"
        ) from None


class TextWriter(Writer):
    def write_series(self, series: Writable) -> None:
        delimiter = _DELIMITERS[series.header.format]
        self.stream.writelines(all_bands(series, lambda band: _spell(band, delimiter)))


def _spell(band: Array, delimiter: str) -> bytes:
    if band.dtype.kind == "f":  # Shortest digits that read back the same; `+ 0` ends -0.
        rows = [map(_spell_float, row) for row in (band[:, :, 0] + 0).astype(str).tolist()]
    else:
        rows = [map(str, row) for row in band[:, :, 0].tolist()]
    return "".join(delimiter.join(row) + "\n" for row in rows).encode()


def _spell_float(digits: str) -> str:
    return "NaN" if digits == "nan" else digits.removesuffix(".0")
