"""A zlib stream put together from parts that were made apart."""

import struct

from isal import isal_zlib

START = b"\x78\x5e"
_LAST_BLOCK = b"\x03\x00"
_ADLER_MODULUS = 65521
_STORED_BYTES = 0xFFFF


def stored(*pieces: bytes | memoryview) -> list[bytes | memoryview]:
    """A whole stream of uncompressed blocks, in parts, so that the data is not copied."""
    parts: list[bytes | memoryview] = [START]
    adler = 1
    for piece in pieces:
        adler = isal_zlib.adler32(piece, adler)
        for start in range(0, len(piece), _STORED_BYTES):
            block = piece[start : start + _STORED_BYTES]
            parts += struct.pack("<xHH", len(block), len(block) ^ 0xFFFF), block
    return [*parts, end(adler)]


def join_adlers(first: int, second: int, second_length: int) -> int:
    """The checksum of two parts, from that of each."""
    low = (first & 0xFFFF) + (second & 0xFFFF) - 1
    high = (first >> 16) + (second >> 16) + second_length * ((first & 0xFFFF) - 1)
    return (high % _ADLER_MODULUS) << 16 | low % _ADLER_MODULUS


def end(adler: int) -> bytes:
    return _LAST_BLOCK + adler.to_bytes(4)
