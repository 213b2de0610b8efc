"""The formats: how each is recognised, what it can hold, and which classes handle it."""

from __future__ import annotations

import math
import os
import re
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from poolconv.errors import PoolconvError, choose, context
from poolconv.formats.side_files import SideFiles
from poolconv.runtime.names import STANDARD

if TYPE_CHECKING:
    from poolconv.image.features import Feature

_BYTE, _WORD = ("uint8",), ("uint8", "uint16")
# By suffix, because most camera raws begin as a TIFF does, and would yield their thumbnail.
_SUFFIXES = {
    "HEIF": ".heic .heif .heics .heifs .hif",
    "JPEG XL": ".jxl",
    "JPEG XR": ".jxr .wdp",
    "JPEG 2000": ".jp2 .j2k .j2c .jpf .jpx .jph",
    "camera raw": (
        ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mos .mrw .nef .nrw .orf .pef .raf "
        ".raw .rw2 .rwl .sr2 .srf .srw .x3f"
    ),
    "Photoshop": ".psd .psb",
    "GIMP": ".xcf",
    "OpenEXR": ".exr",
    "FITS": ".fits .fts",
    "DICOM": ".dcm .dicom",
    "NIfTI": ".nii",
    "microscope": ".czi .lif .lsm .nd2 .oib .oir .vsi",
    "whole-slide": ".mrxs .ndpi .svs",
    "QOI": ".qoi",
    "TGA": ".tga",
    "PCX": ".pcx",
    "DDS": ".dds",
}
UNSUPPORTED = {suffix: kind for kind, listed in _SUFFIXES.items() for suffix in listed.split()}


class Format(NamedTuple):
    """What a format can hold. Its classes are named by their place in this package, and are
    imported only when they are needed."""

    name: str
    title: str
    suffixes: tuple[str, ...]
    reader_class: str
    writer_class: str
    magic: bytes | None  # A pattern for a file's first bytes.
    holds: frozenset[Feature]
    dtypes: tuple[str, ...] | None = None  # None: any.
    channels: tuple[int, ...] | None = (1, 3)  # Alpha aside. None: any number.
    longest_side: int = (1 << 31) - 1
    most_dpi: float = math.inf
    streams: bool = True  # Whether its writer takes a band at a time, not all frames at once.
    # A pattern for file names, and the prefix of the writer class that such names call for.
    dialect: tuple[str, str] | None = None
    pyramid_writer_class: str | None = None  # Given if it holds levels.

    @property
    def is_bare_text(self) -> bool:
        """Whether it is a grid of numbers with no header."""
        return "text" in self.holds and self.magic is None

    @property
    def is_sought(self) -> bool:
        """Whether a batch takes it from a folder. Text beside images is mostly labels and notes."""
        return not (self.is_bare_text or "dump" in self.holds)

    @property
    def is_array(self) -> bool:
        return "numbers" in self.holds

    def writes_grey_as_rgb(self, alpha: bool) -> bool:
        return ("grey with alpha" if alpha else "grey") not in self.holds

    def side_files(self, path: str) -> SideFiles:
        """Find those that GDAL would read with a file of this format."""
        if (
            path == STANDARD
            or "store" in self.holds
            or (self.is_array and "place" not in self.holds)
        ):
            return SideFiles()
        return SideFiles.of(path, is_grid=self.is_array)

    def for_name(self, path: str) -> Format:
        """Return the dialect that a file of this name is expected to have."""
        if self.dialect and re.search(self.dialect[0], path, re.IGNORECASE):
            module, _, name = self.writer_class.rpartition(".")
            return self._replace(writer_class=f"{module}.{self.dialect[1]}{name}")
        return self

    def rename(self, name: str) -> str:
        """The name with a suffix of this format: its own, if that is one."""
        return (
            name
            if suffix_of(name) in self.suffixes
            else os.path.splitext(name)[0] + self.suffixes[0]
        )


@cache
def load_class(place: str) -> Any:
    module, _, name = place.rpartition(".")
    return getattr(import_module(f"poolconv.formats.{module}"), name)


def _features(*features: Feature) -> frozenset[Feature]:
    return frozenset(features)


def _netpbm(
    name: str, magic: bytes | None, *holds: Feature, writer: str = "Pnm", **limits: Any
) -> Format:
    classes = "netpbm.NetpbmReader", f"netpbm.{writer}Writer"
    features = _features("end to end", *holds)
    return Format(name, name.upper(), (f".{name}",), *classes, magic, features, **limits)


def _pillow(title: str, magic: bytes, *holds: Feature, side: int = (1 << 31) - 1) -> Format:
    name, features = title.lower(), _features("alpha", *holds)
    classes = f"pillow.reader.{name.title()}Reader", f"pillow.writer.{name.title()}Writer"
    entry = Format(name, title, (f".{name}",), *classes, magic, features, _BYTE)
    return entry._replace(longest_side=side, streams=False)


def _text(name: str, title: str) -> Format:
    classes = "text.TextReader", f"text.{name.title()}Writer"
    features = _features("grey", "numbers", "text")
    return Format(name, title, (f".{name}",), *classes, None, features, channels=(1,))


