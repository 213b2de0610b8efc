"""Ours against theirs, a band at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poolconv.checking.agreement import BoundedBand, Criterion
from poolconv.checking.expected import Expected, Reading, Size
from poolconv.checking.spread import Spread
from poolconv.errors import context
from poolconv.explaining.cells import Cell
from poolconv.image.arrays import Array, cut, split, stack_rows
from poolconv.image.image import Image, rows_in_band
from poolconv.inputs import Input
from poolconv.planning import Plan
from poolconv.result import Result
from poolconv.steps import Step

_KEPT_FRAME_BYTES = 256 << 20
_MOST_KEPT = 1 << 22  # Values of one frame.


class Spot(NamedTuple):
    """A cell that differs, with the whole pixel there as a block of one row and column."""

    frame: int
    cell: Cell
    error: float
    ours: Array
    theirs: Array
    margin: Array
    bound: Array
    criterion: Criterion


class Excerpt(NamedTuple):
    """One frame of both results, to look at. Of a very large one, only some rows from `top` on."""

    frame: int
    top: int
    ours: Array
    theirs: Array
    differs: Array | None  # None if the sizes differ.


class Comparison(NamedTuple):
    differing: int
    largest_error: float
    worst: Spot | None
    spread: Spread
    excerpt: Excerpt  # The first frame that differs, else the first.
    tolerance: float  # The least with which all would agree.
    rounded: int  # Of ours, to be stored in their type.
    clipped: int


class _Compared(NamedTuple):
    excerpt: Excerpt
    plan: Plan
    band: BoundedBand
    largest_error: float
    worst: Spot | None
    differing: int = 0


def results_of(input: Input, steps: Sequence[Step], dtype: str | None = None) -> list[Result]:
    """Return the result for each of the input's images, as precise as that type needs."""
    with context(input.name):
        return [Result(one, steps, replace(input.options, dtype=dtype)) for one in input.images]


def frame_result(input: Input, frame: int, steps: Sequence[Step]) -> Result:
    """Return the result for one frame, in float64. The frame stays in memory, if it fits."""
    with context(input.name):
        options = replace(input.options, dtype="float64")
        return Result(input.frame(frame, _KEPT_FRAME_BYTES), steps, options)


class Trial:
    """Some steps on the image, ready to be held against their result. Making one reads no pixel."""

    def __init__(
        self,
        input: Input,
        steps: Sequence[Step],
        expected: Expected,
        tolerance: float | None,
        *,
        lenient: bool = False,
    ) -> None:
        self._input, self._expected = input, expected
        dtypes = [image.header.dtype for image in expected.images]
        self.results = results_of(
            input, steps, "float64" if dtypes[0].kind == "f" else dtypes[0].name
        )
        self.sizes = [Size(one.header.frame_count, one.plan.output) for one in self.results]
        dtypes += dtypes[:1] * (len(self.sizes) - len(dtypes))
        with context(input.name):
            self._criteria = [
                Criterion(result, dtype, expected.format, tolerance, lenient)
                for result, dtype in zip(self.results, dtypes, strict=False)
            ]

    def compare(self, threads: int, layout: str | None = None) -> Comparison:
        """For sizes that fit."""
        differing = rounded = clipped = 0
        largest, worst, spread, kept, pending = 0.0, None, Spread(), _Keeper(), _Keeper()
        for one in self._compared(layout or self._expected.layout, threads):
            differing += one.differing
            rounded, clipped = rounded + one.band.rounded, clipped + one.band.clipped
            if one.differing and one.excerpt.differs is not None:
                spread.add(one.excerpt.frame, one.excerpt.top, one.excerpt.differs, one.plan)
            largest = max(largest, one.largest_error)
            if one.worst and (worst is None or one.worst.error > worst.error):
                worst = one.worst
            if not kept.worst:
                pending.add(one)
            if one.excerpt.top + len(one.excerpt.ours) == one.plan.output.height:
                kept = pending if pending.worst or not kept.bands else kept
                pending = _Keeper()
        error = worst.error if worst else largest
        return Comparison(
            differing, error, worst, spread, kept.excerpt(), largest, rounded, clipped
        )

    def first_difference(self, layout: str) -> Spot | None:
        """On one thread, so that none is still reading when this stops early."""
        return next((one.worst for one in self._compared(layout, 1) if one.worst), None)

    def side_by_side(self) -> Excerpt:
        """For sizes that do not fit."""
        ours = (band.values for band in self._ours(self._criteria[0], 1))
        image = self._expected.images[0]
        bands = split(range(image.header.shape.height), rows_in_band(image.header.row_bytes))
        theirs = _top_rows(map(_Rows(image, self._expected.name).read, bands), bands[-1].stop)
        return Excerpt(0, 0, _top_rows(ours, self.sizes[0].shape.height), theirs, None)

    def _compared(self, layout: str, threads: int) -> Iterator[_Compared]:
        reading, number = self._expected.reading(self.sizes, layout), 0
        for result, criterion, image in zip(
            self.results, self._criteria, reading.images, strict=True
        ):
            theirs, top = _Rows(image, self._expected.name), 0
            for band in self._ours(criterion, threads):
                rows = range(top, top + len(band.values))
                place = number, rows, result.plan
                yield _compare(criterion, band, theirs.read(rows), reading, *place)
                top = rows.stop % result.plan.output.height
                number += top == 0

    def _ours(self, criterion: Criterion, threads: int) -> Iterator[BoundedBand]:
        with context(self._input.name):
            yield from criterion.bands(threads)


