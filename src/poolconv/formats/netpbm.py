"""PBM, PGM, PPM, PAM and PFM. Samples keep their stored values, whatever the maxval."""

import math
import re
from itertools import pairwise

import numpy as np

from poolconv.errors import PoolconvError
from poolconv.formats.end_to_end import EndToEndReader, Picture
from poolconv.formats.numbers import in_bands, whole_words
from poolconv.formats.raw import raw_frame
from poolconv.formats.reader import corrupt, unsupported
from poolconv.formats.source import Source
from poolconv.formats.writer import Writer
from poolconv.geometry import Mirror, Shape
from poolconv.image.arrays import UINT8, Array, DType, full_scale
from poolconv.image.header import Header
from poolconv.image.image import ConvertedFrame, Frame, Image, SlidingFrame
from poolconv.runtime.files import rewritable

_PLAIN, _BILEVEL, _COLOUR = (b"P1", b"P2", b"P3"), (b"P1", b"P4"), (b"P3", b"P6", b"PF")
_FLOAT, _PAM = (b"Pf", b"PF"), b"P7"
_LONGEST_HEADER = 1 << 20
_GAP = rb"(?:\s|#[^\r\n]*+)++"
_FIELD = _GAP + rb"([^\s#]++)"
_LAST = rb"(?:#[^\r\n]*+)?\s"  # One white-space character parts the header from the samples.
_HEADERS = re.compile(
    rb"P[14]%b%b|P[2356fF]%b%b|P7\s.*?^ENDHDR[^\n]*\n" % (2 * _FIELD, _LAST, 3 * _FIELD, _LAST),
    re.DOTALL | re.MULTILINE,
)
_COMMENT = re.compile(rb"#[^\r\n]*")
_TUPLE_TYPES = {1: "GRAYSCALE", 2: "GRAYSCALE_ALPHA", 3: "RGB", 4: "RGB_ALPHA"}


class NetpbmReader(EndToEndReader):
    def read_picture(self) -> Picture:
        return _NetpbmPicture(self.source, self.format.title, self.dropped)

    def has_another(self) -> bool:
        while (byte := self.source.read(1)).isspace():
            pass
        self.source.put_back(byte)
        return bool(byte)


