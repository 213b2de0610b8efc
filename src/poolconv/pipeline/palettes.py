"""Whether a palette picture is its colours or its indices."""

from collections.abc import Sequence

from poolconv.formats.registry import Format, Holds
from poolconv.image.header import Header
from poolconv.options import Options
from poolconv.steps import Step


def palette_reading(source: Header, options: Options) -> str | None:
    """How the user or the file wants it read. None leaves that to the steps."""
    return options.palette or ("indices" if source.indices_are_data else None)


def keeps_palette(source: Header, steps: Sequence[Step], format: Format, options: Options) -> bool:
    """Whether the indices go through the steps, as a label mask needs."""
    palette = source.palette
    if palette is None or Holds.PALETTE not in format.holds or options.palette == "colours":
        return False
    holds_alpha = palette.shape[1] == 3 or format.name in ("png", source.format)
    holds_depth = palette.itemsize == source.dtype.itemsize == 1 or format.name == "tiff"
    holds_missing = format.name == "tiff" or not (
        source.masked or (format.name == "bmp" and (source.nodata, options.nodata) != (None, None))
    )
    as_indices = palette_reading(source, options) == "indices"
    invents_nothing = all(
        step.keeps_labels or (step.picks_a_pixel and as_indices) for step in steps
    )
    converts = options.gray or options.dtype or options.range
    return holds_alpha and holds_depth and holds_missing and invents_nothing and not converts
