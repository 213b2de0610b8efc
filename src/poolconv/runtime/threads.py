"""Running work on threads. NumPy and the codecs release the interpreter's lock.

Each call has its own pool, so work that maps in its turn cannot deadlock. `concurrent.futures` is
imported only when a thread is needed, which a small picture never does.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise, starmap
from threading import Event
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


def ordered_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], threads: int, lead: int = 2
) -> Iterator[Outcome]:
    """Like `map`, behind a bounded queue: `lead` outcomes for each thread, under way or waiting.

    Threads take turns to make an item, and each then works on its own, which is in its cache. The
    caller never waits for an item, so a slow pipe holds no outcome back.
    """
    if threads == 1:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    remaining, stopped = iter(items), Event()

    def take_turn(turn: Event, next_turn: Event) -> list[Outcome]:
        turn.wait()
        try:
            taken = [] if stopped.is_set() else list(islice(remaining, 1))
        finally:
            next_turn.set()
        return [work(item) for item in taken]

    def submit(turn: Event, next_turn: Event) -> Future[list[Outcome]]:
        future = pool.submit(take_turn, turn, next_turn)
        future.add_done_callback(lambda _: next_turn.set())  # Even if it is cancelled.
        return future

    pool, first = ThreadPoolExecutor(threads), Event()
    first.set()
    futures = starmap(submit, pairwise(chain([first], iter(Event, None))))
    try:
        queue = deque(islice(futures, threads * lead))
        while outcomes := queue.popleft().result():
            queue.append(next(futures))
            yield outcomes.pop()
    finally:
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)  # A thread may be waiting on a pipe.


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
