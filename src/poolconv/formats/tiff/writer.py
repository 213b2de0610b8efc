"""Writing TIFF, of any type and any number of channels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tifffile
from imagecodecs import deflate_encode

from poolconv.formats.tiff import stacks
from poolconv.formats.writer import Writable, Writer, all_bands
from poolconv.image.arrays import UINT16, Array
from poolconv.image.header import Header, Resolution
from poolconv.runtime.files import rewritable

_CLASSIC_BYTES = (1 << 32) - (1 << 26)  # Beyond this, offsets need BigTIFF.
_STRIP_BYTES = 256 << 10
_PAGE_BYTES = 256  # About what a page's tags take.


class TiffWriter(Writer):
    _file: tifffile.TiffWriter

    def write(self, all_series: Sequence[Writable]) -> None:
        headers = [series.header for series in all_series]
        size = sum(h.frame_count * (h.shape.height * h.row_bytes + _PAGE_BYTES) for h in headers)
        is_ome = len(headers) == 1 and stacks.is_ome(headers[0])
        with rewritable(self.stream) as stream:
            self._file = tifffile.TiffWriter(
                tifffile.FileHandle(stream, name="output"),
                byteorder="<",
                bigtiff=size > _CLASSIC_BYTES,
                ome=is_ome,
            )
            super().write(all_series)
            self._file.close()

    def write_series(self, series: Writable) -> None:
        header = series.header
        (height, width, channels), dtype = header.shape, header.dtype.newbyteorder("<")
        shape = (
            header.stack.shape
            if header.stack
            else ()
            if header.frames == 1
            else (header.frame_count,)
        )
        shape += (height, width, channels) if channels > 1 else (height, width)
        rgb = header.colours == 3 or (header.rgb and header.colours > 3)
        arguments = _colour(header, rgb) | stacks.description(header, shape, rgb)
        if header.resolution:
            arguments |= _resolution(header.resolution)
        if self.options.compression == "small":
            rows = max(_STRIP_BYTES // header.row_bytes, 1)
            # ImageJ misreads the predictor for floats, and libtiff has none for 64 bits.
            predicts = header.palette is None and dtype.kind != "f" and dtype.itemsize < 8
            arguments |= {"compression": "zlib", "predictor": predicts, "rowsperstrip": rows}
            strips = all_bands(series, lambda band: _deflate(band, predicts), rows)
        else:
            strips = all_bands(series, lambda band: band.astype(dtype, copy=False).tobytes())
        self._file.write(strips, shape=shape, dtype=dtype, **arguments)
        next(strips, None)  # Lets the input be checked to its end.


def _deflate(band: Array, predicts: bool) -> bytes:
    stored = band.astype(band.dtype.newbyteorder("<"))
    if predicts:
        stored[:, 1:] -= band[:, :-1]
    return bytes(deflate_encode(stored.tobytes()))


def _resolution(resolution: Resolution) -> dict[str, Any]:
    """Units that TIFF lacks, such as micrometres, are named in the stack's description."""
    if resolution.unit == "cm":
        return {"resolution": resolution[:2], "resolutionunit": "centimeter"}
    if resolution.dpi:
        return {"resolution": resolution.dpi, "resolutionunit": "inch"}
    return {"resolution": resolution[:2], "resolutionunit": "none"}


def _colour(header: Header, rgb: bool) -> dict[str, Any]:
    arguments: dict[str, Any] = {"iccprofile": header.icc, "software": "poolconv"}
    if header.palette is not None:
        colormap = np.zeros((3, 1 << 8 * header.dtype.itemsize), UINT16)
        widening = 257 if header.palette.itemsize == 1 else 1
        colormap[:, : len(header.palette)] = header.palette.T.astype(UINT16) * widening
        return arguments | {"photometric": "palette", "colormap": colormap}
    extras = ["unspecified"] * (header.colours - (3 if rgb else 1))
    if header.alpha:
        extras.append("unassalpha")
    if header.shape.channels > 1:
        arguments |= {"planarconfig": "contig", "extrasamples": extras}
    return arguments | {"photometric": "rgb" if rgb else "minisblack"}
