"""`check`: the verdict on someone else's result, as a report and an exit status."""

from poolconv.actions import check_image
from poolconv.cli.output import FAILED, Printer
from poolconv.cli.request import check_not_empty
from poolconv.errors import PoolconvError, UsageError
from poolconv.options import Options
from poolconv.pipeline.check.verdict import failure_json
from poolconv.runtime.files import STANDARD
from poolconv.steps import Step


def print_check(
    options: Options,
    source: str,
    steps: list[Step],
    expect: str,
    tolerance: float | None,
    json: bool,
    figure: str | None,
) -> int:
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
