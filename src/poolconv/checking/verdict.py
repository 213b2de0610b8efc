"""The whole check, and what it found."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from poolconv.checking.comparison import Comparison, Excerpt, Trial, frame_result, results_of
from poolconv.checking.expected import Expected, Size, opened_expected
from poolconv.checking.folder import step_files
from poolconv.checking.search import Cause, Search
from poolconv.errors import context
from poolconv.explaining.cells import Explanation, explain
from poolconv.image.arrays import Array, DType
from poolconv.inputs import Input
from poolconv.notebooks import mime_bundle
from poolconv.planning import Plan
from poolconv.runtime.names import is_folder
from poolconv.runtime.threads import thread_count
from poolconv.spelling import count, difference, number
from poolconv.steps import Step

_FIELDS = ["status", "step", "differing", "of", "largest_error", "at", "causes", "steps_that_agree"]
_FIELDS += ["rounded", "clipped", "steps_compared"]
_MOST_LISTED = 6
_FEWEST_DECIMALS, _MOST_DECIMALS = 3, 6  # Of numbers that look as if they were printed.


@dataclass(frozen=True, repr=False, eq=False)
class Verdict:
    """True if every value agrees."""

    steps: Sequence[Step]  # Up to the first that differs, or else the last that was compared.
    name: str  # Of their result for that step.
    dtype: DType  # Theirs.
    our_sizes: Sequence[Size]
    their_sizes: Sequence[Size]
    excerpt: Excerpt
    comparison: Comparison | None  # None if the sizes differ.
    explanation: Explanation | None = None  # Of the cell with the largest error.
    cause: Cause | None = None
    tried_all: bool = True  # Whether the search got through all its candidates.
    # Given if rounded inputs would explain it: their decimals, and a tolerance that passes.
    printing: tuple[int, float] | None = None
    is_of_folder: bool = False
    agreed: tuple[int, ...] = ()  # With a folder: the steps that were found to agree,
    unchecked: tuple[int, ...] = ()  # and those that lack a file, or that a file lacks.

    def __bool__(self) -> bool:
        return self.comparison is not None and not self.comparison.differing

    @property
    def values(self) -> int:
        return sum(size.values for size in self.our_sizes)

    @property
    def is_blank(self) -> bool:
        """Whether theirs is only zeros, which too many mistakes give for any to be named."""
        return self.theirs.size > 1 and not self.theirs.any()

    @property
    def causes(self) -> list[str]:
        return self.cause.names if self.cause else []

    @property
    def steps_that_agree(self) -> list[Step] | None:
        """Steps that give their result, for `apply` or `check`."""
        return self.cause.steps if self.cause else None

    @property
    def ours(self) -> Array:
        """The first frame that differs, as (rows, columns, channels)."""
        return self.excerpt.ours

    @property
    def theirs(self) -> Array:
        return self.excerpt.theirs

    @property
    def differs(self) -> Array | None:
        """For each of those values. None if the sizes differ."""
        return self.excerpt.differs

    @property
    def place(self) -> str:
        """That of the largest error, in words."""
        assert self.comparison and self.comparison.worst
        worst = self.comparison.worst
        words = [f"frame {worst.frame}"] * (sum(size.frames for size in self.our_sizes) > 1)
        words += f"row {worst.cell.row}", f"column {worst.cell.column}"
        return ", ".join(words + [f"channel {worst.cell.channel}"] * (worst.ours.size > 1))

    @property
    def slips(self) -> list[tuple[int, int, Any, Any]]:
        """The row, the column, ours and theirs of every value that differs, if they are few and
        in one grid."""
        is_grid = self.ours.size == self.values and self.ours.shape[2] == 1
        if self.differs is None or not is_grid or self.differs.sum() > _MOST_LISTED:
            return []
        places = np.argwhere(self.differs[:, :, 0]).tolist()
        return [(y, x, self.ours[y, x, 0], self.theirs[y, x, 0]) for y, x in places]

    def as_json(self) -> dict[str, Any]:
        """Return the record that `--json` prints. The fields after the first eleven are there only
        if they have something to say."""
        record: dict[str, Any] = dict.fromkeys(_FIELDS) | {
            "status": "agrees" if self else "differs",
            "step": None if self else len(self.steps),
            "of": self.values,
            "causes": self.causes,
            "steps_that_agree": self.cause and self.cause.spelled,
            "steps_compared": sorted({*self.agreed, len(self.steps)}),
        }
        more: dict[str, Any] = {
            "steps_not_compared": list(self.unchecked),
            "file": self.is_of_folder and not self and self.name,
            "findings": self.cause and self.cause.deeds,
            "search_stopped_early": not self.tried_all,
            "all_zeros": not self and bool(self.is_blank),
            "tolerance_that_passes": self.printing and self.printing[1],
            "slips": [
                {"row": y, "column": x, "ours": _plain(ours), "theirs": _plain(theirs)}
                for y, x, ours, theirs in self.slips
            ],
        }
        if found := self.comparison:
            record |= {"differing": found.differing, "largest_error": _plain(found.largest_error)}
            record |= {"rounded": found.rounded, "clipped": found.clipped}
            if worst := found.worst:
                record["at"] = {"frame": worst.frame} | worst.cell._asdict()
                pair = (_plain(one[0, 0, worst.cell.channel]) for one in (worst.ours, worst.theirs))
                record |= dict(zip(("ours", "theirs"), pair, strict=True))
                more["where"] = found.spread.as_json()
        else:
            sizes = {"ours": self.our_sizes, "theirs": self.their_sizes}
            more["sizes"] = {
                whose: [size.as_json() for size in some] for whose, some in sizes.items()
            }
        return record | {key: value for key, value in more.items() if value}

    def __repr__(self) -> str:
        """pytest shows this after `assert verdict, verdict`."""
        if self:
            return f"<check: {count(self.values, 'value')}, all agree>"
        step = f"at step {len(self.steps)}"
        if self.comparison:
            found = f"{difference(self.comparison.differing, self.values)} {step}; largest error "
            found += f"{number(self.comparison.largest_error, 3)} at {self.place}"
        else:
            found = (
                f"the sizes differ {step}: ours {self.our_sizes[0]}, theirs {self.their_sizes[0]}"
            )
        cause = f"cause: {' and '.join(self.causes)}" if self.cause else "no cause found"
        return f"<check: {found}; {cause}>"

    def _repr_mimebundle_(self, **wanted: object) -> dict[str, str]:
        return mime_bundle(self)


def _plain(value: Any) -> object:
    """JSON has no NaN or infinity, so those are text. What is missing is null."""
    if np.ma.is_masked(value):
        return None
    value = np.asarray(value).item()
    return value if math.isfinite(value) else str(value)


def failure_json(error: str) -> dict[str, Any]:
    return dict.fromkeys(_FIELDS) | {"status": "failed", "causes": [], "error": error}


def judge(
    input: Input, steps: Sequence[Step], expected: object, tolerance: float | None
) -> Verdict:
    if not (isinstance(expected, str | os.PathLike) and is_folder(os.fspath(expected))):
        with opened_expected(expected, results_of(input, steps)[0]) as theirs:
            return _judge(input, steps, theirs, tolerance, agreed=0)
    read = [input.name, *(file for step in steps for file in step.files)]
    files, agreed = step_files(os.fspath(expected), steps, read), [0]
    results_of(input, steps)  # Steps that cannot run fail even if they have no file.
    numbers = [last for last in files if last <= len(steps)]
    for last in numbers:
        with opened_expected(files[last], results_of(input, steps[:last])[0]) as theirs:
            verdict = _judge(input, steps[:last], theirs, tolerance, agreed[-1])
        if not verdict:
            break
        agreed.append(last)
    unchecked = range(numbers[-1] + 1, max(len(steps), *files) + 1)
    return replace(verdict, is_of_folder=True, agreed=tuple(agreed[1:]), unchecked=tuple(unchecked))


def _judge(
    input: Input,
    steps: Sequence[Step],
    expected: Expected,
    tolerance: float | None,
    agreed: int,
) -> Verdict:
    trial, comparison = Trial(input, steps, expected, tolerance), None
    if expected.fits(trial.sizes, expected.layout):
        comparison = trial.compare(thread_count(input.options.jobs))
    excerpt = comparison.excerpt if comparison else trial.side_by_side()
    dtype = excerpt.theirs.dtype
    verdict = Verdict(steps, expected.name, dtype, trial.sizes, expected.sizes, excerpt, comparison)
    if verdict:
        return verdict
    worst, explanation = comparison.worst if comparison else None, None
    if worst and steps and trial.results[0].depth == 1:
        result = frame_result(input, worst.frame, steps)
        with context(input.name):
            explanation = explain(result, worst.cell)
    verdict = replace(verdict, explanation=explanation)
    if verdict.is_blank:
        return verdict
    search = Search(input, steps, expected, tolerance, excerpt)
    cause = search.find(comparison, agreed)
    printing = None if cause else _printing(input, trial.results[0].plan, verdict)
    return replace(verdict, cause=cause, tried_all=search.is_complete, printing=printing)


def _printing(input: Input, plan: Plan, verdict: Verdict) -> tuple[int, float] | None:
    """Numbers that were pasted from a printout are rounded. If that may be all, return their
    decimals and a tolerance that passes."""
    shown = [step.decimals for step in plan.steps]
    if input.format.is_bare_text:
        values = input.images[0].array()
        is_enough = ((values.round(places) == values).all() for places in range(_MOST_DECIMALS + 1))
        shown.append(next((places for places, found in enumerate(is_enough) if found), 0))
    decimals = min((places for places in shown if places >= _FEWEST_DECIMALS), default=0)
    if not (decimals and verdict.comparison):
        return None
    terms = sum(layer.rows.size * layer.columns.size for layer in plan.layers)
    largest = np.abs(np.ma.filled(verdict.ours, 0)).max(initial=1)
    if not (error := verdict.comparison.tolerance) <= 10.0**-decimals * terms * largest:
        return None
    unit = 10.0 ** math.floor(math.log10(error))
    return decimals, float(f"{(error // unit + 1) * unit:.1g}")
