"""Writing safely: whole or not at all, and never over an input."""

import errno
import io
import os
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

from poolconv.errors import PoolconvError, UsageError

STANDARD = "-"
Identity = tuple[int, int]
_STREAM_BUFFER_BYTES = 64 << 10

_unfinished: set[str] = set()
_starting = threading.RLock()  # A signal's handler may ask for it again.


def identity(path: str) -> Identity | None:
    """What a file is, however its path is spelled. None unless it is a regular file."""
    try:
        status = os.stat(0 if path == STANDARD else path)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def check_not_inputs(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    existing = {found: path for path in outputs if path != STANDARD and (found := identity(path))}
    for path in inputs if existing else ():
        if (found := identity(path)) and found in existing:
            raise UsageError(f"the output {existing[found]} is also an input; name another with -o")


def is_standard_output(path: str | None) -> bool:
    """Also by another name, such as /dev/stdout."""
    if path in (None, STANDARD, os.devnull) or not os.path.exists(str(path)):
        return path == STANDARD
    return os.path.samestat(os.stat(str(path)), os.fstat(sys.stdout.fileno()))


def shown(path: str, stream: str) -> str:
    return f"standard {stream}" if path == STANDARD else path


class Destination(NamedTuple):
    path: str
    replace: bool = True  # Whether a file with other content may give way.
    make_folders: bool = False

    @property
    def is_stream(self) -> bool:
        """Whether it is a pipe or a device, where nothing written can be taken back."""
        return self.path == STANDARD or (
            os.path.exists(self.path) and not os.path.isfile(self.path)
        )

    @contextmanager
    def open(self, *, text: bool = False) -> Iterator[IO[bytes]]:
        """A file appears under its path only once it is complete. A terminal takes only `text`."""
        with self._open_stream(text) if self.is_stream else self._open_file() as stream:
            yield stream

    @contextmanager
    def _open_stream(self, text: bool) -> Iterator[IO[bytes]]:
        target = sys.stdout.fileno() if self.path == STANDARD else self.path
        # Closed from below, so that after an error what is still in the buffer never goes out.
        with io.FileIO(target, "w", closefd=self.path != STANDARD) as device:
            if device.isatty() and not text:
                raise UsageError("this format is not for a terminal; redirect it, or use -o")
            stream = io.BufferedWriter(device, _STREAM_BUFFER_BYTES)
            yield stream
            stream.flush()

    @contextmanager
    def _open_file(self) -> Iterator[IO[bytes]]:
        final = os.path.realpath(self.path) if os.path.islink(self.path) else self.path
        folder = os.path.dirname(final)
        partial = os.path.join(folder, f".poolconv-{os.urandom(6).hex()}.part")
        if not os.path.isdir(folder or os.curdir):
            if not self.make_folders:
                raise PoolconvError(f"there is no folder {folder}; make it first")
            os.makedirs(folder, exist_ok=True)
        try:
            with _start(partial) as stream:
                yield stream
            self._publish(partial, final)
        finally:
            _discard(partial)

    def _publish(self, partial: str, final: str) -> None:
        if os.path.exists(final):
            if not self.replace:
                from filecmp import cmp

                if cmp(partial, final, shallow=False):
                    return
                raise PoolconvError("it exists with other content; use --overwrite, or -o")
            if not os.access(final, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            os.chmod(partial, stat.S_IMODE(os.stat(final).st_mode))
        os.replace(partial, final)
        _unfinished.discard(partial)


@contextmanager
def rewritable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """For writers that seek: a file of our own as it is, else a temporary one, copied out after."""
    if stream.readable():  # Standard output is not, even as a file, where it may be appending.
        yield stream
        return
    from shutil import copyfileobj
    from tempfile import TemporaryFile

    with TemporaryFile() as temporary:
        yield temporary
        temporary.seek(0)
        copyfileobj(temporary, stream)


def _start(partial: str) -> IO[bytes]:
    with _starting:
        _unfinished.add(partial)
        return open(partial, "x+b")


def _discard(partial: str) -> None:
    if partial in _unfinished:
        with suppress(OSError):
            os.remove(partial)
        _unfinished.discard(partial)


def abandon_writes() -> None:
    """Remove what other threads are still writing, and let none begin. Call only before exit."""
    _starting.acquire()
    for partial in list(_unfinished):
        _discard(partial)
