"""The search for a cause: each convention, then each pair, on a few pixels and then on all."""

import os
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from poolconv.errors import PoolconvError, ReadError
from poolconv.pipeline.check.comparison import Excerpt, Spot, Trial
from poolconv.pipeline.check.conventions import CONVENTIONS, with_typed_kernel
from poolconv.pipeline.check.expected import Expected, Size
from poolconv.pipeline.check.probes import CALL_WORK, Prober, weights_of, work_of
from poolconv.pipeline.check.rewrites import INPUT, OUTPUT, Change, Rewrite, Site
from poolconv.pipeline.subject import Subject
from poolconv.steps import STEPS, Quantize, Step

# The search may do as much as this many runs, and some seconds' work besides.
_RUNS, _SPARE_WORK = 12, 1_000_000_000
_WEIGHT_WORK = 50  # Making a step anew loads each of its weights.


class Cause(NamedTuple):
    """What they did, and the steps with which every value agrees."""

    rewrites: tuple[Rewrite, ...]
    steps: list[Step]
    values: int
    layout: str | None  # Given if theirs is to be read in another than was asked for.
    is_repeatable: bool  # Whether steps and options alone can say it.

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(rewrite.cause for rewrite in self.rewrites))

    @property
    def spelled(self) -> list[str] | None:
        """Each is an option of `run` or `check`, less its dashes."""
        layout = [f"layout {self.layout}"] if self.layout else []
        return [*map(str, self.steps), *layout] if self.is_repeatable else None


