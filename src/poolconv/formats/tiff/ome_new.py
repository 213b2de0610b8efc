"""An OME description for a stack that came without one."""

from itertools import product
from xml.etree.ElementTree import Element, SubElement

from poolconv.errors import PoolconvError
from poolconv.formats.tiff.ome import Ome
from poolconv.image.annotations import Metadata
from poolconv.image.calibration import OME_TYPES, UNITS, Calibrated, Calibration, with_ome_axes
from poolconv.image.header import Header

_OME = "{http://www.openmicroscopy.org/Schemas/OME/2016-06}"
_NO_UNIT = "reference frame"  # Without one, OME would take micrometres.


def as_ome(header: Header, number: int = 0) -> Header:
    """Return the header with an OME description in place of any other. `number` is its series'."""
    metadata = header.metadata or Metadata((), header.shape)
    if any(isinstance(one, Ome) for one in metadata.annotations):
        return header
    if header.dtype.name not in OME_TYPES:
        raise PoolconvError(
            f"OME-TIFF cannot hold {header.dtype}; use --dtype float64, or write a plain TIFF"
        )
    old = next((one for one in metadata.annotations if isinstance(one, Calibrated)), None)
    calibration = Calibration.of(header)
    if lost := [name for name in (old.contents() if old else []) if name not in calibration.holds]:
        header = header.noting(f"not carried to OME: {', '.join(lost)}")
    header = with_ome_axes(header)
    root = Element(f"{_OME}OME", Creator="poolconv")
    root.append(image := _image(header, calibration, number))
    others = (one for one in metadata.annotations if one is not old)
    return header._replace(metadata=metadata._replace(annotations=(*others, Ome(root, image))))


def _image(header: Header, calibration: Calibration, number: int) -> Element:
    assert header.stack is not None
    (height, width, samples), axes = header.shape, header.stack.axes
    counts = dict.fromkeys("ZCT", 1) | dict(zip(axes, header.stack.shape, strict=True))
    if not (header.rgb or header.masked or "C" in axes):  # Then each channel gets its own page.
        axes, counts["C"], samples = axes + "C", samples, 1
    sizes = counts | {"X": width, "Y": height, "C": counts["C"] * samples}
    image = Element(f"{_OME}Image", ID=f"Image:{number}")
    if calibration.name:
        image.set("Name", calibration.name)
    pixels = SubElement(
        image,
        f"{_OME}Pixels",
        {f"Size{axis}": str(size) for axis, size in sizes.items()},
        ID=f"Pixels:{number}",
        DimensionOrder="XY" + "".join(dict.fromkeys(axes[::-1] + "ZCT")),
        Type=OME_TYPES[header.dtype.name],
    )
    named = calibration.channels if len(calibration.channels) == counts["C"] else ()
    for index, (name, colour) in enumerate(named or [(None, None)] * counts["C"]):
        channel = SubElement(pixels, f"{_OME}Channel", ID=f"Channel:{number}:{index}")
        channel.set("SamplesPerPixel", str(samples))
        if name:
            channel.set("Name", name)
        if colour:
            channel.set("Color", str(int.from_bytes(bytes.fromhex(colour + "FF"), signed=True)))
    _place(pixels, calibration, counts)
    return image


def _place(pixels: Element, calibration: Calibration, counts: dict[str, int]) -> None:
    """Give the steps in space and time, and any positions. In X and Y, those are of the corner."""
    rulers = {
        axis: (step, start, UNITS[unit][0] if unit in UNITS else _NO_UNIT)
        for axis, (step, start, unit) in calibration.rulers.items()
        if unit in UNITS or (axis != "T" and (step, start) != (1, 0) and calibration.holds)
    }
    for axis, (step, _, unit) in rulers.items():
        name = "TimeIncrement" if axis == "T" else f"PhysicalSize{axis}"
        pixels.attrib.update({name: str(step), f"{name}Unit": unit})
    if "origin" not in calibration.holds:
        return
    for z, c, t in product(*(range(counts[axis]) for axis in "ZCT")):
        plane = SubElement(pixels, f"{_OME}Plane", TheZ=str(z), TheC=str(c), TheT=str(t))
        for axis, (step, start, unit) in rulers.items():
            name = "DeltaT" if axis == "T" else f"Position{axis}"
            position = start + step * {"Z": z, "T": t}.get(axis, -0.5)
            plane.attrib.update({name: str(position), f"{name}Unit": unit})
