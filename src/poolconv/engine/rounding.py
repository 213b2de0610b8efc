"""Putting results into the output's type: scaled if asked, rounded half to even once, clipped."""

import math
from typing import NamedTuple

import numpy as np

from poolconv.engine.blocks import compact, copy_pixels
from poolconv.engine.values import Values
from poolconv.errors import PoolconvError
from poolconv.image.arrays import FLOAT64, Array, DType, limits


class Clipped(NamedTuple):
    low: int = 0
    high: int = 0

    def plus(self, other: "Clipped") -> "Clipped":
        return Clipped(self.low + other.low, self.high + other.high)


class Rounding(NamedTuple):
    """A value is stored as `(value - origin) * span / extent`, and at most as `ceiling`."""

    dtype: DType
    origin: float = 0
    span: float = 1
    extent: float = 1
    ceiling: float | None = None
    opaque: float | None = None  # Given if the last channel is alpha, which is scaled on its own.
    flatten: bool = False  # Lay the picture over white and drop its alpha.

    @property
    def scales(self) -> bool:
        return self.origin != 0 or self.span != self.extent

    def store(self, block: Array, values: Values, out: Array) -> Clipped:
        low, high = values.low, values.high
        if self.scales or self.flatten or self.opaque not in (None, values.opaque):
            block = self._mapped(block, values)
            low, high = -math.inf, math.inf
        if self.dtype.kind == "f":
            copy_pixels(out, block)
            return Clipped()

        least, most = limits(self.dtype)[0], self.ceiling or limits(self.dtype)[1]
        if block.dtype.kind == "f":
            block = np.rint(compact(block, np.result_type(block.dtype, self.dtype)))
            # Rounding errors can carry a float past its planned range, so look. NaN shows too.
            low, high = block.min().item() if low < 0 else 0, block.max().item()
            if math.isnan(high):
                raise PoolconvError(
                    f"{self.dtype} cannot hold the NaN in the result; write NPY or TIFF"
                )
        clipped = Clipped()
        if low < least or high > most:
            block, clipped = _clip(compact(block), least, most)
        copy_pixels(out, block)
        return clipped

    def _mapped(self, block: Array, values: Values) -> Array:
        mapped = np.array(compact(block), FLOAT64)
        mapped -= self.origin
        mapped *= self.span
        mapped /= self.extent
        if self.opaque is None:
            return mapped
        mapped[:, :, -1] = block[:, :, -1].astype(FLOAT64) * self.opaque / values.opaque
        if not self.flatten:
            return mapped
        share = mapped[:, :, -1:].clip(0, self.opaque) / self.opaque
        flat: Array = mapped[:, :, :-1] * share + self.opaque * (1 - share)
        return flat


def _clip(block: Array, least: float, most: float) -> tuple[Array, Clipped]:
    own_least, own_most = limits(block.dtype)
    floor, ceiling = block.dtype.type(max(least, own_least)), block.dtype.type(min(most, own_most))
    if ceiling.item() > most:  # The largest 64-bit integers round up as floats.
        ceiling = np.nextafter(ceiling, 0)
    clipped = Clipped(int(np.count_nonzero(block < floor)), int(np.count_nonzero(block > ceiling)))
    return block.clip(floor, ceiling) if any(clipped) else block, clipped
