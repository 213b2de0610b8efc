"""`--show`: the input beside the output. Every mark is a character, so colour is never needed."""

from itertools import zip_longest

import numpy as np
from rich.text import Text

from poolconv.pipeline.snapshots import Snapshot
from poolconv.spelling import number
from poolconv.views.shading import to_rgb
from poolconv.views.text.tables import View

_RAMP = " .:-=+%#@"
_GAP = "   ->   "
_MOST_ROWS = 32
_MOST_NUMBERS = 16


def room_in(width: int) -> tuple[int, int]:
    """The rows and columns of samples that each of two pictures can have."""
    return _MOST_ROWS, max((width - len(_GAP)) // 4, _MOST_NUMBERS)


def show_view(snapshots: list[Snapshot], width: int, colour: bool) -> View:
    numeric = all(
        shown.shrink == shown.shape.channels == 1 and max(shown.shape) <= _MOST_NUMBERS
        for shown in snapshots
    )
    left, right = (
        [
            Text(f"{name} {shown.shape}{_scale(shown)}", "bold"),
            *(_numbers(shown) if numeric else _blocks(shown, colour)),
        ]
        for name, shown in zip(("Input", "Output"), snapshots, strict=True)
    )
    left_width = max(len(line) for line in left)
    if left_width + len(_GAP) + max(len(line) for line in right) > width:
        yield from (*left, Text(), *right)
    else:
        for row, (first, second) in enumerate(zip_longest(left, right, fillvalue=Text())):
            gap = " " * (left_width - len(first)) + (_GAP if row == 1 else " " * len(_GAP))
            yield Text.assemble(first, gap if second else "", second)
    if legend := _legend(snapshots, numeric):
        yield "; ".join(legend)
    yield ""


def _scale(shown: Snapshot) -> str:
    return f" (shown at 1/{shown.shrink})" if shown.shrink > 1 else ""


def _legend(snapshots: list[Snapshot], numeric: bool) -> list[str]:
    first, legend = snapshots[0], []
    if first.winners is not None:
        legend.append("[n] wins a window" if numeric else "* wins a window in some channel")
    if first.loss.pixels:
        holds = "is" if first.shrink == 1 else "holds pixels that are"
        legend.append("(n) is never read" if numeric else f"xx {holds} never read")
    if not numeric and any(shown.is_maps for shown in snapshots):
        legend.append("of many channels, the first is shown")
    return legend


def _numbers(shown: Snapshot) -> list[Text]:
    spelled = [[number(value) for value in row] for row in shown.samples[:, :, 0]]
    size, unread = max(len(cell) for row in spelled for cell in row) + 3, shown.unread
    lines = [Text() for _ in spelled]
    for row, column in np.ndindex(unread.shape):
        cell, style = f"{spelled[row][column]} ", ""
        if unread[row, column]:
            cell, style = f"({spelled[row][column]})", "red"
        elif shown.winners is not None and shown.winners[row, column, 0]:
            cell, style = f"[{spelled[row][column]}]", "bold green"
        lines[row].append(cell.rjust(size), style)
    return lines


def _blocks(shown: Snapshot, colour: bool) -> list[Text]:
    """Two characters to a pixel, which is about square."""
    rgb, unread = to_rgb(shown, 0 if shown.is_maps else None)[0], shown.unread
    lines = [Text() for _ in rgb]
    for row, column in np.ndindex(unread.shape):
        red, green, blue = rgb[row, column].tolist()
        brightness = (2 * red + 5 * green + blue) // 8
        shade = " " if colour else _RAMP[brightness * len(_RAMP) // 256]
        wins = shown.winners is not None and shown.winners[row, column].any()
        cell = "xx" if unread[row, column] else shade + ("*" if wins else shade)
        ink = "red" if unread[row, column] else "black" if brightness > 127 else "white"
        lines[row].append(cell, f"{ink} on #{red:02x}{green:02x}{blue:02x}" if colour else "")
    return lines
