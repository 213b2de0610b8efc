"""One picture or channel on the page: as cells with their numbers if there is room, else whole."""

from typing import NamedTuple

import numpy as np

from poolconv.explaining.snapshots import Snapshot
from poolconv.geometry import Axis
from poolconv.image.arrays import Array
from poolconv.views.figure import marks
from poolconv.views.figure.drawing import Box, Group, Item, Raster, Rect, Text
from poolconv.views.figure.lettering import LEAST_SIZE, spelled_to_fit, width_of
from poolconv.views.shading import ColourScale, colour, coverage

MOST_CELLS = 40  # A side, padding included.
LEAST_CELL = 12
NUMBER_SHARE = 0.66  # Of a cell's width. The rest is for the marks around it.
_EDGE = 10
_LEAST_FOCUS = 18


class Plane(NamedTuple):
    """Where an image's pixels fall."""

    box: Box  # Without the padding.
    cell: float
    has_cells: bool
    has_numbers: bool = False

    def span(self, rows: range, columns: range) -> Box:
        left, top = self.box.left + columns[0] * self.cell, self.box.top + rows[0] * self.cell
        width, height = columns[-1] - columns[0] + 1, rows[-1] - rows[0] + 1
        return Box(left, top, width * self.cell, height * self.cell)

    def pixel(self, row: int, column: int) -> Box:
        return self.span(range(row, row + 1), range(column, column + 1))

    def outline(self, role: str, rows: range, columns: range) -> Group:
        if self.has_cells:
            return marks.outline(role, self.span(rows, columns), min(max(self.cell / 9, 3.5), 7))
        return marks.outline(role, self.span(rows, columns).at_least(_LEAST_FOCUS), 4)

    def window(self, rows: range, columns: range) -> list[Item]:
        """A dilated one has each tap marked."""
        is_dilated = any(taps.step > 1 and len(taps) > 1 for taps in (rows, columns))
        if not (is_dilated and self.has_cells):
            return [self.outline("window", rows, columns)]
        taps = [(range(r, r + 1), range(c, c + 1)) for r in rows for c in columns]
        reach = marks.outline("reach", self.span(rows, columns), 2, dash=6)
        return [reach, *(self.outline("tap", *tap) for tap in taps)]

    def winner(self, row: int, column: int, *, in_all_channels: bool) -> Item:
        cell = self.pixel(row, column)
        if self.has_numbers:
            return marks.ring(cell)
        return marks.dot(cell, in_all_channels=in_all_channels)


def axes_of(shown: Snapshot) -> tuple[Axis, Axis]:
    if shown.layer:
        return shown.layer.rows, shown.layer.columns
    return Axis(shown.shape.height), Axis(shown.shape.width)


def ink_on(rgb: Array) -> str:
    return marks.INK if rgb @ (0.3, 0.6, 0.1) > 120 else marks.PAPER


