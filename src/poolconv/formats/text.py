"""Grids of numbers as text. Whole numbers are read as int64, any others as float64."""

from typing import IO

import numpy as np

from poolconv import grids
from poolconv.errors import PoolconvError, excerpt
from poolconv.formats.picture import Array, Opened, Picture, Pixels, Source
from poolconv.geometry import Shape
from poolconv.options import Options

_DELIMITERS = {"txt": " ", "csv": ",", "tsv": "\t"}


def read(source: Source, format: str, options: Options) -> list[Opened]:
    grid = grids.split_grid(grids.decode(source.data[:]))
    values = np.stack([_numbers(row) for row in grid.rows])
    notes = (f"skipped the title {excerpt(grid.title)}",) if grid.title else ()
    picture = Picture(format, Shape(*values.shape), values.dtype, axes=2, notes=notes)
    return [Opened(picture, lambda frames, threads: values[None, :, :, None])]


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


def write(stream: IO[bytes], picture: Picture, pixels: Pixels, options: Options) -> None:
    delimiter = _DELIMITERS[picture.format]

    def spell(band: Array) -> bytes:
        if band.dtype.kind == "f":  # Shortest digits that read back the same; `+ 0` ends -0.
            rows = [map(_spell_float, row) for row in (band[:, :, 0] + 0).astype(str).tolist()]
        else:
            rows = [map(str, row) for row in band[:, :, 0].tolist()]
        return "".join(delimiter.join(row) + "\n" for row in rows).encode()

    stream.writelines(pixels.bands(spell))


def _spell_float(digits: str) -> str:
    return "NaN" if digits == "nan" else digits.removesuffix(".0")
