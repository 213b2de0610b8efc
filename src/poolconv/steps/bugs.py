"""The usual bugs of a conv that was written by hand, as changes to its weights, bias or padding."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import permutations
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from poolconv.engine.operation import Operation
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.geometry import Axis
from poolconv.image.arrays import Array
from poolconv.steps.step import Arithmetic, Step
from poolconv.steps.window import Window

ALL_ORDERS = [*permutations(("oihw", "hwio", "ohwi", "iohw"), 2)]
USUAL_ORDERS = [pair for pair in ALL_ORDERS if "oihw" in pair and "iohw" not in pair]
_UNROLLED = 2, 4, 8, 16  # The products that one turn of a loop may take.
_PRINTED_DECIMALS = 2, 3, 4, 5


class Mistake(NamedTuple):
    """Its cause, what they did in words, and the function that does the same to our numbers."""

    cause: str
    did: str
    apply: Callable[[Array], Array]


def other_orders(pairs: Iterable[tuple[str, str]]) -> Iterator[Mistake]:
    """Give the mistakes of storing 4-D weights in one order, and reading them in another."""
    for stored, read in pairs:
        did = f"stored the weights as {stored}, but read them as {read}"
        yield Mistake("kernel-layout", did, partial(_misread, stored, read))


def of_weights(shape: tuple[int, ...], are_whole: bool) -> Iterator[Mistake]:
    """Give the bugs that amount to other weights, which are 2-D or (out, in, height, width)."""
    parts: dict[str, Any] = {
        "the kernel's last row": np.s_[..., -1, :],
        "the kernel's last column": np.s_[..., -1],
        "the kernel's last tap": np.s_[..., -1, -1],
    }
    if len(shape) == 4:
        yield from other_orders(pair for pair in ALL_ORDERS if pair not in USUAL_ORDERS)
        parts |= {
            "the last input channel": np.s_[:, -1],
            "the first input channel": np.s_[:, 0],
            "all input channels but the last": np.s_[:, :-1],
            "all input channels but the first": np.s_[:, 1:],
        }
    for name, part in parts.items():
        yield Mistake("missing-terms", f"left {name} out of each sum", partial(_without, part))
    for run in _UNROLLED if len(shape) == 4 else ():
        did = f"took the products {run} at a time, and left out the rest"
        for order in ("oihw", "ohwi") if np.prod(shape[1:]) % run else ():
            yield Mistake("missing-terms", did, partial(_without_tail, order, run))
        if shape[1] > run and shape[1] % run:
            rest = np.s_[:, shape[1] // run * run :]
            yield Mistake("missing-terms", did, partial(_without, rest))
    if are_whole:
        yield Mistake("wrap", "read the weights' int8 as uint8", lambda weights: weights % 256)


def of_printing() -> Iterator[Mistake]:
    """Give the ways to round both the weights and the bias, as writing them into code does."""
    for places in _PRINTED_DECIMALS:
        did = f"rounded the weights to {places} decimals"
        yield Mistake("rounding", did, methodcaller("round", places))


def of_bias(inputs: int) -> Iterator[Mistake]:
    """Give the bugs that amount to another bias, in a conv over that many input channels."""
    yield Mistake("bias", "added the bias twice", lambda bias: 2 * bias)
    yield Mistake("bias", "subtracted the bias", np.negative)
    yield Mistake("bias", "added the bias once for each input channel", lambda bias: inputs * bias)
    yield Mistake("bias", "used the first channel's bias for all", lambda bias: bias[:1])
    yield Mistake("bias", "cut the bias to 16 bits", lambda bias: (bias + 2**15) % 2**16 - 2**15)


def once_folded(slopes: Array, change: Callable[[Array], Array], weights: Array) -> Array:
    """Make a change to the weights as they are with the next step's slopes folded into them."""
    slopes = np.where(slopes, slopes, 1).reshape(-1, 1, 1, 1)
    return change(weights * slopes) / slopes


def on_first_group(groups: int, weights: Array) -> Array:
    """Return weights without groups, with which every group reads the first group's channels."""
    return np.pad(weights, [(0, 0), (0, weights.shape[1] * (groups - 1)), (0, 0), (0, 0)])


class RunOn(Step):
    """Move circular padding at the sides by a row, so that each row runs on into the next, as it
    does in memory. It serves only `check`, so it has no option."""

    kind = "run-on"
    has_window = True

    def __init__(self, left: int, right: int) -> None:
        self.left, self.right = left, right

    def __str__(self) -> str:
        return self.kind

    def axis(self, index: int, length: int) -> Axis:
        return Axis(length) if index else Axis(length, 3, before=1, after=1)

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        def compute(block: Array, patch: Patch) -> Array:
            padded, column = patch.pad(block), np.array(patch.columns.outputs)[:, None]
            is_left, is_right = column < self.left, column >= columns.length - self.right
            return np.where(is_left, padded[:-2], np.where(is_right, padded[2:], padded[1:-1]))

        result = values._replace(low=min(values.low, 0), high=max(values.high, 0))
        return Operation(compute, result, values.dtype.itemsize)

    def explain(self, window: Window) -> Arithmetic:
        return Arithmetic([])


def _misread(stored: str, read: str, weights: Array) -> Array:
    lengths = dict(zip("oihw", weights.shape, strict=True))
    flat = weights.transpose(["oihw".index(axis) for axis in stored]).ravel()
    return flat.reshape([lengths[axis] for axis in read]).transpose(list(map(read.index, "oihw")))


def _without(part: Any, weights: Array) -> Array:
    weights = weights.copy()
    weights[part] = 0
    return weights


def _without_tail(order: str, run: int, weights: Array) -> Array:
    terms = weights[0].size
    is_taken = np.broadcast_to(np.arange(terms) < terms - terms % run, (len(weights), terms))
    kept: Array = weights * _misread("oihw", order, is_taken.reshape(weights.shape))
    return kept
