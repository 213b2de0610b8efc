"""PNG's container: a signature, then chunks with a length, a kind and a checksum."""

import mmap
import struct
from collections.abc import Iterator
from typing import NamedTuple

from isal import isal_zlib

from poolconv.formats.picture import corrupt

SIGNATURE = b"\x89PNG\r\n\x1a\n"
HEADER = struct.Struct(">IIBBBBB")  # Width, height, depth, colour type, 0, 0, interlace.
FRAME = struct.Struct(">5I2H2B")  # Sequence, width, height, x, y, delay, its unit, dispose, blend.
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # By colour type.
PALETTE = 3


class Chunk(NamedTuple):
    kind: bytes
    whole: memoryview

    @property
    def body(self) -> memoryview:
        return self.whole[8:-4]

    def check(self) -> None:
        if isal_zlib.crc32(self.whole[4:-4]) != int.from_bytes(self.whole[-4:]):
            raise corrupt("PNG", f"bad checksum in its {self.kind.decode('latin-1')} chunk")


def split(data: bytes | mmap.mmap) -> Iterator[Chunk]:
    if data[:8] != SIGNATURE:
        raise corrupt("PNG", "its signature is damaged, as by a transfer in text mode")
    view, start, kind = memoryview(data), 8, b""
    while kind != b"IEND":
        end = start + 12 + int.from_bytes(view[start : start + 4])
        if end > len(view):
            raise corrupt("PNG", "it is cut short")
        kind = bytes(view[start + 4 : start + 8])
        yield Chunk(kind, view[start:end])
        start = end


def pack(kind: bytes, body: bytes | bytearray = b"") -> bytes:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return b"".join((len(body).to_bytes(4), kind, body, checksum.to_bytes(4)))


def plain_png(
    header: Chunk, width: int, height: int, pixels: bytes | bytearray, *tables: Chunk
) -> bytes:
    """A whole PNG of another size, with the same kind of samples as the one that has `header`."""
    resized = pack(b"IHDR", struct.pack(">II", width, height) + header.body[8:])
    return b"".join(
        (SIGNATURE, resized, *(t.whole for t in tables), pack(b"IDAT", pixels), pack(b"IEND"))
    )
