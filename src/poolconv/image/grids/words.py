"""What one word is: a number, a stand-in for a missing number, or a name."""

import re

from poolconv.errors import PoolconvError, excerpt

_NUMERIC = re.compile(r"[-+]?(?:[\d.,/]+(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_MISSING = re.compile(r"<?n[./]?a[.>]?|null|none|missing", re.IGNORECASE)
_NAME = re.compile(r"[\W_]*+(?!(?:nan|inf|infinity)\b)[^\W\d_]", re.IGNORECASE)
_ERROR = re.compile(r"#[¡¿]?[^\W\d_][\w/]*[!?]?")
_LONGEST_WHOLE = 100  # Digits. Python refuses to make an `int` of very many.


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
