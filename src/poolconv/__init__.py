"""Do to an image exactly what a CNN layer does, and see what was lost.

>>> import poolconv
>>> poolconv.apply([[1, 3, 2, 0], [4, 6, 1, 1]], [poolconv.Pool("max", size=2)])
array([[6, 2]])
"""

from importlib import import_module
from typing import TYPE_CHECKING

from poolconv import notebooks

if TYPE_CHECKING:
    from poolconv.api import apply, check, explain, figure, process
    from poolconv.errors import PoolconvError
    from poolconv.options import Options
    from poolconv.output.report import Report
    from poolconv.planning import Plan, plan
    from poolconv.steps import Activation, Conv, Flip, Norm, Pool, Quantize, Scale

__version__ = "0.2.0"
__all__ = [
    "Activation",
    "Conv",
    "Flip",
    "Norm",
    "Options",
    "Plan",
    "Pool",
    "PoolconvError",
    "Quantize",
    "Report",
    "Scale",
    "apply",
    "check",
    "explain",
    "figure",
    "plan",
    "process",
]


def __getattr__(name: str) -> object:
    """Import a name when it is first used, so that `poolconv --help` does not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'poolconv' has no attribute {name!r}")
    homes = map(import_module, ("poolconv.steps", "poolconv.planning", "poolconv.api"))
    return next(getattr(home, name) for home in homes if hasattr(home, name))


def __dir__() -> list[str]:
    return __all__


notebooks.view = lambda result: import_module("poolconv.views.notebook").as_html(result)
