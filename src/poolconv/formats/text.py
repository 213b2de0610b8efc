"""Grids of numbers as text. Whole numbers are read as int64, and any others as float64.

A grid's size and type are found first, so that limits apply before the numbers are parsed.
"""

import io
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import IO

import numpy as np

from poolconv import grids
from poolconv.errors import PoolconvError
from poolconv.formats import plain_text
from poolconv.formats.reader import Reader
from poolconv.formats.registry import HEAD_BYTES
from poolconv.formats.writer import Writer
from poolconv.geometry import Shape
from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.image.image import ArrayImage, Image

MAX_TEXT_BYTES = 256 << 20
SMALL_BYTES = 64 << 10  # Parsed at once, so that even a dry run finds a slip.
_QUOTES = "'\u2018\u2019\u201c\u201d"  # Windows' cmd passes on the first, and all shells the rest.
_NOT_WHOLE = re.compile(r"[^-+\d ]")


class TextReader(Reader):
    def read_headers(self) -> Sequence[Image]:
        grids.decode(self.source.peek(HEAD_BYTES))  # Refuses binary data before reading it all.
        file, size = self._whole_file()
        if size > SMALL_BYTES and (found := plain_text.survey(file)):

            def load() -> Array:
                values = found.load(file)
                return _parse(_split(file)) if values is None else values

            return [_image(found.head, found.height, found.is_whole, load)]
        grid = _split(file)
        parse = cache(lambda: _parse(grid))
        if size <= SMALL_BYTES:
            parse()
        return [_image(grid, len(grid.rows), _is_whole(grid), parse)]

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


def split_typed(text: str) -> grids.Grid:
    """Split rows that were typed on one line, as "1,2;3,4" or "1 2 / 3 4"."""
    rows = text.strip().strip(_QUOTES)
    return grids.split_grid(rows if rows.count("]") else re.sub(r"\s/\s", ";", rows), typed=True)


def typed_image(text: str) -> Image:
    grid = split_typed(text)
    values = _parse(grid)
    return _image(grid, len(values), _is_whole(grid), lambda: values)


def _image(grid: grids.Grid, height: int, is_whole: bool, load: Callable[[], Array]) -> Image:
    shape, dtype = Shape(height, grid.width), plain_text.number_type(is_whole)
    header = Header(shape, dtype, is_text=True, ndim=2, notes=grid.notes)
    return ArrayImage(header, lambda: load()[None, :, :, None])


def _split(file: IO[bytes]) -> grids.Grid:
    file.seek(0)
    return grids.split_grid(grids.decode(file.read()))


def _is_whole(grid: grids.Grid) -> bool:
    return not any(_NOT_WHOLE.search(row.text) for row in grid.rows)


def _parse(grid: grids.Grid) -> Array:
    is_whole = _is_whole(grid)
    values = np.empty((len(grid.rows), grid.width), plain_text.number_type(is_whole))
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


class TxtWriter(Writer):
    delimiter = " "

    def write_image(self, image: Image) -> None:
        lines = self.encoded(image, lambda band: spelled_rows(band[:, :, 0], self.delimiter))
        self.stream.writelines(lines)


class CsvWriter(TxtWriter):
    delimiter = ","


class TsvWriter(TxtWriter):
    delimiter = "\t"


def spelled_rows(rows: Array, delimiter: str) -> bytes:
    values, positions = _distinct(rows)
    words = _spell(values)
    # NumPy pads the words to one length with zero bytes, the last of which becomes the delimiter.
    cells = np.array(words, f"S{max(map(len, words)) + 1}").take(positions)
    characters = cells.view(np.uint8).reshape(*rows.shape, -1)
    characters[:, :, -1] = ord(delimiter)
    characters[:, -1, -1] = ord("\n")
    return characters.tobytes().translate(None, b"\0")


def _distinct(rows: Array) -> tuple[Array, Array]:
    """Values that include all of these, and each cell's position among them."""
    if np.can_cast(rows.dtype, np.int64):
        low, high = int(rows.min()), int(rows.max())
        if high - low < rows.size:  # No need to sort.
            return low + np.arange(high - low + 1), rows.astype(np.int64) - low
    return np.unique(rows, return_inverse=True)


def _spell(values: Array) -> list[str]:
    """The shortest digits that read back the same."""
    if values.dtype.kind != "f":
        return list(map(str, values.tolist()))
    values = values + 0  # Turns -0 into 0.
    # Python is the quicker, but would give a narrower float the digits of a float64.
    words = map(repr, values.tolist()) if values.dtype == float else values.astype(str).tolist()
    return ["NaN" if word == "nan" else word.removesuffix(".0") for word in words]
