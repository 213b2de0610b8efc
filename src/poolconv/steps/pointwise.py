"""The steps that take each sample to one sample: activation, scale and norm."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from poolconv.errors import PoolconvError, UsageError, choose, option
from poolconv.geometry import Axis, Shape
from poolconv.spelling import number
from poolconv.steps import syntax
from poolconv.steps.flip import as_bgr
from poolconv.steps.step import Arithmetic, Site, Step, Variant, bug, change
from poolconv.steps.syntax import Key, choice, source_name, spell

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from poolconv.engine.error_bounds import Growth
    from poolconv.engine.operation import Operation
    from poolconv.engine.values import Values
    from poolconv.image.arrays import Array
    from poolconv.steps.window import Window

    NumbersLike: TypeAlias = float | str | os.PathLike[str] | ArrayLike

ACTIVATIONS = ("relu", "abs", "relu6", "leaky-relu", "sigmoid", "tanh", "silu", "hardswish")
_DEFAULT_SLOPE, _STEEPEST = 0.01, 1000
_USUAL_SLOPES = 0.01, 0.1, 0.2, 0.3  # Of PyTorch, YOLO, TensorFlow and Keras.
PRESETS = {"imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))}  # torchvision's.
_DEFAULT_EPS = 1e-5
_BATCH_NORM_TENSORS = "running_mean", "weight", "running_var", "bias"
NUMBERS = "X|X,X,...|FILE"


class Activation(Step):
    """Apply a function to every value. Alpha is left as it is.

    Args:
        function: "relu", "abs", "relu6", "leaky-relu", "sigmoid", "tanh", "silu" or "hardswish",
            each as PyTorch defines it.
        slope: What "leaky-relu" multiplies negative values by. By default 0.01.

    >>> from poolconv import apply
    >>> apply([-2, 3], Activation("leaky-relu", slope=0.1)).tolist()
    [-0.2, 3.0]
    """

    kind = "activation"
    keys = (
        choice("function", ACTIVATIONS, "The function"),
        Key("slope", "X", "Of leaky-relu, below zero. Default: 0.01.", syntax.real),
    )

    def __init__(self, function: str = "relu", *, slope: float | None = None) -> None:
        self.function, self.slope = choose("activation", function, ACTIVATIONS), slope
        self.rescales = self.function not in ("relu", "abs", "relu6")
        if self.function == "leaky-relu":
            self.slope = _DEFAULT_SLOPE if slope is None else float(slope)
            if not abs(self.slope) <= _STEEPEST:
                raise UsageError(f"slope must be from -{_STEEPEST} to {_STEEPEST}, not {slope}")
        elif slope is not None:
            raise UsageError(f"slope applies only to leaky-relu, not to {self.function}")

    def __str__(self) -> str:
        return spell(self.kind, self.function, slope=self.slope is not None and repr(self.slope))

    @property
    def title(self) -> str:
        name = self.function.replace("relu", "ReLU").replace("silu", "SiLU").replace("-", " ")
        return name[0].upper() + name[1:] + f", slope {self.slope}" * (self.slope is not None)

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine import pointwise

        if self.slope is not None:
            return pointwise.leaky_relu(values, self.slope)
        return pointwise.ACTIVATIONS[self.function](values)

    def explain(self, window: Window) -> Arithmetic:
        before, after = number(window.samples.item()), number(window.value)
        return Arithmetic([f"{self.function}({before}) = {after}"])

    def _error_growth(self, rows: Axis, columns: Axis, colours: Values, unit: float) -> Growth:
        from poolconv.engine.error_bounds import by_trial

        operation, is_smooth = self.operation(rows, columns, colours), self.slope is None
        return by_trial(operation, unit if self.rescales else 0, is_smooth=is_smooth)

    def variants(self, site: Site) -> Iterator[Variant]:
        name = "ReLU" if self.function == "relu" else self.function
        yield _left_out("activation", f"the {name}")
        for other in ACTIVATIONS:
            if other != self.function:
                did, arguments = (
                    f"used {other}, not {self.function}",
                    {"function": other, "slope": None},
                )
                yield Variant(
                    "activation", did, f"{other} there", arguments, rank=3 * ("relu" not in other)
                )
        for slope in _USUAL_SLOPES if self.slope is not None else ():
            yield self.setting("activation", "used another slope", slope=slope)


def added_relu(site: Site, is_in_a_layer: bool) -> Iterator[Variant]:
    """Give the variant in which a ReLU follows a step that is not the last."""
    relu = Activation("relu")
    if is_in_a_layer and site.following not in (None, relu):
        yield Variant("activation", "added a ReLU", "a ReLU there", after=[relu], rank=2)


def instead(steps: Sequence[Step]) -> Callable[[Step], Sequence[Step]]:
    return lambda _: steps


def _left_out(cause: str, what: object, **more: Any) -> Variant:
    return Variant(cause, f"left out {what}", "that step dropped", into=instead([]), **more)


class ChannelwiseStep(Step):
    """A step whose numbers are each one for all channels, or one for each."""

    _spelling: str

    def __str__(self) -> str:
        return self._spelling

    def _load(self, source: NumbersLike, what: str) -> tuple[float, ...]:
        from poolconv.steps import weights

        numbers, notes = weights.load_numbers(source, what)
        self.notes += notes
        self.files = tuple(dict.fromkeys([*self.files, *weights.files_of(source)]))
        self._expect(len(numbers))
        return numbers

    def _expect(self, channels: int) -> None:
        if channels > 1 and self.input_channels not in (None, channels):
            raise UsageError(
                f"it has numbers for both {self.input_channels} and {channels} channels"
            )
        if channels > 1:
            self.input_channels = channels

    def output_channels(self, shape: Shape, alpha: bool) -> int:
        if self.input_channels not in (None, shape.channels - alpha):
            has = f"{shape.channels - 1} and alpha" if alpha else shape.channels
            raise PoolconvError(
                f"it is for {self.input_channels} channels, but the {shape} input has {has}"
            )
        return shape.channels


class _Linear(ChannelwiseStep):
    """(x - offset) * factor / divisor + shift, with one number for all channels or one for each."""

    offset: tuple[float, ...] = (0,)
    factor: tuple[float, ...] = (1,)
    divisor: tuple[float, ...] = (1,)
    shift: tuple[float, ...] = (0,)
    rescales = True

    @property
    def slopes(self) -> Array:
        import numpy as np

        return np.asarray(np.divide(self.factor, self.divisor, dtype=float))

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine.affine import Affine, transform

        return transform(Affine(self.offset, self.factor, self.divisor, self.shift), values)

    def explain(self, window: Window) -> Arithmetic:
        parts = self.offset, self.factor, self.divisor, self.shift
        offset, factor, divisor, shift = (some[window.channel % len(some)] for some in parts)
        formula = number(window.samples.item())
        if offset:
            formula = f"({formula} {'+' if offset < 0 else '-'} {number(abs(offset))})"
        if factor != 1 or divisor == 1:
            formula += f" x {number(factor)}"
        if divisor != 1:
            formula += f" / {number(divisor)}"
        if shift:
            formula += f" {'-' if shift < 0 else '+'} {number(abs(shift))}"
        return Arithmetic([f"{formula} = {number(window.value)}"])

    def _error_growth(self, rows: Axis, columns: Axis, colours: Values, unit: float) -> Growth:
        from poolconv.engine.error_bounds import of_lines

        return of_lines(self.slopes, self.offset, self.shift, unit)


class Scale(_Linear):
    """Multiply by a factor, then add a shift.

    Args:
        factor: A number, text such as "1/255", a list with one number for each channel, or a file
            that holds such a list.
        shift: Given in the same ways.

    >>> from poolconv import apply
    >>> apply([0, 51, 255], Scale("2/255", shift=-1)).tolist()
    [-1.0, -0.6, 1.0]
    """

    kind = "scale"
    keys = (
        Key(
            "factor",
            NUMBERS,
            "Multiply by a number, such as 1/255, or one for each channel.",
            is_file=True,
        ),
        Key("shift", NUMBERS, "Then add this."),
    )

    def __init__(self, factor: NumbersLike = 1, *, shift: NumbersLike = 0) -> None:
        self.factor, self.shift = self._load(factor, "factor"), self._load(shift, "shift")
        self._spelling = spell(
            self.kind,
            source_name(factor, "values"),
            shift=any(self.shift) and source_name(shift, "values"),
        )

    @property
    def title(self) -> str:
        factor, shift = (
            number(some[0], 4) if len(some) == 1 else "a number for each channel"
            for some in (self.factor, self.shift)
        )
        return f"Multiply by {factor}" + f", then add {shift}" * any(self.shift)

    def variants(self, site: Site) -> Iterator[Variant]:
        following = site.following
        if set(self.factor) == {1} and all(shift == math.floor(shift) for shift in self.shift):
            yield from self._as_zero_point(site)
        unguarded = following and following.unguarded()
        yield _left_out("scale", self, next=change(unguarded) if unguarded else None)
        if following and not any(self.shift):
            yield from following.after_scaling(self.arguments.get("factor", 1))

    def _as_zero_point(self, site: Site) -> Iterator[Variant]:
        """A whole shift before a window takes the input's zero point away."""
        if not (site.following and site.following.has_window):
            return
        yield _left_out("zero-point", "the input's zero point")
        opposite = ",".join(str(-int(shift)) for shift in self.shift)
        yield self.setting("zero-point", "added the input's zero point", shift=opposite)
        yield from site.following.after_zero_point(site, self.shift)


