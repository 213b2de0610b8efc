"""An image that is computed from another, a tile at a time. Nothing else runs a chain.

Reading, computing and encoding overlap: threads take turns to read a band's input, and each then
computes its own band and works on it while it is in cache.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from poolconv.engine.rounding import Counts, Rounding
from poolconv.engine.tiles import Chain, Stage, Tile, fuse
from poolconv.engine.values import Values
from poolconv.geometry import Axis
from poolconv.image.arrays import Array, cut, overlap
from poolconv.image.header import Header
from poolconv.image.image import (
    Bands,
    Frame,
    Image,
    SlidingFrame,
    WholeFrame,
    by_frame,
    hold,
    in_slabs,
)
from poolconv.runtime.threads import Outcome, ordered_map, shared_map

_BYTES_UNDER_WAY = 24 << 20  # For all the bands that threads work on at once.
_UFUNC_BUFFER = 512  # With the default, NumPy copies rows shorter than 4096 samples before adding.


class Counted(Image):
    """An image that counts what happens to its samples while it is read."""

    frames_done = 0

    @property
    @abstractmethod
    def counts(self) -> Counts:
        """The samples that were clipped so far, and those that are missing."""


class Computed(Counted):
    """A source after some chains, stored by a rounding. By default it has the values themselves."""

    seekable = False

    def __init__(
        self,
        source: Image,
        chains: Sequence[Chain],
        rounding: Rounding | None = None,
        header: Header | None = None,
    ) -> None:
        self.source, self.chains, self._chain = source, chains, chains[-1]
        self._earlier = _intermediate(source, chains[:-1]) if len(chains) > 1 else None
        self._input = self._earlier or source
        self.values = values = self._chain.values
        self._rounding = rounding or Rounding.none(values)
        self._rows = range(self._chain.output.height)  # Those that it has, if it is only a part.
        self.header = header or self._own_header()
        self._counts = Counts()

    def _own_header(self) -> Header:
        given, chain, values = self._input.header, self._chain, self.values
        header = Header(chain.output, self._rounding.dtype, given.frames, values.alpha)
        header = header._replace(masked=values.missing, stack=given.stack)
        if chain.depth == 1:
            return header
        return header.with_slices(Axis.of_slices(given.slices, chain.depth, chain.ceil).output)

    @staticmethod
    def of(
        source: Image, values: Values, stages: Sequence[Stage], *, divided: bool = True
    ) -> Computed:
        """Take a source that has these values through some stages. Unless the result is `divided`,
        its fractions stay numerators, for further stages."""
        chains = fuse(source.header.shape, values, stages, source.seekable)
        return Computed(source, chains, None if divided else Rounding.deferred(chains[-1].values))

    @property
    def counts(self) -> Counts:
        earlier = self._earlier.counts._replace(missing=0) if self._earlier else Counts()
        return self._counts.plus(earlier)

    def frames(self, threads: int) -> Iterator[Frame]:
        for duration, bands in self.bands(lambda band: band, threads):
            frame = SlidingFrame(bands)
            frame.duration = duration
            yield frame
            frame.finish()

    def bands(
        self, work: Callable[[Array], Outcome], threads: int, rows: int | None = None
    ) -> Bands[Outcome]:
        height, *across = self._chain.output
        if rows and (min(rows, height) != self._chain.tile_size[0] or self._rows.start):
            return super().bands(work, threads, rows)
        return self._stored(
            lambda _, band: self._rounding.empty((len(band), *across)), work, threads
        )

    def array(self, threads: int = 1) -> Array:
        rows, (_, *across) = self._rows, self._chain.output
        out = self._rounding.empty((self.header.frame_count, len(rows), *across))
        for _, bands in self._stored(lambda n, band: out[n, cut(band, rows.start)], len, threads):
            sum(bands)
        return out

    def regions(
        self, rows: range, columns: range, threads: int = 1, *, in_tiles: bool = True
    ) -> Array:
        """Its values are those of a whole run. Without `in_tiles`, the last digit of a float may
        differ, but a few pixels come quicker."""
        chain = self._chain
        tiles = chain.tiles_for(rows, columns, whole=in_tiles)
        needed = _bounds([chain.needs(tile) for tile in tiles])
        blocks = iter(self._input.regions(*needed, threads))
        shape = self.header.frame_count, len(rows), len(columns), chain.output.channels
        out = self._rounding.empty(shape)
        slabs = in_slabs(blocks, self._input.header.frame_axes, chain.depth)
        kept = (slab for slab in slabs if chain.ceil or len(slab) == chain.depth)
        for frame, slab in zip(out, kept, strict=True):
            band = _PendingBand(chain, slab, _corner(needed), tiles, threads)
            counts = band.map(self._storing(frame, (rows, columns)))
            self._counts = reduce(Counts.plus, counts, self._counts)
        return out

    def needs(self, rows: range, columns: range) -> Tile:
        """Return the rows and columns of the source that a region is computed from."""
        needed = _bounds([self._chain.needs(tile) for tile in self._chain.tiles_for(rows, columns)])
        return self._earlier.needs(*needed) if self._earlier else needed

    def on(self, source: Image) -> Computed:
        """Return the same work on some frames of its source, or on a cutout of them."""
        return Computed(source, self.chains, self._rounding)

    def frame(self, number: int) -> Image:
        return self.on(self.source.frame(number)) if self.depth == 1 else super().frame(number)

    def part(self, box: Sequence[range], rows: range | None = None) -> Computed:
        part = self.on(self.source.part(self.frames_behind(box)))
        part._rows, header = rows or self._rows, self.header.with_lengths(list(map(len, box)))
        part.header = header._replace(shape=header.shape._replace(height=len(part._rows)))
        return part

    @property
    def depth(self) -> int:
        """The source's slices behind each of its own."""
        return math.prod(chain.depth for chain in self.chains)

    @property
    def changes_nothing(self) -> bool:
        """Whether its samples are stored just as its source's are."""
        is_plain = self._rounding == Rounding(self.source.header.dtype) and self.values.divisor == 1
        return is_plain and not (self._earlier or self._chain.stages)

    def frames_behind(self, box: Sequence[range]) -> list[range]:
        """Return the box of the source's frames behind these. The last has those left over too."""
        behind = list(box)
        if self.depth > 1:
            span = box[axis := self.source.header.frame_axes.depth_axis]
            is_last = span.stop == self.header.frame_axes.shape[axis]
            stop = self.source.header.slices if is_last else span.stop * self.depth
            behind[axis] = range(span.start * self.depth, stop)
        return behind

    def each_band(
        self, work: Callable[[int, _PendingBand], Outcome], threads: int
    ) -> Bands[Outcome]:
        """Call `work` with the number of each band's frame, and the band that is to be computed.

        Threads share the bands. Where those are few or huge, they share each band's tiles.
        """
        chain, frames = self._chain, self.header.frames
        output_bytes = chain.tile_size[0] * math.prod(chain.output[1:]) * self.header.dtype.itemsize
        band_bytes = chain.input_row_bytes * len(chain.bands[0][1]) + output_bytes
        side_by_side = min(threads, max(_BYTES_UNDER_WAY // band_bytes, 1))
        bands = [band for band in chain.bands if overlap(band[0], self._rows)]
        if frames == 1:
            side_by_side = min(side_by_side, len(bands))

        def read(
            number: int, slab: list[Frame]
        ) -> Iterator[tuple[float | None, int, _PendingBand]]:
            """Here the demand for rows reaches the decoder."""
            if chain.held == chain.input:
                slab = [hold(frame, chain.input.height) for frame in slab]
            duration = slab[0].duration and sum(frame.duration or 0 for frame in slab)
            for rows, needed in bands:
                blocks, tiles = [frame.read(needed) for frame in slab], chain.tiles(rows)
                if rows is bands[-1][0]:
                    for frame in slab:
                        frame.finish()  # So that a damaged frame never goes out whole.
                share = threads // side_by_side
                yield duration, number, _PendingBand(chain, blocks, (needed.start, 0), tiles, share)

        def outcomes() -> Iterator[tuple[float | None, Outcome]]:
            numbered = enumerate(self._input.slabs(chain.depth, chain.ceil, threads))
            # A large frame is finished before the next is read, so that only one is held.
            is_large = chain.input_row_bytes * chain.held.height > _BYTES_UNDER_WAY
            for group in ([one] for one in numbered) if is_large else [numbered]:
                yield from ordered_map(
                    lambda item: (item[0], work(*item[1:])),
                    (item for one in group for item in read(*one)),
                    side_by_side,
                    caller_works=frames is not None,
                )

        return by_frame(outcomes(), len(bands))

    def _stored(
        self, room: Callable[[int, range], Array], work: Callable[[Array], Outcome], threads: int
    ) -> Bands[Outcome]:
        """Round each band into the `room` for that frame and those rows, and do `work` on it."""

        def store(frame: int, band: _PendingBand) -> tuple[Outcome, Counts]:
            rows, columns = overlap(band.tiles[0][0], self._rows), range(self._chain.output.width)
            counts = band.map(self._storing(out := room(frame, rows), (rows, columns)))
            return work(out), reduce(Counts.plus, counts)

        def tallied(bands: Iterator[tuple[Outcome, Counts]]) -> Iterator[Outcome]:
            for outcome, counts in bands:
                self._counts = self._counts.plus(counts)
                yield outcome

        for duration, bands in self.each_band(store, threads):
            self.frames_done += 1
            yield duration, tallied(bands)

    def _storing(self, out: Array, region: Tile) -> Callable[[Tile, Array], Counts]:
        """Return a function that rounds a tile's share of a region into `out`, which holds that."""

        def store(tile: Tile, block: Array) -> Counts:
            shared = list(map(overlap, tile, region))
            source, target = (tuple(map(cut, shared, _corner(one))) for one in (tile, region))
            return self._rounding.store(block[source], self.values, out[target])

        return store


class _PendingBand:
    """Tiles that are yet to be computed, and their input: for each slice, a block at `corner`."""

    def __init__(
        self,
        chain: Chain,
        blocks: list[Array],
        corner: tuple[int, int],
        tiles: list[Tile],
        threads: int,
    ) -> None:
        self._chain, self._blocks, self._corner = chain, blocks, corner
        self.tiles, self._threads = tiles, threads

    def map(self, use: Callable[[Tile, Array], Outcome]) -> list[Outcome]:
        """Compute each tile, and `use` it while it is in cache."""

        def compute(tile: Tile) -> Any:
            with np.errstate(all="ignore"):  # Infinity and NaN are results here, not accidents.
                np.setbufsize(_UFUNC_BUFFER)
                return use(tile, self._chain.compute(self._blocks, self._corner, tile))

        return shared_map(compute, self.tiles, self._threads)


class _Pooled(Counted):
    """A global pool. It is put together from each tile's share, so no frame is ever held."""

    def __init__(self, source: Computed, pool: Stage) -> None:
        self._source, self._pool = source, pool
        self.header = source.header._replace(shape=pool.output, dtype=pool.operation.values.dtype)

    @property
    def counts(self) -> Counts:
        return self._source.counts

    def needs(self, rows: range, columns: range) -> Tile:
        height, width, _ = self._source.source.header.shape
        return range(height), range(width)

    def frames(self, threads: int) -> Iterator[Frame]:
        fold, patch = self._pool.operation.fold, self._pool.patch(range(1), range(1))
        assert fold is not None
        for duration, bands in self._source.each_band(
            lambda _, band: band.map(lambda _, block: fold.over_tile(block)), threads
        ):
            with np.errstate(all="ignore"):
                pixel = fold.over_shares((share for band in bands for share in band), patch)
            yield WholeFrame.of(pixel, duration)


def _intermediate(source: Image, chains: Sequence[Chain]) -> Computed | _Pooled:
    """Return the image after some chains and the last one's ending, as the next chain reads it."""
    ending = chains[-1].ending
    rounding = (ending and ending.operation.rounding) or Rounding.deferred(chains[-1].values)
    image = Computed(source, chains, rounding)
    return _Pooled(image, ending) if ending and ending.operation.fold else image


def _corner(tile: Tile) -> tuple[int, int]:
    return tile[0].start, tile[1].start


def _bounds(tiles: Sequence[Tile]) -> Tile:
    """Return the rows and columns that span all these tiles."""
    rows, columns = (
        range(min(span.start for span in spans), max(span.stop for span in spans))
        for spans in zip(*tiles, strict=True)
    )
    return rows, columns
