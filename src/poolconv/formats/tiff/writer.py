"""Writing TIFF, of any type and any number of channels. A result's bands become the strips of its
pages, and of their masks."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import IO, Any

import numpy as np
import tifffile
from imagecodecs import deflate_encode

from poolconv.formats.registry import Format
from poolconv.formats.tiff import shaped
from poolconv.formats.tiff.axes import Axes, as_pages
from poolconv.formats.tiff.tags import Tag, TiffAnnotation, text_tag
from poolconv.formats.writer import Writer
from poolconv.image.arrays import UINT16, Array
from poolconv.image.header import Header, Resolution
from poolconv.image.image import Image
from poolconv.options import Options
from poolconv.runtime.files import rewritable

_CLASSIC_BYTES = (1 << 32) - (1 << 26)  # Beyond this, offsets need BigTIFF.
_PAGE_BYTES = 256  # About what a page's tags take.
_STRIP_BYTES = 256 << 10


class TiffWriter(Writer):
    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        notes = [note for one in _annotations(header) for note in one.notes(header)]
        if _is_one_long_page(header) and options.compression == "small":
            notes.append("ImageJ cannot open so large a stack compressed; use --compression fast")
        return header._replace(notes=(*header.notes, *notes))

    def write(self, images: Sequence[Image]) -> None:
        headers = [image.header for image in images]
        is_one_page = (
            len(headers) == 1
            and _is_one_long_page(headers[0])
            and self.options.compression == "fast"
        )
        with rewritable(self.stream) as stream:
            file = tifffile.TiffWriter(
                tifffile.FileHandle(stream, name="output"),
                byteorder="<",
                bigtiff=sum(map(_file_bytes, headers)) > _CLASSIC_BYTES and not is_one_page,
                ome=False,
            )
            for image, description in zip(images, _descriptions(headers), strict=True):
                if is_one_page:
                    self._write_one_long_page(file, stream, image, description)
                else:
                    self._write_pages(file, image, description)
            file.close()

    def write_image(self, image: Image) -> None:
        self.write([image])

    def _write_one_long_page(
        self,
        file: tifffile.TiffWriter,
        stream: IO[bytes],
        image: Image,
        description: str | None,
    ) -> None:
        """As ImageJ saves a stack beyond 4 GB: one page's tags, and then all the samples."""
        with closing(_strips(image, False, self.threads)) as strips:
            arguments = _page_arguments(image.header, strips, description)
            arguments["shape"] = arguments["shape"][1:]
            place = file.write(None, returnoffset=True, **arguments)
            assert place is not None
            stream.seek(place[0])
            stream.writelines(strips.pixels())

    def _write_pages(
        self, file: tifffile.TiffWriter, image: Image, description: str | None
    ) -> None:
        with closing(_strips(image, self.options.compression == "small", self.threads)) as strips:
            header = strips.header
            pixels = chain(strips.pixels())  # tifffile would close a generator at its last strip.
            file.write(pixels, **_page_arguments(header, strips, description))
            next(pixels, None)  # Lets the input be checked to its end.
            if header.masked:
                shape = (header.frame_count, *header.shape[:2])
                # tifffile takes a file for damaged if only some of its pages are described.
                is_shaped = description and description.startswith("{")
                file.write(
                    strips.masks(),
                    shape=shape,
                    dtype=bool,
                    photometric="mask",
                    subfiletype=tifffile.FILETYPE.MASK,
                    compression="zlib",
                    rowsperstrip=strips.rows,
                    description=json.dumps({"shape": shape}) if is_shaped else None,
                    metadata=None,
                    software=False,
                )


class OmeTiffWriter(TiffWriter):
    """For a name that ends in `.ome.tif`, where programs expect OME's description."""

    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        from poolconv.formats.tiff.ome_new import as_ome

        return super().foresee(as_ome(header), format, options)

    def write(self, images: Sequence[Image]) -> None:
        from poolconv.formats.tiff.ome_new import as_ome

        described = [one.map(as_ome(one.header, n)) for n, one in enumerate(images)]
        super().write(described)


def _strips(image: Image, compress: bool, threads: int) -> Strips:
    axes = Axes.of(image.header)
    if not (axes.is_interleaved or axes.is_planar):
        image = as_pages(image, axes, threads)
    return Strips(image, axes.is_planar or _splits_colours(image.header), compress, threads)


def _page_arguments(header: Header, strips: Strips, description: str | None) -> dict[str, Any]:
    arguments = strips.arguments
    if _splits_colours(header):  # The planes of one page, or pages of one plane: the same strips.
        arguments["shape"] = (header.frame_count * header.shape.channels, *header.shape[:2])
        grey = header._replace(shape=header.shape._replace(channels=1), alpha=False, icc=None)
        arguments |= _tags(header, _colour(grey, planar=False))
    else:
        arguments |= _tags(header, _colour(header, strips.is_planar))
    return arguments | {"description": description and description.encode(), "metadata": None}


