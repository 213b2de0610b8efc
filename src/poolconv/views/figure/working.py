"""One cell's arithmetic: the window, any kernel and products, and the step's own words."""

from collections.abc import Collection, Sequence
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
from poolconv.views.figure.planes import NUMBER_SHARE, ink_on
from poolconv.views.shading import ColourScale, colour, tints_for

COLOURS = "red", "green", "blue"
_SIZE, _LABEL_SIZE = 28, 24
_LABEL, _GAP, _SPACE = 38, 44, 22
_LARGEST_CELL, _LARGEST_TABLE = 88, 440
_LEAST_TABLE = 110  # As wide as its label.
_MOST_SHADED = 64  # Taps a side.
_MOST_INPUTS = 3
_MOST_LINES = 9
_PLAIN_SHARE = 0.84  # Of a cell's width, for a number that no mark surrounds.


class _Numbers(NamedTuple):
    role: str
    label: str
    values: Array
    sign: str = ""  # Before it: "times", "=" or "arrow".
    window: Window | None = None  # Given if it shows that: with padding, gaps and the winner.
    plane: int = 0  # Of the window's channels.
    has_padding_values: bool = True
    shades: Array | None = None  # Of its cells.
    shade_role: str = "cell"
    has_numbers: bool = True
    winners: Collection[tuple[int, int] | None] = ()


def draw_working(
    calculations: Sequence[Calculation],
    box: Box,
    scale: ColourScale,
    *,
    is_rgb: bool,
    then: Sequence[str] = (),
    where: str = "",
) -> Group:
    """Draw one calculation, or one for each colour of a pixel. `scale` shades the step's input,
    and `then` is what later steps make of the result."""
    first = calculations[0]
    tables = _tables(calculations, scale)
    if first.arithmetic.weights is not None:
        calculations = [first]
    row, column, channel = first.cell
    heading = f"{where}output row {row}, column {column}".capitalize()
    if len(calculations) == 1 and first.layer.output.channels > 1:
        heading += f", {COLOURS[channel]}" if is_rgb and channel < 3 else f", channel {channel}"
    sentences = [*_sentences(calculations), *then]
    widest = max(map(width_of, sentences))
    size = int(min(max(box.width / widest, _LABEL_SIZE), _SIZE))
    lines = _lines(sentences, size, box.width)
    above = _SIZE * LEADING + _SPACE
    words = above + _SPACE + len(lines) * size * LEADING
    cell = _cell_for(tables, box.width, box.height - words)
    if not _is_legible(tables, cell):
        tables = _without_numbers(tables)
        cell = _cell_for(tables, box.width, box.height - words)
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


def _tables(calculations: Sequence[Calculation], scale: ColourScale) -> list[list[_Numbers]]:
    """Return the tables in rows. Windows are shaded as their pixels are in the picture."""
    first = calculations[0]
    window, (_, weights, products, _, is_turned) = first.window, first.arithmetic
    if not first.layer.step.has_window or max(window.real.shape) > _MOST_SHADED:
        return []
    colours = np.dstack([one.window.samples[:, :, 0] for one in calculations])

    def samples(label: str, window: Window, plane: int = 0) -> _Numbers:
        values = window.samples[:, :, plane]
        shades = scale.shades(values[:, :, None] if plane or colours.shape[2] < 3 else colours)
        is_padded, winners = weights is not None, [window.winner]
        return _Numbers(
            "samples", label, values, "", window, plane, is_padded, shades, winners=winners
        )

    if weights is None or products is None:
        labels = COLOURS if len(calculations) > 1 else ["window"]
        return [
            [samples(label, one.window) for label, one in zip(labels, calculations, strict=True)]
        ]
    mixes = first.layer.step.mixes_channels and first.layer.input.channels > 1
    rows = [
        [
            samples(f"channel {first.inputs[plane]}" if mixes else "window", window, plane),
            _Numbers("kernel", "turned" if is_turned else "kernel", weights[:, :, plane], "times"),
            _Numbers("products", "products", products[:, :, plane], "="),
        ]
        for plane in range(len(first.inputs) if len(first.inputs) <= _MOST_INPUTS else 1)
    ]
    if is_turned:
        turned = rows[0][1]._replace(sign="arrow")
        given = _Numbers(
            "kernel", f"kernel {first.inputs[0]}" if mixes else "kernel", weights[::-1, ::-1, 0]
        )
        return [[given, turned], *rows]
    return rows if len(rows) > 1 else [rows[0][:2], rows[0][2:]]


