"""Measuring words and numbers, and making them fit."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from PIL import ImageFont

from poolconv.spelling import printable, shared_digits, short
from poolconv.views import phrases

LEAST_SIZE = 14  # Smaller numbers are left out.
LEADING = 1.3
_MEASURED_AT = 100
_DIGITS_AND_SIZES = (4, 22), (3, LEAST_SIZE), (2, 0)  # Fewer digits, unless they can be this large.
_TALLEST = 0.44  # Of a cell.


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def in_ascii(text: str) -> str:
    """Pillow's own font has little more, so the rest is spelled out."""
    return printable(text).encode("ascii", "backslashreplace").decode()


@lru_cache(maxsize=4096)
def width_of(text: str, size: float = 1) -> float:
    return font(_MEASURED_AT).getlength(in_ascii(text)) * size / _MEASURED_AT


def wrapped(text: str, size: float, room: float, most: int) -> list[str]:
    """At `most` that many lines, each within the room. What is left over becomes dots."""
    letters = max(int(room / (size * width_of("i"))), 4)
    text = text[: (most + 1) * letters]
    while True:
        lines = phrases.wrapped(text, letters)
        if len(lines) > most:
            lines[most - 1 :] = [f"{lines[most - 1][:-3]}..."]
        if letters <= 4 or all(width_of(line, size) <= room for line in lines):
            return lines
        letters -= 1


def spelled_to_fit(values: Iterable[Any], cell: float, share: float) -> tuple[list[str], int]:
    """Numbers for square cells, and the one size at which none is wider than that share of one."""
    values = list(values)
    shared = shared_digits(values)
    for digits, enough in _DIGITS_AND_SIZES:
        labels = [short(value, shared + digits) for value in values]
        size = min(cell * share / max(map(width_of, labels), default=1), cell * _TALLEST)
        if size >= enough:
            break
    return labels, int(size)
