"""What conv and pool share: pad a tile's input, then look at it through windows."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from poolconv.engine.blocks import compact, copy_pixels
from poolconv.geometry import Axis, Mirror
from poolconv.image.arrays import Array, DType

_ALONG_ROWS = "length", "size", "stride", "before", "after"


class Sweep(NamedTuple):
    """Some neighbouring windows of an axis."""

    axis: Axis
    outputs: range

    def tap(self, index: int) -> slice:
        """One tap of every window, as a slice of the padded block."""
        start = index * self.axis.dilation
        last = start + (len(self.outputs) - 1) * self.axis.stride
        return slice(start, last + 1, self.axis.stride)

    def counts(self, *, with_padding: bool = False) -> Array:
        """How many real pixels each window holds. The overhang of `ceil` never counts."""
        axis = self.axis
        low, high = (-axis.before, axis.length + axis.after) if with_padding else (0, axis.length)
        starts = np.arange(self.outputs.start, self.outputs.stop) * axis.stride - axis.before
        first = np.maximum(-((starts - low) // axis.dilation), 0)
        last = np.minimum((high - 1 - starts) // axis.dilation, axis.size - 1)
        counts: Array = last - first + 1
        return counts


class Patch(NamedTuple):
    """The windows of one tile."""

    rows: Sweep
    columns: Sweep

    @classmethod
    def behind(
        cls, down: Axis, across: Axis, mirror: Mirror, rows: range, columns: range
    ) -> "Patch":
        """The windows behind these rows and columns of a step's output."""
        if mirror.transpose:
            rows, columns = columns, rows
        if mirror.rows:
            rows = range(down.length - rows.stop, down.length - rows.start)
        if mirror.columns:
            columns = range(across.length - columns.stop, across.length - columns.start)
        return cls(Sweep(down, rows), Sweep(across, columns))

    def over_slices(self, count: int) -> "Patch":
        """Return the same windows on that many slices, whose rows take turns in one block."""
        axis = self.rows.axis
        longer = {name: count * getattr(axis, name) for name in _ALONG_ROWS}
        return Patch(Sweep(axis._replace(**longer), self.rows.outputs), self.columns)

    @property
    def size(self) -> tuple[int, int]:
        return len(self.rows.outputs), len(self.columns.outputs)

    @property
    def area(self) -> int:
        return self.rows.axis.size * self.columns.axis.size

    @property
    def needs(self) -> tuple[range, range]:
        """The rows and columns of its input block."""
        rows, columns = self
        return rows.axis.needs(rows.outputs), columns.axis.needs(columns.outputs)

    @property
    def touches_padding(self) -> bool:
        reaches = ((axis, axis.reach(outputs)) for axis, outputs in self)
        return any(reach.start < 0 or reach.stop > axis.length for axis, reach in reaches)

    def counts(self, *, with_padding: bool = False) -> Array | int:
        """How many real pixels each window holds, ready to broadcast against the output."""
        if not self.touches_padding:
            return self.area
        rows, columns = (sweep.counts(with_padding=with_padding) for sweep in self)
        return np.multiply.outer(rows, columns)[:, :, None]

    def pad(self, block: Array, fill: float = 0, dtype: DType | None = None) -> Array:
        """Exactly the positions that the windows reach. Only an image's true edges are padded."""
        rows, columns = _Inset.of(self.rows), _Inset.of(self.columns)
        inner = block[rows.source, columns.source]
        if inner.shape[:2] == (len(rows.reach), len(columns.reach)):
            return compact(inner, dtype)
        shape = len(rows.reach), len(columns.reach), block.shape[2]
        padded = np.empty(shape, block.dtype.newbyteorder("=") if dtype is None else dtype)
        copy_pixels(padded[rows.target, columns.target], inner)
        plain = rows.axis.pad_mode == "zeros"
        for edge in columns.edges():
            border = fill if plain else block[rows.source][:, columns.copied(edge)]
            padded[rows.target, edge] = border
        for edge in rows.edges():
            padded[edge] = fill if plain else block[rows.copied(edge)].take(columns.copied(), 1)
        return padded

    def windows(self, padded: Array) -> Array:
        """A view with the axes (rows, columns, window rows, window columns, channels)."""
        rows, columns = self.rows.axis, self.columns.axis
        down, across, channel = padded.strides
        shape = (*self.size, rows.size, columns.size, padded.shape[2])
        strides = (down * rows.stride, across * columns.stride)
        strides_within = (down * rows.dilation, across * columns.dilation, channel)
        return as_strided(padded, shape, strides + strides_within, writeable=False)


class _Inset(NamedTuple):
    """Along one axis: where the input block's pixels go in the padded block."""

    axis: Axis
    reach: range
    origin: int  # The position of the input block's first pixel.
    source: slice
    target: slice

    @classmethod
    @lru_cache(maxsize=256)  # Frames, and the files of a batch, have the same tiles.
    def of(cls, sweep: Sweep) -> "_Inset":
        reach, origin = sweep.axis.reach(sweep.outputs), sweep.axis.needs(sweep.outputs).start
        start = max(reach.start, 0)
        count = max(min(reach.stop, sweep.axis.length) - start, 0)
        at = min(start - reach.start, len(reach))
        source = slice(start - origin, start - origin + count)
        return cls(sweep.axis, reach, origin, source, slice(at, at + count))

    def edges(self) -> list[slice]:
        both = slice(0, self.target.start), slice(self.target.stop, len(self.reach))
        return [edge for edge in both if edge.start < edge.stop]

    def copied(self, part: slice = slice(None)) -> Array:
        """Which pixels of the input block stand in this part of the padded block."""
        sources: Array = np.arange(self.reach.start, self.reach.stop)[part]
        outside = (sources < 0) | (sources >= self.axis.length)
        sources[outside] = [self.axis.source(position) for position in sources[outside].tolist()]
        return sources - self.origin
