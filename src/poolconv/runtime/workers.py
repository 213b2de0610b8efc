"""Work in other processes: our own, since threads cannot share the time that small files spend in
Python, or those of a Dask cluster."""

import logging
import multiprocessing
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

from poolconv.errors import ClusterError, PoolconvError, from_extra
from poolconv.runtime import process
from poolconv.runtime.threads import Item, Outcome

_LARGEST_CHUNK = 32
_CHUNKS_AHEAD = 8  # For each worker, so that none waits while one file is slow.
_PATIENCE_SECONDS = 3
_MOST_ON_WINDOWS = 61  # It cannot wait for more processes at once.
_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def process_map(
    work: Callable[[Item], Outcome], items: Sequence[Item], count: int
) -> Generator[Outcome, None, None]:
    """Like `map`, on `count` processes. `work` must pickle. No other thread may be running.

    If it ends early, the workers are killed, and the caller must remove their unfinished files.
    """
    # A forked worker has its imports already, but only Linux forks safely.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    count = min(count, _MOST_ON_WINDOWS) if sys.platform == "win32" else count
    pool = ProcessPoolExecutor(count, context, _start_worker)
    futures = (pool.submit(_work_through, work, chunk) for chunk in _chunks(items, count))
    try:
        with _signals_held():  # A worker must not be stopped before it is ready to be.
            queue = deque(islice(futures, count * _CHUNKS_AHEAD))
        yield from _outcomes(queue, futures)
    except BrokenExecutor:
        raise PoolconvError("a worker was killed; resume with --skip-existing") from None
    finally:
        workers = multiprocessing.active_children()
        for worker in workers:
            worker.kill()  # One that is just starting to wait for work can sleep through SIGTERM.
        for worker in workers:
            worker.join()
        # The pool would wait for ever for the rest of a result that a worker was sending.
        pool.shutdown(wait=False, cancel_futures=True)


def cluster_map(
    work: Callable[[Item], Outcome], items: Sequence[Item], address: str
) -> Generator[Outcome, None, None]:
    """Like `map`, on a cluster. Where a worker dies its items are done again, so `work` must bear
    that."""
    distributed = from_extra("distributed", "dask", "a cluster")
    with _without_logs():
        try:
            client = distributed.Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError):
            raise ClusterError(f"no Dask scheduler answers at {address}") from None
        try:
            count = max(sum(client.nthreads().values()), 1)
            tasks = (partial(_work_through, work, chunk) for chunk in zip(items))
            futures = (client.submit(task, pure=False) for task in tasks)
            yield from _outcomes(deque(islice(futures, max(count * _CHUNKS_AHEAD, 64))), futures)
        except distributed.KilledWorker:
            raise ClusterError("workers keep dying on one task; give them more memory") from None
        except ImportError as error:
            raise ClusterError(f"the workers need the same poolconv and extras: {error}") from None
        except Exception:
            if client.status == "running":
                raise
            raise ClusterError(f"the Dask scheduler at {address} was lost") from None
        finally:
            with suppress(Exception):
                client.close(timeout=_PATIENCE_SECONDS)


@contextmanager
def _without_logs() -> Iterator[None]:
    """Dask logs each lost connection with a traceback."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)


def _outcomes(queue: deque[Any], later: Iterator[Any]) -> Iterator[Any]:
    """Wait for each future in turn, and start one more for each that ends."""
    while queue:
        yield from queue.popleft().result()
        queue.extend(islice(later, 1))


def _chunks(items: Sequence[Item], workers: int) -> Iterator[Sequence[Item]]:
    """Large chunks cost less to send. They shrink towards the end, so that all finish together."""
    start = 0
    while left := len(items) - start:
        size = min(-(-left // (4 * workers)), _LARGEST_CHUNK)
        yield items[start : start + size]
        start += size


def _work_through(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    return [work(item) for item in items]


def _start_worker() -> None:
    """Ctrl-C is the parent's to handle. A worker leaves when told to, or with the parent."""
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    process.on_termination(lambda _: process.leave(0))
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        process.leave(0)


@contextmanager
def _signals_held() -> Iterator[None]:
    """They arrive afterwards. Processes started meanwhile hold theirs too."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