def _dump(name: str, other_suffix: str, *holds: Feature) -> Format:
    classes = "dumps.DumpReader", f"dumps.{name.title()}Writer"
    features = _features("grey", "grey with alpha", "alpha", "numbers", "frames", "dump", *holds)
    return Format(name, name, (f".{name}", other_suffix), *classes, None, features, channels=None)


_GREYS: tuple[Feature, ...] = "grey", "grey with alpha", "alpha"
_MOVING: tuple[Feature, ...] = "animation", "frames"
_ALL = (
    Format(
        "png",
        "PNG",
        (".png", ".apng"),
        "png.reader.PngReader",
        "png.writer.PngWriter",
        rb"\x89PNG",
        _features(*_GREYS, "icc", "colour chunks", "dpi", "aspect", "animation", "end to end")
        | _features("palette", "palette alpha", "transparent index"),
        _WORD,
    ),
    Format(
        "jpeg",
        "JPEG",
        (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
        "jpeg.reader.JpegReader",
        "jpeg.writer.JpegWriter",
        rb"\xff\xd8",
        _features("grey", "icc", "dpi", "end to end"),
        _BYTE,
        longest_side=65500,
        most_dpi=0xFFFF,
    ),
    Format(
        "tiff",
        "TIFF",
        (".tif", ".tiff"),
        "tiff.reader.TiffReader",
        "tiff.writer.TiffWriter",
        rb"II[*+]\0|MM\0[*+]",
        _features(*_GREYS, "icc", "dpi", "aspect", "palette", "16-bit palette", "frames")
        | _features("several images", "nodata", "mask", "place", "tags", "calibration"),
        channels=None,
        dialect=(r"\.ome\.tiff?$", "Ome"),
        pyramid_writer_class="tiff.pyramid.PyramidWriter",
    ),
    Format(
        "zarr",
        "Zarr",
        (".zarr",),
        "zarr.reader.ZarrReader",
        "zarr.writer.ZarrWriter",
        None,
        _features(*_GREYS, "frames", "nodata", "calibration", "levels in depth", "store"),
        channels=None,
        pyramid_writer_class="zarr.writer.ZarrWriter",
    ),
    _pillow("WebP", rb"RIFF....WEBP", *_MOVING, "icc", side=16383),
    _pillow("GIF", rb"GIF8[79]a", *_MOVING, "grey", "palette", "transparent index", side=65535),
    _pillow("BMP", rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0", "grey", "dpi", "palette"),
    _pillow("AVIF", rb"....ftyp.{0,32}avi[fs]", *_MOVING, "grey", "icc", side=32768),
    _netpbm("pbm", rb"P[14](\s*#|\s+\d)", "grey", writer="Pbm", dtypes=_BYTE, channels=(1,)),
    _netpbm("pgm", rb"P[25](\s*#|\s+\d)", "grey", "maxval", dtypes=_WORD, channels=(1,)),
    _netpbm("ppm", rb"P[36](\s*#|\s+\d)", "maxval", dtypes=_WORD),
    _netpbm("pam", rb"P7\s+[#A-Z]", *_GREYS, "maxval", writer="Pam", dtypes=_WORD),
    _netpbm("pnm", None, *_GREYS, "maxval", dtypes=_WORD),
    _netpbm("pfm", rb"P[fF]\s+[#\d]", "grey", "numbers", writer="Pfm", dtypes=("float32",)),
    Format(
        "npy",
        "NPY",
        (".npy",),
        "npy.NpyReader",
        "npy.NpyWriter",
        rb"\x93NUMPY",
        _features(*_GREYS, "numbers", "frames"),
        channels=None,
    ),
    Format(
        "asc",
        "ESRI grid",
        (".asc",),
        "maps.esri.EsriReader",
        "maps.esri.EsriWriter",
        rb"(?i)(\xef\xbb\xbf)?\s*(ncols|nrows|[xy]llc(orner|enter)|cellsize)[ \t]+[-+.\d]",
        _features("grey", "numbers", "text", "nodata", "place"),
        channels=(1,),
    ),
    _dump("hex", ".mem", "digits"),
    _dump("bin", ".raw"),
    _text("txt", "text"),
    _text("csv", "CSV"),
    _text("tsv", "TSV"),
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
    return os.path.splitext(path.rstrip("/" + os.sep))[1].lower()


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
    if claimed and "dump" in claimed.holds:
        return claimed
    if claimed and "store" in claimed.holds:
        raise PoolconvError(f"a {claimed.title} store is a folder, and this is a file")
    if claimed and "text" not in claimed.holds:
        raise PoolconvError(f"corrupt {claimed.title}: it does not begin as any picture does")
    return claimed if claimed and claimed.is_bare_text else FORMATS["txt"]


def output_format(path: str | None, name: str | None) -> Format | None:
    """The format that `--format` or else an output's suffix names, if either does."""
    if name:
        return named(name)
    if suffix := suffix_of(path or ""):
        with context(f"cannot tell how to write {path} without --format"):
            return named(suffix)
    return None
