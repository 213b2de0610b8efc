"""What a TIFF's stored samples mean: palettes, inks, few bits, inverted greys and alpha."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from poolconv.formats.reader import unsupported
from poolconv.formats.source import Source
from poolconv.geometry import Mirror
from poolconv.image.arrays import UINT8, Array
from poolconv.image.frames import ConvertedSeries, Frame, Series, WholeFrame
from poolconv.image.header import Header


def with_meaning(series: Series, page: Any, source: Source) -> Series:
    model, header = page.photometric, series.header
    if model in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB):
        from poolconv.formats.colour_spaces import as_rgb

        return as_rgb(series, "Lab" if model == PHOTOMETRIC.CIELAB else "CMYK")
    if model == PHOTOMETRIC.PALETTE and header.shape.channels == 1:
        return ConvertedSeries(series, header._replace(palette=_palette(page.colormap)))
    if model == PHOTOMETRIC.YCBCR and page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        return _YcbcrPages(header, page.index, source)
    grey = model in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.CFA)
    if not grey and model not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        raise unsupported(f"TIFF colour model {getattr(model, 'name', model)}", "convert it to RGB")

    extras = page.extrasamples
    alpha = len(extras) == 1 and extras[0] != EXTRASAMPLE.UNSPECIFIED
    alpha = alpha and header.shape.channels == (2 if grey else 4)
    series = ConvertedSeries(series, header._replace(alpha=alpha, rgb=not grey))
    if (bits := page.bitspersample) < 8:
        levels = np.rint(np.linspace(0, 255, 1 << bits)).astype(UINT8)
        series = _then(series, f"{bits}-bit samples read as 0..255", lambda band: levels[band])
    if alpha and extras[0] == EXTRASAMPLE.ASSOCALPHA:
        series = _then(
            series, "premultiplied alpha undone", lambda b: _unpremultiplied(b, header.white)
        )
    if model == PHOTOMETRIC.MINISWHITE:
        series = _white_is_high(series, max(bits, 8))
    return series


def _then(series: Series, note: str, convert: Callable[[Array], Array]) -> Series:
    return ConvertedSeries(series, series.header.noting(note), convert)


def _white_is_high(series: Series, bits: int) -> Series:
    dtype = series.header.dtype
    if dtype.kind == "f":
        note = "white-is-zero floats have no black level, so their stored values were kept"
        return ConvertedSeries(series, series.header.noting(note))
    mask = np.zeros(series.header.shape.channels, dtype)
    mask[0] = -1 if dtype.kind == "i" else (1 << bits) - 1
    return _then(series, "white-is-zero inverted", lambda band: band ^ mask)


def _unpremultiplied(band: Array, opaque: float) -> Array:
    result, alpha = band.astype(band.dtype.newbyteorder("=")), band[:, :, -1:].astype(float)
    colours = np.divide(band[:, :, :-1] * float(opaque), np.where(alpha > 0, alpha, np.inf))
    result[:, :, :-1] = colours if result.dtype.kind == "f" else np.rint(colours).clip(max=opaque)
    return result


def _palette(colormap: Array) -> Array:
    """TIFF palettes have 16 bits, but nearly all hold 8-bit colours, widened one way or another."""
    colours = np.ascontiguousarray(colormap.T)
    for factor in 1, 257, 256:
        if not (colours % factor).any() and colours.max() // factor < 256:
            return np.array(colours // factor, UINT8)
    return colours


class _YcbcrPages(Series):
    """Through Pillow, since tifffile converts and upsamples YCbCr only inside JPEG."""

    def __init__(self, header: Header, first_page: int, source: Source) -> None:
        if header.upright != Mirror() or header.dtype != UINT8:
            raise unsupported("TIFF: YCbCr that is turned or not 8-bit", "convert it to RGB")
        self.header, self.held_rows = header.noting("YCbCr converted to RGB"), header.shape.height
        self._first_page, self._source = first_page, source

    def frames(self, threads: int) -> Iterator[Frame]:
        from PIL.TiffImagePlugin import TiffImageFile

        image = TiffImageFile(self._source.file())
        for number in range(self.header.frame_count):
            image.seek(self._first_page + number)
            yield WholeFrame.of(np.asarray(image.convert("RGB")))
