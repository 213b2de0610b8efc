"""Running the steps on one input."""

from __future__ import annotations

import math
import os
import sys
import threading
import time
from contextlib import closing
from typing import TYPE_CHECKING

from poolconv.actions import run_file
from poolconv.cli.output import INTERRUPTED, Printer, complain
from poolconv.cli.request import Request
from poolconv.errors import UsageError, describe
from poolconv.pipeline.outputs import Outputs
from poolconv.pipeline.report import Report
from poolconv.runtime import process
from poolconv.runtime.files import STANDARD, is_standard_output, shown

if TYPE_CHECKING:
    from poolconv.views.text.progress import Bar

_PATIENCE_SECONDS = 0.5
_SLOW_BYTES = 1 << 20


def run_single(request: Request) -> int:
    (source,) = request.inputs
    output = request.output or (STANDARD if source == STANDARD else None)
    printer = Printer(request.json, request.quiet, to_stderr=is_standard_output(output))
    if source == STANDARD and sys.stdin.isatty() and not request.options.dry_run:
        complain("reading standard input; end it with Ctrl-D")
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
    outputs = Outputs(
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
            process.preload("poolconv.views.text.console")  # Any sooner would delay the decoder.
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
