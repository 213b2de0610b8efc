"""Rows of numbers as people type, paste or export them. Ambiguous text is refused."""

import csv
import re
from typing import NamedTuple

from poolconv.errors import PoolconvError, excerpt
from poolconv.spelling import count

_LOOKALIKES = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{FRACTION SLASH}\N{NO-BREAK SPACE}(){}"
    "\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}",
    '--/ [][]""',
)
_COMMENT = re.compile(r"^\s*(?:%|```).*|(?:#(?![A-Z/0]+[!?]|N/A)|//).*")  # `#DIV/0!` is a cell.
_PYTHON = re.compile(
    r"^\s*+(?:\w++\s*+=\s*+)?(?:[A-Za-z][\w.]*+(?=\[\s*\[)|(?=\[))|,\s*+dtype=[\w.]+"
)
_WORD = re.compile(r"[\W_]*(?!(?:nan|inf|infinity)\b)[^\W\d_]", re.IGNORECASE)
_NUMERIC = re.compile(r"[-+]?(?:[\d.,/]+(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_ONE_NUMBER = re.compile(r"\s*+[-+]?(?:\d*+,)?\d++\s*")


class Line(NamedTuple):
    number: int
    text: str


class Row(NamedTuple):
    """One row's cells, spelled as Python spells numbers, and the name of its place."""

    place: str
    cells: list[str]


class Grid(NamedTuple):
    rows: list[Row]
    title: str | None


def decode(data: bytes) -> str:
    # A stray byte is harmless in a title or a comment, and is refused in a number.
    text = data.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise PoolconvError("not a supported picture, an NPY array or a grid in UTF-8 text")
    return text


def split_grid(text: str, *, typed: bool = False) -> Grid:
    """Split text into equal rows. In `typed` text, from the command line, `;` ends a row."""
    numbered = enumerate(text.translate(_LOOKALIKES).splitlines(), 1)
    lines = [Line(number, _PYTHON.sub("", _COMMENT.sub("", line))) for number, line in numbered]
    lines = [line for line in lines if line.text.strip(' \t,;"')]
    start = next((i for i, line in enumerate(lines) if not _WORD.match(line.text)), len(lines))
    titles, body = lines[:start], _row_lines(lines[start:], typed)
    if not body:
        raise PoolconvError("it holds no rows of numbers")
    rows = _split_cells(body)
    _check_equal_lengths(rows)
    for title in titles:
        _check_is_title(title, len(rows[0].cells))
    return Grid(rows, titles[0].text.strip(' \t,;"') if titles else None)


def parse_number(cell: str, place: str) -> tuple[int | float, int | float]:
    """A cell as its numerator and denominator: `1/9` stays exact."""
    try:
        top, slash, bottom = cell.partition("/")
        numerator, denominator = _plain_number(top), _plain_number(bottom) if slash else 1
    except ValueError:
        problem = f"{excerpt(cell)} is not a number" if cell else "a cell is empty"
        raise PoolconvError(f"{place}: {problem}") from None
    if denominator == 0:
        raise PoolconvError(f"{place}: {excerpt(cell)} divides by zero")
    return numerator, denominator


def _plain_number(text: str) -> int | float:
    if "_" in text:
        raise ValueError(text)
    return int(text) if len(text) < 100 and text.lstrip("+-").isdecimal() else float(text)


def _row_lines(lines: list[Line], typed: bool) -> list[Line]:
    """One line for each row, where brackets or semicolons mark the rows instead."""
    text = "\n".join(line.text for line in lines)
    bracketed = "[" in text or "]" in text
    if bracketed:
        _check_brackets(lines)
        if re.search(r"\][\s,]*\][\s,]*\[", text):
            raise PoolconvError("the brackets nest more than two axes; save the array as NPY")
        if ";" not in text and re.search(r"\[\s*\[|\][\s,]*\[", text):
            text = text.replace("\n", " ").replace("]", "\n")  # NumPy wraps long rows.
        text = re.sub(r"[\[\]]", " ", text)
    elif not typed and not _semicolons_end_rows(lines):
        return lines
    rows = [row.strip().removeprefix("," * bracketed) for row in re.split(r"[;\n]", text)]
    return [Line(0, row) for row in rows if row.strip()]


def _check_brackets(lines: list[Line]) -> None:
    """Brackets must enclose rows. Round one number, they could be an accountant's minus sign."""
    depth = 0
    for index, line in enumerate(lines, 1):
        for piece in re.split(r"([\[\]])", line.text):
            depth += (piece == "[") - (piece == "]")
            if depth < 1 and re.search(r"\d", piece):
                raise PoolconvError(
                    f"row {index} has numbers outside the brackets; "
                    "bracket whole rows or none, and write negatives with a minus sign"
                )
    if depth:
        raise PoolconvError("the brackets do not match; was part of the grid left out?")


def _semicolons_end_rows(lines: list[Line]) -> bool:
    """Whether a file is written as kernels are typed. Otherwise `;` parts its cells."""
    if not lines or ";" not in lines[0].text:
        return False
    parts = [part for line in lines for part in line.text.split(";") if part.strip()]
    if len(parts) > len(lines) > 1:
        return False
    if all(_ONE_NUMBER.fullmatch(part) for part in parts):
        if len(lines) == 1 and all("," in part for part in parts):
            raise PoolconvError(
                "row 1 could be one row with decimal commas, or several rows; "
                "use decimal points, or one line for each row"
            )
        return False
    return any(re.search(r"\d[\s,]+[-+.\d]", part) for part in parts)


def _split_cells(lines: list[Line]) -> list[Row]:
    text = "\n".join(line.text for line in lines)
    delimiter = _delimiter(text)
    rows = []
    for index, line in enumerate(lines, 1):
        place = f"row {index}" + (f" (line {line.number})" if line.number > index else "")
        rows.append(Row(place, _cells(line.text, delimiter, place)))
    while all(row.cells and not row.cells[0] for row in rows):  # A sheet's empty first column.
        rows = [Row(row.place, row.cells[1:]) for row in rows]
    if delimiter == ";" or (delimiter == "\t" and "," in text) or '"' in text:
        return _with_decimal_points(rows, delimiter)
    return rows


def _delimiter(text: str) -> str:
    if ";" in text:
        return ";"
    if "\t" in text and not re.search(r",\s", text):
        return "\t"
    return "," if "," in text else " "


def _cells(text: str, delimiter: str, place: str) -> list[str]:
    if delimiter == " ":
        return text.replace('"', " ").split()
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        raise PoolconvError(f"{place} is not a row of numbers") from None
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    if delimiter == "\t":  # People line up columns with tabs and spaces alike.
        return [part for cell in cells for part in cell.split() or [""]]
    if delimiter == "," and any(" " in cell for cell in cells):
        raise PoolconvError(
            f"{place} parts its numbers with both commas and spaces; "
            "use one of them throughout, and decimal points"
        )
    return cells


def _with_decimal_points(rows: list[Row], delimiter: str) -> list[Row]:
    """Turn decimal commas into points, unless the marks could be grouping thousands."""
    cells = [(row.place, cell) for row in rows for cell in row.cells]
    commas = [(place, cell) for place, cell in cells if "," in cell]
    points = [(place, cell) for place, cell in cells if "." in cell]
    marked = commas or (points if delimiter == ";" else [])
    if marked and ((commas and points) or all(_THOUSANDS.fullmatch(cell) for _, cell in marked)):
        place, cell = (points or commas)[0]
        raise PoolconvError(
            f"{place}: {excerpt(cell)} could be a decimal or grouped thousands; "
            "save the grid with commas between cells, decimal points and no grouping"
        )
    return [Row(row.place, [cell.replace(",", ".") for cell in row.cells]) for row in rows]


def _check_equal_lengths(rows: list[Row]) -> None:
    width = len(rows[0].cells)
    if not width:
        raise PoolconvError("it holds no rows of numbers")
    for row in rows:
        if len(row.cells) != width:
            for place, cells in rows[0], row:  # A stray word is the likelier cause.
                for cell in cells:
                    parse_number(cell, place)
            raise PoolconvError(
                f"{row.place} has {count(len(row.cells), 'number')}, "
                f"but row 1 has {width}; make every row the same length"
            )


def _check_is_title(line: Line, width: int) -> None:
    """A first row with a slip in it must not vanish as a title."""
    cells = re.split(r"[\s,;]+", line.text.strip(' \t,;"'))
    numbers = sum(bool(_NUMERIC.fullmatch(cell)) for cell in cells)
    if numbers >= width or (len(cells) == width and 2 * numbers >= width):
        raise PoolconvError(
            f"row 1: {excerpt(cells[0])} is not a number; if the line is a title, start it with #"
        )
