"""Fusing stages into chains, which take one tile through all of them while it is in cache."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate
from typing import NamedTuple

from poolconv.engine.operation import Operation
from poolconv.engine.validity import propagating
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.geometry import Axis, Mirror, Shape
from poolconv.image.arrays import Array, cut, interleave_rows, overlap, split
from poolconv.runtime.process import cached_property

TILE_BYTES = 4 << 20  # The largest block on a tile's way, where the windows allow.
_MARGIN_SHARE = 4  # A tile is this many times the margin that its neighbours read again.
_LEAST_WIDTH = 256  # Shorter rows leave NumPy's inner loops idle.
_TRANSPOSED_MARGIN = 64  # Likewise for rows that will be columns.
_MOST_BYTES = 8 << 20  # Large windows may grow a tile to this, to read less twice.
_LARGE_WINDOW_BYTES = 16 << 20

Tile = tuple[range, range]


class Stage(NamedTuple):
    """An operation, and where its windows fall."""

    operation: Operation
    channels: int  # Of its input.
    rows: Axis
    columns: Axis
    mirror: Mirror = Mirror()
    depth: int = 1  # The slices that each window spans. Only a chain's first stage has several.

    @classmethod
    def of(
        cls,
        operation: Operation,
        channels: int,
        rows: Axis,
        columns: Axis,
        mirror: Mirror = Mirror(),
        depth: int = 1,
    ) -> "Stage":
        """Make a stage, whose operation carries the masks of missing samples if there are any."""
        return cls(propagating(operation, mirror), channels, rows, columns, mirror, depth)

    @classmethod
    def pointwise(cls, operation: Operation, shape: Shape, mirror: Mirror = Mirror()) -> "Stage":
        return cls.of(operation, shape.channels, Axis(shape.height), Axis(shape.width), mirror)

    @property
    def input(self) -> Shape:
        return Shape(self.rows.length, self.columns.length, self.channels)

    @property
    def output(self) -> Shape:
        channels = self.operation.values.channels
        return self.mirror.turn(Shape(self.rows.output, self.columns.output, channels))

    @property
    def ends_a_chain(self) -> bool:
        """Whether it must see each tile just once: a global pool, or a rounding that counts."""
        is_global = self.rows.covers_all and self.columns.covers_all and self.depth == 1
        folds_all = is_global and self.operation.fold is not None
        return folds_all or self.operation.rounding is not None

    @property
    def rereads_much(self) -> bool:
        """Whether its tiles overlap so far that the stages before it had better run only once."""
        axes = self.rows, self.columns
        wraps = any(axis.pad_mode == "circular" and axis.padded > axis.length for axis in axes)
        window = self.rows.span * self.columns.span * self.channels
        return wraps or window * self.operation.work_bytes > _LARGE_WINDOW_BYTES

    def patch(self, rows: range, columns: range) -> Patch:
        return Patch.behind(self.rows, self.columns, self.mirror, rows, columns)


class Chain:
    """Stages that run tile by tile. A tile is some rows of the output, cut shorter if it is wide.

    The tiles depend on nothing but the stages, so neither the input's format nor the number of
    threads can change a result.
    """

    def __init__(
        self,
        shape: Shape,
        values: Values,
        stages: Sequence[Stage],
        seekable: bool,
        ending: Stage | None = None,
    ) -> None:
        """The first two describe the input, which is `seekable` if its rows come in any order."""
        self.input, self.stages, self._seekable, self.ending = shape, stages, seekable, ending
        self.depth, self.ceil = (stages[0].depth, stages[0].rows.ceil) if stages else (1, False)
        self.input_row_bytes = self.depth * shape.width * shape.channels * values.dtype.itemsize
        self.output = stages[-1].output if stages else shape
        self.values = stages[-1].operation.values if stages else values
        # Every frame has the same tiles. A cached method would keep its weights alive in a cycle.
        self._trace = lru_cache(maxsize=256)(partial(_patches, stages))

    def compute(self, blocks: Sequence[Array], corner: tuple[int, int], tile: Tile) -> Array:
        """Compute a tile of the output, from a block of each slice with that top left corner."""
        patches, (rows, columns) = self._trace(tile)
        block, *others = (one[cut(rows, corner[0]), cut(columns, corner[1])] for one in blocks)
        if others:
            block = interleave_rows([block, *others])
            patches = [patches[0].over_slices(len(blocks)), *patches[1:]]
        for stage, patch in zip(self.stages, patches, strict=True):
            block = stage.operation.compute(block, patch)
        return block

    def needs(self, tile: Tile) -> Tile:
        """Return the rows and columns of the input that lie behind these of the output."""
        return self._trace(tile)[1]

    def tiles(self, rows: range, columns: range | None = None) -> list[Tile]:
        """Return the tiles that overlap these rows and columns of the output."""
        wanted = rows, columns or range(self.output.width)
        down, across = (
            split(range(span.start // side * side, min(-(-span.stop // side) * side, length)), side)
            for span, side, length in zip(wanted, self.tile_size, self.output, strict=False)
        )
        return [(some_rows, some_columns) for some_rows in down for some_columns in across]

    def tiles_for(self, rows: range, columns: range, *, whole: bool = True) -> list[Tile]:
        """Return the tiles from which to cut a region. They are trimmed to it, unless that could
        change a last digit and they must be `whole`."""
        tiles = self.tiles(rows, columns)
        if whole and self.varies_by_tile:
            return tiles
        return [(overlap(down, rows), overlap(across, columns)) for down, across in tiles]

    @property
    def varies_by_tile(self) -> bool:
        return any(stage.operation.varies_by_tile for stage in self.stages)

    @cached_property
    def bands(self) -> list[tuple[range, range]]:
        """The rows of each band of the output, and the rows of the input to read for it.

        Rows that cannot be read again are asked for until their last use, so that they are kept.
        """
        bands = split(range(self.output.height), self.tile_size[0])
        needs = [self.needs((band, range(self.output.width)))[0] for band in bands]
        tops = [rows.start for rows in needs]
        if not self._seekable:
            tops = list(accumulate(reversed(tops), min))[::-1]
        return [(b, range(top, rows.stop)) for b, top, rows in zip(bands, tops, needs, strict=True)]

    @cached_property
    def held(self) -> Shape:
        """The most of the input that is in memory for one band.

        A whole frame is held if some band needs most of it. So circular padding and diagonal flips
        always hold their frame, and a vertical flip does unless its input can seek.
        """
        most = max(len(needed) for _, needed in self.bands)
        return self.input if 2 * most > self.input.height else self.input._replace(height=most)

    @cached_property
    def tile_size(self) -> tuple[int, int]:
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
            samples = stage.depth * rows * columns * stage.channels
            largest = max(largest, samples * stage.operation.work_bytes)
            rows, columns = min(rows, stage.rows.length), min(columns, stage.columns.length)
        return largest


def fuse(shape: Shape, values: Values, stages: Sequence[Stage], seekable: bool) -> list[Chain]:
    """Join the stages into as few chains as will do. Each reads the one before; most often there
    is only one. The other arguments describe the input."""
    chains: list[Chain] = []
    joined: list[Stage] = []
    for stage in stages:
        if stage.ends_a_chain or (joined and (stage.rereads_much or stage.depth > 1)):
            ending = stage if stage.ends_a_chain else None
            chains.append(chain := Chain(shape, values, joined, seekable, ending))
            shape = stage.output if ending else chain.output
            values = stage.operation.values if ending else chain.values
            joined, seekable = [], False
        if not stage.ends_a_chain:
            joined.append(stage)
    return [*chains, Chain(shape, values, joined, seekable)]


def _evened(part: int, whole: int) -> int:
    """About `part`, such that the last piece of `whole` is no sliver."""
    return -(-whole // max(round(whole / part), 1))


def _patches(stages: Sequence[Stage], tile: Tile) -> tuple[list[Patch], Tile]:
    """Return each stage's windows for a tile, and the input behind the first's."""
    patches = []
    for stage in reversed(stages):
        patches.append(patch := stage.patch(*tile))
        tile = patch.needs
    return patches[::-1], tile
