"""An input's bytes, from a file or a pipe. Nothing is mapped, so a file that shrinks is an error
like any other, and no fatal signal."""

import io
import os
import stat
import sys
from typing import IO, cast

from poolconv.errors import ReadError, context
from poolconv.runtime.names import STANDARD

_BUFFER_BYTES = 8 << 10  # Small, since readers hop between headers; large reads bypass it.
_PIPE_BYTES = 1 << 20
PADDING = b"\0 \t\r\n\v\f"


class Source:
    """A pipe has no `size`, cannot seek, and is never waited on for more than was asked."""

    def __init__(self, file: IO[bytes], path: str = STANDARD) -> None:
        self._file, self.path = file, path
        self._ahead = io.BytesIO()  # What a pipe gave that is not yet used.
        self.size, self._has_ended = _size(file), False
        self._version = self.size and _version(file)

    @classmethod
    def open(cls, path: str) -> "Source":
        target = sys.stdin.fileno() if path == STANDARD else path
        file = io.FileIO(target, closefd=path != STANDARD)
        # A pipe has no buffer, so that closing it does not wait for a thread that waits on it.
        return cls(io.BufferedReader(file, _BUFFER_BYTES) if _size(file) else file, path)

    @property
    def is_pipe(self) -> bool:
        return self.size is None

    def close(self) -> None:
        self._file.close()

    def check_unchanged(self) -> None:
        if self._version and self._version != _version(self._file):
            raise ReadError("it changed while it was being read; try again when it is complete")

    def spool(self) -> int:
        """Copy a pipe to a temporary file, which can be read in any order. Returns the size."""
        if self.size is None:
            from shutil import copyfileobj
            from tempfile import TemporaryFile

            with (
                self._file as pipe,
                context("cannot keep a copy in the temporary folder (TMPDIR)", ReadError),
            ):
                self._file = TemporaryFile()  # noqa: SIM115
                self._file.write(self._ahead.read())
                copyfileobj(pipe, self._file, _PIPE_BYTES)
            self.size = self._file.tell()
            self._file.seek(0)
        return self.size

    def file(self) -> IO[bytes]:
        """The input from its start, for a library that seeks."""
        self.spool()
        self._file.seek(0)
        return self._file

    def tell(self) -> int:
        return self._file.tell()

    def seek(self, position: int) -> None:
        self._file.seek(position)

    def some(self, most: int = _PIPE_BYTES) -> bytes:
        """What has come so far: nothing only at the end."""
        data = self._ahead.read(most) or self._file.read(most)
        self._has_ended |= not data
        return data

    def drain(self) -> None:
        while self.is_pipe and not self._has_ended:
            self.some()

    def put_back(self, data: bytes) -> None:
        """Undo the reading of these last bytes."""
        if self.is_pipe:
            self._ahead = io.BytesIO(data + self._ahead.read())
        else:
            self._file.seek(-len(data), io.SEEK_CUR)

    def read(self, count: int) -> bytes:
        """Fewer bytes only at the end. Memory is taken as they come, however many are claimed."""
        pieces = []
        while count and (piece := self.some(min(count, _PIPE_BYTES))):
            pieces.append(piece)
            count -= len(piece)
        return b"".join(pieces)

    def peek(self, count: int) -> bytes:
        data = self.read(count)
        self.put_back(data)
        return data

    def pass_padding(self) -> int:
        """Move past zeros and white space, and count them."""
        count = 0
        while data := self.some(_BUFFER_BYTES):
            rest = data.lstrip(PADDING)
            count += len(data) - len(rest)
            if rest:
                self.put_back(rest)
                break
        return count

    def take(self, count: int) -> bytes:
        """Exactly this many bytes."""
        if len(data := self.read(count)) < count:
            raise EOFError
        return data

    def fill(self, buffer: memoryview) -> None:
        """Exactly the bytes for this buffer."""
        file = cast(io.RawIOBase, self._file)
        while buffer:
            if not (count := self._ahead.readinto(buffer) or file.readinto(buffer)):
                raise EOFError
            buffer = buffer[count:]


def _size(file: IO[bytes]) -> int | None:
    """None unless it is a regular file, standing at its start."""
    status = os.fstat(file.fileno())
    return status.st_size or None if stat.S_ISREG(status.st_mode) and not file.tell() else None


def _version(file: IO[bytes]) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns
