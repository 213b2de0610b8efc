"""Settings of the whole process. The command line owns its process, and tunes it for a short life.
A program that imports poolconv keeps its own collector, signals and threads.
"""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic, TypeVar

_IMPORTS_OBJECTS = 100_000  # More than the imports make, so no collection interrupts them.
_SWITCH_SECONDS = 0.0002
_LARGE_BLOCK_BYTES = 31 << 20
_MALLOC_ARENA_MAX = -8

_Value = TypeVar("_Value")

_is_tuned = False


def tune_process() -> None:
    """Set up the command line's process. Call this before NumPy is imported."""
    global _is_tuned
    # Tiles are already spread over the cores, and starting BLAS's own threads slows the import.
    for name in "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS":
        os.environ[name] = "1"
    _is_tuned = True
    gc.set_threshold(_IMPORTS_OBJECTS)
    # A codec's thread needs the interpreter only for a moment; by default it waits 5 ms for it.
    sys.setswitchinterval(_SWITCH_SECONDS)
    if sys.platform == "linux":  # glibc gives each thread a heap, which costs 15 MB apiece.
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_MALLOC_ARENA_MAX, 1)


@contextmanager
def computing() -> Iterator[None]:
    """Surround any work on pixels with this. It holds BLAS to one thread, because tiles are spread
    over the cores already, and with BLAS's threads on top a conv takes three times as long.

    threadpoolctl lets only one thread change that setting. So each caller restores what it lowered
    itself, and a caller that finds the setting at 1 leaves it alone.
    """
    _keep_freed_memory()
    libraries = [] if _is_tuned else _blas_libraries()
    before = [(one, count) for one in libraries if (count := one.num_threads or 1) > 1]
    try:
        for library, _ in before:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in before:
            library.set_num_threads(count)


@cache
def _blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def _keep_freed_memory() -> None:
    """Make glibc keep each tile's memory for the next, which halves the time of a conv. It keeps
    blocks up to the largest that it has seen freed. This one is never touched, so it is free."""
    bytes(_LARGE_BLOCK_BYTES)


def on_termination(handle: Callable[[int], object]) -> None:
    """Call `handle` with the signal's number on SIGTERM, and on SIGHUP except under `nohup`."""
    import signal

    hangs_up = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    for number in [signal.SIGTERM, signal.SIGHUP] if hangs_up else [signal.SIGTERM]:
        signal.signal(number, lambda number, _: handle(number))


@cache
def preload(module: str) -> None:
    """Import a module on another thread, so that it is ready when a codec has finished."""
    import threading

    threading.Thread(target=__import__, args=[module], daemon=True).start()


def leave(status: int) -> None:
    """Exit at once, without waiting for any thread or tearing NumPy down."""
    if files := sys.modules.get("poolconv.runtime.files"):
        files.abandon_writes()
    os._exit(status)


class cached_property(Generic[_Value]):  # noqa: N801
    """A cached property without a lock. That of Python 3.11 has one for all instances, which a
    child process inherits, still held, if it is forked while another thread computes a value."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
