"""What other programs do and no step of ours does. These serve only to test a cause."""

import numpy as np

from poolconv.engine.rounding import Rounding
from poolconv.engine.values import INT64, Values
from poolconv.engine.windows import Operation, Patch
from poolconv.errors import PoolconvError
from poolconv.geometry import Axis
from poolconv.image.arrays import Array, full_scale
from poolconv.steps import Flip, Quantize


class ReverseColours(Flip):
    """RGB to BGR, and back. Alpha stays last."""

    kind = "reverse-colours"

    def __init__(self) -> None:
        pass

    def __str__(self) -> str:
        return self.kind

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        order = [2, 1, 0, *range(3, values.channels)]
        return Operation(
            lambda block, patch: block[:, :, order], values, values.dtype.itemsize, takes_masks=True
        )


class Wrap(Quantize):
    """Round, and keep only the low bits, as a cast does."""

    kind = "wrap"

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        dtype, rounding = np.dtype(self.rounds_to), Rounding(INT64, rule=self.rounding)

        def compute(block: Array, patch: Patch) -> Array:
            if any(rounding.store(block, values, whole := rounding.empty(block.shape))):
                raise PoolconvError("a cast of values beyond 64 bits is not defined")
            return whole.astype(dtype)

        result = Values.of(
            dtype,
            values.channels,
            alpha=values.alpha,
            opaque=full_scale(dtype),
            missing=values.missing,
        )
        return Operation(compute, result, INT64.itemsize)
