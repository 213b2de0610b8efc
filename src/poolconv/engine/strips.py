"""Taking one strip of an image through several stages while it is in cache."""

from bisect import bisect_left
from collections.abc import Sequence

from poolconv.engine.blocks import cut
from poolconv.engine.stages import Stage
from poolconv.engine.values import Array
from poolconv.geometry import Shape

TILE_BYTES = 2 << 20  # The largest block on a tile's way, where the windows allow.
_MARGIN_SHARE = 4  # A tile is this many times the margin that its neighbours read again.
_LEAST_WIDTH = 256
_MOST_BYTES = 8 << 20  # Large windows may grow a tile to this, to read less twice.

Tile = tuple[range, range]


class Chain:
    """Stages that run tile by tile. A tile is a strip of the output, cut shorter if it is long.

    The tiles depend on nothing but the stages, so the number of threads cannot change a result.
    """

    def __init__(self, shape: Shape, stages: Sequence[Stage], sample_bytes: int) -> None:
        self.stages = stages
        self.output = stages[-1].output if stages else shape
        self._sample_bytes = sample_bytes
        self.tile_height, self.tile_width = self._tile_size()
        self.tile_bytes = self._cost(self.tile_height, self.tile_width)

    def compute(self, image: Array, tile: Tile) -> Array:
        rows, columns = tile
        patches = []
        for stage in reversed(self.stages):
            patches.append(patch := stage.patch(rows, columns))
            rows, columns = (axis.needs(outputs) for axis, outputs in patch)
        block = image[cut(rows), cut(columns)]
        for stage, patch in zip(self.stages, reversed(patches), strict=True):
            block = stage.operation.compute(block, patch)
        return block

    def tiles(self, rows: range) -> list[Tile]:
        columns = range(self.output.width)
        return [
            (rows[top : top + self.tile_height], columns[left : left + self.tile_width])
            for top in range(0, len(rows), self.tile_height)
            for left in range(0, len(columns), self.tile_width)
        ]

    def _tile_size(self) -> tuple[int, int]:
        height, width, _ = self.output
        if self._cost(height, width) <= TILE_BYTES:
            return height, width
        rows, columns = self._least_tile()
        rows, columns = min(rows, height), min(max(columns, _LEAST_WIDTH), width)
        most = max(_MOST_BYTES, _MARGIN_SHARE * self._cost(1, 1))
        while self._cost(rows, columns) > most:
            rows, columns = -(-rows // 2), -(-columns // 2)
        fits = bisect_left(range(width), True, key=lambda n: self._cost(rows, n + 1) > TILE_BYTES)
        columns = _evened(max(columns, fits), width)
        fits = bisect_left(
            range(height), True, key=lambda n: self._cost(n + 1, columns) > TILE_BYTES
        )
        return max(rows, fits), columns

    def _least_tile(self) -> tuple[int, int]:
        """The smallest tile, on each axis, that does not mostly repeat its neighbours' work."""
        margin, jump = [0, 0], [1, 1]
        for stage in self.stages:
            for index, axis in enumerate((stage.rows, stage.columns)):
                if axis.output > 1:
                    margin[index] += max(axis.span - axis.stride, 0) * jump[index]
                jump[index] *= axis.stride
            if stage.mirror.transpose:
                margin, jump = [max(margin[1], 64), margin[0]], jump[::-1]
        rows, columns = (-(-_MARGIN_SHARE * m // j) for m, j in zip(margin, jump, strict=True))
        return max(rows, 1), max(columns, 1)

    def _cost(self, rows: int, columns: int) -> int:
        """The bytes of the largest block behind a tile of this size."""
        largest = rows * columns * self.output.channels * self._sample_bytes
        for stage in reversed(self.stages):
            if stage.mirror.transpose:
                rows, columns = columns, rows
            rows, columns = (
                len(stage.rows.reach(range(rows))),
                len(stage.columns.reach(range(columns))),
            )
            largest = max(largest, rows * columns * stage.input.channels * stage.operation.weight)
            rows, columns = min(rows, stage.input.height), min(columns, stage.input.width)
        return largest


def _evened(part: int, whole: int) -> int:
    """About `part`, such that the last piece of `whole` is no sliver."""
    return -(-whole // max(round(whole / part), 1))