class Norm(_Linear):
    """Standardise each channel: (x - mean) / std, or a trained batch norm.

    Args:
        statistics: "imagenet" for torchvision's mean and std, which suit values from 0 to 1; or
            "FILE:NAME" for a batch norm in a `.safetensors` or `.npz` file, whose tensors are
            `NAME.weight`, `.bias`, `.running_mean` and `.running_var`.
        mean: In place of those, a number, a list with one for each channel, or a file.
        std: Given in the same ways.
        eps: What a batch norm adds to the variance. By default 1e-5, as in PyTorch.

    >>> from poolconv import apply
    >>> apply([2, 10], Norm(mean=4, std=2)).tolist()
    [-1.0, 3.0]
    """

    kind = "norm"
    keys = (
        Key(
            "statistics",
            "imagenet|FILE:NAME",
            "Standardise, by ImageNet's constants or a batch norm's tensors.",
            choices=tuple(PRESETS),
        ),
        Key("mean", NUMBERS, "Subtract this."),
        Key("std", NUMBERS, "Then divide by this."),
        Key("eps", "X", "Added to a batch norm's variance. Default: 1e-5.", syntax.real),
    )

    def __init__(
        self,
        statistics: str | None = None,
        *,
        mean: NumbersLike | None = None,
        std: NumbersLike | None = None,
        eps: float | None = None,
    ) -> None:
        if (statistics is None) == (mean is None and std is None):
            raise UsageError("give one of imagenet, FILE:NAME, or mean=...,std=...")
        self.is_batch_norm = statistics is not None and ":" in str(statistics)
        if eps is not None and not self.is_batch_norm:
            raise UsageError("eps applies only to a batch norm, given as FILE:NAME")
        self._is_preset = statistics is not None and not self.is_batch_norm
        if self.is_batch_norm:
            self._load_batch_norm(str(statistics), _DEFAULT_EPS if eps is None else eps)
        elif statistics is not None:
            if "." in str(statistics):
                raise UsageError(
                    f"name the layer too, as in {statistics}:bn1; `poolconv kernels` lists them"
                )
            self.offset, self.divisor = PRESETS[choose("norm", statistics, PRESETS)]
            self._expect(len(self.offset))
        else:
            self.offset = self._load(0 if mean is None else mean, "mean")
            self.divisor = self._load(1 if std is None else std, "std")
        if not all(self.divisor):
            raise UsageError("it would divide by a standard deviation of 0")
        self._spelling = spell(
            self.kind,
            statistics,
            mean=source_name(mean, "values"),
            std=source_name(std, "values"),
            eps=eps is not None and f"{eps:g}",
        )

    @property
    def title(self) -> str:
        return "Batch norm" if self.is_batch_norm else "Subtract the mean, divide by the deviation"

    def _load_batch_norm(self, layer: str, eps: float) -> None:
        self.offset, self.factor, variances, self.shift = (
            self._load(f"{layer}.{tensor}", "batch norm") for tensor in _BATCH_NORM_TENSORS
        )
        if not 0 <= eps < math.inf or min(variances) < 0:
            raise UsageError("eps and the variances must not be negative")
        self.divisor = tuple(math.sqrt(variance + eps) for variance in variances)

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        plain = values.divided()
        if self._is_preset and (plain.is_whole or plain.high in (255, 65535)):
            raise PoolconvError(
                "these constants suit values from 0 to 1, and the samples are whole numbers; "
                f"put {option('scale', '1/65535' if plain.high == 65535 else '1/255')} first"
            )
        return super().operation(rows, columns, values)

    def variants(self, site: Site) -> Iterator[Variant]:
        yield _left_out("scale", "the norm")
        if self.is_batch_norm:
            eps = 1e-5 if self.arguments.get("eps") == 1e-3 else 1e-3  # PyTorch's, and Keras's.
            yield self.setting("scale", "added another eps to the variance", eps=eps)
            yield from self._wrong_folds()
        yield from as_bgr(site.channels, "went on", self.kind, rank=2)
        yield from added_relu(site, any(step.has_window for step in site.earlier))

    def _wrong_folds(self) -> Iterator[Variant]:
        import numpy as np

        slopes, mean, shift = self.slopes, np.array(self.offset), np.array(self.shift)
        steep = slopes / self.divisor
        for cause, did, factor, bias in (
            ("scale", "divided by the variance, not by its root", steep, shift - mean * steep),
            ("bias", "left out the batch norm's mean", slopes, shift),
            ("bias", "did not scale the batch norm's mean", slopes, shift - mean),
            ("bias", "left out the bias that the batch norm folds into", slopes, 0),
        ):
            yield bug(cause, did, into=instead([Scale(factor, shift=bias)]))

    def unguarded(self) -> dict[str, Any]:
        """A preset refuses 0..255, and the same numbers spelled out do not."""
        return {} if self.files else {"statistics": None, "mean": self.offset, "std": self.divisor}
