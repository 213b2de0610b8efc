"""GDAL's metadata tag: a list of items, such as each band's name, scale and unit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from poolconv.formats.tiff.tags import (
    ExtraTag,
    Page,
    Tag,
    TiffAnnotation,
    Uncarried,
    parse_xml,
    text_tag,
)
from poolconv.image.annotations import Change
from poolconv.image.header import Header

NODATA_VALUES = "NODATA_VALUES"  # One for each band. A pixel that has them all is missing.
_SCALE, _UNITS, _NAMES = "scale and offset", "units", "band names"
_OF_BANDS, _OTHER = "band metadata", "GDAL metadata"
_ROLES = {"scale": _SCALE, "offset": _SCALE, "unittype": _UNITS, "description": _NAMES}
# The same, in maps that were converted from netCDF.
_CF_NAMES = {"scale_factor": _SCALE, "add_offset": _SCALE, "units": _UNITS, "valid_range": _SCALE}
# These speak of the input's own pixels.
_STALE_DOMAINS = {"RPC": "RPCs", "GEOLOCATION": "geolocation arrays", "TILING_SCHEME": "tiling"}


@dataclass(frozen=True)
class GdalMetadata(TiffAnnotation):
    items: tuple[Element, ...] = ()

    def updated(self, items: Iterable[Element]) -> Self:
        """With these items too, each in place of any that says the same thing."""
        every = {_key(item): item for item in (*self.items, *items) if not _is_about_storage(item)}
        return type(self)(tuple(every.values()))

    def value(self, name: str) -> str | None:
        """The text of an item that speaks of the whole map."""
        return next((item.text for item in self.items if _key(item) == (name, None, "")), None)

    def contents(self) -> list[str]:
        return [_subject(item) for item in self.items if item.get("name") != NODATA_VALUES]

    def after(self, change: Change) -> Self:
        kept = [_OTHER]
        if change.keeps_channels:
            kept += _NAMES, _OF_BANDS
        if change.keeps_scale:
            kept += _SCALE, _UNITS
        # The output marks its missing pixels in its own way.
        items = (item for item in self.items if item.get("name") != NODATA_VALUES)
        return type(self)(tuple(item for item in items if _subject(item) in kept))

    def extra_tags(self, header: Header) -> list[ExtraTag]:
        root = Element("GDALMetadata")
        root.extend(self.items)
        text = ElementTree.tostring(root, "unicode").encode()
        return [text_tag(Tag.GDAL_METADATA, text)] if self.items else []


def read_metadata(page: Page) -> TiffAnnotation:
    try:
        root = parse_xml(str(page.tags.valueof(Tag.GDAL_METADATA)))
    except ElementTree.ParseError:
        return Uncarried((_OTHER,))
    return GdalMetadata().updated(root)


def new_item(name: str, text: str | None, **attributes: str) -> Element:
    item = Element("Item", {"name": name, **attributes})
    item.text = text
    return item


def _key(item: Element) -> tuple[str | None, str | None, str]:
    return item.get("name"), item.get("sample"), item.get("domain", "")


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
