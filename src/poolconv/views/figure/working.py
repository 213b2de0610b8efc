"""One cell's arithmetic: the window, any kernel and products, and the step's own words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poolconv.explaining.cells import Calculation
from poolconv.image.arrays import Array
from poolconv.spelling import short
from poolconv.steps.window import Window
from poolconv.views.figure import marks
from poolconv.views.figure.drawing import Box, Group, Item, Rect, Text
from poolconv.views.figure.lettering import (
    LEADING,
    LEAST_SIZE,
    spelled_to_fit,
    width_of,
    wrapped,
)
from poolconv.views.figure.panels import stacked
from poolconv.views.figure.planes import NUMBER_SHARE
from poolconv.views.shading import ColourScale, colour, tints_for

COLOURS = "red", "green", "blue"
_SIZE, _LABEL_SIZE = 28, 24
_LABEL, _GAP, _SPACE = 38, 44, 22
_LARGEST_CELL = 88
_LEAST_TABLE = 110  # As wide as its label.
_MOST_SHADED = 64  # Taps a side.
_MOST_INPUTS = 3
_MOST_LINES = 9
_PLAIN_SHARE = 0.84  # Of a cell's width, for a number that no mark surrounds.


class _Numbers(NamedTuple):
    role: str
    label: str
    values: Array
    sign: str = ""  # Written before it.
    window: Window | None = None  # Given if it shows that: with padding, gaps and the winner.
    plane: int = 0  # Of the window's channels.
    has_padding_values: bool = True
    scale: ColourScale | None = None  # Given if shades stand for its numbers.


def draw_working(
    calculations: Sequence[Calculation],
    box: Box,
    *,
    is_rgb: bool,
    then: Sequence[str] = (),
    where: str = "",
) -> Group:
    """One calculation, or one for each colour of a pixel. `then` is what later steps make of it."""
    first = calculations[0]
    if first.arithmetic.weights is not None:
        calculations = [first]
    row, column, channel = first.cell
    heading = f"{where}row {row}, column {column}".capitalize()
    if len(calculations) == 1 and first.layer.output.channels > 1:
        heading += f", {COLOURS[channel]}" if is_rgb and channel < 3 else f", channel {channel}"
    tables = _tables(calculations)
    sentences = [*_sentences(calculations), *then]
    widest = max(map(width_of, sentences))
    size = int(min(max(box.width / widest, _LABEL_SIZE), _SIZE))
    lines = _lines(sentences, size, box.width)
    above = _SIZE * LEADING + _SPACE
    words = above + _SPACE + len(lines) * size * LEADING
    cell = _cell_for(tables, box.width, box.height - words)
    if not _is_legible(tables, cell):
        tables = _shaded(tables)
    height = sum(_LABEL + len(row[0].values) * cell + _SPACE / 2 for row in tables)
    x, top = box.centre[0], box.centre[1] - (height + words) / 2
    items = _arranged(tables, box._replace(top=top + above), cell)
    below = top + above + height + _SPACE / 2
    return Group(
        "working",
        [
            *stacked("place", [heading], x, top, _SIZE + 2, marks.FOCUS),
            *items,
            *stacked("arithmetic", lines, x, below, size, marks.INK),
        ],
    )


def _lines(sentences: Sequence[str], size: int, room: float) -> list[str]:
    lines = [line for sentence in sentences for line in wrapped(sentence, size, room, 3)]
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 3], "...", *lines[-2:]]


def _sentences(calculations: Sequence[Calculation]) -> list[str]:
    first = calculations[0]
    sentences = list(first.arithmetic.lines)
    if len(calculations) > 1:
        pairs = zip(COLOURS, calculations, strict=True)
        sentences = [f"{name.title()}: {one.arithmetic.lines[-1]}" for name, one in pairs]
    if len(first.inputs) > _MOST_INPUTS and (products := first.arithmetic.products) is not None:
        rest = short(products[:, :, 1:].sum())
        sentences.insert(0, f"Channels {first.inputs[1]} to {first.inputs[-1]} add {rest}.")
    if first.transparent and first.layer.step.has_window:
        sentences.append("Colours count as far as they are visible.")
    return sentences


def _tables(calculations: Sequence[Calculation]) -> list[list[_Numbers]]:
    """In rows."""
    first = calculations[0]
    window, (_, weights, products, _) = first.window, first.arithmetic
    if not first.layer.step.has_window or max(window.real.shape) > _MOST_SHADED:
        return []
    if weights is None or products is None:
        labels = COLOURS if len(calculations) > 1 else ["window"]
        return [
            [
                _Numbers("samples", label, one.window.samples[:, :, 0], "", one.window, 0, False)
                for label, one in zip(labels, calculations, strict=True)
            ]
        ]
    mixes = first.layer.step.mixes_channels and first.layer.input.channels > 1
    rows = [
        [
            _Numbers("samples", label, window.samples[:, :, plane], "", window, plane),
            _Numbers("kernel", "kernel", weights[:, :, plane], "x"),
            _Numbers("products", "products", products[:, :, plane], "="),
        ]
        for plane in range(len(first.inputs) if len(first.inputs) <= _MOST_INPUTS else 1)
        for label in [f"channel {first.inputs[plane]}" if mixes else "window"]
    ]
    return rows if len(rows) > 1 else [rows[0][:2], rows[0][2:]]


def _shaded(rows: list[list[_Numbers]]) -> list[list[_Numbers]]:
    """The same tables for a window whose numbers would be too small. Each kind shares a scale."""
    scales = {
        role: tints_for(np.array([t.values for row in rows for t in row if t.role == role], float))
        for role in {table.role for row in rows for table in row}
    }
    return [[table._replace(scale=scales[table.role]) for table in row] for row in rows]


def _cell_for(rows: list[list[_Numbers]], width: float, height: float) -> int:
    if not rows:
        return 0
    down, across = rows[0][0].values.shape
    wide = ((width + _GAP) / len(rows[0]) - _GAP) / across
    tall = (height / len(rows) - _LABEL - _SPACE / 2) / down
    return max(int(min(wide, tall, _LARGEST_CELL)), 1)


def _is_legible(rows: list[list[_Numbers]], cell: int) -> bool:
    return all(_labels(table, cell)[1] >= LEAST_SIZE for row in rows for table in row)


def _labels(table: _Numbers, cell: int) -> tuple[list[str], int]:
    share = NUMBER_SHARE if table.window and table.window.winner else _PLAIN_SHARE
    return spelled_to_fit(table.values.ravel().tolist(), cell, share)


def _arranged(rows: list[list[_Numbers]], box: Box, cell: int) -> list[Item]:
    """From the top of the box down."""
    if not rows:
        return []
    down, across = rows[0][0].values.shape
    pitch = min((box.width + _GAP) / len(rows[0]), max(across * cell, _LEAST_TABLE) + _GAP)
    height = _LABEL + down * cell + _SPACE / 2
    items: list[Item] = []
    for number, tables in enumerate(rows):
        top = round(box.top + number * height + _LABEL)
        for place, table in enumerate(tables):
            x = box.centre[0] + (place - (len(tables) - 1) / 2) * pitch
            frame = Box(round(x - across * cell / 2), top, across * cell, down * cell)
            items.append(_table(table, frame, cell))
            if table.sign:
                at = x - pitch / 2, frame.centre[1]
                items.append(Text("sign", at, table.sign, _SIZE + 4, marks.INK))
    return items


def _table(table: _Numbers, frame: Box, cell: int) -> Group:
    window, values = table.window, table.values
    labels, size = _labels(table, cell)
    shades = table.scale.shades(values[:, :, None]) if table.scale else None
    at = frame.centre[0], frame.top - _LABEL / 2
    items: list[Item] = [Text("label", at, table.label, _LABEL_SIZE, marks.FAINT)]
    over: list[Item] = []
    for (row, column), label in zip(np.ndindex(values.shape), labels, strict=True):
        box = Box(frame.left + column * cell, frame.top + row * cell, cell, cell)
        if window and window.missing is not None and window.missing[row, column, table.plane]:
            label = "--"
        if window and not window.real[row, column]:
            items.append(marks.padding(box))
            if table.has_padding_values and shades is None:
                over.append(Text("padding-value", box.centre, label, size, marks.FAINT))
            continue
        fill = marks.BLANK if table.role == "kernel" else marks.PAPER
        if shades is None:
            items.append(Rect("cell", box, fill, marks.RULE, 2))
            over.append(Text("number", box.centre, label, size, marks.INK))
        else:
            items.append(Rect("shade", box, colour(shades[row, column])))
        if window and window.winner == (window.rows[row], window.columns[column]):
            over.append(marks.ring(box) if shades is None else marks.dot(box.at_least(36)))
    if window:
        items.append(Rect("frame", frame, stroke=marks.FOCUS, width=3))
    elif shades is not None:
        items.append(Rect("frame", frame, stroke=marks.RULE))
    return Group(table.role, [*items, *over])
