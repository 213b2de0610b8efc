"""Reading GIF, BMP, WebP and AVIF through Pillow, after checking for what it would pass over in
silence: a cut file, lost depth, or a second picture."""

import re
import struct
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import IO, Any

import numpy as np

from poolconv.errors import ReadError, option
from poolconv.formats import exif
from poolconv.formats.pillow import avif_boxes, gif
from poolconv.formats.reader import TRAILING_DATA, Reader, check_no_second, corrupt, unsupported
from poolconv.formats.registry import Format
from poolconv.formats.source import Source
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8, Array
from poolconv.image.header import Header, Resolution
from poolconv.image.image import Frame, Image

_GIF_BEST_RATIO = 4096 * 8 // 12  # Pixels in a byte: a code of 12 bits stands for at most 4096.
_SMALL_SCREEN = 1 << 22  # Pixels that cost little, even if no frame covers them.
_PLUGINS = {"gif": "Gif", "bmp": "Bmp", "webp": "WebP", "avif": "Avif"}
_AVIF_HEADER_BYTES = 4 << 20
_AVIF_DEEP, _AVIF_12_BITS = 0x40, 0x20
_WEBP_LONGEST_SIDE = 1 << 14
_BMP_OLD_HEADER, _BMP_V5_HEADER = 12, 124
_BMP_COLOUR_SPACE = slice(70, 74)  # "MBED" or "LINK", backwards, if there is a profile.
_BMP_UNCOMPRESSED = (0, 3, 6)


class _PillowReader(Reader):
    def read_headers(self) -> Sequence[Image]:
        self._check(self.source, self.source.spool())
        picture = open_image(self.source.file(), self.format)
        self.dropped |= {key.upper() for key in ("exif", "xmp") if picture.info.get(key)}
        return [_PillowImage(picture, self._plays(picture))]

    @abstractmethod
    def _check(self, source: Source, size: int) -> None:
        """Fail on what Pillow would pass over, and note what is not carried."""

    def _plays(self, picture: Any) -> int:
        return int(picture.info.get("loop", 1))

    def _check_end(self, end: int, magic: bytes) -> None:
        check_no_second(self.source, end, magic, self.format.title)
        if end and self.source.peek(1):
            self.dropped.add(TRAILING_DATA)


