"""Where an output's pixels lie in its input: each one's centre is its window's centre."""

from poolconv.geometry import Axis, Mirror, Shape
from poolconv.image.legend import Line, Placement
from poolconv.planning.plan import Plan


def placement(plan: Plan, upright: Mirror) -> Placement:
    """`upright` is the flip that made the stored picture the plan's input."""
    whole = _of_flip(upright, upright.turn(plan.input))
    for layer in plan.layers:
        windows = Placement(_of_windows(layer.columns), _of_windows(layer.rows))
        mirror = layer.step.mirror
        whole = whole.then(windows).then(_of_flip(mirror, mirror.turn(layer.output)))
    return whole


def _of_windows(axis: Axis) -> Line:
    return Line(axis.stride, (axis.span - axis.stride) / 2 - axis.before)


def _of_flip(mirror: Mirror, before: Shape) -> Placement:
    return Placement(
        Line(-1, before.width) if mirror.columns else Line(),
        Line(-1, before.height) if mirror.rows else Line(),
        mirror.transpose,
    )
