"""Steps as the command line spells them.

A step declares each of its keys once, and that serves both `pool --size 3` and `--pool max,size=3`.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from poolconv.errors import UsageError, choose, excerpt
from poolconv.geometry import Shape

_TIMES = r"[xX*\N{MULTIPLICATION SIGN}]"
_PASTED_KEYWORDS = "dtype|device|requires_grad|grad_fn|shape"  # They belong to an array.
_MOST_SPELLED = 4
_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}


def _integers(text: str, separator: str) -> list[int]:
    """The whole numbers between separators, or nothing if any part is something else."""
    parts = [part.strip() for part in re.split(separator, text)]
    whole = all(re.fullmatch(r"[-+]?[0-9]{1,30}", part) for part in parts)
    return [int(part) for part in parts] if whole else []


def whole(name: str, text: str) -> int:
    if len(numbers := _integers(text, ",")) != 1:
        raise UsageError(f"{name} is a whole number, not {excerpt(text)}")
    return numbers[0]


def real(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError(f"{name} is a number such as 1.5, not {excerpt(text)}") from None


def pair(name: str, text: str, *, or_depth: bool = False) -> int | tuple[int, ...]:
    """Read one number, or a width, a height and perhaps a depth. Those come in NumPy's order."""
    if not 1 <= len(numbers := _integers(text, _TIMES)) <= 2 + or_depth:
        forms = ", WIDTHxHEIGHT or WIDTHxHEIGHTxDEPTH" if or_depth else " or WIDTHxHEIGHT"
        raise UsageError(f"{name} is a whole number{forms}, not {excerpt(text)}")
    return numbers[0] if len(numbers) == 1 else tuple(numbers[::-1])


def padding(name: str, text: str) -> int | tuple[int, ...] | str:
    if text.strip()[:1].isalpha():
        return text
    if "," not in text:
        return pair(name, text)
    if len(sides := _integers(text, ",")) != 4:
        raise UsageError(f"padding is N, WxH or TOP,LEFT,BOTTOM,RIGHT, not {excerpt(text)}")
    return tuple(sides)


def _truth(name: str, text: str) -> bool:
    if text.strip().lower() not in _TRUTH:
        raise UsageError(f"{name} is true or false, not {excerpt(text)}")
    return _TRUTH[text.strip().lower()]


def _verbatim(name: str, text: str) -> str:
    return text


class Key(NamedTuple):
    name: str
    metavar: str | None  # None for a switch.
    help: str
    parse: Callable[[str, str], object] = _verbatim  # Takes the key's name and its text.
    choices: tuple[str, ...] = ()
    is_file: bool = False  # Whether it may name one, whatever commas the name holds.

    @property
    def argument(self) -> str:
        return self.name.replace("-", "_")


def switch(name: str, text: str) -> Key:
    return Key(name, None, text, _truth)


def choice(name: str, choices: tuple[str, ...], text: str) -> Key:
    listed = f"{text}: {choices[0]} (default), {', '.join(choices[1:])}."
    return Key(name, "NAME", listed, choices=choices)


def spell(kind: str, first: str | None, **others: object) -> str:
    """A step's text, less the keys that are off."""
    pairs = [
        f"{key.replace('_', '-')}={'true' if value is True else value}"
        for key, value in others.items()
        if value
    ]
    return f"{kind} {','.join([first, *pairs] if first else pairs)}"


def source_name(source: object, otherwise: str) -> str | None:
    """How numbers were given, if that can be spelled."""
    if isinstance(source, str | os.PathLike | int | float):
        return str(source)
    if (
        isinstance(source, list | tuple)
        and len(source) <= _MOST_SPELLED
        and all(isinstance(n, int | float) for n in source)
    ):
        return ",".join(map(str, source))
    return None if source is None else otherwise


def parse_arguments(
    kind: str, keys: Sequence[Key], text: str, more: Mapping[str, str]
) -> dict[str, Any]:
    by_name = {key.name: key for key in keys}
    arguments: dict[str, Any] = {}
    for name, value in [*_split_pairs(keys, text), *more.items()]:
        key = by_name[choose(f"{kind} key", name.replace("_", "-"), by_name)]
        if key.argument in arguments:
            raise UsageError(f"{key.name} is given twice; keep one")
        arguments[key.argument] = key.parse(key.name, value)
    return arguments


def _split_pairs(keys: Sequence[Key], text: str) -> list[tuple[str, str]]:
    """Only a comma before a key parts the pairs, so kernels and paddings keep theirs."""
    first, *others = keys
    if first.is_file and os.path.isfile(text):
        return [(first.name, text)]
    switches = "|".join(key.name for key in others if key.metavar is None) or "(?!)"
    key = rf"\s*(?!{_PASTED_KEYWORDS})[A-Za-z][\w-]*\s*=|\s*(?:{switches})\s*(?:,|$)"
    head, *parts = re.split(rf"(?:^|,)(?={key})", text)
    pairs = [(first.name, head.strip())] if head.strip() else []
    for part in parts:
        name, equals, value = part.partition("=")
        pairs.append((name.strip(" ,"), value.strip().rstrip(",") if equals else "true"))
    return pairs


def parse_shape(text: str) -> tuple[int, ...] | None:
    """(rows, columns[, channels]) from `WxH[xC]` or `N`; None if the text is no size."""
    numbers = _integers(text, _TIMES)
    if not 1 <= len(numbers) <= len(Shape._fields):
        return None
    return (numbers[:2][-1], numbers[0], *numbers[2:])
