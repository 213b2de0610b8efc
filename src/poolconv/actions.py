"""What running, explaining, checking and drawing do, for the command line and for Python."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from poolconv.errors import PoolconvError, UsageError, context, option
from poolconv.formats.registry import FORMATS, Format
from poolconv.inputs import Input
from poolconv.options import Options
from poolconv.output.choice import output_for
from poolconv.output.metadata import keeps_palette
from poolconv.output.paths import OutputPaths, check_figure, figure_format
from poolconv.output.report import Report
from poolconv.output.writing import Output, Progress, reads_twice
from poolconv.planning import Plan
from poolconv.result import PaletteUse, Result, plan_for, reads_indices
from poolconv.runtime.files import Destination
from poolconv.runtime.names import is_finished
from poolconv.runtime.process import computing
from poolconv.steps import Step, check_runnable

if TYPE_CHECKING:
    from poolconv.checking.verdict import Verdict
    from poolconv.explaining.cells import Explanation
    from poolconv.explaining.snapshots import Snapshot
    from poolconv.views.figure.figure import Figure

_KEPT_FRAME_BYTES = 16 << 20  # Views read a frame several times, so a small one stays in memory.


def run_file(
    source: str,
    steps: Sequence[Step],
    options: Options,
    outputs: OutputPaths,
    progress: Progress | None = None,
    preview: tuple[int, int] | None = None,
) -> tuple[Report, list[Snapshot]]:
    """Write all the outputs. Given rows and columns for a `preview`, take snapshots too."""
    check_runnable(steps)
    asked, is_pictured = outputs.format(options.format), bool(outputs.figure or preview)
    if is_pictured:
        _check_flat(steps)
    twice = is_pictured or bool(outputs.save_steps) or reads_twice(steps, options, asked)
    with computing(), Input(source, options, twice=twice) as input:
        format = asked or input.format
        destination, step_files = (
            outputs.destination(source, format),
            outputs.step_files(source, steps),
        )
        outputs.check([destination, *step_files], _inputs(steps, source))
        if outputs.skip_existing and is_finished(destination.path):
            return Report(source, destination.path, "skipped"), []
        output = output_for(input, steps, format, destination)
        step_outputs = _step_outputs(input, steps, format, step_files) if step_files else []
        report = output.write(progress=progress)
        if options.dry_run:
            return report, []
        for step_output in step_outputs:
            step_output.write()
        if step_outputs:
            report = report.noting(f"each step's values are in {outputs.save_steps}")
        if not is_pictured:
            return report, []
        if report.frames > 1:
            report = report.noting("the first frame is pictured; choose another with --frame")
        frame = _first_frame(input, steps, format)
        if figure := outputs.figure:
            animated = figure_format(figure) == "gif"
            _steps_figure(frame, report.frames == 1, (), animated=animated).save(figure)
            report = report.noting(f"the figure is {figure}")
        from poolconv.explaining.snapshots import snapshots

        return report, snapshots(frame, lambda _: preview) if preview else []


def plan_file(source: str, steps: Sequence[Step], options: Options) -> Plan:
    """Plan the steps for a file, from its header alone."""
    with (
        Input(source, options, twice=any(s.depth > 1 for s in steps)) as input,
        context(input.name),
    ):
        header = input.images[0].header
        is_kept = keeps_palette(header, steps, input.format, options)
        return plan_for(header, steps, options, "indices" if is_kept else "as asked")


def draw_uses(plan: Plan, source: str, figure: str) -> None:
    """Draw how often the plan uses each pixel of its input."""
    from poolconv.views.figure.figure import Figure
    from poolconv.views.figure.uses import uses_slide

    _check_flat(plan.steps)
    Figure(uses_slide(plan), inputs=_inputs(plan.steps, source)).save(figure)


def explain_image(
    image: object,
    steps: Sequence[Step],
    options: Options,
    cell: tuple[int, int, int],
    figure: str | None = None,
    alpha: bool | None = None,
) -> Explanation:
    """Work out one cell, which is a row, a column and a channel, and perhaps draw it."""
    from poolconv.explaining.cells import Cell, explain

    if figure is not None:
        check_figure(figure, _inputs(steps, image))
    with _looking_into(image, steps, options, alpha) as (frame, is_only):
        if not is_only:
            raise PoolconvError(f"it has several frames; choose one with {option('frame')}")
        explanation = explain(frame, Cell(*cell))
        if figure is None:
            return explanation
        from poolconv.explaining.snapshots import snapshots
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
    from poolconv.checking.folder import numbered_files
    from poolconv.checking.verdict import judge

    check_runnable(steps)
    if tolerance is not None and not tolerance >= 0:
        raise UsageError(f"tolerance must be at least 0, not {tolerance}")
    if figure is not None:
        check_figure(figure, _inputs(steps, image, expected, *numbered_files(expected)))
    with computing(), Input(image, options, twice=True, alpha=alpha) as input:
        verdict = judge(input, steps, expected, tolerance)
        with context(input.name):
            input.check_unchanged()
    if figure is not None:
        from poolconv.checking.contrast import contrast
        from poolconv.views.figure.figure import Figure
        from poolconv.views.figure.pictures import room_for
        from poolconv.views.figure.verdict import verdict_slide

        Figure(verdict_slide(verdict, contrast(verdict, room_for))).save(figure)
    return verdict


def draw_image(
    image: object, steps: Sequence[Step], options: Options, alpha: bool | None
) -> Figure:
    with _looking_into(image, steps, options, alpha) as (frame, is_only):
        inputs = list(map(os.path.abspath, _inputs(steps, image)))  # In case of a chdir.
        return _steps_figure(frame, is_only, inputs, animated=True)


@contextmanager
def _looking_into(
    image: object, steps: Sequence[Step], options: Options, alpha: bool | None
) -> Iterator[tuple[Result, bool]]:
    """Give the result for an image's first frame, and whether that is its only one."""
    check_runnable(steps)
    if not steps:
        raise UsageError("there are no steps to show")
    _check_flat(steps)
    with computing(), Input(image, options, twice=True, alpha=alpha) as input, context(input.name):
        yield _first_frame(input, steps, input.format), input.frames == 1
        input.check_unchanged()


