"""Running jobs within one budget of threads, which also bounds the memory in use."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from poolconv.batch.pairing import Job
from poolconv.errors import describe
from poolconv.files import Destination
from poolconv.formats.registry import output_format
from poolconv.options import Options
from poolconv.report import Report
from poolconv.steps import Step
from poolconv.task import Task
from poolconv.threads import ordered_map, usable_cpus

MEMORY_BYTES = 2 << 30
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


def run_jobs(
    jobs: Sequence[Job],
    steps: Sequence[Step],
    options: Options,
    *,
    overwrite: bool,
    skip_existing: bool,
) -> Iterator[Report]:
    """A report for each job, in order. No failure stops the rest."""
    budget, format = (
        Budget(options.jobs or usable_cpus(), len(jobs)),
        output_format(None, options.format),
    )

    def run(job: Job) -> Report:
        if skip_existing and os.path.isfile(job.output):
            return Report(*job, "skipped")
        try:
            task = Task(job.source, steps, options, format)
            with budget.share(task.footprint) as threads:
                task.use_threads(threads)
                return task.write(Destination(job.output, overwrite, make_folders=True))
        except Exception as error:
            return Report(*job, "failed", describe(error, job.source))

    return ordered_map(run, jobs, budget.threads, _LEAD)
