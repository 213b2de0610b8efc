"""Reading GIF, BMP, WebP and AVIF, for which Pillow gives the true samples."""

import math
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import IO, Any

import numpy as np

from poolconv.errors import ReadError, option
from poolconv.formats import exif
from poolconv.formats.pillow import avif_boxes, containers, gif
from poolconv.formats.reader import Reader
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8, Array
from poolconv.image.frames import Frame, Series
from poolconv.image.header import Header, Resolution

_GIF_BEST_RATIO = 4096 * 8 // 12  # Pixels in a byte: a code of 12 bits stands for at most 4096.
_SMALL_SCREEN = 1 << 22  # Pixels that cost little, even if no frame covers them.
_PLUGINS = {"gif": "Gif", "bmp": "Bmp", "webp": "WebP", "avif": "Avif"}


class PillowReader(Reader):
    def read_headers(self) -> Sequence[Series]:
        if self.format == "gif":
            return [self._read_gif()]
        self.dropped |= containers.check(self.format, self.source)
        image = open_image(self.source.file(), self.format)
        self.dropped |= {key.upper() for key in ("exif", "xmp") if image.info.get(key)}
        if self.format == "avif" and image.is_animated:
            image.info["loop"] = avif_boxes.plays_of(self.source.file().read())
        return [_PillowSeries(image, self.format)]

    def _read_gif(self) -> Series:
        source = self.source
        source.spool()
        blocks = gif.Blocks(source)
        self.dropped |= blocks.dropped
        self.dropped |= containers.check_end(source, source.tell(), rb"GIF8[79]a", "GIF")
        most = max(_GIF_BEST_RATIO * source.spool(), _SMALL_SCREEN)
        if math.prod(blocks.screen) > most and not self.options.max_pixels:
            raise ReadError(
                "far too little data for a {}x{} GIF; if it is sound, ".format(*blocks.screen)
                + f"set {option('max-pixels')}"
            )
        still = _PillowSeries(open_image(source.file(), "gif"), "gif")
        return gif.Animation(still.header, blocks, source) if blocks.needs_canvas else still


def open_image(file: IO[bytes], format: str) -> Any:
    """With one plugin: `Image.open` would import others, and try them in turn."""
    plugin = _PLUGINS[format]
    return getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(file)


class _PillowSeries(Series):
    def __init__(self, image: Any, format: str) -> None:
        frames, info = getattr(image, "n_frames", 1), dict(image.info)
        mode = {"1": "L"}.get(image.mode, image.mode)
        if format == "gif" and mode == "L" and "transparency" in info:
            mode = "RGBA"
        x_dpi, y_dpi = info.get("dpi", (0, 0))
        loops = info.get("loop")
        # GIF counts the repeats after the first showing; the others count showings.
        plays = 1 if loops is None else loops + (format == "gif" and loops > 0)
        self._image, self._mode, self.held_rows = image, mode, image.height
        self.header = Header(
            format,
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
