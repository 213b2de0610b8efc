"""Worker processes. On small files most of the time is Python's own, which threads cannot share.

They hold no lock or semaphore in common, so the parent may end at any moment, and they follow.
"""

import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from poolconv.errors import PoolconvError
from poolconv.files import abandon_writes
from poolconv.threads import Item, Result, in_background, ordered_map

_CHUNK = 16


def process_map(
    work: Callable[[Item], Result], items: Sequence[Item], count: int
) -> Generator[Result, None, None]:
    """Like `map`, on `count` processes. `work` must pickle, and must not raise."""
    starts = range(0, len(items), _CHUNK)
    workers = _start(work, min(count, len(starts)))
    idle: SimpleQueue[Any] = SimpleQueue()
    for _, connection in workers:
        idle.put(connection)

    def delegate(start: int) -> list[Result]:
        connection = idle.get()
        try:
            connection.send(items[start : start + _CHUNK])
            results: list[Result] = connection.recv()
        except (EOFError, OSError):
            raise PoolconvError("a worker was killed; resume with --skip-existing") from None
        finally:
            idle.put(connection)
        return results

    try:
        for results in ordered_map(delegate, starts, len(workers)):
            yield from results
    finally:
        for _, connection in workers:
            with suppress(OSError):
                connection.send(None)
        for process, _ in workers:
            process.join()


def _start(work: Callable[[Any], Any], count: int) -> list[tuple[Any, Any]]:
    context, workers = multiprocessing.get_context("spawn"), []
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Inherited: Ctrl-C is the parent's.
    try:
        for _ in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, work))
            process.start()
            theirs.close()
            workers.append((process, ours))
    finally:
        signal.signal(signal.SIGINT, handler)
    return workers


def _serve(connection: Any, work: Callable[[Any], Any]) -> None:
    """Work on another thread, so that this one hears at once when to stop."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    with suppress(EOFError, OSError):
        while chunk := connection.recv():
            in_background(lambda: connection.send([work(item) for item in chunk]))
    abandon_writes()
    os._exit(0)
