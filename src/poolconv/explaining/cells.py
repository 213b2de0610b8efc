"""Where one output cell came from, as the plan and the engine tell it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from poolconv.engine.computed import Computed
from poolconv.engine.pool.extremes import winning_taps
from poolconv.engine.validity import Validity
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.errors import PoolconvError, option
from poolconv.geometry import Region
from poolconv.image.arrays import Array, stack_rows
from poolconv.notebooks import mime_bundle
from poolconv.planning import Layer
from poolconv.result import Result
from poolconv.runtime.threads import thread_count
from poolconv.spelling import number as spelled
from poolconv.steps.step import Arithmetic
from poolconv.steps.window import Census, Window

Read = Callable[[range, range], Array]  # Gives some rows and columns of an image.

_CORNER = 128  # The side that is kept of a large window, which is more than any view shows.
_MISSING = Arithmetic(["The result is missing, because of the missing samples that it reads."])


class Cell(NamedTuple):
    row: int
    column: int
    channel: int


class Calculation(NamedTuple):
    """One step's share in the cell."""

    number: int  # Of the step, from 1.
    layer: Layer
    cell: Cell  # In this step's output.
    pixel: Array  # All the channels there.
    inputs: range  # The input channels that the window shows.
    window: Window
    arithmetic: Arithmetic
    transparent: bool  # Whether alpha took part, so that the window's numbers are not all of it.


class Explanation(NamedTuple):
    calculations: list[Calculation]  # The last step with a window, then those after it.
    origin: Region  # The pixels of the original image that the cell depends on.

    @property
    def value(self) -> np.generic:
        return self.calculations[-1].window.value

    def __repr__(self) -> str:
        row, column, channel = self.calculations[-1].cell
        return (
            f"<Explanation: {spelled(self.value)} at row {row}, column {column}, channel {channel}>"
        )

    def _repr_mimebundle_(self, **wanted: object) -> dict[str, str]:
        return mime_bundle(self)

    def as_json(self) -> dict[str, Any]:
        window, (rows, columns) = self.calculations[0].window, self.origin.bounds
        value = None if np.ma.is_masked(self.value) else self.value.item()
        return {
            "cell": self.calculations[-1].cell._asdict(),
            "value": value if math.isfinite(value or 0) else str(value),  # JSON has no NaN.
            "step": self.calculations[0].number,
            "window": {"rows": list(window.rows), "columns": list(window.columns)},
            "winner": window.winner and {"row": window.winner[0], "column": window.winner[1]},
            "depends_on": {"rows": rows, "columns": columns, "pixels": self.origin.pixels},
        }


def explain(result: Result, cell: Cell) -> Explanation:
    """Work out one cell of a result that has one frame."""
    plan, threads = result.plan, thread_count(result.options.jobs)
    for name, index, count in zip(("row", "col", "channel"), cell, plan.output, strict=True):
        if not 0 <= index < count:
            raise PoolconvError(
                f"{name} {index} is outside the {plan.output} output; "
                f"{option(name)} runs from 0 to {count - 1}"
            )
    origin = plan.trace(Region(plan.output, 1 << cell.row, 1 << cell.column))
    calculations = []
    for number in range(len(plan.layers), 0, -1):
        layer, before, after = (
            plan.layers[number - 1],
            result.after(number - 1),
            result.after(number),
        )
        if _is_large_and_global(layer):
            calculation = _calculate_global(number, layer, cell, before, after, threads)
        else:
            reads = (partial(image.region, threads=threads) for image in (before, after))
            calculation = calculate(number, layer, cell, before.values, *reads)
        calculations.append(calculation)
        if layer.step.has_window:
            break
        cell = Cell(calculation.window.rows[0], calculation.window.columns[0], cell.channel)
    return Explanation(calculations[::-1], origin)