def draw_plane(
    shown: Snapshot, channels: slice, scale: ColourScale, plane: Plane
) -> tuple[Group, Plane]:
    """Returns the plane too, which now knows whether it has numbers."""
    values = shown.samples[:, :, channels]
    is_alpha = channels.start == shown.colours
    shades = (ColourScale(0, shown.alpha or 1) if is_alpha else scale).shades(values)
    missing = np.zeros((len(values), values.shape[1]), bool)
    if shown.missing is not None:
        missing = np.asarray(shown.missing[:, :, channels].any(axis=2))
    patterns = {
        "transparent": np.zeros(missing.shape) if is_alpha else 1 - coverage(shown),
        "nan": np.isnan(values).any(axis=2) & ~missing,
        "missing": missing,
        "dropped": shown.unread if plane.has_cells else shown.unread_edges,
    }
    over = [item for role, at in patterns.items() for item in marks.patterned(role, plane.box, at)]
    if not plane.has_cells:
        frame = Rect("frame", plane.box, stroke=marks.RULE)
        picture = Raster("picture", plane.box, shades)
        return Group("plane", [picture, *over, frame, *_edges(shown, plane.box)]), plane

    labels, size = np.full(missing.shape, "", object), 0
    if values.shape[2] == 1 and plane.cell >= 2 * LEAST_SIZE:
        spelled, size = spelled_to_fit(values.ravel().tolist(), plane.cell, NUMBER_SHARE)
        labels = np.where(missing, "--", np.reshape(spelled, missing.shape))
    plane = plane._replace(has_numbers=size >= LEAST_SIZE)
    items = [*_cells(shades, plane), *over, *_tiling(shown, plane)]
    items += _padding(shown, shades, labels if plane.has_numbers else None, size, plane)
    if shown.winners is not None and not is_alpha:
        wins = shown.winners[:, :, channels]
        for row, column in np.argwhere(wins.any(axis=2)).tolist():
            items.append(plane.winner(row, column, in_all_channels=wins[row, column].all()))
    is_patterned = np.any(list(patterns.values()), axis=0)
    for row, column in np.ndindex(missing.shape) if plane.has_numbers else ():
        centre, label = plane.pixel(row, column).centre, str(labels[row, column])
        ink = ink_on(shades[row, column])
        if is_patterned[row, column]:
            plate = Box.around(centre, width_of(label, size) + size / 2, size * 1.1)
            items.append(Rect("plate", plate, marks.PAPER, radius=size / 4))
            ink = marks.INK
        items.append(Text("number", centre, label, size, ink))
    return Group("plane", items), plane


def _cells(shades: Array, plane: Plane) -> list[Item]:
    """Each is ruled in a shade near its own, so that the rules do not drown a picture."""
    rules = (shades * 0.8 + 25).astype(np.uint8)
    return [
        Rect("cell", plane.pixel(*place), colour(shades[place]), colour(rules[place]))
        for place in np.ndindex(shades.shape[0], shades.shape[1])
    ]


def _tiling(shown: Snapshot, plane: Plane) -> list[Item]:
    """Every window, if they do not overlap."""
    rows, columns = axes = axes_of(shown)
    if rows.size == columns.size == 1 or any(axis.span > axis.stride for axis in axes):
        return []
    return [
        Rect("tiling", plane.span(rows.taps(row), columns.taps(column)), None, marks.INK, 2)
        for row, column in np.ndindex(rows.output, columns.output)
    ]


def _padding(
    shown: Snapshot, shades: Array, labels: Array | None, size: int, plane: Plane
) -> list[Item]:
    """With the values that stand there. A pool's padding has none."""
    rows, columns = axes_of(shown)
    has_values = bool(shown.layer and shown.layer.step.pad_mode)
    items: list[Item] = []
    for row in rows.extent:
        for column in columns.extent:
            if 0 <= row < rows.length and 0 <= column < columns.length:
                continue
            cell, down, across = plane.pixel(row, column), rows.source(row), columns.source(column)
            items.append(marks.padding(cell))
            if down is None or across is None:
                zero_size = size if labels is not None else int(plane.cell / 2)
                if has_values and zero_size >= LEAST_SIZE:
                    items.append(Text("padding-value", cell.centre, "0", zero_size, marks.FAINT))
            elif labels is None:
                swatch = cell.inset(plane.cell / 4)
                items.append(Rect("padding-value", swatch, colour(shades[down, across])))
            else:
                label = str(labels[down, across])
                items.append(Text("padding-value", cell.centre, label, size, marks.FAINT))
    return items


def _edges(shown: Snapshot, box: Box) -> list[Item]:
    """A dropped edge may be far thinner than a line, so a strip along it points it out."""
    thickness = min(_EDGE, box.width / 12, box.height / 12) if shown.is_maps else _EDGE
    strips = (
        Box(box.left, box.top - thickness, box.width, thickness),
        Box(box.left - thickness, box.top, thickness, box.height),
        Box(box.left, box.bottom, box.width, thickness),
        Box(box.right, box.top, thickness, box.height),
    )
    sides = zip(shown.loss, strips, strict=False)
    return [item for lost, strip in sides if lost for item in marks.filled("dropped", strip)]
