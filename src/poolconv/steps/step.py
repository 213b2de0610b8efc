"""What every step can tell: how it is spelled, where it reads, what it computes, and how one value
came about. Also what conv and pool share: a window that slides over padding."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

from poolconv.errors import UsageError, choose
from poolconv.geometry import PADDING_RULES, Axis, Mirror, Pair, Shape, Sides
from poolconv.runtime.process import cached_property
from poolconv.steps import syntax
from poolconv.steps.syntax import Key, parse_arguments, spell

if TYPE_CHECKING:
    from poolconv.engine.error_bounds import Growth
    from poolconv.engine.operation import Operation
    from poolconv.engine.values import Values
    from poolconv.image.arrays import Array
    from poolconv.steps.window import Window

PairLike: TypeAlias = int | Sequence[int]
PaddingLike: TypeAlias = int | Sequence[int] | str

ONE = Pair(1, 1)
_LARGEST = 1 << 31


class Site:
    """Where a step stands: its windows, its input's channels, and the steps on either side."""

    def __init__(
        self,
        rows: Axis,
        columns: Axis,
        channels: int,
        earlier: Sequence[Step],
        later: Sequence[Step],
    ) -> None:
        self.rows, self.columns, self.channels = rows, columns, channels
        self.earlier, self.following = earlier, later[0] if later else None


class Variant:
    """Another way to do a step. `check` reports it as "They `did`. With `remedy`, all agree."

    The step is made again with the new `arguments`, and `into` may turn that into other steps.
    The steps in `after` then follow it, and `next` is a change to the next step. Among variants
    with one cause that give the same values, the one with the least `rank` is named. One that
    `is_bug`, and no convention, is tried after those and never in a pair.
    """

    def __init__(
        self,
        cause: str,
        did: str,
        remedy: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        into: Callable[[Any], Sequence[Step]] | None = None,
        after: Sequence[Step] = (),
        next: Variant | None = None,
        resizes: bool = False,
        can_be_typed: bool = True,
        is_bug: bool = False,
        rank: int = 0,
    ) -> None:
        self.cause, self.did, self.remedy = cause, did, remedy
        self.resizes, self.can_be_typed, self.rank = resizes, can_be_typed, rank
        self.arguments, self.into, self.after = arguments or {}, into, after
        self.next, self.is_bug = next, is_bug


def change(arguments: Mapping[str, Any] | None = None, **more: Any) -> Variant:
    """Make the part of a variant that concerns the next step."""
    return Variant("", "", "", arguments, **more)


def bug(cause: str, did: str, **how: Any) -> Variant:
    """Make a variant for a mistake in their code, which our options need not be able to spell."""
    return Variant(cause, did, "the same in ours", **how, can_be_typed=False, is_bug=True)


