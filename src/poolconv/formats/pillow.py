"""Reading GIF, BMP, WebP and AVIF, for which Pillow gives the true samples."""

import re
from importlib import import_module
from typing import Any

import numpy as np

from poolconv.formats import exif
from poolconv.formats.picture import (
    UINT8,
    Array,
    Opened,
    Picture,
    Resolution,
    Source,
    corrupt,
    unsupported,
)
from poolconv.formats.pillow_writer import write
from poolconv.geometry import Shape
from poolconv.options import Options

__all__ = ["read", "write"]

_PLUGINS = {"gif": "Gif", "bmp": "Bmp", "webp": "WebP", "avif": "Avif"}


def read(source: Source, format: str, options: Options) -> list[Opened]:
    _check(source, format)
    # One plugin, named by the header: `Image.open` would import others and try them in turn.
    plugin = _PLUGINS[format]
    image = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(
        source.stream()
    )
    if format == "bmp" and image.tile[0][0] == "raw":
        _, _, start, (_, row_bytes, _) = image.tile[0]
        if start + row_bytes * (image.height - 1) > len(source.data):
            raise corrupt("BMP", "it is cut short")
    frames, info = getattr(image, "n_frames", 1), dict(image.info)
    mode = {"1": "L"}.get(image.mode, image.mode)
    if format == "gif" and (frames > 1 or (mode == "L" and "transparency" in info)):
        mode = "RGBA" if "transparency" in info else "RGB"
    x_dpi, y_dpi = info.get("dpi", (0, 0))
    picture = Picture(
        format,
        Shape(image.height, image.width, len(mode)),
        UINT8,
        frames=frames,
        alpha=mode.endswith("A"),
        palette=_palette(image) if mode == "P" else None,
        orientation=exif.orientation(info.get("exif")),
        icc=info.get("icc_profile"),
        resolution=Resolution(x_dpi, y_dpi, "inch") if min(x_dpi, y_dpi) > 0 else None,
    )
    durations = [0] * frames  # Filled in as the frames are decoded.
    if frames > 1:
        loops = info.get("loop", 0 if format == "avif" else None)
        # GIF counts the repeats after the first showing; the others count showings.
        plays = 1 if loops is None else loops + (format == "gif" and loops > 0)
        picture = picture._replace(plays=plays, durations=durations)

    def decode(wanted: range, threads: int) -> Array:
        result = np.empty((len(wanted), *picture.shape), UINT8)
        for number, out in zip(wanted, result, strict=True):
            image.seek(number)
            _copy(image, mode, out)
            durations[number] = image.info.get("duration", 0)
        return result

    return [Opened(picture, decode)]


def _check(source: Source, format: str) -> None:
    """What Pillow would pass over in silence."""
    if format == "gif" and not source.data[-4096:].rstrip(b"\0\r\n ").endswith(b";"):
        raise corrupt("GIF", "it is cut short")
    if format == "avif":
        end = source.data.find(b"mdat")
        for flags in re.findall(rb"\0\0\0.av1C\x81.(.)", source.data[: max(end, 0)], re.DOTALL):
            if flags[0] & 0x40:
                bits = 12 if flags[0] & 0x20 else 10
                raise unsupported(f"{bits}-bit AVIF", "convert it to a 16-bit PNG or TIFF")


def _palette(image: Any) -> Array:
    layout, data = image.palette.getdata()
    table = np.frombuffer(data, UINT8).reshape(-1, len(layout))[:256]
    colours = table[:, [layout.index(band) for band in "RGB"]]
    if (clear := image.info.get("transparency")) is None:
        return colours
    colours = np.pad(colours, ((0, max(clear + 1 - len(colours), 0)), (0, 1)))
    colours[:, 3] = np.where(np.arange(len(colours)) == clear, 0, 255)
    return colours


def _copy(image: Any, mode: str, out: Array) -> None:
    """In strips, because Pillow hands over a whole image by way of two more copies."""
    image.load()
    if image.size != out.shape[1::-1]:
        raise corrupt(image.format, "a frame lies outside the picture")
    rows = max((1 << 18) // image.width, 1)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        out[top : top + rows] = np.atleast_3d(strip if strip.mode == mode else strip.convert(mode))
