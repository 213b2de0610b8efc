"""Which pages an OME description gives to each of its images."""

import math
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from poolconv.formats.reader import corrupt, unsupported
from poolconv.formats.tiff.axes import Axes
from poolconv.formats.tiff.claims import Claim
from poolconv.formats.tiff.ome import Ome, pixels_of, plane_counts, samples_per_pixel
from poolconv.formats.tiff.tags import Page
from poolconv.formats.xml import parse_xml


def read_claims(pages: Sequence[Page]) -> list[tuple[Claim, list[Page]]]:
    """Each image with its pages. There are none if the description does not fit this file."""
    try:
        root = parse_xml(pages[0].description)
    except ElementTree.ParseError as error:
        raise corrupt("TIFF", f"its OME description is damaged ({error})") from None
    files = {uuid.text for uuid in root.iterfind(".//{*}TiffData/{*}UUID")}
    if len(files) > 1 or (files and root.get("UUID") not in (None, *files)):
        raise unsupported("TIFF whose pages lie in other files", "join them into one")
    claims = []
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
        claims.append((Claim(len(own), axes, Ome(root, image)), own))
    return claims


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
