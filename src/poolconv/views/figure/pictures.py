"""A snapshot within an area: one plane with rulers, or a numbered sheet of its channels."""

import math
from typing import NamedTuple

from poolconv.explaining.snapshots import Snapshot
from poolconv.geometry import Shape
from poolconv.views.figure import marks
from poolconv.views.figure.drawing import Box, Group, Item, Text
from poolconv.views.figure.lettering import width_of
from poolconv.views.figure.planes import LEAST_CELL, MOST_CELLS, Plane, axes_of, draw_plane
from poolconv.views.shading import ColourScale

LARGEST_CELL = 132
RULER = 36
_SIDE = 760  # The most samples that a picture has room for, each way.
_MOST_MAPS = 128
_LEAST_TILE = 44
_TILE_LABELS = 26, 17  # The size of a channel's number: with room, and in a crowd.
_TILE_GAPS = 24, 8
_ROOMY_TILE = 190
_LABEL_GAP = 8


class Depiction(NamedTuple):
    group: Group
    box: Box  # All that it covers.
    planes: list[Plane]  # One, or one for each channel on a sheet.
    first: int = 0  # The channel with which a sheet begins.

    def planes_of(self, channels: range) -> list[Plane]:
        if not self.is_sheet:
            return self.planes
        return [plane for n, plane in enumerate(self.planes, self.first) if n in channels]

    def pixel_marks(self, role: str, row: int, column: int, channel: int = 0) -> list[Item]:
        planes = self.planes_of(range(channel, channel + 1))
        return [p.outline(role, range(row, row + 1), range(column, column + 1)) for p in planes]

    @property
    def is_sheet(self) -> bool:
        return self.group.role == "sheet"


def room_for(shape: Shape) -> tuple[int, int]:
    """The rows and columns of samples worth keeping."""
    across = 1 if shape.channels <= 4 else math.isqrt(min(shape.channels, _MOST_MAPS))
    return _SIDE // across, _SIDE // across


def is_sheet(shown: Snapshot) -> bool:
    return shown.is_maps and shown.shape.channels > 1


def cells_across(shown: Snapshot) -> int | None:
    """Padding included. None unless it is one plane, of few enough pixels to draw each."""
    rows, columns = (len(axis.extent) for axis in axes_of(shown))
    return None if is_sheet(shown) or max(rows, columns) > MOST_CELLS else columns


def cell_for(shown: Snapshot, area: Box) -> int:
    """The largest cell with which it fits, padding included. 0 if it has too many pixels."""
    rows, columns = (len(axis.extent) for axis in axes_of(shown))
    cell = int(min(area.height / rows, area.width / columns, LARGEST_CELL))
    return cell if max(rows, columns) <= MOST_CELLS and cell >= LEAST_CELL else 0


def zoom_for(shown: Snapshot, area: Box) -> float:
    """Return the largest size of a pixel with which it fits."""
    if is_sheet(shown):
        return _arrangement(shown, area).zoom
    height, width, _ = shown.shape
    return cell_for(shown, _within_rulers(area)) or min(area.width / width, area.height / height)


def _within_rulers(area: Box) -> Box:
    return Box(area.left + RULER, area.top + RULER, area.width - RULER, area.height - RULER)


def draw_picture(
    shown: Snapshot, scale: ColourScale, area: Box, zoom: float, focus: int
) -> Depiction:
    """In the middle of the area, with pixels no larger than `zoom`. A sheet includes `focus`."""
    zoom = min(zoom, zoom_for(shown, area))
    if is_sheet(shown):
        return _sheet(shown, scale, area, zoom, focus)
    has_cells = zoom >= LEAST_CELL and bool(cell_for(shown, _within_rulers(area)))
    plane, box = _placed(shown, _within_rulers(area) if has_cells else area, zoom, has_cells)
    group, plane = draw_plane(shown, slice(0, shown.colours), scale, plane)
    if not has_cells:
        return Depiction(Group("single", [group]), box, [plane])
    ruled = Box(box.left - RULER, box.top - RULER, box.width + RULER, box.height + RULER)
    return Depiction(Group("single", [group, *_rulers(shown, plane, box)]), ruled, [plane])


