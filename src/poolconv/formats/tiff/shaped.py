"""tifffile's own description of a stack: its shape, and perhaps its axes, in JSON."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from tifffile import PHOTOMETRIC

from poolconv.formats.tiff.axes import Axes, Declaration, leading_axes
from poolconv.formats.tiff.fields import calibration_in, respaced
from poolconv.formats.tiff.tags import Page, TiffAnnotation
from poolconv.image.annotations import Change
from poolconv.image.calibration import Calibrated, Calibration
from poolconv.image.header import Header

# Its keys are free, so only these are known to stay true.
_KEPT = ("name", "unit", "zunit", "tunit", "spacing", "z_spacing", "finterval", "fps")


@dataclass(frozen=True)
class Shaped(TiffAnnotation, Calibrated):
    fields: Mapping[str, Any]

    def contents(self) -> list[str]:
        kept = [f"the description's {key}" for key in self.fields if key in _KEPT]
        return (
            kept if len(kept) == len(self.fields) else [*kept, "other entries of the description"]
        )

    def after(self, change: Change) -> Self:
        kept = {key: value for key, value in self.fields.items() if key in _KEPT}
        return type(self)(respaced(kept, change))

    def calibration(self, header: Header) -> Calibration:
        return calibration_in(self.fields, header, self.contents())

    def description(self, header: Header) -> str:
        return describe(header, self.fields)


def describe(header: Header, fields: Mapping[str, Any]) -> str:
    axes = Axes.of(header)
    names = {"axes": axes.names} if header.stack else {}
    return json.dumps({"shape": axes.shape, **names, **fields})


def read_declaration(page: Page) -> Declaration:
    text = page.shaped_description
    if text.startswith("shape="):  # As old versions wrote it.
        text = json.dumps({"shape": text.removeprefix("shape=").strip("(,)").split(",")})
    try:
        fields = json.loads(text)
        shape = tuple(map(int, fields.pop("shape")))
    except (ValueError, TypeError, KeyError):
        return Declaration()
    names = str(fields.pop("axes", "")).upper()
    fields.pop("truncated", None)
    declaration = declaration_of(shape, names, page)
    return declaration._replace(
        annotation=Shaped(fields) if fields else None,
        stands_alone=declaration.stands_alone or "name" in fields,
    )


def declaration_of(shape: tuple[int, ...], names: str, page: Page) -> Declaration:
    """For pages like this one, which hold an array of that shape in their order."""
    own = _squeezed(page.shape)
    outer = len(_squeezed(shape)) - len(own)
    if min(shape, default=0) < 1 or outer < 0 or _squeezed(shape)[outer:] != own:
        return Declaration()
    count = math.prod(shape) // page.size
    if len(names) == len(shape) and names.count("Y") == names.count("X") == 1:
        return Declaration(
            count, Axes.declared(shape, names, page), stands_alone=names != page.axes
        )
    leading = shape[: -len(page.shape)]
    if math.prod(leading) != count:
        leading = _squeezed(shape)[:outer]
    return Declaration(count, leading_axes(leading, "Q" * len(leading), page.shaped))


def may_be_slices(page: Page) -> bool:
    """Given three or four slices and no axes, tifffile tags them as the planes of one RGB page."""
    is_unnamed = page.shaped_description and '"axes"' not in page.shaped_description
    return bool(is_unnamed and page.photometric == PHOTOMETRIC.RGB and page.shaped[0] > 1)


def as_slices(axes: Axes, layout: str, page: Page) -> Axes:
    """The axes of such a page's stack, with its planes as the slices that the layout says."""
    shape = (*axes.stack.shape, page.shaped[0], page.imagelength, page.imagewidth)
    names = layout[:-2].upper()[-len(shape) + 2 :].rjust(len(shape) - 2, "Q") + "YX"
    return Axes(shape, names, "*" * (len(shape) - 2) + "YX")


def _squeezed(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)