class _Rows:
    """Their rows, from the top of each frame down."""

    def __init__(self, image: Image, name: str) -> None:
        self._frames, self._header, self._name = image.frames(1), image.header, name

    def read(self, rows: range) -> Array:
        with context(self._name):
            if rows.start == 0:
                self._frame = next(self._frames)
            band = self._frame.read(rows)
            if rows.stop == self._header.shape.height:
                self._frame.finish()
        return band.astype(self._header.dtype, copy=False)


class _Keeper:
    """A frame's bands. If they are too many, only the one with the largest error."""

    def __init__(self) -> None:
        self.bands: list[_Compared] = []
        self.worst: Spot | None = None

    def add(self, band: _Compared) -> None:
        self.worst = self.worst or band.worst
        self.bands.append(band)
        if band.plan.output.height * band.excerpt.ours[0].size > _MOST_KEPT:
            self.bands = [max(self.bands, key=lambda one: one.worst.error if one.worst else -1)]

    def excerpt(self) -> Excerpt:
        frames, tops, *arrays = zip(*(band.excerpt for band in self.bands), strict=True)
        return Excerpt(frames[0], tops[0], *map(stack_rows, map(_alike, arrays)))


def _compare(
    criterion: Criterion,
    band: BoundedBand,
    theirs: Array,
    reading: Reading,
    frame: int,
    rows: range,
    plan: Plan,
) -> _Compared:
    places = None if reading.places is None else reading.places[cut(rows)]
    errors = criterion.errors(band.values, theirs)
    margin, bound = criterion.margin(places), criterion.bound(band, theirs, places)
    differs = errors > margin + bound
    excerpt = Excerpt(frame, rows.start, band.values, theirs, differs)
    compared = _Compared(excerpt, plan, band, errors.max().item(), None)
    if not differs.any():
        return compared
    row, column, channel = map(
        int, np.unravel_index(np.where(differs, errors, 0).argmax(), errors.shape)
    )
    here = slice(row, row + 1), slice(column, column + 1)
    worst = Spot(
        frame,
        Cell(rows[row], column, channel),
        errors[row, column, channel].item(),
        band.values[here].copy(),
        theirs[here].copy(),
        np.broadcast_to(margin, errors.shape)[here].copy(),
        np.broadcast_to(bound, errors.shape)[here].copy(),
        criterion,
    )
    return compared._replace(worst=worst, differing=int(np.count_nonzero(differs)))


def _top_rows(bands: Iterator[Array], height: int) -> Array:
    taken = [next(bands)]
    while (rows := sum(map(len, taken))) < height and rows * taken[0][0].size < _MOST_KEPT:
        taken.append(next(bands))
    return stack_rows(_alike(taken))


def _alike(bands: Sequence[Array]) -> Sequence[Array]:
    """All masked, if any is."""
    return list(map(np.ma.asarray, bands)) if any(map(np.ma.isMaskedArray, bands)) else bands
