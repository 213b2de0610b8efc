"""Where one output cell came from, as the plan and the engine tell it."""

import math
from typing import Any, NamedTuple

import numpy as np

from poolconv.engine.stages import patch_behind
from poolconv.engine.values import Array
from poolconv.engine.winners import winning_taps
from poolconv.errors import PoolconvError
from poolconv.geometry import Coverage
from poolconv.pipeline.parts import Part
from poolconv.planning import Layer
from poolconv.steps import Conv, Pool


class Cell(NamedTuple):
    row: int
    column: int
    channel: int


class Hop(NamedTuple):
    """One step's share in the cell."""

    number: int  # Of the step, from 1.
    layer: Layer
    cell: Cell  # In this step's output.
    value: np.generic
    rows: range  # The window's positions in this step's input; those outside it are padding.
    columns: range
    window: Array  # (rows, columns, channels): the cell's channel, or all that are mixed.
    winner: tuple[int, int] | None
    places: int  # In the window, padding included, but not the overhang of `ceil`.

    @property
    def weights(self) -> Array | None:
        """The kernel as applied, before its divisor, in the window's shape."""
        step = self.layer.step
        if not isinstance(step, Conv) or step.kernel is None:
            return None
        weights = np.reshape(step.kernel.weights, step.kernel.shape)
        return (
            np.moveaxis(weights[self.cell.channel], 0, 2)
            if weights.ndim == 4
            else weights[..., None]
        )


class Explanation(NamedTuple):
    hops: list[Hop]  # The last step with a window, then any flips and activations after it.
    pixel: Array  # All the output's channels at the cell.
    origin: Coverage  # The pixels of the original image that the cell depends on.
    transparent: bool  # Whether alpha took part, so that the window's numbers are not all of it.

    def as_json(self) -> dict[str, Any]:
        windowed, last = self.hops[0], self.hops[-1]
        rows, columns = self.origin.bounds
        value = last.value.item()
        return {
            "cell": last.cell._asdict(),
            "value": value if math.isfinite(value) else str(value),  # JSON has no NaN.
            "step": windowed.number,
            "window": {"rows": list(windowed.rows), "columns": list(windowed.columns)},
            "winner": windowed.winner and {"row": windowed.winner[0], "column": windowed.winner[1]},
            "depends_on": {"rows": rows, "columns": columns, "pixels": self.origin.pixels},
        }


def explain(part: Part, cell: Cell) -> Explanation:
    plan = part.plan
    for name, index, count in zip(("row", "col", "channel"), cell, plan.output, strict=True):
        if not 0 <= index < count:
            raise PoolconvError(
                f"{name} {index} is outside the {plan.output} output; "
                f"--{name} runs from 0 to {count - 1}"
            )
    origin = plan.trace(Coverage(plan.output, 1 << cell.row, 1 << cell.column))
    hops, pixels, transparent = [], [], False
    for number in range(len(plan.layers), 0, -1):
        hop, pixel, transparent = _hop(part, number, cell)
        hops.append(hop)
        pixels.append(pixel)
        if isinstance(hop.layer.step, Conv | Pool):
            break
        cell = Cell(hop.rows[0], hop.columns[0], cell.channel)
    return Explanation(hops[::-1], pixels[0], origin, transparent)


def _hop(part: Part, number: int, cell: Cell) -> tuple[Hop, Array, bool]:
    layer, step = part.plan.layers[number - 1], part.plan.layers[number - 1].step
    place = range(cell.row, cell.row + 1), range(cell.column, cell.column + 1)
    patch = patch_behind(layer.rows, layer.columns, step.mirror, *place)
    result = part.first_frame(part.plan.first(number)).region(*place)
    needs = [axis.needs(outputs) for axis, outputs in patch]
    block = part.first_frame(part.plan.first(number - 1)).region(*needs)
    rows, columns = (axis.taps(outputs[0]) for axis, outputs in patch)

    winner = None
    if isinstance(step, Pool) and step.picks_a_pixel:
        down, across = winning_taps(block, patch, result, layer.alpha)
        winner = rows[down[0, 0, cell.channel]], columns[across[0, 0, cell.channel]]
    mixed = slice(layer.input.channels - layer.alpha)
    channels = mixed if layer.mixes_channels else slice(cell.channel, cell.channel + 1)
    window = patch.windows(patch.pad(block))[0, 0, :, :, channels]
    transparent = layer.alpha and bool((block[:, :, -1] != part.picture.white).any())
    is_alpha = layer.alpha and not layer.mixes_channels and cell.channel == layer.input.channels - 1
    value, places = result[0, 0, cell.channel], int(np.sum(patch.counts(with_padding=True)))
    hop = Hop(number, layer, cell, value, rows, columns, window, winner, places)
    return hop, result[0, 0], transparent or is_alpha
