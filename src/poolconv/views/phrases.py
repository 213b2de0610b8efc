"""Sizes and losses in words, the same in every view, and fitting words and numbers into a width."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from poolconv.geometry import Axis, Loss, Pair, Shape, Sides, Uses
from poolconv.planning import Layer
from poolconv.spelling import count, printable
from poolconv.steps import Step

_BREAKS = (r",(?=[a-z-]+=)|;", " ", r"[,/\\=_]|(?<=[a-z])-")
_GAP = "  "


def size(pair: Pair) -> str:
    return f"{pair.columns}x{pair.rows}"


def size_formula(axis: Axis) -> str:
    padding = f" + {axis.before} + {axis.after}" if axis.before or axis.after else ""
    span = f"({axis.dilation} x ({axis.size} - 1) + 1)" if axis.dilation > 1 else axis.size
    rounding = "ceil" if axis.leftover < 0 else "floor"
    formula = f"{rounding}(({axis.length}{padding} - {span}) / {axis.stride}) + 1 = {axis.output}"
    refused = axis.ceil and axis.leftover > 0
    return f"{formula} (one more would start past the last pixel)" if refused else formula


def output_size(layer: Layer) -> str:
    """Work out the size formula, once if it is the same down and across."""
    across, down = size_formula(layer.columns), size_formula(layer.rows)
    return f"Output size: {down}" if across == down else f"Width: {across}; height: {down}"


def uses(counts: Uses) -> str:
    least, most = (str(n) if n < 10**15 else f"about 1e{math.log10(n):.0f}" for n in counts[:2])
    times = f"{least} to {most} times" if least != most else f"{most} times"
    return f"Each input pixel is used {'once' if times == '1 times' else times}"


def by_side(amounts: Sequence[int]) -> list[str]:
    return [
        f"{amount} {side}" for amount, side in zip(amounts, Sides._fields, strict=False) if amount
    ]


def padding(sides: Sides) -> list[str]:
    if len(set(sides)) == 1:
        return [f"{sides.top} all round" if sides.top else "none"]
    return by_side(sides)


def loss(lost: Loss, shape: Shape | None = None, slices: int = 0) -> str:
    """Given the image's shape, it tells the pixels in gaps from those along the edges."""
    if slices:
        others = f", and of each other {loss(lost, shape)}" if lost.pixels else ""
        return count(slices, "slice") + others
    if not lost.pixels:
        return "none"
    where = ", ".join(by_side(lost))
    if where and shape and (gaps := lost.pixels - _along_edges(lost, shape)):
        where = f"{gaps} between windows; edges: {where}"
    return f"{count(lost.pixels, 'pixel')} ({where or 'between windows'})"


def _along_edges(lost: Loss, shape: Shape) -> int:
    rows, columns = shape.height - lost.top - lost.bottom, shape.width - lost.left - lost.right
    return shape.pixels - rows * columns


def likely_slips(steps: Sequence[Step]) -> tuple[str, ...]:
    slips = ((number, step.likely_slip) for number, step in enumerate(steps, 1))
    skipped = (note for step in steps for note in step.notes)
    return (*skipped, *(f"step {number} {slip}" for number, slip in slips if slip))


def agreement(values: int, of: str = "") -> str:
    return f"the value{of} agrees" if values == 1 else f"all {values} values{of} agree"


def stored_to_compare(rounded: int, clipped: int) -> list[str]:
    done = [
        f"{amount} {verb}"
        for amount, verb in ((rounded, "rounded"), (clipped, "clipped"))
        if amount
    ]
    return [f"Ours were first stored in their picture's type: {', '.join(done)}."] * bool(done)


def share(part: int, whole: int) -> str:
    percent = 100 * part / whole
    return "under 0.01%" if percent < 0.01 else f"{percent:.2f}%"


def step_label(step: Step) -> str:
    return printable(str(step))


def wrapped(text: str, room: int) -> list[str]:
    """Lines broken at the most natural place there is; inside a number only as a last resort."""
    lines = []
    while len(text) > room:
        ends = ([found.end() for found in re.finditer(mark, text[: 2 * room])] for mark in _BREAKS)
        fitting = ([end for end in some if room // 3 < end <= room] for some in ends)
        cut = next((some[-1] for some in fitting if some), room)
        lines.append(text[:cut].rstrip())
        text = text[cut:].lstrip()
    return [*lines, text]


def sentence(text: str, width: int) -> list[str]:
    """Broken only at spaces."""
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def column_groups(widths: list[int], width: int, labels: int = 0) -> Iterator[list[int]]:
    """Runs of columns that fit, each after the first `labels` columns."""
    group = list(range(labels))
    for column in range(labels, len(widths)):
        if len(group) > labels and sum(widths[c] for c in (*group, column)) > width:
            yield group
            group = group[:labels]
        group = [*group, column]
    yield group


def aligned(rows: list[list[str]], width: int, labels: int = 0) -> list[str]:
    """Cells flush right. Columns that do not fit go on in a further block below."""
    columns = list(zip_longest(*rows, fillvalue=""))
    sizes = [max(map(len, column)) for column in columns]
    groups = column_groups([size + len(_GAP) for size in sizes], width + len(_GAP), labels)
    lines: list[str] = []
    for group in groups:
        if lines:
            lines.append("(continued)")
        for row in range(len(rows)):
            lines.append(_GAP.join(columns[c][row].rjust(sizes[c]) for c in group).rstrip())
    return lines
