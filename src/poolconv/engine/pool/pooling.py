"""What a pooling method is told."""

from typing import NamedTuple


class Pooling(NamedTuple):
    method: str
    area: int  # The places in a window.
    is_full: bool  # Whether every place holds a pixel, on an image of any size.
    count_padding: bool
    omit_nan: bool
