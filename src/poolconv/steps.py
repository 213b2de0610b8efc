"""The steps: what to do, for an image of any size. Pairs are (rows, columns), as in NumPy."""

from __future__ import annotations

import operator
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from poolconv.errors import UsageError, choose
from poolconv.geometry import PAD_MODES, PADDING_RULES, Axis, Pair, Sides

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from poolconv.kernels import Kernel

PairLike: TypeAlias = int | Sequence[int]
PaddingLike: TypeAlias = int | Sequence[int] | str


class Mirror(NamedTuple):
    """A flip: first reverse the rows or columns, then swap the two."""

    rows: bool = False
    columns: bool = False
    transpose: bool = False


POOL_METHODS = ("max", "min", "avg", "sum", "median", "mode")
KERNEL_LAYOUTS = ("oihw", "hwio")
NAN_RULES = ("propagate", "omit")
ACTIVATIONS = ("relu", "abs")
FLIPS = {
    "horizontal": Mirror(columns=True),
    "vertical": Mirror(rows=True),
    "both": Mirror(rows=True, columns=True),
    "diagonal": Mirror(transpose=True),
    "anti-diagonal": Mirror(rows=True, columns=True, transpose=True),
}
_ONE = Pair(1, 1)
_LARGEST = 1 << 31


class Step:
    """A step is a value: it compares, hashes and pickles. Do not change one once it is made."""

    mirror = Mirror()
    files: tuple[str, ...] = ()  # Those it was read from, which no output may replace.

    def axis(self, index: int, length: int) -> Axis:
        """Its windows down the rows (0) or across the columns (1) of an input."""
        return Axis(length)

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        return f"<{self}>"


class Conv(Step):
    """Slide a kernel over the image: cross-correlation, unless `flip_kernel` is set.

    `kernel` is a name, typed rows, a file or an array. A 2-D kernel filters each channel alone;
    4-D weights mix them. With only `size` (and `channels`), the step can be planned but not run.
    """

    def __init__(
        self,
        kernel: str | os.PathLike[str] | ArrayLike | None = None,
        *,
        size: PairLike | None = None,
        sigma: float | None = None,
        stride: PairLike = 1,
        padding: PaddingLike = 0,
        dilation: PairLike = 1,
        pad_mode: str = "zeros",
        flip_kernel: bool = False,
        normalize: bool = False,
        bias: float | str | os.PathLike[str] | ArrayLike = 0,
        kernel_layout: str = "oihw",
        channels: int | None = None,
    ) -> None:
        from poolconv import weights

        self.stride = _pair("stride", stride)
        self.padding = _padding(padding)
        self.dilation = _pair("dilation", dilation)
        self.pad_mode = choose("pad mode", pad_mode, PAD_MODES)
        self.flip_kernel = flip_kernel
        self.bias = weights.load_bias(bias)
        self.files = tuple(str(source) for source in (kernel, bias) if weights.is_file(source))
        layout = choose("kernel layout", kernel_layout, KERNEL_LAYOUTS)
        given_size = None if size is None else _pair("size", size)

        self.kernel: Kernel | None = None  # As applied: already turned and normalized.
        self.channels = None if channels is None else _whole("channels", channels, least=1)
        if kernel is None:
            if given_size is None:
                raise UsageError("a kernel is needed: a name, rows such as '1,0;0,1', or a file")
            self.size = given_size
        elif channels is not None:
            raise UsageError("channels stands in for weights in a plan; drop it or the kernel")
        else:
            loaded = weights.load_kernel(kernel, layout, given_size, sigma)
            loaded = loaded.normalized() if normalize else loaded
            self.kernel = loaded.turned() if flip_kernel else loaded
            self.size = loaded.size
            self.channels = loaded.shape[0] if len(loaded.shape) == 4 else None

        self._label = _label(
            "conv",
            _source_name(kernel, "weights"),
            size=given_size,
            sigma=sigma and f"{sigma:g}",
            stride=self.stride != _ONE and self.stride,
            padding=self.padding != Sides() and self.padding,
            dilation=self.dilation != _ONE and self.dilation,
            pad_mode=self.pad_mode != "zeros" and self.pad_mode,
            flip_kernel=flip_kernel,
            normalize=normalize,
            bias=any(self.bias) and _source_name(bias, "values"),
            kernel_layout=layout != "oihw" and layout,
            channels=channels,
        )

    def axis(self, index: int, length: int) -> Axis:
        window = self.size[index], self.stride[index], self.dilation[index]
        return _padded(Axis(length, *window, pad_mode=self.pad_mode), self.padding, index)

    def __str__(self) -> str:
        return self._label


