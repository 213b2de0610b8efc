"""The marks, and their legend. Each has a shape or pattern of its own, so none rests on hue."""

from collections.abc import Callable, Mapping

import numpy as np

from poolconv.image.arrays import Array
from poolconv.views.figure.drawing import Box, Group, Item, Point, Polyline, Raster, Rect, Text
from poolconv.views.figure.lettering import width_of
from poolconv.views.shading import tints_for

PAPER, INK, FAINT, RULE, BLANK = "#ffffff", "#1c2330", "#5d6675", "#c5cad3", "#eef0f4"
FOCUS, WINNER, ALARM = "#6a1fd0", "#00694a", "#d12a1e"
INKS = INK, FAINT, RULE, BLANK, FOCUS, WINNER, ALARM

_SOLID, _CLEAR, _WHITE = 255, (0, 0, 0, 0), (255, 255, 255, 255)
_RED, _SLATE, _PALE = (209, 42, 30, _SOLID), (93, 102, 117, _SOLID), (238, 240, 244, _SOLID)
_Y, _X = np.indices((16, 16))
_STRIPE = (_X + _Y) % 16


def _tile(*layers: tuple[Array, tuple[int, ...]], ground: tuple[int, ...]) -> Array:
    tile = np.full((*_X.shape, 4), ground, np.uint8)
    for where, colour in layers:
        tile[where] = colour
    return tile


_PATTERNS = {
    "dropped": _tile((_STRIPE < 6, _WHITE), ((_STRIPE > 0) & (_STRIPE < 5), _RED), ground=_CLEAR),
    "missing": _tile(((_X % 8 == 0) | (_Y % 8 == 0), _SLATE), ground=_PALE),
    "nan": _tile(((_X % 8 < 3) & (_Y % 8 < 3), _SLATE), ground=_PALE),
    "differing": _tile(ground=_RED),
    "transparent": _tile(((_X < 8) == (_Y < 8), (204, 204, 204, _SOLID)), ground=_WHITE),
}


def patterned(role: str, box: Box, strength: Array) -> list[Item]:
    """The role's pattern over a box, as far as `strength`, stretched over it, says."""
    if not strength.any():
        return []
    height, width = max(round(box.height), 1), max(round(box.width), 1)
    rows, columns, tile = np.arange(height), np.arange(width), _PATTERNS[role]
    pixels = tile[rows % len(tile)][:, columns % len(tile)]
    down, across = rows * strength.shape[0] // height, columns * strength.shape[1] // width
    pixels[:, :, 3] = pixels[:, :, 3] * strength[down][:, across]
    return [Raster(role, box, pixels)]


def filled(role: str, box: Box) -> list[Item]:
    return patterned(role, box, np.ones((1, 1)))


def outline(role: str, box: Box, width: float = 6, dash: float = 0) -> Group:
    """Edged in white, so that it shows on any colour."""
    edging = Rect("edging", box, stroke=PAPER, width=width + 4)
    return Group("outline", [edging, Rect(role, box, stroke=FOCUS, width=width, dash=dash)])


def ring(cell: Box, role: str = "winner", ink: str = WINNER) -> Group:
    """Around a number. Edged in white, so that it shows on a dark cell."""
    box, width, radius = cell.inset(cell.width / 9), max(cell.width / 22, 2), cell.width / 4
    edging = Rect("edging", box, None, PAPER, 1.6 * width, radius)
    return Group("ring", [edging, Rect(role, box, None, ink, width, radius)])


def dot(cell: Box, *, in_all_channels: bool = True) -> Rect:
    """On a winner that has no number."""
    side = min(cell.width / 3, 20)
    box = Box.around(cell.centre, side, side)
    if in_all_channels:
        return Rect("winning-pixel", box, PAPER, INK, side / 8, side / 2)
    return Rect("winning-channel", box.inset(side / 8), INK, PAPER, side / 8)


def padding(cell: Box) -> Rect:
    """Smaller than a cell of data, and dashed."""
    width = min(max(cell.width / 30, 1), 2)
    return Rect("padding", cell.inset(cell.width / 12), None, FAINT, width, dash=3 * width)


