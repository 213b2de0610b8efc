"""How a result shows itself in a notebook.

Views import the results, so a result cannot import its view. The package plugs that in here.
"""

from collections.abc import Callable

view: Callable[[object], dict[str, str]] | None = None


def mime_bundle(result: object) -> dict[str, str]:
    return view(result) if view else {}
