"""Samples written out as decimal numbers, one after another, as in plain Netpbm and ESRI grids."""

from collections.abc import Iterator

import numpy as np

from poolconv.formats.reader import corrupt
from poolconv.formats.source import Source
from poolconv.geometry import Shape
from poolconv.image.arrays import Array
from poolconv.image.image import BAND_BYTES


def whole_words(source: Source) -> Iterator[bytes]:
    """The rest of the text, in pieces that split no number and no comment."""
    rest = b""
    while more := source.read(BAND_BYTES // 8):
        text = rest + more
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if b"#" not in text[end:]:
            end = max(end, text.rfind(b" ") + 1)
        yield text[:end]
        rest = text[end:]
    yield rest


def in_bands(pieces: Iterator[Array], shape: Shape, title: str) -> Iterator[Array]:
    """Flat runs of samples as bands of whole rows. They must fill the shape exactly."""
    height, width, channels = shape
    samples = None
    for piece in pieces:
        samples = piece if samples is None else np.concatenate([samples, piece])
        if rows := min(len(samples) // (width * channels), height):
            band, samples = np.split(samples, [rows * width * channels])
            height -= rows
            yield band.reshape(rows, width, channels)
        if not height and len(samples):
            raise corrupt(title, "it has more samples than its header says")
    if height:
        raise EOFError
