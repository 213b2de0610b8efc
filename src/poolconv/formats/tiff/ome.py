"""OME-TIFF. One XML document says which pages belong to each image, and describes them all. It is
carried whole, and corrected."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Self
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from poolconv.formats.reader import corrupt, unsupported
from poolconv.formats.tiff.axes import Axes, Declaration
from poolconv.formats.tiff.tags import Page, TiffAnnotation, parse_xml, stated_number
from poolconv.image.annotations import Change
from poolconv.image.calibration import (
    ANGSTROM,
    MICRON,
    OME_TYPES,
    Calibrated,
    Calibration,
    Ruler,
    unit_named,
)
from poolconv.image.header import Header

_METRES = {"m": 1, "cm": 1e-2, "mm": 1e-3, MICRON: 1e-6, "nm": 1e-9, "pm": 1e-12, "in": 0.0254}
_METRES[ANGSTROM] = 1e-10
_SPACINGS = {"Z": "PhysicalSizeZ", "T": "TimeIncrement"}
_OF_PLANES = {"DeltaT", "ExposureTime", "PositionX", "PositionY", "PositionZ"}
_CONTENTS = {
    "series names": (".[@Name]",),
    "pixel size": ("{*}Pixels[@PhysicalSizeX]", "{*}Pixels[@PhysicalSizeY]"),
    "channel names": (".//{*}Channel[@Name]",),
    "channel colours": (".//{*}Channel[@Color]",),
    "wavelengths": (".//*[@EmissionWavelength]", ".//*[@ExcitationWavelength]"),
    "plane times": (".//{*}Plane[@DeltaT]", ".//{*}Plane[@ExposureTime]"),
    "stage positions": (".//*[@PositionX]", ".//*[@PositionY]", "{*}StageLabel[@X]"),
    "positions in depth": (".//*[@PositionZ]",),
    "selections": ("{*}ROIRef",),
    "annotations": ("{*}AnnotationRef",),
}


@dataclass(frozen=True)
class Ome(TiffAnnotation, Calibrated):
    root: Element
    image: Element
    is_mirrored: bool = False

    def contents(self) -> list[str]:
        names = [n for n, paths in _CONTENTS.items() if any(map(self.image.findall, paths))]
        if "stage positions" in names and not self.is_mirrored:
            names.append("axis directions")
        return [*names, "OME metadata"]

    def after(self, change: Change) -> Self | None:
        if change.dtype.name not in OME_TYPES:
            return None
        image = deepcopy(self.image)
        pixels = pixels_of(image)
        _remove(image, "ROIRef")
        for plane in pixels.findall("{*}Plane"):
            _remove(plane, "HashSHA1")
        if change.frame is not None:
            _remove(image, "AnnotationRef")  # They may split its axes further.
            _keep_one_plane(pixels, change.frame)
        if change.depth > 1:
            _remove(image, "AnnotationRef")
            _pool_planes(pixels, change)
        if not change.keeps_channels:
            _renew_channels(pixels, change.shape.channels)
        if not change.keeps_scale or pixels.get("Type") != OME_TYPES[change.dtype.name]:
            pixels.attrib.pop("SignificantBits", None)
        _move(image, change)
        height, width, _ = change.shape
        pixels.attrib.update(SizeX=str(width), SizeY=str(height), Type=OME_TYPES[change.dtype.name])
        return type(self)(self.root, image, change.placement.is_mirrored)

    def calibration(self, header: Header) -> Calibration:
        """The first plane gives the position. It counts as carried only if no other differs."""
        pixels = pixels_of(self.image)
        planes = pixels.findall("{*}Plane")
        rulers = {axis: _ruler(pixels, axis, planes[0] if planes else pixels) for axis in "XYZT"}
        channels = [(one.get("Name"), _colour(one)) for one in pixels.findall("{*}Channel")]
        taken = {"series names", "pixel size", "axis directions"}
        if len({(plane.get("PositionX"), plane.get("PositionY")) for plane in planes}) == 1:
            taken.add("stage positions")
        step, start, _ = rulers["Z"]
        depths = (
            (_ruler(pixels, "Z", one).start, stated_number(one.get("TheZ"), 0)) for one in planes
        )
        if all(abs(found - start - step * z) <= step / 100 for found, z in depths):
            taken.add("positions in depth")
        else:  # They run backwards, or unevenly.
            rulers["Z"] = rulers["Z"]._replace(start=0)
        if samples_per_pixel(pixels) == 1:
            taken |= {"channel names", "channel colours"}
        holds = tuple(name for name in self.contents() if name in taken)
        return Calibration(rulers, channels, self.image.get("Name"), holds=holds)

    def splits_colours(self, header: Header) -> bool:
        return samples_per_pixel(pixels_of(self.image)) < header.shape.channels

    def file_description(self, headers: Sequence[Header]) -> str:
        root = deepcopy(self.root)
        root.attrib.pop("UUID", None)  # It names the input.
        at = list(root).index(root.findall("{*}Image")[0])
        _remove(root, "Image", "ROI")
        root[at:at] = images = list(_stored_images(headers))
        written = {image.get("ID") for image in images}
        for parent in root.iter():
            _remove(parent, "ROIRef")
            for reference in parent.findall("{*}ImageRef"):
                if reference.get("ID") not in written:
                    parent.remove(reference)
        # Readers look for the names without a prefix.
        namespace = root.tag.removesuffix("OME")
        for element in root.iter():
            element.tag = element.tag.removeprefix(namespace)
        if namespace:
            root.set("xmlns", namespace.strip("{}"))
        return '<?xml version="1.0" encoding="UTF-8"?>' + ElementTree.tostring(root).decode()


def pixels_of(image: Element) -> Element:
    return image.findall("{*}Pixels")[0]


def plane_counts(pixels: Element) -> dict[str, int]:
    """The axes that run from page to page, slowest first. A page may hold several channels."""
    counts = {a: int(pixels.attrib[f"Size{a}"]) for a in pixels.attrib["DimensionOrder"][:1:-1]}
    counts["C"] //= samples_per_pixel(pixels)
    return counts


def samples_per_pixel(pixels: Element) -> int:
    """The first channel's. All are read, so that damage shows before one frame is picked out."""
    counts = [int(channel.get("SamplesPerPixel", 1)) for channel in pixels.findall("{*}Channel")]
    return counts[0] if counts else 1


