"""Writing JPEG. Bands are encoded apart, on threads, and joined by restart markers. No pixel
differs from those of a picture encoded in one piece."""

import struct
from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from imagecodecs import jpeg8_encode

from poolconv.formats.jpeg import segments
from poolconv.formats.jpeg.segments import Segment, Splitter
from poolconv.formats.registry import Format
from poolconv.formats.writer import Writer
from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.image.image import Image
from poolconv.options import Options

DEFAULT_QUALITY = 95
_LEAST_UNSAMPLED_QUALITY = 90
_BAND_PIXELS = 1 << 19
_TALLEST_BLOCK = 16
_ICC_PIECE_BYTES = 65519


class JpegWriter(Writer):
    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        return header.noting(f"JPEG at quality {options.quality or DEFAULT_QUALITY} is lossy")

    def write_image(self, image: Image) -> None:
        header, quality = image.header, self.options.quality or DEFAULT_QUALITY
        height, width, channels = header.shape
        sampling = "444" if quality >= _LEAST_UNSAMPLED_QUALITY else "420"
        encoder = _encoder(quality, channels, "444" if channels == 1 else sampling)
        rows = max(_BAND_PIXELS // (_TALLEST_BLOCK * width), 1) * _TALLEST_BLOCK
        interval = rows // encoder.block * -(-width // encoder.block) if rows < height else 0
        parts = (*_metadata(header), *encoder.header(height, width, interval))
        start = b"".join([segments.START, *(part.pack() for part in parts)])
        for _, bands in image.bands(encoder.coded, self.threads, rows):
            for number, coded in enumerate(bands):
                self.stream.write(segments.restart(number - 1) if number else start)
                self.stream.write(coded)
            self.stream.write(segments.END)
            self.stream.flush()


class _Encoder:
    """Its tables depend on these settings alone, so every band begins with the same."""

    def __init__(self, quality: int, channels: int, sampling: str) -> None:
        self._encode = partial(jpeg8_encode, level=quality, subsampling=sampling, optimize=False)
        self.block = 16 if sampling == "420" else 8
        pixel = np.zeros((1, 1, channels), np.uint8)
        sample = Splitter.of(bytes(self._encode(pixel)))
        _, *self._tables, self._scan = sample.header()
        self._header_bytes = sample.at

    def header(self, height: int, width: int, interval: int) -> Iterator[Segment]:
        for marker, body, _ in self._tables:
            if marker in segments.FRAMES:
                body = body[:1] + struct.pack(">HH", height, width) + body[5:]
            yield Segment(marker, body)
        if interval:
            yield Segment(segments.RESTART_INTERVAL, interval.to_bytes(2))
        yield self._scan

    def coded(self, band: Array) -> memoryview:
        return memoryview(self._encode(band))[self._header_bytes : -len(segments.END)]


_encoder = cache(_Encoder)  # The files of a batch share one.


def _metadata(header: Header) -> Iterator[Segment]:
    dpi = header.resolution and header.resolution.dpi
    density = [min(max(round(count), 1), 0xFFFF) for count in dpi or (1, 1)]
    fields = struct.pack(">2BBHH2x", 1, 1, bool(dpi), *density)  # The version is 1.01.
    yield Segment(segments.JFIF, segments.JFIF_TAG + fields)
    profile = header.icc or b""
    starts = range(0, len(profile), _ICC_PIECE_BYTES)
    for number, start in enumerate(starts, 1):
        piece = profile[start : start + _ICC_PIECE_BYTES]
        yield Segment(segments.ICC, segments.ICC_TAG + bytes([number, len(starts)]) + piece)
