"""Reading PNG: one picture, several end to end, or an animation."""

import re
from collections.abc import Sequence

from poolconv.formats.end_to_end import EndToEndReader, Picture
from poolconv.formats.gaps import pass_gap
from poolconv.formats.png.chunks import SIGNATURE
from poolconv.formats.png.picture import PngPicture
from poolconv.formats.reader import unsupported
from poolconv.image.frames import Series


class PngReader(EndToEndReader):
    def read_headers(self) -> Sequence[Series]:
        first = self._picture()
        if first.is_animated:
            from poolconv.formats.png.animation import Animation

            return [Animation(first, self)]
        return self.series_from(first)

    def read_picture(self) -> Picture:
        if (picture := self._picture()).is_animated:
            raise unsupported("animated PNG after another picture", "pass it on its own")
        return picture

    def _picture(self) -> PngPicture:
        return PngPicture(self.source, self.dropped, is_map=self.side_files.describe_a_map)

    def has_another(self) -> bool:
        return bool(pass_gap(self, SIGNATURE, re.escape(SIGNATURE)))
