"""A finished figure, and its files."""

import io
import os
from collections.abc import Callable, Iterable, Sequence

from poolconv.errors import context
from poolconv.explaining.walkthrough import Walkthrough
from poolconv.output.paths import check_figure, figure_format
from poolconv.runtime.files import Destination
from poolconv.views.figure.animation import moments
from poolconv.views.figure.drawing import Drawing, Group, Moment, Text
from poolconv.views.figure.pixels import write_gif, write_png
from poolconv.views.figure.slides import steps_slide

_LAST_MILLISECONDS = 5000


class Figure:
    """A slide. `drawing` is what it says, and `moments` what its animation does."""

    def __init__(
        self,
        drawing: Drawing,
        opening: Callable[[], Iterable[Moment]] = tuple,
        inputs: Sequence[str] = (),
    ) -> None:
        """`opening` gives the frames before the drawing. No file among `inputs` is replaced."""
        self.drawing, self._opening, self._inputs = drawing, opening, inputs

    @property
    def moments(self) -> list[Moment]:
        return [*self._opening(), Moment(self.drawing, Group("moment", []), _LAST_MILLISECONDS)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a PNG, an SVG or an animated GIF, by the name's ending."""
        path = os.fspath(path)
        check_figure(path, self._inputs)
        with context(f"cannot write {path}"), Destination(path).open() as stream:
            match figure_format(path):
                case "png":
                    write_png(self.drawing, stream)
                case "gif":
                    write_gif(self.moments, stream)
                case "svg":
                    from poolconv.views.figure.svg import write_svg

                    write_svg(self.drawing, stream)

    def __repr__(self) -> str:
        (heading,) = self.drawing.content.find("heading")
        assert isinstance(heading, Text)
        return f"<Figure: {heading.text}>"

    def _repr_png_(self) -> bytes:
        write_png(self.drawing, png := io.BytesIO())
        return png.getvalue()


def steps_figure(walkthrough: Walkthrough, inputs: Sequence[str] = ()) -> Figure:
    return Figure(steps_slide(walkthrough), lambda: moments(walkthrough), inputs)
