"""`plan`, `explain` and `check`: the commands that write no result."""

import os
import re

from poolconv.cli.parameters import check_not_empty
from poolconv.cli.printing import FAILED, Printer
from poolconv.errors import PoolconvError, UsageError
from poolconv.options import Options
from poolconv.output.report import Report, size_json
from poolconv.planning import Plan, lossless_sizes, plan, smallest_input
from poolconv.runtime.names import STANDARD, is_typed_rows, metadata_of_store
from poolconv.steps import Step
from poolconv.steps.syntax import parse_shape
from poolconv.views import phrases


def print_plan(
    options: Options, source: str, steps: list[Step], json: bool, figure: str | None
) -> None:
    check_not_empty(figure)
    try:
        planned = _plan(source, steps, options)
        if figure:
            from poolconv.actions import draw_uses

            draw_uses(planned, source, figure)
    except PoolconvError as error:
        if json and not isinstance(error, UsageError):
            Printer().record(Report(source, None, "failed", str(error)).as_json())
        raise
    if json:
        nearest = [size_json(size) for size in lossless_sizes(steps, planned.input) if size]
        extra = {
            "smallest_input": size_json(smallest_input(steps)),
            "lossless_sizes": nearest,
            "uses": planned.uses and {"least": planned.uses.least, "most": planned.uses.most},
        }
        report = Report(source, None, "planned", plan=planned, notes=phrases.likely_slips(steps))
        Printer().record(report.as_json() | extra)
    else:
        from poolconv.views.text.plan import plan_view

        Printer().view(lambda console: plan_view(planned, console.width))


def _plan(source: str, steps: list[Step], options: Options) -> Plan:
    shape = None if os.path.isfile(source) or metadata_of_store(source) else parse_shape(source)
    if shape is None:
        is_grid = is_typed_rows(source) and not re.fullmatch(r"\W*\d+(\W+\d+){1,2}\W*", source)
        if not (source == STANDARD or os.path.exists(source) or is_grid):  # "224,224" is a slip.
            raise PoolconvError(f"{source} is neither a size, such as 224x224x3, nor a file")
        from poolconv.actions import plan_file

        return plan_file(source, steps, options)
    if options.layout in ("chw", "cyx") and len(shape) == 3:
        height, channels, width = shape  # If it was typed as CxHxW.
        raise UsageError(
            "--layout is for NPY files, and a size is always WIDTHxHEIGHTxCHANNELS; "
            f"for a CHW shape of {source}, plan {width}x{height}x{channels} without it"
        )
    planned = plan((*shape[:2], 1) if options.gray else shape, steps, max_pixels=options.max_pixels)
    if options.strict:
        planned.check_nothing_dropped()
    return planned


def print_explanation(
    options: Options,
    source: str,
    steps: list[Step],
    row: int,
    col: int,
    channel: int,
    json: bool,
    figure: str | None,
) -> None:
    from poolconv.actions import explain_image

    explanation = explain_image(source, steps, options, (row, col, channel), figure)
    if json:
        Printer().record({"input": source} | explanation.as_json())
    else:
        from poolconv.views.text.explanation import explanation_view

        Printer().view(lambda console: explanation_view(explanation, console.width))


def print_check(
    options: Options,
    source: str,
    steps: list[Step],
    expect: str,
    tolerance: float | None,
    json: bool,
    figure: str | None,
) -> int:
    from poolconv.actions import check_image
    from poolconv.checking.verdict import failure_json

    check_not_empty(source, expect, figure)
    if source == expect == STANDARD:
        raise UsageError("the input and --expect cannot both be standard input")
    try:
        verdict = check_image(source, steps, expect, options, tolerance, figure)
    except PoolconvError as error:
        if json and not isinstance(error, UsageError):
            Printer().record(failure_json(str(error)))
        raise
    if json:
        Printer().record(verdict.as_json())
    else:
        from poolconv.views.text.check import verdict_view

        Printer().view(lambda console: verdict_view(verdict, console.width))
    return 0 if verdict else FAILED
