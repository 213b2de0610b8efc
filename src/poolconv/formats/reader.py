"""What a format's reader is, and how it reports damage."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from poolconv.errors import PoolconvError, ReadError
from poolconv.formats.registry import Format, load_class
from poolconv.formats.side_files import SideFiles
from poolconv.formats.source import Source
from poolconv.image.image import Image
from poolconv.options import Options

_MAGIC_BYTES = 16
TRAILING_DATA = "data after the picture"


class Reader(ABC):
    """One input in one format. Damage may be raised as any exception, and an early end as
    `EOFError`: `Input` turns each into one line, and closes the source.

    For plain rows, return a `RawImage`, which refuses a file that is too short. A second picture
    after the first must be read or refused: see `check_no_second`, and `npy.py` for pipes.
    """

    def __init__(
        self, source: Source, format: Format, options: Options, side_files: SideFiles
    ) -> None:
        self.source, self.format, self.options = source, format, options
        self.side_files = side_files
        self.notes: list[str] = []  # Quirks that show only as the pixels are read.
        self.dropped: set[str] = set()  # What the file has that no output gets, such as "EXIF".

    @abstractmethod
    def read_headers(self) -> Sequence[Image]:
        """Return every image with its whole header. It is called once, before any pixel is read."""


def reader_of(format: Format) -> type[Reader]:
    return cast(type[Reader], load_class(format.reader_class))


def corrupt(title: str, cause: str) -> ReadError:
    return ReadError(f"corrupt {title}: {cause}")


def unsupported(what: str, way_out: str = "convert it to PNG or TIFF") -> ReadError:
    return ReadError(f"unsupported {what}; {way_out}")


def check_no_second(source: Source, end: int, magic: bytes, title: str) -> None:
    """For formats whose libraries would read the first of several files, and ignore the rest."""
    source.seek(end)
    at_once = source.peek(_MAGIC_BYTES)  # A magic may itself begin with zeros.
    source.pass_padding()
    heads = at_once, source.peek(_MAGIC_BYTES)
    if end and any(re.match(magic, head, re.DOTALL) for head in heads):
        raise ReadError(
            f"a second {title} follows the first; only PNG, JPEG and Netpbm can be laid end to end"
        )


@contextmanager
def decoding(title: str) -> Iterator[None]:
    """Codecs report damage through every kind of exception; make it one line."""
    try:
        yield
    except (ReadError, MemoryError):
        raise
    except PoolconvError as error:
        raise ReadError(error.marked) from None
    except EOFError:
        raise corrupt(title, "it is cut short") from None
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:  # The disk's fault, not the file's.
            raise ReadError(error.strerror) from error
        cause = " ".join(str(error).split())[:160] or "it ends too soon"
        hints = ("unsupported", "not supported", "not implemented", "decompression bomb")
        if isinstance(error, NotImplementedError) or any(hint in cause.lower() for hint in hints):
            raise unsupported(f"kind of {title} ({cause})") from error
        raise corrupt(title, cause) from error
