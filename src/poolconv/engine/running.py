"""Running a program over the frames of an image, on threads."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from poolconv.engine.blocks import compact, cut
from poolconv.engine.program import Leg, Program
from poolconv.engine.storing import Clipped, Storage
from poolconv.engine.strips import Tile
from poolconv.engine.values import Array
from poolconv.threads import ordered_map, shared_map

Task = TypeVar("Task")
Result = TypeVar("Result")

_BAND_WORK_BYTES = 4 << 20
_BAND_BYTES = 16 << 20
_UFUNC_BUFFER = 512  # With the default, NumPy copies rows shorter than 4096 samples before adding.


class Render:
    """The result for some frames, computed as it is asked for."""

    def __init__(
        self, program: Program, frames: Array, threads: int, storage: Storage | None = None
    ) -> None:
        self._program, self._frames, self._threads = program, frames, threads
        self._storage = storage or Storage(program.values.dtype)
        height, width, channels = program.chain.output
        self._shape = height, width, channels - self._storage.flatten
        self._clipped: list[Clipped] = []

    @property
    def clipped(self) -> Clipped:
        return Clipped(*map(sum, zip(*self._clipped, strict=True)))

    def array(self) -> Array:
        """Everything, as (frames, rows, columns, channels)."""
        out = np.empty((len(self._frames), *self._shape), self._storage.dtype)
        for first, images in self._inputs():
            self._fill(images, range(self._shape[0]), out[first:], self._threads)
        return out

    def bands(self, work: Callable[[Array], Result]) -> Iterator[Result]:
        """`work` done on each band of rows, frame after frame, while the band is in cache."""
        chain, rows = self._program.chain, range(self._shape[0])
        strip_bytes = chain.tile_bytes * len(chain.tiles(rows[:1]))
        height = chain.tile_height * max(_BAND_WORK_BYTES // strip_bytes, 1)
        bands = [rows[top : top + height] for top in rows[::height]]
        row_bytes = math.prod(self._shape[1:]) * self._storage.dtype.itemsize
        # Threads share the bands; but where those are few or huge, they share each band's tiles.
        few = len(bands) * len(self._frames) == 1 or len(bands[0]) * row_bytes > _BAND_BYTES
        outer, inner = (1, self._threads) if few else (self._threads, 1)

        def compute(task: tuple[Array, range]) -> Result:
            images, band = task
            out = np.empty((1, len(band), *self._shape[1:]), self._storage.dtype)
            self._fill(images, band, out, inner)
            return work(out[0])

        for _, images in self._inputs():
            tasks = [(image[None], band) for image in images for band in bands]
            yield from ordered_map(compute, tasks, outer)

    def region(self, rows: range, columns: range) -> Array:
        """Part of the first frame, from the very tiles that a whole run computes."""
        chain, image = self._program.chain, next(self._inputs())[1][0]
        out = np.empty((len(rows), len(columns), self._shape[2]), self._program.values.dtype)

        def copy_overlap(tile: Tile) -> None:
            pairs = zip(tile, (rows, columns), strict=True)
            (from_rows, to_rows), (from_columns, to_columns) = (_overlap(*pair) for pair in pairs)
            if out[to_rows, to_columns].size:
                out[to_rows, to_columns] = chain.compute(image, tile)[from_rows, from_columns]

        _map_tiles(copy_overlap, chain.tiles(range(self._shape[0])), self._threads)
        return out

    def extremes(self, channels: int) -> tuple[float, float]:
        """The least and greatest finite value in the first channels; zeros if there is none."""

        def measure(band: Array) -> list[float]:
            samples = compact(band[:, :, :channels])
            if not self._program.values.is_finite:
                samples = samples[np.isfinite(samples)]
            return [samples.min().item(), samples.max().item()] if samples.size else []

        found = [value for pair in self.bands(measure) for value in pair]
        return min(found, default=0), max(found, default=0)

    def _inputs(self) -> Iterator[tuple[int, Array]]:
        """Batches of images for the last chain, each with the number of its first frame."""
        if not self._program.legs:
            yield 0, self._frames
            return
        for number, image in enumerate(self._frames):
            for leg in self._program.legs:
                image = _run_leg(leg, image, self._threads)
            yield number, image[None]

    def _fill(self, images: Array, rows: range, out: Array, threads: int) -> None:
        _, chain, values = self._program

        def store(task: tuple[int, Tile]) -> Clipped:
            frame, tile = task
            target = out[frame, tile[0].start - rows.start :][: len(tile[0]), cut(tile[1])]
            return self._storage.store(chain.compute(images[frame], tile), values, target)

        tiles = chain.tiles(rows)
        tasks = [(frame, tile) for frame in range(len(images)) for tile in tiles]
        self._clipped += filter(any, _map_tiles(store, tasks, threads))


def _overlap(first: range, second: range) -> tuple[slice, slice]:
    """What two ranges share, as a slice of each."""
    start = max(first.start, second.start)
    stop = max(min(first.stop, second.stop), start)
    return (
        slice(start - first.start, stop - first.start),
        slice(start - second.start, stop - second.start),
    )


def _run_leg(leg: Leg, image: Array, threads: int) -> Array:
    chain, values, pool = leg
    if pool is None or pool.fold is None:
        whole: Array = Render(Program([], chain, values), image[None], threads).array()[0]
        return whole
    fold, tiles = pool.fold, chain.tiles(range(chain.output.height))
    shares = _map_tiles(lambda tile: fold.over_tile(chain.compute(image, tile)), tiles, threads)
    with np.errstate(all="ignore"):
        return fold.over_shares(shares, pool.patch(range(1), range(1)))


def _map_tiles(work: Callable[[Task], Result], tasks: Sequence[Task], threads: int) -> list[Result]:
    def with_settings(task: Task) -> Result:
        with np.errstate(all="ignore"):  # Infinity and NaN are results here, not accidents.
            np.setbufsize(_UFUNC_BUFFER)
            return work(task)

    return shared_map(with_settings, tasks, threads)
