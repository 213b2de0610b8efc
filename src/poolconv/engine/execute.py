"""Running a program over frames: reading, computing and encoding overlap, a band at a time."""

import itertools
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from poolconv.engine.compile import Pass, Program
from poolconv.engine.folds import Fold, Terms
from poolconv.engine.rounding import Counts, Rounding
from poolconv.engine.tiles import Tile
from poolconv.engine.windows import Patch
from poolconv.image.arrays import Array, cut, split
from poolconv.image.frames import Frame, SlidingFrame, WholeFrame, hold
from poolconv.runtime.threads import Item, Outcome, ordered_map, shared_map

# For each frame, its duration and what was made of each of its bands.
Bands: TypeAlias = Iterator[tuple[float | None, Iterator[Outcome]]]

_BYTES_UNDER_WAY = 24 << 20  # For all the bands that threads work on at once.
_UFUNC_BUFFER = 512  # With the default, NumPy copies rows shorter than 4096 samples before adding.


class _Task(NamedTuple):
    """One band of output, with its input."""

    rows: range
    block: Array
    top: int  # The block's first row.
    duration: float | None = None  # Of its frame.


class Execution:
    """A program at work. `counts` has what was clipped, or is missing, so far."""

    def __init__(self, program: Program, threads: int, rounding: Rounding | None = None) -> None:
        self._earlier, self._last, self.threads = *program, threads
        self._chain = self._last.chain
        self._rounding = rounding or Rounding.none(self._chain.values)
        self._shape = self._chain.output
        self.counts, self._counting = Counts(), threading.Lock()

    def stream(
        self, frames: Iterable[Frame], work: Callable[[Array], Outcome], count: int | None
    ) -> Bands[Outcome]:
        """Each frame's duration, and `work` done on each of its bands while that is in cache.

        The `count` of frames is None if a pipe brings them, at its own pace.
        """

        def compute(task: _Task, threads: int) -> tuple[float | None, Outcome, Counts]:
            out = self._rounding.empty((len(task.rows), *self._shape[1:]))
            counts = self._fill([(task, out)], threads)
            return task.duration, work(out), counts

        def counted() -> Iterator[tuple[float | None, Outcome]]:
            inputs = map(self._through_earlier, frames)
            for duration, outcome, counts in self._map(compute, self._last, inputs, count):
                self._tally(counts)
                yield duration, outcome

        return by_frame(counted(), len(self._last.bands))

    def array(self, images: Array) -> Array:
        """The results for frames in memory, both as (frames, rows, columns, channels)."""
        out = self._rounding.empty((len(images), *self._shape))
        whole, rows = range(self._chain.input.height), range(self._shape[0])
        for group in split(range(len(images)), 1 if self._earlier else len(images)):
            frames = (self._through_earlier(WholeFrame.of(images[n])) for n in group)
            tasks = (_Task(rows, hold(frame, len(whole)).read(whole), 0) for frame in frames)
            self._fill(list(zip(tasks, out[cut(group)], strict=True)), self.threads)
        return out

    def region(self, frame: Frame, rows: range, columns: range) -> Array:
        """Part of a frame's unrounded result, from the very tiles that a whole run computes."""
        frame, chain = self._through_earlier(frame), self._chain
        bands = [band for band in self._last.bands if _overlap(band, rows)]
        demands = [chain.needs(band) for band in bands]
        wanted = range(min(d.start for d in demands), max(d.stop for d in demands))
        task = _Task(range(bands[0].start, bands[-1].stop), frame.read(wanted), wanted.start)
        frame.finish()
        out = self._rounding.empty((len(task.rows), *self._shape[1:]))
        self._fill([(task, out)], self.threads)
        return out[cut(rows, task.rows.start), cut(columns)]

    def _fill(self, targets: Sequence[tuple[_Task, Array]], threads: int) -> Counts:
        def store(item: tuple[_Task, Array, Tile]) -> Counts:
            task, out, (rows, columns) = item
            block = self._chain.compute(task.block, task.top, (rows, columns))
            target = out[cut(rows, task.rows.start), cut(columns)]
            return self._rounding.store(block, self._chain.values, target)

        items = [
            (task, out, tile) for task, out in targets for tile in self._chain.tiles(task.rows)
        ]
        return reduce(Counts.plus, _map_tiles(store, items, threads))

    def _through_earlier(self, frame: Frame) -> Frame:
        duration = frame.duration
        for pass_ in self._earlier:
            if pass_.closing and (fold := pass_.closing.operation.fold):
                frame = self._pool_all(pass_, frame, fold, pass_.closing.patch(range(1), range(1)))
            else:
                frame = SlidingFrame(self._bands_of(pass_, frame))
        frame.duration = duration
        return frame

    def _bands_of(self, pass_: Pass, frame: Frame) -> Iterator[Array]:
        rounding = pass_.closing and pass_.closing.operation.rounding
        execution = Execution(
            Program([], pass_), self.threads, rounding or Rounding.deferred(pass_.chain.values)
        )
        for _, bands in execution.stream([frame], lambda band: band, 1):
            yield from bands
        self._tally(execution.counts._replace(missing=0))

    def _tally(self, counts: Counts) -> None:
        with self._counting:  # Earlier passes end on the threads that read.
            self.counts = self.counts.plus(counts)

    def _pool_all(self, pass_: Pass, frame: Frame, fold: Fold, patch: Patch) -> Frame:
        chain = pass_.chain

        def shares(task: _Task, threads: int) -> list[Terms]:
            return _map_tiles(
                lambda tile: fold.over_tile(chain.compute(task.block, task.top, tile)),
                chain.tiles(task.rows),
                threads,
            )

        with np.errstate(all="ignore"):
            every = (share for band in self._map(shares, pass_, [frame], 1) for share in band)
            return WholeFrame.of(fold.over_shares(every, patch))

    def _map(
        self,
        work: Callable[[_Task, int], Outcome],
        pass_: Pass,
        frames: Iterable[Frame],
        count: int | None,
    ) -> Iterator[Outcome]:
        """Threads share the bands; where those are few or huge, they share each band's tiles."""
        chain = pass_.chain
        input_bytes = chain.input_row_bytes * len(pass_.demands[0])
        output_bytes = (
            chain.tile_height * math.prod(chain.output[1:]) * self._rounding.dtype.itemsize
        )
        side_by_side = min(self.threads, max(_BYTES_UNDER_WAY // (input_bytes + output_bytes), 1))
        if count == 1:
            side_by_side = min(side_by_side, len(pass_.bands))
        # Running on into the next frame would hold two.
        is_large = chain.input_row_bytes * pass_.held.height > _BYTES_UNDER_WAY
        for group in ([frame] for frame in frames) if is_large else [frames]:
            tasks = (task for frame in group for task in _tasks(pass_, frame))
            yield from ordered_map(
                lambda task: work(task, self.threads // side_by_side),
                tasks,
                side_by_side,
                caller_works=count is not None,
            )


def by_frame(bands: Iterator[tuple[float | None, Outcome]], count: int) -> Bands[Outcome]:
    """Bands in groups of `count`. A frame ends without waiting for the next to begin."""
    for duration, first in bands:
        yield (
            duration,
            itertools.chain([first], (band for _, band in itertools.islice(bands, count - 1))),
        )


def _tasks(pass_: Pass, frame: Frame) -> Iterator[_Task]:
    """Here the demand for rows reaches the decoder."""
    if pass_.holds_frame:
        frame = hold(frame, pass_.chain.input.height)
    for band, demand in zip(pass_.bands, pass_.demands, strict=True):
        block = frame.read(demand)
        if band is pass_.bands[-1]:
            frame.finish()  # So that a damaged frame never goes out whole.
        yield _Task(band, block, demand.start, frame.duration)


def _overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def _map_tiles(
    work: Callable[[Item], Outcome], items: Sequence[Item], threads: int
) -> list[Outcome]:
    def with_settings(item: Item) -> Outcome:
        with np.errstate(all="ignore"):  # Infinity and NaN are results here, not accidents.
            np.setbufsize(_UFUNC_BUFFER)
            return work(item)

    return shared_map(with_settings, items, threads)
