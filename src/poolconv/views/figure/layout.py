"""`--figure`: the input and each step's result on one picture, fit for a slide."""

import re
import textwrap
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from poolconv.geometry import Shape
from poolconv.pipeline.snapshots import Snapshot
from poolconv.steps import Conv, Pool, Step
from poolconv.views import phrases
from poolconv.views.figure import panels
from poolconv.views.figure.panels import (
    DROPPED,
    FAINT,
    FOCUS,
    INK,
    PAPER,
    SIDE,
    WINDOW,
    Place,
    font,
)
from poolconv.views.shading import to_rgb

_MOST_ENLARGED = 40  # Pixels a side, padding included.
_LARGEST_CELL = 88
_WEIGHT = 38
_PER_ROW = 3
_MARGIN, _ARROW, _TITLE, _LINE, _LEAST_WIDTH = 48, 230, 56, 30, 380


class _Panel(NamedTuple):
    title: str
    image: Image.Image
    captions: list[tuple[str, str]]  # Lines, each with its colour.
    step: Step | None  # The one that leads to it.

    @property
    def width(self) -> int:
        return max(self.image.width, _LEAST_WIDTH) + _ARROW * bool(self.step)


def room_for(shape: Shape) -> tuple[int, int]:
    """The rows and columns of samples that a panel can show."""
    side = SIDE if shape.channels <= 4 else SIDE // panels.sheet_columns(shape.channels)
    return side, side


def write_figure(snapshots: list[Snapshot], stream: IO[bytes]) -> None:
    _lay_out(_panels(snapshots)).save(stream, "png", compress_level=3)


