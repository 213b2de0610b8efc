"""What a map's side files and GDAL's metadata add to its samples, in GDAL's order of precedence:
an `.aux.xml` file, then the picture's own tags, then a world file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import Element, ParseError

import numpy as np

from poolconv.errors import ReadError, context
from poolconv.formats.masks import ImageWithMasks
from poolconv.formats.side_files import SideFiles
from poolconv.formats.tiff.gdal import NODATA_VALUES, GdalMetadata, new_item
from poolconv.formats.tiff.geo import Georeference
from poolconv.formats.tiff.tags import Uncarried, parse_xml
from poolconv.image.annotations import Annotation, Metadata
from poolconv.image.arrays import UINT8, Array
from poolconv.image.header import Header, opaque_in_maps
from poolconv.image.image import Image
from poolconv.image.nodata import equals_nodata, parse_nodata, with_nodata
from poolconv.options import Options

_Kind = TypeVar("_Kind", Georeference, GdalMetadata)

# The elements of an `.aux.xml` file: those that GeoTIFF's items can hold, and the others.
_ROLES = {
    "Description": "description",
    "Offset": "offset",
    "Scale": "scale",
    "UnitType": "unittype",
}
_READ = {"SRS", "GeoTransform", "GCPList", "Metadata", "PAMRasterBand", *_ROLES}
_READ |= {"NoDataValue", "ColorInterp", "ColorTable"}
_UNCARRIED = {
    "Histograms": "statistics",
    "CategoryNames": "class names",
    "GDALRasterAttributeTable": "an attribute table",
}


def as_map(image: Image, side_files: SideFiles, mask: Image | None, options: Options) -> Image:
    """Give an image all that lends a map's samples their meaning. `mask` is its `.msk` file."""
    header, band_nodata = image.header._replace(is_map=True), None
    if header.metadata is None:
        header = header._replace(metadata=Metadata((), header.shape, header.upright))
    header = _with_height_scale(header)
    if side_files.overviews:
        header = _annotated(header, Uncarried(("overviews",)))
    if side_files.world and not _is_placed(header):
        with _reading(side_files.world) as data:
            header = _annotated(header, _found(header, Georeference).with_transform(_world(data)))
    if side_files.projection:
        with _reading(side_files.projection) as data:
            wkt = data.decode("utf-8-sig", "replace")
            header = _annotated(header, _found(header, Georeference).with_wkt(wkt))
    if side_files.auxiliary:
        with _reading(side_files.auxiliary) as data:
            header, band_nodata = _with_auxiliary(header, parse_xml(data))
    if header.alpha:
        header = header._replace(map_opaque=header.map_opaque or opaque_in_maps(header.dtype))
    image = image.map(header)
    if mask:
        if header.frames != 1 or mask.header.shape not in (header.shape, (*header.shape[:2], 1)):
            raise ReadError(f"{side_files.mask} does not fit it; move that file away, or renew it")
        image = ImageWithMasks(image, [mask])
    if options.nodata is not None:  # It replaces the file's own values.
        return image
    pixel = (_found(header, GdalMetadata).value(NODATA_VALUES) or "").split()
    if len(pixel) == header.shape.channels:
        return _hiding(image, [parse_nodata(text, header.dtype) for text in pixel], together=True)
    return _hiding(image, band_nodata, together=False) if band_nodata else image


@contextmanager
def _reading(path: str) -> Iterator[bytes]:
    with context(path, ReadError):
        try:
            yield Path(path).read_bytes()
        except ReadError:
            raise
        except (ParseError, ValueError, LookupError):
            raise ReadError("this side file is damaged; mend it, or move it away") from None


def _found(header: Header, kind: type[_Kind]) -> _Kind:
    """The header's annotation of that kind, or an empty one."""
    return next((one for one in header.annotations if isinstance(one, kind)), kind())


def _annotated(header: Header, new: Annotation) -> Header:
    assert header.metadata is not None
    kinds = () if isinstance(new, Uncarried) else type(new)
    others = (one for one in header.metadata.annotations if not isinstance(one, kinds))
    return header._replace(metadata=header.metadata._replace(annotations=(*others, new)))


def _is_placed(header: Header) -> bool:
    return "georeferencing" in _found(header, Georeference).contents()


def _with_height_scale(header: Header) -> Header:
    """A scale and offset in the matrix, as items too: GDAL ignores those of a flipped matrix."""
    scale, own = _found(header, Georeference).height_scale, _found(header, GdalMetadata)
    if scale is None or header.shape.channels > 1:
        return header
    items = (
        new_item(role.upper(), repr(value), sample="0", role=role)
        for role, value in zip(("scale", "offset"), scale, strict=True)
    )
    return _annotated(header, GdalMetadata().updated([*items, *own.items]))


