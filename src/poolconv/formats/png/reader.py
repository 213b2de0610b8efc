"""Reading PNG, still or animated. An animation's frames are decoded as plain PNGs and laid on the
canvas here, because Pillow and imagecodecs thin out the alpha of a frame that is blended."""

import re
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from poolconv.formats.end_to_end import EndToEndReader, Picture, pass_gap
from poolconv.formats.png.chunks import FRAME, SIGNATURE
from poolconv.formats.png.picture import PngPicture
from poolconv.formats.reader import corrupt, unsupported
from poolconv.image.arrays import Array
from poolconv.image.image import Frame, Image, WholeFrame

_CLEAR, _RESTORE = 1, 2


class PngReader(EndToEndReader):
    def read_headers(self) -> Sequence[Image]:
        first = self._picture()
        if first.is_animated:
            return [PngAnimation(first, self)]
        return self.images_from(first)

    def read_picture(self) -> Picture:
        if (picture := self._picture()).is_animated:
            raise unsupported("animated PNG after another picture", "pass it on its own")
        return picture

    def _picture(self) -> PngPicture:
        return PngPicture(self.source, self.dropped, is_map=self.side_files.describe_a_map)

    def has_another(self) -> bool:
        return bool(pass_gap(self, SIGNATURE, re.escape(SIGNATURE)))


class PngAnimation(Image):
    def __init__(self, first: PngPicture, reader: EndToEndReader) -> None:
        self._first, self._reader, self._source = first, reader, reader.source
        count, plays = struct.unpack(">II", first.bodies[b"acTL"])
        if not self._source.is_pipe:
            first.skip()
        header = first.header._replace(frames=count, plays=plays)
        if (palette := header.palette) is not None:  # Frames blend as colours.
            header = header.with_colours()
        self.header, self._palette, self.held_rows = header, palette, header.shape.height

    def frames(self, threads: int) -> Iterator[Frame]:
        picture, header = self._first, self.header
        if not self._source.is_pipe:
            self._source.seek(0)
            picture = PngPicture(self._source, self._reader.dropped, is_map=picture.is_map)
        canvas, count = np.zeros(header.shape, header.dtype), 0
        for control in picture.frame_controls():
            if (count := count + 1) > header.frame_count:
                break
            _, width, height, left, top, delay, unit, dispose, blend = FRAME.unpack(control)
            region = canvas[top : top + height, left : left + width]
            if region.shape[:2] != (height, width):
                raise corrupt("PNG", f"frame {count - 1} lies outside the picture")
            scanlines = picture.scanlines._replace(height=height, width=width)
            samples = np.concatenate(list(picture.decode(scanlines, threads)))
            if self._palette is not None:
                samples = self._palette[samples[:, :, 0]]
            before = region.copy() if dispose == _RESTORE else 0
            region[...] = (
                _over(samples, region, header.white) if blend and header.alpha else samples
            )
            yield WholeFrame.of(canvas.copy(), 1000 * delay / (unit or 100))
            if dispose in (_CLEAR, _RESTORE):
                region[...] = before
        if count != header.frames:
            raise corrupt("PNG", f"it does not have the {header.frames} frames that it promises")
        if self._reader.has_another():
            raise unsupported("animated PNG before another picture", "pass it on its own")


def _over(front: Array, back: Array, opaque: float) -> Array:
    near = front[:, :, -1:] / opaque
    far = back[:, :, -1:] / opaque * (1 - near)
    cover = near + far
    colours = (front[:, :, :-1] * near + back[:, :, :-1] * far) / np.where(cover > 0, cover, 1)
    blended: Array = np.rint(np.concatenate([colours, cover * opaque], axis=2))
    return blended
