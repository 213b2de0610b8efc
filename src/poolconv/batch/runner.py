"""Running a batch within one budget of threads and memory, and adding up what it came to."""

import os
import sys
import threading
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from poolconv.batch.discovery import Entry
from poolconv.errors import PoolconvError, describe
from poolconv.formats.registry import output_format
from poolconv.geometry import Loss, Shape
from poolconv.inputs import Input
from poolconv.options import Options
from poolconv.output.choice import output_for
from poolconv.output.report import Report
from poolconv.output.writing import reads_twice
from poolconv.runtime.files import Destination, remove
from poolconv.runtime.names import is_finished, is_typed_rows
from poolconv.runtime.process import computing
from poolconv.runtime.threads import ordered_map, thread_count
from poolconv.steps import Step

MEMORY_BYTES = 2 << 30
# From here on, worker processes repay their start. On Linux they are forked, imports and all.
MANY_FILES = 48 if sys.platform == "linux" else 500
_LEAD = 32  # Reports are small, so threads may run well past a slow file.


class Budget:
    """A file takes the share of the threads that it takes of the memory, and uses them on its
    bands. So small files run side by side, and large ones few at a time."""

    def __init__(self, threads: int, files: int) -> None:
        self.threads, self._least = threads, max(threads // max(files, 1), 1)
        self._free, self._turn = threading.Semaphore(threads), threading.Lock()

    @contextmanager
    def share(self, held_bytes: int) -> Iterator[int]:
        count = min(max(-(-self.threads * held_bytes // MEMORY_BYTES), self._least), self.threads)
        with self._turn:
            for _ in range(count):
                self._free.acquire()
        try:
            yield count
        finally:
            self._free.release(count)


class Batch(NamedTuple):
    """What is done to every file."""

    steps: Sequence[Step]
    options: Options
    overwrite: bool
    skip_existing: bool

    @property
    def threads(self) -> int:
        return thread_count(self.options.jobs)

    def check_resumable(self, entries: Sequence[Entry], others: Sequence[Entry]) -> None:
        """Fail if the finished files, or else the other shards', were made in another way."""
        from poolconv.batch.resuming import check_unchanged, spot_checks

        # No thread may linger when workers are forked.
        jobs = 1 if self._uses_workers(entries) else self.threads
        really = self._replace(
            options=replace(self.options, dry_run=False, jobs=jobs, scheduler=None)
        )
        check_unchanged(
            spot_checks(entries) or spot_checks(others),
            lambda entry: next(really.run([entry])),
            self.options,
        )

    def run(self, entries: Sequence[Entry]) -> Generator[Report, None, None]:
        """A report for each entry. No failure stops the rest."""
        if address := self.options.scheduler:
            here = self._replace(options=replace(self.options, scheduler=None))
            yield from here.run(entries) if self.options.dry_run else here._on(address, entries)
            return
        if self._uses_workers(entries):
            from poolconv.runtime.workers import process_map

            large = []
            with (
                _swept(entries) as mark,
                closing(
                    process_map(partial(self._attempt, mark=mark), entries, self.threads)
                ) as reports,
            ):
                for entry, report in zip(entries, reports, strict=True):
                    if report:
                        yield report
                    else:
                        large.append(entry)
            entries = large
        attempt = partial(self._attempt, budget=Budget(self.threads, len(entries)))
        yield from filter(
            None, ordered_map(attempt, entries, self.threads, _LEAD, caller_works=False)
        )

    def _on(self, address: str, entries: Sequence[Entry]) -> Iterator[Report]:
        """Run on a cluster. What may be skipped or replaced is settled first, because a task whose
        worker dies is done again, and would take its own output for an earlier one."""
        from poolconv.runtime.workers import cluster_map

        with _swept(entries, always=True) as mark:
            tasks = []
            for entry in entries:
                if (destination := self._destination(entry, mark)) is None:
                    yield Report(*entry, "skipped")
                else:
                    may_replace = destination.replace or not os.path.lexists(entry.output)
                    tasks.append((entry, destination._replace(replace=may_replace)))
            yield from cluster_map(partial(self._remotely, os.getcwd()), tasks, address)

    def _remotely(self, folder: str, task: tuple[Entry, Destination]) -> Report:
        """A worker has another current folder, but the report keeps the files' own names."""
        entry, destination = task
        source, output = (os.path.join(folder, path) for path in entry)
        with computing():
            report = self._write(source, destination._replace(path=output), Budget(1, 1))
        assert report is not None
        error = report.error and report.error.replace(source, entry.source).replace(
            output, entry.output
        )
        return report._replace(input=entry.source, output=entry.output, error=error)

    def _destination(self, entry: Entry, mark: str) -> Destination | None:
        """Return None if the entry is to be skipped."""
        if self.skip_existing and is_finished(entry.output):
            return None
        may_replace = self.overwrite or self.skip_existing  # What is not skipped is empty.
        return Destination(entry.output, may_replace, make_folders=True, mark=mark)

    def _uses_workers(self, entries: Sequence[Entry]) -> bool:
        return self.threads > 1 and len(entries) >= MANY_FILES

    def _attempt(self, entry: Entry, budget: Budget | None = None, mark: str = "") -> Report | None:
        if (destination := self._destination(entry, mark)) is None:
            return Report(*entry, "skipped")
        return self._write(entry.source, destination, budget)

    def _write(self, source: str, destination: Destination, budget: Budget | None) -> Report | None:
        """With no budget to draw on, a file too large for one thread's share is left undone."""
        try:
            if is_typed_rows(source):
                raise PoolconvError(f"{source}: no such file, and typed rows cannot join a batch")
            format = output_format(None, self.options.format)
            with Input(
                source, self.options, twice=reads_twice(self.steps, self.options, format)
            ) as input:
                output = output_for(input, self.steps, format or input.format, destination)
                if budget is None and output.held_bytes * self.threads > MEMORY_BYTES:
                    return None
                with budget.share(output.held_bytes) if budget else nullcontext(1) as threads:
                    return output.write(threads)
        except Exception as error:
            return Report(source, destination.path, "failed", describe(error, source))


@contextmanager
def _swept(entries: Sequence[Entry], *, always: bool = False) -> Iterator[str]:
    """Give a mark for the names of unfinished files, and remove any such files if the work fails.
    A worker that was killed cannot do that."""
    mark, has_failed = os.urandom(4).hex(), True
    try:
        yield mark
        has_failed = False
    finally:
        if has_failed or always:
            from glob import escape, glob

            for folder in {os.path.dirname(os.path.realpath(entry.output)) for entry in entries}:
                for path in glob(os.path.join(escape(folder), f".poolconv-{mark}*.part")):
                    remove(path)


@dataclass
class Tally:
    passed_over: Counter[str]
    statuses: Counter[str] = field(default_factory=Counter)
    sizes: Counter[tuple[Shape, Shape, Loss, int]] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    failed: list[str] = field(default_factory=list)
    clipped_low: int = 0
    clipped_high: int = 0
    missing: tuple[int, int] | None = None  # Samples in and out, if any input can have such.

    def add(self, report: Report) -> None:
        self.statuses[report.status] += 1
        self.notes.update(report.notes)
        self.clipped_low += report.clipped_low
        self.clipped_high += report.clipped_high
        if report.missing:
            before, after = self.missing or (0, 0)
            self.missing = before + report.missing[0], after + report.missing[1]
        if report.levels:
            self.notes[f"written as a pyramid of {len(report.levels)} levels"] += 1
        if plan := report.levels[0] if report.levels else report.plan:
            self.sizes[plan.input, plan.output, plan.unread, plan.unread_slices] += 1
        if report.status == "failed":
            self.failed.append(report.input)
