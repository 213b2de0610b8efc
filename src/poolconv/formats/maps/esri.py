"""ESRI's ASCII grids: a header with the size, place and no-data value, and then the cells."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from poolconv.errors import PoolconvError, excerpt
from poolconv.formats.numbers import in_bands, whole_words
from poolconv.formats.reader import Reader, corrupt
from poolconv.formats.registry import Format
from poolconv.formats.source import Source
from poolconv.formats.text import spelled_rows
from poolconv.formats.tiff.geo import Georeference
from poolconv.formats.writer import Writer
from poolconv.geometry import Shape
from poolconv.image.annotations import Metadata
from poolconv.image.arrays import FLOAT64, Array
from poolconv.image.header import Header
from poolconv.image.image import Frame, Image, SlidingFrame
from poolconv.image.nodata import with_nodata
from poolconv.options import Options

_TITLE = "ESRI grid"
_HEADER_BYTES = 4096
_BYTE_ORDER_MARK = "\N{BYTE ORDER MARK}".encode()
_FIELD = re.compile(
    rb"\s*(ncols|nrows|[xy]llc(?:orner|enter)|cellsize|d[xy]|nodata_value)[ \t]+(\S+)",
    re.IGNORECASE,
)
_AS_KINDS = bytes.maketrans(b"0123456789+-\t\r\n\x1a", b"0000000000      ")
_TOO_LONG_FOR_INT32, _TOO_LONG_FOR_INT64 = b"0" * 10, b"0" * 19


class EsriReader(Reader):
    def read_headers(self) -> Sequence[Image]:
        size = self.source.spool()
        fields, start = _read_fields(self.source.peek(_HEADER_BYTES))
        shape = Shape(int(_number(fields, "nrows")), int(_number(fields, "ncols")))
        if 2 * shape.pixels > size:
            raise EOFError
        nodata = fields.get("nodata_value", "").lower().replace("null", "nan")
        self.source.seek(start)
        header = Header(
            shape,
            _type_of(whole_words(self.source), nodata.encode()),
            metadata=Metadata((Georeference().with_transform(_transform(fields, shape)),), shape),
            is_map=True,
            ndim=2,
        )
        return [_Cells(with_nodata(header, nodata) if nodata else header, self.source, start)]


def _read_fields(head: bytes) -> tuple[dict[str, str], int]:
    """The header's values by their names, and where the cells begin."""
    fields, at = {}, len(_BYTE_ORDER_MARK) if head.startswith(_BYTE_ORDER_MARK) else 0
    while found := _FIELD.match(head, at):
        fields[found[1].decode().lower()], at = found[2].decode("latin-1"), found.end()
    return fields, at


def _number(fields: dict[str, str], *names: str) -> float:
    try:
        return float(next(fields[name] for name in names if name in fields).replace(",", "."))
    except (StopIteration, ValueError):
        raise corrupt(_TITLE, f"its header has no number for {names[0]}") from None


def _transform(fields: dict[str, str], shape: Shape) -> list[float]:
    across, down = _number(fields, "cellsize", "dx"), _number(fields, "cellsize", "dy")
    left = _number(fields, "xllcorner", "xllcenter") - across / 2 * ("xllcorner" not in fields)
    bottom = _number(fields, "yllcorner", "yllcenter") - down / 2 * ("yllcorner" not in fields)
    return [left, across, 0, bottom + shape.height * down, 0, -down]


def _type_of(pieces: Iterator[bytes], nodata: bytes) -> np.dtype[np.generic]:
    """Whole numbers are int32, as in GDAL, while they fit. Others keep all their digits."""
    dtype = "int32"
    for text in (piece.translate(_AS_KINDS) for some in ([nodata], pieces) for piece in some):
        if text.strip(b"0 ") or _TOO_LONG_FOR_INT64 in text:
            return FLOAT64
        if _TOO_LONG_FOR_INT32 in text:
            dtype = "int64"
    return np.dtype(dtype)


class _Cells(Image):
    """Line ends mean nothing here: a row may be wrapped."""

    seekable = False

    def __init__(self, header: Header, source: Source, start: int) -> None:
        self.header, self._source, self._start = header, source, start

    def frames(self, threads: int) -> Iterator[Frame]:
        self._source.seek(self._start)
        numbers = map(self._parse, whole_words(self._source))
        yield SlidingFrame(in_bands(numbers, self.header.shape, _TITLE))

    def _parse(self, text: bytes) -> Array:
        text = (
            text.lower().replace(b"null", b"nan").translate(bytes.maketrans(b",\r\n\x1a", b".   "))
        )
        if not text.strip():
            return np.empty(0, self.header.dtype)
        try:
            return np.loadtxt([text], self.header.dtype, comments=None, ndmin=1)
        except ValueError as error:
            word = re.search(r"'(.*?)'", str(error))
            raise corrupt(
                _TITLE, f"{excerpt(word[1]) if word else 'a cell'} is not a number"
            ) from None


class EsriWriter(Writer):
    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        if (transform := _place(header).transform) is None:
            return header.noting(
                "it has no place, so its corner is at 0, 0 and its cells are 1 wide"
            )
        _, across, shear, _, other_shear, down = transform
        if shear or other_shear or not down < 0 < across:
            raise PoolconvError(
                "an ESRI grid lies north up, and the result is flipped or turned; write TIFF"
            )
        return header

    def write_image(self, image: Image) -> None:
        header = self.foresee(image.header, self.format, self.options)
        (height, width, _), place = header.shape, _place(header)
        left, across, _, top, _, down = place.transform or (0, 1, 0, height, 0, -1)
        fields = {"ncols": width, "nrows": height, "xllcorner": left}
        fields["yllcorner"] = top + height * down
        is_square = math.isclose(across, -down, rel_tol=1e-12)
        fields |= {"cellsize": across} if is_square else {"dx": across, "dy": -down}
        if header.nodata is not None:
            fields["NODATA_value"] = header.nodata
        lines = (f"{name:13}{value}".removesuffix(".0") + "\n" for name, value in fields.items())
        self.stream.write("".join(lines).encode())
        self.stream.writelines(self.encoded(image, lambda band: spelled_rows(band[:, :, 0], " ")))
        if place.wkt:
            self.side_files[".prj"] = place.wkt.encode()


def _place(header: Header) -> Georeference:
    found = (one for one in header.annotations if isinstance(one, Georeference))
    return next(found, Georeference())
