"""The formats: how each is recognised, what it can hold, and which classes handle it."""

from __future__ import annotations

import os
import re
from enum import Flag, auto
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from poolconv.errors import PoolconvError, choose, context
from poolconv.formats.maps.side_files import SideFiles
from poolconv.formats.unsupported import UNSUPPORTED
from poolconv.runtime.files import STANDARD

if TYPE_CHECKING:
    from poolconv.formats.reader import Reader
    from poolconv.formats.writer import Writer

_BYTE, _WORD = ("uint8",), ("uint8", "uint16")


class Holds(Flag):
    NOTHING = 0
    ALPHA = auto()
    ICC = auto()
    RESOLUTION = auto()
    PALETTE = auto()
    MAXVAL = auto()
    ANIMATION = auto()  # Frames with their timing.
    FRAMES = auto()  # Frames that had no timing.
    SERIES = auto()  # Frames of different sizes or kinds.
    END_TO_END = auto()  # In a pipe, one picture may follow another.
    NODATA = auto()  # A value that marks missing samples.
    MASK = auto()  # A picture of which pixels are missing.
    NUMBERS = auto()  # Values as such, with no idea of black and white.


class Format(NamedTuple):
    """Its classes are named by their place in this package, and imported only when needed."""

    name: str
    suffixes: tuple[str, ...]
    reader_class: str
    writer_class: str
    magic: bytes | None = None  # A pattern for a file's first bytes.
    dtypes: tuple[str, ...] | None = None  # None: any.
    channels: tuple[int, ...] | None = (1, 3)  # Alpha aside. None: any number.
    holds: Holds = Holds.NOTHING
    longest_side: int = (1 << 31) - 1
    streams: bool = True  # Whether its writer takes a band at a time, not all frames at once.

    def reader(self) -> type[Reader]:
        reader: type[Reader] = _load(self.reader_class)
        return reader

    def writer(self) -> type[Writer]:
        writer: type[Writer] = _load(self.writer_class)
        return writer

    @property
    def title(self) -> str:
        return {"webp": "WebP", "txt": "text", "asc": "ESRI grid"}.get(self.name, self.name.upper())

    @property
    def is_text(self) -> bool:
        """Whether it is a bare grid of numbers, with no header."""
        return self.writer_class == _TEXT[1]

    @property
    def is_printable(self) -> bool:
        return self.is_text or self.name == "asc"

    @property
    def is_array(self) -> bool:
        return Holds.NUMBERS in self.holds

    def writes_grey_as_rgb(self, alpha: bool) -> bool:
        return self.name in (("webp", "avif", "bmp", "gif") if alpha else ("webp",))

    def side_files(self, path: str) -> SideFiles:
        """Those that GDAL would read with a file of this format."""
        if path == STANDARD or (self.is_array and Holds.NODATA not in self.holds):
            return SideFiles()
        return SideFiles.of(path, is_grid=self.is_array)

    def for_name(self, path: str) -> Format:
        """The dialect that a file of this name is expected to have."""
        is_ome = self.name == "tiff" and path.lower().endswith((".ome.tif", ".ome.tiff"))
        return self._replace(writer_class="tiff.writer.OmeTiffWriter") if is_ome else self

    def rename(self, name: str) -> str:
        """The name with a suffix of this format: its own, if that is one."""
        return (
            name
            if suffix_of(name) in self.suffixes
            else os.path.splitext(name)[0] + self.suffixes[0]
        )


def _load(place: str) -> Any:
    module, _, name = place.rpartition(".")
    return getattr(import_module(f"poolconv.formats.{module}"), name)


def _netpbm(
    name: str,
    magic: bytes | None,
    dtypes: tuple[str, ...],
    holds: Holds,
    channels: tuple[int, ...] = (1, 3),
) -> Format:
    writer = "netpbm.writer.PfmWriter" if name == "pfm" else "netpbm.writer.NetpbmWriter"
    classes = "netpbm.reader.NetpbmReader", writer
    return Format(name, (f".{name}",), *classes, magic, dtypes, channels, holds | Holds.END_TO_END)


def _pillow(name: str, magic: bytes, holds: Holds, longest_side: int = (1 << 31) - 1) -> Format:
    classes = "pillow.reader.PillowReader", f"pillow.writer.{name.title()}Writer"
    return Format(
        name, (f".{name}",), *classes, magic, _BYTE, (1, 3), holds, longest_side, streams=False
    )


