"""Some blocks in memory, standing in for the image that they were cut from."""

from collections.abc import Iterator, Sequence

import numpy as np

from poolconv.image.arrays import Array, cut
from poolconv.image.header import Header
from poolconv.image.image import Frame, Image, WholeFrame


class Excerpt(Image):
    """It has one block of each frame, all with the same top left corner. Only regions within those
    can be asked for."""

    def __init__(self, header: Header, blocks: Sequence[Array], corner: tuple[int, int]) -> None:
        self.header, self._blocks, self._corner = header, blocks, corner

    def frames(self, threads: int) -> Iterator[Frame]:
        assert self._blocks[0].shape == self.header.shape
        return map(WholeFrame.of, self._blocks)

    def region(self, rows: range, columns: range, threads: int = 1) -> Array:
        return self._blocks[0][cut(rows, self._corner[0]), cut(columns, self._corner[1])]

    def frame(self, number: int) -> Image:
        header = self.header._replace(frames=1, stack=None)
        return Excerpt(header, [self._blocks[number]], self._corner)

    def part(self, box: Sequence[range], rows: range | None = None) -> Image:
        numbers = np.arange(len(self._blocks)).reshape(self.header.frame_axes.shape)
        numbers = numbers[tuple(map(cut, box))]
        blocks = [self._blocks[number] for number in numbers.ravel().tolist()]
        return Excerpt(self.header.with_lengths(numbers.shape), blocks, self._corner)
