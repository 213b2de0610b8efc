"""Left alone, glibc hands each freed block back to the system, to be faulted in again for the next
tile. That takes nearly half the time of a conv."""

import sys
from functools import cache

_MALLOC_SETTINGS = (
    (-1, 64 << 20),  # M_TRIM_THRESHOLD
    (-3, 32 << 20),  # M_MMAP_THRESHOLD
    (-8, 1),  # M_ARENA_MAX: a heap for each thread doubles the peak.
)
_LARGE_BLOCK_BYTES = 31 << 20


def reuse_memory() -> None:
    """For a process that is poolconv's alone. Call before the work."""
    if sys.platform == "linux":
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            for setting, value in _MALLOC_SETTINGS:
                mallopt(setting, value)


@cache
def encourage_reuse() -> None:
    """For another program, whose settings stay its own. Unless they say otherwise, glibc keeps
    blocks up to the largest that it has seen freed. This one is never touched, so it is free."""
    bytes(_LARGE_BLOCK_BYTES)
