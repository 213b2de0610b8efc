"""All that a figure of the steps shows: each one's result, and some of its cells worked out."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from poolconv.engine.tiles import Tile
from poolconv.engine.windows import Patch
from poolconv.image.arrays import Array
from poolconv.pipeline.computation import Computation
from poolconv.pipeline.explain import Calculation, Cell, explain
from poolconv.pipeline.sampling import Sampler
from poolconv.pipeline.snapshots import Room, Snapshot, sampled, shapes_of
from poolconv.planning.plan import Layer

Place = tuple[int, int]

_MOST_EXAMPLES = 100  # For all the steps together, if each is to have every cell worked out.
_MOST_KEPT = 1 << 16  # Samples behind one example.
_MOST_SEARCHED = 1600  # Windows among which the most telling is looked for.


class Example(NamedTuple):
    """One pixel of a step's output."""

    row: int
    column: int
    calculations: list[Calculation]  # One for each channel shown. Empty if the window is huge.


class Walkthrough(NamedTuple):
    name: str  # Of the input.
    snapshots: list[Snapshot]  # Of the input, then of each step's result.
    highlights: list[Example]  # For each step, the one to show if only one can be.
    tours: list[list[Example]]  # For each step, in reading order: all its pixels, or a sample.


def walk_through(frame: Computation, name: str, room: Room, *, tours: bool) -> Walkthrough:
    """On one trip through the input. Only an animation needs the `tours`."""
    layers, shapes = frame.plan.layers, shapes_of(frame)
    stops = [_stops(layer, len(layers)) if tours else [] for layer in layers]
    wanted: list[list[Tile]] = [[] for _ in shapes]
    for number, (layer, places) in enumerate(zip(layers, stops, strict=True), 1):
        for place in _usual_place(layer), *places:
            for steps, tile in _tiles_behind(layers[:number], place):
                wanted[steps].append(tile)
    samplers = [Sampler(s, room(s), tiles) for s, tiles in zip(shapes, wanted, strict=True)]
    snapshots, record = sampled(frame, samplers), _Record(frame, samplers)

    def example(number: int, place: Place) -> Example:
        is_kept = _tiles_behind(layers[:number], place)
        channels = range((3 if snapshots[number].is_rgb else 1) if is_kept else 0)
        explanations = (explain(record.first(number), Cell(*place, c)) for c in channels)
        return Example(*place, [explanation.calculations[-1] for explanation in explanations])

    return Walkthrough(
        name,
        snapshots,
        [
            example(n, _telling_place(one, snapshots[n - 1 : n + 1]))
            for n, one in enumerate(layers, 1)
        ],
        [[example(n, place) for place in places] for n, places in enumerate(stops, 1)],
    )


class _Record(Computation):
    """A computation that has been made, and answers from what its samplers kept."""

    def __init__(self, made: Computation, samplers: Sequence[Sampler]) -> None:
        vars(self).update(vars(made))
        self._samplers = samplers

    def region(self, rows: range, columns: range) -> Array:
        return self._samplers[len(self.plan.layers)].tile(rows, columns)


def _stops(layer: Layer, steps: int) -> list[Place]:
    height, width, _ = layer.output
    if height * width <= _MOST_EXAMPLES // steps:
        return list(product(range(height), range(width)))
    side = 4 if steps == 1 else 3 if layer.step.has_window else 2
    # From the middles of equal parts, for the edges of a photograph are seldom of interest.
    rows, columns = (
        sorted({(2 * part + 1) * length // (2 * side) for part in range(side)})
        for length in (height, width)
    )
    return list(product(rows, columns))


def _usual_place(layer: Layer) -> Place:
    return layer.output.height // 2, layer.output.width // 2


def _telling_place(layer: Layer, snapshots: Sequence[Snapshot]) -> Place:
    """The first window, if padding takes part; else the one that holds the greatest contrast."""
    is_whole = all(shown.shrink == 1 for shown in snapshots)
    if not (layer.step.has_window and is_whole) or layer.output.pixels > _MOST_SEARCHED:
        return _usual_place(layer)
    if layer.step.pad_mode and any(layer.padding):
        return 0, 0
    brightness = np.nan_to_num(snapshots[0].samples, posinf=0, neginf=0).mean(axis=2)

    def contrast(place: Place) -> float:
        rows, columns = _patch(layer, place).needs
        return float(np.ptp(brightness[np.ix_(rows, columns)]))

    return max(product(range(layer.output.height), range(layer.output.width)), key=contrast)


def _tiles_behind(layers: Sequence[Layer], place: Place) -> list[tuple[int, Tile]]:
    """What explaining a cell reads after so many steps. Nothing, if that is too much to keep."""
    tiles = list(_back_to_a_window(layers, place))
    steps, (rows, columns) = tiles[-1]
    return tiles if len(rows) * len(columns) * layers[steps].input.channels <= _MOST_KEPT else []


def _back_to_a_window(layers: Sequence[Layer], place: Place) -> Iterator[tuple[int, Tile]]:
    yield len(layers), _pixel(place)
    for steps in reversed(range(len(layers))):
        rows, columns = _patch(layers[steps], place).needs
        yield steps, (rows, columns)
        if layers[steps].step.has_window:
            return
        place = rows[0], columns[0]


def _patch(layer: Layer, place: Place) -> Patch:
    return Patch.behind(layer.rows, layer.columns, layer.step.mirror, *_pixel(place))


def _pixel(place: Place) -> Tile:
    return range(place[0], place[0] + 1), range(place[1], place[1] + 1)
