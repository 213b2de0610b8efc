"""A 16:9 slide: a heading, perhaps a note, what it shows, and a legend."""

from collections.abc import Mapping, Sequence

from poolconv.views.figure import marks
from poolconv.views.figure.drawing import Box, Drawing, Group, Item, Text
from poolconv.views.figure.lettering import width_of, wrapped

WIDTH, HEIGHT = 1920, 1080
MARGIN = 56
_HEADING, _LEGEND = 156, 92  # The room that each takes.
_HEADING_SIZES, _NOTE_SIZES = (52, 32), (34, 24)


def body(zoom: float = 1) -> Box:
    """A slide that must hold very much is larger by `zoom`, which makes its lettering smaller."""
    return Box(MARGIN, _HEADING, WIDTH * zoom - 2 * MARGIN, HEIGHT * zoom - _HEADING - _LEGEND)


def page(
    heading: str,
    items: Sequence[Item],
    *,
    note: str = "",
    zoom: float = 1,
    later: Sequence[Item] = (),
    wording: Mapping[str, str] | None = None,
) -> Drawing:
    """The `note` goes under the heading. The legend also covers marks that are added `later`."""
    area = body(zoom)

    def line(role: str, text: str, y: float, sizes: tuple[int, int], ink: str) -> Text:
        size = int(max(min(sizes[0], area.width / width_of(text)), sizes[1]))
        return Text(role, (area.centre[0], y), wrapped(text, size, area.width, 1)[0], size, ink)

    titles = [line("heading", heading, 56 if note else 84, _HEADING_SIZES, marks.INK)]
    titles += [line("note", note, 116, _NOTE_SIZES, marks.FAINT)] if note else []
    foot = Box(area.left, area.bottom, area.width, _LEGEND - 10)
    legend = marks.legend(Group("marked", [*items, *later]), foot, wording)
    return Drawing(
        round(WIDTH * zoom), round(HEIGHT * zoom), Group("slide", [*titles, *items, legend])
    )