class Search:
    """`is_complete` says whether it got through all the candidates."""

    def __init__(
        self,
        subject: Subject,
        steps: Sequence[Step],
        expected: Expected,
        tolerance: float | None,
        trial: Trial,
    ) -> None:
        self._subject, self._steps, self._expected = subject, steps, expected
        self._tolerance, self._ours = tolerance, trial.sizes
        self._prober, self._plan = Prober(subject), trial.computations[0].plan
        self._run_work = sum(
            computation.header.frame_count * work_of(layer, layer.output.pixels) + CALL_WORK
            for computation in trial.computations
            for layer in computation.plan.layers
        )
        self._sites: list[Site] = []
        self._made: dict[tuple[int, ...], list[Step] | None] = {}
        self._spots: dict[str, list[Spot]] = {"hwc": [], "chw": []}
        self.is_complete = True

    def find(self, excerpt: Excerpt, worst: Spot | None, agreed: int) -> Cause | None:
        """The first steps, up to `agreed`, are known to be right."""
        self._sites = self._all_sites(excerpt)
        self._spots[self._expected.layout] += [worst] if worst else []
        for rewrites in self._candidates(list(self._rewrites(agreed))):
            if self._prober.work > _RUNS * self._run_work + _SPARE_WORK:
                self.is_complete = False
                break
            try:
                if cause := self._try(rewrites):
                    return cause
            except ReadError:
                raise
            except PoolconvError:
                continue  # These steps cannot be run, so they did not run them.
        return None

    def _all_sites(self, excerpt: Excerpt) -> list[Site]:
        plan, steps, theirs = self._plan, self._steps, np.asarray(excerpt.theirs)
        storing = None
        if theirs.dtype.kind != "f":
            storing = Quantize(theirs.dtype.name)
        elif (theirs == np.rint(theirs)).all():
            storing = Quantize("int64")
        layers = enumerate(plan.layers, 1)
        return [
            Site(0, INPUT, None, None, plan.input, steps),
            *(
                Site(n, one.step.kind, _remakable(one.step), one, one.input, steps)
                for n, one in layers
            ),
            Site(len(steps) + 1, OUTPUT, storing, None, plan.output, steps),
        ]

    def _rewrites(self, agreed: int) -> Iterator[Rewrite]:
        suspects = self._sites[agreed + 1 :] if agreed else self._sites
        for cause, kinds, rewrites, resizes in CONVENTIONS:
            alike: dict[tuple[str, ...], list[Rewrite]] = {}
            for site in (site for kind in kinds for site in suspects if site.kind == kind):
                where = f"in step {site.place}" if site.layer and len(self._steps) > 1 else ""
                for rewrite in rewrites(site):
                    rewrite = rewrite._replace(
                        cause=cause, where=where, resizes=resizes or rewrite.resizes
                    )
                    alike.setdefault((site.kind, rewrite.did, rewrite.remedy), []).append(rewrite)
                    yield rewrite
            # Whoever has a convention mostly keeps to it.
            for (kind, *_), several in alike.items():
                if len(several) > 1:
                    changes = {p: change for one in several for p, change in one.changes.items()}
                    resizing = any(one.resizes for one in several)
                    yield several[0]._replace(
                        changes=changes, where=f"in each {kind}", resizes=resizing
                    )

    def _candidates(self, rewrites: list[Rewrite]) -> Iterator[tuple[Rewrite, ...]]:
        yield from ((rewrite,) for rewrite in rewrites)
        # Where only one of a pair moves the windows, it must get the size right alone, and of those
        # that move them alike, one will do.
        distinct: dict[tuple[object, ...], int | None] = {self._windows(None): None}
        for one in rewrites:
            if one.resizes and self._has_their_size([one]):
                distinct.setdefault(self._windows(one), id(one))
        for pair in combinations(rewrites, 2):
            resizing = [one for one in pair if one.resizes]
            is_promising = len(resizing) != 1 or id(resizing[0]) in distinct.values()
            if is_promising and not pair[0].clashes_with(pair[1]):
                yield pair

    def _windows(self, rewrite: Rewrite | None) -> tuple[object, ...]:
        """A rewrite that does more than set keys is like no other."""
        if rewrite and (rewrite.swaps_layout or any(c.into for c in rewrite.changes.values())):
            return (id(rewrite),)
        return self._prober.windows(self._rewritten([rewrite] if rewrite else []))

    def _try(self, rewrites: tuple[Rewrite, ...]) -> Cause | None:
        self._prober.work += CALL_WORK
        if not self._has_their_size(rewrites):
            return None
        steps, layout = self._rewritten(rewrites), self._layout(rewrites)
        if not all(self._prober.may_fit(steps, spot) for spot in self._spots[layout]):
            return None
        self._prober.work += self._run_work
        trial = Trial(self._subject, steps, self._expected, self._tolerance)
        if not self._expected.fits(trial.sizes, layout):
            return None
        if spot := trial.first_difference(layout):
            self._spots[layout].insert(0, spot)  # What refutes one candidate refutes its like.
            return None
        is_repeatable = all(step.kind in STEPS for step in steps)
        other = None if layout == self._expected.layout else layout
        if other:  # The option would move the axes of an input array too, and reshapes nothing.
            has_axes = (self._subject.series[0].header.ndim or 0) > 2
            is_repeatable &= not has_axes and trial.sizes != self._expected.sizes
        return Cause(
            rewrites, steps, sum(size.values for size in trial.sizes), other, is_repeatable
        )

    def _has_their_size(self, rewrites: Sequence[Rewrite]) -> bool:
        try:
            steps = self._rewritten([one for one in rewrites if one.resizes])
            sizes, first = [], 0
            for frames, _ in self._ours:
                sizes.append(Size(frames, self._prober.output(steps, first)))
                first += frames
        except PoolconvError:
            return False
        return self._expected.fits(sizes, self._layout(rewrites))

    def _layout(self, rewrites: Sequence[Rewrite]) -> str:
        swaps = any(one.swaps_layout for one in rewrites)
        return self._expected.other_layout if swaps else self._expected.layout

    def _rewritten(self, rewrites: Sequence[Rewrite]) -> list[Step]:
        steps = []
        for site in self._sites:
            if changes := [
                one.changes[site.place] for one in rewrites if site.place in one.changes
            ]:
                steps += self._changed(site, changes)
            elif site.layer:
                steps.append(site.layer.step)
        return steps

    def _changed(self, site: Site, changes: list[Change]) -> list[Step]:
        """Made once, since making a step loads its weights."""
        key = tuple(map(id, changes))
        if key not in self._made:
            self._made[key] = None
            self._prober.work += _WEIGHT_WORK * weights_of(site.layer) if site.layer else 0
            change = reduce(Change.plus, changes)
            if change.into or change.arguments:
                _check_remakable(site.step)
            self._made[key] = change.applied(site.step, is_implied=not site.layer)
        if (steps := self._made[key]) is None:
            raise PoolconvError("there is no such step")
        return steps


def _remakable(step: Step) -> Step:
    """A pipe gives its weights only once, so a kernel that came through one is spelled out."""
    if all(map(os.path.isfile, step.files)) or step.kind != "conv" or step.mixes_channels:
        return step
    return with_typed_kernel(step) if len(step.files) == 1 and not any(vars(step)["bias"]) else step


def _check_remakable(step: Step) -> None:
    if not all(map(os.path.isfile, step.files)):
        raise PoolconvError("its weights cannot be read again")
