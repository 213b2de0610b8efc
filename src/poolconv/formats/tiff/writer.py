"""Writing TIFF, of any type and any number of channels."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from typing import IO, Any

import tifffile

from poolconv.formats.registry import Format
from poolconv.formats.tiff.axes import Axes, as_pages
from poolconv.formats.tiff.describing import annotations_of, descriptions, page_tags, splits_colours
from poolconv.formats.tiff.strips import Strips
from poolconv.formats.writer import Writer
from poolconv.image.header import Header
from poolconv.image.image import Image
from poolconv.options import Options
from poolconv.runtime.files import rewritable

_CLASSIC_BYTES = (1 << 32) - (1 << 26)  # Beyond this, offsets need BigTIFF.
_PAGE_BYTES = 256  # About what a page's tags take.


class TiffWriter(Writer):
    is_always_ome = False

    @classmethod
    def described(cls, header: Header, number: int = 0) -> Header:
        """Return the header with an OME description, if the name or a calibration calls for one."""
        if cls.is_always_ome or any(one.needs == "calibration" for one in header.annotations):
            from poolconv.formats.tiff.ome_new import as_ome

            return as_ome(header, number)
        return header

    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        header = cls.described(header)
        notes = [note for one in annotations_of(header) for note in one.notes(header)]
        if _is_one_long_page(header) and options.compression == "small":
            notes.append("ImageJ cannot open so large a stack compressed; use --compression fast")
        return header._replace(notes=(*header.notes, *notes))

    def write(self, images: Sequence[Image]) -> None:
        images = [one.map(self.described(one.header, n)) for n, one in enumerate(images)]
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
            for image, description in zip(images, descriptions(headers), strict=True):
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

    is_always_ome = True


def _strips(image: Image, compress: bool, threads: int) -> Strips:
    axes = Axes.of(image.header)
    if not (axes.is_interleaved or axes.is_planar):
        image = as_pages(image, axes, threads)
    return Strips(image, axes.is_planar or splits_colours(image.header), compress, threads)


def _page_arguments(header: Header, strips: Strips, description: str | None) -> dict[str, Any]:
    arguments = strips.arguments
    if splits_colours(header):  # The planes of one page, or pages of one plane: the same strips.
        arguments["shape"] = (header.frame_count * header.shape.channels, *header.shape[:2])
    arguments |= page_tags(header, planar=strips.is_planar)
    return arguments | {"description": description and description.encode(), "metadata": None}


def _is_one_long_page(header: Header) -> bool:
    is_huge = _file_bytes(header) > _CLASSIC_BYTES and header.frame_count > 1 and not header.masked
    return is_huge and any(
        annotation.wants_one_long_page() for annotation in annotations_of(header)
    )


def _file_bytes(header: Header) -> int:
    mask_bytes = header.shape.pixels // 8 + _PAGE_BYTES if header.masked else 0
    return header.frame_count * (header.shape.height * header.row_bytes + _PAGE_BYTES + mask_bytes)
