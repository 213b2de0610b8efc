"""Telling spare bytes from damage, by following each scan's codes to the end of its last block."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

import numpy as np
from imagecodecs import jpeg8_encode

from poolconv.formats.jpeg import segments
from poolconv.formats.jpeg.codes import Codes, Table, tables_in
from poolconv.formats.jpeg.segments import FrameHeader, ScanHeader, Segment, Splitter
from poolconv.formats.reader import corrupt

_RESTART = re.compile(rb"\xff([\xd0-\xd7])")
_AC = 0x10  # Added to a table's number, in its name.
_BLOCK_SIDE = 8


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
