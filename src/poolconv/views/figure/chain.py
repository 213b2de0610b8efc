"""The still figure of several steps: the input and each result, as large as the slide allows."""

import math
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise

from poolconv.explaining.snapshots import Snapshot
from poolconv.explaining.walkthrough import Walkthrough
from poolconv.planning import Layer
from poolconv.spelling import count
from poolconv.views import phrases
from poolconv.views.figure import marks, pictures
from poolconv.views.figure.drawing import Box, Drawing
from poolconv.views.figure.page import body, page
from poolconv.views.figure.panels import Panel, Sizes, draw_panels
from poolconv.views.figure.planes import MOST_CELLS, axes_of
from poolconv.views.figure.scene import overhang_wording, window_marks
from poolconv.views.shading import scales

_MOST_AT_FULL_SIZE = 8  # Pictures.
_MOST_FORMULAS = 3
_NARROWEST = 0.62  # This share of the largest picture's width still has room for its words.
_WORDS = {2: 310, 3: 230}  # The width of words beside their picture, by the pictures in a row.
_GAP, _ROW_GAP, _ARROW = 64, 20, 36


def chain_slide(walkthrough: Walkthrough, layers: Sequence[Layer]) -> Drawing:
    snapshots = walkthrough.snapshots
    titles = [walkthrough.name, *(f"{n}. {one.step.title}" for n, one in enumerate(layers, 1))]
    zoom, boxes = _boxes(snapshots)
    panels = list(map(Panel, titles, snapshots, scales(snapshots, tints=True), boxes))
    rows = [list(row) for _, row in groupby(panels, lambda panel: panel.box.top)]
    if words := len(rows) > 1 and _WORDS.get(len(rows[0])):
        rows = [[_with_words_beside(panel, words) for panel in row] for row in rows]
    sizes = (
        Sizes(32, 27) if len(rows) == 1 else Sizes(30, 25) if len(rows[0]) == 2 else Sizes(26, 22)
    )
    items, drawn = draw_panels(rows, sizes, shrinks=True)
    for (before, after), box in zip(pairwise(one.box for one in drawn), boxes[1:], strict=True):
        middle = (before.right + after.left) / 2 if len(rows) == 1 else box.left - _GAP / 2
        items.append(marks.arrow((max(middle - _ARROW / 2, _ROW_GAP), after.centre[1]), _ARROW))
    for picture, layer, example in zip(drawn, layers, walkthrough.highlights, strict=False):
        if layer.step.has_window and picture.planes[0].has_cells:
            items += window_marks(picture, layer, example)
    heading = f"From {snapshots[0].shape} to {snapshots[-1].shape} in {count(len(layers), 'step')}"
    wording = {"window": "a window of the next step", "tap": "a tap of the next step"}
    wording |= overhang_wording(layers)
    return page(heading, items, note=_formulas(layers), zoom=zoom, wording=wording)


def _boxes(snapshots: Sequence[Snapshot]) -> tuple[float, list[Box]]:
    """Return the slide's zoom, and a box for each picture. They stand in one row if that makes them
    larger. There, a smaller picture gets a narrower box."""
    total, widths = len(snapshots), list(map(_width_in_pixels, snapshots))
    widest = max(filter(None, widths), default=1)
    shares = [max(width / widest, _NARROWEST) if width else 1 for width in widths]
    down, (height, width, _) = max(round(math.sqrt(total / 1.6)), 2), snapshots[0].shape
    in_one_row = (body().width - (total - 1) * _GAP) / sum(shares)
    if total < 4 or (total < 6 and in_one_row > body().height / 2 * min(width / height, 1.4)):
        down = 1
    across = -(-total // down)
    shares = shares if down == 1 else [1] * across
    zoom = 1 if total <= _MOST_AT_FULL_SIZE else max(across / 4, down / 2.4)
    area = body(zoom)
    unit, pitch = (area.width - (across - 1) * _GAP) / sum(shares), (area.height + _ROW_GAP) / down
    lefts = list(accumulate((share * unit + _GAP for share in shares), initial=area.left))
    return zoom, [
        Box(lefts[column], area.top + row * pitch, shares[column] * unit, pitch - _ROW_GAP)
        for row, column in (divmod(place, across) for place in range(total))
    ]


def _width_in_pixels(shown: Snapshot) -> int | None:
    """A few small channels are stacked two high. None for other sheets, which take any room."""
    width = len(axes_of(shown)[1].extent)
    if not pictures.is_sheet(shown):
        return width
    return width * -(-shown.colours // 2) if width * shown.colours <= MOST_CELLS else None


def _with_words_beside(panel: Panel, width: float) -> Panel:
    left, top, whole, height = panel.box
    beside = Box(left + width, top, whole - width, height)
    return panel._replace(box=Box(left, top, width, height).inset(_ROW_GAP / 2), beside=beside)


def _formulas(layers: Sequence[Layer]) -> str:
    """Work out the width after each step that has a window, if they are few."""
    worked = [
        f"after step {number}: {phrases.size_formula(layer.columns)}"
        for number, layer in enumerate(layers, 1)
        if layer.step.has_window
    ]
    return f"Width {'; '.join(worked)}" if 0 < len(worked) <= _MOST_FORMULAS else ""
