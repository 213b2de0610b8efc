"""What a command line asks for, once parsed, and running that on one input."""

from __future__ import annotations

import math
import os
import sys
import threading
import time
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from poolconv.actions import run_file
from poolconv.cli.parameters import check_not_empty
from poolconv.cli.printing import INTERRUPTED, Printer, complain
from poolconv.errors import UsageError, describe
from poolconv.options import Options
from poolconv.output.paths import OutputPaths
from poolconv.output.report import Report
from poolconv.runtime import process
from poolconv.runtime.names import STANDARD, is_folder, is_standard_output, is_typed_rows, shown
from poolconv.steps import Step, check_runnable

if TYPE_CHECKING:
    from poolconv.views.text.progress import Bar

_PATIENCE_SECONDS = 0.5
_SLOW_BYTES = 1 << 20


def expand_globs(arguments: tuple[str, ...]) -> tuple[str, ...]:
    """Windows shells leave patterns to the program. A file of that very name comes first."""
    paths = []
    for argument in arguments:
        matches = []
        if not (argument == STANDARD or os.path.lexists(argument) or is_typed_rows(argument)):
            from glob import glob

            literal = argument.replace("[", "[[]")  # As in a folder named "set [1]".
            matches = sorted(glob(literal, recursive=True) or glob(argument, recursive=True))
        paths += matches or [argument]
    return tuple(paths)


class Request(NamedTuple):
    command: str
    options: Options
    steps: list[Step]
    inputs: tuple[str, ...]
    output: str | None
    recursive: bool
    files_from: str | None
    null: bool
    shard: str | None
    overwrite: bool
    skip_existing: bool
    json: bool
    quiet: bool
    show: bool
    figure: str | None
    save_steps: str | None

    @property
    def also_read(self) -> list[str]:
        """The files besides the images that no output may replace."""
        lists = [self.files_from] if self.files_from else []
        return [*lists, *(path for step in self.steps for path in step.files)]

    @property
    def is_batch(self) -> bool:
        listed = self.files_from is not None or self.shard is not None
        return listed or len(self.inputs) != 1 or is_folder(self.inputs[0])

    @property
    def wants_pictures(self) -> bool:
        return bool(self.show or self.figure or self.save_steps)

    def check(self) -> None:
        check_runnable(self.steps)
        if not self.inputs and self.files_from is None:
            raise UsageError("no input; name a file, a folder, or - for standard input")
        check_not_empty(self.output, self.figure, self.save_steps, *self.inputs)
        if self.overwrite and self.skip_existing:
            raise UsageError("--overwrite and --skip-existing contradict each other; keep one")
        if self.null and self.files_from is None:
            raise UsageError("-0 describes a list of names; add --files-from -")
        if self.options.dry_run and self.wants_pictures:
            raise UsageError("--dry-run reads no pixels, so drop --show, --figure and --save-steps")


def run_single(request: Request) -> int:
    (source,) = request.inputs
    output = request.output or (STANDARD if source == STANDARD or is_typed_rows(source) else None)
    printer = Printer(request.json, request.quiet, to_stderr=is_standard_output(output))
    if source == STANDARD and sys.stdin.isatty() and not request.options.dry_run:
        keys = "Ctrl-Z and Enter" if os.name == "nt" else "Ctrl-D"
        complain(f"reading standard input; end it with {keys}")
    try:
        report = _run(request, source, output, printer)
    except (UsageError, BrokenPipeError):
        raise
    except KeyboardInterrupt:
        complain(f"{shown(source, 'input')}: interrupted")
        return INTERRUPTED
    except Exception as error:
        report = Report(source, output, "failed", describe(error, shown(source, "input")))
        if not (printer.json and printer.to_stderr):
            complain(str(report.error))
    if printer.json:
        printer.record(report.as_json())
    elif printer.prints_tables and not report.error:
        from poolconv.views.text.tables import report_view

        printer.view(lambda console: report_view(report, console.width))
    return int(report.status == "failed")


def _run(request: Request, source: str, output: str | None, printer: Printer) -> Report:
    outputs = OutputPaths(
        output,
        request.command,
        request.overwrite,
        request.skip_existing,
        request.figure,
        request.save_steps,
    )
    preview = None
    if request.show:
        from shutil import get_terminal_size

        from poolconv.views.text import terminal

        preview = terminal.room_in(get_terminal_size().columns)
    is_slow = os.path.isfile(source) and os.path.getsize(source) > _SLOW_BYTES
    shows_bar = sys.stderr.isatty() and not request.quiet

    def progress(done: float, total: int | None) -> None:
        if is_slow and printer.prints_tables:
            process.preload("poolconv.views.text.tables")  # Any sooner would delay the decoder.
        if shows_bar:
            bar.update(done, total)

    with closing(_LateBar()) as bar:
        report, snapshots = run_file(
            source, request.steps, request.options, outputs, progress, preview
        )
    if snapshots:
        beside_json = printer._replace(to_stderr=printer.to_stderr or printer.json)
        beside_json.view(lambda c: terminal.show_view(snapshots, c.width, terminal.can_paint(c)))
    return report


class _LateBar:
    """A progress bar that appears only once the file has proved to be a long one."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _PATIENCE_SECONDS
        self._bar: Bar | None = None
        self._lock = threading.Lock()  # Progress comes from the thread that reads.

    def update(self, done: float, total: int | None) -> None:
        with self._lock:
            if self._bar:
                self._bar.update(done)
            elif time.monotonic() > self._due:
                from poolconv.views.text.progress import Bar

                self._bar = Bar("frames", total, done)

    def close(self) -> None:
        with self._lock:
            if self._bar:
                self._bar.close()
            self._bar, self._due = None, math.inf
