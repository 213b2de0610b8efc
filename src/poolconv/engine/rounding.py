"""Putting results into the output's type: divided, scaled if asked, rounded once, and
clipped; and marking those that are missing."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from poolconv.engine.blocks import compact, copy_pixels
from poolconv.engine.values import Values, exact_float, holds
from poolconv.errors import PoolconvError, option
from poolconv.image.arrays import FLOAT32, FLOAT64, Array, DType, full_scale, limits


class Counts(NamedTuple):
    """Samples that were clipped at either end, or are missing."""

    low: int = 0
    high: int = 0
    missing: int = 0

    def plus(self, other: "Counts") -> "Counts":
        return Counts(self.low + other.low, self.high + other.high, self.missing + other.missing)


class NodataTakenError(PoolconvError):
    """A real result equals the value that was to mark missing ones."""


class Marking(NamedTuple):
    """How the output shows that a sample is missing."""

    fill: float = 0
    is_nodata: bool = False  # Whether the fill alone shows it, so that no result may equal it.
    masked: bool = False
    # What becomes of a pixel whose channels are all missing.
    pixels: Literal["kept", "all or none", "white", "transparent", "new alpha"] = "kept"


class Rounding(NamedTuple):
    """A value is stored as `(value - origin) * span / extent`, and at most as `ceiling`."""

    dtype: DType
    origin: float = 0
    span: float = 1
    extent: float = 1
    ceiling: float | None = None
    opaque: float | None = None  # Given if the last channel is alpha, which is scaled on its own.
    flatten: bool = False  # Lay the picture over white and drop its alpha.
    marking: Marking | None = None  # Given if samples can be missing.
    divides: bool = True
    rule: str = "half-even"
    may_clip: bool = True
    # Given if it does all the rounding and saturating itself.
    requantize: Callable[[Array, Values], tuple[Array, Counts]] | None = None

    @classmethod
    def none(cls, values: Values) -> "Rounding":
        """The values themselves."""
        return cls(values.divided().dtype, marking=Marking(masked=True) if values.missing else None)

    @classmethod
    def deferred(cls, values: Values) -> "Rounding":
        """The blocks as they are, for further steps."""
        return cls.none(values)._replace(dtype=values.dtype, divides=False)

    @property
    def scales(self) -> bool:
        return self.origin != 0 or self.span != self.extent

    def empty(self, shape: tuple[int, ...]) -> Array:
        """Room for results of this shape, which ends in their channels."""
        gains_alpha = bool(self.marking and self.marking.pixels == "new alpha")
        out = np.empty((*shape[:-1], shape[-1] - self.flatten + gains_alpha), self.dtype)
        return np.ma.MaskedArray(out, False) if self.marking and self.marking.masked else out

    def store(self, block: Array, values: Values, out: Array) -> Counts:
        if self.marking is None:
            return self._store(block, values, out)
        missing, samples = np.ma.getmaskarray(block), np.asarray(block)
        if amount := int(np.count_nonzero(missing)):  # Zeroed once scaled, so that none is clipped.
            samples = np.where(missing, samples.dtype.type(self.origin * values.divisor), samples)
        stored = np.asarray(out)[:, :, : block.shape[2] - self.flatten]
        counts = self._store(samples, values, stored)
        self._mark(self.marking, missing[:, :, : stored.shape[2]], stored, out)
        return counts._replace(missing=amount)

    def _mark(self, marking: Marking, missing: Array, stored: Array, out: Array) -> None:
        from poolconv.image.nodata import equals_nodata

        colours = slice(stored.shape[2] - (self.opaque is not None and not self.flatten))
        if (
            marking.is_nodata
            and (equals_nodata(stored, marking.fill) > missing)[:, :, colours].any()
        ):
            raise NodataTakenError(
                f"a result equals {marking.fill}, which marks missing samples; use a wider --dtype"
            )
        np.copyto(
            stored[:, :, colours], stored.dtype.type(marking.fill), where=missing[:, :, colours]
        )
        if marking.masked:
            np.ma.getmaskarray(out)[...] = missing
        if marking.pixels == "kept":
            return
        gone, white = missing.all(axis=2), self.ceiling or full_scale(self.dtype)
        if marking.pixels == "all or none":
            if (missing.any(axis=2) > gone).any():
                raise PoolconvError("a mask cannot hide single channels; use a wider --dtype")
            return
        if marking.pixels == "new alpha":
            out[:, :, -1] = white
        out[gone] = white if marking.pixels == "white" else 0

    def _store(self, block: Array, values: Values, out: Array) -> Counts:
        if not self.divides:
            copy_pixels(out, block)
            return Counts()
        if self.requantize:
            out[...], counts = self.requantize(block, values)
            return counts
        rescales_alpha = self.opaque is not None and self.opaque != values.divided().opaque
        if self.scales or self.flatten or rescales_alpha:
            block, low, high = self._mapped(block, values), -math.inf, math.inf
        elif self.dtype.kind == "f":
            block, low, high = quotients(block, values, self.dtype), -math.inf, math.inf
        else:
            block, low, high = self._nearly_whole(block, values), *_rounded_range(values)
        if self.dtype.kind == "f":
            copy_pixels(out, block)
            return Counts()

        least, most = limits(self.dtype)[0], self.ceiling or limits(self.dtype)[1]
        if block.dtype.kind == "f":
            block = RULES[self.rule](compact(block, np.result_type(block.dtype, self.dtype)))
            if not (values.is_whole and math.isfinite(high)):
                low, high = self._measured(block, values, may_be_negative=low < 0)
        counts = Counts()
        if low < least or high > most:
            unclipped, (block, counts) = block, clip(compact(block), least, most)
            if any(counts) and not self.may_clip:
                label = unclipped.max() if counts.high else unclipped.min()
                raise PoolconvError(
                    f"{self.dtype} cannot hold the label {label}; write a wider type, as TIFF can"
                )
        copy_pixels(out, block)
        return counts

    def _nearly_whole(self, block: Array, values: Values) -> Array:
        """The rounded values, or floats that round to them."""
        divisor, half = values.divisor, values.divisor // 2
        if divisor == 1:
            return block
        if values.is_whole and holds(values.dtype, 0, max(values.high + half, divisor)):
            block = compact(block)  # NumPy divides by one number as fast as it shifts.
            if self.rule == "floor":
                return block // divisor
            if self.rule == "half-even":
                rounded = _nudged(block, divisor)
                rounded //= divisor
                return rounded
        # A quotient that is no half lies at least 1 / (2 x divisor) from one.
        is_short = values.is_whole and exact_float(2 * values.magnitude) is FLOAT32
        return quotients(block, values, FLOAT32 if is_short else FLOAT64)

    def _measured(self, block: Array, values: Values, may_be_negative: bool) -> tuple[float, float]:
        """Rounding errors can carry a float past its planned range, so look. NaN shows too."""
        low, high = block.min().item() if may_be_negative else 0, block.max().item()
        if math.isnan(high):
            raise PoolconvError(
                f"{self.dtype} cannot hold the NaN in the result; keep floats, in NPY or TIFF"
            )
        is_blurred = values.is_fraction and not exact_float(max(-low, high) * values.divisor)
        if is_blurred and self.dtype.itemsize == 8 and not exact_float(2 * max(-low, high)):
            raise PoolconvError(
                "these fractions have too many digits to round exactly; "
                f"use {option('dtype', 'float64')}"
            )
        return low, high

    def _mapped(self, block: Array, values: Values) -> Array:
        origin, extent = self.origin * values.divisor, self.extent * values.divisor
        if values.is_whole:  # So are its extremes, which came here as floats.
            origin, extent = round(origin), round(extent)
        mapped = np.array(compact(block), FLOAT64)
        mapped -= origin
        mapped *= self.span
        mapped /= extent
        if self.opaque is None:
            return mapped
        mapped[:, :, -1] = block[:, :, -1].astype(FLOAT64) * self.opaque / values.opaque
        if not self.flatten:
            return mapped
        share = mapped[:, :, -1:].clip(0, self.opaque) / self.opaque
        flat: Array = mapped[:, :, :-1] * share + self.opaque * (1 - share)
        return flat


def _nudged(numerators: Array, divisor: int) -> Array:
    """Such that dividing and flooring rounds half to even."""
    if divisor % 2:  # No quotient is a half.
        return numerators + divisor // 2
    nudged = numerators // divisor
    nudged &= 1  # An odd quotient's half rounds up.
    nudged += numerators
    nudged += divisor // 2 - 1
    return nudged


def _half_up(values: Array) -> Array:
    below = np.floor(values)  # Adding a half first would round the sum.
    rounded: Array = below + (values - below >= 0.5)
    return rounded


RULES: dict[str, Callable[[Array], Array]] = {
    "half-even": np.rint,
    "half-up": _half_up,
    "half-away": lambda values: np.copysign(_half_up(np.abs(values)), values),
    "floor": np.floor,
    "trunc": np.trunc,
}


def quotients(block: Array, values: Values, dtype: DType) -> Array:
    """The values that a block stands for, each rounded once to a float of at least that type."""
    if values.divisor == 1:
        return block
    is_short = values.is_whole and exact_float(max(values.magnitude, values.divisor)) is FLOAT32
    divided: Array = np.divide(compact(block), values.divisor, dtype=dtype if is_short else FLOAT64)
    return divided


def _rounded_range(values: Values) -> tuple[float, float]:
    if not values.is_whole:
        return values.low / values.divisor, values.high / values.divisor
    return values.low // values.divisor, -(-values.high // values.divisor)


def clip(block: Array, least: float, most: float) -> tuple[Array, Counts]:
    own_least, own_most = limits(block.dtype)
    floor, ceiling = block.dtype.type(max(least, own_least)), block.dtype.type(min(most, own_most))
    if ceiling.item() > most:  # The largest 64-bit integers round up as floats.
        ceiling = np.nextafter(ceiling, 0)
    counts = Counts(int(np.count_nonzero(block < floor)), int(np.count_nonzero(block > ceiling)))
    return block.clip(floor, ceiling) if any(counts) else block, counts
