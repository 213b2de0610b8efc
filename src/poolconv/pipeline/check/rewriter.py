"""The table of conventions, applied to the steps at hand."""

import os
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from poolconv.errors import PoolconvError
from poolconv.image.arrays import Array
from poolconv.pipeline.check.conventions import CONVENTIONS, with_typed_kernel
from poolconv.pipeline.check.probes import weights_of
from poolconv.pipeline.check.rewrites import INPUT, OUTPUT, Change, Rewrite, Site
from poolconv.planning.plan import Plan
from poolconv.steps import Quantize, Step

_WEIGHT_WORK = 20  # Making a step anew loads each of its weights.


class Rewriter:
    """`work` is counted as a `Prober` counts it."""

    def __init__(self, plan: Plan, theirs: Array) -> None:
        steps, layers = plan.steps, enumerate(plan.layers, 1)
        self._sites = [
            Site(0, INPUT, None, None, plan.input, steps),
            *(Site(n, at.step.kind, _unpiped(at.step), at, at.input, steps) for n, at in layers),
            Site(len(steps) + 1, OUTPUT, _storing(np.asarray(theirs)), None, plan.output, steps),
        ]
        self._made: dict[tuple[int, ...], list[Step] | None] = {}
        self.work = 0

    def rewrites(self, agreed: int) -> Iterator[Rewrite]:
        """All there are after that many steps, in the table's order."""
        suspects = self._sites[agreed + 1 :] if agreed else self._sites
        for cause, kinds, rewrites, resizes in CONVENTIONS:
            alike: dict[tuple[str, ...], list[Rewrite]] = {}
            for site in (site for kind in kinds for site in suspects if site.kind == kind):
                where = f"in step {site.place}" if site.layer and len(site.steps) > 1 else ""
                for one in rewrites(site):
                    one = one._replace(cause=cause, where=where, resizes=resizes or one.resizes)
                    alike.setdefault((site.kind, one.did, one.remedy), []).append(one)
                    yield one
            # Whoever has a convention mostly keeps to it.
            for (kind, *_), several in alike.items():
                if len(several) > 1:
                    yield several[0]._replace(
                        changes={at: c for one in several for at, c in one.changes.items()},
                        where=f"in each {kind}",
                        resizes=any(one.resizes for one in several),
                    )

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Step]:
        steps = []
        for site in self._sites:
            place = site.place
            if changes := [one.changes[place] for one in rewrites if place in one.changes]:
                steps += self._changed(site, changes)
            elif site.layer:
                steps.append(site.layer.step)
        return steps

    def _changed(self, site: Site, changes: list[Change]) -> list[Step]:
        """Made once, or found once to be impossible."""
        if (key := tuple(map(id, changes))) not in self._made:
            self._made[key], change = None, reduce(Change.plus, changes)
            self.work += _WEIGHT_WORK * weights_of(site.layer) if site.layer else 0
            if not (change.into or change.arguments) or _can_reread(site.step):
                self._made[key] = change.applied(site.step, is_implied=not site.layer)
        if (steps := self._made[key]) is None:
            raise PoolconvError("no such step can be made")
        return steps


def _storing(theirs: Array) -> Step | None:
    """The step that made their values whole numbers, if they are."""
    if theirs.dtype.kind != "f":
        return Quantize(theirs.dtype.name)
    return Quantize("int64") if (theirs == np.rint(theirs)).all() else None


def _can_reread(step: Step) -> bool:
    return all(map(os.path.isfile, step.files))


def _unpiped(step: Any) -> Any:
    """A pipe gives its weights only once, so a 2-D kernel that came through one is spelled out."""
    is_plain_conv = step.kind == "conv" and not (step.mixes_channels or any(step.bias))
    is_piped = len(step.files) == 1 and not _can_reread(step)
    return with_typed_kernel(step) if is_plain_conv and is_piped else step
