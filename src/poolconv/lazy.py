"""The steps on a Dask array. Each chunk of the result is a region of the same lazy image that an
array in memory gives whole, so the values are the same."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from poolconv.engine.computed import Computed
from poolconv.errors import PoolconvError, from_extra
from poolconv.image.arrays import Array, DType, cut, split
from poolconv.image.cutout import Cutout
from poolconv.image.header import Header
from poolconv.image.image import Image
from poolconv.image.layouts import Layout
from poolconv.image.nodata import hide_nodata
from poolconv.options import Options
from poolconv.planning import Plan
from poolconv.result import Result
from poolconv.runtime.process import computing

da = from_extra("dask.array", "dask", "A Dask array")


def stand_in(samples: Any, header: Header) -> Image:
    """Return an image with the header of a Dask array, from which a result can be planned."""
    return _unread(header._replace(masked=np.ma.isMaskedArray(da.utils.meta_from_array(samples))))


def apply_lazily(samples: Any, layout: Layout, result: Result) -> Any:
    """Return a Dask array of a result that was planned for the `stand_in` of these samples."""
    plan = result.plan
    framed = _framed(samples, layout)
    *boxes, down, across = spans = _result_chunks(result, plan, framed.chunks)
    first_box, first_rows, first_columns = [some[0] for some in boxes], down[0], across[0]
    behind = [
        [result.frames_behind([*first_box[:n], span, *first_box[n + 1 :]])[n] for span in some]
        for n, some in enumerate(boxes)
    ]
    turn = int(plan.transposes)  # Then the result's rows come from the input's columns.
    behind.append([result.needs(rows, first_columns)[turn] for rows in down])
    behind.append([result.needs(first_rows, columns)[1 - turn] for columns in across])
    framed = framed.swapaxes(-3, -2) if turn else framed
    for axis, some in enumerate(behind):
        framed = _gathered(framed, axis, some)
    empty = np.empty((0,) * framed.ndim, result.header.dtype)
    header, options, recipe = result.source.header, result.options, result.recipe
    lazy = da.map_blocks(
        _ChunkTask(header, options, recipe, empty.dtype, spans, behind[-2:], plan.transposes),
        framed.rechunk({-1: -1}),
        chunks=[*(tuple(map(len, some)) for some in spans), (plan.output.channels,)],
        meta=np.ma.asarray(empty) if result.header.masked else empty,
        token="poolconv",
    )
    return _unframed(lazy, layout, layout.resized(plan.output))


def _result_chunks(
    result: Computed, plan: Plan, given: Sequence[Sequence[int]]
) -> list[list[range]]:
    """Return the result's chunks along each axis. They cover about what the input's do."""
    *sides, rows, columns, _ = map(max, given)
    lengths = result.header.frame_axes.shape
    if plan.depth > 1:
        axis = result.source.header.frame_axes.depth_axis
        sides[axis] = max(sides[axis] // plan.depth, 1)
    down, across = plan.layers[-1].total_stride if plan.layers else (1, 1)
    rows, columns = max(rows // down, 1), max(columns // across, 1)
    rows, columns = (columns, rows) if plan.transposes else (rows, columns)
    if (chain := result.chains[-1]).varies_by_tile:  # It computes whole tiles in any case.
        height, width = chain.tile_size
        area, columns = rows * columns, -(-columns // width) * width
        rows = max(area // columns // height, 1) * height
    pairs = zip((*lengths, *plan.output[:2]), (*sides, rows, columns), strict=True)
    return [split(range(length), side) for length, side in pairs]


def _gathered(array: Any, axis: int, spans: Sequence[range]) -> Any:
    """Return an array whose chunks along this axis are these spans, which may overlap."""
    before = (slice(None),) * axis
    if all(first.stop == second.start for first, second in pairwise(spans)):
        array = array[*before, spans[0].start : spans[-1].stop]
        return array.rechunk({axis: tuple(map(len, spans))})
    return da.concatenate([array[*before, cut(span)].rechunk({axis: -1}) for span in spans], axis)


@dataclass
class _ChunkTask:
    """The work on one chunk, whose input has the axes of frames, rows, columns and channels."""

    header: Header
    options: Options
    compute: Callable[[Image], Computed]
    dtype: DType
    spans: list[list[range]]  # The result's chunks along each axis.
    behind: list[list[range]]  # The input behind its chunks of rows, and of columns.
    is_turned: bool

    def __call__(self, block: Array, block_id: Sequence[int]) -> Array:
        *box, rows, columns = (some[n] for some, n in zip(self.spans, block_id, strict=False))
        top, left = (some[n].start for some, n in zip(self.behind, block_id[-3:], strict=False))
        if self.is_turned:
            block, top, left = block.swapaxes(-3, -2), left, top
        frames = Layout("q" * len(box) + "yxc", block.shape).as_frames(block)
        header = self.header
        if header.nodata is not None:
            frames = hide_nodata(frames, header, self.options)
        elif self.options.nodata == "none":
            frames = np.asarray(frames)
        if np.ma.isMaskedArray(frames) and not header.has_missing:  # Dask does not always know.
            header = header._replace(masked=True)
            if self.compute(_unread(header)).header.dtype != self.dtype:
                raise PoolconvError(
                    "some chunks are masked; pass `dask.array.ma.masked_array(image)`"
                )
        frames = np.ma.asarray(frames) if header.has_missing else frames
        part = Cutout(header.with_lengths(block.shape[:-3]), list(frames), (top, left))
        with computing():
            regions = self.compute(_unread(header)).on(part).regions(rows, columns)
        return regions.reshape(*map(len, box), *regions.shape[1:])


def _unread(header: Header) -> Image:
    return Cutout(header, [], (0, 0))


def _framed(array: Any, layout: Layout) -> Any:
    """Give it at least one axis of frames, and then rows, columns and channels."""
    frames: list[Any] = [slice(None)] * len(layout.frame_axes) or [None]
    others = [slice(None) if name in layout.axes else None for name in "yxc"]
    return array.transpose(layout.order)[*frames, *others]


def _unframed(array: Any, old: Layout, new: Layout) -> Any:
    """Undo `_framed`, for a result whose axes are `new`."""
    frames: list[Any] = [slice(None)] * len(old.frame_axes) or [0]
    array = array[*frames, *(slice(None) if name in new.axes else 0 for name in "yxc")]
    return array.transpose(np.argsort(new.order).tolist())
