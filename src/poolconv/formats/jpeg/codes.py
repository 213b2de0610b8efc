"""Stepping over JPEG's Huffman codes, to learn where each block ends. No sample is computed.

The rules are those of ITU-T T.81: annex C for tables, F for sequential scans, G for progressive.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from poolconv.formats.jpeg.segments import COEFFICIENTS

# For the next 16 bits: how many the code and its value take, the zeros before it, and its size.
Table: TypeAlias = list[tuple[int, int, int]]

_LONGEST_CODE = 16
_SIXTEEN_ZEROS = 15  # The run that, without a value, does not end the block.
_NO_SUCH_CODE = (1 << 48, 0, 0)  # It leads beyond any data, so that no loop need test for it.


def tables_in(body: bytes) -> Iterator[tuple[int, Table]]:
    """The tables that a segment defines, each after the byte that names it."""
    while body:
        name, counts, body = body[0], body[1 : 1 + _LONGEST_CODE], body[1 + _LONGEST_CODE :]
        table: Table = []
        for length, count in enumerate(counts, 1):
            symbols, body = body[:count], body[count:]
            for run, size in (divmod(symbol, 16) for symbol in symbols):
                table += [(length + size, run, size)] * (1 << _LONGEST_CODE - length)
        yield name, table + [_NO_SUCH_CODE] * ((1 << _LONGEST_CODE) - len(table))


class Codes:
    """A place in the bits between two markers. Any broken rule raises `IndexError`."""

    def __init__(self, data: bytes) -> None:
        overlapping = np.ndarray(len(data), ">u4", data + bytes(3), strides=(1,))
        self._words = overlapping.astype(np.uint32).data  # The 32 bits from each byte on.
        self.at, self.length = 0, 8 * len(data)
        self._ended_blocks = 0  # In a progressive scan, one code can end many blocks.

    def is_padded_with(self, bit: int) -> bool:
        """Whether the rest of this byte is all that bit. The standard pads with ones."""
        count = -self.at % 8
        return self._peek(count) == bit * ((1 << count) - 1)

    def is_amid_zeros(self) -> bool:
        """Whether the four bytes before this place, and the next one, are all zero."""
        end = -(-self.at // 8)
        return end >= 4 and not (self._words[end - 4] or self._words[end - 3])

    def pass_block(self, dc: Table, ac: Table) -> None:
        """A whole block of a sequential scan. Nearly all the time goes here, so it calls little."""
        self.pass_dc(dc)
        words, at, index = self._words, self.at, 1
        while index < COEFFICIENTS:
            bits, run, size = ac[words[at >> 3] >> 16 - (at & 7) & 0xFFFF]
            at += bits
            if not size and run != _SIXTEEN_ZEROS:
                break
            index += run + 1
        if index > COEFFICIENTS:
            raise IndexError
        self.at = at

    def pass_dc(self, dc: Table) -> None:
        self.at += dc[self._peek(_LONGEST_CODE)][0]

    def pass_band(self, ac: Table, band: range, nonzero: int) -> int:
        """Some coefficients of a progressive block. `nonzero` has a bit for each that earlier
        scans gave a value, and that now takes one bit more. Returns it brought up to date."""
        index = band.start
        while index < band.stop and not self._ended_blocks:
            bits, run, size = ac[self._peek(_LONGEST_CODE)]
            self.at += bits
            if not size and run != _SIXTEEN_ZEROS:
                self._ended_blocks = (1 << run) + self._peek(run)
                self.at += run
                break
            while (has_value := nonzero >> index & 1) or run:
                self.at += has_value
                run -= not has_value
                index += 1
            if index >= band.stop:
                raise IndexError
            nonzero |= bool(size) << index
            index += 1
        if self._ended_blocks:
            self._ended_blocks -= 1
            self.at += (nonzero % (1 << band.stop) >> index).bit_count()
        return nonzero

    def _peek(self, count: int) -> int:
        if not count:
            return 0
        return self._words[self.at >> 3] >> 32 - count - (self.at & 7) & (1 << count) - 1
