"""The formats: how each is recognised, what it can hold, and which module handles it."""

import os
import re
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from poolconv.errors import PoolconvError, choose, context

_BYTE, _WORD = ("uint8",), ("uint8", "uint16")


class Format(NamedTuple):
    """Its module has a `read` and a `write`, alike for all formats."""

    name: str
    suffixes: tuple[str, ...]
    module: str
    magic: bytes | None = None
    dtypes: tuple[str, ...] | None = None  # None: any.
    channels: tuple[int, ...] | None = (1, 3)  # Alpha aside. None: any number.
    holds: tuple[str, ...] = ()
    longest_side: int = (1 << 31) - 1

    @property
    def title(self) -> str:
        return {"webp": "WebP", "txt": "text"}.get(self.name, self.name.upper())

    @property
    def is_text(self) -> bool:
        return self.module == "text"

    @property
    def is_array(self) -> bool:
        """Whether it stores numbers as such, with no idea of black and white."""
        return self.is_text or self.name in ("npy", "pfm")

    def writes_grey_as_rgb(self, alpha: bool) -> bool:
        return self.name in (("webp", "avif", "bmp", "gif") if alpha else ("webp",))

    def rename(self, name: str) -> str:
        """The name with a suffix of this format: its own, if that is one."""
        return (
            name
            if suffix_of(name) in self.suffixes
            else os.path.splitext(name)[0] + self.suffixes[0]
        )

    def codec(self) -> ModuleType:
        return import_module(f"poolconv.formats.{self.module}")


_RICH = ("alpha", "icc", "resolution", "palette")
_MOVING = ("alpha", "icc", "animation", "frames")
_ALL = (
    Format("png", (".png", ".apng"), "png", rb"\x89PNG", _WORD, holds=(*_RICH, "animation")),
    Format(
        "jpeg",
        (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
        "jpeg",
        rb"\xff\xd8\xff",
        _BYTE,
        holds=("icc", "resolution"),
        longest_side=65500,
    ),
    Format(
        "tiff", (".tif", ".tiff"), "tiff", rb"II[*+]\0|MM\0[*+]", None, None, (*_RICH, "frames")
    ),
    Format("webp", (".webp",), "pillow", rb"RIFF....WEBP", _BYTE, (1, 3), _MOVING, 16383),
    Format(
        "gif",
        (".gif",),
        "pillow",
        rb"GIF8[79]a",
        _BYTE,
        holds=("alpha", "palette", "animation", "frames"),
        longest_side=65535,
    ),
    Format(
        "bmp",
        (".bmp",),
        "pillow",
        rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
        _BYTE,
        holds=("alpha", "palette", "resolution"),
    ),
    Format("avif", (".avif",), "pillow", rb"....ftyp.{0,32}avi[fs]", _BYTE, (1, 3), _MOVING, 32768),
    Format("pbm", (".pbm",), "pnm", rb"P[14]\s+[#\d]", _BYTE, (1,)),
    Format("pgm", (".pgm",), "pnm", rb"P[25]\s+[#\d]", _WORD, (1,), ("maxval",)),
    Format("ppm", (".ppm",), "pnm", rb"P[36]\s+[#\d]", _WORD, holds=("maxval",)),
    Format("pam", (".pam",), "pnm", rb"P7\s+[#A-Z]", _WORD, holds=("maxval", "alpha")),
    Format("pnm", (".pnm",), "pnm", None, _WORD, holds=("maxval", "alpha")),
    Format("pfm", (".pfm",), "pnm", rb"P[fF]\s+\d", ("float32",)),
    Format("npy", (".npy",), "array", rb"\x93NUMPY", None, None, ("alpha", "frames")),
    Format("txt", (".txt",), "text", channels=(1,)),
    Format("csv", (".csv",), "text", channels=(1,)),
    Format("tsv", (".tsv",), "text", channels=(1,)),
)
FORMATS = {format.name: format for format in _ALL}
BY_SUFFIX = {suffix: format for format in _ALL for suffix in format.suffixes}
_BY_NAME = {suffix[1:]: format for suffix, format in BY_SUFFIX.items()} | {"text": FORMATS["txt"]}
_OTHERS = {
    "HEIF": rb"....ftyp",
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


def recognise(head: bytes, suffix: str) -> Format:
    """The format, by content. Only what claims to be no picture is taken for a grid."""
    if not head:
        raise PoolconvError("it is empty")
    claimed = BY_SUFFIX.get(suffix)
    for format in (claimed, *_ALL) if claimed else _ALL:
        if format.magic and re.match(format.magic, head, re.DOTALL):
            return format
    for title, magic in _OTHERS.items():
        if re.match(magic, head, re.DOTALL):
            raise PoolconvError(f"unsupported {title} file; convert it to PNG, TIFF or NPY")
    if claimed and not claimed.is_text:
        raise PoolconvError(f"corrupt {claimed.title}: it does not begin as any picture does")
    return claimed or FORMATS["txt"]


def output_format(path: str | None, name: str | None) -> Format | None:
    """The format that `--format` or else an output's suffix names, if either does."""
    if name:
        return named(name)
    if suffix := suffix_of(path or ""):
        with context(f"cannot tell how to write {path} without --format"):
            return named(suffix)
    return None
