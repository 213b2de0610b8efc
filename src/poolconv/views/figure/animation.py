"""The steps in motion: a window slides, and the output fills in behind it."""

from collections.abc import Iterator, Sequence

from poolconv.explaining.snapshots import Snapshot
from poolconv.explaining.walkthrough import Example, Walkthrough
from poolconv.views.figure import marks
from poolconv.views.figure.drawing import Box, Group, Item, Moment, Rect
from poolconv.views.figure.page import page
from poolconv.views.figure.planes import Plane
from poolconv.views.figure.scene import Scene, set_scene, size_note, wording_for
from poolconv.views.figure.slides import layers_of
from poolconv.views.shading import scales

# In milliseconds. A step's first windows are slow, so that there is time to read them.
_STEP, _SLOW, _FAST = 14_000, 1200, 200
_SLOW_WINDOWS = 2


def moments(walkthrough: Walkthrough) -> Iterator[Moment]:
    """Step by step. The finished figure is not among them."""
    snapshots, layers = walkthrough.snapshots, layers_of(walkthrough.snapshots)
    shades = scales(snapshots, tints=True)
    names = [walkthrough.name, *(f"After step {n}" for n in range(1, len(layers))), "Output"]
    for index, (layer, tour) in enumerate(zip(layers, walkthrough.tours, strict=True)):
        pair = slice(index, index + 2)
        before, after = snapshots[pair]
        before = before._replace(region_read=layer.region_read, winners=None)
        scene = set_scene(names[pair], (before, _unmarked(after)), shades[pair])
        overlays, won = [], list[Item]()
        for example in tour:
            won += _winners(scene, example)
            pending = [item for plane in scene.after.planes for item in _pending(plane, example)]
            overlays.append(Group("moment", [*pending, *won, *scene.showing(layer, example)]))

        heading = layer.step.title
        if len(layers) > 1:
            heading = f"Step {index + 1} of {len(layers)}: {heading}"
        note, wording = size_note(layer), wording_for(layer, len(tour))
        backdrop = page(heading, scene.items, note=note, later=overlays, wording=wording)
        pace = min(max(_STEP // len(tour), _FAST), _SLOW)
        for number, overlay in enumerate(overlays):
            yield Moment(backdrop, overlay, _SLOW if number < _SLOW_WINDOWS else pace)


def _unmarked(shown: Snapshot) -> Snapshot:
    return shown._replace(layer=None, region_read=None, winners=None)


def _winners(scene: Scene, example: Example) -> list[Item]:
    places = [calculation.window.winner for calculation in example.calculations]
    plane = scene.before.planes[0]
    return [
        plane.winner(*place, in_all_channels=len(set(places)) == 1)
        for place in dict.fromkeys(places)
        if place and plane.has_cells
    ]


def _pending(plane: Plane, example: Example) -> Sequence[Item]:
    """Blanks over the pixels that come after this one."""
    box, done = plane.box, plane.pixel(example.row, example.column)
    rest_of_row = Box(done.right, done.top, box.right - done.right, done.height)
    rows_below = Box(box.left, done.bottom, box.width, box.bottom - done.bottom)
    return [
        Rect("pending", part, marks.BLANK, marks.BLANK)
        for part in (rest_of_row, rows_below)
        if min(part.width, part.height) >= 1
    ]
