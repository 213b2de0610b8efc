"""The report of a check: where their result differs, and why."""

import os
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from poolconv.checking.comparison import Comparison
from poolconv.checking.search import Cause
from poolconv.checking.verdict import Verdict
from poolconv.spelling import difference, number, printable
from poolconv.views import phrases
from poolconv.views.phrases import sentence
from poolconv.views.text.explanation import explanation_view
from poolconv.views.text.tables import View

_MOST_RUNS = 6
_MOST_EXPLAINED = 18  # Lines. A real layer has far more, which would hide the cause.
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
        yield from _difference(verdict, verdict.comparison, width)
    else:
        ours, theirs = (" and ".join(map(str, s)) for s in (verdict.our_sizes, verdict.their_sizes))
        yield Text(f"The sizes differ: ours is {ours}, theirs is {theirs}.", "bold")
    if verdict.explanation:
        lines = list(explanation_view(verdict.explanation, width))
        row, column, channel = verdict.explanation.calculations[-1].cell
        if len(lines) <= _MOST_EXPLAINED:
            yield from ["", *lines]
        else:
            cell = f"--row {row} --col {column} --channel {channel}"
            yield f"To see its sum, run explain on the same steps, with {cell}."
    yield ""
    if verdict.cause:
        yield from _cause(verdict.cause, width)
        if verdict.comparison and verdict.comparison.differing == 1:
            yield from sentence("One value is little to go on: a slip could give it too.", width)
    elif verdict.printing:
        decimals, tolerance = verdict.printing
        yield from sentence(
            f"The input or the weights have {decimals} decimals. Printed numbers are rounded, "
            f"which can make a difference this large. With --tolerance {tolerance:g}, all agree.",
            width,
        )
    elif verdict.is_blank:
        yield from sentence("Theirs is all zeros, which too many mistakes would give.", width)
    elif verdict.tried_all:
        yield from sentence("No usual convention gives their result.", width)
    else:
        yield from sentence(
            "No convention that was tried gives their result, but there were too many to try them "
            "all. With a folder of each step's result, the search is shorter.",
            width,
        )


def _agreement(verdict: Verdict) -> View:
    assert verdict.comparison
    of_step = f" of step {len(verdict.steps)}" if verdict.agreed else ""
    yield Text(f"{phrases.agreement(verdict.values, of_step).capitalize()}.", "bold")
    if error := verdict.comparison.largest_error:
        yield f"The largest error is {number(error, 3)}."
    yield from phrases.stored_to_compare(verdict.comparison.rounded, verdict.comparison.clipped)
    if verdict.unchecked:
        yield f"{_steps(verdict.unchecked)} could not be compared."


def _difference(verdict: Verdict, comparison: Comparison, width: int) -> View:
    worst = comparison.worst
    assert worst
    sides = comparison.spread.sides
    edges = f", only along the edges ({', '.join(sides)})" if sides else ""
    yield Text(f"{difference(comparison.differing, verdict.values)}{edges}.", "bold")
    if not verdict.slips and (places := "; ".join(_places(verdict, comparison))):
        yield from sentence(f"They lie in {places}.", width)
    yield f"The largest error is {number(worst.error, 3)}, at {verdict.place}:"
    yield f"{_both(worst.ours[0, 0, worst.cell.channel], worst.theirs[0, 0, worst.cell.channel])}."
    yield from phrases.stored_to_compare(comparison.rounded, comparison.clipped)
    for row, column, ours, theirs in verdict.slips:
        if (row, column, 0) != worst.cell:
            yield f"Also at row {row}, column {column}: {_both(ours, theirs)}."


def _places(verdict: Verdict, comparison: Comparison) -> Iterator[str]:
    """Name the frames, channels, rows and columns that have differences."""
    height, width, channels = verdict.our_sizes[0].shape
    lengths = sum(size.frames for size in verdict.our_sizes), channels, height, width
    for (axis, places), length in zip(comparison.spread.places.items(), lengths, strict=True):
        runs = comparison.spread.runs(axis)
        if comparison.spread.sides and axis in ("rows", "columns") and len(places) == length:
            continue  # An edge runs through all of them.
        if len(places) == length:
            yield from [f"all {length} {axis}"] * (length > 1)
        elif len(runs) > (_MOST_RUNS if 2 * len(places) < length else 1):
            yield f"{len(places)} of {length} {axis}"
        else:
            listed = ", ".join(
                f"{first}..{last}" if first < last else str(first) for first, last in runs
            )
            yield f"{axis if len(places) > 1 else axis[:-1]} {listed}"


def _both(ours: Any, theirs: Any) -> str:
    spellings = ((number(ours, digits), number(theirs, digits)) for digits in _DIGITS)
    pair = next((pair for pair in spellings if pair[0] != pair[1]), ("--", "--"))
    return f"ours is {pair[0]}, theirs is {pair[1]}"


def _cause(cause: Cause, width: int) -> Iterator[Text | str]:
    remedies = " and ".join(dict.fromkeys(one.variant.remedy for one in cause.rewrites))
    for text in *cause.deeds, f"With {remedies}, {phrases.agreement(cause.values)}.":
        yield from (Text(line, "bold") for line in sentence(printable(text), width))
    if cause.spelled:
        options = (spelled.partition(" ") for spelled in cause.spelled)
        yield "These steps give their result:"
        yield printable("  " + " ".join(f"--{name} {_quoted(text)}" for name, _, text in options))


def _quoted(text: str) -> str:
    """Windows' cmd would keep single quotes."""
    return f'"{text}"' if os.name == "nt" else shlex.quote(text)


def _steps(numbers: Sequence[int]) -> str:
    *others, last = map(str, numbers)
    return f"Steps {', '.join(others)} and {last}" if others else f"Step {last}"
