"""Which samples count: not one that is missing, a NaN to omit, or a colour under no alpha.

Where samples can be missing, blocks are masked arrays. Pools leave out what does not count, through
`Validity`. Every other operation is shown plain samples, and `propagating` carries their mask.
"""

import math
from typing import NamedTuple

import numpy as np

from poolconv.engine.blocks import compact, spread
from poolconv.engine.folds import fold_windows
from poolconv.engine.operation import Operation
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.geometry import Mirror
from poolconv.image.arrays import Array, mirror_view


class Validity(NamedTuple):
    """Each mask is None if it would hold for every sample of every block."""

    samples: Array
    present: Array | None  # Not missing.
    usable: Array | None  # And not a NaN to omit.
    counted: Array | None  # And, if a colour, visible.

    @classmethod
    def of(cls, block: Array, values: Values, omit_nan: bool) -> "Validity":
        samples = compact(np.asarray(block))
        present = usable = ~compact(np.ma.getmaskarray(block)) if values.missing else None
        if omit_nan:
            usable = _both(present, ~np.isnan(samples))
        counted = usable
        if values.alpha:
            visible = spread(samples[:, :, -1:] > 0, values.channels)
            visible[:, :, -1] = True
            counted = _both(usable, visible)
        return cls(samples, present, usable, counted)

    def filled(self, neutral: float) -> Array:
        """The samples, with a value that changes no result in place of those that do not count."""
        if self.counted is None or self.counted.all():
            return self.samples
        return np.where(self.counted, self.samples, self.samples.dtype.type(neutral))


def all_count(values: Values, omit_nan: bool) -> bool:
    return not (values.missing or values.alpha or omit_nan)


def conclude(pooled: Array, values: Values, counted: Array | None, present: Array | None) -> Array:
    """The answers for windows in which nothing counted, given where something did, or was present.

    A window of NaN is NaN, a transparent result has no colour, and a window of gaps is missing.
    """
    if counted is not None and not counted.all():
        pooled = np.where(counted, pooled, 0 if values.is_finite else math.nan)
    if values.alpha:
        pooled = np.where(spread(pooled[:, :, -1:] > 0, values.channels), pooled, 0)
    return pooled if present is None else np.ma.MaskedArray(pooled, present == 0)


def propagating(operation: Operation, mirror: Mirror) -> Operation:
    """Make an operation carry masks: a window that touches a missing sample is missing."""
    if operation.takes_masks or not operation.values.missing:
        return operation

    def compute(block: Array, patch: Patch) -> Array:
        missing, samples = compact(np.ma.getmaskarray(block)), np.asarray(block)
        if not missing.any():
            return np.ma.MaskedArray(operation.compute(samples, patch), False)
        result = operation.compute(np.where(missing, samples.dtype.type(0), samples), patch)
        if groups := operation.groups:
            missing = missing.reshape(*missing.shape[:2], groups, -1).max(axis=3)
        touched = mirror_view(fold_windows(patch.pad(missing), patch, np.maximum), mirror)
        repeats = result.shape[2] // touched.shape[2]
        return np.ma.MaskedArray(result, touched.repeat(repeats, axis=2))

    return operation._replace(compute=compute, takes_masks=True)


def _both(first: Array | None, second: Array) -> Array:
    return second if first is None else first & second
