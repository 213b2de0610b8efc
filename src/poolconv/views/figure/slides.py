"""The still figures: of one step, of a chain, and of an explanation."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise

from poolconv.explaining.cells import Explanation
from poolconv.explaining.snapshots import Snapshot
from poolconv.explaining.walkthrough import Walkthrough
from poolconv.geometry import Region
from poolconv.planning import Layer
from poolconv.spelling import count, number
from poolconv.views import phrases
from poolconv.views.figure import marks, pictures
from poolconv.views.figure.drawing import Box, Drawing, Item
from poolconv.views.figure.page import body, page
from poolconv.views.figure.panels import Panel, Sizes, draw_row
from poolconv.views.figure.planes import Plane
from poolconv.views.figure.scene import overhang_wording, set_scene, window_marks, wording_for
from poolconv.views.figure.working import draw_working
from poolconv.views.shading import scales

_MOST_IN_ONE_ROW = 4
_MOST_AT_FULL_SIZE = 8
_GAP, _ROW_GAP, _ARROW = 76, 24, 44


def layers_of(snapshots: Sequence[Snapshot]) -> list[Layer]:
    return [shown.layer for shown in snapshots if shown.layer]


def steps_slide(walkthrough: Walkthrough) -> Drawing:
    snapshots, layers = walkthrough.snapshots, layers_of(walkthrough.snapshots)
    if len(layers) != 1:
        return _chain(walkthrough)
    scene = set_scene((walkthrough.name, "Output"), snapshots, scales(snapshots, tints=True))
    items = [*scene.items, *scene.showing(layers[0], walkthrough.highlights[0])]
    return page(phrases.step_label(layers[0].step), items, wording=wording_for(layers[0]))


def explanation_slide(explanation: Explanation, snapshots: Sequence[Snapshot]) -> Drawing:
    first, *later = explanation.calculations
    original = snapshots[0]._replace(layer=None, region_read=None, winners=None)
    shades = scales(snapshots, tints=True)
    channels = first.inputs
    if any(layer.step.mixes_channels for layer in layers_of(snapshots)[: first.number - 1]):
        channels = range(original.shape.channels)
    cell = explanation.calculations[-1].cell
    pair, focus = (original, snapshots[-1]), (channels[0], cell.channel)
    scene = set_scene(("Original", "Output"), pair, (shades[0], shades[-1]), focus)
    then = [f"Step {one.number}: {line}" for one in later for line in one.arithmetic.lines]
    if first.window.winner and first.number > 1:
        then.insert(0, f"(That place is in the result of step {first.number - 1}.)")
    then.append(f"Result: {number(explanation.value)}")
    is_rgb = snapshots[first.number].is_rgb
    origin, where = explanation.origin, f"step {first.number}: " if later else ""
    items = [
        *scene.items,
        *(item for plane in scene.before.planes_of(channels) for item in _origin(plane, origin)),
        *scene.after.pixel_marks("result", *cell),
        draw_working([first], scene.middle, is_rgb=is_rgb, then=then, where=where),
    ]
    depends = f"the cell, and the {count(origin.pixels, 'pixel')} that it depends on"
    if origin.pixels:
        (top, bottom), (left, right) = origin.bounds
        depends += f": rows {top}..{bottom}, columns {left}..{right}"
    heading = f"Step {first.number}: {phrases.step_label(first.layer.step)}"
    if first.number > 1:
        heading += f", on the result of step {first.number - 1}"
    return page(heading, items, wording=wording_for(first.layer) | {"origin": depends})


def _origin(plane: Plane, origin: Region) -> list[Item]:
    """Each unbroken block of it; on a large image, its bounds."""
    if not origin.pixels:
        return []
    if not plane.has_cells:
        return [plane.outline("origin", *(range(a, b + 1) for a, b in origin.bounds))]
    return [
        plane.outline("origin", rows, columns)
        for rows in _runs(origin.rows)
        for columns in _runs(origin.columns)
    ]


def _runs(bits: int) -> list[range]:
    runs = groupby(range(bits.bit_length()), lambda position: bits >> position & 1)
    return [range(run[0], run[-1] + 1) for is_set, some in runs if is_set for run in [list(some)]]


def _chain(walkthrough: Walkthrough) -> Drawing:
    snapshots, layers = walkthrough.snapshots, layers_of(walkthrough.snapshots)
    total = len(snapshots)
    down = 1 if total <= _MOST_IN_ONE_ROW else max(round(math.sqrt(total / 1.6)), 2)
    across = -(-total // down)
    zoom = 1 if total <= _MOST_AT_FULL_SIZE else max(across / 4, down / 2.4)
    area = body(zoom)
    width, height = (area.width + _GAP) / across, (area.height + _ROW_GAP) / down
    titles = [
        walkthrough.name,
        *(f"{n}. {phrases.step_label(one.step)}" for n, one in enumerate(layers, 1)),
    ]
    boxes = [
        Box(area.left + column * width, area.top + row * height, width - _GAP, height - _ROW_GAP)
        for row, column in (divmod(place, across) for place in range(total))
    ]
    panels = list(map(Panel, titles, snapshots, scales(snapshots, tints=True), boxes))
    items: list[Item] = []
    drawn: list[pictures.Depiction] = []
    for start in range(0, total, across):
        groups, row = draw_row(panels[start : start + across], Sizes(28, 22))
        items += groups
        drawn += row
    for before, after in pairwise(picture.box for picture in drawn):
        is_next_row = after.left < before.right
        x = after.left - _ARROW - 8 if is_next_row else (before.right + after.left - _ARROW) / 2
        items.append(marks.arrow((x, after.centre[1]), _ARROW))
    for picture, layer, example in zip(drawn, layers, walkthrough.highlights, strict=False):
        if layer.step.has_window and picture.planes[0].has_cells:
            items += window_marks(picture, layer, example)
    heading = f"From {snapshots[0].shape} to {snapshots[-1].shape} in {count(len(layers), 'step')}"
    wording = {"window": "a window of the next step", "tap": "a tap of the next step"}
    return page(heading, items, zoom=zoom, wording=wording | overhang_wording(layers))
