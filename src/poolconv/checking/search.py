"""The search for a cause: each convention, then each pair, on a few pixels and then on all.

It is lenient: ours are rounded and clipped into an array's integer type, as into a picture's. Where
that changed any value, it is then named as one more cause.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, combinations
from typing import NamedTuple

from poolconv.checking.comparison import Comparison, Excerpt, Spot, Trial, results_of
from poolconv.checking.expected import Expected, Size
from poolconv.checking.probes import CALL_WORK, Prober, work_of
from poolconv.checking.rewrites import Rewrite, Rewriter, misread
from poolconv.errors import PoolconvError, ReadError
from poolconv.inputs import Input
from poolconv.runtime.threads import thread_count
from poolconv.steps import STEPS, Quantize, Step
from poolconv.steps.step import Variant

# The search may do as much as this many runs, and some seconds' work besides.
_RUNS, _SPARE_WORK = 12, 4_000_000_000
_SHARE_FOR_PAIRS = 1 / 4  # Of the spare work. They are many, and seldom the cause.
_MANY_STEPS = 8
_MOST_KEPT_WEIGHTS = 8_000_000  # Each candidate may hold its own copy of a layer's.
_FEWEST_FOR_A_BUG = 4  # Values that differ.


class Cause(NamedTuple):
    """What they did, and the steps with which every value agrees."""

    rewrites: tuple[Rewrite, ...]
    steps: list[Step]
    values: int
    layout: str | None  # Given if theirs is to be read in another than was asked for.
    is_repeatable: bool  # Whether steps and options alone can say it.

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(rewrite.variant.cause for rewrite in self.rewrites))

    @property
    def deeds(self) -> list[str]:
        """A sentence for each thing that they did."""
        starts = (
            f"{one.where.capitalize()}, they" if one.where else "They" for one in self.rewrites
        )
        return [
            f"{start} {one.variant.did}." for start, one in zip(starts, self.rewrites, strict=True)
        ]

    @property
    def spelled(self) -> list[str] | None:
        """Each is an option of `run` or `check`, less its dashes."""
        layout = [f"layout {self.layout}"] if self.layout else []
        return [*map(str, self.steps), *layout] if self.is_repeatable else None


class Search:
    """`is_complete` says whether it got through all the candidates."""

    def __init__(
        self,
        input: Input,
        steps: Sequence[Step],
        expected: Expected,
        tolerance: float | None,
        excerpt: Excerpt,
    ) -> None:
        self._trial = trial = Trial(input, steps, expected, tolerance, lenient=True)
        self._dtype = expected.images[0].header.dtype
        self._stores = expected.format.is_array and self._dtype.kind != "f"
        self._input, self._steps, self._expected = input, steps, expected
        self._tolerance, self._ours = tolerance, trial.sizes
        self._prober = Prober(input)
        self._run_work = sum(
            result.header.frame_count * work_of(layer, layer.output.pixels) + CALL_WORK
            for result in trial.results
            for layer in result.plan.layers
        )
        first = trial.results[0]
        self._rewriter = Rewriter(first.plan, first.given.dtype.name, excerpt.theirs)
        self._spots: dict[str, list[Spot]] = {"hwc": [], "chw": []}
        self.is_complete = True

    def find(self, comparison: Comparison | None, agreed: int) -> Cause | None:
        """The first steps, up to `agreed`, are known to be right."""
        if comparison and self._stores:
            comparison = self._trial.compare(thread_count(self._input.options.jobs))
            if not comparison.differing:
                return self._cause((), list(self._steps), self._trial, self._expected.layout)
        worst = comparison.worst if comparison else None
        self._spots[self._expected.layout] += [worst] if worst else []
        singles = list(self._rewriter.rewrites(agreed))
        # Among so many candidates, some would give one odd value by chance. A slip is likelier.
        in_pairs = not comparison or comparison.differing > 1
        if sum(size.values for size in self._expected.sizes) == 1:
            singles, in_pairs = [one for one in singles if not one.resizes], False
        conventions = [one for one in singles if not one.variant.is_bug]
        if not comparison or comparison.differing < _FEWEST_FOR_A_BUG:
            singles = conventions
        elif not agreed and (cause := self._misread_input()):
            return cause
        if len(self._steps) - agreed > _MANY_STEPS:  # Time may run out, so the likelier come first.
            singles.sort(key=lambda one: one.where.startswith("in step"))
        for rewrites in chain(zip(singles), self._pairs(conventions) if in_pairs else ()):
            spare = _SPARE_WORK * (_SHARE_FOR_PAIRS if len(rewrites) > 1 else 1)
            if self._prober.work + self._rewriter.work > _RUNS * self._run_work + spare:
                self.is_complete = False
                break
            try:
                if (cause := self._try(rewrites)) and (in_pairs or len(cause.rewrites) == 1):
                    return cause
            except ReadError:
                raise
            except PoolconvError:
                continue  # These steps cannot be run, so they did not run them.
        return None

    def _misread_input(self) -> Cause | None:
        """No step can scramble the input, so this tries ours on a scrambled copy: of the file's
        pixels, and of what the first window is given."""
        steps, layout = list(self._steps), self._expected.layout
        first_window = next((index for index, step in enumerate(steps) if step.has_window), 0)
        for done in sorted({0, first_window}):
            with suppress(PoolconvError):
                (given, *_), rest = results_of(self._input, steps[:done], "float64"), steps[done:]
                for variant, input in misread(given):
                    trial = Trial(input, rest, self._expected, self._tolerance, lenient=True)
                    fits = self._expected.fits(trial.sizes, layout)
                    if fits and not trial.first_difference(layout):
                        return self._cause((Rewrite(variant, {}),), steps, trial, layout)
        return None

    def _pairs(self, rewrites: list[Rewrite]) -> Iterator[tuple[Rewrite, ...]]:
        # Where only one of a pair moves the windows, it must get the size right alone, and of those
        # that move them alike, one will do.
        distinct: dict[tuple[object, ...], int | None] = {self._windows(None): None}
        for one in rewrites:
            if one.resizes and self._has_their_size([one]):
                distinct.setdefault(self._windows(one), id(one))
        # Two that both make it larger cannot make it smaller, nor the reverse.
        wanted = self._growth(self._expected.sizes)
        growth = {id(one): self._growth(self._sizes([one])) for one in rewrites if one.resizes}
        for pair in combinations(rewrites, 2):
            resizing = [id(one) for one in pair if one.resizes]
            if len(resizing) == 2:
                first, second = (growth[one] for one in resizing)
                is_promising = first * second <= 0 or first == wanted
            else:
                is_promising = not resizing or resizing[0] in distinct.values()
            if is_promising and not pair[0].clashes_with(pair[1]):
                yield pair

    def _growth(self, sizes: Sequence[Size] | None) -> int:
        """1 or -1 if these have more or fewer values than ours, else 0."""
        ours, others = (
            sum(size.values for size in some) for some in (self._ours, sizes or self._ours)
        )
        return (others > ours) - (others < ours)

    def _windows(self, rewrite: Rewrite | None) -> tuple[object, ...]:
        """A rewrite that does more than set keys is like no other."""
        if rewrite and (rewrite.swaps_layout or any(c.into for c in rewrite.changes.values())):
            return (id(rewrite),)
        return self._prober.windows(self._rewriter.rewritten([rewrite] if rewrite else []))

    def _try(self, rewrites: tuple[Rewrite, ...]) -> Cause | None:
        self._prober.work += CALL_WORK
        if self._rewriter.kept_weights > _MOST_KEPT_WEIGHTS:
            self._rewriter.forget()
            self._prober.forget()
        if not self._has_their_size(rewrites):
            return None
        steps, layout = self._rewriter.rewritten(rewrites), self._layout(rewrites)
        if not all(self._prober.may_fit(steps, spot) for spot in self._spots[layout]):
            return None
        self._prober.work += self._run_work
        trial = Trial(self._input, steps, self._expected, self._tolerance, lenient=True)
        if not self._expected.fits(trial.sizes, layout):
            return None
        if spot := trial.first_difference(layout):
            self._spots[layout].insert(0, spot)  # What refutes one candidate refutes its like.
            return None
        return self._cause(rewrites, steps, trial, layout)

    def _cause(
        self, rewrites: tuple[Rewrite, ...], steps: list[Step], trial: Trial, layout: str
    ) -> Cause:
        """Return the cause for steps that agree, with what storing them in their type did."""
        if self._stores and (stored := self._storing(trial, layout)):
            rewrites += stored
            has_rounded = any(len(self._steps) + 1 in one.changes for one in rewrites)
            is_wide = has_rounded and steps[-1].rounds_to == "int64"  # One step will do both.
            steps.append((steps.pop() if is_wide else Quantize()).replace(type=self._dtype.name))
        is_repeatable = all(step.kind in STEPS for step in steps)
        is_repeatable &= all(one.variant.can_be_typed for one in rewrites)
        other = None if layout == self._expected.layout else layout
        if other:  # The option would move the axes of an input array too, and reshapes nothing.
            has_axes = (self._input.images[0].header.ndim or 0) > 2
            is_repeatable &= not has_axes and trial.sizes != self._expected.sizes
        return Cause(
            rewrites, steps, sum(size.values for size in trial.sizes), other, is_repeatable
        )

    def _storing(self, trial: Trial, layout: str) -> tuple[Rewrite, ...]:
        found = trial.compare(thread_count(self._input.options.jobs), layout)
        rounding = Variant(
            "rounding", "rounded to whole numbers, with halves to even", "ours rounded too"
        )
        clip = Variant("clip", f"clipped to the range of {self._dtype}", "ours clipped too")
        pairs = (rounding, found.rounded), (clip, found.clipped)
        return tuple(Rewrite(variant, {}) for variant, count in pairs if count)

    def _has_their_size(self, rewrites: Sequence[Rewrite]) -> bool:
        sizes = self._sizes(rewrites)
        return sizes is not None and self._expected.fits(sizes, self._layout(rewrites))

    def _sizes(self, rewrites: Sequence[Rewrite]) -> list[Size] | None:
        """None if the steps do not fit the image."""
        sizes, first = [], 0
        try:
            steps = self._rewriter.rewritten([one for one in rewrites if one.resizes])
            if any(step.depth > 1 for step in steps):
                results = results_of(self._input, steps)
                return [Size(one.header.frame_count, one.plan.output) for one in results]
            for frames, _ in self._ours:
                sizes.append(Size(frames, self._prober.output(steps, first)))
                first += frames
        except PoolconvError:
            return None
        return sizes

    def _layout(self, rewrites: Sequence[Rewrite]) -> str:
        swaps = any(one.swaps_layout for one in rewrites)
        return self._expected.other_layout if swaps else self._expected.layout
