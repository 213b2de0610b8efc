"""From a line to its fields, and from those to cells spelled as Python spells numbers."""

import csv
import re

from poolconv.errors import PoolconvError, excerpt
from poolconv.image.grids.lines import Line
from poolconv.image.grids.words import not_a_number

GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[ \N{NO-BREAK SPACE}]\d{3})+(?:[.,]\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def find_delimiter(lines: list[Line]) -> str:
    def has(mark: str) -> bool:
        return any(mark in line.text for line in lines)

    if has(";"):
        return ";"
    if has("\t") and not any(re.search(r",(?:\s|$)", line.text) for line in lines):
        return "\t"
    return "," if has(",") else " "


def split_fields(text: str, delimiter: str) -> list[str]:
    """What stands between the delimiters, without quotes, and without empty fields at the end."""
    if delimiter == " ":
        text = text.strip()
    try:
        fields = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        raise PoolconvError(f"{excerpt(text)} is not a row of numbers") from None
    fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    if delimiter == " ":  # Other blanks part numbers too, so their quotes are still there.
        return [bare for field in fields if (bare := field.replace('"', "").strip())]
    return fields


def as_cells(fields: list[str], delimiter: str, place: str) -> list[str]:
    """One cell for each number. None is empty, and none holds a space."""
    if "" in fields:
        raise not_a_number("", place)
    if len("".join(fields).split()) == 1:
        return fields
    return [cell for field in fields for cell in _split_at_spaces(field, delimiter, place)]


def _split_at_spaces(field: str, delimiter: str, place: str) -> list[str]:
    parts = field.split()
    if GROUPED.fullmatch(field):
        if delimiter == ";" or (delimiter == "\t" and " " not in field):
            return ["".join(parts)]
        raise PoolconvError(
            f"{place}: {excerpt(' '.join(parts))} could be several numbers or grouped thousands; "
            "save the grid with one delimiter and no grouping"
        )
    if len(parts) == 1 or delimiter.isspace():  # People line up columns with any blanks.
        return parts
    if delimiter == ",":
        raise PoolconvError(
            f"{place} parts its numbers with both commas and spaces; "
            "use one of them throughout, and decimal points"
        )
    raise not_a_number(field, place)


class DecimalMarks:
    """Commas are decimal marks, unless the whole grid leaves open that they group thousands.
    Between semicolons, the same goes for points."""

    def __init__(self, delimiter: str) -> None:
        self._doubtful = ".," if delimiter == ";" else ","
        self._first: dict[str, tuple[str, str]] = {}  # Each mark's first place and cell.
        self._is_decimal = False

    def see(self, cells: list[str], place: str) -> None:
        text = "".join(cells)
        for mark in ",.":
            if mark in text:
                marked = [cell for cell in cells if mark in cell]
                self._first.setdefault(mark, (place, marked[0]))
                self._is_decimal |= not all(map(_THOUSANDS.fullmatch, marked))

    def check(self) -> None:
        in_doubt = any(mark in self._first for mark in self._doubtful) and not self._is_decimal
        if in_doubt or len(self._first) > 1:
            place, cell = next(self._first[m] for m in self._doubtful if m in self._first)
            raise PoolconvError(
                f"{place}: {excerpt(cell)} could be a decimal or grouped thousands; "
                "save the grid with commas between cells, decimal points and no grouping"
            )