def _ruler(pixels: Element, axis: str, first_plane: Element) -> Ruler:
    key, usual = ("TimeIncrement", "s") if axis == "T" else (f"PhysicalSize{axis}", MICRON)
    step, unit = stated_number(pixels.get(key)), pixels.get(f"{key}Unit", usual)
    if not step > 0:
        return Ruler()
    start = stated_number(first_plane.get(f"Position{axis}"))
    if (own := first_plane.get(f"Position{axis}Unit", MICRON)) != unit:
        start *= _METRES.get(own, math.nan) / _METRES.get(unit, math.nan)
    start += step / 2 if axis in "XY" else 0
    return Ruler(step, 0 if math.isnan(start) else start, unit_named(unit))


def _colour(channel: Element) -> str | None:
    """OME gives it as RGBA in a signed integer."""
    rgba = stated_number(channel.get("Color"))
    return f"{int(rgba) >> 8 & 0xFFFFFF:06X}" if math.isfinite(rgba) else None


def _stored_images(headers: Sequence[Header]) -> Iterator[Element]:
    """Each series' element, pointing to the pages in which it is written."""
    page = 0
    for header in headers:
        planes = header.frame_count
        for annotation in header.annotations:
            if isinstance(annotation, Ome):
                image = deepcopy(annotation.image)
                pixels = pixels_of(image)
                _remove(pixels, "TiffData")
                planes = math.prod(plane_counts(pixels).values())
                where = {"IFD": str(page), "PlaneCount": str(planes)}
                pixels.insert(len(pixels.findall("{*}Channel")), _new(pixels, "TiffData", where))
                interleaved = samples_per_pixel(pixels) > 1 and not Axes.of(header).is_planar
                pixels.attrib.update(BigEndian="false", Interleaved=str(interleaved).lower())
                yield image
        page += planes + header.frame_count * header.masked


def _keep_one_plane(pixels: Element, frame: int) -> None:
    counts, samples = plane_counts(pixels), samples_per_pixel(pixels)
    place = dict(zip(counts, np.unravel_index(frame, [*counts.values()]), strict=True))
    for number, channel in enumerate(pixels.findall("{*}Channel")):
        if number != place["C"]:
            pixels.remove(channel)
    for plane in pixels.findall("{*}Plane"):
        if any(stated_number(plane.get(f"The{axis}"), 0) != index for axis, index in place.items()):
            pixels.remove(plane)
        plane.attrib.update(TheZ="0", TheC="0", TheT="0")
    pixels.attrib.update(SizeZ="1", SizeC=str(samples), SizeT="1")


def _pool_planes(pixels: Element, change: Change) -> None:
    """Each block of planes becomes one, at their mean time and position."""
    axis, blocks = change.depth_axis, dict[tuple[float, ...], list[Element]]()
    pixels.set(f"Size{axis}", str(change.slices))
    if (spacing := _SPACINGS.get(axis, "")) in pixels.attrib:
        pixels.set(spacing, str(stated_number(pixels.get(spacing)) * change.depth))
    for plane in pixels.findall("{*}Plane"):
        place = {name: stated_number(plane.get(f"The{name}"), 0) for name in "ZCT"}
        place[axis] //= change.depth
        if place[axis] < change.slices:
            plane.set(f"The{axis}", str(int(place[axis])))
            blocks.setdefault(tuple(place.values()), []).append(plane)
    _remove(pixels, "Plane")
    for first, *others in blocks.values():
        for key in first.attrib.keys() & _OF_PLANES:
            values = [stated_number(plane.get(key)) for plane in (first, *others)]
            is_alike = all(one.get(f"{key}Unit") == first.get(f"{key}Unit") for one in others)
            first.set(key, str(mean := math.fsum(values) / len(values)))
            if math.isnan(mean) or not is_alike:
                del first.attrib[key]
        pixels.append(first)


