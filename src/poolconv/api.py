"""The two things to do with steps from Python: apply them to an array, or to a file."""

import os
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from poolconv.blas import one_blas_thread
from poolconv.engine.program import prepare
from poolconv.engine.running import Render
from poolconv.engine.storing import Storage
from poolconv.engine.values import FLOAT64, Array, Values, full_scale
from poolconv.errors import UsageError
from poolconv.files import Destination, check_not_inputs
from poolconv.formats.registry import output_format
from poolconv.layouts import as_frames, from_frames
from poolconv.options import MAX_PIXELS, Options
from poolconv.pipeline.task import Task
from poolconv.planning import plan
from poolconv.report import Report
from poolconv.steps import Step
from poolconv.threads import thread_count


def apply(
    image: ArrayLike,
    steps: Step | Iterable[Step],
    *,
    dtype: DTypeLike | None = None,
    layout: str | None = None,
    alpha: bool = False,
    jobs: int | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Array:
    """A new array with the values themselves: signed, unrounded, in a type that holds them.

    With `dtype`, they are rounded half to even and clipped into it. With `alpha`, the last
    channel is coverage, not colour.

    >>> from poolconv import Conv
    >>> apply(np.array([0, 0, 200, 200, 0, 0], np.uint8), Conv("-2,0,2"))
    array([ 400,  400, -400, -400], dtype=int16)
    """
    options = Options(
        layout=layout, jobs=jobs, dtype=None if dtype is None else np.dtype(dtype).name
    )
    array = np.asarray(image)
    frames = as_frames(array, options.layout)
    if alpha and frames.shape[3] < 2:
        raise UsageError("alpha needs an image with at least two channels")
    planned = plan(frames.shape[1:], _listed(steps), alpha=alpha, max_pixels=max_pixels)
    opaque = full_scale(frames.dtype)
    program = prepare(
        planned, Values.of(frames.dtype, opaque, float64=options.dtype == FLOAT64.name)
    )
    storage = Storage(np.dtype(options.dtype or program.values.dtype))
    with one_blas_thread():
        result = Render(program, frames, thread_count(options.jobs), storage).array()
    return from_frames(result, options.layout, array.ndim)


def process(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    steps: Step | Iterable[Step],
    options: Options | None = None,
) -> Report:
    """Read a file, take it through the steps, and write the result, as `poolconv run -o` does."""
    source, output, steps = os.fspath(source), os.fspath(output), _listed(steps)
    options = options or Options()
    check_not_inputs([output], [source, *(path for step in steps for path in step.files)])
    with one_blas_thread():
        return Task(source, steps, options, output_format(output, options.format)).write(
            Destination(output)
        )


def _listed(steps: Step | Iterable[Step]) -> list[Step]:
    return [steps] if isinstance(steps, Step) else list(steps)
