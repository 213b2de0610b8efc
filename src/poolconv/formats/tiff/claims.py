"""What a page's description says of the stack that begins there."""

from typing import NamedTuple

from poolconv.formats.tiff.axes import Axes
from poolconv.formats.tiff.tags import TiffAnnotation


class Claim(NamedTuple):
    """The default is that of a description that does not fit its own page."""

    pages: int = 0
    axes: Axes | None = None
    annotation: TiffAnnotation | None = None
    stands_alone: bool = False  # Even as one page, it is no frame among those around it.


def leading_axes(shape: tuple[int, ...], names: str, page_shape: tuple[int, ...]) -> Axes:
    """Axes that run from page to page, and leave each page to its own tags."""
    planes, depth, height, width, samples = page_shape
    if depth > 1:
        shape, names = (*shape, depth), names + "Z"
    lengths = (*shape, height, width, planes * samples)
    if planes * samples == 1:
        return Axes(lengths[:-1], names + "YX", "*" * len(names) + "YX")
    return Axes(lengths, names + "YXS", "*" * len(names) + "YXS")
