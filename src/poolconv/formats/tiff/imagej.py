"""ImageJ's stacks. Their samples are counts: colour tables only say how to show them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import tifffile
from tifffile import DATATYPE, PHOTOMETRIC

from poolconv.formats.tiff.axes import Declaration, leading_axes
from poolconv.formats.tiff.fields import calibration_in, respaced
from poolconv.formats.tiff.tags import ExtraTag, Page, Tag, TiffAnnotation, stated_number
from poolconv.image.annotations import Change
from poolconv.image.arrays import UINT8, UINT16, Array, DType
from poolconv.image.calibration import Calibrated, Calibration
from poolconv.image.header import Header
from poolconv.placement import Placement

_COUNTS = {"C": "channels", "Z": "slices", "T": "frames"}
_FUNCTION = ("cf", "c0", "c1", "c2", "c3", "c4", "zeroclip")
_STACK = (*_COUNTS.values(), "order", "hyperstack", "mode")
_TABLE_SHAPE = (3, 256)
# What the keys of the description and of the metadata tag hold. The first are never carried.
_STALE = {
    "display range": ("min", "max", "Ranges"),
    "selections": ("ROI", "Overlays", "Plot"),
}
_CONTENTS = _STALE | {
    "pixel size": ("unit",),
    "slice spacing": ("spacing",),
    "frame interval": ("finterval", "fps"),
    "origin": ("xorigin", "yorigin", "zorigin"),
    "calibration": ("cf", "vunit"),
    "slice labels": ("Labels",),
    "colour table": ("LUTs",),
    "image info": ("Info", "Properties"),
}


@dataclass(frozen=True, eq=False)
class ImageJ(TiffAnnotation, Calibrated):
    fields: Mapping[str, str]  # The description's lines.
    extras: Mapping[str, Any]  # The metadata tag's.
    table: Array | None  # The one colour table of a plain stack, as in a TIFF palette.
    inverted: bool
    dtype: DType
    is_mirrored: bool = False

    def contents(self) -> list[str]:
        held = {*self.fields, *self.extras}
        if self.table is not None or self.inverted:
            held.add("LUTs")
        names = [name for name, keys in _CONTENTS.items() if held.intersection(keys)]
        return [*names, "axis directions"] if self._has_origin and not self.is_mirrored else names

    def after(self, change: Change) -> Self | None:
        if change.shape.channels != 1 and not (change.keeps_channels and change.shape.channels < 5):
            return None
        changed = self._without(*(key for keys in _STALE.values() for key in keys))
        # ImageJ applies a function only to 8 and 16 bits, and shifts signed samples first.
        unsigned = {self.dtype, change.dtype} <= {UINT8, UINT16}
        applies = "cf" not in self.fields or unsigned or change.dtype == self.dtype
        if not (change.keeps_scale and applies):
            changed = changed._without(*_FUNCTION, "vunit")
        if not change.keeps_channels:
            changed = replace(changed._without("LUTs", "Labels"), table=None, inverted=False)
        if change.frame is not None:
            changed = changed._one_frame(change.frame)
        if change.depth > 1:
            changed = changed._pooled_in_depth(change)
        return changed._placed(change.placement)

    def calibration(self, header: Header) -> Calibration:
        return calibration_in(self.fields, header, self.contents())

    def description(self, header: Header) -> str:
        fields = {"ImageJ": "1.11a", "images": header.frame_count, **self.fields}
        if header.frame_count > 1 and fields.keys().isdisjoint(_COUNTS.values()):
            fields["slices"] = header.frame_count
        if self.splits_colours(header):
            channels = header.shape.channels
            fields |= {"images": header.frame_count * channels, "channels": channels}
            fields |= {"hyperstack": "true", "mode": "composite"}
        return "".join(f"{key}={value}\n" for key, value in fields.items())

    def extra_tags(self, header: Header) -> list[ExtraTag]:
        extras = dict(self.extras)
        if self.splits_colours(header) and "Labels" in extras:
            extras["Labels"] = np.repeat(extras["Labels"], header.shape.channels).tolist()
        tags: list[ExtraTag] = list(tifffile.imagej_metadata_tag(extras, "<"))
        if self.table is not None and header.dtype != UINT8:
            tags.append((Tag.COLOUR_MAP, DATATYPE.SHORT, self.table.size, self.table, False))
        return tags

    def photometric(self, header: Header) -> dict[str, Any]:
        if self.table is not None and header.dtype == UINT8:
            return {"photometric": "palette", "colormap": self.table}
        return {"photometric": "miniswhite"} if self.inverted else {}

    def notes(self, header: Header) -> list[str]:
        notes = []
        if header.dtype.itemsize == 8 or header.dtype == np.int8:
            verb = "cannot open" if header.dtype.itemsize == 8 else "misreads"
            notes.append(
                f"ImageJ {verb} {header.dtype}; --dtype float32 gives a file that it opens"
            )
        if self.splits_colours(header):
            notes.append(f"ImageJ has no RGB of {header.dtype}, so each colour is a channel's page")
        elif _is_deep_colour(header):
            notes.append(f"ImageJ cannot open this RGB of {header.dtype}; tifffile can")
        return notes

    def splits_colours(self, header: Header) -> bool:
        has_room = _counts(self.fields)["C"] == 1 and "order" not in self.fields
        return _is_deep_colour(header) and has_room and not header.masked

    def wants_one_long_page(self) -> bool:
        return True

    def unstacked(self) -> Self:
        """Without what speaks of particular pages."""
        return self._without(*_STACK, "Labels", "LUTs")

    @property
    def _has_origin(self) -> bool:
        return "xorigin" in self.fields or "yorigin" in self.fields

    def _without(self, *keys: str) -> Self:
        fields = {key: value for key, value in self.fields.items() if key not in keys}
        extras = {key: value for key, value in self.extras.items() if key not in keys}
        return replace(self, fields=fields, extras=extras)

    def _one_frame(self, frame: int) -> Self:
        one, counts = self.unstacked(), _counts(self.fields)
        if labels := self.extras.get("Labels", [])[frame : frame + 1]:
            one = replace(one, extras={**one.extras, "Labels": labels})
        if tables := self.extras.get("LUTs"):
            place = dict(zip(counts, np.unravel_index(frame, [*counts.values()]), strict=True))
            one = replace(one, table=tables[place["C"] % len(tables)].astype(UINT16) << 8)
        return one

    def _pooled_in_depth(self, change: Change) -> Self:
        fields, axis = dict(self.fields), change.depth_axis
        if _COUNTS.get(axis) in fields:
            fields[_COUNTS[axis]] = str(change.slices)
        if axis == "Z" and "unit" in fields:
            fields.setdefault("spacing", "1")
        if axis == "Z" and "zorigin" in fields:  # It counts from the first slice's centre.
            fields["zorigin"] = str(stated_number(fields["zorigin"]) - (change.depth - 1) / 2)
        return replace(self, fields=respaced(fields, change))._without("Labels")

    def _placed(self, placement: Placement) -> Self:
        """The origin is the position, in pixels, from which ImageJ measures: by default, 0."""
        fields = dict(self.fields)
        if self._has_origin or ("unit" in fields and not placement.is_mirrored):
            stated = (stated_number(fields.pop(f"{axis}origin", None), 0) for axis in "xy")
            origin = placement.to_output(*stated)
            if self._has_origin or any(origin):
                fields |= {"xorigin": str(origin[0]), "yorigin": str(origin[1])}
        if placement.transposed and {"unit", "yunit"} <= fields.keys():
            fields |= {"unit": fields["yunit"], "yunit": fields["unit"]}
        return replace(self, fields=fields, is_mirrored=placement.is_mirrored)


def _is_deep_colour(header: Header) -> bool:
    """Whether it is more than ImageJ takes as RGB: 8 bits, or 16 in a single picture."""
    is_taken = header.dtype.itemsize == 1 or (header.dtype == UINT16 and header.frame_count == 1)
    return header.shape.channels > 1 and not is_taken


def read_declaration(page: Page) -> Declaration:
    lines = (line.partition("=") for line in page.imagej_description.splitlines())
    fields = {key.strip(): value.strip() for key, equals, value in lines if equals}
    images = fields.pop("images", "1")
    fields.pop("SCIFIO", None)
    if page.samplesperpixel > 1 and fields.get("channels") == str(page.samplesperpixel):
        counts = _counts(fields)  # Some writers count a page's samples as channels.
        if page.shaped[0] > 1 or images != str(math.prod(counts.values())):
            del fields["channels"]
    counts = {axis: count for axis, count in _counts(fields).items() if count != 1}
    if not counts and images.isdecimal() and int(images) > 1:
        counts = {"Z": int(images)}
    table = page.colormap if np.shape(page.colormap) == _TABLE_SHAPE else None
    inverted = page.photometric == PHOTOMETRIC.MINISWHITE and page.bitspersample >= 8
    annotation = ImageJ(fields, _extras(page), table, inverted, page.dtype)
    axes = leading_axes(tuple(counts.values()), "".join(counts), page.shaped)
    return Declaration(math.prod(counts.values()), axes, annotation)


def holds_counts(page: Page) -> bool:
    return bool(page.imagej_description and page.samplesperpixel == 1 and page.bitspersample >= 8)


def _counts(fields: Mapping[str, str]) -> dict[str, int]:
    """Each axis's length, from the slowest to the quickest. One that is no number is 0."""
    order = fields.get("order", "").upper()[::-1]
    texts = {axis: fields.get(key, "1") for axis, key in _COUNTS.items()}
    axes = order if sorted(order) == sorted(_COUNTS) else "TZC"
    return {axis: int(texts[axis]) if texts[axis].isdecimal() else 0 for axis in axes}


def _extras(page: Page) -> dict[str, Any]:
    found = page.tags.valueof(Tag.IMAGEJ_METADATA)
    extras = dict(found) if isinstance(found, dict) else {}
    for key in {"Labels", "LUTs"} & extras.keys():
        if not isinstance(extras[key], list):  # tifffile unwraps a list of one.
            extras[key] = [extras[key]]
    return extras
