"""GDAL's metadata tag: a list of items, such as each band's name, scale and unit."""

from dataclasses import dataclass
from typing import Self
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from poolconv.formats.tiff.tags import ExtraTag, Page, Tag, TiffAnnotation, Uncarried, text_tag
from poolconv.image.header import Header
from poolconv.image.legend import Change

_SCALE, _UNITS, _NAMES = "scale and offset", "units", "band names"
_OF_BANDS, _OTHER = "band metadata", "GDAL metadata"
_ROLES = {"scale": _SCALE, "offset": _SCALE, "unittype": _UNITS, "description": _NAMES}
# The same, in maps that were converted from netCDF.
_CF_NAMES = {"scale_factor": _SCALE, "add_offset": _SCALE, "units": _UNITS, "valid_range": _SCALE}
# These speak of the input's own pixels.
_STALE_DOMAINS = {"RPC": "RPCs", "GEOLOCATION": "geolocation arrays", "TILING_SCHEME": "tiling"}


@dataclass(frozen=True)
class GdalMetadata(TiffAnnotation):
    items: tuple[Element, ...]

    def contents(self) -> list[str]:
        return list(map(_subject, self.items))

    def after(self, change: Change) -> Self:
        kept = [_OTHER]
        if change.keeps_channels:
            kept += _NAMES, _OF_BANDS
        if change.keeps_scale:
            kept += _SCALE, _UNITS
        return type(self)(tuple(item for item in self.items if _subject(item) in kept))

    def extra_tags(self, header: Header) -> list[ExtraTag]:
        root = Element("GDALMetadata")
        root.extend(self.items)
        text = ElementTree.tostring(root, "unicode").encode()
        return [text_tag(Tag.GDAL_METADATA, text)] if self.items else []


def read_metadata(page: Page) -> TiffAnnotation:
    try:
        root = ElementTree.fromstring(str(page.tags.valueof(Tag.GDAL_METADATA)))
    except ElementTree.ParseError:
        return Uncarried((_OTHER,))
    return GdalMetadata(tuple(item for item in root if not _is_about_storage(item)))


def _is_about_storage(item: Element) -> bool:
    return item.get("domain") == "IMAGE_STRUCTURE" or item.get("name") == "OVR_RESAMPLING_ALG"


def _subject(item: Element) -> str:
    name = item.get("name", "").rpartition("#")[2]
    if name.startswith("STATISTICS_"):
        return "statistics"
    return (
        _STALE_DOMAINS.get(item.get("domain", ""))
        or _ROLES.get(item.get("role", ""))
        or _CF_NAMES.get(name)
        or (_OF_BANDS if "sample" in item.attrib else _OTHER)
    )
