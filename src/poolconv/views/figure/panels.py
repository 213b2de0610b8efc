"""Pictures in rows, each with its title above, and its scale and caption below."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from typing import NamedTuple

import numpy as np

from poolconv.explaining.snapshots import Snapshot
from poolconv.spelling import count, shared_digits, short, told_apart
from poolconv.views import phrases
from poolconv.views.figure import marks, pictures
from poolconv.views.figure.drawing import Box, Group, Item, Raster, Rect, Text
from poolconv.views.figure.lettering import LEADING, width_of, wrapped
from poolconv.views.figure.pictures import Depiction
from poolconv.views.figure.planes import MOST_CELLS, NUMBER_SHARE, ink_on
from poolconv.views.shading import UNSHADED, ColourScale

_BAR_WIDTH, _BAR_HEIGHT, _BAR_ROOM = 240, 24, 38
_SPACE = 14
_LEGIBLE_SIZE = 22
_MOST_LINES = 3  # Of one part of a title or a caption.
_MOST_MEASURED = 4  # Channels.
# Stands for those that a sheet will hold, while room is kept for its caption.
_SOME_CHANNELS = range(16)


class Panel(NamedTuple):
    title: str
    shown: Snapshot
    scale: ColourScale
    box: Box
    focus: int = 0  # A channel that must be among those shown.
    beside: Box | None = None  # The picture's own room, if the box is for its words alone.
    is_numbered: bool = False  # Whether each value is written in its cell.


class Sizes(NamedTuple):
    """Of the lettering."""

    title: int = 36
    caption: int = 25


def draw_panels(
    rows: Sequence[Sequence[Panel]], sizes: Sizes, *, shrinks: bool = False
) -> tuple[list[Item], list[Depiction]]:
    """The boxes in a row are equally high. With `shrinks`, a photograph with fewer pixels is drawn
    smaller, as a grid always is.

    A grid that shows its numbers needs no scale, but only drawing it tells if they fit.
    """
    numbered = [max(panel.shown.shape[:2]) <= MOST_CELLS for panel in chain(*rows)]
    while True:
        flags = iter(numbered)
        marked = [[panel._replace(is_numbered=next(flags)) for panel in row] for row in rows]
        panels = list(chain(*marked))
        areas = [area for row in marked for area in _areas(row, sizes)]
        drawn = [
            pictures.draw_picture(panel.shown, panel.scale, area, zoom, panel.focus)
            for panel, area, zoom in zip(panels, areas, _zooms(panels, areas, shrinks), strict=True)
        ]
        still = [
            was and one.planes[0].has_numbers for was, one in zip(numbered, drawn, strict=True)
        ]
        if still == numbered:
            break
        numbered = still
    some = iter(drawn)
    groups = (_lettered(row, list(islice(some, len(row))), sizes) for row in marked)
    return list(chain(*groups)), drawn


def _areas(row: Sequence[Panel], sizes: Sizes) -> list[Box]:
    """Return what is left for each picture, between the titles and the captions."""
    above = max(len(_title(panel, sizes.title)) for panel in row) * sizes.title * LEADING + _SPACE
    below = _SPACE + max(
        _BAR_ROOM * _needs_bar(panel)
        + len(_caption(panel, _SOME_CHANNELS, sizes.caption)) * sizes.caption * LEADING
        for panel in row
    )
    return [
        one.beside
        or one.box._replace(top=one.box.top + above, height=one.box.height - above - below)
        for one in row
    ]


def _zooms(panels: Sequence[Panel], areas: Sequence[Box], shrinks: bool) -> list[float]:
    """Return how large a pixel may be in each picture. It has one size in all that are alike, so
    that it shows how an image shrinks, unless that is too small to be read."""
    shown = [panel.shown for panel in panels]
    fits = list(map(pictures.zoom_for, shown, areas))
    cells = [fit for one, fit in zip(shown, fits, strict=True) if pictures.cells_across(one)]
    zooms, legible = [], 0
    for index, (one, fit) in enumerate(zip(shown, fits, strict=True)):
        is_numbered, follows_numbers = (panels[n].is_numbered for n in (index, max(index - 1, 0)))
        alike = (pictures.is_sheet(other) == pictures.is_sheet(one) for other in shown)
        least = min(compress(fits[: index + 1], alike))
        if pictures.cells_across(one):
            least = min(cells)
        elif not (shrinks or is_numbered):
            least = fit
        # To give only a later grid numbers would hide that it has shrunk.
        if is_numbered and (follows_numbers or not shrinks or one.shape.pixels == 1):
            legible = max(legible, _legible_cell(one))
        # Below half size it shrinks more slowly, or a deep chain would end in dots.
        slowly = 0 if is_numbered else math.sqrt(least * fit / 2)
        zooms.append(max(least, slowly, legible))
    return zooms


def _lettered(row: Sequence[Panel], drawn: Sequence[Depiction], sizes: Sizes) -> Iterator[Item]:
    top = min(picture.box.top for picture in drawn) - _SPACE
    bottom = max(picture.box.bottom for picture in drawn) + _SPACE
    for panel, picture in zip(row, drawn, strict=True):
        channels = range(picture.first, picture.first + len(picture.planes))
        title, caption = _title(panel, sizes.title), _caption(panel, channels, sizes.caption)
        if panel.beside:  # The words stand together, half way down.
            above = len(title) * sizes.title * LEADING
            below = len(caption) * sizes.caption * LEADING + _BAR_ROOM * _needs_bar(panel)
            top = panel.box.centre[1] + (above - below) / 2
            bottom = top + _SPACE
        x, y = panel.box.centre[0], bottom
        start = top - len(title) * sizes.title * LEADING
        items = [*stacked("title", title, x, start, sizes.title, marks.INK), picture.group]
        if _needs_bar(panel):
            items.append(_bar(panel, y, sizes.caption - 2))
            y += _BAR_ROOM
        items += stacked("caption", caption, x, y, sizes.caption, marks.FAINT)
        yield Group("panel", items)


def stacked(
    role: str, lines: Sequence[str], x: float, top: float, size: int, ink: str
) -> list[Item]:
    return [
        Text(role, (x, top + (number + 0.5) * size * LEADING), line, size, ink)
        for number, line in enumerate(lines)
    ]


def _legible_cell(shown: Snapshot) -> int:
    if shown.is_rgb or max(shown.shape[:2]) > MOST_CELLS:
        return 0
    values = np.unique(shown.samples[:, :, :_MOST_MEASURED]).tolist()
    digits = 3 + shared_digits(values)
    widest = max(width_of(short(value, digits)) for value in values)
    return int(max(widest, 1) * _LEGIBLE_SIZE / NUMBER_SHARE) + 1


def _title(panel: Panel, size: int) -> list[str]:
    whole = f"{panel.title}: {panel.shown.shape}"
    if width_of(whole, size) <= panel.box.width:
        return [whole]
    parts = re.split("(?<=,) ", panel.title)
    return [*_filled(parts, " ", size, panel.box.width), str(panel.shown.shape)]


def _filled(parts: Iterable[str], joint: str, size: int, room: float) -> list[str]:
    """Put as many parts on a line as fit. One that is too long breaks before its numbers."""
    lines: list[str] = []
    for part in parts:
        if lines and width_of(joined := f"{lines[-1]}{joint}{part}", size) <= room:
            lines[-1] = joined
            continue
        for piece in [part] if width_of(part, size) <= room else re.split(r" (?=\(\d|from )", part):
            lines += wrapped(piece, size, room, _MOST_LINES)
    return lines


def _needs_bar(panel: Panel) -> bool:
    is_picture = panel.scale.is_natural and panel.shown.is_rgb
    return not (is_picture or panel.is_numbered or panel.scale.ramp == UNSHADED)


def _bar(panel: Panel, top: float, size: int) -> Group:
    """An end that some values pass says so."""
    scale, shown = panel.scale, panel.shown
    ramp = ColourScale(0, 1, scale.ramp).shades(np.linspace(0, 1, 256)[None, :, None])
    digits = 3 + shared_digits(scale[:2])
    low, high = short(scale.low, digits), short(scale.high, digits)
    low = "<= " * (float(short(shown.least, digits)) < float(low)) + low
    high = ">= " * (float(short(shown.most, digits)) > float(high)) + high
    before, after = width_of(low, size), width_of(high, size)
    width = round(min(max(panel.box.width - before - after - _SPACE, _BAR_WIDTH / 4), _BAR_WIDTH))
    left = panel.box.centre[0] + (before - after - width) / 2
    box = Box(round(left), round(top + 4), width, _BAR_HEIGHT)
    x, y = box.centre
    labels = [Text("tick", (box.left - _SPACE / 2, y), low, size, marks.INK, "end")]
    if scale.is_signed:
        labels.append(Text("tick", (x, y), "0", size - 2, ink_on(ramp[0, 128])))
    labels.append(Text("tick", (box.right + _SPACE / 2, y), high, size, marks.INK, "start"))
    return Group(
        "scale", [Raster("ramp", box, ramp), Rect("frame", box, stroke=marks.RULE), *labels]
    )


def _caption(panel: Panel, channels: range, size: int) -> list[str]:
    return _filled(_facts(panel, channels), "; ", size, panel.box.width)


def _facts(panel: Panel, channels: range) -> Iterator[str]:
    shown, scale = panel.shown, panel.scale
    if not (scale.is_natural or panel.is_numbered):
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
        yield f"padding{mode}: {', '.join(phrases.padding(shown.layer.padding))}"
    if shown.loss.pixels:
        yield f"never read: {phrases.loss(shown.loss, shown.shape)}"