def _check_flat(steps: Sequence[Step]) -> None:
    if any(step.depth > 1 for step in steps):
        raise UsageError("a pool in depth cannot be explained or drawn; show its result instead")


def _first_frame(input: Input, steps: Sequence[Step], format: Format) -> Result:
    """Return the first frame's unrounded values, as a run into that format works them out."""
    options, palette = _for_values(input, steps, format)
    result = Result(input.frame(0, _KEPT_FRAME_BYTES), steps, options, palette=palette)
    result.check_held()
    return result


def _step_outputs(
    input: Input, steps: Sequence[Step], format: Format, files: Sequence[Destination]
) -> list[Output]:
    """Prepare to write each step's unrounded values, as a run into that format works them out."""
    if len(input.images) > 1:
        raise PoolconvError(
            f"{input.name}: --save-steps cannot hold pages of different sizes or kinds; "
            "choose one with --frame"
        )
    settings = _for_values(input, steps, format)
    return [
        Output(input, steps[:count], FORMATS["npy"], file, *settings)
        for count, file in enumerate(files, 1)
    ]


def _for_values(input: Input, steps: Sequence[Step], format: Format) -> tuple[Options, PaletteUse]:
    """Return the settings that give values in place of stored samples. Where the output keeps a
    palette, its indices vote, and the values are the winners' colours."""
    header, options = input.images[0].header, input.options
    by_indices = keeps_palette(header, steps, format, options) and not reads_indices(
        header, options
    )
    dtype = options.dtype if options.dtype == "float64" else None
    return replace(
        options, dtype=dtype, range=None, scheduler=None
    ), "late colours" if by_indices else "as asked"


def _steps_figure(frame: Result, is_only: bool, inputs: Sequence[str], *, animated: bool) -> Figure:
    from poolconv.explaining.walkthrough import walk_through
    from poolconv.views.figure.figure import steps_figure
    from poolconv.views.figure.pictures import room_for

    number = frame.options.frame if is_only else 0
    name = "Input" if number is None else f"Frame {number}"
    return steps_figure(walk_through(frame, name, room_for, tours=animated), inputs)


def _inputs(steps: Sequence[Step], *given: object) -> list[str]:
    """List the files that may be read, which nothing may replace."""
    paths = [os.fspath(one) for one in given if isinstance(one, str | os.PathLike)]
    return [*paths, *(file for step in steps for file in step.files)]
