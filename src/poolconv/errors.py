"""The errors that users see. Each message is one line: the cause, then the way out."""

import errno
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

_OTHER_LIBRARIES_NAMES = {
    "mean": "avg",
    "average": "avg",
    "majority": "mode",
    "constant": "zeros",
    "edge": "replicate",
    "nearest": "replicate",
    "wrap": "circular",
    "transpose": "diagonal",
    "blur": "box",
    "swish": "silu",
    "kernel-size": "size",
}
_NOT_BUILT = {
    ("conv key", name): "transposed convolution"
    for name in ("transpose", "transposed", "output-padding")
}
_NOT_BUILT |= {
    ("activation", name): name
    for name in [
        "celu",
        "elu",
        "gelu",
        "hardsigmoid",
        "hardtanh",
        "logsigmoid",
        "mish",
        "prelu",
        "rrelu",
        "selu",
    ]
}
_OPTION = re.compile("\0([a-z-]+)=([^\0]*)\0")  # No file's name can hold a NUL.
_LEAST_START = 3
_LEAST_LIKENESS = 0.75  # One wrong letter in four.


class PoolconvError(ValueError):
    """This input cannot be read, taken through the steps, or written."""

    def __init__(self, message: str = "") -> None:
        self.marked = message  # It still shows which words name an `option`.
        super().__init__(self.spelled(lambda name, value: f"--{name} {value}".rstrip()))

    def spelled(self, spell: Callable[[str, str], str]) -> str:
        """The message, with each option that it names as `spell` gives its name and value."""
        return _OPTION.sub(lambda found: spell(found[1], found[2]), self.marked)


class UsageError(PoolconvError):
    """The request is wrong, whatever the input."""


class ReadError(PoolconvError):
    """The input is damaged, or of a kind that cannot be read. That may show only while writing."""


class ClusterError(PoolconvError):
    """The cluster cannot be reached, or cannot do the work."""


@contextmanager
def context(
    label: str, kind: type[PoolconvError] | None = None, *, unless: tuple[type[Exception], ...] = ()
) -> Iterator[None]:
    """Say where an error arose. Inner code states only the fact."""
    try:
        yield
    except unless:
        raise
    except PoolconvError as error:
        raise (kind or type(error))(f"{label}: {error.marked}") from None
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            raise
        # Windows has its own words for a missing file, and calls a name with a * invalid.
        is_absent = error.filename and error.errno in (errno.ENOENT, errno.EINVAL)
        fact = os.strerror(errno.ENOENT) if is_absent else error.strerror or error
        raise (kind or PoolconvError)(f"{label}: {fact}") from error


def option(name: str, value: str = "") -> str:
    """An option in a message, marked so that Python's functions can name a keyword instead."""
    return f"\0{name}={value}\0"


def excerpt(text: str) -> str:
    """Users' text, quoted and short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def choose(what: str, name: str, known: Collection[str]) -> str:
    """Return `name` if it is known; otherwise fail, naming the nearest."""
    if (plain := str(name).strip().lower()) in known:
        return plain
    check_built(what, plain)
    meant = nearest(plain, known)
    hint = f"did you mean '{meant}'?" if meant else f"choose from {', '.join(known)}"
    raise UsageError(f"unknown {what} {excerpt(str(name))}; {hint}")


def check_built(what: str, name: str) -> None:
    """Fail if the name asks for something that other tools have and poolconv lacks."""
    if feature := _NOT_BUILT.get((what, name)):
        raise UsageError(
            f"{feature} is not built into poolconv" + f"; drop {excerpt(name)}" * (feature != name)
        )


def nearest(name: str, known: Collection[str]) -> str | None:
    """The known name that this is another word for, a misspelling of, or the start of."""
    from difflib import get_close_matches

    if (ours := _OTHER_LIBRARIES_NAMES.get(name)) and ours in known:
        return ours
    likely = get_close_matches(name, known, n=1, cutoff=_LEAST_LIKENESS)
    likely += (one for one in known if sorted(one) == sorted(name))
    likely += (one for one in known if len(name) >= _LEAST_START and one.startswith(name))
    digits = re.findall(r"\d", name)  # One that differs is meant, as in int4.
    return next((one for one in likely if not digits or re.findall(r"\d", one) == digits), None)


def describe(error: Exception, source: str) -> str:
    """One line for anything that went wrong with an input."""
    if isinstance(error, PoolconvError):
        return str(error)
    if isinstance(error, MemoryError) or "can't start new thread" in str(error):
        return f"{source}: not enough memory; try fewer --jobs, or one --frame"
    failure = f"{source}: poolconv itself failed ({type(error).__name__}: {error})"
    if os.environ.get("POOLCONV_DEBUG", "0") in ("", "0"):
        return f"{failure}; POOLCONV_DEBUG=1 shows where"
    from traceback import print_exception

    print_exception(error)  # Here, because a worker process hands back only the line.
    return failure


def from_extra(module: str, extra: str, feature: str) -> Any:
    """Import a module that comes with one of poolconv's extras, or else say how to install that."""
    try:
        return import_module(module)
    except ImportError:
        raise PoolconvError(
            f'{feature} needs poolconv[{extra}]; in its folder, run: pip install ".[{extra}]"'
        ) from None
