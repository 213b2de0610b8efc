"""Opening an input, whether it is a file or an array, and what holds for all of them: one line for
damage, side files, `--frame`, missing samples and progress."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from poolconv.errors import context
from poolconv.formats.reader import Reader, corrupt, decoding, reader_of
from poolconv.formats.registry import FORMATS, HEAD_BYTES, recognise, suffix_of
from poolconv.formats.side_files import SideFiles
from poolconv.formats.source import Source
from poolconv.image.arrays import Array
from poolconv.image.image import ArrayImage, Derived, Frame, Image, no_such_frame
from poolconv.limits import Limits
from poolconv.options import Options
from poolconv.runtime.names import is_typed_rows, metadata_of_store, shown


class Input:
    """A file, an array or typed rows, and the images that it holds. Making one reads only headers.

    Use it in a `with`. `name` is what messages call it, and `files` are the paths that it reads.
    """

    def __init__(
        self,
        source: object,
        options: Options,
        *,
        twice: bool = False,
        alpha: bool | None = None,
        name: str | None = None,
    ) -> None:
        """With `twice`, even a pipe can be read more than once. `alpha` is for an array."""
        self.options, self.files = options, list[str]()
        self.on_read: Callable[[float], None] | None = None  # Told of each share of a frame.
        self._readers: list[Reader] = []  # Its own, and that of any mask beside it.
        self._kept: dict[int, Image] = {}
        path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        self.name: str = name or ("the image" if path is None else shown(path, "input"))
        try:
            with context(self.name):
                images = self._take(source, alpha) if path is None else self._open(path, twice)
                if options.frame is not None:
                    images = [frame_among(images, options.frame)]
                self.images = [masked(image, options) for image in images]
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *details: object) -> None:
        try:
            if self._readers and error is None:  # Or a pipe's writer would get SIGPIPE.
                self._readers[0].source.drain()
        finally:
            self.close()

    def close(self) -> None:
        for reader in self._readers:
            reader.source.close()

    @property
    def frames(self) -> int | None:
        """Those of all its images, or None while a pipe may bring more."""
        counts = [image.header.frames for image in self.images]
        return None if None in counts else sum(filter(None, counts))

    @property
    def notes(self) -> list[str]:
        """What reading has shown so far."""
        if not self._readers:
            return []
        notes, dropped = self._readers[0].notes, sorted(self._readers[0].dropped)
        return [*notes, f"not carried: {', '.join(dropped)}"] if dropped else notes

    def frame(self, number: int, kept_bytes: int) -> Image:
        """Return one frame, counted through all its images. For those who read it many times, it
        stays in memory if it is no larger than `kept_bytes`, until another is asked for."""
        if number not in self._kept:
            image = frame_among(self.images, number)
            if image.header.shape.height * image.header.row_bytes <= kept_bytes:
                image = ArrayImage(image.header, image.array)
            self._kept = {number: image}
        return self._kept[number]

    def check_unchanged(self) -> None:
        """Fail if another program has written to the file since it was opened."""
        for reader in self._readers:
            reader.source.check_unchanged()

    def _take(self, array: object, alpha: bool | None) -> list[Image]:
        from poolconv.image.in_memory import as_image

        self.format = FORMATS["npy"]
        return [as_image(array, self.options.layout, alpha)[0]]

    def _open(self, path: str, twice: bool) -> list[Image]:
        if is_typed_rows(path):
            from poolconv.formats.text import typed_image

            self.format, self.files = FORMATS["txt"], [path]
            return [typed_image(path)]
        store = metadata_of_store(path)
        source = Source.open(store or path)
        try:
            if twice:
                source.spool()
            head = source.peek(HEAD_BYTES)
            self.format = format = FORMATS["zarr"] if store else recognise(head, suffix_of(path))
            side_files = format.side_files(path)
            self._readers.append(reader_of(format)(source, format, self.options, side_files))
        except BaseException:
            source.close()
            raise
        self.files = [path, *side_files.paths]
        with decoding(format.title):
            stored = self._readers[0].read_headers()
        first, *others = (_Checked(image, self) for image in stored)
        # GDAL sees only the first image, so the side files speak of that.
        return [self._as_map(first, side_files), *(self._as_map(i, SideFiles()) for i in others)]

    def _as_map(self, image: Image, side_files: SideFiles) -> Image:
        if not (image.header.is_map or side_files.describe_a_map):
            return image
        from poolconv.formats.maps.meaning import as_map

        mask = None
        if side_files.mask:
            opened = Input(side_files.mask, Options(nodata="none"))
            self._readers += opened._readers
            mask = opened.images[0]
        return as_map(image, side_files, mask, self.options)


def masked(image: Image, options: Options) -> Image:
    """Return the image with its missing samples masked, if it can have any."""
    if not image.header.has_missing and options.nodata is None:
        return image
    from poolconv.image.nodata import with_missing

    return with_missing(image, options)


def frame_among(images: Sequence[Image], number: int) -> Image:
    """Return a frame by its number, counted straight through the images."""
    first = 0
    for image in images:
        if image.header.frames is None or number < first + image.header.frames:
            return image.frame(number - first)
        first += image.header.frames
    raise no_such_frame(number, first)


class _Checked(Derived):
    """A reader's image. Any damage that decoding meets becomes one line."""

    def __init__(self, source: Image, input: Input) -> None:
        super().__init__(source, source.header)
        self.input, self.title = input, input.format.title
        if min(self.header.shape) < 1 or self.header.frames == 0:
            raise corrupt(self.title, "it has no pixels")

    def frames(self, threads: int) -> Iterator[Frame]:
        with decoding(self.title):
            for number, frame in enumerate(self.source.frames(threads), 1):
                if self.header.frames is None and self.input.options.frame is None:
                    limits = Limits.of(self.input.options.max_pixels)
                    limits.check_streamed("what has come so far", self.header.shape, number)
                yield _CheckedFrame(frame, self)


class _CheckedFrame(Frame):
    """It also reports progress, which follows reading because every kind of step has to read."""

    def __init__(self, frame: Frame, image: _Checked) -> None:
        self._frame, self._image, self._unread = frame, image, image.header.shape.height
        self.duration, self.reads_at_once = frame.duration, frame.reads_at_once

    def read(self, rows: range) -> Array:
        header, title = self._image.header, self._image.title
        self._advance(min(len(rows), self._unread))
        with decoding(title):
            band = self._frame.read(rows)
        if band.shape != (len(rows), *header.shape[1:]):
            raise corrupt(title, "its pixels do not match its header")
        if header.palette is not None and band.max() >= len(header.palette):
            raise corrupt(title, "a pixel names a colour that its palette lacks")
        if header.maxval and band.max() > header.maxval:
            raise corrupt(title, f"it has values above its maxval of {header.maxval}")
        return band

    def finish(self) -> None:
        with decoding(self._image.title):
            self._frame.finish()
        self._advance(self._unread)

    def _advance(self, rows: int) -> None:
        self._unread -= rows
        if on_read := self._image.input.on_read:
            on_read(rows / self._image.header.shape.height)