def _splits_colours(header: Header) -> bool:
    return any(annotation.splits_colours(header) for annotation in _annotations(header))


def _is_one_long_page(header: Header) -> bool:
    is_huge = _file_bytes(header) > _CLASSIC_BYTES and header.frame_count > 1 and not header.masked
    return is_huge and any(annotation.wants_one_long_page() for annotation in _annotations(header))


def _file_bytes(header: Header) -> int:
    mask_bytes = header.shape.pixels // 8 + _PAGE_BYTES if header.masked else 0
    return header.frame_count * (header.shape.height * header.row_bytes + _PAGE_BYTES + mask_bytes)


def _annotations(header: Header) -> list[TiffAnnotation]:
    annotations = header.metadata.annotations if header.metadata else ()
    return [annotation for annotation in annotations if isinstance(annotation, TiffAnnotation)]


def _descriptions(headers: Sequence[Header]) -> list[str | None]:
    """For the first page of each series."""
    for header in headers:
        for annotation in _annotations(header):
            if text := annotation.file_description(headers):
                return [text, *(None for _ in headers[1:])]
    return [_description(header, is_alone=len(headers) == 1) for header in headers]


def _description(header: Header, is_alone: bool) -> str | None:
    for annotation in _annotations(header):
        if text := annotation.description(header):
            return text
    is_plain = is_alone and Axes.of(header).names in ("YX", "YXS")
    return None if is_plain else shaped.describe(header, {})


def _tags(header: Header, colour: dict[str, Any]) -> dict[str, Any]:
    arguments, extra = dict(colour), []
    if header.resolution:
        arguments |= _resolution(header.resolution)
    if header.nodata is not None:
        extra.append(text_tag(Tag.GDAL_NODATA, str(header.nodata).encode()))
    for annotation in _annotations(header):
        arguments |= annotation.photometric(header)
        extra += annotation.extra_tags(header)
    return arguments | {"extratags": extra}


def _resolution(resolution: Resolution) -> dict[str, Any]:
    """Units that TIFF lacks, such as micrometres, are named in the stack's description."""
    if resolution.unit == "cm":
        return {"resolution": resolution[:2], "resolutionunit": "centimeter"}
    if resolution.dpi:
        return {"resolution": resolution.dpi, "resolutionunit": "inch"}
    return {"resolution": resolution[:2], "resolutionunit": "none"}


def _colour(header: Header, planar: bool) -> dict[str, Any]:
    arguments: dict[str, Any] = {"iccprofile": header.icc, "software": "poolconv"}
    if header.palette is not None:
        colormap = np.zeros((3, 1 << 8 * header.dtype.itemsize), UINT16)
        widening = 257 if header.palette.itemsize == 1 else 1
        colormap[:, : len(header.palette)] = header.palette.T.astype(UINT16) * widening
        return arguments | {"photometric": "palette", "colormap": colormap}
    rgb = header.rgb and header.colours >= 3
    extras = ["unspecified"] * (header.colours - (3 if rgb else 1))
    if header.alpha:
        extras.append("unassalpha")
    if header.shape.channels > 1:
        arguments |= {"planarconfig": "separate" if planar else "contig", "extrasamples": extras}
    return arguments | {"photometric": "rgb" if rgb else "minisblack"}


class Strips:
    """A band has a strip of each plane and of the mask. All but the first wait their turn."""

    def __init__(self, image: Image, planar: bool, compress: bool, threads: int) -> None:
        self._threads = threads
        self._image, self.is_planar, self._compress = image, planar, compress
        self.header = header = image.header
        self.rows = max(_STRIP_BYTES // header.row_bytes, 1)
        self._waiting = _Waiting()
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
        mask = bytes(deflate_encode(_mask_bits(band))) if self.header.masked else None
        samples = np.asarray(band)
        planes = np.moveaxis(samples, 2, 0) if self.is_planar else [samples]
        return [self._strip(plane) for plane in planes], mask

    def _strip(self, samples: Array) -> bytes:
        stored = samples.astype(samples.dtype.newbyteorder("<"), copy=False).tobytes()
        return bytes(deflate_encode(stored)) if self._compress else stored


class _Waiting:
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


def _mask_bits(band: Array) -> bytes:
    """A band's rows of a mask page. A pixel is real if any of its channels is."""
    return np.packbits(~np.ma.getmaskarray(band).all(axis=2), axis=1).tobytes()
