"""Where the values that differ lie: in which frames, channels, rows, columns and sides."""

from itertools import groupby
from typing import Any

import numpy as np

from poolconv.geometry import Sides
from poolconv.image.arrays import Array, cut
from poolconv.planning import Plan


class Spread:
    def __init__(self) -> None:
        self.places = {axis: set[int]() for axis in ("frames", "channels", "rows", "columns")}
        self._zones: set[tuple[int, int]] = set()  # Of three by three; (1, 1) is the interior.

    def add(self, frame: int, top: int, differs: Array, plan: Plan) -> None:
        """Take in a band of one frame, which begins at that row."""
        pixels: Array = differs.max(axis=2)
        self.places["frames"].add(frame)
        self.places["channels"].update(np.flatnonzero(differs.any(axis=(0, 1))).tolist())
        self.places["rows"].update((np.flatnonzero(pixels.any(axis=1)) + top).tolist())
        self.places["columns"].update(np.flatnonzero(pixels.any(axis=0)).tolist())
        down, across = _interior(plan)
        if not (down and across):
            self._zones.add((1, 1))
        strips = np.split(pixels, [max(edge - top, 0) for edge in (down.start, down.stop)])
        for row, strip in enumerate(strips):
            parts = strip[:, : across.start], strip[:, cut(across)], strip[:, across.stop :]
            self._zones |= {(row, column) for column, part in enumerate(parts) if part.any()}

    @property
    def sides(self) -> list[str]:
        """The sides along which they all lie, where padding could matter. There may be none."""
        if (1, 1) in self._zones:
            return []
        middles = dict(zip(Sides._fields, [(0, 1), (1, 0), (2, 1), (1, 2)], strict=True))
        found = {side for side, zone in middles.items() if zone in self._zones}
        for row, column in self._zones - set(middles.values()):
            both = {"bottom" if row else "top", "right" if column else "left"}
            found |= both if found.isdisjoint(both) else set()
        return [side for side in Sides._fields if side in found]

    def runs(self, axis: str) -> list[tuple[int, int]]:
        """Return the first and the last of each run of neighbours along an axis."""
        numbered = enumerate(sorted(self.places[axis]))
        runs = (list(run) for _, run in groupby(numbered, lambda pair: pair[1] - pair[0]))
        return [(run[0][1], run[-1][1]) for run in runs]

    def as_json(self) -> dict[str, Any]:
        return {axis: list(map(list, self.runs(axis))) for axis in self.places} | {
            "sides": self.sides
        }


def _interior(plan: Plan) -> list[range]:
    """The rows and columns that lie more than half a receptive field from the edges."""
    if not plan.layers:
        return [range(0), range(0)]
    last = plan.layers[-1]
    pairs = zip(last.receptive_field, last.total_stride, strict=True)
    margins = [-(-(field // 2) // stride) for field, stride in pairs]
    margins = margins[::-1] if plan.transposes else margins
    return [range(m, max(side - m, m)) for m, side in zip(margins, plan.output, strict=False)]
