"""Writing TIFF, of any type and any number of channels."""

import json
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from typing import IO, Any

import numpy as np
import tifffile

from poolconv.formats.tiff import shaped
from poolconv.formats.tiff.axes import Axes, Rearranged
from poolconv.formats.tiff.strips import Strips
from poolconv.formats.tiff.tags import Tag, TiffAnnotation, text_tag
from poolconv.formats.writer import Relabelled, Writable, Writer
from poolconv.image.arrays import UINT16
from poolconv.image.header import Header, Resolution
from poolconv.options import Options
from poolconv.runtime.files import rewritable

_CLASSIC_BYTES = (1 << 32) - (1 << 26)  # Beyond this, offsets need BigTIFF.
_PAGE_BYTES = 256  # About what a page's tags take.


class TiffWriter(Writer):
    @classmethod
    def foresee(cls, header: Header, options: Options) -> Header:
        notes = [note for one in _annotations(header) for note in one.notes(header)]
        if _runs_on(header) and options.compression == "small":
            notes.append("ImageJ cannot open so large a stack compressed; use --compression fast")
        return header._replace(notes=(*header.notes, *notes))

    def write(self, all_series: Sequence[Writable]) -> None:
        headers = [series.header for series in all_series]
        runs_on = len(headers) == 1 and _runs_on(headers[0]) and self.options.compression == "fast"
        with rewritable(self.stream) as stream:
            file = tifffile.TiffWriter(
                tifffile.FileHandle(stream, name="output"),
                byteorder="<",
                bigtiff=sum(map(_file_bytes, headers)) > _CLASSIC_BYTES and not runs_on,
                ome=False,
            )
            for series, description in zip(all_series, _descriptions(headers), strict=True):
                if runs_on:
                    self._write_running_on(file, stream, series, description)
                else:
                    self._write_pages(file, series, description)
            file.close()

    def write_series(self, series: Writable) -> None:
        self.write([series])

    def _write_running_on(
        self,
        file: tifffile.TiffWriter,
        stream: IO[bytes],
        series: Writable,
        description: str | None,
    ) -> None:
        """As ImageJ saves a stack beyond 4 GB: one page's tags, and then all the samples."""
        with closing(_strips(series, compress=False)) as strips:
            arguments = _page_arguments(series.header, strips, description)
            arguments["shape"] = arguments["shape"][1:]
            place = file.write(None, returnoffset=True, **arguments)
            assert place is not None
            stream.seek(place[0])
            stream.writelines(strips.pixels())

    def _write_pages(
        self, file: tifffile.TiffWriter, series: Writable, description: str | None
    ) -> None:
        with closing(_strips(series, self.options.compression == "small")) as strips:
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
    def foresee(cls, header: Header, options: Options) -> Header:
        from poolconv.formats.tiff.ome_new import as_ome

        return super().foresee(as_ome(header), options)

    def write(self, all_series: Sequence[Writable]) -> None:
        from poolconv.formats.tiff.ome_new import as_ome

        described = [Relabelled(one, as_ome(one.header, n)) for n, one in enumerate(all_series)]
        super().write(described)


def _strips(series: Writable, compress: bool) -> Strips:
    axes = Axes.of(series.header)
    if not (axes.is_interleaved or axes.is_planar):
        series = Rearranged(series, axes)
    return Strips(series, axes.is_planar or _splits_colours(series.header), compress)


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


def _runs_on(header: Header) -> bool:
    is_huge = _file_bytes(header) > _CLASSIC_BYTES and header.frame_count > 1 and not header.masked
    return is_huge and any(annotation.runs_on() for annotation in _annotations(header))


def _file_bytes(header: Header) -> int:
    mask_bytes = header.shape.pixels // 8 + _PAGE_BYTES if header.masked else 0
    return header.frame_count * (header.shape.height * header.row_bytes + _PAGE_BYTES + mask_bytes)


def _annotations(header: Header) -> list[TiffAnnotation]:
    annotations = header.legend.annotations if header.legend else ()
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
