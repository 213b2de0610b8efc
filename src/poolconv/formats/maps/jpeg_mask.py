"""The mask that GDAL appends to a JPEG: one deflated bit for each pixel, set where it is real,
and then the length of the JPEG itself."""

import zlib

import numpy as np

from poolconv.formats.jpeg.segments import END
from poolconv.formats.masks import ImageWithMasks
from poolconv.formats.source import Source
from poolconv.image.arrays import UINT8
from poolconv.image.header import Header
from poolconv.image.image import ArrayImage, Image


def with_appended_mask(image: Image, source: Source) -> Image | None:
    """None if the file ends in something else."""
    size, shape = source.spool(), image.header.shape._replace(channels=1)
    source.seek(size - 4)
    start, length = int.from_bytes(source.take(4), "little"), -(-shape.pixels // 8)
    source.seek(max(start - len(END), 0))
    if image.header.frames != 1 or source.read(len(END)) != END:
        return None
    try:
        bits = np.frombuffer(zlib.decompressobj().decompress(source.read(size), length), UINT8)
    except zlib.error:
        return None
    if len(bits) != length:
        return None
    mask = ArrayImage(
        Header(shape, UINT8),
        lambda: np.unpackbits(bits, count=shape.pixels, bitorder="little").reshape(1, *shape),
    )
    return ImageWithMasks(image, [mask])
