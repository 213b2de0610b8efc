"""What a step hands to the engine."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from poolconv.engine.rounding import Rounding
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.image.arrays import Array, DType

if TYPE_CHECKING:
    from poolconv.engine.folds import Fold


class Operation(NamedTuple):
    """A step made ready for one type of input. `compute` must see to these things:

    - It never writes into the block that it is given.
    - It returns the type of its `values`, which `as_whole` and `as_real` choose from a range.
    - Where the input's values are fractions, the block holds their numerators.
    - `patch.windows(patch.pad(block, fill))` has every window. Where padding must not count, the
      fill must be one that changes no result.
    - A window that touches a missing sample is missing, unless it `takes_masks`.
    - Alpha is the last channel, and the colours of invisible pixels must not count.

    Without a window, `engine.pointwise.on_colours` does all of that.
    """

    compute: Callable[[Array, Patch], Array]
    values: Values  # Of its result.
    work_bytes: int  # Of memory for each input sample, by which tiles are sized.
    groups: int | None = None  # Given if it mixes channels: within this many equal groups.
    takes_masks: bool = False  # Whether it sees to missing samples itself.
    varies_by_tile: bool = False  # Whether a float's last digit may depend on the tile's shape.
    rounding: Rounding | None = None  # Given if it only stores its input in another type.
    fold: "Fold | None" = None  # Given for a pool whose window can be put together from parts.

    @classmethod
    def folding(cls, fold: "Fold", result: Values, work: DType) -> "Operation":
        return cls(fold.over_windows, result, work.itemsize, takes_masks=True, fold=fold)
