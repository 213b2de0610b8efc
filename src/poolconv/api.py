"""What can be done with steps. The command line only parses, calls these, and prints."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from poolconv.engine.execute import Execution
from poolconv.engine.rounding import Rounding
from poolconv.engine.values import Values
from poolconv.errors import PoolconvError, UsageError, context
from poolconv.image.arrays import Array, full_scale
from poolconv.image.given import given_frames
from poolconv.image.layouts import from_frames
from poolconv.options import Options
from poolconv.pipeline.computation import compile_plan
from poolconv.pipeline.job import Job, Progress
from poolconv.pipeline.outputs import Outputs
from poolconv.pipeline.report import Report
from poolconv.planning.limits import HELD_PIXELS
from poolconv.planning.plan import plan
from poolconv.runtime.blas import one_blas_thread
from poolconv.runtime.files import Destination, is_finished, shown
from poolconv.runtime.threads import thread_count
from poolconv.steps import Step, as_steps, check_runnable

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from poolconv.pipeline.check.verdict import Verdict
    from poolconv.pipeline.explain import Cell, Explanation
    from poolconv.pipeline.snapshots import Snapshot


def apply(
    image: ArrayLike,
    steps: Step | Iterable[Step],
    *,
    dtype: DTypeLike | None = None,
    layout: str | None = None,
    alpha: bool | None = None,
    jobs: int | None = None,
    max_pixels: int = HELD_PIXELS,
) -> Array:
    """Take an array through the steps.

    Args:
        image: One axis is a row, two are a grid, a third is channels, and a fourth, leading one
            is frames. A masked array's hidden samples are missing. A Pillow image is read as its
            file would be.
        steps: What is done, in order.
        dtype: Round half to even and clip into this type.
        layout: "hwc" if the channels come last, "chw" if they come before the rows. It is needed
            where the shape leaves that in doubt.
        alpha: Whether the last channel is coverage, not colour. A Pillow image says so itself.
        jobs: Threads. By default, one for each CPU.
        max_pixels: Refuse an input or output larger than this.

    Returns:
        A new array. Without `dtype` it has the values themselves: signed, unrounded, and in a
        type that holds them. It is masked if the image is.

    >>> from poolconv import Conv
    >>> apply(np.array([0, 0, 200, 200, 0, 0], np.uint8), Conv("-2,0,2"))
    array([ 400,  400, -400, -400], dtype=int16)
    """
    with _naming_keywords(), one_blas_thread():
        options = Options(layout=layout, jobs=jobs, dtype=_name_of(dtype))
        frames, alpha, layout, ndim = given_frames(image, options.layout, alpha)
        stored_as = options.dtype and np.dtype(options.dtype)
        planned = plan(frames.shape[1:], steps, alpha=alpha, max_pixels=max_pixels)
        values = Values.of(
            frames.dtype,
            frames.shape[3],
            alpha=alpha,
            opaque=full_scale(frames.dtype),
            missing=type(frames) is not np.ndarray,
            stored_as=stored_as or None,
        )
        program = compile_plan(planned, values)
        rounding = Rounding.none(program.values)
        rounding = rounding._replace(dtype=stored_as or rounding.dtype)
        result = Execution(program, thread_count(options.jobs), rounding).array(frames)
    return from_frames(result, layout, ndim)


def process(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    steps: Step | Iterable[Step],
    options: Options | None = None,
    *,
    figure: str | os.PathLike[str] | None = None,
    save_steps: str | os.PathLike[str] | None = None,
) -> Report:
    """Read a file, take it through the steps, and write the result, as `poolconv run -o` does.

    Args:
        source: The file to read.
        output: The file to write, or a folder to write it in.
        steps: What is done, in order.
        options: How to read and write.
        figure: A file in which to draw every step.
        save_steps: A folder for each step's unrounded values, as NPY.
    """
    outputs = Outputs(
        os.fspath(output),
        figure=None if figure is None else os.fspath(figure),
        save_steps=None if save_steps is None else os.fspath(save_steps),
    )
    return run_file(os.fspath(source), as_steps(steps), options or Options(), outputs)[0]


def check(
    image: ArrayLike | str | os.PathLike[str],
    steps: Step | Iterable[Step],
    expected: ArrayLike | str | os.PathLike[str],
    options: Options | None = None,
    *,
    tolerance: float | None = None,
    layout: str | None = None,
    alpha: bool | None = None,
) -> Verdict:
    """Compare the steps' result with someone else's, and look for the cause of a difference.

    Args:
        image: An array, as `apply` takes it, or a file.
        steps: What is done, in order.
        expected: Their result: an array, a file, rows such as "1,2;3,4", or a folder with the
            results of the steps, numbered as `save_steps` numbers them.
        options: How to read the image.
        tolerance: The largest error that is no difference. By default, their type decides.
        layout: "hwc" or "chw", for the image and for their result.
        alpha: Whether an array's last channel is coverage, not colour.

    Returns:
        A verdict, which is true if every value agrees.

    >>> from poolconv import Conv
    >>> check([[1, 2, 4, 8]], Conv("-1,1"), [[-1, -2, -4]])
    <check: 3 of 3 values differ at step 1; cause: flip-kernel>
    """
    with _naming_keywords():
        options = options or Options()
        options = replace(options, layout=layout or options.layout)
        return check_image(image, as_steps(steps), expected, options, tolerance, alpha)


def check_image(
    image: object,
    steps: Sequence[Step],
    expected: object,
    options: Options,
    tolerance: float | None,
    alpha: bool | None = None,
) -> Verdict:
    from poolconv.pipeline.check.verdict import judge
    from poolconv.pipeline.subject import opened

    check_runnable(steps)
    if tolerance is not None and not tolerance >= 0:
        raise UsageError(f"tolerance must be at least 0, not {tolerance}")
    with one_blas_thread(), opened(image, options, alpha=alpha) as subject:
        return judge(subject, steps, expected, tolerance)


def run_file(
    source: str,
    steps: Sequence[Step],
    options: Options,
    outputs: Outputs,
    progress: Progress | None = None,
    preview: tuple[int, int] | None = None,
) -> tuple[Report, list[Snapshot]]:
    """Write all the outputs. Given rows and columns for a `preview`, picture input and result."""
    check_runnable(steps)
    inspected = bool(outputs.figure or outputs.save_steps or preview)
    format = outputs.format(options.format)
    with one_blas_thread(), Job(source, steps, options, format, inspected=inspected) as job:
        destination = outputs.destination(source, job.format)
        step_files = outputs.step_files(source, steps)
        outputs.check([destination, *step_files], [source, *(f for s in steps for f in s.files)])
        if outputs.skip_existing and is_finished(destination.path):
            return Report(source, destination.path, "skipped"), []
        if step_files:
            job.check_values()
        report = job.write(destination, progress=progress)
        if options.dry_run:
            return report, []
        for number, step_file in enumerate(step_files, 1):
            job.write_values(step_file, number)
        if step_files:
            report = report.noting(f"each step's values are in {outputs.save_steps}")
        if not (outputs.figure or preview):
            return report, []
        if report.frames > 1:
            report = report.noting("the first frame is pictured; choose another with --frame")
        if outputs.figure:
            report = report.noting(f"the figure is {outputs.figure}")
        return report, _draw(job, outputs.figure, preview)


def explain_file(source: str, steps: Sequence[Step], options: Options, cell: Cell) -> Explanation:
    from poolconv.pipeline.explain import explain

    check_runnable(steps)
    with one_blas_thread(), Job(source, steps, options, inspected=True) as job:
        if job.frames != 1:
            raise PoolconvError(f"{source} has several frames; choose one with --frame")
        with context(shown(source, "input")):
            return explain(job.first_frame(), cell)


def _draw(job: Job, figure: str | None, preview: tuple[int, int] | None) -> list[Snapshot]:
    from poolconv.pipeline.snapshots import snapshot

    frame, last = job.first_frame(), len(job.plan.layers)
    if figure:
        from poolconv.views.figure.layout import room_for, write_figure

        rooms = (room_for(job.plan.first(steps).output) for steps in range(last + 1))
        snapshots = [snapshot(frame, steps, room) for steps, room in enumerate(rooms)]
        with context(f"cannot write {figure}"), Destination(figure).open() as stream:
            write_figure(snapshots, stream)
    return [snapshot(frame, steps, preview) for steps in (0, last)] if preview else []


def _name_of(dtype: DTypeLike | None) -> str | None:
    try:
        return None if dtype is None else np.dtype(dtype).name
    except TypeError:
        return str(dtype)  # `Options` then names the types that there are.


@contextmanager
def _naming_keywords() -> Iterator[None]:
    """Messages name the way out by its option. For an array, that is a keyword."""
    try:
        yield
    except PoolconvError as error:
        message = re.sub(r"--([a-z][a-z-]+)", lambda m: f"`{m[1].replace('-', '_')}`", str(error))
        raise type(error)(message) from None
