"""The figure of a plan: how often each pixel of the input is used."""

import numpy as np

from poolconv.errors import PoolconvError
from poolconv.explaining.snapshots import Snapshot
from poolconv.geometry import Region, Shape, Uses, ones
from poolconv.planning import Plan
from poolconv.views import phrases
from poolconv.views.figure.drawing import Drawing
from poolconv.views.figure.page import body, page
from poolconv.views.figure.panels import Panel, Sizes, draw_panels
from poolconv.views.figure.pictures import room_for
from poolconv.views.shading import tints_for

_MOST_NUMBERED = 16  # Pixels a side. Of a larger image, a corner is shown beside the whole.
_CORNER = 12
_MOST_USES = 1e300
_GAP = 64


def uses_slide(plan: Plan) -> Drawing:
    uses, (height, width, _) = plan.uses, plan.input
    if uses is None or uses.most > _MOST_USES:
        raise PoolconvError("these uses are too many to draw; plan a smaller size, or fewer steps")
    parts = {"Uses of each pixel": Shape(height, width)}
    if max(height, width) > _MOST_NUMBERED:
        parts["The top left corner"] = Shape(min(height, _CORNER), min(width, _CORNER))
    scale, area = tints_for(np.array(float(uses.most)), signed=False), body()
    pitch = (area.width + _GAP) / len(parts)
    boxes = (area._replace(left=area.left + n * pitch, width=pitch - _GAP) for n in (0, 1))
    panels = [
        Panel(title, _snapshot(uses, plan.region_read, shape), scale, box)
        for (title, shape), box in zip(parts.items(), boxes, strict=False)
    ]
    steps = ". Then ".join(step.title for step in plan.steps)
    return page(phrases.uses(uses), draw_panels([panels], Sizes())[0], note=steps)


def _snapshot(uses: Uses, read: Region, shape: Shape) -> Snapshot:
    """Take that much from the top left, and average it over squares if it is too large."""
    rows, columns = (
        np.array(uses.rows[: shape.height], float),
        np.array(uses.columns[: shape.width], float),
    )
    shrink = -(-max(shape) // min(room_for(shape)))
    down, across = (
        [counts[start : start + shrink].mean() for start in range(0, len(counts), shrink)]
        for counts in (rows, columns)
    )
    ends = rows.min() * columns.min(), rows.max() * columns.max()
    read = Region(shape, read.rows & ones(shape.height), read.columns & ones(shape.width))
    samples = np.outer(down, across)[:, :, None]
    return Snapshot(shape, samples, shrink, *ends, None, 0, 0, None, region_read=read)
