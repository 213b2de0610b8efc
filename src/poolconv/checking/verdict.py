"""The whole check, and what it found."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from poolconv.checking.comparison import Comparison, Excerpt, Trial, frame_result, results_of
from poolconv.checking.expected import Expected, Size, opened_expected
from poolconv.checking.folder import step_files
from poolconv.checking.search import Cause, Search
from poolconv.errors import context
from poolconv.explaining.cells import Explanation, explain
from poolconv.image.arrays import Array, DType
from poolconv.inputs import Input
from poolconv.notebooks import mime_bundle
from poolconv.runtime.files import is_folder
from poolconv.runtime.threads import thread_count
from poolconv.spelling import count, difference
from poolconv.steps import Step

_FIELDS = "status", "step", "differing", "of", "largest_error", "at", "causes", "steps_that_agree"


@dataclass(frozen=True, repr=False, eq=False)
class Verdict:
    """True if every value agrees."""

    steps: Sequence[Step]  # Up to the first that differs, or else the last that was compared.
    name: str  # Of their result for that step.
    dtype: DType  # Theirs.
    is_rounded: bool  # Whether our fractions were rounded to be compared.
    our_sizes: Sequence[Size]
    their_sizes: Sequence[Size]
    excerpt: Excerpt
    comparison: Comparison | None  # None if the sizes differ.
    explanation: Explanation | None = None  # Of the cell with the largest error.
    cause: Cause | None = None
    tried_all: bool = True  # Whether the search got through all its candidates.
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
        """The first frame that differs, in their type, as (rows, columns, channels)."""
        return self.excerpt.ours

    @property
    def theirs(self) -> Array:
        return self.excerpt.theirs

    @property
    def differs(self) -> Array | None:
        """For each of those values. None if the sizes differ."""
        return self.excerpt.differs

    def as_json(self) -> dict[str, Any]:
        """The record that `--json` prints."""
        record: dict[str, Any] = dict.fromkeys(_FIELDS) | {
            "status": "agrees" if self else "differs",
            "step": None if self else len(self.steps),
            "of": self.values,
            "causes": self.causes,
            "steps_that_agree": self.cause and self.cause.spelled,
        }
        if self.comparison:
            error, worst = self.comparison.largest_error, self.comparison.worst
            record["differing"] = self.comparison.differing
            record["largest_error"] = error if math.isfinite(error) else str(error)
            record["at"] = worst and {"frame": worst.frame} | worst.cell._asdict()
        return record

    def __repr__(self) -> str:
        if self:
            return f"<check: {count(self.values, 'value')}, all agree>"
        found = "the sizes differ"
        if self.comparison:
            found = difference(self.comparison.differing, self.values)
        cause = f"cause: {' and '.join(self.causes)}" if self.cause else "no cause found"
        return f"<check: {found} at step {len(self.steps)}; {cause}>"

    def _repr_mimebundle_(self, **wanted: object) -> dict[str, str]:
        return mime_bundle(self)


def failure_json(error: str) -> dict[str, Any]:
    return dict.fromkeys(_FIELDS) | {"status": "failed", "causes": [], "error": error}


def judge(
    input: Input, steps: Sequence[Step], expected: object, tolerance: float | None
) -> Verdict:
    if not (isinstance(expected, str | os.PathLike) and is_folder(os.fspath(expected))):
        with opened_expected(expected, input.options) as theirs:
            return _judge(input, steps, theirs, tolerance, agreed=0)
    files, agreed = step_files(os.fspath(expected), steps, input.name), [0]
    results_of(input, steps)  # Steps that cannot run fail even if they have no file.
    numbers = [number for number in files if number <= len(steps)]
    for number in numbers:
        with opened_expected(files[number], input.options) as theirs:
            verdict = _judge(input, steps[:number], theirs, tolerance, agreed[-1])
        if not verdict:
            break
        agreed.append(number)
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
    is_rounded = dtype.kind != "f" and not trial.results[0].values.divided().is_whole
    verdict = Verdict(
        steps, expected.name, dtype, is_rounded, trial.sizes, expected.sizes, excerpt, comparison
    )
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
    search = Search(input, steps, expected, tolerance, trial, excerpt)
    cause = search.find(comparison, agreed)
    return replace(verdict, cause=cause, tried_all=search.is_complete)
