"""The fast path for large grids that programs wrote: below any titles, nothing but numbers.

`split_grid` judges the first lines, and NumPy reads the rest, a block at a time. Whatever either
doubts is left to `split_grid` as a whole, which alone refuses anything.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import numpy as np

from poolconv import grids
from poolconv.errors import PoolconvError
from poolconv.image.arrays import Array
from poolconv.image.image import BAND_BYTES

_HEAD_LINES = 32  # Room for titles and comments above the rows.
_HEAD_ROWS = 3  # Fewer could leave open which line is a header.
_WHOLE = b"+-0123456789"
_FRACTIONAL = b".eEnNaAiIfF"  # With the letters of nan and inf.
_BLANKS = {" ": b" ", "\t": b"\t", ",": b", "}  # What may part numbers, for each delimiter.
_BYTE_ORDER_MARK = "\N{BYTE ORDER MARK}".encode()


class PlainGrid(NamedTuple):
    head: grids.Grid
    height: int
    is_whole: bool

    def load(self, file: IO[bytes]) -> Array | None:
        """None if some row is not as plain as its characters were."""
        values = np.empty((self.height, self.head.width), number_type(self.is_whole))
        delimiter = None if self.head.delimiter == " " else self.head.delimiter
        top = 0
        try:
            for rows in _row_blocks(file, self.head):
                block = np.loadtxt(rows, values.dtype, delimiter=delimiter, ndmin=2)
                if block.shape != (len(rows), self.head.width) or _overflowed(block):
                    return None
                values[top : top + len(rows)] = block
                top += len(rows)
        except ValueError:
            return None
        return values if top == self.height else None


def number_type(is_whole: bool) -> np.dtype[Any]:
    return np.dtype(np.int64 if is_whole else np.float64)


def survey(file: IO[bytes]) -> PlainGrid | None:
    """The size and type of a plain grid, from its characters alone. None for any other."""
    head = _split_head(file)
    if not head or head.delimiter not in _BLANKS:
        return None
    height, is_whole = 0, True
    try:
        for rows in _row_blocks(file, head):
            others = b"".join(rows).translate(None, _WHOLE + _BLANKS[head.delimiter])
            if others.translate(None, _FRACTIONAL):
                return None
            height, is_whole = height + len(rows), is_whole and not others
    except ValueError:
        return None
    return PlainGrid(head, height, is_whole)


def _split_head(file: IO[bytes]) -> grids.Grid | None:
    lines = list(islice(chain.from_iterable(_line_blocks(file)), _HEAD_LINES))
    try:
        text = grids.decode(b"\n".join(lines) + b"\n")
        head = grids.split_grid(text)
    except PoolconvError:
        return None
    same_lines = len(text.splitlines()) == len(lines)  # Unicode has more line ends than ASCII.
    return head if same_lines and head.first_line and len(head.rows) >= _HEAD_ROWS else None


def _line_blocks(file: IO[bytes]) -> Iterator[list[bytes]]:
    file.seek(0)
    if file.read(len(_BYTE_ORDER_MARK)) != _BYTE_ORDER_MARK:
        file.seek(0)
    while block := file.read(BAND_BYTES):
        yield (block + file.readline()).splitlines()


def _row_blocks(file: IO[bytes], head: grids.Grid) -> Iterator[list[bytes]]:
    """The rows, without their index. Raises `ValueError` unless that counts up by one."""
    above, blanks = (head.first_line or 1) - 1, _BLANKS[head.delimiter]
    previous = None
    for lines in _line_blocks(file):
        rows = [row for line in lines[above:] if (row := line.rstrip(blanks))]
        above = max(above - len(lines), 0)
        for at in range(len(rows) if head.has_index else 0):
            label, _, rows[at] = rows[at].lstrip(b" ").partition(head.delimiter.encode())
            label = label.strip(b'"')
            number = int(label) if previous is None else previous + 1
            if label != b"%d" % number or not rows[at]:
                raise ValueError(label)
            previous = number
        if rows:
            yield rows


def _overflowed(block: Array) -> bool:
    """Older NumPy reads too large a whole number as one of the extremes."""
    whole = np.iinfo(np.int64)
    return block.dtype == np.int64 and (block.min() == whole.min or block.max() == whole.max)
