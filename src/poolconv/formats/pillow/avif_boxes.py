"""An animated AVIF's play count and dates, which Pillow neither gives nor takes.

The edit list says whether the frames repeat and how long they last once; the track's duration is
that of all the plays.
"""

import struct
from collections.abc import Iterator

_PARENTS = (b"moov", b"trak", b"mdia", b"edts")
_BOX = struct.Struct(">I4s")
_FLAGS_END, _REPEATS = 4, 1  # Each box here begins with a byte of version and three of flags.
_BEFORE_DURATION = {b"mvhd": 4, b"tkhd": 8}  # Bytes between the two dates and the duration.
_FIRST_EDIT = 8


def plays_of(data: bytes) -> int:
    """0 is for ever, which is also what viewers make of a file that does not say."""
    boxes = dict(_boxes(memoryview(data)))
    if b"elst" not in boxes or b"tkhd" not in boxes:
        return 0
    if not boxes[b"elst"][_FLAGS_END - 1] & _REPEATS:
        return 1
    total, once = _duration(b"tkhd", boxes[b"tkhd"]), _once(boxes[b"elst"])
    is_endless = set(total) == {0xFF}
    return 0 if is_endless or not once else -(-int.from_bytes(total) // once)


def settle(data: bytearray, plays: int) -> None:
    """Write the play count into an endless animation, and clear the time at which it was made."""
    boxes = list(_boxes(memoryview(data)))
    once = _once(dict(boxes)[b"elst"])
    for kind, body in boxes:
        if kind in (b"mvhd", b"tkhd", b"mdhd"):
            dates = 2 * _time_bytes(body)
            body[_FLAGS_END : _FLAGS_END + dates] = bytes(dates)
        if kind in _BEFORE_DURATION and plays:
            _duration(kind, body)[:] = (once * plays).to_bytes(_time_bytes(body))
        if kind == b"elst" and plays == 1:
            body[_FLAGS_END - 1] &= ~_REPEATS


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while len(data) >= _BOX.size:
        length, kind = _BOX.unpack_from(data)
        if length < _BOX.size:  # To the end of the file, or larger than any header.
            return
        body, data = data[_BOX.size : length], data[length:]
        yield from _boxes(body) if kind in _PARENTS else [(kind, body)]


def _time_bytes(body: memoryview) -> int:
    return 8 if body[0] else 4


def _duration(kind: bytes, body: memoryview) -> memoryview:
    start = _FLAGS_END + 2 * _time_bytes(body) + _BEFORE_DURATION[kind]
    return body[start : start + _time_bytes(body)]


def _once(edits: memoryview) -> int:
    return int.from_bytes(edits[_FIRST_EDIT : _FIRST_EDIT + _time_bytes(edits)])
