"""What a TIFF's stored samples mean: palettes, inks, few bits, inverted greys and alpha."""

from collections.abc import Callable
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from poolconv.formats.picture import UINT8, Array, Opened, Picture, Source, unsupported


def with_meaning(part: Opened, page: Any, source: Source) -> Opened:
    model = page.photometric
    if model in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB):
        from poolconv.formats.inks import as_rgb

        return as_rgb(part, "Lab" if model == PHOTOMETRIC.CIELAB else "CMYK")
    if model == PHOTOMETRIC.PALETTE and part.picture.shape.channels == 1:
        return part._replace(picture=part.picture._replace(palette=_palette(page.colormap)))
    if model == PHOTOMETRIC.YCBCR and page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        return _ycbcr_by_pillow(part.picture, page, source)
    grey = model in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.CFA)
    if not grey and model not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        raise unsupported(f"TIFF colour model {getattr(model, 'name', model)}", "convert it to RGB")

    extras = page.extrasamples
    alpha = len(extras) == 1 and extras[0] != EXTRASAMPLE.UNSPECIFIED
    alpha = alpha and part.picture.shape.channels == (2 if grey else 4)
    part = part._replace(picture=part.picture._replace(alpha=alpha, rgb=not grey))
    if (bits := page.bitspersample) < 8:
        levels = np.rint(np.linspace(0, 255, 1 << bits)).astype(UINT8)
        part = _then(part, f"{bits}-bit samples read as 0..255", lambda s: levels[s])
    if alpha and extras[0] == EXTRASAMPLE.ASSOCALPHA:
        white = part.picture.white
        part = _then(part, "premultiplied alpha undone", lambda s: _unpremultiplied(s, white))
    if model == PHOTOMETRIC.MINISWHITE:
        part = _white_is_high(part, max(bits, 8))
    return part


def _then(part: Opened, note: str, change: Callable[[Array], Array]) -> Opened:
    return Opened(part.picture.noting(note), lambda *wanted: change(part.decode(*wanted)))


def _white_is_high(part: Opened, bits: int) -> Opened:
    dtype = part.picture.dtype
    if dtype.kind == "f":
        note = "white-is-zero floats have no black level, so their stored values were kept"
        return part._replace(picture=part.picture.noting(note))
    mask = np.zeros(part.picture.shape.channels, dtype)
    mask[0] = -1 if dtype.kind == "i" else (1 << bits) - 1
    return _then(part, "white-is-zero inverted", lambda samples: samples ^ mask)


def _unpremultiplied(samples: Array, opaque: float) -> Array:
    result = samples.astype(samples.dtype.newbyteorder("="))
    for rows in result.reshape(-1, *result.shape[2:]):  # Row by row, to need no second image.
        alpha = rows[:, -1:].astype(float)
        colours = np.divide(rows[:, :-1] * float(opaque), np.where(alpha > 0, alpha, np.inf))
        rows[:, :-1] = colours if result.dtype.kind == "f" else np.rint(colours).clip(max=opaque)
    return result


def _palette(colormap: Array) -> Array:
    """TIFF palettes have 16 bits, but nearly all hold 8-bit colours, widened one way or another."""
    colours = np.ascontiguousarray(colormap.T)
    for factor in 1, 257, 256:
        if not (colours % factor).any() and colours.max() // factor < 256:
            return np.array(colours // factor, UINT8)
    return colours


def _ycbcr_by_pillow(picture: Picture, page: Any, source: Source) -> Opened:
    """tifffile converts and upsamples YCbCr only inside JPEG."""
    if picture.orientation != 1 or picture.dtype != UINT8:
        raise unsupported("TIFF: YCbCr that is turned or not 8-bit", "convert it to RGB")

    def decode(frames: range, threads: int) -> Array:
        from PIL.TiffImagePlugin import TiffImageFile

        image, result = TiffImageFile(Source(bytes(source.data)).stream()), []
        for number in frames:
            image.seek(page.index + number)
            result.append(np.asarray(image.convert("RGB")))
        return np.stack(result)

    return Opened(picture.noting("YCbCr converted to RGB"), decode)
