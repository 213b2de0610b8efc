"""Ours against theirs, a band at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from poolconv.errors import context
from poolconv.image.arrays import Array, cut, split, stack_rows
from poolconv.image.frames import Series, rows_in_band
from poolconv.pipeline.check.expected import Expected, Reading, Size
from poolconv.pipeline.check.standard import Band, Standard
from poolconv.pipeline.explain import Cell
from poolconv.pipeline.subject import Subject
from poolconv.planning.plan import Plan
from poolconv.steps import Step

_MOST_KEPT = 1 << 22  # Values of one frame.


class Spot(NamedTuple):
    """A cell that differs, with the whole pixel there as a block of one row and column."""

    frame: int
    cell: Cell
    error: float
    ours: Array
    theirs: Array
    margin: Array
    slack: Array
    standard: Standard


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
    along_edges: bool  # Whether all that differ lie where padding could matter.
    excerpt: Excerpt  # The first frame that differs, else the first.


class _Compared(NamedTuple):
    excerpt: Excerpt
    height: int  # Of its frame.
    largest_error: float
    worst: Spot | None
    differing: int = 0
    along_edges: bool = True


class Trial:
    """Some steps on the image, ready to be held against their result. Making one reads no pixel."""

    def __init__(
        self, subject: Subject, steps: Sequence[Step], expected: Expected, tolerance: float | None
    ) -> None:
        self._subject, self._expected = subject, expected
        dtypes = [series.header.dtype for series in expected.series]
        self.computations = subject.computations(
            steps, "float64" if dtypes[0].kind == "f" else dtypes[0].name
        )
        self.sizes = [Size(c.header.frame_count, c.plan.output) for c in self.computations]
        dtypes += dtypes[:1] * (len(self.sizes) - len(dtypes))
        with context(subject.name):
            self._standards = [
                Standard(computation, dtype, expected.format, tolerance)
                for computation, dtype in zip(self.computations, dtypes, strict=False)
            ]

    def compare(self, threads: int) -> Comparison:
        """For sizes that fit."""
        differing, largest, worst, along_edges = 0, 0.0, None, True
        kept, pending = _Keeper(), _Keeper()
        for one in self._compared(self._expected.layout, threads):
            differing, along_edges = differing + one.differing, along_edges and one.along_edges
            largest = max(largest, one.largest_error)
            if one.worst and (worst is None or one.worst.error > worst.error):
                worst = one.worst
            if not kept.worst:
                pending.add(one)
            if one.excerpt.top + len(one.excerpt.ours) == one.height:
                kept = pending if pending.worst or not kept.bands else kept
                pending = _Keeper()
        largest = worst.error if worst else largest
        return Comparison(differing, largest, worst, along_edges, kept.excerpt())

    def first_difference(self, layout: str) -> Spot | None:
        """On one thread, so that none is still reading when this stops early."""
        return next((one.worst for one in self._compared(layout, 1) if one.worst), None)

    def side_by_side(self) -> Excerpt:
        """For sizes that do not fit."""
        ours = (band.values for band in self._ours(self._standards[0], 1))
        series = self._expected.series[0]
        bands = split(range(series.header.shape.height), rows_in_band(series.header.row_bytes))
        theirs = _top_rows(map(_Rows(series, self._expected.name).read, bands), bands[-1].stop)
        return Excerpt(0, 0, _top_rows(ours, self.sizes[0].shape.height), theirs, None)

    def _compared(self, layout: str, threads: int) -> Iterator[_Compared]:
        reading, number = self._expected.reading(self.sizes, layout), 0
        for computation, standard, series in zip(
            self.computations, self._standards, reading.series, strict=True
        ):
            theirs, top = _Rows(series, self._expected.name), 0
            for band in self._ours(standard, threads):
                rows = range(top, top + len(band.values))
                place = number, rows, computation.plan
                yield _compare(standard, band, theirs.read(rows), reading, *place)
                top = rows.stop % computation.plan.output.height
                number += top == 0

    def _ours(self, standard: Standard, threads: int) -> Iterator[Band]:
        with context(self._subject.name):
            yield from standard.bands(threads)


class _Rows:
    """Their rows, from the top of each frame down."""

    def __init__(self, series: Series, name: str) -> None:
        self._frames, self._header, self._name = series.frames(1), series.header, name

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
        if band.height * band.excerpt.ours[0].size > _MOST_KEPT:
            self.bands = [max(self.bands, key=lambda one: one.worst.error if one.worst else -1)]

    def excerpt(self) -> Excerpt:
        frames, tops, *arrays = zip(*(band.excerpt for band in self.bands), strict=True)
        return Excerpt(frames[0], tops[0], *map(stack_rows, map(_alike, arrays)))


def _compare(
    standard: Standard,
    band: Band,
    theirs: Array,
    reading: Reading,
    frame: int,
    rows: range,
    plan: Plan,
) -> _Compared:
    places = None if reading.places is None else reading.places[cut(rows)]
    errors = standard.errors(band.values, theirs)
    margin, slack = standard.margin(places), standard.slack(band, theirs, places)
    differs = errors > margin + slack
    excerpt = Excerpt(frame, rows.start, band.values, theirs, differs)
    compared = _Compared(excerpt, plan.output.height, errors.max().item(), None)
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
        np.broadcast_to(slack, errors.shape)[here].copy(),
        standard,
    )
    down, across = _interior(plan)
    inside = differs[max(down.start - rows.start, 0) : max(down.stop - rows.start, 0), cut(across)]
    along_edges = bool(down and across) and not inside.any()
    return compared._replace(
        worst=worst, differing=int(np.count_nonzero(differs)), along_edges=along_edges
    )


def _interior(plan: Plan) -> list[range]:
    """The rows and columns that lie more than half a receptive field from the edges."""
    if not plan.layers:
        return [range(0), range(0)]
    last = plan.layers[-1]
    pairs = zip(last.receptive_field, last.total_stride, strict=True)
    margins = [-(-(field // 2) // stride) for field, stride in pairs]
    margins = margins[::-1] if plan.transposes else margins
    return [range(m, max(side - m, m)) for m, side in zip(margins, plan.output, strict=False)]


def _top_rows(bands: Iterator[Array], height: int) -> Array:
    taken = [next(bands)]
    while (rows := sum(map(len, taken))) < height and rows * taken[0][0].size < _MOST_KEPT:
        taken.append(next(bands))
    return stack_rows(_alike(taken))


def _alike(bands: Sequence[Array]) -> Sequence[Array]:
    """All masked, if any is."""
    return list(map(np.ma.asarray, bands)) if any(map(np.ma.isMaskedArray, bands)) else bands
