"""The two things taken from EXIF. The rest, locations included, is never carried."""

import struct
from contextlib import suppress

from poolconv.image.header import Resolution

_ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION, _UNIT = 274, 282, 283, 296
_UNITS: dict[float, str] = {2: "inch", 3: "cm"}
_SHORT, _LONG, _RATIONAL, _BYTES = 3, 4, 5, 7


def orientation(exif: bytes | None) -> int:
    return int(numbers(exif).get(_ORIENTATION, 1))


def resolution(exif: bytes | None) -> Resolution | None:
    tags = numbers(exif)
    x, y = tags.get(_X_RESOLUTION), tags.get(_Y_RESOLUTION)
    unit = _UNITS.get(tags.get(_UNIT, 0), "")
    return Resolution(x, y, unit) if x and y and (unit or x != y) else None


def byte_order(block: bytes) -> str:
    return "<" if block.startswith(b"II") else ">"


def numbers(exif: bytes | None) -> dict[int, float]:
    """The first directory's numbers, by tag. Pillow's reader takes longer to import than a small
    JPEG takes to decode. Like viewers, this keeps what it can of broken EXIF."""
    block = (exif or b"").removeprefix(b"Exif\0\0")
    order = byte_order(block)
    tags: dict[int, float] = {}
    with suppress(struct.error):
        (start,) = struct.unpack_from(f"{order}I", block, 4)
        (count,) = struct.unpack_from(f"{order}H", block, start)
        for at in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind, _, value = struct.unpack_from(f"{order}HHII", block, at)
            if kind == _SHORT:
                (tags[tag],) = struct.unpack_from(f"{order}H", block, at + 8)
            elif kind in (_LONG, _BYTES):  # For bytes, it is where they are.
                tags[tag] = value
            elif kind == _RATIONAL and value + 8 <= len(block):
                top, bottom = struct.unpack_from(f"{order}II", block, value)
                tags[tag] = top / bottom if bottom else 0
    return tags