def calculate(
    number: int, layer: Layer, cell: Cell, values: Values, before: Read, after: Read
) -> Calculation:
    """`values` describe the step's input, which `before` reads. `after` reads its result."""
    step, place = layer.step, (range(cell.row, cell.row + 1), range(cell.column, cell.column + 1))
    patch = Patch.behind(layer.rows, layer.columns, step.mirror, *place)
    result, block = after(*place), before(*patch.needs)
    rows, columns = (axis.taps(outputs[0]) for axis, outputs in patch)

    winner = None
    if step.picks_a_pixel:
        down, across = winning_taps(block, patch, result, values)
        winner = rows[down[0, 0, cell.channel]], columns[across[0, 0, cell.channel]]
    colours = layer.input.channels - layer.alpha
    channels = range(cell.channel, cell.channel + 1)
    if step.mixes_channels:
        group, inputs = cell.channel * step.groups // layer.output.channels, colours // step.groups
        channels = range(group * inputs, (group + 1) * inputs)
    samples = patch.windows(patch.pad(np.asarray(block)))[0, 0][:, :, channels]
    real = np.outer(
        [0 <= row < layer.input.height for row in rows],
        [0 <= column < layer.input.width for column in columns],
    )
    missing = None
    if values.missing:
        missing = patch.windows(patch.pad(np.ma.getmaskarray(block)))[0, 0][:, :, channels]
    with np.errstate(all="ignore"):
        census = Census().plus(samples[real] if missing is None else samples[real][~missing[real]])
    window = Window(
        rows,
        columns,
        samples,
        real,
        missing,
        padding=int(np.sum(patch.counts(with_padding=True)) - real.sum()),
        winner=winner,
        channel=cell.channel,
        channels=layer.output.channels,
        value=result[0, 0, cell.channel],
        census=census,
    )
    return _set_out(
        number, layer, cell, result[0, 0], channels, window, _shows_through(block, values)
    )


def _is_large_and_global(layer: Layer) -> bool:
    """Whether it is a pool of a whole image, which a run never holds. A vote does hold it."""
    is_pool = layer.step.has_window and layer.step.pad_mode is None and not layer.step.votes
    is_global = layer.rows.covers_all and layer.columns.covers_all
    return is_pool and is_global and layer.input.pixels > _CORNER**2


def _calculate_global(
    number: int, layer: Layer, cell: Cell, before: Computed, after: Computed, threads: int
) -> Calculation:
    """As `calculate`, while the window streams by."""
    pixel, values = after.array(threads)[0, 0, 0], before.values
    value, channel = pixel[cell.channel], slice(cell.channel, cell.channel + 1)
    corner, census, top, shows_through = [], Census(), 0, False
    winner: tuple[int, int] | None = None
    for band in before.all_bands(threads):
        samples, _, _, counted = Validity.of(band, values.divided(), omit_nan=False)
        own = samples[:, :, channel]
        with np.errstate(all="ignore"):
            census = census.plus(np.ma.compressed(band[:, :, channel]))
        if layer.step.picks_a_pixel and not winner:
            wins = (own == np.ma.getdata(value)) | (np.isnan(own) & np.isnan(np.ma.getdata(value)))
            wins &= True if counted is None else counted[:, :, channel]
            winner = (
                divmod(top * own.shape[1] + int(wins.argmax()), own.shape[1])
                if wins.any()
                else None
            )
        corner += [band[: _CORNER - top, :_CORNER, channel].copy()] if top < _CORNER else []
        top, shows_through = top + len(band), shows_through or _shows_through(band, values)
    shown = stack_rows(corner)
    window = Window(
        range(layer.input.height),
        range(layer.input.width),
        np.asarray(shown),
        real=np.ones(shown.shape[:2], bool),
        missing=np.ma.getmaskarray(shown) if values.missing else None,
        padding=0,
        winner=winner,
        channel=cell.channel,
        channels=layer.output.channels,
        value=value,
        census=census,
    )
    inputs = range(channel.start, channel.stop)
    return _set_out(number, layer, cell, pixel, inputs, window, shows_through)


def _shows_through(block: Array, values: Values) -> bool:
    return values.alpha and bool((block[:, :, -1] != values.divided().opaque).any())


def _set_out(
    number: int,
    layer: Layer,
    cell: Cell,
    pixel: Array,
    inputs: range,
    window: Window,
    shows_through: bool,
) -> Calculation:
    """The step's own arithmetic, unless alpha or missing samples decide the value."""
    step, winner = layer.step, window.winner
    is_alpha = layer.alpha and not step.mixes_channels and cell.channel == layer.input.channels - 1
    transparent = is_alpha or shows_through
    with np.errstate(all="ignore"):
        arithmetic = _MISSING if np.ma.is_masked(window.value) else step.explain(window)
    if is_alpha and not (step.has_window or step.keeps_labels):
        arithmetic = Arithmetic(["Alpha keeps its share of opaque."])
    elif transparent and step.has_window and not winner and arithmetic is not _MISSING:
        # The step's own sum leaves alpha out, and so would not come to the value.
        subject = "The new alpha" if is_alpha else "Weighed by alpha, it"
        arithmetic = arithmetic._replace(lines=[f"{subject} is {spelled(window.value)}."])
    return Calculation(number, layer, cell, pixel, inputs, window, arithmetic, transparent)
