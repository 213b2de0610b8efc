"""Keeping a small likeness of an image whose bands stream by."""

import math
from collections.abc import Iterable

import numpy as np

from poolconv.engine.tiles import Tile
from poolconv.engine.values import Values
from poolconv.geometry import Shape
from poolconv.image.arrays import Array, cut, stack_rows


class Sampler:
    """Averages over squares that fit the `room`, with the true extremes and some exact `tiles`."""

    values: Values

    def __init__(self, shape: Shape, room: tuple[int, int], tiles: Iterable[Tile] = ()) -> None:
        self.shape = shape
        self.shrink = max(-(-shape.height // room[0]), -(-shape.width // room[1]))
        self.least, self.most = math.inf, -math.inf  # Of the finite colours.
        self.missing = self.nans = 0
        everything = range(shape.height), range(shape.width)
        self._tiles: dict[Tile, list[Array]] = {
            tile: [] for tile in (tiles if self.shrink > 1 else [everything])
        }
        squares = -(-shape.height // self.shrink), -(-shape.width // self.shrink), shape.channels
        self._sums, self._weights = np.zeros(squares), np.zeros(squares)
        self._present = np.zeros(squares, bool)
        self._top = 0

    def __call__(self, band: Array, values: Values) -> None:
        self.values, top = values, self._top
        for (rows, columns), pieces in self._tiles.items():
            if rows.start < top + len(band) and top < rows.stop:
                pieces.append(band[max(rows.start - top, 0) : rows.stop - top, cut(columns)].copy())
        samples = np.asarray(band)
        present = ~np.ma.getmaskarray(band) if values.missing else None
        usable = self._measure(samples, present)
        if self.shrink > 1:
            with np.errstate(all="ignore"):
                self._average(samples, present, usable)
        self._top += len(band)

    def tile(self, rows: range, columns: range) -> Array:
        """Exact values: one of the tiles asked for, or any if nothing had to shrink."""
        if self.shrink > 1:
            return stack_rows(self._tiles[rows, columns])
        (pieces,) = self._tiles.values()
        if len(pieces) > 1:
            pieces[:] = [stack_rows(pieces)]
        return pieces[0][cut(rows), cut(columns)]

    def likeness(self) -> Array:
        """Masked where samples can be missing. A square with no finite sample is NaN."""
        if self.shrink == 1:
            return self.tile(range(self.shape.height), range(self.shape.width))
        with np.errstate(all="ignore"):
            averages: Array = self._sums / self._weights
        if self.values.alpha:
            averages[averages[:, :, -1] == 0] = 0
        return np.ma.MaskedArray(averages, ~self._present) if self.values.missing else averages

    def _measure(self, samples: Array, present: Array | None) -> Array | None:
        """Returns which samples are finite and present, unless all are."""
        usable = present
        if present is not None:
            self.missing += present.size - int(np.count_nonzero(present))
        if samples.dtype.kind == "f" and not (finite := np.isfinite(samples)).all():
            usable = finite if present is None else finite & present
            nans = np.isnan(samples) if present is None else np.isnan(samples) & present
            self.nans += int(np.count_nonzero(nans))
        colours = np.s_[:, :, : samples.shape[2] - self.values.alpha]
        counted = samples[colours] if usable is None else samples[colours][usable[colours]]
        if counted.size:
            self.least = min(self.least, counted.min().item())
            self.most = max(self.most, counted.max().item())
        return usable

    def _average(self, samples: Array, present: Array | None, usable: Array | None) -> None:
        weights = usable
        if usable is not None:
            samples = np.where(usable, samples, 0)
        if self.values.alpha:  # A colour counts as far as it is visible.
            weights = np.ones(samples.shape) if usable is None else usable.astype(float)
            weights[:, :, :-1] *= samples[:, :, -1:]
            samples = samples * weights
        starts = np.arange(0, self.shape.width, self.shrink)
        widths = np.diff(starts, append=self.shape.width)[:, None]

        def totals(rows: Array) -> Array:
            return np.add.reduceat(rows.sum(axis=0, dtype=float), starts)

        for square in range(
            self._top // self.shrink, -(-(self._top + len(samples)) // self.shrink)
        ):
            top = square * self.shrink - self._top
            rows = slice(max(top, 0), top + self.shrink)
            self._sums[square] += totals(samples[rows])
            self._weights[square] += (
                widths * len(samples[rows]) if weights is None else totals(weights[rows])
            )
            if present is not None:
                self._present[square] |= totals(present[rows]) > 0