def difference(cell: Box) -> Group:
    """Rounded, unlike the outline of the largest error."""
    return ring(cell, "differs", ALARM)


def times(centre: Point) -> Group:
    """The sign of a product cell by cell. A cross would be read as a matrix product."""
    circle, point = Box.around(centre, 26, 26), Box.around(centre, 7, 7)
    return Group(
        "times", [Rect("circle", circle, None, INK, 2.5, 13), Rect("dot", point, INK, radius=3.5)]
    )


def arrow(start: Point, length: float) -> Group:
    (x, y), head = start, 14
    tip = x + length
    barbs = [(tip - head, y - head), (tip, y), (tip - head, y + head)]
    return Group(
        "arrow", [Polyline("shaft", [start, (tip, y)], FAINT, 4), Polyline("head", barbs, FAINT, 4)]
    )


def _framed(role: str) -> Callable[[Box], list[Item]]:
    return lambda box: [*filled(role, box), Rect("frame", box, stroke=RULE)]


def _tints(*values: float) -> Callable[[Box], list[Item]]:
    row = np.reshape(values, (1, -1, 1))
    shades = tints_for(row).shades(row)
    return lambda box: [Raster("ramp", box, shades), Rect("frame", box, stroke=RULE)]


_LEGEND: dict[str, tuple[str, Callable[[Box], list[Item]]]] = {
    "window": ("a window, and its result", lambda box: [outline("window", box, 5)]),
    "tap": ("a window's taps, and their result", lambda box: [outline("tap", box, 5)]),
    "neighbour": ("the window beside it", lambda box: [outline("neighbour", box, 3, dash=6)]),
    "origin": ("the cell, and what it depends on", lambda box: [outline("origin", box, 5)]),
    "times": ("multiply cell by cell", lambda box: [times(box.centre)]),
    "tint": ("small and large weights or products", _tints(0.2, 1)),
    "signed-tint": ("weights or products below and above 0", _tints(-1, 1)),
    "winner": ("wins a window", lambda box: [ring(box.inset(-5))]),
    "winning-pixel": ("wins a window", lambda box: [dot(box.inset(-10))]),
    "winning-channel": (
        "wins in some channels",
        lambda box: [dot(box.inset(-10), in_all_channels=False)],
    ),
    "padding": ("padding", lambda box: [padding(box.inset(-4))]),
    "dropped": ("never read", _framed("dropped")),
    "missing": ("missing", _framed("missing")),
    "nan": ("NaN", _framed("nan")),
    "transparent": ("transparent", _framed("transparent")),
    "differs": ("differs", lambda box: [difference(box.inset(-5))]),
    "differing": ("holds a difference", _framed("differing")),
    "worst": ("the largest error", lambda box: [outline("worst", box, 5)]),
}
_SWATCH, _SIZE, _SPACE, _GAP = 36, 28, 14, 52


def legend(shown: Group, box: Box, wording: Mapping[str, str] | None = None) -> Group:
    """One row of swatches, for the marks that are shown."""
    roles = {item.role for item in shown.walk()}
    entries: dict[str, list[Callable[[Box], list[Item]]]] = {}  # Marks of one meaning share it.
    for role, (words, swatch) in _LEGEND.items():
        if role in roles:
            entries.setdefault((wording or {}).get(role, words), []).append(swatch)
    fixed = sum(len(some) * (_SWATCH + _SPACE) + _GAP for some in entries.values()) - _GAP
    letters = sum(map(width_of, entries))
    size = min(_SIZE, int((box.width - fixed) / (letters or 1)))
    x, y = box.centre[0] - (fixed + letters * size) / 2, box.centre[1]
    items: list[Item] = []
    for words, swatches in entries.items():
        for swatch in swatches:
            items.append(Group("swatch", swatch(Box(round(x), y - _SWATCH / 2, _SWATCH, _SWATCH))))
            x += _SWATCH + _SPACE
        items.append(Text("meaning", (x, y), words, size, INK, "start"))
        x += width_of(words, size) + _GAP
    return Group("legend", items)
