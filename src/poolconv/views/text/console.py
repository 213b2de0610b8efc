"""Views as text or HTML, through Rich."""

import io
from collections.abc import Callable
from typing import Any, TextIO

from rich.console import Console

from poolconv.views.text.tables import View

_ENDLESS = 10_000  # Views fit themselves; Rich would cut numbers to make them fit.
_NOTEBOOK_WIDTH = 100
_STYLE = "white-space:pre;overflow-x:auto;line-height:1.2;font-family:monospace"
_HTML = f'<pre style="{_STYLE}">{{code}}</pre>'


def plain_console(file: TextIO, **settings: Any) -> Console:
    """One that takes no text for markup."""
    return Console(file=file, markup=False, highlight=False, emoji=False, **settings)


def render(view: View, console: Console) -> str:
    items = list(view)
    console.width = _ENDLESS
    with console.capture() as captured:
        for item in items:
            console.print(item)
    return captured.get()


def mime_bundle(make: Callable[[Any, int], View], subject: object) -> dict[str, str]:
    console = plain_console(io.StringIO(), record=True, force_jupyter=False, width=_ENDLESS)
    for item in make(subject, _NOTEBOOK_WIDTH):
        console.print(item)
    return {"text/html": console.export_html(code_format=_HTML, inline_styles=True)}
