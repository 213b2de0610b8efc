"""Writing a grid. Spelling a number is slow, so each value in a band is spelled once."""

import numpy as np

from poolconv.formats.writer import Writable, Writer, all_bands
from poolconv.image.arrays import Array

_DELIMITERS = {"txt": " ", "csv": ",", "tsv": "\t"}


class TextWriter(Writer):
    def write_series(self, series: Writable) -> None:
        delimiter = _DELIMITERS[series.header.format]
        self.stream.writelines(
            all_bands(series, lambda band: spelled_rows(band[:, :, 0], delimiter))
        )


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
    values = values + 0  # Ends -0.
    # Python is the quicker, but would give a narrower float the digits of a float64.
    words = map(repr, values.tolist()) if values.dtype == float else values.astype(str).tolist()
    return ["NaN" if word == "nan" else word.removesuffix(".0") for word in words]
