"""When a value of ours agrees with one of theirs. Their type or their digits decide."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poolconv.engine import error_bounds
from poolconv.engine.computed import Computed
from poolconv.engine.error_bounds import roundoff
from poolconv.engine.rounding import Rounding, quotients
from poolconv.engine.tiles import Stage
from poolconv.engine.values import Values
from poolconv.errors import PoolconvError
from poolconv.formats.registry import Format
from poolconv.grids import Grid
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, DType
from poolconv.output.sample_type import choose_output_type
from poolconv.result import Result

_MOST_PLACES = 400  # Beyond any float.
_WITH_TIES = 1.001  # A value halfway between two decimals may seem a little further from both.


class BoundedBand(NamedTuple):
    """Some rows of our result, ready to be compared."""

    values: Array
    bound: Array | None = None  # Of the colours, for floats.
    rounded: int = 0  # The values that were rounded to be stored in their type,
    clipped: int = 0  # and those that were clipped.


class Criterion:
    """When one image of ours agrees with theirs, which has that type and came in that format.

    A picture cannot hold every value, so ours are stored in its type first. An array is compared
    with our values themselves, unless the search for a cause is `lenient`.
    """

    def __init__(
        self, result: Result, dtype: DType, format: Format, tolerance: float | None, lenient: bool
    ) -> None:
        self._result, self._tolerance, self._rounding = result, tolerance, None
        self.shape = result.plan.output
        if dtype.kind != "f" and (lenient or not format.is_array):
            self._rounding = Rounding(dtype)
        if self._rounding and not format.is_array:
            with suppress(
                PoolconvError
            ):  # Where `run` would ask for a --range, values are clipped.
                self._rounding = self._as_run_would(format, dtype)
        self.in_floats = dtype.kind == "f" or not (self._rounding or result.values.is_whole)
        self._float = dtype if dtype.kind == "f" else FLOAT64
        self._unit = max(roundoff(self._float), roundoff(FLOAT32))

    def bands(self, threads: int) -> Iterator[BoundedBand]:
        """Give those of every frame, one after another."""
        result, has_bounds = self._result, self.in_floats and self._tolerance is None
        result.check_held()
        steps = len(result.plan.layers)
        image = (
            _with_bounds(result, self._unit) if has_bounds else result.after(steps, divided=False)
        )

        def finish(block: Array) -> BoundedBand:
            if not has_bounds:
                return self.compared(block, result.values)
            values, bound = error_bounds.split_bounds(block, result.values.channels)
            with np.errstate(over="ignore"):
                return BoundedBand(values.astype(self._float), bound)

        for _, bands in image.bands(finish, threads):
            yield from bands

    @np.errstate(all="ignore")
    def compared(self, block: Array, values: Values) -> BoundedBand:
        """Return a block of ours as it is compared. In integers, NaN is masked."""
        absent, samples, rounding = np.ma.getmask(block), np.asarray(block), self._rounding
        if rounding and not values.is_finite:
            absent = absent | np.isnan(samples)
        if absent.any():
            samples = np.where(absent, samples.dtype.type(0), samples)
        rounded = clipped = 0
        if rounding:
            clipped = sum(
                rounding.store(samples, values, out := np.empty(block.shape, rounding.dtype))
            )
            if rounding.scales or not values.divided().is_whole:
                rounding._replace(dtype=FLOAT64).store(
                    samples, values, exact := np.empty(block.shape)
                )
                rounded = int(np.count_nonzero((exact != out) & (np.rint(exact) == out)))
        elif self.in_floats or not values.divided().is_whole:
            out = quotients(samples, values, FLOAT64).astype(self._float)
        else:
            out = samples
        return BoundedBand(
            np.ma.MaskedArray(out, absent) if absent.any() else out, None, rounded, clipped
        )

    def errors(self, ours: Array, theirs: Array) -> Array:
        """NaN and a missing sample are one thing, and infinitely far from any number."""
        mine, other = np.asarray(ours), np.asarray(theirs)
        absent, lacking = np.ma.getmask(ours), np.ma.getmask(theirs)
        if absent.any() and (nodata := self._result.source.header.nodata) is not None:
            lacking = lacking | (absent & (other == nodata))
        errors: Array
        if (common := np.result_type(mine.dtype, other.dtype)).kind == "f":
            with np.errstate(all="ignore"):
                errors = np.abs(np.subtract(mine, other, dtype=FLOAT64))
            if (
                mine.dtype.kind != "f" != other.dtype.kind
            ):  # Floats hide small gaps between 64 bits.
                errors = np.maximum(errors, mine.astype(np.uint64) != other.astype(np.uint64))
            if np.isnan(errors).any():
                errors[mine == other] = 0
                absent, lacking = absent | np.isnan(mine), lacking | np.isnan(other)
        else:  # The difference wraps in a signed type, and is right again as unsigned.
            errors = (np.maximum(mine, other) - np.minimum(mine, other)).view(f"u{common.itemsize}")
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
        is_widened = theirs.dtype == FLOAT64 and _were_float32(theirs, places)
        dtype = FLOAT32 if is_widened else self._float
        bound: Array = np.abs(np.asarray(band.values), dtype=FLOAT64)
        bound[~np.isfinite(bound)] = 0
        bound *= 4 * roundoff(dtype)  # Both were rounded into their type, and alpha a bit before.
        bound[:, :, : band.bound.shape[2]] += band.bound * (roundoff(dtype) / self._unit)
        bound += np.finfo(dtype).tiny  # Hardware may flush smaller values to 0.
        return bound

    def _as_run_would(self, format: Format, dtype: DType) -> Rounding:
        """A picture of another depth keeps its brightness, and opaque stays opaque."""
        result, values = self._result, self._result.values.divided()
        options = replace(result.options, dtype=dtype.name, range=None)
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
    terms = 0  # Of the conv just before, into whose weights and bias a norm may have been folded.
    for step, shape, output, rows, columns, *_ in layers[exact:]:
        terms *= step.slopes is not None
        own = unit + error_bounds.drift(terms) / 4
        terms = step.weight_count // (output.channels if step.mixes_channels else 1) or terms
        shape = shape._replace(channels=error_bounds.with_bounds(values).channels)
        *before, last = step.with_error_bounds(rows, columns, values, own)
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
        are_float32 = np.abs(values.astype(FLOAT32) - values) <= room * _WITH_TIES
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
