"""How a plan or a report shows itself in a notebook.

This is the one place where a lower layer calls on the views, and only when a notebook asks.
"""

from importlib import import_module


def display(view: str, subject: object) -> dict[str, str]:
    """What `_repr_mimebundle_` returns. `view` names a function under `views.text`."""
    module, _, name = view.rpartition(".")
    make = getattr(import_module(f"poolconv.views.text.{module}"), name)
    bundle: dict[str, str] = import_module("poolconv.views.text.console").mime_bundle(make, subject)
    return bundle
