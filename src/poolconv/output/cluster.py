"""A Zarr output, computed on a Dask cluster. Each task opens the input, takes a part of the same
lazy image that a local run writes whole, and writes the chunks that this fills."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import product

from poolconv.engine.computed import Counted
from poolconv.engine.rounding import Counts
from poolconv.errors import UsageError
from poolconv.formats.zarr.writer import Chunks
from poolconv.image.arrays import split
from poolconv.image.image import Frame, Image, Piece
from poolconv.inputs import Input
from poolconv.options import Options
from poolconv.pyramid import Pyramid
from poolconv.result import Result
from poolconv.runtime.names import STANDARD
from poolconv.runtime.process import computing
from poolconv.runtime.workers import cluster_map

_TASKS = 64  # Enough to share out. There are more or fewer if their size would pass these limits.
_LEAST_TASK_BYTES, _MOST_TASK_BYTES = 1 << 20, 256 << 20

_Span = tuple[tuple[range, ...], range]  # A box of frames, and some rows.


class OnCluster(Counted):
    """An image whose chunks the workers write. Its `pieces` are only the rows that are left over,
    where several tasks share a chunk."""

    def __init__(self, input: Input, image: Counted, folder: str) -> None:
        assert isinstance(image, Result | Pyramid)
        path = input.files[0]
        if path == STANDARD or not (os.path.isfile(path) or os.path.isdir(path)):
            raise UsageError("a cluster cannot read a pipe; save it as a file that the workers see")
        self._input, self._image, self._counts = input, image, Counts()
        self.header, self.reduced = image.header, image.reduced
        self._results = image.levels if isinstance(image, Pyramid) else [image]
        recipes = [result.recipe for result in self._results]
        self._task = _Task(os.path.abspath(path), input.options, recipes, os.path.abspath(folder))

    @property
    def counts(self) -> Counts:
        return self._counts

    def frames(self, threads: int) -> Iterator[Frame]:
        return self._image.frames(threads)

    def pieces(self, threads: int) -> Iterator[Piece]:
        source, spans = self._input.images[0], self._spans()
        source.missing_count, on_read = 0, self._input.on_read
        with closing(cluster_map(self._task, spans, str(self._input.options.scheduler))) as done:
            for leftovers, counts, missing in done:
                self._counts = self._counts.plus(counts)
                source.missing_count += missing
                if on_read:
                    on_read(source.header.frame_count / len(spans))
                yield from leftovers
        for folder, _, names in os.walk(self._task.folder):
            for name in names:
                if name.endswith(".partial"):  # zarr's unfinished chunk, of a worker that died.
                    with suppress(FileNotFoundError):
                        os.remove(os.path.join(folder, name))

    def _spans(self) -> list[_Span]:
        """Cut the image into tasks. No cut passes through a window, and few through a chunk."""
        result, header = self._results[-1], self.header
        source, lengths, height = result.source, header.frame_axes.shape, header.shape.height
        steps, window_rows = list(source.header.grain or [1] * len(lengths)), 1
        if result.depth > 1:
            axis = header.frame_axes.depth_axis
            steps[axis] = -(-steps[axis] // result.depth)
        if isinstance(self._image, Pyramid):
            window_rows = self._image.window_rows
            steps[header.frame_axes.depth_axis if result.depth > 1 else 0] *= result.depth
        total = source.header.frame_count * source.header.shape.height * source.header.row_bytes
        task_bytes = min(max(total // _TASKS, _LEAST_TASK_BYTES), _MOST_TASK_BYTES)
        wanted = task_bytes * header.frame_count / total  # Frames in a task, perhaps less than 1.
        for axis in reversed(range(len(lengths))):
            while math.prod(steps) < wanted and steps[axis] < lengths[axis]:
                steps[axis] *= 2
        rows = height
        if result.reads_any_rows:
            rows = Chunks(self._task.folder, [header, *self.reduced]).rows
            rows *= math.ceil(height * wanted / math.prod(map(min, steps, lengths)) / rows)
            rows = -(-rows // window_rows) * window_rows
        boxes = product(*(split(range(n), step) for n, step in zip(lengths, steps, strict=True)))
        return list(product(boxes, split(range(height), rows)))


@dataclass
class _Task:
    path: str
    options: Options
    recipes: Sequence[Callable[[Image], Result]]
    folder: str

    def __call__(self, span: _Span) -> tuple[list[Piece], Counts, int]:
        """Return the rows that are left over, the counts, and the missing samples of the input."""
        box, rows = span
        with computing(), Input(self.path, self.options) as input:
            source = input.images[0]
            results = [recipe(source) for recipe in self.recipes]
            whole = Pyramid(results) if self.options.levels else results[0]
            height, given = whole.header.shape.height, source.header.shape.height
            # Any share of the input's rows will do, so long as each is counted once.
            source.counted_rows = slice(rows.start * given // height, rows.stop * given // height)
            part = whole.part(box, rows)
            pieces = (_placed(piece, box, rows, results) for piece in part.pieces(1))
            leftovers = Chunks(self.folder, [whole.header, *whole.reduced]).write(pieces, 1)
            return leftovers, part.counts, source.missing_count


def _placed(piece: Piece, box: Sequence[range], rows: range, results: Sequence[Result]) -> Piece:
    """Turn the place of a piece in its part into its place in the whole."""
    level, place, top, band = piece
    starts, result = [span.start for span in box], results[level]
    if not result.options.levels:
        top += rows.start
    elif result.depth > 1:
        starts[result.header.frame_axes.depth_axis] //= result.depth
    return level, tuple(map(sum, zip(starts, place, strict=True))), top, band
