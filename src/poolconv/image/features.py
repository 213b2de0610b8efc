"""What a format may be able to hold."""

from typing import Literal, TypeAlias

Feature: TypeAlias = Literal[
    "grey",  # One channel as such, and not as RGB.
    "grey with alpha",
    "alpha",
    "icc",
    "colour chunks",  # PNG's other ways to describe colour.
    "dpi",
    "aspect",  # A resolution with no unit, which gives only the shape of the pixels.
    "palette",
    "palette alpha",  # Any alpha for each of its colours.
    "transparent index",
    "16-bit palette",
    "maxval",
    "frames",  # Frames that had no timing.
    "animation",  # Frames with their timing.
    "several images",  # Frames of different sizes or kinds.
    "end to end",  # In a pipe, one picture may follow another.
    "nodata",
    "mask",
    "place",  # Where it lies on the ground.
    "tags",  # All that TIFF's tags and descriptions say.
    "calibration",  # The step, start and unit of each axis, and the names of channels.
    "levels in depth",  # A pyramid whose levels have fewer slices.
    "store",  # It is a folder, whose chunks many processes can write.
    "numbers",  # Values as such, with no idea of black and white.
    "text",
    "dump",  # Samples alone, with no size or type.
    "digits",  # It can be shown in a terminal, though it is no grid.
]
