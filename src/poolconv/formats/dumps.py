"""Dumps for test benches: an NPY's samples without its header, as bytes or as lines of hex.

A dump says neither its size nor its type, so it can only be read against a result that has them.
"""

import os
import re
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from poolconv.errors import PoolconvError, ReadError, excerpt, option
from poolconv.formats.npy import NpyWriter
from poolconv.formats.reader import Reader
from poolconv.formats.registry import Format
from poolconv.image.arrays import UINT8, Array, DType
from poolconv.image.header import Header
from poolconv.image.image import BAND_BYTES, Image
from poolconv.image.layouts import Layout
from poolconv.options import Options

_DIGITS = np.frombuffer(b"0123456789abcdef", UINT8)
_COMMENT = re.compile(rb"//.*|/\*.*?\*/")
_NO_WORD = re.compile(rb"(?<!\S)(?!(?:0x)?[0-9a-f][0-9a-f_]*(?!\S))\S+")
_PLAIN = b"0123456789abcdef \t\r\n"


class DumpReader(Reader):
    def read_headers(self) -> Sequence[Image]:
        raise ReadError("a dump has no size or type, so it is no input; save it as NPY")


class BinWriter(NpyWriter):
    def _begin(self, header: Header, stored: Layout) -> None:
        pass

    def _bytes_of(self, samples: Array) -> memoryview:
        return np.ascontiguousarray(samples, samples.dtype.newbyteorder("<")).data


class HexWriter(BinWriter):
    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        _check_whole(header.dtype)
        return super().foresee(header, format, options)

    def _bytes_of(self, samples: Array) -> memoryview:
        words = np.ascontiguousarray(samples, samples.dtype.newbyteorder(">")).reshape(-1, 1)
        lines = np.full((len(words), 2 * words.itemsize + 1), ord("\n"), UINT8)
        lines[:, :-1:2], lines[:, 1::2] = (
            _DIGITS[words.view(UINT8) >> 4],
            _DIGITS[words.view(UINT8) & 15],
        )
        return lines.data


def read_dump(file: IO[bytes], format: Format, dtype: DType, count: int) -> Array:
    """Read the dump of a result that has that many values of that type. Its words may be wider."""
    if "digits" in format.holds:
        return _read_hex(file, dtype)
    size = os.fstat(file.fileno()).st_size
    widths = (2, 4, 8) if dtype.kind == "f" else [n for n in (1, 2, 4, 8) if n >= dtype.itemsize]
    width = next((width for width in widths if width * count == size), dtype.itemsize)
    if not size or size % width:
        raise ReadError(f"its {size} bytes are not samples of {dtype}, which ours are")
    return np.frombuffer(file.read(), f"<{dtype.kind}{width}")


def _read_hex(file: IO[bytes], dtype: DType) -> Array:
    _check_whole(dtype)
    blocks, bits = [], 8 * dtype.itemsize
    for words in _words(file):
        bits = max(bits, 4 * max(map(len, words)))
        if bits > 64:
            raise ReadError("it has a word of over 16 digits; put white space between the samples")
        blocks.append(np.array([int(word, 16) for word in words], np.uint64))
    if not blocks:
        raise ReadError("it has no words")
    spare, wide = np.uint64(64 - bits), np.dtype(f"{dtype.kind}8")
    values: Array = (np.concatenate(blocks) << spare).view(wide) >> int(spare)  # Extends the sign.
    return values.astype(dtype) if bits == 8 * dtype.itemsize else values


def _words(file: IO[bytes]) -> Iterator[list[bytes]]:
    while lines := file.readlines(BAND_BYTES):
        text = _COMMENT.sub(b" ", b"".join(lines).removeprefix(b"\xef\xbb\xbf")).lower()
        if text.translate(None, _PLAIN):
            text = re.sub(rb"^\s*@0+\s", b"", text.replace(b",", b" "))
            if odd := _NO_WORD.search(text):
                is_unknown = re.fullmatch(rb"[0-9a-fxz_]+", odd[0])
                fact = (
                    "was never set by the test bench" if is_unknown else "is no word of hex digits"
                )
                raise ReadError(f"{excerpt(odd[0].decode(errors='replace'))} {fact}")
            text = text.replace(b"0x", b"").replace(b"_", b"")
        if words := text.split():
            yield words


def _check_whole(dtype: DType) -> None:
    if dtype.kind == "f":
        raise PoolconvError(
            f"hex holds integers, and these steps give {dtype}; end them with {option('quantize')}"
        )
