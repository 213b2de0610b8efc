"""The errors that users see. Each message is one line: the cause, then the way out."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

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
    "kernel-size": "size",
}


class PoolconvError(ValueError):
    """This input cannot be read, taken through the steps, or written."""


class UsageError(PoolconvError):
    """The request is wrong, whatever the input."""


class ReadError(PoolconvError):
    """The input is damaged, or of a kind that cannot be read. That may show only while writing."""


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
        raise (kind or type(error))(f"{label}: {error}") from None
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            raise
        raise (kind or PoolconvError)(f"{label}: {error.strerror or error}") from error


def excerpt(text: str) -> str:
    """Users' text, quoted and short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def choose(what: str, name: str, known: Collection[str]) -> str:
    """Return `name` if it is known; otherwise fail, naming the nearest."""
    if (plain := str(name).strip().lower()) in known:
        return plain
    from difflib import get_close_matches

    nearest = get_close_matches(_OTHER_LIBRARIES_NAMES.get(plain, plain), known, n=1, cutoff=0.55)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(known)}"
    raise UsageError(f"unknown {what} {excerpt(str(name))}; {hint}")


def describe(error: Exception, source: str) -> str:
    """One line for anything that went wrong with an input."""
    if isinstance(error, PoolconvError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{source}: not enough memory; try fewer --jobs, or one --frame"
    return f"{source}: poolconv itself failed ({type(error).__name__}: {error})"
