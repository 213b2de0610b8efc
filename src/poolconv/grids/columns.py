"""From a line to its cells, and which of those only label the rows, as pandas and R save them."""

import csv
import re
from collections.abc import Sequence

from poolconv.errors import PoolconvError, excerpt
from poolconv.grids.lines import Line, is_missing, is_value, not_a_number, starts_with_name

GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[ \N{NO-BREAK SPACE}]\d{3})+(?:[.,]\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_INDEX_TITLES = ("", "unnamed: 0", "index", "id")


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


def indexed_width(header: Line, rows: Sequence[Line], delimiter: str) -> int | None:
    """How many columns this header names beside an index; None if it shows no index."""
    names = split_fields(header.text, delimiter)
    first_row = split_fields(rows[0].text, delimiter)
    if delimiter not in rows[0].text.strip(" ") or not first_row or not first_row[0]:
        return None
    has_corner = len(names) >= len(first_row)
    columns = names[1:] if has_corner else names
    if not columns or "" in columns or len(columns) < len(first_row) - 1:
        return None
    index = _index(rows, delimiter)
    is_named, is_numbered = _are_names(index), _counts(index)
    if not starts_with_name(header.text) or all(map(is_value, columns)):
        # It could as well be a row with a gap, so both sets of labels must be beyond doubt.
        stands_apart = not names[0] if has_corner else _stands_over_numbers(header, rows[0])
        found = stands_apart and _counts(columns) and (is_named or is_numbered)
        if (
            has_corner
            and not found
            and is_numbered
            and len(rows) > 1
            and starts_with_name(names[0])
        ):
            raise _doubtful(names[0])
    elif has_corner:
        is_sentence = delimiter == " " and bool(names[0])  # "Index of refraction"
        found = is_named or (names[0].lower() in _INDEX_TITLES and not is_sentence)
        if not found and delimiter != " " and index[0] == "0" and is_numbered and len(rows) > 1:
            raise _doubtful(names[0])
        if found and columns[0].lower() in _INDEX_TITLES:  # As `reset_index` leaves it.
            raise _doubtful(columns[0])
    else:  # It could as well be a title.
        is_delimited = delimiter != " " and len(columns) > 1 and ", " not in header.text
        stands_apart = is_delimited or _stands_over_numbers(header, rows[0])
        found = is_named or (is_numbered and stands_apart) or _quotes_only_label(rows[0])
    return len(columns) if found else None


def _doubtful(name: str) -> PoolconvError:
    return PoolconvError(
        f"the column {excerpt(name)} could label the rows or hold numbers; "
        "save with index=False, or without the header if it holds numbers"
    )


def has_row_names(rows: Sequence[Line], delimiter: str) -> bool:
    """Whether rows under no header each start with a name of their own."""
    if not starts_with_name(rows[0].text):
        return False
    index = _index(rows, delimiter)
    if not _are_names(index) or len(set(index)) < len(index):
        return False
    name, *numbers = split_fields(rows[0].text, delimiter)
    if len(numbers) > 1 and _counts(numbers, from_any=True):
        raise PoolconvError(
            f"row 1 ({excerpt(name)}) could be a header or numbers; "
            "put a header of names in its place, or above it"
        )
    return bool(numbers)


def _counts(labels: Sequence[str], *, from_any: bool = False) -> bool:
    """Whether these count up as pandas does from 0, or R from 1."""
    first = labels[0]
    if first not in ("0", "1") and not (from_any and first.isdecimal() and len(first) < 10):
        return False
    return all(label == str(number) for number, label in enumerate(labels, int(first)))


def _index(rows: Sequence[Line], delimiter: str) -> list[str]:
    return [row.text.lstrip(" ").partition(delimiter)[0].strip(' "') for row in rows]


def _are_names(labels: list[str]) -> bool:
    """Whether these name rows. A single word is as likely a mistyped number, so it takes two."""
    return len(labels) > 1 and all(starts_with_name(s) and not is_missing(s) for s in labels)


def _stands_over_numbers(header: Line, row: Line) -> bool:
    """As a table is printed: with room for the index, and flush with the last column."""
    label_end = len(row.text) - len(row.text.lstrip(" ").partition(" ")[2])
    is_flush = len(header.text.rstrip()) == len(row.text.rstrip())
    return is_flush and header.text[:label_end].isspace()


def _quotes_only_label(row: Line) -> bool:
    """As R writes a row."""
    return bool(re.fullmatch(r'"\d+"[^"]+', row.text))
