"""Printing: views through Rich, records as JSON lines, errors as single lines."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from poolconv.spelling import printable

if TYPE_CHECKING:
    from rich.console import Console

    from poolconv.views.text.tables import View

FAILED, WRONG_USAGE, INTERRUPTED, CLOSED_PIPE, TERMINATED = 1, 2, 130, 141, 143


class ClosedPipeError(Exception):
    """The reader has gone. It is no OSError, which Click would turn into a failure."""


def complain(message: str) -> None:
    print(f"poolconv: {printable(message)}", file=sys.stderr, flush=True)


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
        from rich.console import Console

        console = Console(file=self.stream, markup=False, highlight=False, emoji=False)
        items = list(make(console))
        console.width = 10_000  # Views fit themselves; Rich would cut numbers to make them fit.
        with console.capture() as captured:
            for item in items:
                console.print(item)
        print(captured.get(), end="", file=self.stream, flush=True)
