"""Running the steps on one input."""

import os
import sys
from importlib import import_module

from poolconv.cli.output import Printer, complain
from poolconv.cli.request import Request
from poolconv.errors import PoolconvError, UsageError, context, describe
from poolconv.files import STANDARD, Destination, check_not_inputs, is_standard_output, shown
from poolconv.formats.registry import FORMATS, Format, output_format, suffix_of
from poolconv.pipeline.task import Task
from poolconv.report import Report
from poolconv.threads import in_background

_SLOW_BYTES = 4 << 20


def run_single(request: Request) -> int:
    (source,) = request.inputs
    output = request.output or (STANDARD if source == STANDARD else None)
    request = request._replace(output=output)
    printer = Printer(request.json, request.quiet, to_stderr=is_standard_output(output))
    try:
        report = _produce(request, source, printer)
    except (UsageError, BrokenPipeError):
        raise
    except Exception as error:
        report = Report(source, output, "failed", describe(error, shown(source, "input")))
        if not (printer.json and printer.to_stderr):
            complain(str(report.error))
    if printer.json:
        printer.record(report.as_json())
    elif printer.prints_tables and not report.error:
        from poolconv.views.tables import report_view

        printer.view(lambda console: report_view(report, console.width))
    return int(report.status == "failed")


def _produce(request: Request, source: str, printer: Printer) -> Report:
    output = request.output
    into_folder = output is not None and (os.path.isdir(output) or output.endswith(("/", os.sep)))
    if source == STANDARD and sys.stdin.isatty() and not request.options.dry_run:
        complain("reading standard input; end it with Ctrl-D")
    format = output_format(None if into_folder else output, request.options.format)
    task = Task(source, request.steps, request.options, format)
    destination = _destination(request, source, task.format, into_folder)
    step_files = _step_files(request, source)
    _check_outputs(request, [destination.path, *step_files])
    if request.skip_existing and os.path.isfile(destination.path):
        return Report(source, destination.path, "skipped")

    is_slow = task.footprint > _SLOW_BYTES and not request.options.dry_run
    report = _write_overlapped(task, destination, printer) if is_slow else task.write(destination)
    if not request.wants_pictures:
        return report
    values = task.as_values()
    for steps, path in enumerate(step_files, 1):
        values.write(Destination(path, request.overwrite, make_folders=True), steps)
    notes = [f"each step's values are in {request.save_steps}"] * bool(step_files)
    return report._replace(notes=(*report.notes, *notes, *_draw(request, values, printer)))


def _write_overlapped(task: Task, destination: Destination, printer: Printer) -> Report:
    """Load what is needed later while the decoder works. Ctrl-C need not wait for a codec."""
    decoded = in_background(task.decode)
    task.prepare(destination)
    if printer.prints_tables:
        import_module("poolconv.views.tables")
        import_module("rich.console")
    import_module("concurrent.futures.thread")
    decoded()
    return in_background(lambda: task.write(destination))()


def _destination(request: Request, source: str, format: Format, into_folder: bool) -> Destination:
    if request.output and not into_folder:
        return Destination(STANDARD if is_standard_output(request.output) else request.output)
    name = format.rename("stdin" if source == STANDARD else os.path.basename(source))
    if request.output:
        return Destination(os.path.join(request.output, name), request.overwrite, make_folders=True)
    stem, suffix = os.path.splitext(name)
    return Destination(f"{stem}.{request.command}{suffix}", request.overwrite)


def _step_files(request: Request, source: str) -> list[str]:
    if request.save_steps is None:
        return []
    stem = "stdin" if source == STANDARD else os.path.splitext(os.path.basename(source))[0]
    digits = len(str(len(request.steps)))
    return [
        os.path.join(
            request.save_steps, f"{stem}.{number:0{digits}}-{type(step).__name__.lower()}.npy"
        )
        for number, step in enumerate(request.steps, 1)
    ]


def _check_outputs(request: Request, outputs: list[str]) -> None:
    if figure := request.figure:
        if suffix_of(figure) not in FORMATS["png"].suffixes:
            raise UsageError(f"a figure is a PNG, so {figure} must end in .png")
        if not os.path.isdir(os.path.dirname(figure) or os.curdir):
            raise PoolconvError(f"there is no folder for the figure {figure}; make it first")
        outputs = [*outputs, figure]
    if len(outputs) > 1 and len({os.path.realpath(path) for path in outputs}) < len(outputs):
        raise UsageError("-o, --figure and --save-steps must name different files")
    check_not_inputs(outputs, [*request.inputs, *request.also_read])


def _draw(request: Request, task: Task, printer: Printer) -> list[str]:
    part, notes = task.parts[0], []
    if part.picture.frames > 1 and (request.figure or request.show):
        notes.append("the first frame is pictured; choose another with --frame")
    if request.figure:
        from poolconv.views.figure import write_figure

        with (
            context(f"cannot write {request.figure}"),
            Destination(request.figure).open() as stream,
        ):
            write_figure(part, stream)
        notes.append(f"the figure is {request.figure}")
    if request.show:
        from poolconv.views.terminal import show_view

        beside_json = printer._replace(to_stderr=printer.to_stderr or printer.json)
        beside_json.view(
            lambda c: show_view(part, c.width, bool(c.color_system) and not c.no_color)
        )
    return notes
