"""A kernel's weights, and the kernels that have names."""

import array
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from poolconv.errors import UsageError
from poolconv.geometry import Pair
from poolconv.ratios import MAX_DIVISOR

if TYPE_CHECKING:
    from poolconv.image.arrays import Array

MAX_BLUR_SIDE = 1023
_MAX_WHOLE_WEIGHT = 1 << 62
_GLANCE = 1000  # So many weights are enough to tell trained ones from typed ones.


class Kernel(NamedTuple):
    """Flat weights over a common divisor, so that 1/9 costs one exact division.

    The shape is (rows, columns), or (outputs, inputs, rows, columns) for a CNN layer.
    Either all the weights are `int` or all are `float`. Kernels share them, so none may change.
    """

    shape: tuple[int, ...]
    weights: "array.array[Any]"
    divisor: int = 1
    notes: tuple[str, ...] = ()  # What was skipped in the text that it was read from.

    @classmethod
    def of(cls, shape: tuple[int, ...], weights: list[Any], divisor: int = 1) -> "Kernel":
        return cls(
            shape, array.array("q" if isinstance(weights[0], int) else "d", weights), divisor
        )

    @classmethod
    def packed(cls, weights: "Array", divisor: int = 1) -> "Kernel":
        """From an array of int64, float32 or float64, with no Python number for any weight."""
        flat = array.array("q" if weights.dtype.kind == "i" else weights.dtype.char)
        flat.frombytes(weights.ravel().data.cast("B"))
        return cls(weights.shape, flat, divisor)

    @property
    def size(self) -> Pair:
        return Pair(*self.shape[-2:])

    @property
    def is_whole(self) -> bool:
        return isinstance(self.weights[0], int)

    @property
    def sums_to_one(self) -> bool:
        return math.isclose(math.fsum(self.weights), self.divisor, rel_tol=1e-7)

    def array(self) -> "Array":
        import numpy as np

        dtype = "int64" if self.is_whole else self.weights.typecode
        return np.frombuffer(memoryview(self.weights).toreadonly(), dtype).reshape(self.shape)

    def turned(self) -> "Kernel":
        """Each plane turned by 180 degrees."""
        if len(self.shape) == 2:
            return self._replace(weights=self.weights[::-1])
        return Kernel.packed(self.array()[..., ::-1, ::-1], self.divisor)

    def depthwise(self) -> "Kernel":
        """(multiplier, inputs, rows, columns) as a layer in which each input is a group."""
        return Kernel.packed(self.array().swapaxes(0, 1).reshape(-1, 1, *self.size), self.divisor)

    def normalized(self) -> "Kernel":
        """The weights divided by their sum."""
        if len(self.shape) > 2:
            raise UsageError("normalize works on 2-D kernels, not on a layer's 4-D weights")
        total = sum(self.weights) if self.is_whole else math.fsum(self.weights)
        if abs(total) <= 1e-14 * max(map(abs, self.weights)):
            raise UsageError("the kernel sums to 0, so it cannot be normalized; drop normalize")
        return exact_kernel(self.shape, [(weight, total) for weight in self.weights])


def exact_kernel(shape: tuple[int, ...], ratios: Sequence[tuple[float, float]]) -> Kernel:
    """Numerators and denominators as whole weights over one divisor, if a small one exists."""
    from fractions import Fraction

    if not all(math.isfinite(top / bottom) and math.isfinite(bottom) for top, bottom in ratios):
        raise UsageError("weights must be finite numbers")
    exact, divisor, largest = {}, 1, Fraction()
    for top, bottom in dict.fromkeys(ratios):
        # By way of its digits, so that 0.1 is one tenth.
        exact[top, bottom] = weight = Fraction(repr(top)) / Fraction(repr(bottom))
        divisor = math.lcm(divisor, weight.denominator)
        largest = max(largest, abs(weight))
        if divisor > MAX_DIVISOR or largest * divisor > _MAX_WHOLE_WEIGHT:
            return Kernel.of(shape, [top / bottom for top, bottom in ratios])
    whole = {ratio: int(weight * divisor) for ratio, weight in exact.items()}
    return Kernel.of(shape, [whole[ratio] for ratio in ratios], divisor)


