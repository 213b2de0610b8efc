"""What a TIFF's stored samples mean: palettes, inks, few bits, inverted greys and alpha."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from poolconv.formats.reader import corrupt, unsupported
from poolconv.formats.source import Source
from poolconv.formats.tiff.tags import Page, Tag
from poolconv.geometry import Mirror
from poolconv.image.arrays import UINT8, Array
from poolconv.image.header import Header
from poolconv.image.image import Frame, Image, WholeFrame


def with_colours(
    image: Image, pages: Sequence[Page], source: Source, may_have_alpha: bool
) -> Image:
    page, header = pages[0].keyframe, image.header
    model = page.photometric
    if model in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB):
        from poolconv.formats.colour_spaces import as_rgb

        image = as_rgb(image, "Lab" if model == PHOTOMETRIC.CIELAB else "CMYK")
        header = _rescaled(image.header)._replace(rgb=True)
        if header.nodata is not None:
            header = header.noting("its no-data value names no RGB colour", nodata=None)
        return image.map(header)
    # GDAL leaves a map tagged as grey when it is given a colour table after its pixels.
    has_table = Tag.COLOUR_MAP in page.tags and header.is_map and header.dtype.kind == "u"
    if (model == PHOTOMETRIC.PALETTE or has_table) and header.shape.channels == 1:
        palette, is_data = _palette(page.colormap), model != PHOTOMETRIC.PALETTE
        return image.map(header._replace(palette=palette, indices_are_data=is_data))
    if model == PHOTOMETRIC.PALETTE and header.shape.channels == 2 and any(page.extrasamples):
        shape, palette = header.shape._replace(channels=1), _palette(page.colormap)
        header = header.noting("transparent cells read as missing", shape=shape, palette=palette)
        return image.map(header._replace(masked=True), _masked_by_alpha)
    if model == PHOTOMETRIC.YCBCR and page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        return _YcbcrPages(header._replace(rgb=True), pages, source)
    grey = model in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.CFA)
    if not grey and model not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        raise unsupported(f"TIFF colour model {getattr(model, 'name', model)}", "convert it to RGB")

    # OpenCV does not say what follows RGB, and libtiff too takes it for alpha.
    follows_rgb = not grey and header.shape.channels == 4
    extras = list(page.extrasamples) or [EXTRASAMPLE.UNASSALPHA] * follows_rgb
    alphas = [kind != EXTRASAMPLE.UNSPECIFIED and may_have_alpha for kind in extras]
    alpha = header.shape.channels > (1 if grey else 3) and alphas[-1:] == [True]
    header = header._replace(alpha=alpha, rgb=not grey)
    if any(alphas[:-1]):
        header = header.noting("a band before the last is tagged as alpha, and is read as data")
    bits = page.bitspersample
    if header.is_map and alpha and header.dtype.kind == "u" and bits < 8 * header.dtype.itemsize:
        header = header._replace(map_opaque=(1 << bits) - 1)
    image = image.map(header)
    if bits < 8 and not header.is_map:
        levels = np.rint(np.linspace(0, 255, 1 << bits)).astype(UINT8)
        image = _then(image, f"{bits}-bit samples read as 0..255", lambda band: levels[band])
    if alpha and extras[-1] == EXTRASAMPLE.ASSOCALPHA:
        image = _then(
            image, "premultiplied alpha undone", lambda b: _unpremultiplied(b, header.opaque)
        )
    if model == PHOTOMETRIC.MINISWHITE:
        image = _white_is_high(image, max(bits, 8))
    return image


def _masked_by_alpha(band: Array) -> Array:
    return np.ma.MaskedArray(band[:, :, :1], band[:, :, 1:] == 0)


def _then(image: Image, note: str, convert: Callable[[Array], Array]) -> Image:
    header = _rescaled(image.header).noting(note)
    if header.nodata is not None:
        missing = np.full((1, 1, header.shape.channels), header.nodata, header.dtype)
        header = header._replace(nodata=convert(missing)[0, 0, 0].item())
    return image.map(header, convert)


def _rescaled(header: Header) -> Header:
    return header._replace(metadata=header.metadata and header.metadata._replace(rescaled=True))


def _white_is_high(image: Image, bits: int) -> Image:
    dtype = image.header.dtype
    if dtype.kind == "f" or image.header.is_map:
        note = "it is tagged white-is-zero, but maps and floats keep their stored values"
        return image.map(image.header.noting(note))
    mask = np.zeros(image.header.shape.channels, dtype)
    mask[0] = -1 if dtype.kind == "i" else (1 << bits) - 1
    return _then(image, "white-is-zero inverted", lambda band: band ^ mask)


def _unpremultiplied(band: Array, opaque: float) -> Array:
    result, alpha = band.astype(band.dtype.newbyteorder("=")), band[:, :, -1:].astype(float)
    colours = np.divide(band[:, :, :-1] * float(opaque), np.where(alpha > 0, alpha, np.inf))
    result[:, :, :-1] = colours if result.dtype.kind == "f" else np.rint(colours).clip(max=opaque)
    return result


def _palette(colormap: Array) -> Array:
    """TIFF palettes have 16 bits, but nearly all hold 8-bit colours, widened one way or another."""
    if np.shape(colormap)[:-1] != (3,):
        raise corrupt("TIFF", "its palette is damaged")
    colours = np.ascontiguousarray(colormap.T)
    for factor in 1, 257, 256:
        if not (colours % factor).any() and colours.max() // factor < 256:
            return np.array(colours // factor, UINT8)
    return colours


class _YcbcrPages(Image):
    """Through Pillow, since tifffile converts and upsamples YCbCr only inside JPEG."""

    def __init__(self, header: Header, pages: Sequence[Page], source: Source) -> None:
        if header.upright != Mirror() or header.dtype != UINT8:
            raise unsupported("TIFF: YCbCr that is turned or not 8-bit", "convert it to RGB")
        self.header, self.held_rows = header.noting("YCbCr converted to RGB"), header.shape.height
        self._pages, self._source = pages, source

    def frames(self, threads: int) -> Iterator[Frame]:
        from PIL.TiffImagePlugin import TiffImageFile

        image = TiffImageFile(self._source.file())
        for page in self._pages:
            image.seek(page.index)
            yield WholeFrame.of(np.asarray(image.convert("RGB")))
