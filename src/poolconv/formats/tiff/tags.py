"""The tags that matter here, and what the writer asks of an annotation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, TypeAlias
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tifffile import DATATYPE

from poolconv.errors import ReadError
from poolconv.image.annotations import Annotation, Change
from poolconv.image.features import Feature
from poolconv.image.header import Header

Page: TypeAlias = Any  # tifffile's TiffPage, or a TiffFrame, which shares its keyframe's tags.
ExtraTag: TypeAlias = tuple[int, int, int, Any, bool]  # Code, type, count, value, first page only.
_DEEPEST = 64  # Copying and writing a tree recurse.


class Tag(IntEnum):
    DESCRIPTION = 270
    STRIP_OFFSETS = 273
    ORIENTATION = 274
    STRIP_BYTE_COUNTS = 279
    X_RESOLUTION = 282
    Y_RESOLUTION = 283
    COLOUR_MAP = 320
    TILE_OFFSETS = 324
    TILE_BYTE_COUNTS = 325
    SUB_PAGES = 330
    JPEG_BYTE_COUNT = 514
    PIXEL_SCALE = 33550
    TIE_POINTS = 33922
    TRANSFORMATION = 34264
    EXIF = 34665
    PROFILE = 34675
    GEO_KEYS = 34735
    GEO_DOUBLES = 34736
    GEO_TEXT = 34737
    GPS = 34853
    GDAL_METADATA = 42112
    GDAL_NODATA = 42113
    IMAGEJ_BYTE_COUNTS = 50838
    IMAGEJ_METADATA = 50839
    NDPI_RESTARTS = 65426


GEO_TAGS = (
    Tag.PIXEL_SCALE,
    Tag.TIE_POINTS,
    Tag.TRANSFORMATION,
    Tag.GEO_KEYS,
    Tag.GEO_DOUBLES,
    Tag.GEO_TEXT,
)
MAP_TAGS = (*GEO_TAGS, Tag.GDAL_METADATA, Tag.GDAL_NODATA)
# What a page is for, its size, its samples' type and colour model, and how they are packed.
LAYOUT_TAGS = {254, 255, 256, 257, 258, 259, 262, 266, 277, 278, 284, 292, 293, 317, 322, 323}
LAYOUT_TAGS |= {338, 339, 530, 32997, 32998, 50674}
# What gives a page's samples their meaning. Pages that differ in these are not one series.
MEANING_TAGS = (Tag.COLOUR_MAP, *MAP_TAGS)
_FIRST_PRIVATE = 32768
_NEVER_CARRIED = {
    "text tags": (269, 271, 272, 285, 306, 315, 316, 33432),  # Names, camera, date and author.
    "page position": (286, 287),
    "white point and primaries": (301, 318, 319),
    "overviews": (Tag.SUB_PAGES,),
    "XMP": (700,),
    "IPTC": (33723,),
    "EXIF": (Tag.EXIF, Tag.GPS),
    "RPCs": (50844,),
}
_KNOWN = {*Tag, *LAYOUT_TAGS, *(code for codes in _NEVER_CARRIED.values() for code in codes)}


class TiffAnnotation(Annotation):
    """The writer asks each of a series' annotations for all of these."""

    needs: ClassVar[Feature] = "tags"

    def extra_tags(self, header: Header) -> list[ExtraTag]:
        return []

    def description(self, header: Header) -> str | None:
        """For the first page of its series."""
        return None

    def file_description(self, headers: Sequence[Header]) -> str | None:
        """For the first page of the file, if one description covers all these series."""
        return None

    def notes(self, header: Header) -> list[str]:
        """What its own program will make of the file, where that is a surprise."""
        return []

    def splits_colours(self, header: Header) -> bool:
        """Whether each channel must be a page of its own."""
        return False

    def wants_one_long_page(self) -> bool:
        """Whether its program wants a huge stack as one page whose samples run on, not BigTIFF."""
        return False

    def photometric(self, header: Header) -> dict[str, Any]:
        """tifffile's arguments, if a grey series is to be shown in other colours."""
        return {}


@dataclass(frozen=True)
class Uncarried(TiffAnnotation):
    """What an input holds and no output will."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, page: Page) -> "Uncarried":
        codes = set(page.tags.keys())
        names = [name for name, some in _NEVER_CARRIED.items() if codes.intersection(some)]
        if any(code >= _FIRST_PRIVATE for code in codes - _KNOWN):
            names.append("private tags")
        return cls(tuple(names))

    def contents(self) -> list[str]:
        return list(self.names)

    def after(self, change: Change) -> None:
        return None


def stored_bytes(page: Page, code: int) -> bytes | None:
    """A tag's value untouched: tifffile would trim text, and guess at its encoding."""
    if (tag := page.tags.get(code)) is None:
        return None
    page.parent.filehandle.seek(tag.valueoffset)
    return bytes(page.parent.filehandle.read(tag.valuebytecount))


def text_tag(code: int, text: bytes) -> ExtraTag:
    return code, DATATYPE.ASCII, 0, text, False


def stated_number(text: str | None, default: float = math.nan) -> float:
    """A number in a description. One that cannot be read counts as not given."""
    try:
        return float(text or "")
    except ValueError:
        return default


def parse_xml(text: str | bytes) -> Element:
    """Raises `ElementTree.ParseError` if it is no XML."""
    root = ElementTree.fromstring(text)
    level = [root]
    for _ in range(_DEEPEST):
        level = [child for parent in level for child in parent]
    if level:
        raise ReadError(f"its XML metadata nests more than {_DEEPEST} deep")
    return root
