"""Reading a plain PNG faster than libpng can alone.

libpng spends half its time in zlib, on the same thread. So isal inflates the pixel data, and libpng
gets it a band at a time, each as a small uncompressed PNG, while the next is being inflated.
"""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from imagecodecs import deflate_encode, png_decode
from isal import igzip_lib

from poolconv.formats.picture import Array, Picture, corrupt
from poolconv.formats.png_chunks import Chunk, plain_png
from poolconv.formats.png_filters import NONE, SUB
from poolconv.threads import ordered_map

_BAND_BYTES = 1 << 20
_INPUT_BYTES = 256 << 10
_RUN_BANDS = 8
_MOST_THREADS = 4  # Inflating cannot feed more.


class _Band(NamedTuple):
    top: int
    lines: Any  # Filtered rows, each after its filter's code.

    @property
    def needs_row_above(self) -> bool:
        return bool(self.top and self.lines[0] > SUB)


class _Run(NamedTuple):
    """Bands that one thread takes in order."""

    bands: list[_Band]
    previous: threading.Event
    done: threading.Event


def decode(picture: Picture, chunks: list[Chunk], threads: int) -> Array:
    height, width, channels = picture.shape
    samples = np.empty((height, width, channels)[: 2 + (channels > 1)], picture.dtype)
    line_bytes = 1 + samples[0].nbytes

    def unfilter(band: _Band) -> None:
        top, lines = band
        stop = top + len(lines) // line_bytes
        if band.needs_row_above:
            top -= 1
            known = samples[top].astype(picture.dtype.newbyteorder(">"))
            lines = b"".join((bytes([NONE]), known.data, lines))
        stored = deflate_encode(lines, level=0)
        png_decode(plain_png(chunks[0], width, stop - top, stored), out=samples[top:stop])

    def work_through(run: _Run) -> None:
        try:
            if run.bands[0].needs_row_above:
                run.previous.wait()
            while run.bands:
                unfilter(run.bands.pop(0))
        finally:
            run.done.set()

    threads = min(threads, _MOST_THREADS) if samples.nbytes > _BAND_BYTES else 1
    for _ in ordered_map(work_through, _runs(_bands(chunks, height, line_bytes)), threads, lead=2):
        pass
    return samples


def _runs(bands: Iterator[_Band]) -> Iterator[_Run]:
    run = _Run([next(bands)], threading.Event(), threading.Event())
    for band in bands:
        if len(run.bands) == _RUN_BANDS or not band.needs_row_above:
            yield run
            run = _Run([], run.done, threading.Event())
        run.bands.append(band)
    yield run


def _bands(chunks: list[Chunk], height: int, line_bytes: int) -> Iterator[_Band]:
    """Bands are also cut at rows that need none above, so that threads can start there."""
    inflater, compressed = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB), _pixel_data(chunks)
    count = max(_BAND_BYTES // line_bytes, 1)
    for top in range(0, height, count):
        missing, pieces = min(count, height - top) * line_bytes, []
        while missing:
            more = next(compressed, None) if inflater.needs_input else b""
            if more is None or inflater.eof:
                raise corrupt("PNG", "its pixel data ends too soon")
            pieces.append(inflater.decompress(more, missing))
            missing -= len(pieces[-1])
        lines = memoryview(b"".join(pieces))
        fresh = (
            next((row for row, code in enumerate(lines[::line_bytes]) if code <= SUB), 0)
            if top
            else 0
        )
        if fresh:
            yield _Band(top, lines[: fresh * line_bytes])
        yield _Band(top + fresh, lines[fresh * line_bytes :])
    for more in compressed:  # The stream's own checksum comes last.
        if not inflater.eof:
            inflater.decompress(more, 1)


def _pixel_data(chunks: list[Chunk]) -> Iterator[bytes]:
    """The compressed stream in even pieces, whether its chunks are tiny or huge."""
    pieces, size = [], 0
    for chunk in chunks:
        if chunk.kind == b"IDAT":
            chunk.check()
            for start in range(0, len(chunk.body), _INPUT_BYTES):
                pieces.append(chunk.body[start : start + _INPUT_BYTES])
                size += len(pieces[-1])
                if size >= _INPUT_BYTES:
                    yield b"".join(pieces)
                    pieces, size = [], 0
    yield b"".join(pieces)
