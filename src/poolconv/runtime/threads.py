"""Running work on threads. NumPy and the codecs release the interpreter's lock.

Each call has its own pool, so work that maps in its turn cannot deadlock. `concurrent.futures` is
imported only when a thread is needed, which a small picture never does.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def thread_count(jobs: int | None) -> int:
    """As many as were asked for, else one for each CPU that this process may use."""
    if jobs:
        return jobs
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def read_ahead(items: Iterable[Item], lead: int) -> Iterator[Item]:
    """The same items, made on another thread that stays at most `lead` ahead: a bounded queue."""
    from concurrent.futures import ThreadPoolExecutor

    boxed = ([item] for item in items)  # So that an empty box can mark the end.
    pool = ThreadPoolExecutor(1)
    try:
        queue = deque(pool.submit(lambda: next(boxed, [])) for _ in range(lead))
        while box := queue.popleft().result():
            queue.append(pool.submit(lambda: next(boxed, [])))
            yield box.pop()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # The thread may be waiting on a pipe.


def ordered_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], threads: int, lead: int = 1
) -> Iterator[Outcome]:
    """Like `map`, but making the items, the work and the caller's own turn all overlap.

    Besides one for each thread, at most `lead` items are under way.
    """
    if threads == 1:
        yield from map(work, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    try:
        for future in read_ahead((pool.submit(work, item) for item in items), threads + lead - 1):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def shared_map(
    work: Callable[[Item], Outcome], items: Sequence[Item], threads: int
) -> list[Outcome]:
    """Like `map`, for many short tasks: each thread, the caller's too, takes the next one.

    A future for each task would cost as much as a small tile does.
    """
    helpers = min(threads, len(items)) - 1
    if helpers < 1:
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    waiting = deque(enumerate(items))
    outcomes: dict[int, Outcome] = {}

    def take() -> tuple[int, Item] | None:
        with suppress(IndexError):
            return waiting.popleft()
        return None

    def work_through() -> None:
        try:
            for index, item in iter(take, None):
                outcomes[index] = work(item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the others stop too.

    with ThreadPoolExecutor(helpers) as pool:
        futures = [pool.submit(work_through) for _ in range(helpers)]
        work_through()
    for future in futures:
        future.result()
    return [outcomes[index] for index in range(len(items))]
