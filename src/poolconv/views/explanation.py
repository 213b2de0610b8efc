"""One output cell's arithmetic, laid out to be checked on paper."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numpy as np
from rich.text import Text

from poolconv.geometry import Axis, Coverage
from poolconv.pipeline.explaining import Explanation, Hop
from poolconv.steps import Activation, Conv, Pool
from poolconv.views import words
from poolconv.views.tables import View

_MOST_SIDE = 15
_MOST_CHANNELS = 4


def explanation_view(explanation: Explanation, width: int) -> View:
    for hop in explanation.hops:
        row, column, channel = hop.cell
        place = f"row {row}, column {column}" + f", channel {channel}" * (
            hop.layer.output.channels > 1
        )
        yield Text(f"Step {hop.number}, {words.step_label(hop.layer.step)}: {place}", "bold")
        yield from _hop(hop, explanation.transparent, width)
        yield ""
    yield Text(f"Result: {words.number(explanation.hops[-1].value)}", "bold")
    if 1 < len(explanation.pixel) <= _MOST_CHANNELS:
        values = ", ".join(map(words.number, explanation.pixel))
        yield f"All channels: {values} (choose with --channel)"
    yield _origin(explanation.origin)


def _hop(hop: Hop, transparent: bool, width: int) -> Iterator[str]:
    step, value = hop.layer.step, words.number(hop.value)
    if isinstance(step, Activation):
        yield f"{step.function}({words.number(hop.window[0, 0, 0])}) = {value}"
    elif not isinstance(step, Conv | Pool):
        yield f"{value} moves here from row {hop.rows[0]}, column {hop.columns[0]}."
    else:
        yield ""
        yield from _conv(hop, step, width) if isinstance(step, Conv) else _pool(hop, step)
        if transparent:
            yield "Alpha takes part here: colours count as far as they are visible."


def _conv(hop: Hop, step: Conv, width: int) -> Iterator[str]:
    weights = hop.weights
    assert weights is not None and step.kernel is not None
    with np.errstate(all="ignore"):
        products = hop.window.astype(object) * weights.astype(object)
    turned = "turned 180 degrees" if step.flip_kernel else "not turned"
    channels = hop.window.shape[2]
    for channel in range(min(channels, _MOST_CHANNELS)):
        if channels > 1:
            yield f"Input channel {channel}: sum {words.number(products[:, :, channel].sum())}"
        blocks = [
            _window(hop, channel),
            ["kernel", "", *_aligned(_cells(weights[:, :, channel]))],
            ["products", "", *_aligned(_cells(products[:, :, channel]))],
        ]
        yield from _side_by_side(blocks, width)
        yield ""
    if channels > _MOST_CHANNELS:
        rest = words.number(products[:, :, _MOST_CHANNELS:].sum())
        yield f"Input channels {_MOST_CHANNELS} to {channels - 1}: sum {rest}"
    yield from _legend(hop)
    yield f"The kernel is {turned} ({words.operation(step)})."
    total, bias = words.number(products.sum()), step.bias[hop.cell.channel % len(step.bias)]
    yield f"Sum of products: {total}"
    if step.kernel.divisor != 1 or bias:
        division = f" / {step.kernel.divisor}" * (step.kernel.divisor != 1)
        addition = f" + bias {words.number(bias)}" * bool(bias)
        yield f"{total}{division}{addition} = {words.number(hop.value)}"


def _pool(hop: Hop, step: Pool) -> Iterator[str]:
    yield from _window(hop, 0)
    yield ""
    yield from _legend(hop)
    value = words.number(hop.value)
    rows, columns = _real(hop.rows, hop.layer.rows), _real(hop.columns, hop.layer.columns)
    samples = hop.window[np.ix_(rows, columns)]
    samples = samples[~np.isnan(samples)] if step.nan == "omit" else samples
    if hop.winner:
        yield f"The {step.method} is {value}, at row {hop.winner[0]}, column {hop.winner[1]}."
    elif step.method == "avg":
        total = words.number(samples.sum(dtype=float))
        yield f"The sum of {words.count(samples.size, 'value')} is {total}."
        padding = (hop.places - sum(rows) * sum(columns)) if step.count_padding else 0
        divisor = f"({samples.size} + {padding} of padding)" if padding else samples.size
        yield f"The average is {total} / {divisor} = {value}."
    else:
        whole = " (whole pixels vote)" * (step.method == "mode" and hop.layer.input.channels > 1)
        yield f"The {step.method} of {words.count(samples.size, 'value')} is {value}{whole}."


def _real(taps: range, axis: Axis) -> list[bool]:
    return [0 <= position < axis.length for position in taps]


def _window(hop: Hop, channel: int) -> list[str]:
    """The window, with padding in parentheses and the winner in brackets."""
    rows, columns = _real(hop.rows, hop.layer.rows), _real(hop.columns, hop.layer.columns)
    cells = _cells(hop.window[:, :, channel])
    for i, j in np.ndindex(min(len(rows), _MOST_SIDE), min(len(columns), _MOST_SIDE)):
        if not (rows[i] and columns[j]):
            cells[i][j] = f"({cells[i][j] if isinstance(hop.layer.step, Conv) else '-'})"
        elif hop.winner == (hop.rows[i], hop.columns[j]):
            cells[i][j] = f"[{cells[i][j]}]"
        else:
            cells[i][j] += " "
    heading = ["", *(f"c{column} " for column in hop.columns[:_MOST_SIDE])]
    labels = [f"r{row}" for row in hop.rows[:_MOST_SIDE]]
    labelled = [[label, *row] for label, row in zip_longest(labels, cells, fillvalue="")]
    return ["window", *_aligned([heading, *labelled])]


def _legend(hop: Hop) -> Iterator[str]:
    if not all(_real(hop.rows, hop.layer.rows) + _real(hop.columns, hop.layer.columns)):
        yield "( ) marks padding."


def _cells(values: Any) -> list[list[str]]:
    more = ["..."] * (values.shape[1] > _MOST_SIDE)
    rows = [
        [*(words.number(value, digits=5) for value in row[:_MOST_SIDE]), *more]
        for row in values[:_MOST_SIDE]
    ]
    return rows + [["..."]] * (len(values) > _MOST_SIDE)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return ["  ".join(map(str.rjust, row, widths)).rstrip() for row in rows]


def _side_by_side(blocks: list[list[str]], width: int) -> Iterator[str]:
    widths = [max(map(len, block)) + 5 for block in blocks]
    if sum(widths) - 5 > width:
        yield from (line for block in blocks for line in ["", *filter(None, block)])
        return
    for lines in zip_longest(*blocks, fillvalue=""):
        yield "".join(map(str.ljust, lines, widths)).rstrip()


def _origin(origin: Coverage) -> str:
    if not origin.pixels:
        return "It depends on padding alone."
    (top, bottom), (left, right) = origin.bounds
    return (
        f"It depends on {words.count(origin.pixels, 'pixel')} of the original, "
        f"in rows {top}..{bottom} and columns {left}..{right}."
    )
