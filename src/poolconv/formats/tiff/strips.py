"""A result's bands as the strips of its pages, and of their masks."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from imagecodecs import deflate_encode

from poolconv.image.arrays import Array
from poolconv.image.image import Image

_STRIP_BYTES = 256 << 10


class Strips:
    """A band has a strip of each plane and of the mask. All but the first wait their turn."""

    def __init__(self, image: Image, planar: bool, compress: bool, threads: int) -> None:
        self._threads = threads
        self._image, self.is_planar, self._compress = image, planar, compress
        self.header = header = image.header
        self.rows = max(_STRIP_BYTES // header.row_bytes, 1)
        self._waiting = Waiting()
        self._masks: list[range] = []

    @property
    def arguments(self) -> dict[str, Any]:
        """What tifffile must know of the strips of `pixels`."""
        height, width, channels = self.header.shape
        page = (channels, height, width) if self.is_planar else (height, width, channels)
        shape = (self.header.frame_count, *(page if channels > 1 else (height, width)))
        arguments = {"shape": shape, "dtype": self.header.dtype.newbyteorder("<")}
        # No predictor: with deflate, ImageJ 1.53 ignores it and shows the differences.
        deflated = {"compression": "zlib", "rowsperstrip": self.rows}
        return arguments | deflated if self._compress else arguments

    def pixels(self) -> Iterator[bytes]:
        rows = self.rows if self._compress or self.header.masked else None
        for _, bands in self._image.bands(self._encode, self._threads, rows):
            later = []
            for (first, *others), mask in bands:
                yield first
                later.append([self._waiting.put(strip) for strip in others])
                if mask:
                    self._masks.append(self._waiting.put(mask))
            for plane in zip(*later, strict=True):
                yield from map(self._waiting.get, plane)

    def masks(self) -> Iterator[bytes]:
        """Once all the pixels are written."""
        return map(self._waiting.get, self._masks)

    def close(self) -> None:
        self._waiting.close()

    def _encode(self, band: Array) -> tuple[list[bytes], bytes | None]:
        mask = bytes(deflate_encode(mask_bits(band))) if self.header.masked else None
        samples = np.asarray(band)
        planes = np.moveaxis(samples, 2, 0) if self.is_planar else [samples]
        return [self._strip(plane) for plane in planes], mask

    def _strip(self, samples: Array) -> bytes:
        stored = samples.astype(samples.dtype.newbyteorder("<"), copy=False).tobytes()
        return bytes(deflate_encode(stored)) if self._compress else stored


class Waiting:
    """Strips in a temporary file, which is made only when the first comes."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._size = 0

    def put(self, strip: bytes) -> range:
        if self._file is None:
            from tempfile import TemporaryFile

            self._file = TemporaryFile()  # noqa: SIM115
        self._file.seek(start := self._size)
        self._size += self._file.write(strip)
        return range(start, self._size)

    def get(self, place: range) -> bytes:
        assert self._file is not None
        self._file.seek(place.start)
        return self._file.read(len(place))

    def close(self) -> None:
        if self._file:
            self._file.close()


def mask_bits(band: Array) -> bytes:
    """A band's rows of a mask page. A pixel is real if any of its channels is."""
    return np.packbits(~np.ma.getmaskarray(band).all(axis=2), axis=1).tobytes()
