"""A plan as chains of stages, broken only where a step needs the whole of its input."""

from functools import lru_cache
from typing import NamedTuple

from poolconv.engine.stages import Stage, prepare_stages
from poolconv.engine.strips import Chain
from poolconv.engine.values import Values
from poolconv.planning import Plan

_LARGE_WINDOW_BYTES = 16 << 20


class Leg(NamedTuple):
    """A chain whose whole result the next stage needs, or which feeds a pool of the whole image."""

    chain: Chain
    values: Values
    pool: Stage | None


class Program(NamedTuple):
    """A plan made ready for one type of sample. Most have no legs before the last chain."""

    legs: list[Leg]
    chain: Chain
    values: Values


@lru_cache(maxsize=16)
def prepare(plan: Plan, values: Values, gray: bool = False) -> Program:
    legs: list[Leg] = []
    stages: list[Stage] = []
    shape = plan.input
    for stage in prepare_stages(plan, values, gray):
        if stage.fold or (stages and _needs_whole_input(stage)):
            chain = Chain(stage.input, stages, values.dtype.itemsize)
            legs.append(Leg(chain, values, stage if stage.fold else None))
            stages = []
        if not stage.fold:
            stages.append(stage)
        shape, values = stage.output, stage.operation.values
    return Program(legs, Chain(shape, stages, values.dtype.itemsize), values)


def _needs_whole_input(stage: Stage) -> bool:
    axes = stage.rows, stage.columns
    wraps = any(axis.pad_mode == "circular" and axis.padded > axis.length for axis in axes)
    window = stage.rows.span * stage.columns.span * stage.input.channels
    return wraps or window * stage.operation.weight > _LARGE_WINDOW_BYTES
