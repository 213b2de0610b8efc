"""PNG's container: a signature, then chunks with a length, a kind and a checksum. The pixel chunks
hold one zlib stream, which is put together here from parts that were made apart."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from isal import isal_zlib

from poolconv.errors import ReadError
from poolconv.formats.reader import corrupt
from poolconv.formats.source import Source

SIGNATURE = b"\x89PNG\r\n\x1a\n"
HEADER = struct.Struct(">IIBBBBB")  # Width, height, depth, colour type, 0, 0, interlace.
FRAME = struct.Struct(">5I2H2B")  # Sequence, width, height, x, y, delay, its unit, dispose, blend.
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # By colour type.
PALETTE = 3
COLOUR_TYPES = {channels: code for code, channels in CHANNELS.items() if code != PALETTE}
_CHECKSUM_BYTES = 4
_PIECE_BYTES = 256 << 10
_LARGEST_HELD_BYTES = 16 << 20
ZLIB_START = b"\x78\x5e"
_LAST_BLOCK = b"\x03\x00"
_ADLER_MODULUS = 65521
_STORED_BYTES = 0xFFFF


class ChecksumError(ReadError):
    """The source stands after the chunk, so a reader that can do without it may go on."""


class Chunk(NamedTuple):
    """A chunk whose body is next in the source. Use one of its methods, once."""

    kind: bytes
    length: int
    source: Source

    @classmethod
    def next_in(cls, source: Source) -> "Chunk":
        length, kind = struct.unpack(">I4s", source.take(8))
        if sum(kind[n : n + 1].isalpha() for n in range(4)) < 3:  # One may be damaged.
            raise corrupt("PNG", "it is damaged where a chunk should begin")
        return cls(kind, length, source)

    def pieces(self) -> Iterator[bytes]:
        """The body, never held whole, since one chunk may hold all the pixels."""
        checksum = isal_zlib.crc32(self.kind)
        for start in range(0, self.length, _PIECE_BYTES):
            piece = self.source.take(min(self.length - start, _PIECE_BYTES))
            checksum = isal_zlib.crc32(piece, checksum)
            yield piece
        if checksum != int.from_bytes(self.source.take(_CHECKSUM_BYTES)):
            raise ChecksumError(f"corrupt PNG: bad checksum in its {self.name} chunk")

    def body(self) -> bytes:
        if self.length > _LARGEST_HELD_BYTES:
            raise corrupt("PNG", f"its {self.name} chunk is absurdly large")
        return b"".join(self.pieces())

    def skip(self) -> None:
        if self.source.is_pipe:
            for start in range(0, self.length + _CHECKSUM_BYTES, _PIECE_BYTES):
                self.source.take(min(self.length + _CHECKSUM_BYTES - start, _PIECE_BYTES))
        else:
            self.source.seek(self.source.tell() + self.length + _CHECKSUM_BYTES)

    @property
    def name(self) -> str:
        return self.kind.decode("latin-1")


def pack(kind: bytes, body: bytes = b"") -> bytes:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return b"".join((len(body).to_bytes(4), kind, body, checksum.to_bytes(_CHECKSUM_BYTES)))


def pack_between(
    before: bytes, kind: bytes, body: list[bytes | memoryview], after: bytes
) -> bytearray:
    """Pack a chunk between the bytes `before` and `after`, copying its large body only once."""
    length = sum(map(len, body)).to_bytes(4)
    data = bytearray().join([before, length, kind, *body, bytes(_CHECKSUM_BYTES), after])
    end = len(data) - len(after) - _CHECKSUM_BYTES
    checksum = isal_zlib.crc32(memoryview(data)[len(before) + len(length) : end])
    data[end : end + _CHECKSUM_BYTES] = checksum.to_bytes(_CHECKSUM_BYTES)
    return data


def stored_stream(*pieces: bytes | memoryview) -> list[bytes | memoryview]:
    """A whole stream of uncompressed blocks, in parts, so that the data is not copied."""
    parts: list[bytes | memoryview] = [ZLIB_START]
    adler = 1
    for piece in pieces:
        adler = isal_zlib.adler32(piece, adler)
        for start in range(0, len(piece), _STORED_BYTES):
            block = piece[start : start + _STORED_BYTES]
            parts += struct.pack("<xHH", len(block), len(block) ^ 0xFFFF), block
    return [*parts, zlib_end(adler)]


def join_adlers(first: int, second: int, second_length: int) -> int:
    """The checksum of two parts, from that of each."""
    low = (first & 0xFFFF) + (second & 0xFFFF) - 1
    high = (first >> 16) + (second >> 16) + second_length * ((first & 0xFFFF) - 1)
    return (high % _ADLER_MODULUS) << 16 | low % _ADLER_MODULUS


def zlib_end(adler: int) -> bytes:
    return _LAST_BLOCK + adler.to_bytes(4)
