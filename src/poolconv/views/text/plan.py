"""A plan with its working shown: each formula, each window, and the sizes that would suit."""

from collections.abc import Callable, Iterator

from rich.text import Text

from poolconv.geometry import Axis, Sides
from poolconv.planning import Layer, Plan, lossless_sizes, smallest_input
from poolconv.views import phrases
from poolconv.views.text.tables import View, steps_table, unread_line

_SHORT_PLAN = 3  # Steps. In a longer one, only those that change a size have their working shown.


def plan_view(plan: Plan, width: int) -> View:
    yield steps_table(plan, width)
    for number, layer in enumerate(plan.layers, 1):
        is_worth_it = len(plan.layers) <= _SHORT_PLAN or layer.input[:2] != layer.output[:2]
        if layer.step.has_window and is_worth_it:
            yield ""
            yield Text(f"{number}. {phrases.step_label(layer.step)}", "bold")
            yield from (f"   {label:<9}{fact}" for label, fact in _facts(layer))
    yield ""
    yield unread_line(plan)
    if plan.uses:
        yield f"{phrases.uses(plan.uses)}."
    yield f"Smallest input that works: {smallest_input(plan.steps)}."
    if any(layer.dropped.pixels for layer in plan.layers):
        sizes = " and ".join(str(size) for size in lossless_sizes(plan.steps, plan.input) if size)
        yield f"Nearest sizes that drop nothing: {sizes or 'none nearby'}."
    yield from (Text(f"Note: {slip}.", "yellow") for slip in phrases.likely_slips(plan.steps))


def _facts(layer: Layer) -> Iterator[tuple[str, str]]:
    yield from _on_each_axis(layer, "size", phrases.size_formula)
    if layer.slices:
        yield "", f"depth:  {phrases.size_formula(layer.slices)}"
    yield from _on_each_axis(layer, "windows", _windows)
    if any(layer.padding):
        mode = layer.step.pad_mode
        yield "padding", ", ".join(phrases.padding(layer.padding)) + (f" ({mode})" if mode else "")
        bottom, right = (min(max(a.leftover, 0), a.after) for a in (layer.rows, layer.columns))
        if unused := phrases.by_side(Sides(bottom=bottom, right=right)):
            yield "", f"of which no window reads {', '.join(unused)}"
    yield "dropped", phrases.loss(layer.dropped, layer.input, layer.dropped_slices)
    field, stride = phrases.size(layer.receptive_field), phrases.size(layer.total_stride)
    yield "sees", f"receptive field {field}, total stride {stride}"


def _on_each_axis(
    layer: Layer, label: str, tell: Callable[[Axis], str]
) -> Iterator[tuple[str, str]]:
    across, down = tell(layer.columns), tell(layer.rows)
    if across == down:
        yield label, across
    else:
        yield label, f"width:  {across}"
        yield "", f"height: {down}"


def _windows(axis: Axis) -> str:
    first, last = (f"{taps[0]}..{taps[-1]}" for taps in map(axis.taps, (0, axis.output - 1)))
    if axis.output == 1:
        return f"only {first}"
    overlap = axis.span - axis.stride
    spacing = (
        f"overlap by {overlap}"
        if overlap > 0
        else f"gaps of {-overlap}"
        if overlap
        else "no overlap"
    )
    return f"first {first}, last {last}; {spacing}"
