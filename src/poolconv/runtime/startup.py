"""Tricks for a process that is poolconv's alone, and short-lived. Only the command line uses them:
a program that imports poolconv keeps its own collector and threads.
"""

import gc
import os
import sys
from collections.abc import Callable

_IMPORTS_OBJECTS = 100_000  # More than the imports make, so no collection interrupts them.
_SWITCH_SECONDS = 0.0002
# These only attach help texts, in a tenth of NumPy's import. If they move, that time is lost again.
_NUMPY_DOCSTRINGS = "numpy._core._add_newdocs", "numpy._core._add_newdocs_scalars"

blas_has_one_thread = False
_preloaded: set[str] = set()


def tune_process() -> None:
    """Call before NumPy is imported."""
    global blas_has_one_thread
    # Tiles are already spread over the cores, and starting BLAS's own threads slows the import.
    for name in "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS":
        os.environ[name] = "1"
    blas_has_one_thread = True
    for name in _NUMPY_DOCSTRINGS:
        sys.modules[name] = type(sys)(name)
    gc.set_threshold(_IMPORTS_OBJECTS)
    # A codec's thread needs the interpreter only for a moment; by default it waits 5 ms for it.
    sys.setswitchinterval(_SWITCH_SECONDS)


def on_termination(handle: Callable[[int], object]) -> None:
    """Call this with the signal's number on SIGTERM, and on SIGHUP unless `nohup` ignores that."""
    import signal

    hangs_up = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    for number in [signal.SIGTERM, signal.SIGHUP] if hangs_up else [signal.SIGTERM]:
        signal.signal(number, lambda number, _: handle(number))


def preload(module: str) -> None:
    """Import on another thread, while a codec works, what will be needed only afterwards."""
    if module not in _preloaded:
        import threading
        from importlib import import_module

        _preloaded.add(module)
        threading.Thread(target=import_module, args=[module], daemon=True).start()


def leave(status: int) -> None:
    """Exit at once: wait for no thread, and skip tearing NumPy down."""
    if files := sys.modules.get("poolconv.runtime.files"):
        files.abandon_writes()
    os._exit(status)
