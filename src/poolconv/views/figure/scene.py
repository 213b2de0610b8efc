"""Two images side by side, with room between them for the arithmetic that joins them."""

from collections.abc import Sequence
from typing import NamedTuple

from poolconv.explaining.snapshots import Snapshot
from poolconv.explaining.walkthrough import Example
from poolconv.planning import Layer
from poolconv.views import phrases
from poolconv.views.figure import marks, page, pictures
from poolconv.views.figure.drawing import Box, Item
from poolconv.views.figure.panels import Panel, Sizes, draw_panels
from poolconv.views.figure.pictures import Depiction
from poolconv.views.figure.working import draw_working
from poolconv.views.shading import ColourScale

_WORKING_WIDTH, _GAP, _LEAST_PANEL = 590, 36, 380
_ARROW = 140


class Scene(NamedTuple):
    items: list[Item]
    before: Depiction
    after: Depiction
    middle: Box
    is_rgb: bool
    scale: ColourScale  # Of the image before.

    def showing(self, layer: Layer, example: Example) -> list[Item]:
        """A window, its arithmetic and its result."""
        items = [
            *window_marks(self.before, layer, example),
            *self.after.pixel_marks("result", example.row, example.column),
        ]
        if example.calculations:
            working = draw_working(
                example.calculations, self.middle, self.scale, is_rgb=self.is_rgb
            )
            return [*items, working]
        x, y = self.middle.centre
        return [*items, marks.arrow((x - _ARROW / 2, y), _ARROW)]


def set_scene(
    titles: Sequence[str],
    pair: Sequence[Snapshot],
    scales: Sequence[ColourScale],
    focus: Sequence[int] = (0, 0),
) -> Scene:
    area = page.body()
    room = area.width - _WORKING_WIDTH - 2 * _GAP
    first, second = map(pictures.cells_across, pair)
    if first and second:
        left = pictures.RULER + (room - 2 * pictures.RULER) * first / (first + second)
    else:  # A sheet needs more than a single picture.
        first, second = (2 if pictures.is_sheet(shown) else 1 for shown in pair)
        if first == second == 2 and pair[0].shape.pixels > 2 * pair[1].shape.pixels:
            first = 3
        left = room * first / (first + second)
    left = min(max(left, _LEAST_PANEL), room - _LEAST_PANEL)
    middle = area._replace(left=area.left + left + _GAP, width=_WORKING_WIDTH)
    boxes = area._replace(width=left), area._replace(left=middle.right + _GAP, width=room - left)
    panels = list(map(Panel, titles, pair, scales, boxes, focus))
    items, (before, after) = draw_panels([panels], Sizes())
    return Scene(items, before, after, middle, pair[1].is_rgb, scales[0])


def size_note(layer: Layer) -> str:
    return phrases.output_size(layer) if layer.step.has_window else ""


def wording_for(layer: Layer, shown: int | None = None) -> dict[str, str]:
    """For the legend. `shown` counts the windows of an animation."""
    wording = overhang_wording([layer])
    if not layer.step.has_window:
        wording["window"] = "a value, and its result"
    elif shown and shown < (windows := layer.output.pixels):
        wording["window"] = wording["tap"] = f"one of {windows} windows; {shown} are shown"
    return wording


def overhang_wording(layers: Sequence[Layer]) -> dict[str, str]:
    """The overhang of `ceil` is drawn as padding is, but is none."""
    return {} if any(any(layer.padding) for layer in layers) else {"padding": "past the edge"}


def window_marks(picture: Depiction, layer: Layer, example: Example) -> list[Item]:
    """On each channel that the example reads."""
    rows, columns = layer.rows.taps(example.row), layer.columns.taps(example.column)
    inputs = range(1)
    if example.calculations:  # These know where a flip has taken the pixel from.
        first = example.calculations[0]
        rows, columns, inputs = first.window.rows, first.window.columns, first.inputs
    elif not layer.step.has_window:
        return []
    return [item for plane in picture.planes_of(inputs) for item in plane.window(rows, columns)]
