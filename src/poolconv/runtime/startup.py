"""Tricks for a process that is poolconv's alone, and short-lived. Only the command line uses them:
a program that imports poolconv keeps its own allocator, collector and threads.
"""

import gc
import os
import sys

_IMPORTS_OBJECTS = 100_000  # More than the imports make, so no collection interrupts them.
_SWITCH_SECONDS = 0.0002
_LARGEST_REUSED_BYTES = 31 << 20  # Just under glibc's limit.

blas_has_one_thread = False


def tune_process() -> None:
    """Call before NumPy is imported."""
    global blas_has_one_thread
    # Tiles are already spread over the cores, and starting BLAS's own threads slows the import.
    for name in "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS":
        os.environ[name] = "1"
    blas_has_one_thread = True
    gc.set_threshold(_IMPORTS_OBJECTS)
    # A codec's thread needs the interpreter only for a moment; by default it waits 5 ms for it.
    sys.setswitchinterval(_SWITCH_SECONDS)
    # glibc returns freed blocks to the system, and faults them in again, until it has once freed a
    # larger one. This one is never touched, so it costs nothing, and bands then reuse memory.
    bytes(_LARGEST_REUSED_BYTES)


def leave(status: int) -> None:
    """Exit at once: wait for no thread, and skip tearing NumPy down."""
    if files := sys.modules.get("poolconv.runtime.files"):
        files.abandon_writes()
    os._exit(status)
