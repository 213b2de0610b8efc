"""Taking one tile of an image through several stages while it is in cache."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from poolconv.engine.values import Values
from poolconv.engine.windows import Operation, Patch
from poolconv.geometry import Axis, Mirror, Shape
from poolconv.image.arrays import Array, cut, split

TILE_BYTES = 4 << 20  # The largest block on a tile's way, where the windows allow.
_MARGIN_SHARE = 4  # A tile is this many times the margin that its neighbours read again.
_LEAST_WIDTH = 256  # Shorter rows leave NumPy's inner loops idle.
_TRANSPOSED_MARGIN = 64  # Likewise for rows that will be columns.
_MOST_BYTES = 8 << 20  # Large windows may grow a tile to this, to read less twice.

Tile = tuple[range, range]


class Stage(NamedTuple):
    """An operation, and where its windows fall."""

    operation: Operation
    channels: int  # Of its input.
    rows: Axis
    columns: Axis
    mirror: Mirror = Mirror()

    @classmethod
    def pointwise(cls, operation: Operation, shape: Shape, mirror: Mirror = Mirror()) -> "Stage":
        return cls(operation, shape.channels, Axis(shape.height), Axis(shape.width), mirror)

    @property
    def input(self) -> Shape:
        return Shape(self.rows.length, self.columns.length, self.channels)

    @property
    def output(self) -> Shape:
        channels = self.operation.values.channels
        return self.mirror.turn(Shape(self.rows.output, self.columns.output, channels))

    def patch(self, rows: range, columns: range) -> Patch:
        return Patch.behind(self.rows, self.columns, self.mirror, rows, columns)


class Chain:
    """Stages that run tile by tile. A tile is some rows of the output, cut shorter if it is wide.

    The tiles depend on nothing but the stages, so neither the input's format nor the number of
    threads can change a result.
    """

    def __init__(self, shape: Shape, values: Values, stages: Sequence[Stage]) -> None:
        self.input, self.stages = shape, stages
        self.input_row_bytes = shape.width * shape.channels * values.dtype.itemsize
        self.output = stages[-1].output if stages else shape
        self.values = stages[-1].operation.values if stages else values
        self._trace = lru_cache(maxsize=256)(self._patches)  # Every frame has the same tiles.
        self.tile_height, self.tile_width = self._tile_size()

    def compute(self, block: Array, top: int, tile: Tile) -> Array:
        """One tile of the output, from a block of whole input rows that begins at row `top`."""
        patches, (rows, columns) = self._trace(tile)
        block = block[cut(rows, top), cut(columns)]
        for stage, patch in zip(self.stages, patches, strict=True):
            block = stage.operation.compute(block, patch)
        return block

    def needs(self, rows: range) -> range:
        """The input rows behind these rows of the output."""
        return self._trace((rows, range(self.output.width)))[1][0]

    def tiles(self, rows: range) -> list[Tile]:
        across = split(range(self.output.width), self.tile_width)
        return [(down, columns) for down in split(rows, self.tile_height) for columns in across]

    def _patches(self, tile: Tile) -> tuple[list[Patch], Tile]:
        """Each stage's windows for a tile, and the input behind the first's."""
        patches = []
        for stage in reversed(self.stages):
            patches.append(patch := stage.patch(*tile))
            tile = patch.needs
        return patches[::-1], tile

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
                margin, jump = [max(margin[1], _TRANSPOSED_MARGIN), margin[0]], jump[::-1]
        rows, columns = (-(-_MARGIN_SHARE * m // j) for m, j in zip(margin, jump, strict=True))
        return max(rows, 1), max(columns, 1)

    def _cost(self, rows: int, columns: int) -> int:
        """The bytes of the largest block behind a tile of this size."""
        largest = rows * columns * self.output.channels * self.values.dtype.itemsize
        for stage in reversed(self.stages):
            if stage.mirror.transpose:
                rows, columns = columns, rows
            rows, columns = (
                len(stage.rows.reach(range(rows))),
                len(stage.columns.reach(range(columns))),
            )
            largest = max(largest, rows * columns * stage.channels * stage.operation.work_bytes)
            rows, columns = min(rows, stage.rows.length), min(columns, stage.columns.length)
        return largest


def _evened(part: int, whole: int) -> int:
    """About `part`, such that the last piece of `whole` is no sliver."""
    return -(-whole // max(round(whole / part), 1))
