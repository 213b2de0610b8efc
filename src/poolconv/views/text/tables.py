"""The report for one input, and how any view becomes text, through Rich."""

from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from poolconv.output.report import Report
from poolconv.planning import Plan
from poolconv.runtime.names import shown
from poolconv.spelling import count, printable
from poolconv.views import phrases

View = Iterator[Table | Text | str]  # A plain string is one line, printed as it is.

_LEAST_FIRST_COLUMN = 14
_MOST_RULED_STEPS = 8  # More are numbered instead, and set closely.
_ENDLESS = 10_000  # Views fit themselves; Rich would cut numbers to make them fit.


def table(headers: Sequence[str], rows: Sequence[Sequence[list[str]]], width: int) -> Table:
    """Cells are lists of lines. Only the first column wraps, so that no number is ever cut."""
    columns = list(zip([header.split("\n") for header in headers], *rows, strict=True))
    others = sum(max(cell_len(line) for cell in c for line in cell) + 3 for c in columns[1:])
    room = max(width - others - 4, _LEAST_FIRST_COLUMN)
    result = Table(*headers, box=box.ROUNDED, show_lines=any(len(row[0]) > 1 for row in rows))
    for first, *rest in rows:
        wrapped = [part for line in first for part in phrases.wrapped(line, room)]
        result.show_lines |= len(wrapped) > 1 or any(len(cell) > 1 for cell in rest)
        result.add_row(*(Text("\n".join(cell)) for cell in (wrapped, *rest)))
    return result


def steps_table(plan: Plan, width: int) -> Table:
    rows = []
    is_long = len(plan.layers) > _MOST_RULED_STEPS
    for number, layer in enumerate(plan.layers, 1):
        label, dropped = phrases.step_label(layer.step), layer.dropped
        remarks = [f"({layer.step.remark})"] if layer.step.remark else []
        losses = [*phrases.by_side(dropped), count(dropped.pixels, "pixel")] * bool(dropped.pixels)
        losses += [count(layer.dropped_slices, "slice")] * bool(layer.dropped_slices)
        before, after = [str(layer.input)], [str(layer.output)]
        if layer.slices:
            before.append(count(layer.slices.length, "slice"))
            after.append(count(layer.slices.output, "slice"))
        rows.append(
            [
                [f"{number}. {label}"] if is_long else [label, *remarks],
                before,
                after,
                phrases.padding(layer.padding),
                losses or ["none"],
            ]
        )
    axes = "WxHxC" if max(plan.input.channels, plan.output.channels) > 1 else "WxH"
    steps = table(["Step", f"Input\n{axes}", f"Output\n{axes}", "Padding", "Dropped"], rows, width)
    steps.show_lines &= not is_long
    return steps


def _levels_table(levels: Sequence[Plan], width: int) -> Table:
    slices = [plan.in_depth[0] for plan in levels if plan.in_depth]
    counts = [slices[0].length, *(axis.output for axis in slices)] if slices else []
    rows = [
        [[f"{n}. {phrases.step_label(plan.steps[0]) if n else 'the input'}"], [str(plan.output)]]
        + [[str(amount)] for amount in counts[n : n + 1]]
        for n, plan in enumerate(levels)
    ]
    axes = "WxHxC" if levels[0].output.channels > 1 else "WxH"
    return table(["Level", axes] + ["Slices"] * bool(counts), rows, width)


def unread_line(plan: Plan) -> str:
    if plan.unread_slices:
        return f"Unread: {phrases.loss(plan.unread, plan.input, plan.unread_slices)}."
    if plan.depth > 1 and not plan.in_depth:
        return f"Unread in each slice: {phrases.loss(plan.unread, plan.input)}."
    if not (unread := plan.unread).pixels:
        if any(layer.dropped.pixels for layer in plan.layers):
            return "Unread: none; what was dropped also reached other windows, which were kept."
        return "Unread: none; every input pixel is read."
    share = phrases.share(unread.pixels, plan.input.pixels)
    return f"Unread: {phrases.loss(unread, plan.input)}, {share} of the input."


def report_view(report: Report, width: int) -> View:
    output = printable(shown(report.output or "", "output"))
    if report.plan is None:
        yield f"Skipped: {output} exists."
        return
    yield _levels_table(report.levels, width) if report.levels else steps_table(report.plan, width)
    yield unread_line(report.plan)
    yield from missing(report.missing)
    yield from clipping(report.clipped_low, report.clipped_high)
    yield from (f"Note: {printable(note)}." for note in report.notes)
    frames = f"{report.frames} frames of " if report.frames > 1 else ""
    each = "" if report.frames_known else " for each picture that comes"
    verb = "Wrote" if report.status == "written" else "Would write"
    yield f"{verb} {output} ({frames}{report.shape}, {report.dtype}{each})."


def missing(counts: tuple[int, int] | None) -> View:
    if counts:
        yield f"Missing: {count(counts[0], 'sample')} in the input, {counts[1]} in the output."


def clipping(low: int, high: int) -> View:
    if low or high:
        line = f"Clipped: {low} low and {high} high; a wider type (NPY, TIFF) or --range avoids it."
        yield Text(line, "yellow")


class PlainConsole(Console):
    """A console that takes no text for markup."""

    def __init__(self, file: TextIO, **settings: Any) -> None:
        super().__init__(file=file, markup=False, highlight=False, emoji=False, **settings)

    def show(self, view: View) -> None:
        items = list(view)
        self.width = _ENDLESS
        with self:  # In one write.
            for item in items:
                self.print(item)

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError
