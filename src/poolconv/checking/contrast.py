"""What a figure of a check shows: both results, and where they differ."""

from typing import NamedTuple

import numpy as np

from poolconv.checking.verdict import Verdict
from poolconv.explaining.cells import Cell
from poolconv.explaining.snapshots import Room, Snapshot, snapshot_of
from poolconv.image.arrays import Array


class Contrast(NamedTuple):
    ours: Snapshot
    theirs: Snapshot
    errors: Snapshot | None  # Theirs less ours, and 0 where they agree. None if the sizes differ.
    worst: Cell | None  # Within what is shown.


def contrast(verdict: Verdict, room: Room) -> Contrast:
    frame, top, ours, theirs, differs = verdict.excerpt
    are_maps = any(step.mixes_channels for step in verdict.steps)
    pair = [_shown(values, room, are_maps) for values in (ours, theirs)]
    if differs is None:
        return Contrast(pair[0], pair[1], None, None)
    with np.errstate(all="ignore"):
        errors = np.where(differs, _as_floats(theirs) - _as_floats(ours), 0)
    worst, spot = None, verdict.comparison.worst if verdict.comparison else None
    if spot and spot.frame == frame and top <= spot.cell.row < top + len(ours):
        worst = spot.cell._replace(row=spot.cell.row - top)
    return Contrast(pair[0], pair[1], _shown(errors, room, are_maps), worst)


def _shown(values: Array, room: Room, are_maps: bool) -> Snapshot:
    is_maps = are_maps or values.shape[2] not in (1, 3)
    white = 255 if values.dtype == np.uint8 and not is_maps else None
    return snapshot_of(values, room)._replace(is_maps=is_maps, white=white)


def _as_floats(values: Array) -> Array:
    floats: Array = np.ma.filled(values.astype(float), np.nan)
    return floats
