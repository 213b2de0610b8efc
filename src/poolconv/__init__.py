"""Do to an image exactly what a CNN layer does, and see what was lost.

>>> import poolconv
>>> poolconv.apply([[1, 3, 2, 0], [4, 6, 1, 1]], [poolconv.Pool("max", size=2)])
array([[6, 2]])
"""

from importlib import import_module

TYPE_CHECKING = False  # Importing `typing` here would delay every start.
if TYPE_CHECKING:
    from poolconv.api import apply, check, explain, figure, process
    from poolconv.errors import PoolconvError
    from poolconv.options import Options
    from poolconv.pipeline.report import Report
    from poolconv.planning.plan import Plan, plan
    from poolconv.steps import Activation, Conv, Flip, Norm, Pool, Quantize, Scale

__version__ = "0.1.0"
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

# Searched on first use, lightest first, so that `poolconv --help` does not wait for NumPy.
_HOMES = "errors", "options", "steps", "planning.plan", "pipeline.report", "api"


def __getattr__(name: str) -> object:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"poolconv.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'poolconv' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