def _panels(snapshots: list[Snapshot]) -> list[_Panel]:
    leading = [None, *(shown.layer.step for shown in snapshots if shown.layer)]
    sides = [max(len(axis.extent) for axis in panels.axes_of(shown)) for shown in snapshots]
    small = [side for side in sides if side <= _MOST_ENLARGED]
    cell = min(SIDE // max(small, default=1), _LARGEST_CELL)

    result, came_from = [], None
    for steps, (shown, side) in enumerate(zip(snapshots, sides, strict=True)):
        captions, focus = [], None
        if shown.is_maps:
            image = panels.contact_sheet(shown)
            first = f"the first {panels.MOST_MAPS} " * (shown.shape.channels > panels.MOST_MAPS)
            captions.append((f"{first}channels, each on its own scale", FAINT))
        elif side > _MOST_ENLARGED:
            image = panels.photograph(shown, SIDE / max(shown.shape[:2]))
        else:
            focus = None if came_from else _focus(shown, snapshots[steps + 1 :])
            image = panels.enlargement(shown, cell, focus, came_from)
            captions += _window_captions(shown, focus)
        if shown.loss.pixels:
            captions.append((f"red, never read: {phrases.loss(shown.loss, shown.shape)}", DROPPED))
        if not shown.is_maps and (mapping := to_rgb(shown)[1]):
            captions.append((mapping, FAINT))
        name = "Input" if not steps else "Output" if shown.layer is None else f"After step {steps}"
        letters = max(image.width, _LEAST_WIDTH) // 11
        lines = [(line, ink) for text, ink in captions for line in textwrap.wrap(text, letters)]
        result.append(
            _Panel(
                f"{name}: {shown.shape}",
                image,
                lines,
                leading[steps],
            )
        )
        came_from = focus
    return result


def _focus(shown: Snapshot, later: list[Snapshot]) -> Place | None:
    """The window worth following: the one in which a pool levels the greatest difference."""
    if shown.layer is None or not isinstance(shown.layer.step, Conv | Pool) or later[0].is_maps:
        return None
    rows, columns = panels.axes_of(shown)
    if isinstance(shown.layer.step, Conv):
        return rows.output // 2, columns.output // 2
    brightness = to_rgb(shown)[0].sum(axis=2, dtype=int)

    def contrast(place: Place) -> int:
        down = [row for row in rows.taps(place[0]) if 0 <= row < rows.length]
        across = [column for column in columns.taps(place[1]) if 0 <= column < columns.length]
        return int(np.ptp(brightness[np.ix_(down, across)]))

    return max(((r, c) for r in range(rows.output) for c in range(columns.output)), key=contrast)


def _window_captions(shown: Snapshot, focus: Place | None) -> list[tuple[str, str]]:
    if shown.layer is None or not isinstance(step := shown.layer.step, Conv | Pool):
        return []
    padded = ", with padding in grey" * any(shown.layer.padding)
    captions = [(f"blue: the windows{padded}", WINDOW)]
    if shown.winners is not None and isinstance(step, Pool):
        each = ", in all channels (white) or in one" * (shown.winners.shape[2] > 1)
        captions.append((f"marked: the {step.method} of a window{each}", INK))
    if focus:
        keeps = (
            f", which keeps only its {step.method}"
            if shown.winners is not None and isinstance(step, Pool)
            else ""
        )
        captions.append((f"purple: one window becomes one pixel{keeps}", FOCUS))
    return captions


def _lay_out(all_panels: list[_Panel]) -> Image.Image:
    per_row = 2 if len(all_panels) == 4 else _PER_ROW
    rows = [all_panels[start : start + per_row] for start in range(0, len(all_panels), per_row)]
    heights = [max(panel.image.height for panel in row) for row in rows]
    heights = [max(height, 10 * _LINE) for height in heights]
    below = [max(len(panel.captions) for panel in row) * _LINE + 16 for row in rows]
    indent = _ARROW * (len(rows) > 1)  # Lines the input up with the panels under it.
    width = max(sum(panel.width for panel in row) + indent * (row is rows[0]) for row in rows)
    height = sum(heights) + sum(below) + len(rows) * (_TITLE + _MARGIN) + _MARGIN
    figure = Image.new("RGB", (width + 2 * _MARGIN, height), PAPER)
    top = _MARGIN
    for row, row_height, caption_height in zip(rows, heights, below, strict=True):
        left = _MARGIN + indent * (row is rows[0])
        for panel in row:
            _place(figure, panel, left, top, row_height)
            left += panel.width
        top += _TITLE + row_height + caption_height + _MARGIN
    return figure


def _place(figure: Image.Image, panel: _Panel, left: int, top: int, height: int) -> None:
    draw, middle = ImageDraw.Draw(figure), top + _TITLE + height // 2
    if panel.step:
        _draw_arrow(draw, panel.step, left, middle)
        left += _ARROW
    draw.text((left, top), panel.title, INK, font(32))
    figure.paste(panel.image, (left, middle - panel.image.height // 2))
    for number, (line, ink) in enumerate(panel.captions):
        draw.text((left, top + _TITLE + height + 16 + number * _LINE), line, ink, font(22))


def _draw_arrow(draw: ImageDraw.ImageDraw, step: Step, left: int, y: int) -> None:
    """The step's name above an arrow and, if it has a small kernel, the weights below."""
    centre, tip, label = left + _ARROW // 2, left + _ARROW - 28, phrases.step_label(step)
    draw.line((left + 28, y, tip - 10, y), INK, 4)
    draw.polygon([(tip, y), (tip - 20, y - 11), (tip - 20, y + 11)], INK)
    kernel = step.kernel if isinstance(step, Conv) else None
    if kernel and len(kernel.shape) == 2 and max(kernel.shape) <= 5:
        label = re.sub(r"^conv [-+.\d\[][^=]*?(,(?=[a-z-]+=)|$)", "conv ", label)
        rows, columns = kernel.shape
        for place, weight in enumerate(kernel.weights):
            x = centre + (place % columns - columns / 2) * _WEIGHT
            top = y + 24 + place // columns * _WEIGHT
            draw.rectangle((x, top, x + _WEIGHT, top + _WEIGHT), outline=FAINT)
            text = str(weight) if kernel.is_whole else f"{weight:.2g}"
            middle = x + _WEIGHT / 2, top + _WEIGHT / 2
            draw.text(middle, text, INK, font(min(22, max(60 // len(text), 6))), "mm")
        if kernel.divisor > 1:
            draw.text((centre, y + 32 + rows * _WEIGHT), f"/ {kernel.divisor}", INK, font(22), "mt")
    for above, line in enumerate(reversed(phrases.wrapped(label.strip(), 17)[:5])):
        draw.text((centre, y - 22 - above * _LINE), line, INK, font(23), "ms")
