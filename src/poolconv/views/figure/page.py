"""A 16:9 slide: a heading, what it shows, and a legend."""

from collections.abc import Mapping, Sequence

from poolconv.views.figure import marks
from poolconv.views.figure.drawing import Box, Drawing, Group, Item, Text
from poolconv.views.figure.lettering import width_of, wrapped

WIDTH, HEIGHT = 1920, 1080
MARGIN = 56
_HEADING, _LEGEND = 124, 100  # The room that each takes.
_HEADING_SIZES = 50, 32


def body(zoom: float = 1) -> Box:
    """A slide that must hold very much is larger by `zoom`, which makes its lettering smaller."""
    return Box(MARGIN, _HEADING, WIDTH * zoom - 2 * MARGIN, HEIGHT * zoom - _HEADING - _LEGEND)


def page(
    heading: str,
    items: Sequence[Item],
    *,
    zoom: float = 1,
    later: Sequence[Item] = (),
    wording: Mapping[str, str] | None = None,
) -> Drawing:
    """The legend also covers the marks that an animation adds `later`."""
    area, (largest, least) = body(zoom), _HEADING_SIZES
    size = int(max(min(largest, area.width / width_of(heading)), least))
    (line,) = wrapped(heading, size, area.width, 1)
    title = Text("heading", (area.centre[0], _HEADING * 0.55), line, size, marks.INK)
    foot = Box(area.left, area.bottom, area.width, _LEGEND - 10)
    legend = marks.legend(Group("marked", [*items, *later]), foot, wording)
    return Drawing(
        round(WIDTH * zoom), round(HEIGHT * zoom), Group("slide", [title, *items, legend])
    )
