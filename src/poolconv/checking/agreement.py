"""When a value of ours agrees with one of theirs. Their type or their digits decide."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poolconv.engine import error_bounds
from poolconv.engine.computed import Computed
from poolconv.engine.error_bounds import roundoff
from poolconv.engine.rounding import Rounding
from poolconv.engine.tiles import Stage
from poolconv.engine.values import Values
from poolconv.errors import PoolconvError
from poolconv.formats.registry import Format
from poolconv.grids import Grid
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, DType
from poolconv.output.sample_type import choose_output_type
from poolconv.result import Result

_MOST_PLACES = 400  # Beyond any float.


class BoundedBand(NamedTuple):
    """Some rows of our result, in their type."""

    values: Array
    bound: Array | None = None  # Of the colours, for floats.


class Criterion:
    """When one image of ours agrees with theirs, which has that type and came in that format."""

    def __init__(
        self, result: Result, dtype: DType, format: Format, tolerance: float | None
    ) -> None:
        self._result, self.dtype, self._tolerance = result, dtype, tolerance
        self.rounding = Rounding(dtype)
        if dtype.kind == "f":
            self._unit = max(roundoff(dtype), roundoff(FLOAT32))
        elif not format.is_array:
            with suppress(
                PoolconvError
            ):  # Where `run` would ask for a --range, values are clipped.
                self.rounding = self._as_run_would(format)

    def bands(self, threads: int) -> Iterator[BoundedBand]:
        """Those of every frame, one after another."""
        has_bounds = self.dtype.kind == "f" and self._tolerance is None
        result = self._result
        result.check_held()
        steps = len(result.plan.layers)
        image = (
            _with_bounds(result, self._unit) if has_bounds else result.after(steps, divided=False)
        )

        def finish(block: Array) -> BoundedBand:
            if not has_bounds:
                return BoundedBand(self.stored(block, result.values))
            values, bound = error_bounds.split_bounds(block, result.values.channels)
            with np.errstate(over="ignore"):
                return BoundedBand(values.astype(self.dtype), bound)

        for _, bands in image.bands(finish, threads):
            yield from bands

    def stored(self, block: Array, values: Values) -> Array:
        """A block in their type. Where an integer cannot say NaN, it is masked."""
        absent, samples = np.ma.getmask(block), np.asarray(block)
        if self.dtype.kind != "f" and not values.is_finite:
            absent = absent | np.isnan(samples)
        if absent.any():
            samples = np.where(absent, samples.dtype.type(0), samples)
        out = np.empty(block.shape, FLOAT64 if self.dtype.kind == "f" else self.dtype)
        with np.errstate(all="ignore"):
            self.rounding._replace(dtype=out.dtype).store(samples, values, out)
            out = out.astype(self.dtype, copy=False)
        return np.ma.MaskedArray(out, absent) if absent.any() else out

    def errors(self, ours: Array, theirs: Array) -> Array:
        """NaN and a missing sample are one thing, and infinitely far from any number."""
        mine, other = np.asarray(ours), np.asarray(theirs)
        absent, lacking = np.ma.getmask(ours), np.ma.getmask(theirs)
        if absent.any() and (nodata := self._result.source.header.nodata) is not None:
            lacking = lacking | (absent & (other == nodata))
        errors: Array
        if self.dtype.kind == "f":
            with np.errstate(all="ignore"):
                errors = np.abs(np.subtract(mine, other, dtype=FLOAT64))
            if np.isnan(errors).any():
                errors[mine == other] = 0
                absent, lacking = absent | np.isnan(mine), lacking | np.isnan(other)
        else:  # The difference wraps in a signed type, and is right again as unsigned.
            errors = (np.maximum(mine, other) - np.minimum(mine, other)).view(f"u{mine.itemsize}")
        if absent.any() or lacking.any():
            errors = np.where(absent != lacking, np.inf, np.where(absent, 0, errors))
        return errors

    def margin(self, places: Array | None) -> Array | float:
        """The error that is allowed whatever the arithmetic was."""
        if self._tolerance is not None:
            return self._tolerance
        return 0 if places is None else half_unit(places)

    def bound(self, band: BoundedBand, theirs: Array, places: Array | None) -> Array | float:
        """The error that their arithmetic may add."""
        if band.bound is None:
            return 0
        dtype = FLOAT32 if self.dtype == FLOAT64 and _were_float32(theirs, places) else self.dtype
        bound: Array = np.abs(np.asarray(band.values), dtype=FLOAT64)
        bound[~np.isfinite(bound)] = 0
        bound *= 4 * roundoff(dtype)  # Both were rounded into their type, and alpha a bit before.
        bound[:, :, : band.bound.shape[2]] += band.bound * (roundoff(dtype) / self._unit)
        bound += np.finfo(dtype).tiny  # Hardware may flush smaller values to 0.
        return bound

    def _as_run_would(self, format: Format) -> Rounding:
        """A picture of another depth keeps its brightness, and opaque stays opaque."""
        result, values = self._result, self._result.values.divided()
        options = replace(result.options, dtype=self.dtype.name, range=None)
        chosen = choose_output_type(result.given, result.plan, values, format, options)
        has_alpha = result.given.alpha and not result.plan.mixes_channels
        return chosen.rounding._replace(opaque=chosen.white if has_alpha else None)


def _with_bounds(result: Result, unit: float) -> Computed:
    """Return the result with its error bounds beside it, for roundings of that relative size."""
    layers = result.plan.layers
    # Whole numbers must be equal, so the bounds begin after the last step that rounds.
    exact = max((n for n, layer in enumerate(layers, 1) if layer.step.rounds_to), default=0)
    start = result.after(exact)
    stages = [Stage.pointwise(error_bounds.first_bounds(start.values, unit), start.header.shape)]
    values = error_bounds.as_floats(start.values)
    for step, shape, output, rows, columns, *_ in layers[exact:]:
        shape = shape._replace(channels=error_bounds.with_bounds(values).channels)
        *before, last = step.with_error_bounds(rows, columns, values, unit)
        stages += (Stage.pointwise(operation, shape) for operation in before)
        stages.append(Stage.of(last, shape.channels, rows, columns, step.mirror, step.depth))
        alpha = values.alpha and not step.mixes_channels
        values = values._replace(channels=output.channels, alpha=alpha)
    return result.after(exact, *stages, divided=False)


def _were_float32(theirs: Array, places: Array | None) -> bool:
    """Whether these fractions came from float32, before they were widened or printed."""
    finite = np.isfinite(values := np.asarray(theirs))
    values, room = values[finite], 0 if places is None else half_unit(places)[finite]
    with np.errstate(over="ignore"):
        are_float32 = np.abs(values.astype(FLOAT32) - values) <= room
    return bool(are_float32.all() and (values != np.rint(values)).any())


def places_shown(grid: Grid) -> Array:
    """For each cell, the decimal places to which it was rounded.

    A whole number among decimals has only dropped its zeros: 4 beside 3.25 is 4.00.
    """
    places = np.empty((len(grid.rows), grid.width), np.int16)
    figures = np.empty_like(places)
    is_bare = np.empty(places.shape, bool)
    for index, row in enumerate(grid.rows):
        places[index], figures[index], is_bare[index] = zip(*map(_measure, row.cells), strict=True)
    decimals = ~is_bare & (places < _MOST_PLACES)
    if not decimals.any():
        return np.full_like(places, _MOST_PLACES)
    # The others show either a fixed number of places, or of significant figures.
    implied = np.minimum(places[decimals].max(), figures[decimals].max() - figures).clip(min=0)
    return np.where(is_bare, implied, places)


def half_unit(places: Array) -> Array:
    half: Array = 0.5 * 10.0 ** -places.astype(float)
    return half


def _measure(cell: str) -> tuple[int, int, bool]:
    """Its places, its significant figures, and whether it is digits alone."""
    mantissa, _, exponent = cell.lower().lstrip("+-").partition("e")
    whole, _, fraction = mantissa.partition(".")
    if "/" in cell or not (whole + fraction).isdecimal():  # A fraction, NaN or infinity is exact.
        return _MOST_PLACES, 0, False
    places = max(min(len(fraction) - float(exponent or 0), _MOST_PLACES), -_MOST_PLACES)
    figures = min(len((whole + fraction).lstrip("0")), _MOST_PLACES)
    return int(places), figures, not (fraction or exponent)
