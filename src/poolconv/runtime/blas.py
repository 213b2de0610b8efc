"""Keeping BLAS to one thread inside another program. Tiles are already spread over the cores,
and with its own threads on top, a conv takes about three times as long."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from poolconv.runtime import startup


@cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting may be the whole process's, and threadpoolctl lets only one thread change it.
    So each caller restores what it lowered itself, and one that finds it at 1 leaves it alone."""
    libraries = [] if startup.blas_has_one_thread else _libraries()
    before = [(one, count) for one in libraries if (count := one.num_threads or 1) > 1]
    try:
        for library, _ in before:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in before:
            library.set_num_threads(count)
