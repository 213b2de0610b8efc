"""One trip through a frame, on which every step's result is seen as it streams by."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from poolconv.engine.execute import Bands, Execution
from poolconv.engine.rounding import Rounding
from poolconv.engine.values import Values
from poolconv.image.arrays import Array
from poolconv.image.frames import SlidingFrame
from poolconv.pipeline.computation import Computation, compile_plan
from poolconv.planning.plan import Plan
from poolconv.runtime.threads import thread_count

Watcher = Callable[[Array, Values], None]

_STEPS_ON_A_STACK = 32


def watch(computation: Computation, watchers: Sequence[Watcher]) -> None:
    """Give each watcher its unrounded bands, from the top down. The first sees the input."""
    apart = _steps_apart(computation)
    for steps in range(apart):
        _travel(computation.first(steps), steps, watchers)
    _travel(computation, apart, watchers)


def _steps_apart(computation: Computation) -> int:
    """The leading steps that are best begun from the file: they may work on a palette's indices,
    or read it from the bottom up."""
    apart, series = 0, computation.series
    for number, step in enumerate(computation.plan.steps, 1):
        if not step.keeps_labels:
            break
        if series.header.palette is not None or (step.mirror.rows and series.seekable):
            apart = number
    return apart


def _travel(computation: Computation, start: int, watchers: Sequence[Watcher]) -> None:
    """Each step from `start` on is a program of its own, which reads the one before. Fractions
    pass between them undivided, so the results are those of a run."""
    threads, head = thread_count(computation.options.jobs), computation.first(start)
    first = values = head.program.values
    stream = head.stream(Execution(head.program, threads, Rounding.deferred(values)), _as_it_is)
    bands = _watched(stream, values, watchers[start])
    steps = computation.plan.steps
    for index, layer in enumerate(computation.plan.layers[start:], start):
        given = values._replace(
            is_rounded=first.is_rounded or any(step.rounds_to for step in steps[index:]),
            real=np.result_type(values.real, first.real),
        )
        program = compile_plan(Plan(layer.input, (layer,)), given, seekable=False)
        for pass_ in program.passes:
            computation.limits.check_held("what a picture of these steps must hold", pass_.held)
        values = program.values
        execution = Execution(program, threads, Rounding.deferred(values))
        stream = execution.stream([SlidingFrame(bands)], _as_it_is, 1)
        bands = _watched(stream, values, watchers[index + 1])
        if (index + 1) % _STEPS_ON_A_STACK == 0:
            bands = _on_another_stack(bands)
    SlidingFrame(bands).finish()


def _watched(frames: Bands[Array], values: Values, watcher: Watcher) -> Iterator[Array]:
    rounding = Rounding.none(values)
    for band in next(frames)[1]:
        plain = band
        if values.is_fraction:
            with np.errstate(all="ignore"):
                rounding.store(band, values, plain := rounding.empty(band.shape))
        watcher(plain, values.divided())
        yield band


def _on_another_stack(bands: Iterator[Array]) -> Iterator[Array]:
    """Each step calls the one before, so a long chain would pass Python's limit on recursion."""
    with ThreadPoolExecutor(1) as thread:
        while (band := thread.submit(next, bands, None).result()) is not None:
            yield band


def _as_it_is(band: Array) -> Array:
    return band
