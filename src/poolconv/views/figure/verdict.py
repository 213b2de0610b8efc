"""The figure of a check: ours, theirs, and where they differ."""

import numpy as np

from poolconv.checking.contrast import Contrast
from poolconv.checking.verdict import Verdict
from poolconv.image.arrays import Array
from poolconv.spelling import difference, number
from poolconv.views import phrases
from poolconv.views.figure import marks
from poolconv.views.figure.drawing import Box, Drawing, Item
from poolconv.views.figure.lettering import LEADING, wrapped
from poolconv.views.figure.page import body, page
from poolconv.views.figure.panels import Panel, Sizes, draw_panels, stacked
from poolconv.views.figure.pictures import Depiction
from poolconv.views.figure.planes import Plane
from poolconv.views.shading import UNSHADED, ColourScale, common_scale

_GAP, _SIZE = 48, 32
_LEAST_SPOT = 4  # One pixel of a photograph would not be seen.


def verdict_slide(verdict: Verdict, shown: Contrast) -> Drawing:
    area = body()
    lines = [line for words in _findings(verdict) for line in wrapped(words, _SIZE, area.width, 2)]
    items = stacked("finding", lines, area.centre[0], area.top, _SIZE, marks.INK)
    top = area.top + len(lines) * _SIZE * LEADING + _SIZE / 2

    scale = common_scale([shown.ours, shown.theirs], tints=True)
    parts = [("Ours", shown.ours, scale), ("Theirs", shown.theirs, scale)]
    if shown.errors:
        parts.append(("Theirs - ours", shown.errors, ColourScale(0, 1, UNSHADED)))
    pitch, focus = (area.width + _GAP) / len(parts), shown.worst.channel if shown.worst else 0
    panels = [
        Panel(*part, Box(area.left + n * pitch, top, pitch - _GAP, area.bottom - top), focus)
        for n, part in enumerate(parts)
    ]
    groups, pictures = draw_panels([panels], Sizes())
    items += groups
    if verdict.differs is not None:
        for picture in pictures:
            items += _differences(picture, verdict.differs, fills=picture is pictures[-1])
    if shown.worst:
        for picture in pictures:
            items += picture.pixel_marks("worst", *shown.worst)
    return page(_heading(verdict), items)


def _heading(verdict: Verdict) -> str:
    if verdict.comparison is None:
        return "The sizes differ"
    if differing := verdict.comparison.differing:
        return difference(differing, verdict.values)
    return phrases.agreement(verdict.values).capitalize()


def _findings(verdict: Verdict) -> list[str]:
    facts, excerpt = [], verdict.excerpt
    if verdict.steps:
        facts.append(f"Step {len(verdict.steps)}: {verdict.steps[-1].title}.")
    ours, theirs = (" and ".join(map(str, s)) for s in (verdict.our_sizes, verdict.their_sizes))
    if verdict.comparison is None:
        facts.append(f"Ours is {ours}, theirs is {theirs}.")
    elif worst := verdict.comparison.worst:
        facts.append(f"The largest error is {number(worst.error, 3)}.")
    if verdict.comparison:
        facts += phrases.stored_to_compare(verdict.comparison.rounded, verdict.comparison.clipped)
    if sum(size.frames for size in verdict.our_sizes) > 1:
        facts.append(f"Frame {excerpt.frame} is shown.")
    if len(excerpt.ours) < min(size.shape.height for size in verdict.our_sizes):
        facts.append(f"Only rows {excerpt.top}..{excerpt.top + len(excerpt.ours) - 1} are shown.")
    if verdict.cause:
        deeds = (f"{one.variant.did} {one.where}".strip() for one in verdict.cause.rewrites)
        return [" ".join(facts), f"They {', and '.join(deeds)}."]
    return [" ".join(facts), *([] if verdict else ["No cause was found."])]


def _differences(picture: Depiction, differs: Array, *, fills: bool) -> list[Item]:
    """Numbers are ringed. Without numbers, only the picture that it `fills` is marked."""
    items: list[Item] = []
    for channel, plane in enumerate(picture.planes, picture.first):
        where = differs[:, :, channel] if picture.is_sheet else differs.max(axis=2)
        if plane.has_numbers:
            items += (marks.difference(plane.pixel(*at)) for at in np.argwhere(where).tolist())
        elif fills:
            items += marks.patterned("differing", plane.box, _coarse(where, plane))
    return items


def _coarse(where: Array, plane: Plane) -> Array:
    side = int(np.ceil(_LEAST_SPOT / plane.cell))
    for axis in 0, 1:
        where = np.logical_or.reduceat(where, range(0, where.shape[axis], side), axis)
    return where
