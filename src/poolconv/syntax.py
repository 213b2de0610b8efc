"""Steps as the command line spells them.

Each option is declared once, here. It serves both `pool --size 3` and `--pool max,size=3`.
"""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from poolconv.errors import UsageError, choose, excerpt
from poolconv.geometry import PAD_MODES, Shape
from poolconv.steps import (
    ACTIVATIONS,
    FLIPS,
    KERNEL_LAYOUTS,
    NAN_RULES,
    POOL_METHODS,
    Activation,
    Conv,
    Flip,
    Pool,
    Step,
)

_TIMES = r"[xX*\N{MULTIPLICATION SIGN}]"
_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}


def _integers(text: str, separator: str) -> list[int]:
    """The whole numbers between separators, or nothing if any part is something else."""
    parts = [part.strip() for part in re.split(separator, text)]
    whole = all(re.fullmatch(r"[-+]?[0-9]{1,30}", part) for part in parts)
    return [int(part) for part in parts] if whole else []


def _count(name: str, text: str) -> int:
    if len(numbers := _integers(text, ",")) != 1:
        raise UsageError(f"{name} is a whole number, not {excerpt(text)}")
    return numbers[0]


def _real(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError(f"{name} is a number such as 1.5, not {excerpt(text)}") from None


def _pair(name: str, text: str) -> tuple[int, int]:
    if len(numbers := _integers(text, _TIMES)) not in (1, 2):
        raise UsageError(f"{name} is a whole number or WIDTHxHEIGHT, not {excerpt(text)}")
    return numbers[-1], numbers[0]


def _pool_size(name: str, text: str) -> tuple[int, int] | str:
    return choose(name, text, ["global"]) if text.strip().isalpha() else _pair(name, text)


def _padding(name: str, text: str) -> tuple[int, ...] | str:
    if text.strip()[:1].isalpha():
        return text
    if "," not in text:
        return _pair(name, text)
    if len(sides := _integers(text, ",")) != 4:
        raise UsageError(f"padding is N, WxH or TOP,LEFT,BOTTOM,RIGHT, not {excerpt(text)}")
    return tuple(sides)


def _switch(name: str, text: str) -> bool:
    if text.strip().lower() not in _TRUTH:
        raise UsageError(f"{name} is true or false, not {excerpt(text)}")
    return _TRUTH[text.strip().lower()]


def _verbatim(name: str, text: str) -> str:
    return text


class StepOption(NamedTuple):
    name: str
    metavar: str | None  # None for a switch.
    help: str
    parse: Callable[[str, str], object] = _verbatim
    choices: tuple[str, ...] = ()


def _flag(name: str, text: str) -> StepOption:
    return StepOption(name, None, text, _switch)


def _choice(name: str, choices: tuple[str, ...], text: str) -> StepOption:
    listed = f"{text}: {choices[0]} (default), {', '.join(choices[1:])}."
    return StepOption(name, "NAME", listed, choices=choices)


def _window_options(default_stride: str) -> tuple[StepOption, ...]:
    padding = "N, WxH, TOP,LEFT,BOTTOM,RIGHT, valid, same, same-lower or full. Default: 0."
    return (
        StepOption("stride", "N|WxH", f"Step between windows. Default: {default_stride}.", _pair),
        StepOption("padding", "PADDING", padding, _padding),
        StepOption("dilation", "N|WxH", "Step between a window's taps. Default: 1.", _pair),
    )


class StepKind(NamedTuple):
    build: Callable[..., Step]
    options: tuple[StepOption, ...]  # The first may go without its key.


KINDS = {
    "conv": StepKind(
        Conv,
        (
            StepOption("kernel", "KERNEL", 'A name, rows as "1,0;0,1", or a text or .npy file.'),
            StepOption("size", "N|WxH", "Size of a box or gaussian kernel. Default: 3.", _pair),
            StepOption("sigma", "X", "Standard deviation of a gaussian kernel.", _real),
            *_window_options("1"),
            _choice("pad-mode", PAD_MODES, "What fills the padding"),
            _flag("flip-kernel", "Turn the kernel 180 degrees: true convolution."),
            _flag("normalize", "Divide the kernel by its sum."),
            StepOption("bias", "X|FILE", "Add a number, or one for each output channel."),
            _choice("kernel-layout", KERNEL_LAYOUTS, "Axes of 4-D weights"),
            StepOption("channels", "N", "Output channels, for a plan without weights.", _count),
        ),
    ),
    "pool": StepKind(
        Pool,
        (
            _choice("method", POOL_METHODS, "What each window becomes"),
            StepOption("size", "N|WxH|global", "Size of the window. Default: 2.", _pool_size),
            *_window_options("the size"),
            _flag("ceil", "Keep a last, partial window."),
            _flag("count-padding", "Let avg divide by the padding too."),
            _choice("nan", NAN_RULES, "What a window does with NaN"),
        ),
    ),
    "flip": StepKind(Flip, (_choice("axis", tuple(FLIPS), "How to mirror"),)),
    "activation": StepKind(Activation, (_choice("function", ACTIVATIONS, "The function"),)),
}


def parse_step(kind: str, value: str, more: Mapping[str, str] | None = None) -> Step:
    """A step from `max,size=3,stride=2`, and from any `more` options given on their own."""
    options = {option.name: option for option in KINDS[kind].options}
    arguments: dict[str, Any] = {}
    for key, text in [*_split_pairs(kind, value), *(more or {}).items()]:
        name = choose(f"{kind} key", key.replace("_", "-"), options)
        argument = name.replace("-", "_")
        if argument in arguments:
            raise UsageError(f"{name} is given twice; keep one")
        arguments[argument] = options[name].parse(name, text)
    return KINDS[kind].build(**arguments)


def _split_pairs(kind: str, value: str) -> list[tuple[str, str]]:
    """Only a comma before a key parts the pairs, so kernels and paddings keep theirs."""
    first, *others = KINDS[kind].options
    if kind == "conv" and os.path.isfile(value):
        return [(first.name, value)]
    switches = "|".join(option.name for option in others if option.metavar is None) or "(?!)"
    key = rf"\s*(?!dtype)[A-Za-z][\w-]*\s*=|\s*(?:{switches})\s*(?:,|$)"
    head, *parts = re.split(rf"(?:^|,)(?={key})", value)
    pairs = [(first.name, head.strip())] if head.strip() else []
    for part in parts:
        name, equals, text = part.partition("=")
        pairs.append((name.strip(" ,"), text.strip().rstrip(",") if equals else "true"))
    return pairs


def parse_shape(text: str) -> tuple[int, ...] | None:
    """(rows, columns[, channels]) from `WxH[xC]` or `N`; None if the text is no size."""
    numbers = _integers(text, _TIMES)
    if not 1 <= len(numbers) <= len(Shape._fields):
        return None
    return (numbers[:2][-1], numbers[0], *numbers[2:])