def _renew_channels(pixels: Element, samples: int) -> None:
    count, series = plane_counts(pixels)["C"], pixels.get("ID", "").removeprefix("Pixels:")
    _remove(pixels, "Channel")
    pixels[:0] = [
        _new(pixels, "Channel", {"ID": f"Channel:{series}:{n}", "SamplesPerPixel": str(samples)})
        for n in range(count)
    ]
    pixels.set("SizeC", str(count * samples))


def _move(image: Element, change: Change) -> None:
    """A position is taken for the top left corner. OME has no mirrored axes, so after a flip it
    is that of the ground which the output covers."""
    pixels, placement = pixels_of(image), change.placement
    corners = placement.to_input(0, 0), placement.to_input(change.shape.width, change.shape.height)
    sizes: dict[str, str] = {}
    for axis, line, shift in zip("XY", (placement.x, placement.y), map(min, *corners), strict=True):
        size = stated_number(pixels.attrib.pop(f"PhysicalSize{axis}", None))
        unit = pixels.attrib.pop(f"PhysicalSize{axis}Unit", MICRON)
        if shift:
            for plane in pixels.findall("{*}Plane"):
                _shift(plane, f"Position{axis}", shift * size, unit)
            for label in image.findall("{*}StageLabel"):
                _shift(label, axis, shift * size, unit)
        if not math.isnan(size):
            name = "PhysicalSize" + ({"X": "Y", "Y": "X"}[axis] if placement.transposed else axis)
            sizes |= {name: str(size * abs(line.step)), f"{name}Unit": unit}
    pixels.attrib.update(sizes)


def _shift(element: Element, key: str, distance: float, unit: str) -> None:
    """A position goes if the distance cannot be told in its unit."""
    if key in element.attrib:
        own = element.get(f"{key}Unit", MICRON)
        if own != unit:
            distance *= _METRES.get(unit, math.nan) / _METRES.get(own, math.nan)
        position = stated_number(element.attrib.pop(key)) + distance
        if not math.isnan(position):
            element.set(key, str(position))


def _new(pixels: Element, name: str, attributes: dict[str, str]) -> Element:
    return Element(pixels.tag.removesuffix("Pixels") + name, attributes)


def _remove(parent: Element, *names: str) -> None:
    parent[:] = [child for child in parent if child.tag.rpartition("}")[2] not in names]


def read_declarations(pages: Sequence[Page]) -> list[tuple[Declaration, list[Page]]]:
    """Each image with its pages. There are none if the description does not fit this file."""
    try:
        root = parse_xml(pages[0].description)
    except ElementTree.ParseError as error:
        raise corrupt("TIFF", f"its OME description is damaged ({error})") from None
    files = {uuid.text for uuid in root.iterfind(".//{*}TiffData/{*}UUID")}
    if len(files) > 1 or (files and root.get("UUID") not in (None, *files)):
        raise unsupported("TIFF whose pages lie in other files", "join them into one")
    declarations = []
    for image in root.findall("{*}Image"):
        pixels = pixels_of(image)
        if not pixels.findall("{*}TiffData"):
            continue
        own = _pages_of(pixels, pages)
        if not own or not _fits(pixels, own[0].keyframe):
            return []
        counts = {axis: count for axis, count in plane_counts(pixels).items() if count > 1}
        key = own[0].keyframe
        axes = Axes.declared((*counts.values(), *key.shape), "".join(counts) + key.axes, key)
        declarations.append((Declaration(len(own), axes, Ome(root, image)), own))
    return declarations


def _pages_of(pixels: Element, pages: Sequence[Page]) -> list[Page]:
    """In the order of its axes. There are none unless every plane has one."""
    counts, found = plane_counts(pixels), dict[int, Page]()
    for data in pixels.findall("{*}TiffData"):
        place = [int(data.get(f"First{axis}", 0)) for axis in counts]
        if not all(0 <= n < count for n, count in zip(place, counts.values(), strict=True)):
            return []
        page = int(data.get("IFD", 0))
        usual = data.get("NumPlanes", 1 if "IFD" in data.attrib else len(pages))
        some = pages[page : page + int(data.get("PlaneCount", usual))]
        found.update(enumerate(some, int(np.ravel_multi_index(place, [*counts.values()]))))
    planes = range(math.prod(counts.values()))
    return [found[n] for n in planes] if all(n in found for n in planes) else []


def _fits(pixels: Element, page: Page) -> bool:
    stated = 1, int(pixels.attrib["SizeY"]), int(pixels.attrib["SizeX"]), samples_per_pixel(pixels)
    return stated == (*page.shaped[1:4], page.samplesperpixel)
