"""Stages as a program: chains that run tile by tile, and the rows that each asks of its input."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from poolconv.engine.tiles import Chain, Stage
from poolconv.engine.validity import propagating
from poolconv.engine.values import Values
from poolconv.geometry import Shape
from poolconv.image.arrays import split

_LARGE_WINDOW_BYTES = 16 << 20


class Pass(NamedTuple):
    """One trip down a frame."""

    chain: Chain
    bands: list[range]  # Of the chain's output.
    demands: list[range]  # For each band, the input rows to read.
    holds_frame: bool
    # A stage that must see each tile just once: a global pool, or a rounding that counts.
    closing: Stage | None

    @property
    def held(self) -> Shape:
        """The most of its input that is in memory for one band."""
        shape = self.chain.input
        return shape if self.holds_frame else shape._replace(height=max(map(len, self.demands)))


class Program(NamedTuple):
    """Each pass reads the one before. Most programs have only the last."""

    earlier: list[Pass]
    last: Pass

    @property
    def passes(self) -> list[Pass]:
        return [*self.earlier, self.last]

    @property
    def values(self) -> Values:
        """Of its result."""
        return self.last.chain.values


def compile_stages(
    shape: Shape, values: Values, stages: Sequence[Stage], seekable: bool
) -> Program:
    """For an input of this shape, whose rows may or may not be read in any order."""
    passes: list[Pass] = []
    chained: list[Stage] = []
    for stage in map(_minding_missing, stages):
        is_closing = _is_global_fold(stage) or stage.operation.rounding is not None
        if is_closing or (chained and _rereads_much(stage)):
            chain = Chain(shape, values, chained)
            passes.append(_schedule(chain, seekable, stage if is_closing else None))
            shape = stage.output if is_closing else chain.output
            values = stage.operation.values if is_closing else chain.values
            chained, seekable = [], False
        if not is_closing:
            chained.append(stage)
    return Program(passes, _schedule(Chain(shape, values, chained), seekable, None))


def _schedule(chain: Chain, seekable: bool, closing: Stage | None) -> Pass:
    """The one rule for holding a frame: do so if some band needs most of it.

    Rows that cannot be read again are needed until their last use. So circular padding and
    diagonal flips always hold their frame, and a vertical flip does unless it can seek.
    """
    bands = split(range(chain.output.height), chain.tile_height)
    demands = [chain.needs(band) for band in bands]
    tops = [rows.start for rows in demands]
    if not seekable:
        tops = list(accumulate(reversed(tops), min))[::-1]
    kept = [range(top, rows.stop) for top, rows in zip(tops, demands, strict=True)]
    holds_frame = any(2 * len(rows) > chain.input.height for rows in kept)
    return Pass(chain, bands, demands if holds_frame else kept, holds_frame, closing)


def _minding_missing(stage: Stage) -> Stage:
    if stage.operation.takes_masks or not stage.operation.values.missing:
        return stage
    return stage._replace(operation=propagating(stage.operation, stage.mirror))


def _is_global_fold(stage: Stage) -> bool:
    return stage.rows.covers_all and stage.columns.covers_all and stage.operation.fold is not None


def _rereads_much(stage: Stage) -> bool:
    """Whether its tiles overlap so far that the stages before it had better run only once."""
    axes = stage.rows, stage.columns
    wraps = any(axis.pad_mode == "circular" and axis.padded > axis.length for axis in axes)
    window = stage.rows.span * stage.columns.span * stage.channels
    return wraps or window * stage.operation.work_bytes > _LARGE_WINDOW_BYTES