class _NetpbmPicture(Picture):
    def __init__(self, source: Source, title: str, dropped: set[str]) -> None:
        self._source, self._title = source, title
        text = self._read_header()
        self._magic, *fields = _COMMENT.sub(b" ", text).split()
        shape, scale, tuple_type = _describe(self._magic, fields)
        if b"#" in text:
            dropped.add("comments")
        if self._magic in _FLOAT and abs(scale) != 1:
            dropped.add(f"the scale of {abs(scale):g}")
        if b"CMYK" in tuple_type:
            raise unsupported("CMYK PAM", "convert it to RGB")
        if self._magic in _FLOAT:  # The scale's sign gives the byte order, and rows go upwards.
            self._stored: DType = np.dtype("<f4" if scale < 0 else ">f4")
        elif scale.is_integer() and 0 < scale < 1 << 16:
            self._stored = UINT8 if scale < 256 else np.dtype(">u2")
        else:
            raise corrupt(self._title, f"its maxval is {scale:g}")
        is_usual = self._magic in _FLOAT or scale == full_scale(self._stored)
        self.header = Header(
            shape,
            self._stored.newbyteorder("="),
            alpha=tuple_type.endswith(b"_ALPHA"),
            maxval=None if is_usual else int(scale),
            upright=Mirror(rows=self._magic in _FLOAT),
            notes=("1-bit samples read as 0 and 255",) if self._magic in _BILEVEL else (),
        )
        self.seekable = not (source.is_pipe or self._magic in _PLAIN)
        self._packed = Shape(shape.height, -(-shape.width // 8)) if self._magic == b"P4" else shape
        self._length = math.prod(self._packed) * self._stored.itemsize
        if text.endswith(b"\r") and b"\r\n" in text and self._ends_a_windows_line():
            source.read(1)

    def _read_header(self) -> bytes:
        data = b""
        while not (found := _HEADERS.match(data)):
            more = self._source.some(max(len(data), 256))
            if (
                not more
                or len(data) > _LONGEST_HEADER
                or not (data := data + more).startswith(b"P")
            ):
                raise corrupt(self._title, "its header is damaged or cut short")
        self._source.put_back(data[found.end() :])
        return found[0]

    def _ends_a_windows_line(self) -> bool:
        """Whether a line feed follows that belongs to the header, and is not the first sample."""
        source = self._source
        is_exact = source.size is not None and source.size - source.tell() == self._length
        return source.peek(1) == b"\n" and not is_exact

    def skip(self) -> None:
        source, size = self._source, self._source.spool()
        least = math.prod(self.header.shape) if self._magic in _PLAIN else self._length
        if source.tell() + least > size:
            raise EOFError
        source.seek(size if self._magic in _PLAIN else source.tell() + self._length)

    def frame(self, threads: int) -> Frame:
        if self._magic in _PLAIN:
            numbers = map(self._plain_numbers, whole_words(self._source))
            bands = in_bands(numbers, self.header.shape, self._title)
            return SlidingFrame(map(self._checked, bands))
        frame = raw_frame(self._source, self._packed, self._stored)
        return ConvertedFrame(frame, self._unpack) if self._magic == b"P4" else frame

    def _unpack(self, band: Array) -> Array:
        return _as_grey(np.unpackbits(band, axis=1, count=self.header.shape.width))

    def _plain_numbers(self, text: bytes) -> Array:
        """A plain file holds one picture, in decimal numbers."""
        text = _COMMENT.sub(b" ", text)
        if b"P" in text:
            raise corrupt(self._title, "a plain file holds one picture, and this has more")
        if self._magic == b"P1":  # Its digits need nothing between them.
            return np.frombuffer(b"".join(text.split()), UINT8) - np.uint8(ord("0"))
        return np.array(list(map(int, text.split())), np.int64)

    def _checked(self, numbers: Array) -> Array:
        most = 1 if self._magic == b"P1" else self.header.white
        if numbers.min() < 0 or numbers.max() > most:
            raise corrupt(self._title, f"it has values outside 0..{most}")
        samples = numbers.astype(self.header.dtype)
        return _as_grey(samples) if self._magic == b"P1" else samples


def _describe(magic: bytes, fields: list[bytes]) -> tuple[Shape, float, bytes]:
    """The shape, the maxval or scale, and PAM's name for the channels."""
    if magic != _PAM:
        shape = Shape(int(fields[1]), int(fields[0]), 3 if magic in _COLOUR else 1)
        return shape, 255.0 if magic in _BILEVEL else float(fields[2]), b""
    named = dict(pairwise(fields))
    height, width, depth, maxval = (
        named.get(k, b"0") for k in b"HEIGHT WIDTH DEPTH MAXVAL".split()
    )
    return Shape(int(height), int(width), int(depth)), float(maxval), named.get(b"TUPLTYPE", b"")


def _as_grey(bits: Array) -> Array:
    """In PBM, 1 is black."""
    grey: Array = bits - np.uint8(1)
    return grey


class PnmWriter(Writer):
    """It writes PGM or PPM, whichever the channels call for, and PAM if there is alpha."""

    def write_image(self, image: Image) -> None:
        header = self.foresee(image.header, self.format, self.options)
        repeats = header.shape.channels // image.header.shape.channels

        def encode(band: Array) -> memoryview:
            return self._bytes(band.repeat(repeats, axis=2) if repeats > 1 else band)

        for _, bands in image.bands(encode, self.threads):
            self.stream.write(self._header_text(header).encode())
            self.stream.writelines(bands)
            self.stream.flush()

    def _header_text(self, header: Header) -> str:
        height, width, channels = header.shape
        if header.alpha:
            return _pam_header(header)
        return f"P{5 if channels == 1 else 6}\n{width} {height}\n{header.white}\n"

    def _bytes(self, band: Array) -> memoryview:
        return band.astype(band.dtype.newbyteorder(">"), copy=False).data


class PamWriter(PnmWriter):
    def _header_text(self, header: Header) -> str:
        return _pam_header(header)


class PbmWriter(PnmWriter):
    def _header_text(self, header: Header) -> str:
        return f"P4\n{header.shape.width} {header.shape.height}\n"

    def _bytes(self, band: Array) -> memoryview:
        black = band[:, :, 0] == 0
        if not (black | (band[:, :, 0] == 255)).all():
            raise PoolconvError(
                "PBM holds only black and white, but the result has greys; write PGM"
            )
        return np.packbits(black, axis=1).data


class PfmWriter(Writer):
    """Its rows go from the bottom up, so each band is put in its place."""

    def write_image(self, image: Image) -> None:
        height, width, channels = image.header.shape
        for _, bands in image.bands(lambda band: band[::-1].astype("<f4"), self.threads):
            with rewritable(self.stream) as file:
                file.write(f"{'PF' if channels == 3 else 'Pf'}\n{width} {height}\n-1.0\n".encode())
                at = end = file.tell() + height * image.header.row_bytes
                for band in bands:
                    file.seek(at := at - band.nbytes)
                    file.write(band.data)
                file.seek(end)
            self.stream.flush()


def _pam_header(header: Header) -> str:
    height, width, channels = header.shape
    fields = f"WIDTH {width}\nHEIGHT {height}\nDEPTH {channels}\nMAXVAL {header.white}"
    return f"P7\n{fields}\nTUPLTYPE {_TUPLE_TYPES[channels]}\nENDHDR\n"
