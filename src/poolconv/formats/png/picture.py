"""One PNG picture: what its chunks say, and what its stored samples mean."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator

import numpy as np

from poolconv.errors import ReadError
from poolconv.formats import exif
from poolconv.formats.end_to_end import Picture
from poolconv.formats.png.chunks import (
    CHANNELS,
    HEADER,
    PALETTE,
    SIGNATURE,
    ChecksumError,
    Chunk,
    pack,
)
from poolconv.formats.png.scanlines import Scanlines, decode
from poolconv.formats.reader import corrupt
from poolconv.formats.source import Source
from poolconv.geometry import Shape
from poolconv.image.arrays import UINT8, UINT16, Array
from poolconv.image.header import Header, Resolution
from poolconv.image.image import Frame, SlidingFrame

_DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
_COLOUR_KINDS = (b"cICP", b"sRGB", b"gAMA", b"cHRM")
_NEEDED_KINDS = (b"IHDR", b"PLTE", b"tRNS", b"acTL", b"fcTL")  # The pixels depend on these.
_DESCRIBING_KINDS = {
    b"iCCP": "colour profile",
    b"pHYs": "resolution",
    b"eXIf": "orientation",
    **dict.fromkeys(_COLOUR_KINDS, "colour space"),
}
_DROPPED_KINDS = {
    b"eXIf": "EXIF",
    b"tIME": "a date",
    b"bKGD": "a background colour",
    **dict.fromkeys((b"tEXt", b"zTXt", b"iTXt"), "text metadata"),
}
_DEFLATE_BEST_RATIO = 1032
_MAX_PROFILE_BYTES = 16 << 20


class PngPicture(Picture):
    def __init__(self, source: Source, dropped: set[str], *, is_map: bool = False) -> None:
        """A map keeps its stored values, and one value that is transparent is its no-data value."""
        self.is_map = is_map
        if source.read(len(SIGNATURE)) != SIGNATURE:
            raise corrupt("PNG", "its signature is damaged, as by a transfer in text mode")
        self._source, self._dropped = source, dropped
        self.bodies: dict[bytes, bytes] = {}  # The first chunk of each kind that matters.
        self.chunk = Chunk.next_in(source)  # The one whose body is next.
        self._keep_until(b"IDAT", b"IEND")
        if next(iter(self.bodies), None) != b"IHDR" or self.chunk.kind != b"IDAT":
            raise corrupt("PNG", "it lacks a header or pixels")
        self.scanlines = self._scanlines()
        self.held_rows = self.scanlines.height if self.scanlines.interlaced else 1
        self.header = self._describe()

    @property
    def is_animated(self) -> bool:
        return b"acTL" in self.bodies

    def frame_controls(self) -> Iterator[bytes]:
        """An animation's fcTL chunks, each given when its frame's pixel data is next."""
        while self.chunk.kind != b"IEND":
            if control := self.bodies.pop(b"fcTL", None):
                yield control
            else:
                self._dropped.add("a still for old viewers")
                self._keep_until(b"fcTL", b"IEND")
            self._keep_until(b"fdAT", b"IEND")
        self._pass_end()

    def _keep_until(self, *kinds: bytes) -> None:
        while self.chunk.kind not in kinds:
            self._keep(self.chunk)
            self.chunk = Chunk.next_in(self._source)

    def _keep(self, chunk: Chunk) -> None:
        kind = chunk.kind
        if kind in _DROPPED_KINDS:
            self._dropped.add(_DROPPED_KINDS[kind])
        if kind in _NEEDED_KINDS:
            self.bodies.setdefault(kind, chunk.body())
        elif kind in _DESCRIBING_KINDS:
            try:
                body = chunk.body()
                self.bodies.setdefault(kind, _profile(body) if kind == b"iCCP" else body)
            except (ChecksumError, zlib.error):
                self._dropped.add(f"a damaged {_DESCRIBING_KINDS[kind]}")
        else:
            chunk.skip()
            if kind.isalpha() and kind not in (b"IDAT", b"fdAT", *_DROPPED_KINDS):
                self._dropped.add(f"the {chunk.name} chunk")

    def _pass_end(self) -> None:
        self._keep_until(b"IEND")
        self.chunk.body()

    def skip(self) -> None:
        """Some programs put the orientation or resolution after the pixels, so this finds them."""
        start = self._source.tell()
        self._pass_end()
        height, width, *_ = self.scanlines
        if height * self.scanlines.row_bytes > _DEFLATE_BEST_RATIO * (self._source.tell() - start):
            raise corrupt("PNG", f"far too little data for {width}x{height} pixels")
        self.header = self._describe()

    def frame(self, threads: int) -> Frame:
        return SlidingFrame(self._bands(threads))

    def _bands(self, threads: int) -> Iterator[Array]:
        yield from self.decode(self.scanlines, threads)
        self._pass_end()
        if self._source.is_pipe and self._describe().upright != self.header.upright:
            raise ReadError(
                "this PNG says only after its pixels that it is turned; name it as a file"
            )

    def decode(self, scanlines: Scanlines, threads: int) -> Iterator[Array]:
        """The bands of the pixel data that is next, as the header describes them."""
        return map(self._interpret, decode(scanlines, self._pixel_data(), threads))

    def _pixel_data(self) -> Iterator[bytes]:
        kind = self.chunk.kind
        while self.chunk.kind == kind:
            for number, piece in enumerate(self.chunk.pieces()):
                yield piece[4:] if kind == b"fdAT" and not number else piece  # Less its sequence.
            self.chunk = Chunk.next_in(self._source)

    def _interpret(self, band: Array) -> Array:
        """Few bits become 0..255, and a colour key becomes alpha."""
        if self.header.palette is not None:
            return band
        most = (1 << self.scanlines.depth) - 1
        if self.header.shape.channels > self.scanlines.channels:
            key = np.frombuffer(self.bodies[b"tRNS"], ">u2", self.scanlines.channels) & most
            visible = (band != key.astype(band.dtype)).any(axis=2, keepdims=True)
            band = np.concatenate([band, visible * band.dtype.type(most)], axis=2)
        return band * np.uint8(255 // most) if most < 255 and not self.is_map else band

    def _scanlines(self) -> Scanlines:
        width, height, depth, colour_type, *_, interlace = HEADER.unpack(self.bodies[b"IHDR"])
        if depth not in _DEPTHS.get(colour_type, ()):
            raise corrupt("PNG", f"there is no colour type {colour_type} of depth {depth}")
        return Scanlines(height, width, CHANNELS[colour_type], depth, bool(interlace))

    def _describe(self) -> Header:
        bodies, (height, width, channels, depth, _) = self.bodies, self.scanlines
        indexed = HEADER.unpack(bodies[b"IHDR"])[3] == PALETTE
        keyed = not indexed and channels in (1, 3) and len(bodies.get(b"tRNS", b"")) == 2 * channels
        palette, nodata = _palette(bodies) if indexed else None, None
        if self.is_map and keyed and channels == 1:
            keyed, nodata = False, int.from_bytes(bodies[b"tRNS"])
        elif self.is_map and palette is not None and palette.shape[1] == 4:
            seen_through = np.flatnonzero(palette[:, 3] < 255)
            if len(seen_through) == 1 and not palette[seen_through[0], 3]:
                palette, nodata = palette[:, :3], int(seen_through[0])
        header = Header(
            Shape(height, width, channels + keyed),
            UINT16 if depth == 16 else UINT8,
            alpha=keyed or channels in (2, 4),
            nodata=nodata,
            palette=palette,
            icc=bodies.get(b"iCCP"),
            colour_chunks=tuple(
                pack(kind, bodies[kind]) for kind in _COLOUR_KINDS if kind in bodies
            ),
            resolution=_resolution(bodies[b"pHYs"]) if b"pHYs" in bodies else None,
        )
        if depth < 8 and not (indexed or self.is_map):
            header = header.noting(f"{depth}-bit grey read as 0..255")
        if keyed:
            header = header.noting("colour key read as alpha")
        return header.oriented(exif.orientation(bodies.get(b"eXIf")))


def _profile(body: bytes) -> bytes:
    _, _, packed = body.partition(b"\0")
    inflater = zlib.decompressobj()
    profile = inflater.decompress(packed[1:], _MAX_PROFILE_BYTES)
    if not inflater.eof:
        raise zlib.error("cut short, or absurdly large")
    return profile


def _resolution(body: bytes) -> Resolution | None:
    x, y, in_metres = struct.unpack(">IIB", body)
    return Resolution(x, y, "m" if in_metres else "") if x and y else None


def _palette(bodies: dict[bytes, bytes]) -> Array:
    if b"PLTE" not in bodies:
        raise corrupt("PNG", "it lacks its palette")
    colours = np.frombuffer(bodies[b"PLTE"], UINT8).reshape(-1, 3)[:256]
    if b"tRNS" not in bodies:
        return colours
    alpha = bodies[b"tRNS"].ljust(len(colours), b"\xff")[: len(colours)]
    return np.column_stack([colours, np.frombuffer(alpha, UINT8)])
