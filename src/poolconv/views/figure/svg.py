"""Drawings as SVG. Text stays text, and each item's role becomes its class."""

import io
from base64 import b64encode
from typing import IO
from xml.etree.ElementTree import Element, ElementTree, SubElement

from poolconv.spelling import printable
from poolconv.views.figure.drawing import Box, Drawing, Group, Item, Polyline, Raster, Rect, Text
from poolconv.views.figure.marks import PAPER
from poolconv.views.figure.pixels import stretched

_FONTS = "Aileron, Helvetica, Arial, sans-serif"  # Text is measured in the first.


def write_svg(drawing: Drawing, stream: IO[bytes]) -> None:
    root = Element("svg", xmlns="http://www.w3.org/2000/svg")
    root.set("viewBox", f"0 0 {drawing.width} {drawing.height}")
    root.set("font-family", _FONTS)
    _add(root, Rect("paper", Box(0, 0, drawing.width, drawing.height), PAPER))
    _add(root, drawing.content)
    ElementTree(root).write(stream, "utf-8", xml_declaration=True)


def _add(parent: Element, item: Item) -> None:
    def element(tag: str, **attributes: str | float | None) -> Element:
        spelled = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{value:.6g}"
            for name, value in attributes.items()
            if value is not None
        }
        return SubElement(parent, tag, {"class": item.role} | spelled)

    match item:
        case Group():
            group = element("g")
            for part in item.items:
                _add(group, part)
        case Rect():
            element(
                "rect",
                **_placed(item.box),
                rx=item.radius or None,
                fill=item.fill or "none",
                stroke=item.stroke,
                stroke_width=item.stroke and item.width,
                stroke_dasharray=item.dash or None,
            )
        case Polyline():
            points = " ".join(f"{x:.6g},{y:.6g}" for x, y in item.points)
            element(
                "polyline", points=points, fill="none", stroke=item.stroke, stroke_width=item.width
            )
        case Text():
            element(
                "text",
                x=item.at[0],
                y=item.baseline,
                font_size=item.size,
                fill=item.fill,
                text_anchor=item.anchor,
            ).text = printable(item.text)  # XML cannot hold control characters, even escaped.
        case Raster():
            element("image", **_placed(item.box), preserveAspectRatio="none", href=_address(item))


def _placed(box: Box) -> dict[str, float]:
    return {"x": box.left, "y": box.top, "width": box.width, "height": box.height}


def _address(raster: Raster) -> str:
    """At its size on the page, since many programs blur what they enlarge."""
    size = max(round(raster.box.width), 1), max(round(raster.box.height), 1)
    stretched(raster, size).save(png := io.BytesIO(), "png", compress_level=3)
    return f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
