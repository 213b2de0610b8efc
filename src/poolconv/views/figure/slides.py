"""The still figures of one step, and of an explanation."""

from collections.abc import Sequence
from itertools import groupby

from poolconv.explaining.cells import Explanation
from poolconv.explaining.snapshots import Snapshot
from poolconv.explaining.walkthrough import Example, Walkthrough
from poolconv.geometry import Region
from poolconv.planning import Layer
from poolconv.spelling import count, number
from poolconv.views.figure import marks
from poolconv.views.figure.chain import chain_slide
from poolconv.views.figure.drawing import Drawing, Item
from poolconv.views.figure.page import page
from poolconv.views.figure.planes import Plane
from poolconv.views.figure.scene import set_scene, size_note, wording_for
from poolconv.views.figure.working import draw_working
from poolconv.views.shading import scales


def layers_of(snapshots: Sequence[Snapshot]) -> list[Layer]:
    return [shown.layer for shown in snapshots if shown.layer]


def steps_slide(walkthrough: Walkthrough) -> Drawing:
    snapshots, layers = walkthrough.snapshots, layers_of(walkthrough.snapshots)
    if len(layers) != 1:
        return chain_slide(walkthrough, layers)
    scene = set_scene((walkthrough.name, "Output"), snapshots, scales(snapshots, tints=True))
    (example,) = walkthrough.highlights
    neighbour = _neighbour(scene.before.planes[0], layers[0], example)
    items = [*scene.items, *neighbour, *scene.showing(layers[0], example)]
    return page(
        layers[0].step.title, items, note=size_note(layers[0]), wording=wording_for(layers[0])
    )


def _neighbour(plane: Plane, layer: Layer, example: Example) -> list[Item]:
    """A second window shows a stride. Where windows do not overlap, all are drawn anyway."""
    columns = layer.columns
    if not (plane.has_cells and 1 < columns.stride < columns.span and columns.output > 1):
        return []
    taps = columns.taps(example.column - 1 if example.column else 1)
    box = plane.span(layer.rows.taps(example.row), taps).inset(plane.cell / 12)
    return [marks.outline("neighbour", box, 4, dash=10)]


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
        draw_working(
            [first], scene.middle, shades[first.number - 1], is_rgb=is_rgb, then=then, where=where
        ),
    ]
    depends = f"the cell, and the {count(origin.pixels, 'pixel')} that it depends on"
    if origin.pixels:
        (top, bottom), (left, right) = origin.bounds
        depends += f": rows {top}..{bottom}, columns {left}..{right}"
    heading = f"Step {first.number}: " * (len(snapshots) > 2) + first.layer.step.title
    if first.number > 1:
        heading += f", on the result of step {first.number - 1}"
    wording = wording_for(first.layer) | {"origin": depends}
    return page(heading, items, note=size_note(first.layer), wording=wording)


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
