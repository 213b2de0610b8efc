"""All that a figure of the steps shows: each one's result, and some of its cells worked out."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from poolconv.engine.tiles import Tile
from poolconv.engine.windows import Patch
from poolconv.explaining.cells import Calculation, Cell, calculate
from poolconv.explaining.snapshots import Room, Sampler, Snapshot, sampled, shapes_of
from poolconv.planning import Layer
from poolconv.result import Result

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


def walk_through(frame: Result, name: str, room: Room, *, tours: bool) -> Walkthrough:
    """It reads the input once. Only an animation needs the `tours`."""
    layers, shapes = frame.plan.layers, shapes_of(frame)
    stops = [_stops(layer, len(layers)) if tours else [] for layer in layers]
    wanted: list[list[Tile]] = [[] for _ in shapes]
    for index, (layer, places) in enumerate(zip(layers, stops, strict=True)):
        for place in _usual_place(layer), *places:
            if _is_kept(layer, place):
                wanted[index].append(_patch(layer, place).needs)
                wanted[index + 1].append(_pixel(place))
    samplers = [Sampler(s, room(s), tiles) for s, tiles in zip(shapes, wanted, strict=True)]
    snapshots = sampled(frame, samplers)

    def example(number: int, place: Place) -> Example:
        layer, before, after = layers[number - 1], samplers[number - 1], samplers[number]
        channels = range((3 if snapshots[number].is_rgb else 1) if _is_kept(layer, place) else 0)
        reads = before.values, before.tile, after.tile
        return Example(
            *place, [calculate(number, layer, Cell(*place, c), *reads) for c in channels]
        )

    highlights, visits = [], []
    for number, (layer, places) in enumerate(zip(layers, stops, strict=True), 1):
        pair = snapshots[number - 1 : number + 1]
        highlights.append(example(number, _telling_place(layer, pair)))
        if 0 < len(places) < layer.output.pixels and _are_whole(pair):
            places = _most_telling(layer, pair, math.isqrt(len(places)))
        visits.append([example(number, place) for place in places])
    return Walkthrough(name, snapshots, highlights, visits)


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


def _are_whole(pair: Sequence[Snapshot]) -> bool:
    """Whether every value was kept, so that any place can be worked out afterwards."""
    return all(shown.shrink == 1 for shown in pair)


def _telling_place(layer: Layer, pair: Sequence[Snapshot]) -> Place:
    """The first window, if padding takes part; else the one that holds the greatest contrast."""
    if not _are_whole(pair):
        return _usual_place(layer)
    if not layer.step.has_window or layer.output.pixels > _MOST_SEARCHED:
        return _most_telling(layer, pair, 1)[0]
    if layer.step.pad_mode and any(layer.padding):
        return 0, 0
    brightness = np.nan_to_num(pair[0].samples, posinf=0, neginf=0).mean(axis=2)

    def contrast(place: Place) -> float:
        rows, columns = _patch(layer, place).needs
        return float(np.ptp(brightness[np.ix_(rows, columns)]))

    return max(product(range(layer.output.height), range(layer.output.width)), key=contrast)


@np.errstate(all="ignore")
def _most_telling(layer: Layer, pair: Sequence[Snapshot], side: int) -> list[Place]:
    """Cut the result into `side` by `side` parts, and return the best place in each.

    That is where the step changes a value most, or for a step with windows, where a result differs
    most from the one on its left.
    """
    before, after = (shown.samples[:, :, 0].astype(float) for shown in pair)
    if layer.step.has_window or before.shape != after.shape:
        before = np.hstack([after[:, :1], after[:, :-1]])
    change, places = np.nan_to_num(np.abs(after - before), posinf=0), []
    for rows, columns in product(*(np.array_split(range(n), min(side, n)) for n in after.shape)):
        row, column = divmod(int(change[np.ix_(rows, columns)].argmax()), len(columns))
        places.append((int(rows[row]), int(columns[column])))
    return places


def _is_kept(layer: Layer, place: Place) -> bool:
    rows, columns = _patch(layer, place).needs
    return len(rows) * len(columns) * layer.input.channels <= _MOST_KEPT


def _patch(layer: Layer, place: Place) -> Patch:
    return Patch.behind(layer.rows, layer.columns, layer.step.mirror, *_pixel(place))


def _pixel(place: Place) -> Tile:
    return range(place[0], place[0] + 1), range(place[1], place[1] + 1)
