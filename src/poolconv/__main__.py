"""The process: set up for a short life, run the command, and leave at once."""

import gc
import os
import sys


def main() -> None:
    # Strips are already spread over the cores, and starting BLAS's own threads slows the import.
    for library in "OPENBLAS", "MKL":
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    sys.setswitchinterval(0.0002)  # Lets codecs come and go while another thread imports.
    gc.disable()  # Imports make no garbage worth looking for. Batches turn it on again.
    try:
        from poolconv.cli.main import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    if files := sys.modules.get("poolconv.files"):
        files.abandon_writes()
    os._exit(status)  # Waits for no worker thread, and skips tearing NumPy down.


if __name__ == "__main__":
    main()
