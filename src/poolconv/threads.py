"""Running work on threads. NumPy and the codecs release the interpreter's lock."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# glibc returns freed blocks to the system, and faults them in again, until it has once freed a
# larger one. This one is never touched, so it costs nothing, and tiles and bands then reuse memory.
bytes(31 << 20)


def thread_count(jobs: int | None) -> int:
    """As many as were asked for, else one for each CPU that this process may use."""
    if jobs:
        return jobs
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, lead: int = 3
) -> Iterator[Result]:
    """Like `map`, with at most `lead` results a thread waiting for the caller.

    Each call has its own pool, so work that maps in its turn cannot deadlock.
    """
    if threads == 1 or (isinstance(items, Sized) and len(items) < 2):
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > lead * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        pool.shutdown()  # The next pool's threads then inherit these threads' warm memory.
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_background(work: Callable[[], Result]) -> Callable[[], Result]:
    """Start the work. The function returned waits for its result, or raises its error."""
    results: list[Result] = []
    errors: list[Exception] = []

    def attempt() -> None:
        try:
            results.append(work())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()

    def finish() -> Result:
        while thread.is_alive():
            thread.join(0.1)  # An endless wait cannot be interrupted on Windows.
        if errors:
            raise errors[0]
        return results[0]

    return finish


def shared_map(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Like `map`, for many short tasks: each thread, the caller's too, takes the next one."""
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}

    def work_through() -> None:
        try:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = work(item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the others stop too.

    helpers = [in_background(work_through) for _ in range(min(threads, len(items)) - 1)]
    work_through()
    for finish in helpers:
        finish()
    return [results[index] for index in range(len(items))]
