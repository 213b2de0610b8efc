"""What running, explaining, checking and drawing do, for the command line and for Python."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from poolconv.errors import PoolconvError, UsageError, context, option
from poolconv.options import Options
from poolconv.pipeline.computation import Computation
from poolconv.pipeline.job import Job, Progress
from poolconv.pipeline.outputs import Outputs, check_figure, figure_format
from poolconv.pipeline.report import Report
from poolconv.runtime.files import is_finished, shown
from poolconv.runtime.process import computing
from poolconv.steps import Step, check_runnable

if TYPE_CHECKING:
    from poolconv.pipeline.check.verdict import Verdict
    from poolconv.pipeline.explain import Explanation
    from poolconv.pipeline.snapshots import Snapshot
    from poolconv.views.figure.figure import Figure


def run_file(
    source: str,
    steps: Sequence[Step],
    options: Options,
    outputs: Outputs,
    progress: Progress | None = None,
    preview: tuple[int, int] | None = None,
) -> tuple[Report, list[Snapshot]]:
    """Write all the outputs. Given rows and columns for a `preview`, take snapshots too."""
    check_runnable(steps)
    inspected = bool(outputs.figure or outputs.save_steps or preview)
    format = outputs.format(options.format)
    with computing(), Job(source, steps, options, format, inspected=inspected) as job:
        destination = outputs.destination(source, job.format)
        step_files = outputs.step_files(source, steps)
        outputs.check([destination, *step_files], _inputs(steps, source))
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
        return report, _draw(job, report.frames == 1, outputs.figure, preview)


def explain_image(
    image: object,
    steps: Sequence[Step],
    options: Options,
    cell: tuple[int, int, int],
    figure: str | None = None,
    alpha: bool | None = None,
) -> Explanation:
    """The cell is a row, a column and a channel."""
    from poolconv.pipeline.explain import Cell, explain

    if figure is not None:
        check_figure(figure, _inputs(steps, image))
    with _first_frame(image, steps, options, alpha) as (frame, is_only):
        if not is_only:
            raise PoolconvError(f"it has several frames; choose one with {option('frame')}")
        explanation = explain(frame, Cell(*cell))
        if figure is None:
            return explanation
        from poolconv.pipeline.snapshots import snapshots
        from poolconv.views.figure.figure import Figure
        from poolconv.views.figure.pictures import room_for
        from poolconv.views.figure.slides import explanation_slide

        drawing = explanation_slide(explanation, snapshots(frame, room_for))
    Figure(drawing).save(figure)
    return explanation


def check_image(
    image: object,
    steps: Sequence[Step],
    expected: object,
    options: Options,
    tolerance: float | None,
    figure: str | None = None,
    alpha: bool | None = None,
) -> Verdict:
    from poolconv.pipeline.check.folder import numbered_files
    from poolconv.pipeline.check.verdict import judge
    from poolconv.pipeline.subject import opened

    check_runnable(steps)
    if tolerance is not None and not tolerance >= 0:
        raise UsageError(f"tolerance must be at least 0, not {tolerance}")
    if figure is not None:
        check_figure(figure, _inputs(steps, image, expected, *numbered_files(expected)))
    with computing(), opened(image, options, alpha=alpha) as subject:
        verdict = judge(subject, steps, expected, tolerance)
    if figure is not None:
        from poolconv.pipeline.check.contrast import contrast
        from poolconv.views.figure.figure import Figure
        from poolconv.views.figure.pictures import room_for
        from poolconv.views.figure.verdict import verdict_slide

        Figure(verdict_slide(verdict, contrast(verdict, room_for))).save(figure)
    return verdict


def draw_image(
    image: object, steps: Sequence[Step], options: Options, alpha: bool | None
) -> Figure:
    with _first_frame(image, steps, options, alpha) as (frame, is_only):
        inputs = list(map(os.path.abspath, _inputs(steps, image)))  # In case of a chdir.
        return _steps_figure(frame, is_only, inputs, animated=True)


@contextmanager
def _first_frame(
    image: object, steps: Sequence[Step], options: Options, alpha: bool | None
) -> Iterator[tuple[Computation, bool]]:
    """As a run would read it, and whether it is the only one."""
    from poolconv.pipeline.subject import opened

    check_runnable(steps)
    if not steps:
        raise UsageError("there are no steps to show")
    if isinstance(image, str | os.PathLike):
        source = os.fspath(image)
        with computing(), Job(source, steps, options, inspected=True) as job:
            with context(shown(source, "input")):
                yield job.first_frame(), job.frames == 1
            job.check_unchanged()
    else:
        with computing(), opened(image, options, alpha=alpha) as subject:
            frame = subject.frame(0, steps)
            with context(subject.name):
                yield frame, subject.series[0].header.frames == 1


def _steps_figure(
    frame: Computation, is_only: bool, inputs: Sequence[str], *, animated: bool
) -> Figure:
    from poolconv.pipeline.walkthrough import walk_through
    from poolconv.views.figure.figure import steps_figure
    from poolconv.views.figure.pictures import room_for

    number = frame.options.frame if is_only else 0
    name = "Input" if number is None else f"Frame {number}"
    return steps_figure(walk_through(frame, name, room_for, tours=animated), inputs)


def _draw(
    job: Job, is_only: bool, figure: str | None, preview: tuple[int, int] | None
) -> list[Snapshot]:
    from poolconv.pipeline.snapshots import snapshots

    frame = job.first_frame()
    if figure:
        _steps_figure(frame, is_only, (), animated=figure_format(figure) == "gif").save(figure)
    return snapshots(frame, lambda _: preview) if preview else []


def _inputs(steps: Sequence[Step], *given: object) -> list[str]:
    """The files that may be read, which nothing may replace."""
    paths = [os.fspath(one) for one in given if isinstance(one, str | os.PathLike)]
    return [*paths, *(file for step in steps for file in step.files)]
