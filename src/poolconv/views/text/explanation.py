"""One output cell's arithmetic, laid out to be checked on paper."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numpy as np
from rich.text import Text

from poolconv.explaining.cells import Calculation, Explanation
from poolconv.geometry import Region
from poolconv.spelling import count, number
from poolconv.steps.window import Window
from poolconv.views import phrases
from poolconv.views.phrases import aligned, sentence
from poolconv.views.text.tables import View

_MOST_SIDE = 15
_MOST_CHANNELS = 4


def explanation_view(explanation: Explanation, width: int) -> View:
    for calculation in explanation.calculations:
        (row, column, channel), layer = calculation.cell, calculation.layer
        place = f"row {row}, column {column}"
        if layer.output.channels > 1:
            place += f", channel {channel}"
        heading = f"Step {calculation.number}, {phrases.step_label(layer.step)}: {place}"
        yield from (Text(line, "bold") for line in phrases.wrapped(heading, width))
        if layer.step.has_window:
            yield ""
            yield from _tables(calculation, width)
        for line in calculation.arithmetic.lines:
            yield from sentence(line, width)
        if calculation.transparent and layer.step.has_window:
            yield from sentence(
                "Alpha takes part here: colours count as far as they are visible.", width
            )
        yield ""
    yield Text(f"Result: {number(explanation.value)}", "bold")
    if 1 < len(pixel := explanation.calculations[-1].pixel) <= _MOST_CHANNELS:
        yield from sentence(f"All channels: {', '.join(map(number, pixel))}", width)
    yield from sentence(_origin(explanation.origin), width)


def _tables(calculation: Calculation, width: int) -> Iterator[str]:
    """The window and, if the step has weights, those and the products."""
    window, (_, weights, products, _, _) = calculation.window, calculation.arithmetic
    inputs, channels = calculation.inputs, len(calculation.inputs)
    for channel in range(min(channels, _MOST_CHANNELS)):
        blocks = [_window(window, channel, width, shows_padding=weights is not None)]
        if weights is not None and products is not None:
            if calculation.layer.step.mixes_channels and calculation.layer.input.channels > 1:
                total = number(products[:, :, channel].sum())
                yield f"Input channel {inputs[channel]}: sum {total}"
            blocks.append(["kernel", "", *aligned(_cells(weights[:, :, channel]), width)])
            blocks.append(["products", "", *aligned(_cells(products[:, :, channel]), width)])
        yield from _side_by_side(blocks, width)
        yield ""
    if channels > _MOST_CHANNELS and products is not None:
        rest = number(products[:, :, _MOST_CHANNELS:].sum())
        yield f"Input channels {inputs[_MOST_CHANNELS]} to {inputs[-1]}: sum {rest}"
    if not window.real.all():
        yield "( ) marks padding."
    if window.missing is not None and window.missing.any():
        yield "-- marks a missing sample."


def _window(window: Window, channel: int, width: int, shows_padding: bool) -> list[str]:
    """With padding in parentheses, and the winner in brackets."""
    cells = _cells(window.samples[:, :, channel])
    for (i, j), is_real in np.ndenumerate(window.real[:_MOST_SIDE, :_MOST_SIDE]):
        if window.missing is not None and window.missing[i, j, channel]:
            cells[i][j] = "-- "
        elif not is_real:
            cells[i][j] = f"({cells[i][j] if shows_padding else '-'})"
        elif window.winner == (window.rows[i], window.columns[j]):
            cells[i][j] = f"[{cells[i][j]}]"
        else:
            cells[i][j] += " "
    heading = ["", *(f"c{column} " for column in window.columns[:_MOST_SIDE])]
    labels = [f"r{row}" for row in window.rows[:_MOST_SIDE]]
    labelled = [[label, *row] for label, row in zip_longest(labels, cells, fillvalue="")]
    return ["window", *aligned([heading, *labelled], width, labels=1)]


def _cells(values: Any) -> list[list[str]]:
    more = ["..."] if values.shape[1] > _MOST_SIDE else []
    rows = [
        [*(number(value, digits=5) for value in row[:_MOST_SIDE]), *more]
        for row in values[:_MOST_SIDE]
    ]
    return [*rows, ["..."]] if len(values) > _MOST_SIDE else rows


def _side_by_side(blocks: list[list[str]], width: int) -> Iterator[str]:
    widths = [max(map(len, block)) + 5 for block in blocks]
    if sum(widths) - 5 > width:
        yield from [line for block in blocks for line in ["", *filter(None, block)]][1:]
        return
    for lines in zip_longest(*blocks, fillvalue=""):
        yield "".join(map(str.ljust, lines, widths)).rstrip()


def _origin(origin: Region) -> str:
    if not origin.pixels:
        return "It depends on padding alone."
    (top, bottom), (left, right) = origin.bounds
    return (
        f"It depends on {count(origin.pixels, 'pixel')} of the original, "
        f"in rows {top}..{bottom} and columns {left}..{right}."
    )
