"""The pool step."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from poolconv.errors import UsageError, choose
from poolconv.geometry import Axis, Sides
from poolconv.spelling import count, number
from poolconv.steps import syntax
from poolconv.steps.conv import Conv
from poolconv.steps.conv_variants import PAD_VALUES
from poolconv.steps.pointwise import Activation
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
    as_whole,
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


def _size(name: str, text: str) -> int | tuple[int, ...] | str:
    is_word = text.strip().isalpha()
    return choose(name, text, ["global"]) if is_word else syntax.pair(name, text, or_depth=True)


class Pool(SlidingStep):
    """Reduce each window to one value.

    Args:
        method: "max", "min", "avg", "sum", "median" or "mode".
        size: The window: one number, (rows, columns), or "global" for the whole image. With
            (depth, rows, columns), each block of a stack's slices is one window.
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
        Key("size", "N|WxH|WxHxD|global", "Size of the window; D is slices. Default: 2.", _size),
        *sliding_keys("the size", or_depth=True),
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
        self.depth, size = _split_depth(size, 1)
        if self.depth > 1 or _split_depth(stride, 1)[0] > 1:
            self._check_depth(stride, padding)
        stride = _split_depth(stride, 1)[1]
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

    def _check_depth(self, stride: PairLike | None, padding: PaddingLike) -> None:
        """One number would mean every axis to a user of PyTorch or Keras, so it is not guessed."""
        unsaid = self.depth if stride is None or _is_several(stride) else stride
        if _split_depth(stride, unsaid)[0] != self.depth:
            raise UsageError(
                f"the stride in depth must be the window's, {self.depth}; "
                "give a width and a height for another stride within the slices"
            )
        if self.padding not in (Sides(), "valid") and not _is_several(padding):
            raise UsageError(
                "depth has no padding; give a width and a height, or four sides, to pad the slices"
            )
        if self.dilation != ONE:
            raise UsageError("a pool in depth has no dilation; drop it")

    def __str__(self) -> str:
        spacing = {"size": self.size or "global", "stride": self.stride, **self._unusual_spacing()}
        if self.depth > 1 and self.size and self.stride:
            for name, (rows, columns) in ("size", self.size), ("stride", self.stride):
                spacing[name] = f"{columns}x{rows}x{self.depth}"
            if isinstance(self.padding, Sides) and any(self.padding):
                spacing["padding"] = ",".join(map(str, self.padding))
        return spell(
            self.kind,
            self.method,
            **spacing,
            ceil=self.ceil,
            count_padding=self.count_padding,
            nan=self.nan != "propagate" and self.nan,
        )

    @property
    def title(self) -> str:
        name = "average" if self.method == "avg" else self.method
        if not (self.size and self.stride):
            return f"Global {name} pooling"
        window = f"{self.size.columns}x{self.size.rows} window"
        partial = ", partial windows kept" * self.ceil
        return f"{name.title()} pooling, {window}, {self._spacing_in_words(self.stride)}{partial}"

    def axis(self, index: int, length: int) -> Axis:
        size = self.size[index] if self.size else length
        stride = self.stride[index] if self.stride else size
        return self._padded(Axis(length, size, stride, ceil=self.ceil), index)

    def accepts(self, axis: Axis) -> bool:
        return not axis.has_empty_window()

    def terms_summed(self, rows: Axis, columns: Axis) -> int:
        return self.depth * rows.size * columns.size if self.method == "sum" else 1

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine.pool import Pooling

        pooling = Pooling(
            self.method,
            rows,
            columns,
            self.depth,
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
        terms = self.depth * rows.size * columns.size
        loss = [] if self.method == "max" else [before_a_sum(terms, values, unit)]
        return [*loss, self.operation(rows, columns, with_bounds(values))]

    def _error_growth(self, rows: Axis, columns: Axis, colours: Values, unit: float) -> Growth:
        from poolconv.engine.error_bounds import of_choices

        return of_choices(Pool("max", padding="same").operation(rows, columns, colours), unit)

    def at_level(self, level: int) -> Step:
        is_plain = self.padding in (Sides(), "valid") and self.dilation == ONE
        if self.size is None or self.stride != self.size or not is_plain:
            raise UsageError(
                "a pyramid's windows lie edge to edge; give a size, and no other stride, "
                "padding or dilation"
            )
        size = tuple(side**level for side in (self.depth, *self.size))
        return self.replace(size=size, stride=None, ceil=True)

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
        if self.method == "max":
            did, relu = "began each maximum at 0, or added a ReLU", [Activation("relu")]
            yield Variant("activation", did, "a ReLU there", after=relu)
        uncounted = {"count_padding": False} if self.count_padding else {}
        for name in POOL_METHODS:
            is_likely = name != "mode" or site.channels <= _MOST_COLOURS  # Features have no mode.
            if is_likely and name != self.method:
                did = f"pooled by {name}, not by {self.method}"
                yield self.setting("method", did, resizes=False, method=name, **uncounted)


def _is_several(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _split_depth(value: Any, otherwise: Any) -> tuple[Any, Any]:
    """Return the first of three numbers and the other two, or else `otherwise` and the value."""
    if _is_several(value) and len(value) == 3:
        return as_whole("depth", value[0], 1), value[1:]
    return otherwise, value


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
