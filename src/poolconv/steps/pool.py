"""The pool step."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from poolconv.errors import UsageError, choose
from poolconv.geometry import Axis, Sides
from poolconv.spelling import count, number
from poolconv.steps import syntax
from poolconv.steps.conv import PAD_VALUES, Conv
from poolconv.steps.step import (
    ONE,
    Arithmetic,
    PaddingLike,
    PairLike,
    Site,
    SlidingStep,
    Step,
    Variant,
    as_pair,
    sliding_keys,
)
from poolconv.steps.syntax import Key, choice, spell, switch

if TYPE_CHECKING:
    from poolconv.engine.error_bounds import Growth
    from poolconv.engine.operation import Operation
    from poolconv.engine.values import Values
    from poolconv.steps.window import Window

POOL_METHODS = ("max", "min", "avg", "sum", "median", "mode")
_MOST_COLOURS = 4
NAN_RULES = ("propagate", "omit")


def _size(name: str, text: str) -> tuple[int, int] | str:
    return choose(name, text, ["global"]) if text.strip().isalpha() else syntax.pair(name, text)


class Pool(SlidingStep):
    """Reduce each window to one value.

    Args:
        method: "max", "min", "avg", "sum", "median" or "mode".
        size: The window: one number, (rows, columns), or "global" for the whole image.
        stride: The step from one window to the next. By default it is the size.
        padding: One number, (rows, columns), (top, left, bottom, right), or a rule: "valid",
            "same", "same-lower" or "full". Padding never wins, and is not counted.
        dilation: The step between a window's taps.
        ceil: Keep a last window that hangs over the edge.
        count_padding: Let "avg" divide by the padding too, as PyTorch does.
        nan: With "propagate" a NaN makes its windows NaN; "omit" leaves it out.

    >>> from poolconv import apply
    >>> apply([[1, 3, 2], [4, 6, 1]], Pool("avg", size=2, ceil=True)).tolist()
    [[3.5, 1.5]]
    """

    kind = "pool"
    keys = (
        choice("method", POOL_METHODS, "What each window becomes"),
        Key("size", "N|WxH|global", "Size of the window. Default: 2.", _size),
        *sliding_keys("the size"),
        switch("ceil", "Keep a last, partial window."),
        switch("count-padding", "Let avg divide by the padding too."),
        choice("nan", NAN_RULES, "What a window does with NaN"),
    )

    def __init__(
        self,
        method: str = "max",
        size: PairLike | str = 2,
        *,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        dilation: PairLike = 1,
        ceil: bool = False,
        count_padding: bool = False,
        nan: str = "propagate",
    ) -> None:
        super().__init__(padding, dilation)
        self.method = choose("method", method, POOL_METHODS)
        self.size = None if isinstance(size, str) and size == "global" else as_pair("size", size)
        self.stride = self.size if stride is None else as_pair("stride", stride)
        self.ceil = bool(ceil)
        self.count_padding = bool(count_padding)
        self.nan = choose("nan rule", nan, NAN_RULES)
        self.keeps_labels = self.votes = self.method == "mode"
        self.keeps_scale = self.method != "sum"
        self.picks_a_pixel = self.method in ("max", "min")
        if count_padding and self.method != "avg":
            raise UsageError(f"count-padding applies only to avg, not to {self.method}")
        if self.size is None and (self.padding not in (Sides(), "valid") or self.dilation != ONE):
            raise UsageError("a global pool reads the whole image; drop its padding and dilation")

    def __str__(self) -> str:
        return spell(
            self.kind,
            self.method,
            size=self.size or "global",
            stride=self.stride,
            **self._unusual_spacing(),
            ceil=self.ceil,
            count_padding=self.count_padding,
            nan=self.nan != "propagate" and self.nan,
        )

    def axis(self, index: int, length: int) -> Axis:
        size = self.size[index] if self.size else length
        stride = self.stride[index] if self.stride else size
        return self._padded(Axis(length, size, stride, ceil=self.ceil), index)

    def accepts(self, axis: Axis) -> bool:
        return not axis.has_empty_window()

    def terms_summed(self, rows: Axis, columns: Axis) -> int:
        return rows.size * columns.size if self.method == "sum" else 1

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine.pool import Pooling

        pooling = Pooling(
            self.method,
            rows,
            columns,
            is_full=self.size is not None and self.padding in (Sides(), "valid") and not self.ceil,
            count_padding=self.count_padding,
            omit_nan=self.nan == "omit" and not values.is_finite,
        )
        return pooling.operation(values)

    def explain(self, window: Window) -> Arithmetic:
        value, (numbers, nans, total) = number(window.value), window.census
        if nans and self.nan != "omit":
            numbers, total = numbers + nans, math.nan
        amount = count(numbers, "value")
        if window.winner:
            row, column = window.winner
            return Arithmetic([f"The {self.method} is {value}, at row {row}, column {column}."])
        if self.method != "avg":
            remark = _on_the_vote(window) if self.votes else ""
            return Arithmetic([f"The {self.method} of {amount} is {value}{remark}."])
        spelled = number(total)
        padding = window.padding if self.count_padding else 0
        divisor = f"({numbers} + {padding} of padding)" if padding else numbers
        return Arithmetic(
            [
                f"The sum of {amount} is {spelled}.",
                f"The average is {spelled} / {divisor} = {value}.",
            ]
        )

    def with_error_bounds(
        self, rows: Axis, columns: Axis, values: Values, unit: float
    ) -> list[Operation]:
        """A max or a sum bounds its own errors, by pooling them. So a global one still streams."""
        from poolconv.engine.error_bounds import before_a_sum, with_bounds

        if self.method not in ("max", "avg", "sum"):
            return super().with_error_bounds(rows, columns, values, unit)
        loss = (
            [] if self.method == "max" else [before_a_sum(rows.size * columns.size, values, unit)]
        )
        return [*loss, self.operation(rows, columns, with_bounds(values))]

    def _error_growth(self, rows: Axis, columns: Axis, colours: Values, unit: float) -> Growth:
        from poolconv.engine.error_bounds import of_choices

        return of_choices(Pool("max", padding="same").operation(rows, columns, colours), unit)

    def variants(self, site: Site) -> Iterator[Variant]:
        did = f"{'dropped' if self.ceil else 'kept'} the last, partial window"
        yield self.setting("ceil", did, resizes=True, ceil=not self.ceil)
        did = f"{'did not count' if self.count_padding else 'counted'} the padding in the average"
        yield self.setting("count-padding", did, count_padding=not self.count_padding)
        yield from self._window_variants(site, self.size, self.stride)
        # Copies of a window's own pixels change no extreme.
        for mode in ["zeros"] if self.picks_a_pixel else PAD_VALUES:
            did = f"padded with {PAD_VALUES[mode]}, which took part in the pool"
            into = partial(_padded_first, site.rows.length, site.columns.length, mode)
            yield Variant("pad-mode", did, "the padding added before the pool", into=into)
        uncounted = {"count_padding": False} if self.count_padding else {}
        for name in POOL_METHODS:
            is_likely = name != "mode" or site.channels <= _MOST_COLOURS  # Features have no mode.
            if is_likely and name != self.method:
                did = f"pooled by {name}, not by {self.method}"
                yield self.setting("method", did, resizes=False, method=name, **uncounted)


def _padded_first(height: int, width: int, mode: str, pool: Pool) -> list[Step]:
    """Return steps that add a pool's padding as values, which also fill up a partial window."""
    rows, columns = pool.axis(0, height), pool.axis(1, width)
    bottom, right = (axis.extent.stop - axis.length for axis in (rows, columns))
    padding = Conv("1", padding=(rows.before, columns.before, bottom, right), pad_mode=mode)
    return [padding, pool.replace(padding=0, ceil=False, count_padding=False)]


def _on_the_vote(window: Window) -> str:
    if window.channels > 1:
        return " (whole pixels vote)"
    voters = window.real if window.missing is None else window.real & ~window.missing[:, :, 0]
    samples = window.samples[voters]
    votes = [amount for _, amount in Counter(samples[samples == samples].tolist()).most_common(2)]
    return " (the first of those that tie)" if len(votes) == 2 and votes[0] == votes[1] else ""
