"""Drawing one snapshot of a figure: enlarged pixels, a photograph, or a sheet of feature maps."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from poolconv.geometry import Axis
from poolconv.image.arrays import Array
from poolconv.pipeline.snapshots import Snapshot
from poolconv.spelling import number
from poolconv.views.shading import to_rgb

SIDE = 640
MOST_MAPS = 256
INK, FAINT, PAPER = "#1c2330", "#6b7482", "#ffffff"
DROPPED, FOCUS, WINDOW, PADDING = "#e0262d", "#d915d9", "#2b87f0", "#e4e7ec"
_CHANNEL_INKS = ("#ff3b30", "#22b14c", "#2f6bff", INK)  # The last is for alpha.
_LANE, _MOST_LANES, _RULER = 9, 4, 26

Place = tuple[int, int]


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def photograph(snapshot: Snapshot, zoom: float) -> Image.Image:
    image = Image.fromarray(_tinted(to_rgb(snapshot)[0], snapshot.unread, 0.75))
    size = [max(round(side * zoom), 1) for side in (snapshot.shape.width, snapshot.shape.height)]
    enlarged = size[0] >= 2 * image.width
    image = image.resize(
        (size[0], size[1]), Image.Resampling.NEAREST if enlarged else Image.Resampling.LANCZOS
    )
    if snapshot.loss.pixels:  # A dropped edge may be far thinner than a pixel of the figure.
        right, bottom = image.width - 1, image.height - 1
        edges = (
            (0, 0, right, 3),
            (0, 0, 3, bottom),
            (0, bottom - 3, right, bottom),
            (right - 3, 0, right, bottom),
        )
        for dropped, edge in zip(snapshot.loss, edges, strict=False):
            if dropped:
                ImageDraw.Draw(image).rectangle(edge, DROPPED)
    return image


def sheet_columns(channels: int) -> int:
    return math.ceil(math.sqrt(min(channels, MOST_MAPS)))


def contact_sheet(snapshot: Snapshot) -> Image.Image:
    channels = min(snapshot.shape.channels - (snapshot.alpha is not None), MOST_MAPS)
    across = sheet_columns(channels)
    zoom = (SIDE // across - 3) / max(snapshot.samples.shape[:2])
    height, width = (max(int(side * zoom), 1) for side in snapshot.samples.shape[:2])
    sheet = Image.new("RGB", (across * (width + 3), -(-channels // across) * (height + 3)), PAPER)
    unread = snapshot.unread
    for channel in range(channels):
        tile = Image.fromarray(_tinted(to_rgb(snapshot, channel)[0], unread, 0.6))
        row, column = divmod(channel, across)
        tile = tile.resize((width, height), Image.Resampling.NEAREST)
        sheet.paste(tile, (column * (width + 3), row * (height + 3)))
    return sheet


def _tinted(rgb: Array, unread: Array, strength: float) -> Array:
    rgb = rgb.copy()
    rgb[unread] = (1 - strength) * rgb[unread] + strength * np.array((224, 38, 45))
    return rgb


class _Grid(NamedTuple):
    """Where pixels fall on a panel."""

    draw: ImageDraw.ImageDraw
    cell: int
    left: int
    top: int

    def box(self, rows: range, columns: range, inset: int = 0) -> tuple[int, int, int, int]:
        return (
            self.left + columns[0] * self.cell + inset,
            self.top + rows[0] * self.cell + inset,
            self.left + (columns[-1] + 1) * self.cell - inset,
            self.top + (rows[-1] + 1) * self.cell - inset,
        )

    def pixel(self, row: int, column: int, inset: int = 0) -> tuple[int, int, int, int]:
        return self.box(range(row, row + 1), range(column, column + 1), inset)


def axes_of(snapshot: Snapshot) -> tuple[Axis, Axis]:
    if snapshot.layer:
        return snapshot.layer.rows, snapshot.layer.columns
    return Axis(snapshot.shape.height), Axis(snapshot.shape.width)


def enlargement(
    snapshot: Snapshot, cell: int, focus: Place | None, came_from: Place | None
) -> Image.Image:
    """Crisp pixels. `focus` names a window to outline; `came_from`, the pixel that one made."""
    rows, columns = axes_of(snapshot)
    windowed = snapshot.layer is not None and snapshot.layer.step.has_window
    margin = _RULER + 6 + _LANE * max(_lanes(rows), _lanes(columns)) * windowed
    size = [margin + len(axis.extent) * cell + 4 for axis in (columns, rows)]
    image = Image.new("RGB", (size[0], size[1]), PAPER)
    grid = _Grid(
        ImageDraw.Draw(image), cell, margin + columns.before * cell, margin + rows.before * cell
    )
    _pixels(grid, snapshot)
    _rulers(grid, snapshot, rows, columns, windowed)
    if windowed and rows.span <= rows.stride and columns.span <= columns.stride:
        for row, column in np.ndindex(rows.output, columns.output):
            grid.draw.rectangle(
                grid.box(rows.taps(row), columns.taps(column)), outline=WINDOW, width=2
            )
    elif windowed:  # Overlapping outlines would be a tangle: the rulers show them all.
        for row, column in (0, 0), (rows.output - 1, columns.output - 1):
            grid.draw.rectangle(
                grid.box(rows.taps(row), columns.taps(column)), outline=WINDOW, width=4
            )
    if came_from:
        grid.draw.rectangle(grid.pixel(*came_from, -1), outline=FOCUS, width=max(cell // 9, 3))
    if focus:
        box = grid.box(rows.taps(focus[0]), columns.taps(focus[1]), -2)
        grid.draw.rectangle(box, outline=FOCUS, width=max(cell // 9, 3))
    return image


def _pixels(grid: _Grid, snapshot: Snapshot) -> None:
    draw, cell, unread = grid.draw, grid.cell, snapshot.unread
    rgb = _tinted(to_rgb(snapshot)[0], unread, 0.5)
    for row in axes_of(snapshot)[0].extent:
        for column in axes_of(snapshot)[1].extent:
            draw.rectangle(grid.pixel(row, column), PADDING, PAPER)
    for row, column in np.ndindex(unread.shape):
        left, top, right, bottom = box = grid.pixel(row, column)
        colour = rgb[row, column].astype(int)
        draw.rectangle(box, tuple(colour), tuple(colour * 7 // 8 + 12))
        label = (
            f"{snapshot.samples[row, column, 0]:.4g}"
            if snapshot.samples.dtype.kind == "f"
            else None
        )
        label = label or number(snapshot.samples[row, column, 0])
        size = min(cell * 2 // 5, int(1.6 * cell / len(label)))
        numbered = snapshot.shape.channels == 1 and size >= 11
        if unread[row, column]:
            draw.line((left, bottom, right, top), DROPPED, 2)
        if numbered:
            ink = INK if colour.mean() > 140 else PAPER
            draw.text(((left + right) / 2, (top + bottom) / 2), label, ink, font(size), "mm")
        if snapshot.winners is not None:
            _mark_winner(grid, row, column, snapshot.winners[row, column], numbered)


def _mark_winner(grid: _Grid, row: int, column: int, wins: Array, numbered: bool) -> None:
    """A white dot for a win in every channel; else a dot in the colour of each channel won."""
    left, top, right, bottom = grid.pixel(row, column)
    x, y = (left + right) / 2, (top + bottom) / 2
    if wins.all() and numbered:
        grid.draw.ellipse(grid.pixel(row, column, grid.cell // 8), outline="#12b347", width=4)
    elif wins.all():
        grid.draw.circle((x, y), grid.cell / 7, PAPER, INK)
    else:
        for channel in np.flatnonzero(wins):
            centre = x + (channel - (len(wins) - 1) / 2) * grid.cell / 4, y
            grid.draw.circle(centre, grid.cell / 10, _CHANNEL_INKS[channel], PAPER)


def _lanes(axis: Axis) -> int:
    return min(-(-axis.span // axis.stride), _MOST_LANES)


def _rulers(grid: _Grid, snapshot: Snapshot, rows: Axis, columns: Axis, windowed: bool) -> None:
    """Pixel numbers along the top and the left, and a bar for each window."""
    unread = snapshot.unread
    for across, axis, origin in (True, columns, grid.left), (False, rows, grid.top):

        def point(along: float, out: float, across: bool = across) -> tuple[float, float]:
            return (along, out) if across else (out, along)

        edge = (
            grid.top - rows.before * grid.cell if across else grid.left - columns.before * grid.cell
        )
        for index in range(0, axis.length, 1 if grid.cell >= 20 else 4):
            lost = (unread[:, index] if across else unread[index]).all()
            centre = point(origin + (index + 0.5) * grid.cell, edge - _RULER / 2)
            size = 18 if grid.cell > 28 else 14
            grid.draw.text(centre, str(index), DROPPED if lost else FAINT, font(size), "mm")
        for window in range(axis.output * windowed):
            taps, lane = axis.taps(window), window % -(-axis.span // axis.stride)
            if lane < _MOST_LANES:
                out = edge - _RULER - 4 - lane * _LANE
                ends = origin + taps[0] * grid.cell + 3, origin + (taps[-1] + 1) * grid.cell - 3
                grid.draw.line([point(end, out) for end in ends], WINDOW, 4)
