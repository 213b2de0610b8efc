"""Reading JPEG. simplejpeg decodes straight into an array and, unlike Pillow, notices damage."""

import io
import struct
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import simplejpeg

from poolconv.formats import exif
from poolconv.formats.end_to_end import EndToEndReader, Picture
from poolconv.formats.jpeg.segments import (
    COLOUR_SPACES,
    EXIF,
    FRAMES,
    ICC,
    ICC_TAG,
    JFIF,
    START,
    Splitter,
)
from poolconv.formats.reader import corrupt, unsupported
from poolconv.formats.source import Source
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8, Array
from poolconv.image.frames import Frame, Series, WholeFrame
from poolconv.image.header import Header, Resolution

_DCT_FRAMES = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)
_FIRST_ARITHMETIC_FRAME = 0xC9
_PIXELS_IN_A_BYTE = 512  # With Huffman codes, a block of 64 takes a bit at least.
_USUAL_SAMPLING = (0x11, 0x21, 0x22, 0x12, 0x41)
_MPF_PICTURES = 0xB001
_XMP_EXTRAS = (b"Container:Directory", b"hdrgm:", b"GCamera:MicroVideo", b"GCamera:MotionPhoto")
_READ_BYTES = 128 << 10


class JpegReader(EndToEndReader):
    _last: "_Picture"

    def read_headers(self) -> Sequence[Series]:
        all_series = super().read_headers()
        if all(series.header.shape.channels != 4 for series in all_series):
            return all_series
        from poolconv.formats.colour_spaces import as_rgb

        return [as_rgb(s, "CMYK") if s.header.shape.channels == 4 else s for s in all_series]

    def read_picture(self) -> Picture:
        self._last = _Picture(self.source)
        return self._last

    def has_another(self) -> bool:
        """A picture's own extras, such as a gain map or a motion photo's video, are passed over."""
        extras = self._last.extras
        while extras and self.source.peek(len(START)) == START:
            _Picture(self.source).skip()
            extras -= 1
        return self.source.peek(len(START) + 1) == START + b"\xff"


class _Picture(Picture):
    seekable = keeps_its_bytes = True

    def __init__(self, source: Source) -> None:
        self._source, self._splitter = source, Splitter(lambda: source.some(_READ_BYTES))
        self._segments = self._splitter.header()
        marker, frame = next(((m, body) for m, body in self._segments if m in FRAMES), (0, b""))
        precision, height, width, channels = struct.unpack_from(">BHHB", frame)
        if precision != 8 or marker not in _DCT_FRAMES or channels not in COLOUR_SPACES:
            raise unsupported(f"kind of JPEG: lossless, or {channels} channels of {precision} bits")
        self._is_huffman, self._sampling = marker < _FIRST_ARITHMETIC_FRAME, list(frame[7::3])
        exif_block = next(iter(self._tagged(EXIF, b"Exif\0\0")), None)
        self.held_rows = height
        self.header = Header(
            "jpeg",
            Shape(height, width, channels),
            UINT8,
            icc=b"".join(piece[2:] for piece in sorted(self._tagged(ICC, ICC_TAG))) or None,
            resolution=_resolution(self._tagged(JFIF, b"JFIF\0")) or exif.resolution(exif_block),
        )
        if self._tagged(ICC, b"MPF\0"):
            self.header = self.header.noting("the main picture of a multi-picture JPEG was read")
        self.header = self.header.oriented(exif.orientation(exif_block))

    def _tagged(self, marker: int, tag: bytes) -> list[bytes]:
        bodies = (body for m, body in self._segments if m == marker and body.startswith(tag))
        return [body[len(tag) :] for body in bodies]

    @property
    def extras(self) -> int:
        """How many of the pictures that follow are this one's own."""
        if index := self._tagged(ICC, b"MPF\0"):
            return int(exif.numbers(index[0]).get(_MPF_PICTURES, 1)) - 1
        xmp = b"".join(self._tagged(EXIF, b"http://ns.adobe.com/"))
        listed = xmp.count(b"image/jpeg") - 1
        return max(listed, 1) if any(mark in xmp for mark in _XMP_EXTRAS) else 0

    def skip(self) -> None:
        """Takes in the whole picture. If its end is lost, the decoder will say what else is."""
        splitter, shape = self._splitter, self.header.shape
        with suppress(EOFError):
            self._source.put_back(splitter.finish())
        if shape.pixels > _PIXELS_IN_A_BYTE * len(splitter.data) and self._is_huffman:
            raise corrupt("JPEG", f"far too little data for {shape.width}x{shape.height} pixels")

    def frame(self, threads: int) -> Frame:
        if not self._splitter.is_finished:
            self.skip()
        return WholeFrame(self._decode)

    def _decode(self) -> Array:
        channels, (luma, *others) = self.header.shape.channels, self._sampling
        is_usual = luma in _USUAL_SAMPLING and others == [0x11, 0x11, luma][: channels - 1]
        if channels > 1 and not is_usual:  # simplejpeg knows only the usual ways to subsample.
            from PIL.JpegImagePlugin import JpegImageFile

            return np.asarray(JpegImageFile(io.BytesIO(self._splitter.data)))
        samples: Array = simplejpeg.decode_jpeg(
            self._splitter.data, COLOUR_SPACES[channels], strict=True
        )
        return ~samples if channels == 4 else samples  # JPEG stores ink inverted.


def _resolution(jfif: list[bytes]) -> Resolution | None:
    unit, x, y = struct.unpack_from(">2xBHH", jfif[0]) if jfif else (0, 0, 0)
    if unit in (1, 2) and x and y:
        return Resolution(x, y, "inch" if unit == 1 else "cm")
    return None
