"""Cutting the levels of a pyramid into tiles, as their bands come."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from poolconv.geometry import Shape
from poolconv.image.arrays import Array, stack_rows
from poolconv.image.image import Piece


class StoredTile(NamedTuple):
    """One tile of a TIFF, or chunk of a Zarr. At the bottom and the right it may be smaller."""

    level: int
    place: tuple[int, ...]
    top: int
    left: int
    parts: list[Array]  # From the top down.

    def block(self) -> Array:
        """Join its parts, which is best done by the thread that encodes them."""
        return stack_rows(self.parts)


class Tiling:
    """Cuts bands, which may come in any order, into tiles. Rows wait until their tile is full."""

    def __init__(self, shapes: Sequence[Shape], height: int, width: int) -> None:
        self._shapes, self._height, self._width = shapes, height, width
        self._waiting: dict[tuple[int, tuple[int, ...], int], dict[int, Array]] = {}

    def tiles(self, pieces: Iterable[Piece]) -> Iterator[StoredTile]:
        for level, place, start, band in pieces:
            height, width, _ = self._shapes[level]
            for top in range(start - start % self._height, start + len(band), self._height):
                first, stop = max(top, start), min(top + self._height, height)
                bands = self._waiting.setdefault((level, place, top), {})
                bands[first] = band[first - start : stop - start]
                if sum(map(len, bands.values())) < stop - top:
                    continue
                ordered = [bands[row] for row in sorted(self._waiting.pop((level, place, top)))]
                for left in range(0, width, self._width):
                    parts = [one[:, left : left + self._width] for one in ordered]
                    yield StoredTile(level, place, top, left, parts)

    @property
    def leftovers(self) -> list[Piece]:
        """The rows of the tiles that are not yet complete."""
        return [
            (level, place, top, band)
            for (level, place, _), bands in self._waiting.items()
            for top, band in bands.items()
        ]