def _world(data: bytes) -> list[float]:
    """A world file gives the steps first, and then the centre of the first pixel."""
    words = data.decode("utf-8-sig").replace(",", ".").split()
    x_across, y_across, x_down, y_down, x, y = map(float, words[:6])
    left, top = x - (x_across + x_down) / 2, y - (y_across + y_down) / 2
    return [left, x_across, x_down, top, y_across, y_down]


def _with_auxiliary(header: Header, root: Element) -> tuple[Header, list[float | None] | None]:
    """Also each band's no-data value, if they are not all the same."""
    bands = {int(band.attrib["band"]) - 1: band for band in root.iterfind("PAMRasterBand")}
    bands = {number: band for number, band in bands.items() if 0 <= number < header.shape.channels}
    header = _annotated(header, _placed_by(root, _found(header, Georeference)))
    header = _annotated(header, _found(header, GdalMetadata).updated(_items(root, bands)))
    unread = {child.tag for parent in (root, *bands.values()) for child in parent} - _READ
    names = {_UNCARRIED.get(tag, "other entries of its .aux.xml file") for tag in unread}
    if root.findall(".//GeodataXform/SourceGCPs"):
        names.add("ArcGIS's control points")
    elif any(lists.get("format") for lists in root.iter("Metadata")):
        names.add("other entries of its .aux.xml file")
    header = _annotated(header, Uncarried(tuple(sorted(names))))
    last = bands.get(header.shape.channels - 1, Element(""))
    if (role := last.findtext("ColorInterp")) and header.shape.channels > 1:
        header = header._replace(alpha=role.strip().lower() == "alpha")
    if header.shape.channels == 1 and header.dtype.kind == "u" and last.findall("ColorTable/Entry"):
        header = _with_colour_table(header, last.findall("ColorTable/Entry"))
    texts = [
        bands.get(n, Element("")).findtext("NoDataValue") for n in range(header.shape.channels)
    ]
    if len(set(texts[: header.colours])) == 1:
        return header if texts[0] is None else with_nodata(header, texts[0]), None
    values = [header.nodata if text is None else parse_nodata(text, header.dtype) for text in texts]
    return header._replace(nodata=None), values


def _placed_by(root: Element, place: Georeference) -> Georeference:
    if text := root.findtext("GeoTransform"):
        place = place.with_transform([float(word) for word in text.split(",")])
    elif points := root.findall("GCPList/GCP"):
        names = "Pixel", "Line", "", "X", "Y", "Z"
        place = place.with_points([[float(one.get(name, 0)) for name in names] for one in points])
    systems = [root.findtext("SRS"), *(one.get("Projection") for one in root.iterfind("GCPList"))]
    systems.append(root.findtext(".//GeodataXform/SpatialReference/WKT"))  # As ArcGIS has it.
    wkt = next(filter(None, systems), None)
    return place.with_wkt(wkt) if wkt else place


def _items(root: Element, bands: dict[int, Element]) -> Iterator[Element]:
    """Its metadata, as GeoTIFF's items."""
    for parent, band in (root, {}), *((b, {"sample": str(n)}) for n, b in bands.items()):
        for group in parent.iterfind("Metadata"):
            domain = {"domain": name} if (name := group.get("domain")) else {}
            for entry in group.iterfind("MDI"):
                if (key := entry.attrib["key"]) != "AREA_OR_POINT":  # That goes with the place.
                    yield new_item(key, entry.text, **band, **domain)
        for tag, role in _ROLES.items():
            if band and (text := parent.findtext(tag)):
                yield new_item(role.upper(), text, **band, role=role)


def _with_colour_table(header: Header, entries: Sequence[Element]) -> Header:
    if header.dtype.itemsize > 2:
        return _annotated(header, Uncarried(("colour table",)))
    colours = [[int(entry.attrib[f"c{n}"]) % 256 for n in (1, 2, 3)] for entry in entries]
    palette = np.zeros((1 << 8 * header.dtype.itemsize, 3), UINT8)
    palette[: len(colours)] = colours[: len(palette)]
    is_data = header.palette is None or header.indices_are_data
    return header._replace(palette=palette, indices_are_data=is_data)


def _hiding(image: Image, values: Sequence[float | None], *, together: bool) -> Image:
    """Each band has a no-data value of its own. `together`, they count only where all match."""

    def hide(band: Array) -> Array:
        samples, hidden = np.asarray(band), np.zeros(band.shape, bool)
        for number, value in enumerate(values):
            if value is not None:
                hidden[:, :, number] = equals_nodata(samples[:, :, number], value)
        if together:
            hidden[...] = hidden.all(axis=2, keepdims=True)
        return np.ma.MaskedArray(samples, hidden | np.ma.getmask(band))

    by_channel = image.header.masks_channels or not together
    header = image.header._replace(nodata=None, masked=True, masks_channels=by_channel)
    return image.map(header, hide)
