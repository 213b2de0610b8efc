"""A pyramid: the input, and ever larger pools of it.

Each level is pooled straight from the input, since a mode of modes or a mean of rounded means would
be wrong. The input is still read once: a strip at a time, from which every level takes its rows.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from poolconv.engine.computed import Counted
from poolconv.engine.rounding import Counts
from poolconv.image.arrays import Array, split
from poolconv.image.cutout import Cutout
from poolconv.image.image import Frame, Image, Piece
from poolconv.limits import Limits
from poolconv.result import Result
from poolconv.runtime.threads import ordered_map

_STRIP_BYTES = 4 << 20
BYTES_UNDER_WAY = 32 << 20

_Strip = tuple[tuple[int, ...], range, list[Array]]  # A place, and some rows of its slices.


class Pyramid(Counted):
    """An image with reduced levels. `frames` gives only the first level, and `pieces` all."""

    def __init__(self, levels: Sequence[Result], source: Image | None = None, top: int = 0) -> None:
        """For a `part`, `source` has only some rows of the input, and `top` is the first."""
        self.levels, self._top, self._counts = levels, top, Counts()
        self.header, *self.reduced = (level.header for level in levels)
        first, last = levels[0], levels[-1]
        self._source = source or (
            first.after(0, divided=False) if first.stages[0] else first.source
        )
        self._pools = [
            level.steps_alone(self._source, are_skipped=level is first) for level in levels
        ]
        self.depth, self.window_rows = last.depth, last.plan.layers[0].rows.size
        rows = min(self.window_rows, self.header.shape.height)
        Limits.of(first.options.max_pixels).check_held(
            "the input behind a row of the last level",
            self.header.shape._replace(height=rows),
            self.depth,
        )

    @property
    def counts(self) -> Counts:
        return self._counts

    def frames(self, threads: int) -> Iterator[Frame]:
        return self._pools[0].frames(threads)

    def part(self, box: Sequence[range], rows: range | None = None) -> "Pyramid":
        """The box and the rows must begin where a window of the last level does."""
        return Pyramid(self.levels, self._source.part(box, rows), rows.start if rows else 0)

    def pieces(self, threads: int) -> Iterator[Piece]:
        window_bytes = self.depth * self.window_rows * self._source.header.row_bytes
        windows = max(_STRIP_BYTES // window_bytes, 1)
        side_by_side = min(threads, max(BYTES_UNDER_WAY // (windows * window_bytes), 1))
        strips = self._strips(windows * self.window_rows, threads)
        for pieces, counts in ordered_map(self._pooled, strips, side_by_side, lead=1):
            self._counts = self._counts.plus(counts)
            yield from pieces

    def _strips(self, height: int, threads: int) -> Iterator[_Strip]:
        header = self._source.header
        starts = [range(length) for length in header.frame_axes.shape]
        if self.depth > 1:
            starts[header.frame_axes.depth_axis] = range(0, header.slices, self.depth)
        slabs = self._source.slabs(self.depth, True, threads)
        for slab, place in zip(slabs, product(*starts), strict=True):
            for rows in split(range(header.shape.height), height):
                yield place, rows, [frame.read(rows) for frame in slab]
            for frame in slab:
                frame.finish()

    def _pooled(self, strip: _Strip) -> tuple[list[Piece], Counts]:
        place, rows, blocks = strip
        top = self._top + rows.start
        axis = self.header.frame_axes.depth_axis if self.depth > 1 else 0
        header = self._source.header._replace(
            shape=self.levels[0].given.shape, frames=len(blocks), stack=None
        )
        cutout, pieces, total = Cutout(header, blocks, (top, 0)), list[Piece](), Counts()
        for number, (level, pool) in enumerate(zip(self.levels, self._pools, strict=True)):
            side = level.plan.layers[0].rows.size
            own = range(top // side, -(-(top + len(rows)) // side))
            image = cutout if pool.changes_nothing else pool.on(cutout)
            bands = image.regions(own, range(level.plan.output.width))
            for index, band in enumerate(bands, place[axis] // level.depth):
                pieces.append((number, (*place[:axis], index, *place[axis + 1 :]), own.start, band))
            total = total.plus(image.counts) if isinstance(image, Counted) else total
        return pieces, total
