"""Keeping BLAS to one thread inside another program. Tiles are already spread over the cores,
and with its own threads on top, a conv takes about three times as long."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from poolconv.runtime import startup

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so the first caller sets it and the last restores it."""
    global _users
    with _lock:
        if not (_users or startup.blas_has_one_thread):
            _limit.enter_context(_controller().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