class BmpReader(_PillowReader):
    def _check(self, source: Source, size: int) -> None:
        head = source.peek(_BMP_V5_HEADER).ljust(_BMP_V5_HEADER, b"\0")
        length, start, header_bytes = struct.unpack_from("<I4xII", head, 2)
        if header_bytes == _BMP_OLD_HEADER:
            width, height, bits, compression = *struct.unpack_from("<HH2xH", head, 18), 0
        else:
            width, height, bits, compression = struct.unpack_from("<ii2xHI", head, 18)
        row_bytes = -(-width * bits // 32) * 4
        if compression in _BMP_UNCOMPRESSED and start + row_bytes * (abs(height) - 1) > size:
            raise EOFError
        check_no_second(source, length, rb"BM....\0\0\0\0", "BMP")
        if header_bytes >= _BMP_V5_HEADER and head[_BMP_COLOUR_SPACE] in (b"DEBM", b"KNIL"):
            self.dropped.add("a colour profile")


class WebpReader(_PillowReader):
    def _check(self, source: Source, size: int) -> None:
        head = source.peek(30)
        length = 8 + int.from_bytes(head[4:8], "little")
        canvas = [1 + int.from_bytes(head[at : at + 3], "little") for at in (24, 27)]
        if head[12:16] == b"VP8X" and max(canvas) > _WEBP_LONGEST_SIDE:
            raise corrupt(
                "WebP", "its {}x{} canvas is larger than any frame can be".format(*canvas)
            )
        self._check_end(length, rb"RIFF....WEBP")


class AvifReader(_PillowReader):
    def _check(self, source: Source, size: int) -> None:
        boxes = source.read(_AVIF_HEADER_BYTES).partition(b"mdat")[0]
        for flags in re.findall(rb"\0\0\0.av1C\x81.(.)", boxes, re.DOTALL):
            if flags[0] & _AVIF_DEEP:
                bits = 12 if flags[0] & _AVIF_12_BITS else 10
                raise unsupported(f"{bits}-bit AVIF", "convert it to a 16-bit PNG or TIFF")
        at = 0
        while at + 8 <= size:
            source.seek(at)
            length = int.from_bytes(source.take(4))
            if length < 8:  # To the end of the file, or larger than any picture.
                break
            check_no_second(source, at := at + length, rb"....ftyp", "AVIF")

    def _plays(self, picture: Any) -> int:
        return avif_boxes.plays_of(self.source.file().read()) if picture.is_animated else 1


class GifReader(_PillowReader):
    def read_headers(self) -> Sequence[Image]:
        (still,), blocks = super().read_headers(), self._blocks
        return [
            gif.GifAnimation(still.header, blocks, self.source) if blocks.needs_canvas else still
        ]

    def _check(self, source: Source, size: int) -> None:
        self._blocks: gif.Blocks = gif.Blocks(source)
        self.dropped |= self._blocks.dropped
        self._check_end(source.tell(), rb"GIF8[79]a")
        width, height = self._blocks.screen
        if (
            width * height > max(_GIF_BEST_RATIO * size, _SMALL_SCREEN)
            and not self.options.max_pixels
        ):
            raise ReadError(
                f"far too little data for a {width}x{height} GIF; "
                f"if it is sound, set {option('max-pixels')}"
            )

    def _plays(self, picture: Any) -> int:
        """GIF counts the repeats after the first showing."""
        repeats = picture.info.get("loop")
        return 1 if repeats is None else int(repeats + (repeats > 0))


def open_image(file: IO[bytes], format: Format) -> Any:
    """Open it with one plugin. Pillow's `open` would import others, and try them in turn."""
    plugin = _PLUGINS[format.name]
    return getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(file)


class _PillowImage(Image):
    def __init__(self, image: Any, plays: int) -> None:
        frames, info = getattr(image, "n_frames", 1), dict(image.info)
        mode = {"1": "L"}.get(image.mode, image.mode)
        if mode == "L" and "transparency" in info:
            mode = "RGBA"
        x_dpi, y_dpi = info.get("dpi", (0, 0))
        self._image, self._mode, self.held_rows = image, mode, image.height
        self.header = Header(
            Shape(image.height, image.width, len(mode)),
            UINT8,
            frames=frames,
            alpha=mode.endswith("A"),
            palette=_palette(image) if mode == "P" else None,
            icc=info.get("icc_profile"),
            resolution=Resolution(x_dpi, y_dpi, "inch") if min(x_dpi, y_dpi) > 0 else None,
            plays=plays if frames > 1 else None,
        ).oriented(exif.orientation(info.get("exif")))

    def frames(self, threads: int) -> Iterator[Frame]:
        for number in range(self.header.frame_count):
            self._image.seek(number)
            self._image.load()
            yield _PillowFrame(self._image, self._mode)


class _PillowFrame(Frame):
    """Rows are cut out as needed, because Pillow hands over a whole image by way of two copies."""

    def __init__(self, image: Any, mode: str) -> None:
        self._image, self._mode, self.duration = image, mode, image.info.get("duration", 0)

    def read(self, rows: range) -> Array:
        band = self._image.crop((0, rows.start, self._image.width, rows.stop))
        return np.atleast_3d(band if band.mode == self._mode else band.convert(self._mode))


def _palette(image: Any) -> Array:
    layout, data = image.palette.getdata()
    table = np.frombuffer(data, UINT8).reshape(-1, len(layout))[:256]
    colours = table[:, [layout.index(band) for band in "RGB"]]
    if (clear := image.info.get("transparency")) is None:
        return colours
    colours = np.pad(colours, ((0, max(clear + 1 - len(colours), 0)), (0, 1)))
    colours[:, 3] = np.where(np.arange(len(colours)) == clear, 0, 255)
    return colours
