"""The steps: what to do, for an image of any size. Pairs are (rows, columns), as in NumPy.

A new step is a subclass of `Step` and an entry in `STEPS`.
"""

from collections.abc import Iterable

from poolconv.errors import UsageError, context, excerpt
from poolconv.steps.conv import Conv
from poolconv.steps.flip import Flip
from poolconv.steps.pointwise import Activation, Norm, Scale
from poolconv.steps.pool import Pool
from poolconv.steps.quantize import Quantize
from poolconv.steps.step import Step

__all__ = [
    "STEPS",
    "Activation",
    "Conv",
    "Flip",
    "Norm",
    "Pool",
    "Quantize",
    "Scale",
    "Step",
    "as_steps",
    "check_runnable",
]

STEPS: dict[str, type[Step]] = {
    step.kind: step for step in (Conv, Pool, Flip, Activation, Scale, Norm, Quantize)
}


def as_steps(given: Step | Iterable[Step]) -> list[Step]:
    """One step, or several, as a list."""
    steps = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for step in steps:
        if not isinstance(step, Step):
            raise UsageError(
                f"{excerpt(str(step))} is no step; make one, such as Pool('max', size=2)"
            )
    return steps


def check_runnable(steps: Iterable[Step]) -> None:
    for number, step in enumerate(steps, 1):
        with context(f"step {number} ({step})"):
            step.check_runnable()
