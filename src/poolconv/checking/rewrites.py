"""The things that someone else may have done differently, each as a small rewrite of our steps.

Each step gives its own variants. Those of reading the input and storing the result are here.
"""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from poolconv.checking.expected import MOST_REORDERED
from poolconv.errors import PoolconvError
from poolconv.image.arrays import Array
from poolconv.inputs import Input
from poolconv.options import Options
from poolconv.planning import Plan
from poolconv.result import Result
from poolconv.steps import Activation, Conv, Flip, Quantize, Scale, Step
from poolconv.steps.flip import as_bgr
from poolconv.steps.quantize import Wrap, other_ways_to_store
from poolconv.steps.step import Site, Variant, bug

# Where two causes give the same values, the earlier is named. Any other comes after these.
CAUSES = ["flip-kernel", "transpose-kernel", "mirror-kernel", "ceil", "count-padding", "padding"]
CAUSES += ["zero-point", "pad-mode", "method", "stride", "dilation", "channel-order", "layout"]
CAUSES += ["transpose", "kernel-layout", "scale", "bias", "activation", "rounding", "clip", "wrap"]
_WEIGHT_WORK = 20  # Making a step anew loads each of its weights.


class Rewrite(NamedTuple):
    """One variant, at one place or at several. Place 0 is the input, and steps count from 1."""

    variant: Variant
    changes: Mapping[int, Variant]
    where: str = ""  # Such as "in step 2", if that is in doubt.

    @property
    def resizes(self) -> bool:
        return any(change.resizes for change in self.changes.values())

    @property
    def swaps_layout(self) -> bool:
        return self.variant.cause == "layout"

    def clashes_with(self, other: "Rewrite") -> bool:
        """Whether both change the same thing. Two paddings or strides must be one habit."""
        own, theirs = self.variant, other.variant
        if self.resizes and own.cause == theirs.cause and own.remedy != theirs.remedy:
            return True
        pairs = (
            (self.changes[at], other.changes[at]) for at in self.changes if at in other.changes
        )
        return any(a.arguments.keys() & b.arguments.keys() or (a.into and b.into) for a, b in pairs)


class Rewriter:
    """It lists the rewrites of a plan and makes their steps, and counts that as `work`."""

    def __init__(self, plan: Plan, input_type: str, theirs: Array) -> None:
        self._input_type = input_type
        self._plan, self._their_type = plan, _whole_type(np.asarray(theirs))
        storing = Quantize("int64") if self._their_type else None
        self._reusable = [None, *(step.reusable() for step in plan.steps), storing]
        self._made: dict[tuple[int, ...], list[Step] | None] = {}
        self.work = self.kept_weights = 0

    def forget(self) -> None:
        """Let go of the steps that it has made."""
        self._made, self.kept_weights = {}, 0

    def rewrites(self, agreed: int) -> Iterator[Rewrite]:
        """Give all that there are after that many steps, the likelier first."""
        steps = self._plan.steps

        def order(found: tuple[int, Variant]) -> tuple[bool, int, int]:
            variant = found[1]
            return variant.is_bug, [*CAUSES, variant.cause].index(variant.cause), variant.rank

        suspects = [found for found in self._variants() if found[0] > agreed or not agreed]
        for _, alike in groupby(sorted(suspects, key=order), order):
            habits: dict[tuple[str, ...], list[Rewrite]] = {}
            for place, variant in alike:
                changes, is_step = {place: variant}, 0 < place <= len(steps)
                if variant.next:
                    changes[place + 1] = variant.next
                yield (
                    one := Rewrite(
                        variant, changes, f"in step {place}" * (is_step and bool(steps[1:]))
                    )
                )
                if is_step:
                    habit = steps[place - 1].kind, variant.did, variant.remedy
                    habits.setdefault(habit, []).append(one)
            # Whoever has a convention mostly keeps to it.
            for (kind, *_), several in habits.items():
                if len(several) > 1:
                    changes = {at: change for one in several for at, change in one.changes.items()}
                    yield Rewrite(several[0].variant, changes, f"in each {kind}")

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Step]:
        """Return the steps with these rewrites. Fails if no such steps can be made."""
        steps, own = [], self._plan.steps
        for place in range(len(own) + 2):
            if changes := [one.changes[place] for one in rewrites if place in one.changes]:
                if (key := tuple(map(id, changes))) not in self._made:
                    self._made[key] = None  # Unless it can be made.
                    self._made[key] = self._changed(place, changes)
                if (made := self._made[key]) is None:
                    raise PoolconvError("no such step can be made")
                steps += made
            elif 0 < place <= len(own):
                steps.append(own[place - 1])
        return steps

    def _changed(self, place: int, changes: Sequence[Variant]) -> list[Step] | None:
        step, is_own = self._reusable[place], 0 < place <= len(self._plan.layers)
        arguments = {key: value for change in changes for key, value in change.arguments.items()}
        into = next((change.into for change in changes if change.into), None)
        after = [one for change in changes for one in change.after]
        self.work += _WEIGHT_WORK * step.weight_count if step else 0
        if step is None or not (arguments or into):  # Storing is spelled out only if it changes.
            return [step, *after] if step and is_own else after
        if not all(map(os.path.isfile, step.files)):
            return None
        self.kept_weights += step.weight_count
        step = step.replace(**arguments) if arguments else step
        changed = into(step) if into else [step]
        return [*changed, *after] if is_own else [*after, *changed]

    def _variants(self) -> Iterator[tuple[int, Variant]]:
        plan, steps = self._plan, self._plan.steps
        for place, layer in enumerate(plan.layers, 1):
            neighbours = steps[: place - 1], steps[place:]
            site = Site(layer.rows, layer.columns, layer.input.channels, *neighbours)
            yield from (
                (place, one) for one in (self._reusable[place] or layer.step).variants(site)
            )
        yield from ((0, one) for one in _of_reading(plan, self._input_type))
        yield from ((len(steps) + 1, one) for one in _of_storing(plan, self._their_type))


