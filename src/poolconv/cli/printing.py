"""Printing: views through Rich, records as JSON lines, errors as single lines."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from poolconv.spelling import printable

if TYPE_CHECKING:
    from rich.console import Console

    from poolconv.views.text.tables import View

FAILED, WRONG_USAGE, INTERRUPTED, CLOSED_PIPE = 1, 2, 130, 141
SIGNALLED = 128  # Plus the signal's number.


class ClosedPipeError(Exception):
    """The reader has gone. It is no OSError, which Click would turn into a failure."""


def complain(message: str) -> None:
    with suppress(OSError):  # The exit status still tells.
        print(f"poolconv: {printable(message)}", file=sys.stderr, flush=True)


def fill_closed_streams() -> None:
    """What is printed to a closed stream is dropped, but an image sent there fails to be written.
    Its descriptor is taken, or else the next file opened would be mistaken for the stream."""
    closed = [name for name in ("stdin", "stdout", "stderr") if getattr(sys, name) is None]
    for _ in closed:
        os.open(os.devnull, os.O_RDONLY)  # It gets the lowest number that is free.
    for name in closed:
        setattr(sys, name, open(os.devnull, "r+", encoding="utf-8"))  # noqa: SIM115


class Printer(NamedTuple):
    json: bool = False
    quiet: bool = False
    to_stderr: bool = False  # Because the image goes to standard output.

    @property
    def stream(self) -> TextIO:
        return sys.stderr if self.to_stderr else sys.stdout

    @property
    def prints_tables(self) -> bool:
        return not (self.json or self.quiet)

    def record(self, fields: dict[str, Any]) -> None:
        import json

        print(json.dumps(fields), file=self.stream, flush=True)

    def view(self, make: Callable[[Console], View]) -> None:
        from poolconv.views.text.tables import PlainConsole

        console = PlainConsole(self.stream)
        console.show(make(console))
