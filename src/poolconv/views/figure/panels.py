"""Pictures in a row, each with its title above, and its scale and caption below."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from poolconv.explaining.snapshots import Snapshot
from poolconv.spelling import count, shared_digits, short, told_apart
from poolconv.views import phrases
from poolconv.views.figure import marks, pictures
from poolconv.views.figure.drawing import Box, Group, Item, Raster, Rect, Text
from poolconv.views.figure.lettering import LEADING, width_of, wrapped
from poolconv.views.figure.pictures import Depiction
from poolconv.views.figure.planes import NUMBER_SHARE, ink_on
from poolconv.views.shading import UNSHADED, ColourScale

_BAR_WIDTH, _BAR_HEIGHT, _BAR_ROOM = 240, 24, 38
_SPACE = 14
_LEGIBLE_SIZE = 22
_MOST_CAPTION_LINES = 3
# Stands for those that a sheet will hold, while room is kept for its caption.
_SOME_CHANNELS = range(16)


class Panel(NamedTuple):
    title: str
    shown: Snapshot
    scale: ColourScale
    box: Box
    focus: int = 0  # A channel that must be among those shown.


class Sizes(NamedTuple):
    """Of the lettering."""

    title: int = 36
    caption: int = 25


def draw_row(panels: Sequence[Panel], sizes: Sizes) -> tuple[list[Item], list[Depiction]]:
    """The boxes are equally high. Cells have one size, so that it shows how an image shrinks,
    unless that is too small for their numbers."""
    titles = [_title(panel, sizes.title) for panel in panels]
    above = max(map(len, titles)) * sizes.title * LEADING + _SPACE
    bars = 0 if all(_needs_no_bar(panel) for panel in panels) else _BAR_ROOM
    lines = max(len(_caption(panel, _SOME_CHANNELS, sizes.caption)) for panel in panels)
    below = _SPACE + bars + lines * sizes.caption * LEADING
    areas = [
        panel.box._replace(top=panel.box.top + above, height=panel.box.height - above - below)
        for panel in panels
    ]
    fits = (
        pictures.cell_for(panel.shown, pictures.within_rulers(area))
        for panel, area in zip(panels, areas, strict=True)
        if not pictures.is_sheet(panel.shown)
    )
    cell = min(filter(None, fits), default=pictures.LARGEST_CELL)
    drawn = [
        pictures.draw_picture(
            panel.shown, panel.scale, area, max(cell, _legible_cell(panel.shown)), panel.focus
        )
        for panel, area in zip(panels, areas, strict=True)
    ]
    top = min(picture.box.top for picture in drawn) - _SPACE
    bottom = max(picture.box.bottom for picture in drawn) + _SPACE
    groups: list[Item] = []
    for panel, picture, title in zip(panels, drawn, titles, strict=True):
        x, y = panel.box.centre[0], bottom
        start = top - len(title) * sizes.title * LEADING
        items = [*stacked("title", title, x, start, sizes.title, marks.INK), picture.group]
        if not _needs_no_bar(panel):
            items.append(_bar(panel, x, y, min(_BAR_WIDTH, panel.box.width * 0.32), sizes))
            y += _BAR_ROOM
        channels = range(picture.first, picture.first + len(picture.planes))
        caption = _caption(panel, channels, sizes.caption)
        items += stacked("caption", caption, x, y, sizes.caption, marks.FAINT)
        groups.append(Group("panel", items))
    return groups, drawn


def stacked(
    role: str, lines: Sequence[str], x: float, top: float, size: int, ink: str
) -> list[Item]:
    return [
        Text(role, (x, top + (number + 0.5) * size * LEADING), line, size, ink)
        for number, line in enumerate(lines)
    ]


def _legible_cell(shown: Snapshot) -> int:
    if shown.colours > 1 or pictures.cells_across(shown) is None:
        return 0
    values = shown.samples[:, :, 0].ravel().tolist()
    digits = 3 + shared_digits(values)
    widest = max(width_of(short(value, digits)) for value in values)
    return int(max(widest, 1) * _LEGIBLE_SIZE / NUMBER_SHARE) + 1


def _title(panel: Panel, size: int) -> list[str]:
    whole = f"{panel.title}: {panel.shown.shape}"
    if width_of(whole, size) <= panel.box.width:
        return [whole]
    return [*wrapped(panel.title, size, panel.box.width, 2), str(panel.shown.shape)]


def _needs_no_bar(panel: Panel) -> bool:
    return panel.scale.ramp == UNSHADED or (panel.scale.is_natural and panel.shown.is_rgb)


def _bar(panel: Panel, x: float, top: float, width: float, sizes: Sizes) -> Group:
    """An end that some values pass says so."""
    scale, shown = panel.scale, panel.shown
    box = Box(round(x - width / 2), round(top + 4), round(width), _BAR_HEIGHT)
    ramp = ColourScale(0, 1, scale.ramp).shades(np.linspace(0, 1, 256)[None, :, None])
    digits = 3 + shared_digits(scale[:2])
    low, high = short(scale.low, digits), short(scale.high, digits)
    low += " or less" if float(short(shown.least, digits)) < float(low) else ""
    high += " or more" if float(short(shown.most, digits)) > float(high) else ""
    size, y = sizes.caption - 2, box.centre[1]
    labels = [Text("tick", (box.left - _SPACE / 2, y), low, size, marks.INK, "end")]
    if scale.is_signed:
        labels.append(Text("tick", (x, y), "0", size - 2, ink_on(ramp[0, 128])))
    labels.append(Text("tick", (box.right + _SPACE / 2, y), high, size, marks.INK, "start"))
    return Group(
        "scale", [Raster("ramp", box, ramp), Rect("frame", box, stroke=marks.RULE), *labels]
    )


def _caption(panel: Panel, channels: range, size: int) -> list[str]:
    """Its facts, as many to a line as fit."""
    lines: list[str] = []
    for fact in _facts(panel, channels):
        if lines and width_of(joined := f"{lines[-1]}; {fact}", size) <= panel.box.width:
            lines[-1] = joined
        else:
            lines += wrapped(fact, size, panel.box.width, _MOST_CAPTION_LINES)
    return lines


def _facts(panel: Panel, channels: range) -> Iterator[str]:
    shown, scale = panel.shown, panel.scale
    if not scale.is_natural:
        kind = "signed values" if shown.least < 0 else "values"
        kind = f"finite {kind}" if np.isinf(shown.samples).any() else kind
        yield f"{kind} from {' to '.join(told_apart(shown.least, shown.most))}"
    if pictures.is_sheet(shown) and len(channels) < shown.shape.channels:
        yield (
            f"channels {channels[0]} to {channels[-1]}"
            if channels[1:]
            else f"channel {channels[0]}"
        )
    if shown.shrink > 1:
        yield f"shown at 1/{shown.shrink}"
    if shown.missing_count:
        yield f"{count(shown.missing_count, 'sample')} missing"
    if shown.nan_count:
        yield f"{shown.nan_count} NaN"
    if shown.layer and any(shown.layer.padding):
        mode = f" ({shown.layer.step.pad_mode})" if shown.layer.step.pad_mode else ""
        yield f"to be padded{mode}: {', '.join(phrases.padding(shown.layer.padding))}"
    if shown.loss.pixels:
        yield f"never read: {phrases.loss(shown.loss, shown.shape)}"