def _of_reading(plan: Plan, dtype: str) -> Iterator[Variant]:
    yield from as_bgr(plan.input.channels, "read the image", "input", rank=1)
    if signs := {"int8": "uint8", "uint8": "int8"}.get(dtype):
        did = f"read the input's {dtype} as {signs}"
        yield Variant("wrap", did, "the input so read", after=[Wrap(signs)], rank=2)
    # To undo a first step that divides by 255 is to leave that step out.
    yield from _other_ranges("input")[: 1 if plan.steps[:1] == [Scale("1/255")] else 2]


def misread(result: Result) -> Iterator[tuple[Variant, Input]]:
    """Give a result as the next step sees it, if that takes its axes in the other order."""
    height, width, channels = shape = result.plan.output
    if result.header.frames != 1 or channels == 1 or math.prod(shape) > MOST_REORDERED:
        return
    (pixels,) = result.after(len(result.plan.layers)).array()
    for orders, scrambled in {
        "HWC, but read it as CHW": np.moveaxis(pixels.reshape(channels, height, width), 0, 2),
        "CHW, but read it as HWC": np.moveaxis(pixels, 2, 0).reshape(shape),
    }.items():
        input = Input(scrambled, Options(layout="hwc"), alpha=False)
        yield bug("layout", f"stored the input as {orders}"), input


def _of_storing(plan: Plan, their_type: str | None) -> Iterator[Variant]:
    yield from as_bgr(plan.output.channels, "wrote the result", "output", rank=1)
    did = "saved the axes in the other order (CHW for HWC, or the reverse)"
    yield Variant("layout", did, "their values read in that order", resizes=True)
    did, remedy = "swapped the result's rows and columns", "ours swapped too"
    yield Variant("transpose", did, remedy, after=[Flip("diagonal")], resizes=True)
    if not plan.mixes_channels:  # Feature maps have no white.
        yield from _other_ranges("output")
    relu = Activation("relu")
    # Before or after a max, it is the same.
    if [step for step in plan.steps if not step.picks_a_pixel][-1:] != [relu]:
        yield Variant("activation", "added a ReLU at the end", "a ReLU there", after=[relu], rank=1)
    if their_type:
        yield from other_ways_to_store(their_type)
    yield from _of_indexing()


def _of_indexing() -> Iterator[Variant]:
    delayed = [*Conv.running_on(1, 0), Conv("1,0")]
    yield bug("delay", "wrote each value one pixel late", after=delayed)
    for edge, cut, padding in ("column", "1,0", (0, 0, 0, 1)), ("row", "1;0", (0, 0, 1, 0)):
        emptied = [Conv(cut), Conv("1", padding=padding)]
        yield bug("unwritten", f"left the last {edge} of the result at 0", after=emptied)


def _other_ranges(end: str) -> list[Variant]:
    ranges = ("1/255", "0..1", "0..255"), ("255", "0..255", "0..1")
    return [
        Variant(
            "scale",
            f"used {theirs} for the {end}, not {ours}",
            f"the {end} times {factor}",
            after=[Scale(factor)],
            rank=1,
        )
        for factor, theirs, ours in ranges
    ]


def _whole_type(theirs: Array) -> str | None:
    """Return the type of their values, if those are whole numbers."""
    if theirs.dtype.kind != "f":
        return theirs.dtype.name
    return "int64" if (theirs == np.rint(theirs)).all() else None
