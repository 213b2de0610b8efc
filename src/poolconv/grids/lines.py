"""From bytes to the lines that say something, which of those are titles, and what each word is."""

import json
import re
from itertools import takewhile
from typing import NamedTuple

from poolconv.errors import PoolconvError, excerpt

PADDING = ' \t\N{NO-BREAK SPACE},;"'  # All that a spreadsheet writes for empty cells.
_LOOKALIKES = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{FRACTION SLASH}"
    "\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}",
    '--/""',
)
# A line that ends as a factor does, or gives the value of missing cells as a map's header does.
_SAYS_MORE = re.compile(
    r"[\d)\]]\s*[*x\N{MULTIPLICATION SIGN}]$|=\s*(-|\[?-?1\s*/\s*\d+\]?)$"
    r"|\\frac|[\u00bc-\u00be\u2150-\u215e]"
    r"|^(no_?data(_value)?|null)\W+\d",
    re.IGNORECASE,
)
_UNUSUAL_SPACE = re.compile("[\u1680\u2000-\u200a\u202f\u205f\u3000]")
_NUMERIC = re.compile(r"[-+]?(?:[\d.,/]+(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_MISSING = re.compile(r"<?n[./]?a[.>]?|null|none|missing", re.IGNORECASE)
_NAME = re.compile(r"[\W_]*+(?!(?:nan|inf|infinity)\b)[^\W\d_]", re.IGNORECASE)
_ERROR = re.compile(r"#[¡¿]?[^\W\d_][\w/]*[!?]?")
_LONGEST_WHOLE = 100  # Digits. Python refuses to make an `int` of very many.


class Line(NamedTuple):
    number: int  # From 1; 0 for a row that brackets or semicolons marked off.
    text: str


def decode(data: bytes) -> str:
    # A stray byte is harmless in a title or a comment, and is refused in a number.
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:
        raise PoolconvError("not a supported picture, an NPY array or a grid of text")
    return text


def content_lines(text: str) -> list[Line]:
    """Without comments and blank lines. Every unusual space becomes a no-break space."""
    if not text.isascii():
        text = _UNUSUAL_SPACE.sub("\N{NO-BREAK SPACE}", text.translate(_LOOKALIKES))
    numbered = enumerate(map(_without_comment, text.splitlines()), 1)
    lines = [Line(number, line) for number, line in numbered if line.strip(PADDING)]
    # A line of `###` is a ruler, except in a single column, where it could be a cell.
    unruled = [line for line in lines if line.text.strip().strip("#")]
    is_column = all(len(words_of(line.text)) == 1 for line in unruled[-2:])
    return lines if is_column else unruled


def split_titles(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """The lines of words at the top, and the rest."""
    for start, line in enumerate(lines):
        if not starts_with_name(line.text):
            return lines[:start], lines[start:]
    start = len(lines)
    while start and _could_be_named_row(lines[start - 1].text):
        start -= 1
    return lines[:start], lines[start:]


def check_is_title(line: Line, width: int) -> None:
    """A first row with a slip or a gap in it must not vanish as a title."""
    if _SAYS_MORE.search(line.text[-200:].strip(PADDING)):
        raise PoolconvError(
            f"{excerpt(line.text.strip(PADDING))} may change what the numbers mean; write a factor "
            "as `1/16 *` before them, or start a title with # and a space"
        )
    words = words_of(line.text)
    values = sum(map(is_value, words))
    has_slip = values >= width or (len(words) == width and 2 * values >= width)
    has_gap = values == len(words) and len(re.split("[,;\t]", line.text)) >= width
    if words and (has_slip or has_gap):
        raise PoolconvError(
            f"row 1: {excerpt(words[0])} is not a number; "
            "if the line is a title, start it with # and a space"
        )


def _without_comment(text: str) -> str:
    if text.lstrip().startswith(("%", "```")):
        return ""
    if "//" in text and not re.search(r"[])]\s*//\s*\d+\s*$", text):  # That is a division.
        text = text.partition("//")[0]
    before, mark, after = text.partition("#")
    words = list(takewhile(lambda word: word != "#", words_of(mark + after)))
    is_cell = words and is_sheet_error(words[0]) and all(map(is_value, words))
    return text if is_cell else before


def _could_be_named_row(text: str) -> bool:
    *others, last = re.split(r"[\s,;]", text.replace('"', "").strip(" "))
    return bool(others) and (not last or is_value(last))


def words_of(text: str) -> list[str]:
    """A rough split, for lines whose delimiter is not known."""
    return re.findall(r'[^\s,;"]+', text)


def is_sheet_error(word: str) -> bool:
    """`#DIV/0!` and its kin, in any language, or the `###` of too narrow a column."""
    return bool(re.fullmatch("###+", word) or (_ERROR.fullmatch(word) and word.isupper()))


def is_missing(word: str) -> bool:
    return bool(_MISSING.fullmatch(word)) or is_sheet_error(word)


def is_value(word: str) -> bool:
    """Whether it belongs among the numbers, even if it cannot be read as one."""
    return bool(_NUMERIC.fullmatch(word)) or is_missing(word)


def starts_with_name(text: str) -> bool:
    return bool(_NAME.match(text))


def parse_number(cell: str, place: str) -> tuple[int | float, int | float]:
    """A cell as its numerator and denominator: `1/9` stays exact."""
    try:
        top, slash, bottom = cell.partition("/")
        numerator, denominator = _plain_number(top), _plain_number(bottom) if slash else 1
    except ValueError:
        raise not_a_number(cell, place) from None
    if denominator == 0:
        raise PoolconvError(f"{place}: {excerpt(cell)} divides by zero")
    return numerator, denominator


def not_a_number(cell: str, place: str) -> PoolconvError:
    problem = f"{excerpt(cell)} is not a number" if cell else "a cell is empty"
    return PoolconvError(f"{place}: {problem}")


def _plain_number(text: str) -> int | float:
    if "_" in text:
        raise ValueError(text)
    is_whole = len(text) < _LONGEST_WHOLE and text.lstrip("+-").isdecimal()
    return int(text) if is_whole else float(text)
