"""When a value of ours agrees with one of theirs. Their type decides."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poolconv.engine.execute import Execution
from poolconv.engine.rounding import Rounding
from poolconv.engine.values import Values
from poolconv.errors import PoolconvError
from poolconv.formats.registry import Format
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, DType
from poolconv.pipeline.check.digits import half_unit
from poolconv.pipeline.check.slack import roundoff, split_slack, with_slack
from poolconv.pipeline.computation import Computation
from poolconv.pipeline.output_type import choose_output_type


class Band(NamedTuple):
    """Some rows of our result, in their type."""

    values: Array
    slack: Array | None = None  # Of the colours, for floats.


class Standard:
    """For one series of ours, and theirs of that type in that format."""

    def __init__(
        self, computation: Computation, dtype: DType, format: Format, tolerance: float | None
    ) -> None:
        self._computation, self.dtype, self._tolerance = computation, dtype, tolerance
        self._program = computation.program
        self.rounding = Rounding(dtype)
        if dtype.kind == "f":
            self._unit = max(roundoff(dtype), roundoff(FLOAT32))
        elif not format.is_array:
            with suppress(
                PoolconvError
            ):  # Where `run` would ask for a --range, values are clipped.
                self.rounding = self._as_run_would(format)

    def bands(self, threads: int) -> Iterator[Band]:
        """Those of every frame, one after another."""
        has_slack = self.dtype.kind == "f" and self._tolerance is None
        program = with_slack(self._computation, self._unit) if has_slack else self._program

        def finish(block: Array) -> Band:
            if not has_slack:
                return Band(self.stored(block, program.values))
            values, slack = split_slack(block, self._program.values.channels)
            with np.errstate(over="ignore"):
                return Band(values.astype(self.dtype), slack)

        execution = Execution(program, threads, Rounding.deferred(program.values))
        for _, bands in self._computation.stream(execution, finish):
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
        if absent.any() and (nodata := self._computation.series.header.nodata) is not None:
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

    def slack(self, band: Band, theirs: Array, places: Array | None) -> Array | float:
        """The error that their arithmetic may add."""
        if band.slack is None:
            return 0
        dtype = FLOAT32 if self.dtype == FLOAT64 and _were_float32(theirs, places) else self.dtype
        slack: Array = np.abs(np.asarray(band.values), dtype=FLOAT64)
        slack[~np.isfinite(slack)] = 0
        slack *= 4 * roundoff(dtype)  # Both were rounded into their type, and alpha a bit before.
        slack[:, :, : band.slack.shape[2]] += band.slack * (roundoff(dtype) / self._unit)
        slack += np.finfo(dtype).tiny  # Hardware may flush smaller values to 0.
        return slack

    def _as_run_would(self, format: Format) -> Rounding:
        """A picture of another depth keeps its brightness, and opaque stays opaque."""
        computation, values = self._computation, self._program.values.divided()
        options = replace(computation.options, dtype=self.dtype.name, range=None)
        chosen = choose_output_type(computation.header, computation.plan, values, format, options)
        has_alpha = computation.header.alpha and not computation.plan.mixes_channels
        return chosen.rounding._replace(opaque=chosen.white if has_alpha else None)


def _were_float32(theirs: Array, places: Array | None) -> bool:
    """Whether these fractions came from float32, before they were widened or printed."""
    finite = np.isfinite(values := np.asarray(theirs))
    values, room = values[finite], 0 if places is None else half_unit(places)[finite]
    with np.errstate(over="ignore"):
        are_float32 = np.abs(values.astype(FLOAT32) - values) <= room
    return bool(are_float32.all() and (values != np.rint(values)).any())
