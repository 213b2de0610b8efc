"""Sparing a second reading of a file that has not changed."""

import os
import stat
import time
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar

_T = TypeVar("_T")
_MOST_KEPT = 32
_COARSEST_CLOCK = 2  # Seconds, on FAT. A file that is younger could change and keep its times.


def kept_while_unchanged(read: Callable[..., _T]) -> Callable[..., _T]:
    """Cache a function whose first argument is the path of the file that it reads."""

    @lru_cache(_MOST_KEPT)
    def read_version(version: Hashable, *arguments: Any) -> _T:
        return read(*arguments)

    def read_if_changed(path: str, *arguments: Hashable) -> _T:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or time.time() - status.st_mtime < _COARSEST_CLOCK:
            return read(path, *arguments)
        times = status.st_mtime_ns, status.st_ctime_ns
        return read_version((status.st_dev, status.st_ino, status.st_size, times), path, *arguments)

    return read_if_changed
