"""Writing safely: a file appears whole or not at all."""

import errno
import io
import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

from poolconv.errors import PoolconvError, UsageError
from poolconv.runtime.names import STANDARD, descriptor_of

_STREAM_BUFFER_BYTES = 64 << 10
_ACCESS_LIST = "system.posix_acl_access"
_PRIVATE_MODE, _USUAL_MODE = 0o600, 0o666
_LAST_CHUNK_SECONDS = 0.3

_unfinished: dict[str, io.RawIOBase | None] = {}  # Each path, with the file if it is open.
_starting = threading.RLock()  # A signal's handler may ask for it again.


def is_closed_pipe(error: OSError) -> bool:
    """For the error of a write. Windows calls a closed pipe an invalid argument."""
    return isinstance(error, BrokenPipeError) or (os.name == "nt" and error.errno == errno.EINVAL)


class _Device(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            raise BrokenPipeError if is_closed_pipe(error) else error from None


def _is_terminal(device: io.FileIO) -> bool:
    """On Windows, `isatty` is true even of NUL."""
    with suppress(OSError, ValueError):
        return bool(os.get_terminal_size(device.fileno()))
    return False


class Destination(NamedTuple):
    path: str
    replace: bool = True  # Whether a file with other content may give way.
    make_folders: bool = False
    mark: str = ""  # The start of its unfinished copy's name, for a run that must find those.

    @property
    def is_stream(self) -> bool:
        """Whether it is a pipe, a device or open already: nothing written can be taken back."""
        if not os.path.exists(self.path):
            return self.path == STANDARD
        return not os.path.isfile(self.path) or descriptor_of(self.path) is not None

    @contextmanager
    def open(self, *, text: bool = False) -> Iterator[IO[bytes]]:
        """A file appears under its path only once it is complete. A terminal takes only `text`."""
        with self._open_stream(text) if self.is_stream else self._open_file() as stream:
            yield stream

    @contextmanager
    def _open_stream(self, text: bool) -> Iterator[IO[bytes]]:
        descriptor = descriptor_of(self.path)  # Opened again by name, a log would be emptied.
        target = self.path if descriptor is None else descriptor
        # Closed from below, so that after an error what is still in the buffer never goes out.
        with _Device(target, "w", closefd=descriptor is None) as device:
            if _is_terminal(device) and not text:
                raise UsageError("this format is not for a terminal; redirect it, or use -o")
            stream = io.BufferedWriter(device, _STREAM_BUFFER_BYTES)
            yield stream
            stream.flush()

    def names(self) -> tuple[str, str]:
        """Return the path to write, through any link, and a new one beside it to write first."""
        final = os.path.realpath(self.path) if os.path.islink(self.path) else self.path
        folder = os.path.dirname(final)
        if not os.path.isdir(folder or os.curdir):
            if not self.make_folders:
                raise PoolconvError(f"there is no folder {folder}; make it first")
            os.makedirs(folder, exist_ok=True)
        return final, os.path.join(folder, f".poolconv-{self.mark}{os.urandom(6).hex()}.part")

    @contextmanager
    def _open_file(self) -> Iterator[IO[bytes]]:
        final, partial = self.names()
        try:
            with _start(partial, _PRIVATE_MODE if os.path.exists(final) else _USUAL_MODE) as stream:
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
            copy_access(final, partial)
        os.replace(partial, final)
        _unfinished.pop(partial, None)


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


def copy_access(old: str, new: str) -> None:
    """Give the new file the old one's owner, group and permissions. Where that cannot be done,
    nobody gains access."""
    status = os.stat(old)
    mode, made = stat.S_IMODE(status.st_mode), os.stat(new)
    try:
        if made.st_gid != status.st_gid:
            os.chown(new, -1, status.st_gid)
        _copy_access_list(old, new)
    except OSError:  # Our own group may have been among the old file's others.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    os.chmod(new, mode)
    if made.st_uid != status.st_uid:
        with suppress(OSError):  # Only root may give a file away.
            os.chown(new, status.st_uid, -1)


def _copy_access_list(old: str, new: str) -> None:
    """With an ACL, the mode's bits for the group are a ceiling, and not what the group may do."""
    if sys.platform == "linux":
        if _has_access_list(old):
            os.setxattr(new, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
        elif _has_access_list(new):  # From its folder.
            os.removexattr(new, _ACCESS_LIST)


def _has_access_list(path: str) -> bool:
    with suppress(OSError):  # Not every file system has them.
        return sys.platform == "linux" and _ACCESS_LIST in os.listxattr(path)
    return False


def _start(partial: str, mode: int) -> IO[bytes]:
    with _starting:
        _unfinished[partial] = None
        stream = open(partial, "x+b", opener=lambda path, flags: os.open(path, flags, mode))  # noqa: SIM115
        _unfinished[partial] = stream.raw
        return stream


@contextmanager
def new_folder(partial: str, *, private: bool) -> Iterator[None]:
    """Make a folder that is removed in the end, even on a signal, unless it has been renamed."""
    try:
        with _starting:
            _unfinished[partial] = None
            os.mkdir(partial, 0o700 if private else 0o777)
        yield
    finally:
        _discard(partial)


def _discard(partial: str) -> None:
    if partial in _unfinished:
        if os.name == "nt" and (file := _unfinished.get(partial)):  # It removes no open file.
            file.close()
        remove(partial)
        _unfinished.pop(partial, None)


def remove(partial: str) -> None:
    """Remove an unfinished file or store, as far as that can be done."""
    if not os.path.isdir(partial):
        with suppress(OSError):
            os.remove(partial)
        return
    from shutil import rmtree
    from time import sleep

    remove(os.path.join(partial, "zarr.json"))  # Threads and workers then begin no further chunk.
    sleep(_LAST_CHUNK_SECONDS)
    rmtree(partial, ignore_errors=True)


def abandon_writes() -> None:
    """Remove what other threads are still writing, and let none begin. Call only before exit."""
    _starting.acquire()
    for partial in list(_unfinished):
        _discard(partial)


def _forget_writes() -> None:
    """A forked child has none of its parent's threads, nor the files that they write."""
    global _starting
    _starting = threading.RLock()
    _unfinished.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_writes)
