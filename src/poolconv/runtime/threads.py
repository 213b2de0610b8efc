"""Running work on threads. NumPy and the codecs release the interpreter's lock.

Each call has its own threads, so work that maps in its turn cannot deadlock. The caller is one of
them. Beside a pool of `concurrent.futures` it would wake for every outcome, and push a busy thread
off its core: a stream of short bands then takes a third longer.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Generic, TypeAlias, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_Awaited = TypeVar("_Awaited")

# Gets one item's outcome, or its error. After the last item, the list is empty.
_Slot: TypeAlias = SimpleQueue[list[Outcome] | BaseException]


def thread_count(jobs: int | None) -> int:
    """As many as were asked for, else one for each CPU that this process may use."""
    if jobs:
        return jobs
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ordered_map(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    threads: int,
    lead: int = 2,
    *,
    caller_works: bool = True,
) -> Iterator[Outcome]:
    """Like `map`, behind a bounded queue: `lead` outcomes for each thread, under way or waiting.

    Threads take turns to make an item, and each then works on its own, which is in its cache.
    Turn `caller_works` off if making an item may block, which would hold finished outcomes back.
    """
    if threads == 1:
        return (work(item) for item in items)
    return _Crew(work, iter(items), caller_works).outcomes(threads - caller_works, threads * lead)


def shared_map(
    work: Callable[[Item], Outcome], items: Sequence[Item], threads: int
) -> list[Outcome]:
    """Like `map`, for outcomes that are all kept, so that no thread need wait for room."""
    return list(ordered_map(work, items, min(threads, len(items)) or 1, len(items)))


def interruptibly(work: Callable[[], Outcome]) -> Outcome:
    """Do one long call on another thread, since signals are not handled in the middle of a call."""
    (outcome,) = _Crew(lambda _: work(), iter([None]), caller_works=False).outcomes(1, 2)
    return outcome


class _Crew(Generic[Item, Outcome]):
    def __init__(
        self, work: Callable[[Item], Outcome], items: Iterator[Item], caller_works: bool
    ) -> None:
        self._work, self._items, self._caller_works = work, items, caller_works
        self._turn, self._has_stopped = Lock(), False
        self._room: SimpleQueue[None] = SimpleQueue()  # A semaphore, but quicker.
        self._slots: SimpleQueue[_Slot[Outcome]] = SimpleQueue()  # In the order of the items.

    def outcomes(self, helpers: int, room: int) -> Iterator[Outcome]:
        # After an error nobody waits for them, since one may be waiting on a pipe.
        threads = [Thread(target=self._help, daemon=True) for _ in range(helpers)]
        try:
            self._make_room(room)
            for thread in threads:
                thread.start()
            while found := self._wait_for(self._wait_for(self._slots)):
                if isinstance(found, BaseException):
                    raise found
                self._make_room(1)
                yield found.pop()
        finally:
            self._has_stopped = True
            self._make_room(helpers)
        for thread in threads:
            thread.join()

    def _make_room(self, count: int) -> None:
        for _ in range(count):
            self._room.put(None)

    def _wait_for(self, queue: SimpleQueue[_Awaited]) -> _Awaited:
        with suppress(Empty):
            while self._caller_works and queue.empty() and not self._has_stopped:
                self._room.get_nowait()
                self._do_one()
        return queue.get()

    def _help(self) -> None:
        while not self._has_stopped:
            self._room.get()
            self._do_one()

    def _do_one(self) -> None:
        slot: _Slot[Outcome] = SimpleQueue()
        try:
            with self._turn:
                if self._has_stopped:
                    return
                self._slots.put(slot)
                if not (taken := list(islice(self._items, 1))):
                    self._has_stopped = True
            slot.put([self._work(item) for item in taken])
        except BaseException as error:
            self._has_stopped = True
            slot.put(error)
            if not isinstance(error, Exception):  # Ctrl-C does not wait its turn.
                raise
