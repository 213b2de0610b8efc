"""What a format's writer is. It asks an image for its bands, which are computed as it asks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import IO, cast

from poolconv.formats.registry import Format, load_class
from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.image.image import Image
from poolconv.options import Options
from poolconv.runtime.threads import Outcome

DEFAULT_DURATION = 100  # Milliseconds, for a frame that had no timing.


class Writer(ABC):
    """One output in one format. It only appends to its stream, unless it asks for `rewritable`.

    The header of an image that it is given holds only what the format's entry says that it can.
    """

    def __init__(self, stream: IO[bytes], format: Format, options: Options, threads: int) -> None:
        self.stream, self.format, self.options, self.threads = stream, format, options, threads
        self.notes: list[str] = []  # What the format could not keep.
        self.side_files: dict[str, bytes] = {}  # What goes beside it, by suffix.
        self.revised: Header | None = None  # What was written, if the pixels made it differ.

    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        """Return the header as the file will have it, with notes on what no pixel is needed for."""
        if header.colours == 1 and format.writes_grey_as_rgb(header.alpha):
            shape = header.shape._replace(channels=3 + header.alpha)
            return header.noting("grey written as RGB", shape=shape)
        return header

    @abstractmethod
    def write_image(self, image: Image) -> None: ...

    def write(self, images: Sequence[Image]) -> None:
        """There are several only if the format holds them, or if they go out end to end."""
        for image in images:
            self.write_image(image)

    def encoded(self, image: Image, encode: Callable[[Array], Outcome]) -> Iterator[Outcome]:
        """Encode the bands on threads, for a format in which they simply follow one another."""
        return (band for _, bands in image.bands(encode, self.threads) for band in bands)


def writer_of(format: Format) -> type[Writer]:
    return cast(type[Writer], load_class(format.writer_class))