_TEXT = "text.TextReader", "text.TextWriter"
_STILL = Holds.ALPHA | Holds.RESOLUTION | Holds.PALETTE
_MOVING = Holds.ALPHA | Holds.ANIMATION | Holds.FRAMES
_ALL = (
    Format(
        "png",
        (".png", ".apng"),
        "png.reader.PngReader",
        "png.writer.PngWriter",
        rb"\x89PNG",
        _WORD,
        holds=_STILL | Holds.ICC | Holds.ANIMATION | Holds.END_TO_END,
    ),
    Format(
        "jpeg",
        (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
        "jpeg.reader.JpegReader",
        "jpeg.writer.JpegWriter",
        rb"\xff\xd8",
        _BYTE,
        holds=Holds.ICC | Holds.RESOLUTION | Holds.END_TO_END,
        longest_side=65500,
    ),
    Format(
        "tiff",
        (".tif", ".tiff"),
        "tiff.reader.TiffReader",
        "tiff.writer.TiffWriter",
        rb"II[*+]\0|MM\0[*+]",
        channels=None,
        holds=_STILL | Holds.ICC | Holds.FRAMES | Holds.SERIES | Holds.NODATA | Holds.MASK,
    ),
    _pillow("webp", rb"RIFF....WEBP", _MOVING | Holds.ICC, 16383),
    _pillow("gif", rb"GIF8[79]a", _MOVING | Holds.PALETTE, 65535),
    _pillow("bmp", rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0", _STILL),
    _pillow("avif", rb"....ftyp.{0,32}avi[fs]", _MOVING | Holds.ICC, 32768),
    _netpbm("pbm", rb"P[14](\s*#|\s+\d)", _BYTE, Holds.NOTHING, channels=(1,)),
    _netpbm("pgm", rb"P[25](\s*#|\s+\d)", _WORD, Holds.MAXVAL, channels=(1,)),
    _netpbm("ppm", rb"P[36](\s*#|\s+\d)", _WORD, Holds.MAXVAL),
    _netpbm("pam", rb"P7\s+[#A-Z]", _WORD, Holds.MAXVAL | Holds.ALPHA),
    _netpbm("pnm", None, _WORD, Holds.MAXVAL | Holds.ALPHA),
    _netpbm("pfm", rb"P[fF]\s+[#\d]", ("float32",), Holds.NUMBERS),
    Format(
        "npy",
        (".npy",),
        "npy.NpyReader",
        "npy.NpyWriter",
        rb"\x93NUMPY",
        channels=None,
        holds=Holds.NUMBERS | Holds.ALPHA | Holds.FRAMES,
    ),
    Format(
        "asc",
        (".asc",),
        "maps.esri.EsriReader",
        "maps.esri.EsriWriter",
        rb"(?i)(\xef\xbb\xbf)?\s*(ncols|nrows|[xy]llc(orner|enter)|cellsize)[ \t]+[-+.\d]",
        channels=(1,),
        holds=Holds.NUMBERS | Holds.NODATA,
    ),
    Format("txt", (".txt",), *_TEXT, channels=(1,), holds=Holds.NUMBERS),
    Format("csv", (".csv",), *_TEXT, channels=(1,), holds=Holds.NUMBERS),
    Format("tsv", (".tsv",), *_TEXT, channels=(1,), holds=Holds.NUMBERS),
)
FORMATS = {format.name: format for format in _ALL}
BY_SUFFIX = {suffix: format for format in _ALL for suffix in format.suffixes}
_BY_NAME = {suffix[1:]: format for suffix, format in BY_SUFFIX.items()} | FORMATS
_BY_NAME["text"] = FORMATS["txt"]
_OTHERS = {
    "HEIF": rb"....ftyp(he|m[is]f1)",
    "y4m video": rb"YUV4MPEG2",
    "video": rb"....ftyp|\x1a\x45\xdf\xa3|RIFF....AVI ",
    "JPEG XL": rb"\xff\x0a|....JXL ",
    "JPEG 2000": rb"....jP  |\xff\x4f\xff\x51",
    "PDF": rb"%PDF-",
    "PostScript": rb"%!PS|\xc5\xd0\xd3\xc6",
    "Photoshop": rb"8BPS",
    "OpenEXR": rb"\x76\x2f\x31\x01",
    "FITS": rb"SIMPLE  =",
    "QOI": rb"qoif",
    "SVG or XML": rb"<svg|<\?xml",
    "ZIP, NPZ or spreadsheet": rb"PK\x03\x04",
    "gzip": rb"\x1f\x8b",
}
HEAD_BYTES = 64


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def named(name: str) -> Format:
    return _BY_NAME[choose("format", name.removeprefix("."), _BY_NAME)]


def by_magic(head: bytes) -> Format | None:
    return next((f for f in _ALL if f.magic and re.match(f.magic, head, re.DOTALL)), None)


def recognise(head: bytes, suffix: str) -> Format:
    """The format, by content. Only what claims to be no picture is taken for a grid."""
    if not head:
        raise PoolconvError("it is empty")
    if UNSUPPORTED.get(suffix) == "camera raw" and head.startswith((b"II", b"MM")):
        raise PoolconvError("unsupported camera raw file; develop it to PNG or TIFF first")
    claimed = BY_SUFFIX.get(suffix)
    if format := by_magic(head):
        return format
    for title, magic in _OTHERS.items():
        if re.match(magic, head, re.DOTALL):
            way_out = "convert it to PNG, TIFF or NPY"
            if title.endswith("video"):
                way_out = "have ffmpeg send pictures, with `-f image2pipe -c:v ppm`"
            raise PoolconvError(f"unsupported {title} file; {way_out}")
    if claimed and not claimed.is_printable:
        raise PoolconvError(f"corrupt {claimed.title}: it does not begin as any picture does")
    return claimed if claimed and claimed.is_text else FORMATS["txt"]


def output_format(path: str | None, name: str | None) -> Format | None:
    """The format that `--format` or else an output's suffix names, if either does."""
    if name:
        return named(name)
    if suffix := suffix_of(path or ""):
        with context(f"cannot tell how to write {path} without --format"):
            return named(suffix)
    return None
