"""Running the steps on a batch."""

import os
import sys
from contextlib import ExitStack, closing
from itertools import chain

import click

from poolconv.batch.discovery import Discovery, Shard, pair, split_list
from poolconv.batch.runner import Batch, Tally
from poolconv.cli.printing import Printer, complain
from poolconv.cli.single import Request
from poolconv.errors import PoolconvError, UsageError, context
from poolconv.formats.registry import BY_SUFFIX, output_format, suffix_of
from poolconv.output.paths import names_a_store
from poolconv.output.report import Report
from poolconv.runtime import process
from poolconv.runtime.names import STANDARD


def run_batch(request: Request) -> int:
    folder, printer = _output_folder(request), Printer(request.json, request.quiet)
    shard = Shard() if request.shard is None else Shard.parse(request.shard)
    search = _search(request, folder)
    entries, others = pair(
        search.found, folder, output_format(None, request.options.format), shard, request.also_read
    )
    search.found.clear()

    batch = Batch(request.steps, request.options, request.overwrite, request.skip_existing)
    if request.skip_existing:
        batch.check_resumable(entries, others)
    others.clear()

    unreadable = [
        Report(path, None, "failed", error) for path, error in search.failures(shard.takes)
    ]
    shows_bar = (
        sys.stderr.isatty() and not request.quiet and not (request.json and sys.stdout.isatty())
    )
    tally = Tally(search.passed_over)
    with process.computing(), closing(batch.run(entries)) as done, ExitStack() as stack:
        bar = None
        if shows_bar:
            from poolconv.views.text.progress import Bar

            bar = stack.enter_context(closing(Bar("files", len(unreadable) + len(entries))))
        for number, report in enumerate(chain(unreadable, done), 1):
            if printer.prints_tables and number > len(unreadable):  # By now, workers are forked.
                process.preload("poolconv.views.text.tables")
            tally.add(report)
            if report.error:
                complain(report.error)
            if printer.json:
                printer.record(report.as_json())
            if bar:
                bar.update(number)
    if printer.prints_tables:
        from poolconv.views.text.summary import summary_view

        printer.view(lambda console: summary_view(tally, folder, console.width))
    return int(bool(tally.failed))


def _output_folder(request: Request) -> str:
    folder = request.output
    if STANDARD in request.inputs:
        raise UsageError(
            "standard input cannot join a batch; for a list of names, use --files-from -"
        )
    if request.wants_pictures:
        raise UsageError("--show, --figure and --save-steps are for one input at a time")
    if folder is None or folder == STANDARD:
        raise UsageError("several inputs or a folder need -o FOLDER")
    if names_a_store(folder):
        raise UsageError(f"several inputs or a folder need -o FOLDER, and {folder} names a store")
    if not os.path.isdir(folder) and (os.path.exists(folder) or suffix_of(folder) in BY_SUFFIX):
        raise UsageError(f"several inputs or a folder need -o FOLDER, and {folder} names a file")
    return folder


def _search(request: Request, folder: str) -> Discovery:
    search = Discovery(folder, request.recursive)
    search.add_arguments(request.inputs)
    if request.files_from is not None:
        with (
            context(request.files_from, UsageError),
            click.open_file(request.files_from, "rb") as file,
        ):
            search.add_listed(split_list(file.read(), request.null))
    elif not (search.found or search.unsupported or search.unreadable):
        passed = ", ".join(f"{count} {why}" for why, count in search.passed_over.items() if count)
        raise PoolconvError(
            f"no images in {', '.join(request.inputs)}; passed over: {passed or 'nothing'}"
        )
    return search
