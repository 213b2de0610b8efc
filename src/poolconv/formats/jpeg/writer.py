"""Writing JPEG. Bands are encoded apart, on threads, and joined by restart markers. No pixel
differs from those of a picture encoded in one piece."""

import struct
from collections.abc import Iterator

import simplejpeg

from poolconv.formats.jpeg import segments
from poolconv.formats.jpeg.segments import Segment, Splitter
from poolconv.formats.writer import Writable, Writer
from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.options import Options

DEFAULT_QUALITY = 95
_LEAST_UNSAMPLED_QUALITY = 90
_BAND_PIXELS = 1 << 19
_TALLEST_BLOCK = 16
_ICC_PIECE_BYTES = 65519


class JpegWriter(Writer):
    @classmethod
    def foresee(cls, header: Header, options: Options) -> Header:
        return header.noting(f"JPEG at quality {options.quality or DEFAULT_QUALITY} is lossy")

    def write_series(self, series: Writable) -> None:
        quality, (height, width, channels) = (
            self.options.quality or DEFAULT_QUALITY,
            series.header.shape,
        )
        sampling = (
            "Gray" if channels == 1 else "444" if quality >= _LEAST_UNSAMPLED_QUALITY else "420"
        )
        block = 16 if sampling == "420" else 8
        rows = max(_BAND_PIXELS // (_TALLEST_BLOCK * width), 1) * _TALLEST_BLOCK
        interval = rows // block * -(-width // block) if rows < height else 0

        def encode(band: Array) -> tuple[list[Segment], memoryview]:
            data = simplejpeg.encode_jpeg(band, quality, segments.COLOUR_SPACES[channels], sampling)
            splitter = Splitter.of(data)
            return splitter.header(), memoryview(data)[splitter.at : -len(segments.END)]

        for _, bands in series.frames(encode, rows):
            for number, (tables, coded) in enumerate(bands):
                if number:
                    self.stream.write(segments.restart(number - 1))
                else:
                    self.stream.write(segments.START)
                    self.stream.writelines(
                        s.pack() for s in _header(series.header, tables, interval)
                    )
                self.stream.write(coded)
            self.stream.write(segments.END)
            self.stream.flush()


def _header(header: Header, of_band: list[Segment], interval: int) -> Iterator[Segment]:
    """Our metadata, then the first band's own header, made to describe the whole picture."""
    dpi = header.resolution and header.resolution.dpi
    density = [min(max(round(count), 1), 0xFFFF) for count in dpi or (1, 1)]
    fields = struct.pack(">2BBHH2x", 1, 1, bool(dpi), *density)  # The version is 1.01.
    yield Segment(segments.JFIF, segments.JFIF_TAG + fields)
    profile = header.icc or b""
    starts = range(0, len(profile), _ICC_PIECE_BYTES)
    for number, start in enumerate(starts, 1):
        piece = profile[start : start + _ICC_PIECE_BYTES]
        yield Segment(segments.ICC, segments.ICC_TAG + bytes([number, len(starts)]) + piece)
    _, *tables, scan = of_band
    for marker, body, _ in tables:
        is_frame = marker in segments.FRAMES
        yield Segment(
            marker, body[:1] + header.shape.height.to_bytes(2) + body[3:] if is_frame else body
        )
    if interval:
        yield Segment(segments.RESTART_INTERVAL, interval.to_bytes(2))
    yield scan