def _placed(shown: Snapshot, area: Box, zoom: float, has_cells: bool) -> tuple[Plane, Box]:
    """The plane, and what it covers with its padding."""
    height, width, _ = shown.shape
    if not has_cells:
        box = _whole(Box.around(area.centre, max(width * zoom, 2), max(height * zoom, 2)))
        return Plane(box, zoom, has_cells=False), box
    (rows, columns), cell = axes_of(shown), int(zoom)
    padded = _whole(Box.around(area.centre, len(columns.extent) * cell, len(rows.extent) * cell))
    left, top = padded.left + columns.before * cell, padded.top + rows.before * cell
    return Plane(Box(left, top, width * cell, height * cell), cell, has_cells=True), padded


def _whole(box: Box) -> Box:
    return Box(*map(round, box))


def _rulers(shown: Snapshot, plane: Plane, padded: Box) -> list[Item]:
    size = int(min(max(plane.cell * 0.45, 17), 24))
    every = math.ceil(1.5 * size / plane.cell)
    above, beside = padded.top - RULER / 2, padded.left - RULER / 4
    return [
        *(
            Text("column", (plane.pixel(0, n).centre[0], above), str(n), size, marks.FAINT)
            for n in range(0, shown.shape.width, every)
        ),
        *(
            Text("row", (beside, plane.pixel(n, 0).centre[1]), str(n), size, marks.FAINT, "end")
            for n in range(0, shown.shape.height, every)
        ),
    ]


class _Arrangement(NamedTuple):
    """Of the channels on a sheet."""

    zoom: float
    across: int
    channels: int
    label: int  # The size of each one's number,
    gap: int  # and the room between them.


def _arrangement(shown: Snapshot, area: Box) -> _Arrangement:
    """As many channels as can still be made out."""
    count = min(shown.shape.channels, _MOST_MAPS)
    is_crowded = area.width * area.height / count < _ROOMY_TILE**2
    label, gap = _TILE_LABELS[is_crowded], _TILE_GAPS[is_crowded]
    height, width = (len(axis.extent) for axis in axes_of(shown))

    def zoom(across: int) -> float:
        tall = area.height / -(-count // across) - label - _LABEL_GAP - gap
        return min((area.width / across - gap) / width, tall / height, LARGEST_CELL)

    def best() -> int:
        return max(range(1, min(count, int(area.width // _LEAST_TILE) or 1) + 1), key=zoom)

    # If some must go, the rest may as well be plain to see.
    if zoom(best()) * max(height, width) < _LEAST_TILE:
        while count > 1 and zoom(best()) * max(height, width) < 2 * _LEAST_TILE:
            count -= 1
    return _Arrangement(zoom(best()), best(), count, label, gap)


def _sheet(shown: Snapshot, scale: ColourScale, area: Box, zoom: float, focus: int) -> Depiction:
    _, across, count, size, gap = _arrangement(shown, area)
    first, label = min(focus // count * count, shown.shape.channels - count), size + _LABEL_GAP
    height, width = (len(axis.extent) * zoom for axis in axes_of(shown))
    pitch = max(width + gap, _LEAST_TILE), height + label + gap
    box = Box.around(area.centre, across * pitch[0], -(-count // across) * pitch[1])
    items: list[Item] = []
    planes = []
    for channel in range(first, first + count):
        row, column = divmod(channel - first, across)
        left, top = box.left + column * pitch[0] + gap / 2, box.top + row * pitch[1]
        room = Box(left, top + label, width, height)
        plane, covered = _placed(shown, room, zoom, bool(cell_for(shown, room.inset(-0.01))))
        group, plane = draw_plane(shown, slice(channel, channel + 1), scale, plane)
        name = f"channel {channel}" if width_of("channel 00", size) < pitch[0] else str(channel)
        at = covered.left, covered.top - label / 2
        name = "alpha" if channel == shown.colours else name
        items += Text("channel", at, name, size, marks.FAINT, "start"), group
        planes.append(plane)
    return Depiction(Group("sheet", items), box, planes, first)
