"""What every step can tell: how it is spelled, where it reads, and what it computes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from poolconv.caching import cached_property
from poolconv.geometry import Axis, Mirror, Shape
from poolconv.steps.arithmetic import Arithmetic, Window
from poolconv.steps.syntax import Key, parse_arguments

if TYPE_CHECKING:
    from poolconv.engine.values import Values
    from poolconv.engine.windows import Operation


class Step(ABC):
    """A step is a value: it compares, hashes and pickles. Do not change one once it is made.

    The defaults describe a step that takes each sample to one sample. Steps import NumPy and the
    engine only inside the methods that need them, so that plans and help stay quick.
    """

    kind: ClassVar[str]  # Its option in `run`.
    keys: ClassVar[tuple[Key, ...]]  # Its constructor's arguments. The first goes without its name.
    has_window: ClassVar[bool] = False

    mirror = Mirror()
    files: tuple[str, ...] = ()  # Those it was read from, which no output may replace.
    notes: tuple[str, ...] = ()  # What was passed over in them.
    remark: str | None = None  # What the table says under its name.
    pad_mode: str | None = None  # Given if its padding has values, which take part.
    rounds_to: str | None = None  # The integer type that it stores its results in, if it does.
    input_channels: int | None = None  # Given if its weights take a certain number.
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

    @abstractmethod
    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        """The engine's work for one tile, given the windows and what is known of the input."""

    @abstractmethod
    def explain(self, window: Window) -> Arithmetic:
        """How one window became its value."""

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
