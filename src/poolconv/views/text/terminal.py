"""`--show`: the input and the output. Every mark is a character, so colour is never needed."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np
from rich.console import Console
from rich.text import Text

from poolconv.explaining.snapshots import Snapshot
from poolconv.image.arrays import Array
from poolconv.spelling import number, told_apart
from poolconv.views import shading
from poolconv.views.phrases import column_groups, sentence
from poolconv.views.shading import ColourScale
from poolconv.views.text.tables import View

_RAMP = " .:-=+%#@"
_UPPER_HALF = "\N{UPPER HALF BLOCK}"
_GAP = "   ->   "
_MOST_ROWS, _MOST_COLUMNS = 48, 72
_MOST_NUMBERS, _MOST_GRIDS = 16, 4
_MOST_MARKED = 24  # Pixels a side, of a picture whose pixels each get room for a mark.


def room_in(width: int) -> tuple[int, int]:
    """The rows and columns of samples that a picture can have."""
    return _MOST_ROWS, max(min(width, _MOST_COLUMNS), _MOST_NUMBERS)


def can_paint(console: Console) -> bool:
    return bool(console.color_system) and not (console.no_color or console.options.ascii_only)


def show_view(chain: Sequence[Snapshot], width: int, colour: bool) -> View:
    """Of the first and last snapshots of a chain."""
    first, last, every_scale = chain[0], chain[-1], shading.scales(chain)
    ends = ("Input", first, every_scale[0]), ("Output", last, every_scale[-1])
    side = max(*first.shape[:2], *last.shape[:2])
    are_few = (one.shape.channels <= (_MOST_GRIDS if one.is_maps else 1) for one in (first, last))
    if side <= _MOST_NUMBERS and all(are_few):
        panels = [list(_grids(shown, width)) for _, shown, _ in ends]
        legend = _legend(first, "[n] wins a window", "(n) is never read")
    elif side <= min(_MOST_MARKED, width // 2):
        panels = [_pixels(shown, scale, colour) for _, shown, scale in ends]
        legend = _legend(first, "* wins a window in some channel", "xx is never read")
        legend += _captions(ends)
    else:
        panels = [_half_blocks(shown, scale, colour) for _, shown, scale in ends]
        unread = "x marks an edge that is never read" if first.unread_edges.any() else None
        legend = [*_legend(first, None, unread), *_captions(ends)]
    for panel, (name, shown, _) in zip(panels, ends, strict=True):
        shrunk = f" (shown at 1/{shown.shrink})" if shown.shrink > 1 else ""
        panel.insert(0, Text(f"{name} {shown.shape}{shrunk}", "bold"))
    yield from _arranged(panels[0], panels[1], width)
    yield from sentence("; ".join(legend), width)
    yield ""


def _arranged(left: list[Text], right: list[Text], width: int) -> Iterator[Text]:
    """Side by side, if they fit."""
    left_width = max(map(len, left))
    if left_width + len(_GAP) + max(map(len, right)) > width:
        yield from (*left, Text(), *right)
        return
    for row, (first, second) in enumerate(zip_longest(left, right, fillvalue=Text())):
        gap = " " * (left_width - len(first)) + (_GAP if row == 1 else " " * len(_GAP))
        yield Text.assemble(first, gap if second else "", second)


def _legend(first: Snapshot, winner: str | None, unread: str | None) -> list[str]:
    marks = (winner, first.winners is not None), (unread, first.loss.pixels)
    return [meaning for meaning, is_used in marks if meaning and is_used]


def _captions(ends: Sequence[tuple[str, Snapshot, ColourScale]]) -> list[str]:
    captions = []
    for name, shown, scale in ends:
        if shown.is_maps and shown.colours > 1:
            captions.append(f"of the {name.lower()}'s channels, the first is shown")
        if not scale.is_natural:
            span = " to ".join(told_apart(shown.least, shown.most))
            zero = ", with 0 in grey" if scale.is_signed else ""
            captions.append(f"the {name.lower()} runs from {span}, dark to light{zero}")
    return captions


def _grids(shown: Snapshot, width: int) -> Iterator[Text]:
    for channel in range(shown.shape.channels):
        if shown.shape.channels > 1:
            yield Text(f"channel {channel}")
        yield from _numbers(shown, channel, width)


def _numbers(shown: Snapshot, channel: int, width: int) -> Iterator[Text]:
    """Columns that do not fit go on in a further block below."""
    spelled, unread = (
        [[number(v) for v in row] for row in shown.samples[:, :, channel]],
        shown.unread,
    )
    for row, column in (
        np.argwhere(shown.missing[:, :, channel]) if shown.missing is not None else ()
    ):
        spelled[row][column] = "--"
    size = max(len(cell) for row in spelled for cell in row) + 3

    def cell(row: int, column: int) -> tuple[str, str]:
        if unread[row, column]:
            return f"({spelled[row][column]})".rjust(size), "red"
        if shown.winners is not None and shown.winners[row, column, channel : channel + 1].any():
            return f"[{spelled[row][column]}]".rjust(size), "bold green"
        return f"{spelled[row][column]} ".rjust(size), ""

    for columns in column_groups([size] * shown.shape.width, width):
        if columns[0]:
            yield Text(f"(from column {columns[0]})")
        for row in range(shown.shape.height):
            yield Text.assemble(*(cell(row, column) for column in columns))


def _pixels(shown: Snapshot, scale: ColourScale, colour: bool) -> list[Text]:
    """Two characters to a pixel, which is about square."""
    rgb, unread = shading.to_rgb(shown, scale), shown.unread
    lines = [Text() for _ in rgb]
    for row, column in np.ndindex(unread.shape):
        pixel = rgb[row, column]
        shade = " " if colour else _shade(pixel)
        wins = shown.winners is not None and shown.winners[row, column].any()
        cell = "xx" if unread[row, column] else shade + ("*" if wins else shade)
        ink = "red" if unread[row, column] else "black" if _brightness(pixel) > 127 else "white"
        lines[row].append(cell, f"{ink} on {shading.colour(pixel)}" if colour else "")
    return lines


def _half_blocks(shown: Snapshot, scale: ColourScale, colour: bool) -> list[Text]:
    """Two pixels to a character, one above the other."""
    rgb, marked = shading.to_rgb(shown, scale), shown.unread_edges
    lines = []
    for top in range(0, len(rgb), 2):
        lines.append(line := Text())
        for column in range(rgb.shape[1]):
            pair = rgb[top : top + 2, column]
            if marked[top : top + 2, column].any():
                line.append("x", f"red on {shading.colour(pair[0])}" if colour else "")
            elif colour:
                line.append(_UPPER_HALF, " on ".join(map(shading.colour, pair)))
            else:
                line.append(_shade(pair.mean(axis=0)))
    return lines


def _brightness(pixel: Array) -> int:
    return int(pixel @ np.array([2, 5, 1])) // 8


def _shade(pixel: Array) -> str:
    return _RAMP[_brightness(pixel) * len(_RAMP) // 256]
