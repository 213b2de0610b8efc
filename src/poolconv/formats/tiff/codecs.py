"""From the bytes of one strip or tile to its samples.

tifffile can do this, but not as GDAL does: it drops LERC's mask, takes any three bands of JPEG for
colours, and in later versions fills up a short strip with zeros. It is left the other image codecs.
"""

import math
import sys
from collections.abc import Callable
from functools import partial

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR, TIFF

from poolconv.formats.reader import corrupt, unsupported
from poolconv.formats.tiff.tags import Page
from poolconv.image.arrays import UINT8, Array

# Takes the bytes and their index. Gives (depth, rows, columns, samples), which may be too few.
Decoder = Callable[[bytes, int], Array]

_BYTE_CODECS = {
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.PIXTIFF,
    COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
    COMPRESSION.ZSTD_DEPRECATED,
}
_AS_STORED = {1: "GRAY", 3: "RGB", 4: "CMYK"}  # From a space to itself, libjpeg converts nothing.


def segment_shape(page: Page) -> tuple[int, int, int]:
    """The depth, rows and columns of one strip or tile."""
    if page.is_tiled:
        return page.tiledepth, page.tilelength, page.tilewidth
    return 1, min(page.rowsperstrip, page.imagelength), page.imagewidth


def decoder_for(page: Page) -> Decoder:
    """Whatever must be read from the file is read now, so that threads can share the decoder."""
    key = page.keyframe
    if key.compression in _BYTE_CODECS and not key.is_subsampled:
        return partial(_decode_bytes, key)
    if key.compression == COMPRESSION.LERC:
        return lambda data, index: _decode_lerc(key, data)[None]
    if key.compression == COMPRESSION.JPEG and not has_jpeg_colours(key):
        space = _AS_STORED.get(key.shaped[-1])
        settings = {"tables": page.jpegtables, "colorspace": space, "outcolorspace": space}
        return lambda data, index: np.atleast_3d(imagecodecs.jpeg8_decode(data, **settings))[None]
    decode = partial(key.decode, jpegtables=page.jpegtables, jpegheader=key.jpegheader)
    return lambda data, index: decode(data, index)[0]


def has_jpeg_colours(page: Page) -> bool:
    """Whether the JPEG codec may have turned its samples into other colours."""
    is_bands = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and not page.is_jfif
    return page.bitspersample != 8 or not (is_bands or page.shaped[0] > 1)


def _decode_bytes(page: Page, data: bytes, index: int) -> Array:
    (depth, rows, columns), samples = segment_shape(page), page.shaped[-1]
    if page.fillorder == 2:
        data = bytes(imagecodecs.bitorder_decode(data))
    room = depth * rows * _row_bytes(page, columns)
    stored = np.frombuffer(TIFF.DECOMPRESSORS[page.compression](data, out=room), UINT8)[:room]
    if page.is_tiled and len(stored) < room:  # Some writers cut a tile to the picture.
        *_, down, across = np.unravel_index(index, _tile_grid(page))
        rows = min(rows, page.imagelength - down * rows)
        inside = min(columns, page.imagewidth - across * columns)
        columns = inside if len(stored) == depth * rows * _row_bytes(page, inside) else columns
    row_bytes = _row_bytes(page, columns)
    lines = stored[: len(stored) // row_bytes * row_bytes].reshape(-1, row_bytes)
    if len(lines) < (depth * rows if depth > 1 else 1):
        raise corrupt("TIFF", "a strip or tile has too few rows")
    return _samples(page, lines, columns).reshape(depth, -1, columns, samples)


def _tile_grid(page: Page) -> tuple[int, int, int]:
    down, across = -(-page.imagelength // page.tilelength), -(-page.imagewidth // page.tilewidth)
    return math.prod(page.chunked) // (down * across), down, across


def _row_bytes(page: Page, columns: int) -> int:
    return int(-(-columns * page.shaped[-1] * page.bitspersample // 8))


def _samples(page: Page, lines: Array, columns: int) -> Array:
    """Rows of bytes as (rows, columns, samples), with any predictor undone."""
    dtype, bits, shape = page.dtype, page.bitspersample, (len(lines), columns, page.shaped[-1])
    samples: Array
    if dtype.kind == "f" and bits == 24:
        if page.predictor != PREDICTOR.NONE:
            raise unsupported("TIFF of 24-bit floats with a predictor", "save 32-bit floats")
        samples = imagecodecs.float24_decode(lines.tobytes(), byteorder=page.parent.byteorder)
    elif bits != 8 * dtype.itemsize:
        samples = imagecodecs.packints_decode(
            lines.tobytes(), dtype, bits, runlen=columns * shape[2]
        )
    elif page.predictor == PREDICTOR.FLOATINGPOINT:
        return _predicted_floats(lines, np.empty(shape, dtype))
    elif page.predictor in (PREDICTOR.FLOATINGPOINTX2, PREDICTOR.FLOATINGPOINTX4):
        samples = lines.view(dtype)
    else:
        samples = lines.view(dtype.newbyteorder(page.parent.byteorder)).astype(dtype, copy=False)
    samples = samples.reshape(shape)
    if page.predictor == PREDICTOR.HORIZONTAL:  # It takes the differences of a float's bits too.
        samples = imagecodecs.delta_decode(samples.view(f"u{dtype.itemsize}"), axis=1).view(dtype)
    elif page.predictor != PREDICTOR.NONE:
        samples = TIFF.UNPREDICTORS[page.predictor](samples, axis=1)
    return samples


def _predicted_floats(lines: Array, floats: Array) -> Array:
    """The predictor sorts each row's bytes by significance, and then stores their differences.
    Summing them straight into their places is twice as fast as imagecodecs' own way."""
    rows, columns, samples = floats.shape
    differences = lines.reshape(rows, floats.itemsize, columns, samples).copy()
    places = np.moveaxis(floats[..., None].view(UINT8), 3, 0)
    carried = np.zeros((rows, samples), UINT8)
    for number, place in enumerate(places[::-1] if sys.byteorder == "little" else places):
        differences[:, number, 0] += carried
        carried = imagecodecs.delta_decode(differences[:, number], axis=1, out=place)[:, -1]
    return floats


def _decode_lerc(page: Page, data: bytes) -> Array:
    """libtiff stores NaN, and an alpha that is all or nothing, as LERC's mask of valid pixels."""
    samples, valid = imagecodecs.lerc_decode(data, masks=True)
    channels = page.shaped[-1]
    if valid is not None and valid.ndim == 3:  # Each band has a mask of its own.
        samples, valid = np.moveaxis(samples, 0, 2), np.moveaxis(valid, 0, 2)
    samples = np.atleast_3d(samples)
    valid = np.ones((*samples.shape[:2], 1), bool) if valid is None else np.atleast_3d(valid)
    if samples.dtype.kind == "f":
        return np.where(valid, samples, np.nan)
    if samples.dtype == UINT8 and samples.shape[2] == channels - 1:
        return np.concatenate([samples * valid, valid * np.uint8(255)], axis=2)
    return samples
