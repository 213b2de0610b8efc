"""The report of a check: where their result differs, and why."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from rich.text import Text

from poolconv.checking.comparison import Comparison
from poolconv.checking.search import Cause
from poolconv.checking.verdict import Verdict
from poolconv.spelling import difference, number, printable
from poolconv.views import phrases
from poolconv.views.phrases import sentence
from poolconv.views.text.explanation import explanation_view
from poolconv.views.text.tables import View

_MOST_LISTED = 6
_DIGITS = 7, 9, 17  # As few as tell two values apart.


def verdict_view(verdict: Verdict, width: int) -> View:
    if verdict.agreed:
        yield f"{_steps(verdict.agreed)} {'agrees' if len(verdict.agreed) == 1 else 'agree'}."
    if verdict:
        yield from _agreement(verdict)
        return
    if verdict.is_of_folder:
        step = f"Step {len(verdict.steps)}, {phrases.step_label(verdict.steps[-1])},"
        yield Text(f"{step} is the first that differs ({printable(verdict.name)}).", "bold")
    if verdict.comparison:
        yield from _difference(verdict, verdict.comparison)
    else:
        ours, theirs = (" and ".join(map(str, s)) for s in (verdict.our_sizes, verdict.their_sizes))
        yield Text(f"The sizes differ: ours is {ours}, theirs is {theirs}.", "bold")
    if verdict.explanation:
        yield ""
        yield from explanation_view(verdict.explanation, width)
    yield ""
    if verdict.cause:
        yield from _cause(verdict.cause, width)
        if verdict.comparison and verdict.comparison.differing == 1:
            yield from sentence("One value is little to go on: a slip could give it too.", width)
    elif verdict.is_blank:
        yield from sentence("Theirs is all zeros, which too many mistakes would give.", width)
    elif verdict.tried_all:
        yield from sentence("No usual convention gives their result.", width)
    else:
        yield from sentence(
            "No convention that was tried gives their result, but these steps are too many to try "
            "all. With a folder of each step's result, the search is short.",
            width,
        )


def _agreement(verdict: Verdict) -> View:
    assert verdict.comparison
    of_step = f" of step {len(verdict.steps)}" if verdict.agreed else ""
    yield Text(f"{phrases.agreement(verdict.values, of_step).capitalize()}.", "bold")
    if error := verdict.comparison.largest_error:
        yield f"The largest error is {number(error, 3)}."
    if verdict.is_rounded:
        yield phrases.ROUNDED_TO_COMPARE
    if verdict.unchecked:
        yield f"{_steps(verdict.unchecked)} could not be compared."


def _difference(verdict: Verdict, comparison: Comparison) -> View:
    assert comparison.worst
    differing, worst = comparison.differing, comparison.worst
    edges = ", only along the edges" if comparison.along_edges else ""
    yield Text(f"{difference(differing, verdict.values)}{edges}.", "bold")
    row, column, channel = worst.cell
    place = f"row {row}, column {column}"
    if sum(size.frames for size in verdict.our_sizes) > 1:
        place = f"frame {worst.frame}, {place}"
    if worst.ours.size > 1:
        place += f", channel {channel}"
    yield f"The largest error is {number(worst.error, 3)}, at {place}:"
    yield f"{_both(worst.ours[0, 0, channel], worst.theirs[0, 0, channel])}."
    if verdict.is_rounded:
        yield phrases.ROUNDED_TO_COMPARE
    is_whole_grid = verdict.ours.size == verdict.values and verdict.ours.shape[2] == 1
    if is_whole_grid and differing <= _MOST_LISTED and verdict.differs is not None:
        for at in map(tuple, np.argwhere(verdict.differs).tolist()):
            if at != worst.cell:
                both = _both(verdict.ours[at], verdict.theirs[at])
                yield f"Also at row {at[0]}, column {at[1]}: {both}."


def _both(ours: Any, theirs: Any) -> str:
    spellings = ((number(ours, digits), number(theirs, digits)) for digits in _DIGITS)
    pair = next((pair for pair in spellings if pair[0] != pair[1]), ("--", "--"))
    return f"ours is {pair[0]}, theirs is {pair[1]}"


def _cause(cause: Cause, width: int) -> Iterator[Text | str]:
    deeds = (
        f"{one.where.capitalize()}, they {one.variant.did}."
        if one.where
        else f"They {one.variant.did}."
        for one in cause.rewrites
    )
    remedies = " and ".join(dict.fromkeys(one.variant.remedy for one in cause.rewrites))
    for text in *deeds, f"With {remedies}, {phrases.agreement(cause.values)}.":
        yield from (Text(line, "bold") for line in sentence(printable(text), width))
    if cause.spelled:
        options = (spelled.partition(" ") for spelled in cause.spelled)
        yield "These steps give their result:"
        yield printable(
            "  " + " ".join(f"--{name} {shlex.quote(text)}" for name, _, text in options)
        )
    elif cause.spelled is None:
        yield "No step or option of poolconv does that."


def _steps(numbers: Sequence[int]) -> str:
    *others, last = map(str, numbers)
    return f"Steps {', '.join(others)} and {last}" if others else f"Step {last}"