class Step(ABC):
    """A step is a value: it compares, hashes and pickles. Do not change one once it is made.

    A new step needs a `kind`, its `keys`, `__str__`, `operation` and `explain`. Its docstring lists
    each key under "Args:", and has an example. The other defaults describe a step that takes each
    sample to one sample. One with windows derives from `SlidingStep`, and gives its `axis`.

    Steps import NumPy and the engine only inside the methods that need them, so that plans and help
    stay quick.
    """

    kind: ClassVar[str]  # Its option in `run`.
    keys: ClassVar[tuple[Key, ...]]  # Its constructor's arguments. The first is positional.
    has_window: ClassVar[bool] = False

    mirror = Mirror()
    depth = 1  # The slices of a stack that each of its windows spans.
    files: tuple[str, ...] = ()  # Those it was read from, which no output may replace.
    notes: tuple[str, ...] = ()  # What was passed over in them.
    remark: str | None = None  # What the table says under its name.
    pad_mode: str | None = None  # Given if its padding has values, which take part.
    rounds_to: str | None = None  # The integer type that it stores its results in, if it does.
    input_channels: int | None = None  # Given if its weights take a certain number.
    weight_count = 0
    decimals = 0  # The places of its weights, if those were given as text.
    mixes_channels = False  # Whether it gives feature maps, no longer the image's own channels.
    groups = 1  # If it does, each output reads one of this many equal groups of channels.
    keeps_labels = False  # Whether it only chooses among whole pixels, so that indices may pass.
    votes = False  # Whether it picks the commonest pixel, which is what label masks need.
    keeps_scale = False  # Whether a result means what an equal input value means, as in metres.
    rescales = False  # Whether its fractions are the point, so that rounding them would be a loss.
    picks_a_pixel = False  # Whether each result is one winning sample, whose place can be shown.

    _given: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        step = super().__new__(cls)
        step._given = arguments, keywords
        return step

    @property
    def arguments(self) -> dict[str, Any]:
        """Those that it was made with, by name."""
        from inspect import signature

        arguments, keywords = self._given
        return signature(self.__init__).bind(*arguments, **keywords).arguments  # type: ignore[misc]

    @property
    def slopes(self) -> Array | None:
        """What it multiplies each channel by, if ports fold it into the conv before."""
        return None

    @property
    def likely_slip(self) -> str | None:
        """What a plan notes after "step 1", if something else was probably meant."""
        return None

    def replace(self, **changes: Any) -> Self:
        """The step that these arguments would have made."""
        return type(self)(**self.arguments | changes)

    @classmethod
    def parse(cls, text: str, more: Mapping[str, str] | None = None) -> Self:
        """A step from `max,size=3,stride=2`, and from any `more` keys given on their own."""
        return cls(**parse_arguments(cls.kind, cls.keys, text, more or {}))

    @abstractmethod
    def __str__(self) -> str:
        """The step as `run` spells it."""

    @property
    def title(self) -> str:
        """The step in words, for a slide."""
        return str(self).capitalize()

    @abstractmethod
    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        """The engine's work for one tile, given the windows and what is known of the input."""

    @abstractmethod
    def explain(self, window: Window) -> Arithmetic:
        """How one window became its value."""

    def with_error_bounds(
        self, rows: Axis, columns: Axis, values: Values, unit: float
    ) -> list[Operation]:
        """Return the operations that do the step on floats with their error bounds, for `check`.

        `unit` is the relative error of one rounding. Only the last operation has the windows.
        """
        from poolconv.engine import error_bounds

        grow = self._error_growth(rows, columns, error_bounds.colours_of(values), unit)
        return [
            error_bounds.beside(self.operation(rows, columns, values), self.mirror, values, grow)
        ]

    def _error_growth(self, rows: Axis, columns: Axis, colours: Values, unit: float) -> Growth:
        """Say how the step enlarges an error. The default suits any step whose results all rise, or
        all fall, with its inputs."""
        from poolconv.engine.error_bounds import by_trial

        is_exact = not (self.rescales or self.has_window)
        return by_trial(self.operation(rows, columns, colours), 0 if is_exact else unit)

    def variants(self, site: Site) -> Iterator[Variant]:
        """Give the usual other ways to do this step, which `check` tries after a difference."""
        return iter(())

    def after_scaling(self, factor: object) -> Iterator[Variant]:
        """Give the variants of a step before it that only multiplies, by this."""
        return iter(())

    def after_zero_point(self, site: Site, shift: Sequence[float]) -> Iterator[Variant]:
        """Give the variants of a step before it, at that site, that shifts a zero point away."""
        return iter(())

    def shifted(self, shift: Step) -> list[Step]:
        """Return steps that do this one, with a shift by a bias that came too late."""
        return [self, shift]

    def setting(self, cause: str, did: str, *, resizes: bool = False, **arguments: Any) -> Variant:
        """Make a variant that only sets some of its keys."""
        spelled = spell("", None, **{key: str(value).lower() for key, value in arguments.items()})
        return Variant(cause, did, spelled.strip(), arguments, resizes=resizes)

    def at_level(self, level: int) -> Step:
        """Return the step that makes that level of a pyramid, straight from the input."""
        raise UsageError(f"the levels of a pyramid are pools, and {self} is none")

    def reusable(self) -> Step:
        """Return an equal step that `replace` works on, even if its file was a pipe."""
        return self

    def unguarded(self) -> dict[str, Any]:
        """Return the arguments, if any, with which it accepts an input of any scale."""
        return {}

    def axis(self, index: int, length: int) -> Axis:
        """Its windows down the rows (0) or across the columns (1) of an input."""
        return Axis(length)

    def accepts(self, axis: Axis) -> bool:
        """Whether each of these windows has a result."""
        return True

    def output_channels(self, shape: Shape, alpha: bool) -> int:
        """Fails if it cannot take an input with these channels."""
        return shape.channels

    def terms_summed(self, rows: Axis, columns: Axis) -> int:
        """How many samples it adds into one count, for which a picture is widened."""
        return 1

    def check_runnable(self) -> None:  # noqa: B027
        """Fails if it can only be planned."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and _state(self) == _state(other)

    def __hash__(self) -> int:
        return hash(self._text)

    @cached_property
    def _text(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"<{self}>"


def _state(step: object) -> dict[str, Any]:
    return {name: value for name, value in vars(step).items() if name not in ("_given", "_text")}


class Arithmetic(NamedTuple):
    lines: Sequence[str]
    weights: Array | None = None  # In the shape of the window's samples.
    products: Array | None = None
    divisor: int = 1  # Of the weights.
    is_turned: bool = False  # Whether the weights are the kernel's after a turn by 180 degrees.


class SlidingStep(Step):
    has_window = True

    def __init__(self, padding: PaddingLike, dilation: PairLike) -> None:
        self.padding = _as_padding(padding)
        self.dilation = as_pair("dilation", dilation)

    @abstractmethod
    def axis(self, index: int, length: int) -> Axis:
        """Give `_padded` an `Axis` with the window's size and stride, and return the outcome."""

    def _padded(self, axis: Axis, index: int) -> Axis:
        axis = axis._replace(dilation=self.dilation[index])
        if isinstance(self.padding, str):
            return axis.with_padding(self.padding)
        return axis._replace(before=self.padding[index], after=self.padding[index + 2])

    def _window_variants(
        self, site: Site, size: Pair | None, stride: Pair | None
    ) -> Iterator[Variant]:
        """Give the other paddings and strides that people use."""
        (top, bottom, down), (left, right, across) = (
            (axis.before, axis.after, axis.span - 1) for axis in (site.rows, site.columns)
        )
        even = [(0, 0), (down // 2, across // 2), (1, 1), (2, 2), (top + 1, left + 1), (left, top)]
        even += (max(top - 1, 0), max(left - 1, 0)), (top, 0), (0, left)
        totals = (top + bottom, left + right), (top, left), (down, across), (1, 1)
        amounts = [
            *(Sides(*pair, *pair) for pair in even),
            *("same", "same-lower", "full"),
            Sides(bottom, right, top, left),
            *(sides for pair in totals for sides in (Sides(0, 0, *pair), Sides(*pair, 0, 0))),
        ]
        for amount in dict.fromkeys(amounts):
            if amount != self.padding:
                did = "used no padding" if amount == Sides() else "padded by other amounts"
                yield self.setting("padding", did, resizes=True, padding=amount)
        if stride:
            usual = (Pair(n, n) for n in (1, 2, 3, stride.rows + 1, max(stride.rows - 1, 1)))
            for other in dict.fromkeys([size or stride, *usual, Pair(*stride[::-1])]):
                if other != stride:
                    did = f"moved the window by {other}, not by {stride}"
                    yield self.setting("stride", did, resizes=True, stride=other)

        if self.dilation != ONE:
            yield self.setting("dilation", "left out the dilation", resizes=True, dilation=1)

    def _spacing_in_words(self, stride: Pair) -> str:
        words = [f"stride {stride}"]
        words += [f"padding {self.padding}"] * (self.padding not in (Sides(), "valid"))
        return ", ".join(words + [f"dilation {self.dilation}"] * (self.dilation != ONE))

    def _unusual_spacing(self) -> dict[str, object]:
        return {
            "padding": self.padding != Sides() and self.padding,
            "dilation": self.dilation != ONE and self.dilation,
        }


def sliding_keys(default_stride: str, *, or_depth: bool = False) -> tuple[Key, ...]:
    stride = partial(syntax.pair, or_depth=or_depth)
    padding = "N, WxH, TOP,LEFT,BOTTOM,RIGHT, valid, same, same-lower or full. Default: 0."
    return (
        Key("stride", "N|WxH", f"Step between windows. Default: {default_stride}.", stride),
        Key("padding", "PADDING", padding, syntax.padding),
        Key("dilation", "N|WxH", "Step between a window's taps. Default: 1.", syntax.pair),
    )


def as_whole(name: str, value: Any, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise UsageError(f"{name} must be a whole number, not {value!r}") from None
    if not least <= number < _LARGEST:
        bound = f"at least {least}" if number < least else f"less than {_LARGEST}"
        raise UsageError(f"{name} must be {bound}, not {number}")
    return number


def as_pair(name: str, value: PairLike | str) -> Pair:
    numbers = _as_numbers(name, value, least=1)
    if len(numbers) not in (1, 2):
        raise UsageError(f"{name} is one number or (rows, columns), not {value!r}")
    return Pair(numbers[0], numbers[-1])


def _as_padding(value: PaddingLike) -> Sides | str:
    if isinstance(value, str):
        return choose("padding", value, PADDING_RULES)
    numbers = _as_numbers("padding", value, least=0)
    if len(numbers) not in (1, 2, 4):
        raise UsageError("padding is one number, (rows, columns) or (top, left, bottom, right)")
    return Sides(*(numbers * 4)[:4])


def _as_numbers(name: str, value: Any, least: int) -> list[int]:
    several = isinstance(value, Sequence) and not isinstance(value, str)
    return [as_whole(name, number, least) for number in (value if several else [value])]
