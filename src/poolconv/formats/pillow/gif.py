"""GIF's blocks, and its animations. Each frame is decoded as a plain GIF and laid on the canvas
here, because Pillow clears a frame to a colour from the wrong table, and never to transparency
unless the first frame has some."""

import io
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from poolconv.formats.reader import corrupt
from poolconv.formats.source import Source
from poolconv.image.arrays import UINT8, Array
from poolconv.image.header import Header
from poolconv.image.image import Frame, Image, WholeFrame

_SCREEN = struct.Struct("<6s2H3B")  # Signature, width, height, flags, background, aspect.
_PLACE = struct.Struct("<4HB")  # Left, top, width, height, flags.
_CONTROL = struct.Struct("<BHB")  # Flags, hundredths of a second, transparent index.
_IMAGE, _EXTENSION, _TRAILER, _CONTROL_LABEL = b",", b"!", b";", b"\xf9"
_HAS_COLOURS, _INTERLACED, _HAS_TRANSPARENCY = 0x80, 0x40, 1
_CLEAR, _RESTORE = 2, 3
_DROPPED = {
    b"\xfe": "comments",
    b"\x01": "text metadata",
    b"\xffXMP Data": "XMP",
    b"\xffICCRGBG1": "a colour profile",
}


class _Control(NamedTuple):
    disposal: int = 0
    duration: int = 0
    transparent: int | None = None

    @classmethod
    def unpack(cls, body: bytes) -> "_Control":
        flags, hundredths, index = _CONTROL.unpack_from(body)
        return cls(flags >> 2 & 7, 10 * hundredths, index if flags & _HAS_TRANSPARENCY else None)


class Blocks:
    """Making one walks the file to its trailer."""

    def __init__(self, source: Source) -> None:
        _, *self.screen, flags, self.background, _ = _SCREEN.unpack(source.take(_SCREEN.size))
        self.colours = _read_colours(source, flags)
        self.frames: list[tuple[int, _Control]] = []  # Where each begins.
        self.last_place = [0, 0, *self.screen]
        self.dropped: set[str] = set()
        control = _Control()
        while (kind := source.take(1)) != _TRAILER:
            if kind == _IMAGE:
                self.frames.append((source.tell(), control))
                *self.last_place, flags = _PLACE.unpack(source.take(_PLACE.size))
                _read_colours(source, flags)
                _read_codes(source)
                control = _Control()
            elif kind == _EXTENSION:
                label, body = source.take(1), b"".join(piece[1:] for piece in _pieces(source))
                if label == _CONTROL_LABEL:
                    control = _Control.unpack(body)
                self.dropped |= {n for tag, n in _DROPPED.items() if (label + body).startswith(tag)}

    @property
    def needs_canvas(self) -> bool:
        """Whether it is more than one frame that covers the screen."""
        left, top, width, height = self.last_place
        fits = left + width <= self.screen[0] and top + height <= self.screen[1]
        return len(self.frames) > 1 or (fits and [width, height] != self.screen)


class GifAnimation(Image):
    def __init__(self, header: Header, blocks: Blocks, source: Source) -> None:
        self._blocks, self._source, self.held_rows = blocks, source, header.shape.height
        first, *later = (control for _, control in blocks.frames)
        uncovering = [first, *(control for control in later[:-1] if control.disposal == _CLEAR)]
        alpha = any(control.transparent is not None for control in uncovering)
        shape = header.shape._replace(channels=3 + alpha)
        self.header = header._replace(
            shape=shape, alpha=alpha, palette=None, frames=len(blocks.frames)
        )

    def frames(self, threads: int) -> Iterator[Frame]:
        blocks, source, shape = self._blocks, self._source, self.header.shape
        canvas = np.empty(shape, UINT8)
        for number, (offset, control) in enumerate(blocks.frames):
            source.seek(offset)
            left, top, width, height, flags = _PLACE.unpack(source.take(_PLACE.size))
            region = canvas[top : top + height, left : left + width]
            if region.shape[:2] != (height, width):
                raise corrupt("GIF", "a frame lies outside the picture")
            palette = _palette(_read_colours(source, flags) or blocks.colours)
            indices = _indices(width, height, flags, _read_codes(source))
            blank = _palette(blocks.colours)[blocks.background]
            if control.transparent is not None:
                blank = np.append(palette[control.transparent, :3], np.uint8(0))
            if not number:
                canvas[...] = blank[: shape.channels]
            before = region.copy() if control.disposal == _RESTORE else blank[: shape.channels]
            drawn = True if control.transparent is None else indices != control.transparent
            colours = palette[:, : shape.channels].take(indices, axis=0)
            np.copyto(region, colours, where=np.atleast_3d(drawn))
            yield WholeFrame.of(canvas.copy(), control.duration)
            if control.disposal in (_CLEAR, _RESTORE):
                region[...] = before


def _read_colours(source: Source, flags: int) -> bytes:
    return source.take(3 * (2 << (flags & 7)) if flags & _HAS_COLOURS else 0)


def _pieces(source: Source) -> Iterator[bytes]:
    """Each with the byte that gives its length."""
    while (length := source.take(1))[0]:
        yield length + source.take(length[0])


def _read_codes(source: Source) -> bytes:
    return source.take(1) + b"".join(_pieces(source)) + b"\0"


def _palette(colours: bytes) -> Array:
    """256 opaque colours. Without a table, the indices are greys."""
    palette = np.full((256, 4), 255, UINT8)
    table = np.frombuffer(colours.ljust(3 * 256, b"\0"), UINT8).reshape(256, 3)
    palette[:, :3] = table if colours else np.arange(256)[:, None]
    return palette


def _indices(width: int, height: int, flags: int, codes: bytes) -> Array:
    from PIL.GifImagePlugin import GifImageFile

    screen = _SCREEN.pack(b"GIF89a", width, height, 0, 0, 0)
    place = _PLACE.pack(0, 0, width, height, flags & _INTERLACED)
    return np.asarray(GifImageFile(io.BytesIO(screen + _IMAGE + place + codes + _TRAILER)))
