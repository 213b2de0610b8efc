"""Running jobs within one budget of threads, which also bounds the memory in use."""

import os
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from typing import NamedTuple

from poolconv.batch.pairing import Job
from poolconv.errors import describe
from poolconv.files import Destination
from poolconv.formats.registry import output_format
from poolconv.options import Options
from poolconv.pipeline.task import Task
from poolconv.report import Report
from poolconv.steps import Step
from poolconv.threads import ordered_map, thread_count

MEMORY_BYTES = 2 << 30
MANY_FILES = 500  # From here on, worker processes repay their start.
_LEAD = 32  # Reports are small, so threads may run well past a slow file.


class Budget:
    """A file takes the share of the threads that it takes of the memory, and uses them on its
    strips. So small files run side by side, and large ones few at a time."""

    def __init__(self, threads: int, files: int) -> None:
        self.threads, self._least = threads, max(threads // max(files, 1), 1)
        self._free, self._turn = threading.Semaphore(threads), threading.Lock()

    @contextmanager
    def share(self, footprint: int) -> Iterator[int]:
        count = min(max(-(-self.threads * footprint // MEMORY_BYTES), self._least), self.threads)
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

    def run(self, jobs: Sequence[Job]) -> Generator[Report, None, None]:
        """A report for each job. No failure stops the rest."""
        if self.threads > 1 and len(jobs) >= MANY_FILES:
            from poolconv.batch.workers import process_map

            large = []
            with closing(process_map(self._attempt, jobs, self.threads)) as reports:
                for job, report in zip(jobs, reports, strict=True):
                    if report:
                        yield report
                    else:
                        large.append(job)
            jobs = large
        attempt = partial(self._attempt, budget=Budget(self.threads, len(jobs)))
        yield from filter(None, ordered_map(attempt, jobs, self.threads, _LEAD))

    def _attempt(self, job: Job, budget: Budget | None = None) -> Report | None:
        """With no budget to draw on, a file too large for one thread's share is left undone."""
        if self.skip_existing and os.path.isfile(job.output):
            return Report(*job, "skipped")
        try:
            task = Task(
                job.source, self.steps, self.options, output_format(None, self.options.format)
            )
            if budget is None and task.footprint * self.threads > MEMORY_BYTES:
                return None
            with budget.share(task.footprint) if budget else nullcontext(1) as threads:
                task.use_threads(threads)
                return task.write(Destination(job.output, self.overwrite, make_folders=True))
        except Exception as error:
            return Report(*job, "failed", describe(error, job.source))
