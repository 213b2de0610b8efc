"""Writing a Zarr store safely: whole or not at all, and never over another kind of folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from shutil import rmtree

from poolconv.errors import PoolconvError, UsageError
from poolconv.runtime.files import Destination, copy_access, new_folder
from poolconv.runtime.names import STANDARD, metadata_of_store


def check_replaceable(destination: Destination) -> None:
    if destination.path == STANDARD:
        raise UsageError("a store is a folder, so it cannot go into a pipe; name one with -o")
    if os.path.exists(destination.path):
        if not metadata_of_store(destination.path):
            raise PoolconvError("it exists, and is no Zarr store; choose another name")
        if not destination.replace:
            raise PoolconvError("it exists; use --overwrite to replace that store")


@contextmanager
def open_store(destination: Destination) -> Iterator[str]:
    """Give an empty folder, which appears under the destination's path once it is complete."""
    check_replaceable(destination)
    final, partial = destination.names()
    with new_folder(partial, private=os.path.exists(final)):
        yield partial
        check_replaceable(destination)
        if not os.path.exists(final):
            os.rename(partial, final)
            return
        copy_access(final, partial)
        os.rename(final, old := partial.removesuffix(".part") + ".old")
        try:
            os.rename(partial, final)
        finally:
            if os.path.exists(final):
                rmtree(old, ignore_errors=True)
            else:
                os.rename(old, final)
