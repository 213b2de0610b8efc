"""How large an image may be. A pixel is up to four channels, so feature maps count in full."""

from typing import NamedTuple

from poolconv.errors import PoolconvError, option
from poolconv.geometry import Shape

HELD_PIXELS = 500_000_000
STREAMED_PIXELS = 100_000_000_000
_PADDING_SHARE = 16


class Limits(NamedTuple):
    held: int  # For what must be in memory at once.
    streamed: int  # For all that passes through.

    @classmethod
    def of(cls, max_pixels: int | None) -> "Limits":
        return cls(max_pixels or HELD_PIXELS, max_pixels or STREAMED_PIXELS)

    def check_held(self, what: str, shape: Shape, frames: int = 1) -> None:
        _check(what, shape, frames, self.held)

    def check_streamed(self, what: str, shape: Shape, frames: int = 1) -> None:
        _check(what, shape, frames, self.streamed)
        self.check_held(f"a row of {what}", shape._replace(height=1))
        self.check_held(f"a column of {what}", Shape(shape.height, 1))  # A plan has a bit for each.

    def check_total(self, pixels: int) -> None:
        if pixels > self.streamed:
            raise _over_limit(f"its pages have {pixels:,} pixels", self.streamed)

    def check_padding(self, unpadded: Shape, padded: Shape, output: Shape) -> None:
        """Padding that dwarfs its image would take time and memory for nothing."""
        beside_input = max(_PADDING_SHARE * unpadded.pixels, self.held)
        useful = unpadded.pixels + output.pixels
        beside_both = max(_PADDING_SHARE * useful, self.held // _PADDING_SHARE)
        _check("its padded input", padded, 1, min(self.streamed, beside_input, beside_both))


def _check(what: str, shape: Shape, frames: int, limit: int) -> None:
    if frames * shape.pixels * -(-shape.channels // 4) > limit:
        size = f"{frames} frames of {shape}" if frames > 1 else shape
        raise _over_limit(f"{what} is {size}", limit)


def _over_limit(fact: str, limit: int) -> PoolconvError:
    return PoolconvError(
        f"{fact}, over the limit of {limit:,} pixels; raise {option('max-pixels')}"
    )