def array_kernel(weights: "Array") -> Kernel:
    """What `exact_kernel` would make of these weights, of which there may be millions."""
    import numpy as np

    def exactly(some: "Array") -> Kernel:
        return exact_kernel(some.shape, [(weight, 1) for weight in some.tolist()])

    low, high = weights.min().item(), weights.max().item()
    if not (math.isfinite(low) and math.isfinite(high)):
        raise UsageError("weights must be finite numbers")
    is_whole = weights.dtype.kind != "f"
    if is_whole or exactly(weights.flat[:: weights.size // _GLANCE + 1]).is_whole:
        is_whole = is_whole or np.array_equal(weights, np.rint(weights))
        if is_whole and max(-low, high) <= _MAX_WHOLE_WEIGHT:
            return Kernel.packed(weights.astype(np.int64, "C"))
        distinct = np.unique(weights)
        if (exact := exactly(distinct)).is_whole:
            return Kernel.packed(exact.array()[distinct.searchsorted(weights)], exact.divisor)
    is_narrow_layer = weights.ndim == 4 and np.can_cast(weights.dtype, np.float32)
    return Kernel.packed(weights.astype("f4" if is_narrow_layer else "f8", "C", copy=False))


def box(size: Pair | None = None, sigma: None = None) -> Kernel:
    rows, columns = _blur_size(size or Pair(3, 3))
    return Kernel.of((rows, columns), [1] * (rows * columns), rows * columns)


def gaussian(size: Pair | None = None, sigma: float | None = None) -> Kernel:
    """Binomial weights (1 2 1, 1 4 6 4 1, ...) or, given `sigma`, the sampled bell curve."""
    if sigma is not None and not 1e-3 <= sigma <= 1e6:
        raise UsageError(f"sigma must be from 0.001 to 1000000, not {sigma:g}")
    side = 2 * math.ceil(3 * sigma) + 1 if sigma else 3
    size = _blur_size(size or Pair(side, side))
    down, across = (_bell(n, sigma) if sigma else _binomial(n) for n in size)
    divisor = 1 << (sum(size) - 2)
    if sigma or divisor > MAX_DIVISOR:
        return Kernel.of(size, [a * b for a in down for b in across])
    return Kernel.of(size, [round(a * b * divisor) for a in down for b in across], divisor)


def _binomial(count: int) -> list[float]:
    return [math.comb(count - 1, k) / (1 << (count - 1)) for k in range(count)]


def _bell(count: int, sigma: float) -> list[float]:
    squares = [(k - (count - 1) / 2) ** 2 for k in range(count)]
    nearest = min(squares)  # Keeps the peak at 1, however narrow the curve.
    curve = [math.exp((nearest - square) / (2 * sigma**2)) for square in squares]
    total = math.fsum(curve)
    return [height / total for height in curve]


def _blur_size(size: Pair) -> Pair:
    if max(size) > MAX_BLUR_SIDE:
        raise UsageError(f"a blur is at most {MAX_BLUR_SIDE} a side, and this one is {size}")
    return size


class Named(NamedTuple):
    build: Callable[..., Kernel]
    purpose: str
    takes: tuple[str, ...] = ()


def _fixed(purpose: str, *rows: tuple[int, ...]) -> Named:
    kernel = Kernel.of((len(rows), len(rows[0])), [weight for row in rows for weight in row])
    return Named(lambda size=None, sigma=None: kernel, purpose)


def _gradients(name: str, edge: int, middle: int) -> dict[str, Named]:
    rows = [(-weight, 0, weight) for weight in (edge, middle, edge)]
    return {
        f"{name}-x": _fixed("positive where it gets brighter to the right", *rows),
        f"{name}-y": _fixed("positive where it gets brighter downwards", *zip(*rows, strict=True)),
    }


NAMED = {
    "identity": _fixed("changes nothing", (0, 0, 0), (0, 1, 0), (0, 0, 0)),
    "box": Named(box, "blur with equal weights", ("size",)),
    "gaussian": Named(gaussian, "blur weighted to the centre", ("size", "sigma")),
    "sharpen": _fixed("the image minus its Laplacian", (0, -1, 0), (-1, 5, -1), (0, -1, 0)),
    "emboss": _fixed("relief along the diagonal", (-2, -1, 0), (-1, 1, 1), (0, 1, 2)),
    "laplacian": _fixed("edges in every direction", (0, 1, 0), (1, -4, 1), (0, 1, 0)),
    **_gradients("sobel", 1, 2),
    **_gradients("prewitt", 1, 1),
    **_gradients("scharr", 3, 10),
}
