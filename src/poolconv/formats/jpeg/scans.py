"""Telling spare bytes from damage, by following each scan's Huffman codes to the end of its last
block. No sample is computed.

The rules are those of ITU-T T.81: annex C for tables, F for sequential scans, G for progressive.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import TypeAlias

import numpy as np
from imagecodecs import jpeg8_encode

from poolconv.formats.jpeg import segments
from poolconv.formats.jpeg.segments import COEFFICIENTS, FrameHeader, ScanHeader, Segment, Splitter
from poolconv.formats.reader import corrupt

_RESTART = re.compile(rb"\xff([\xd0-\xd7])")
_AC = 0x10  # Added to a table's number, in its name.
_BLOCK_SIDE = 8
# For the next 16 bits: how many the code and its value take, the zeros before it, and its size.
Table: TypeAlias = list[tuple[int, int, int]]

_LONGEST_CODE = 16
_SIXTEEN_ZEROS = 15  # The run that, without a value, does not end the block.
_NO_SUCH_CODE = (1 << 48, 0, 0)  # It leads beyond any data, so that no loop need test for it.


def trimmed(frame: FrameHeader, parts: list[Segment]) -> Iterator[Segment]:
    """The segments, with nothing left between a last block and the marker after it."""
    walk = _Walk(frame)
    for part in parts:
        if part.marker == segments.HUFFMAN_TABLES:
            walk.tables.update(tables_in(part.body))
        elif part.marker == segments.RESTART_INTERVAL:
            walk.interval = int.from_bytes(part.body)
        elif part.marker == segments.SCAN:
            try:
                part = part._replace(coded=b"".join(walk.trim(frame.scan(part.body), part.coded)))
            except LookupError:
                raise corrupt("JPEG", "its coded pixels are damaged or cut short") from None
        yield part


class _Walk:
    """A unit is what the standard calls an MCU: the blocks that cover one patch of the picture."""

    def __init__(self, frame: FrameHeader) -> None:
        self._frame, self.tables, self.interval = frame, dict(_standard_tables()), 0
        self._nonzero: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))

    def trim(self, scan: ScanHeader, coded: bytes) -> Iterator[bytes]:
        units, pass_unit = self._count_units(scan), self._unit_passer(scan)
        pieces, interval = _RESTART.split(coded), self.interval or units
        stretches, restarts = pieces[::2], pieces[1::2]
        starts = range(0, units, interval)
        for number, start in enumerate(starts):
            if number:
                if restarts[number - 1] != (marker := segments.restart(number - 1))[1:]:
                    raise IndexError
                yield marker
            data = stretches[number].rstrip(b"\xff").replace(b"\xff\0", b"\xff")
            codes = Codes(data)
            for unit in range(start, min(start + interval, units)):
                pass_unit(codes, unit)
            used = -(-codes.at // 8)
            if used > len(data) or (used < len(data) and self._lost_count(codes, pass_unit)):
                raise IndexError
            yield data[:used].replace(b"\xff", b"\xff\0")
        if any(stretch.strip(b"\0\xff") for stretch in stretches[len(starts) :]):
            raise IndexError

    def _lost_count(self, codes: Codes, pass_unit: Callable[[Codes, int], None]) -> bool:
        """Damage can leave bytes over too, if it splits a block in two. But then those bytes are
        the true last units, and the padding comes after them."""
        if codes.is_amid_zeros():  # As an unfinished download is. Zeros are valid codes.
            return True
        if not (codes.is_padded_with(1) or codes.is_padded_with(0)):
            return True
        if self._frame.is_progressive:  # Its blocks cannot be followed beyond the picture.
            return False
        with suppress(IndexError):
            while codes.length - codes.at >= 8:
                pass_unit(codes, 0)
            return codes.at <= codes.length and codes.is_padded_with(1)
        return False

    def _count_units(self, scan: ScanHeader) -> int:
        frame = self._frame
        widest, tallest = (max(factors) for factors in zip(*frame.sampling, strict=True))
        across, down = frame.sampling[scan.channels[0]] if len(scan.channels) == 1 else (1, 1)
        columns: int = -(-frame.width * across // (_BLOCK_SIDE * widest))
        rows: int = -(-frame.height * down // (_BLOCK_SIDE * tallest))
        return rows * columns

    def _unit_passer(self, scan: ScanHeader) -> Callable[[Codes, int], None]:
        tables, blocks = self.tables, []
        for channel, (dc, ac) in zip(scan.channels, scan.tables, strict=True):
            across, down = self._frame.sampling[channel] if len(scan.channels) > 1 else (1, 1)
            blocks += [(dc, _AC + ac)] * (across * down)
        nonzero = self._nonzero[scan.channels[0]]

        def sequential(codes: Codes, unit: int) -> None:
            for dc, ac in blocks:
                codes.pass_block(tables[dc], tables[ac])

        def first_dc(codes: Codes, unit: int) -> None:
            for dc, _ in blocks:
                codes.pass_dc(tables[dc])

        def finer_dc(codes: Codes, unit: int) -> None:
            codes.at += len(blocks)

        def band(codes: Codes, unit: int) -> None:
            nonzero[unit] = codes.pass_band(tables[blocks[0][1]], scan.band, nonzero[unit])

        if not self._frame.is_progressive:
            return sequential
        if scan.band.start:
            return band
        return finer_dc if scan.refines else first_dc


@cache
def _standard_tables() -> dict[int, Table]:
    """Webcams leave out the tables that the standard suggests. Our encoder writes just those."""
    sample = bytes(jpeg8_encode(np.zeros((1, 1, 3), np.uint8), optimize=False))
    header = Splitter.of(sample).header()
    bodies = (part.body for part in header if part.marker == segments.HUFFMAN_TABLES)
    return dict(tables_in(b"".join(bodies)))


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
