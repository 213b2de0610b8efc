"""Where a stack's samples lie in space and time, and what its channels are called."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from poolconv.errors import PoolconvError
from poolconv.image.annotations import Annotation, Change
from poolconv.image.header import Header, Stack

OME_TYPES = {f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32)}
OME_TYPES |= {"float32": "float", "float64": "double"}
MICRON, ANGSTROM = "\N{MICRO SIGN}m", "\N{LATIN CAPITAL LETTER A WITH RING ABOVE}"
# OME-Zarr's units, each with OME's symbol and then ImageJ's other spellings.
UNITS = {
    "angstrom": (ANGSTROM, "\\u00C5"),
    "picometer": ("pm",),
    "nanometer": ("nm",),
    "micrometer": (MICRON, "um", "micron", "microns", "\\u00B5m", "\N{GREEK SMALL LETTER MU}m"),
    "millimeter": ("mm",),
    "centimeter": ("cm",),
    "meter": ("m",),
    "kilometer": ("km",),
    "inch": ("in",),
    "nanosecond": ("ns",),
    "microsecond": ("\N{MICRO SIGN}s", "us"),
    "millisecond": ("ms", "msec"),
    "second": ("s", "sec"),
    "minute": ("min",),
    "hour": ("h", "hr"),
    "day": ("d",),
}


class Ruler(NamedTuple):
    """Along one axis: the step from sample to sample, and the centre of the first."""

    step: float = 1
    start: float = 0
    unit: str | None = None

    def moved(self, factor: float, first: float) -> Ruler:
        """Return it with steps that many times as long, from the sample of that number on."""
        return Ruler(self.step * factor, self.start + self.step * first, self.unit)


class Calibrated(Annotation):
    """An annotation that can tell its calibration."""

    @abstractmethod
    def calibration(self, header: Header) -> Calibration: ...


@dataclass(frozen=True)
class Calibration(Calibrated):
    """What a stack's axes measure, in no format's dialect. OME-Zarr holds just this, and it is how
    one dialect becomes another."""

    needs = "calibration"

    rulers: Mapping[str, Ruler] = field(default_factory=dict)  # By X, Y, Z and T.
    channels: Sequence[tuple[str | None, str | None]] = ()  # Names, and colours as RRGGBB.
    name: str | None = None
    values: Mapping[str, object] = field(default_factory=dict)  # CF's scale, offset and units.
    holds: tuple[str, ...] = ()  # Its `contents`, in the words of the dialect that it came from.

    @staticmethod
    def of(header: Header) -> Calibration:
        found = (one for one in header.annotations if isinstance(one, Calibrated))
        return next(found, Calibration()).calibration(header)

    def calibration(self, header: Header) -> Calibration:
        return self

    def contents(self) -> list[str]:
        return list(self.holds)

    def after(self, change: Change) -> Self | None:
        """Steps stay positive. So a mirrored axis starts where it covers the same ground."""
        if "tags" in change.holds and change.dtype.name not in OME_TYPES:
            return None
        rulers, placement, (height, width, _) = dict(self.rulers), change.placement, change.shape
        ends = placement.to_input(0.5, 0.5), placement.to_input(width - 0.5, height - 0.5)
        names = "YX" if placement.transposed else "XY"
        lines, centres = (placement.x, placement.y), map(min, *ends)
        for old, new, line, centre in zip("XY", names, lines, centres, strict=True):
            rulers[new] = self.rulers.get(old, Ruler()).moved(abs(line.step), centre - 0.5)
        if change.depth > 1:
            axis = change.depth_axis if change.depth_axis in "ZT" else "Z"
            rulers[axis] = rulers.get(axis, Ruler()).moved(change.depth, (change.depth - 1) / 2)
        lost = ["axis directions"] * placement.is_mirrored
        lost += [] if change.keeps_channels else ["channel names", "channel colours"]
        values = self.values if change.keeps_scale and "tags" not in change.holds else {}
        lost += [] if values else ["scale, offset and units"]
        channels = self.channels if change.keeps_channels else ()
        holds = tuple(name for name in self.holds if name not in lost)
        return replace(self, rulers=rulers, channels=channels, values=values, holds=holds)


def unit_named(text: object) -> str | None:
    return next((name for name, others in UNITS.items() if text in (name, *others)), None)


def with_ome_axes(header: Header, *, keeps_short: bool = False) -> Header:
    """Name each axis of frames Z, C or T. Those of length 1 go, unless it `keeps_short` ones."""
    stack = header.frame_axes
    axes = zip(stack.axes, stack.shape, strict=True)
    kept = [(name, n) for name, n in axes if n > 1 or (keeps_short and name in "ZCT")]
    names, spare = "", [name for name in "ZTC" if name not in dict(kept)]
    for name, length in reversed(kept):
        if name not in "ZCT" or name in names:
            if not spare:
                raise PoolconvError(f"OME cannot hold the axes {stack.axes}; write a plain TIFF")
            name = spare.pop(0)
            header = header.noting(f"an axis of {length} frames was written as OME's {name}")
        names = name + names
    return header._replace(stack=Stack(tuple(n for _, n in kept), names, "*" * len(names) + "YX"))
