"""From text to equal rows of cells."""

from fractions import Fraction
from typing import NamedTuple

from poolconv.errors import PoolconvError, excerpt
from poolconv.grids import columns, pastes
from poolconv.grids.columns import DecimalMarks, as_cells, find_delimiter, split_fields
from poolconv.grids.lines import (
    PADDING,
    Line,
    check_is_title,
    content_lines,
    parse_number,
    split_titles,
)
from poolconv.spelling import count

_MOST_QUOTED = 3


class Row(NamedTuple):
    """Its cells are kept as one string, since a string for each takes ten times the memory."""

    place: str
    text: str

    @property
    def cells(self) -> list[str]:
        return self.text.split()


class Grid(NamedTuple):
    rows: list[Row]
    width: int
    notes: tuple[str, ...]
    delimiter: str
    has_index: bool
    first_line: int | None  # The first row's, if every row is a line that holds its own values.


class _Table(NamedTuple):
    titles: list[Line]
    header: Line | None  # Only over an index. Any other header is a title.
    rows: list[Line]
    width: int | None = None  # As the header has it.
    has_index: bool = False


def split_grid(text: str, *, typed: bool = False) -> Grid:
    """Split text into equal rows. In `typed` text, from the command line, `;` ends a row."""
    factor, lines = pastes.split_factor(pastes.without_markup(content_lines(text)))
    titles, body = split_titles(pastes.without_code(lines))
    body = pastes.row_lines(body, typed)
    if not body:
        raise PoolconvError("it holds no rows of numbers")
    delimiter = find_delimiter(body)
    table = _Table(titles, None, body)
    if body[0].number:
        table = _find_labels(_without_margin(table, delimiter), delimiter)
    rows = _split_rows(table, delimiter, factor)
    width = _common_width(rows, table.width)
    for title in table.titles:
        check_is_title(title, width + table.has_index)
    first_line = (table.rows[0].number or None) if factor is None else None
    return Grid(rows, width, _notes(table, delimiter), delimiter, table.has_index, first_line)


def _without_margin(table: _Table, delimiter: str) -> _Table:
    """Drop the empty columns at a sheet's left."""

    def moved_left(lines: list[Line]) -> list[Line]:
        return [Line(number, text.lstrip(" ").removeprefix(empty)) for number, text in lines]

    for empty in delimiter, '""' + delimiter:
        while all(row.text.lstrip(" ").startswith(empty) for row in table.rows):
            table = _Table(moved_left(table.titles), None, moved_left(table.rows))
    return table


def _find_labels(table: _Table, delimiter: str) -> _Table:
    """A header is the last of the titles or, if it is all numbers, the first of the rows."""
    titles, rows = table.titles, table.rows
    if titles and (width := columns.indexed_width(titles[-1], rows, delimiter)):
        return _Table(titles[:-1], titles[-1], rows, width, has_index=True)
    if len(rows) > 1 and (width := columns.indexed_width(rows[0], rows[1:], delimiter)):
        return _Table(titles, rows[0], rows[1:], width, has_index=True)
    return table._replace(has_index=columns.has_row_names(rows, delimiter))


def _split_rows(table: _Table, delimiter: str, factor: Fraction | None) -> list[Row]:
    rows, marks = [], DecimalMarks(delimiter)
    for index, line in enumerate(table.rows, 1):
        place = f"row {index}" + (f" (line {line.number})" if line.number > index else "")
        fields = split_fields(line.text, delimiter)
        cells = as_cells(fields[1:] if table.has_index else fields, delimiter, place)
        marks.see(cells, place)
        if factor is not None:
            cells = [pastes.scaled(cell.replace(",", "."), factor, place) for cell in cells]
        rows.append(Row(place, " ".join(cells).replace(",", ".")))
    marks.check()
    return rows


def _common_width(rows: list[Row], header_width: int | None) -> int:
    width = header_width or len(rows[0].cells)
    if not width:
        raise PoolconvError("it holds no rows of numbers")
    for row in rows:
        if not row.text or row.text.count(" ") + 1 != width:
            for suspect in rows[0], row:  # A stray word is the likelier cause.
                for cell in suspect.cells:
                    parse_number(cell, suspect.place)
            raise PoolconvError(
                f"{row.place} has {count(len(row.cells), 'number')}, but "
                f"{'the header' if header_width else 'row 1'} has {width}; "
                "make every row the same length"
            )
    return width


def _notes(table: _Table, delimiter: str) -> tuple[str, ...]:
    titles = [excerpt(line.text.strip(PADDING)) for line in table.titles]
    notes = [f"skipped the title {title}" for title in titles[:_MOST_QUOTED]]
    if more := len(titles[_MOST_QUOTED:]):
        notes.append(f"skipped {count(more, 'more title')}")
    if table.header:
        header = excerpt(table.header.text.strip())
        notes.append(f"skipped the header {header} and the first column, which labels the rows")
    elif table.has_index:
        column = excerpt(" ".join(split_fields(row.text, delimiter)[0] for row in table.rows[:40]))
        notes.append(f"skipped the first column {column}, which labels the rows")
    return tuple(notes)
