"""Some blocks in memory, standing in for the image that they were cut from."""

from collections.abc import Iterator, Sequence

from poolconv.image.arrays import Array, cut
from poolconv.image.header import Header
from poolconv.image.image import Frame, Image, WholeFrame


class Cutout(Image):
    """It has one block of each frame, all with the same top left corner. Only regions within those
    can be asked for."""

    def __init__(self, header: Header, blocks: Sequence[Array], corner: tuple[int, int]) -> None:
        self.header, self._blocks, self._corner = header, blocks, corner

    def frames(self, threads: int) -> Iterator[Frame]:
        assert self._blocks[0].shape == self.header.shape
        return map(WholeFrame.of, self._blocks)

    def regions(self, rows: range, columns: range, threads: int = 1) -> Sequence[Array]:
        top, left = self._corner
        return [block[cut(rows, top), cut(columns, left)] for block in self._blocks]