class Pool(Step):
    """Reduce each window to one value. `size` may be "global"; `stride` defaults to the size."""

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
        self.method = choose("method", method, POOL_METHODS)
        self.size = None if isinstance(size, str) and size == "global" else _pair("size", size)
        self.stride = self.size if stride is None else _pair("stride", stride)
        self.padding = _padding(padding)
        self.dilation = _pair("dilation", dilation)
        self.ceil = bool(ceil)
        self.count_padding = bool(count_padding)
        self.nan = choose("nan rule", nan, NAN_RULES)
        if count_padding and self.method != "avg":
            raise UsageError(f"count-padding applies only to avg, not to {self.method}")
        if self.size is None and (self.padding not in (Sides(), "valid") or self.dilation != _ONE):
            raise UsageError("a global pool reads the whole image; drop its padding and dilation")

    @property
    def picks_a_pixel(self) -> bool:
        """Whether each result is one winning sample, whose place can be shown."""
        return self.method in ("max", "min")

    def axis(self, index: int, length: int) -> Axis:
        size = self.size[index] if self.size else length
        stride = self.stride[index] if self.stride else size
        axis = Axis(length, size, stride, self.dilation[index], ceil=self.ceil)
        return _padded(axis, self.padding, index)

    def __str__(self) -> str:
        return _label(
            "pool",
            self.method,
            size=self.size or "global",
            stride=self.stride,
            padding=self.padding != Sides() and self.padding,
            dilation=self.dilation != _ONE and self.dilation,
            ceil=self.ceil,
            count_padding=self.count_padding,
            nan=self.nan != "propagate" and self.nan,
        )


class Flip(Step):
    """Mirror the image: "horizontal", "vertical", "both", "diagonal" or "anti-diagonal"."""

    def __init__(self, axis: str = "horizontal") -> None:
        self.name = choose("axis", axis, FLIPS)
        self.mirror = FLIPS[self.name]

    def __str__(self) -> str:
        return f"flip {self.name}"


class Activation(Step):
    """Apply "relu" or "abs" to every value."""

    def __init__(self, function: str = "relu") -> None:
        self.function = choose("activation", function, ACTIVATIONS)

    def __str__(self) -> str:
        return f"activation {self.function}"


def _whole(name: str, value: Any, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise UsageError(f"{name} must be a whole number, not {value!r}") from None
    if not least <= number < _LARGEST:
        bound = f"at least {least}" if number < least else f"less than {_LARGEST}"
        raise UsageError(f"{name} must be {bound}, not {number}")
    return number


def _numbers(name: str, value: Any, least: int) -> list[int]:
    several = isinstance(value, Sequence) and not isinstance(value, str)
    return [_whole(name, number, least) for number in (value if several else [value])]


def _pair(name: str, value: PairLike | str) -> Pair:
    numbers = _numbers(name, value, least=1)
    if len(numbers) not in (1, 2):
        raise UsageError(f"{name} is one number or (rows, columns), not {value!r}")
    return Pair(numbers[0], numbers[-1])


def _padding(value: PaddingLike) -> Sides | str:
    if isinstance(value, str):
        return choose("padding", value, PADDING_RULES)
    numbers = _numbers("padding", value, least=0)
    if len(numbers) not in (1, 2, 4):
        raise UsageError("padding is one number, (rows, columns) or (top, left, bottom, right)")
    return Sides(*(numbers * 4)[:4])


def _padded(axis: Axis, padding: Sides | str, index: int) -> Axis:
    if isinstance(padding, str):
        return axis.with_padding(padding)
    return axis._replace(before=padding[index], after=padding[index + 2])


def _source_name(source: object, otherwise: str) -> str | None:
    if isinstance(source, str | os.PathLike | int | float):
        return str(source)
    return None if source is None else otherwise


def _label(kind: str, head: str | None, **options: object) -> str:
    """The step as `run` spells it, less the options that are off."""
    pairs = [
        f"{key.replace('_', '-')}={'true' if value is True else value}"
        for key, value in options.items()
        if value
    ]
    return f"{kind} {','.join([head, *pairs] if head else pairs)}"