def _without_numbers(rows: list[list[_Numbers]]) -> list[list[_Numbers]]:
    """Return the tables for a window whose numbers would be too small, so that shades must do."""
    tables = [table for row in rows for table in row]
    if all(table.window for table in tables):  # The colours of one window look alike.
        winners = [winner for table in tables for winner in table.winners]
        return [[tables[0]._replace(label="window", has_numbers=False, winners=winners)]]
    is_signed = any((table.values < 0).any() for table in tables if not table.window)

    def shaded(table: _Numbers) -> _Numbers:
        if not table.window:
            scale = tints_for(np.array([t.values for t in tables if t.role == table.role], float))
            role = "signed-tint" if is_signed else "tint"
            table = table._replace(shades=scale.shades(table.values[:, :, None]), shade_role=role)
        return table._replace(has_numbers=False)

    return [list(map(shaded, row)) for row in rows]


def _cell_for(rows: list[list[_Numbers]], width: float, height: float) -> int:
    if not rows:
        return 0
    down, across = rows[0][0].values.shape
    wide = ((width + _GAP) / max(map(len, rows)) - _GAP) / across
    tall = (height / len(rows) - _LABEL - _SPACE / 2) / down
    return max(int(min(wide, tall, _LARGEST_CELL, _LARGEST_TABLE / max(down, across))), 1)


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
    pitch = min((box.width + _GAP) / max(map(len, rows)), max(across * cell, _LEAST_TABLE) + _GAP)
    height = _LABEL + down * cell + _SPACE / 2
    items: list[Item] = []
    for number, tables in enumerate(rows):
        top = round(box.top + number * height + _LABEL)
        for place, table in enumerate(tables):
            x = box.centre[0] + (place - (len(tables) - 1) / 2) * pitch
            frame = Box(round(x - across * cell / 2), top, across * cell, down * cell)
            items.append(_table(table, frame, cell))
            if table.sign:
                items.append(_sign(table.sign, x - pitch / 2, frame.centre[1]))
    return items


def _sign(sign: str, x: float, y: float) -> Item:
    if sign == "arrow":
        return marks.arrow((x - _GAP / 3, y), _GAP / 1.5)
    return marks.times((x, y)) if sign == "times" else Text("sign", (x, y), sign, 36, marks.INK)


def _table(table: _Numbers, frame: Box, cell: int) -> Group:
    window, values = table.window, table.values
    labels, size = _labels(table, cell)
    at = frame.centre[0], frame.top - _LABEL / 2
    items: list[Item] = [Text("label", at, table.label, _LABEL_SIZE, marks.FAINT)]
    over: list[Item] = []
    for (row, column), label in zip(np.ndindex(values.shape), labels, strict=True):
        box = Box(frame.left + column * cell, frame.top + row * cell, cell, cell)
        if window and window.missing is not None and window.missing[row, column, table.plane]:
            label = "--"
        if window and not window.real[row, column]:
            items.append(marks.padding(box))
            if table.has_padding_values and table.has_numbers:
                over.append(Text("padding-value", box.centre, label, size, marks.FAINT))
            continue
        fill, ink = marks.BLANK if table.role == "kernel" else marks.PAPER, marks.INK
        if table.shades is not None and label != "--":
            fill, ink = colour(table.shades[row, column]), ink_on(table.shades[row, column])
        if table.has_numbers:
            items.append(Rect("cell", box, fill, marks.RULE, 2))
            over.append(Text("number", box.centre, label, size, ink))
        else:
            items.append(Rect(table.shade_role, box, fill))
        if window and (window.rows[row], window.columns[column]) in table.winners:
            in_all = len(set(table.winners)) == 1
            dot = marks.dot(box.at_least(36), in_all_channels=in_all)
            over.append(marks.ring(box) if table.has_numbers else dot)
    if window:
        items.append(Rect("frame", frame, stroke=marks.FOCUS, width=3))
    elif not table.has_numbers:
        items.append(Rect("frame", frame, stroke=marks.RULE))
    return Group(table.role, [*items, *over])
