"""A series bound to the steps: the picture that they see, their plan, and its program."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import lru_cache
from itertools import islice

import numpy as np

from poolconv.caching import cached_property
from poolconv.engine import pointwise
from poolconv.engine.compile import Program, compile_stages
from poolconv.engine.execute import Bands, Execution
from poolconv.engine.tiles import Stage
from poolconv.engine.values import Values
from poolconv.engine.windows import Operation
from poolconv.errors import PoolconvError, ReadError, context, option
from poolconv.geometry import Mirror
from poolconv.image.arrays import FLOAT64, Array, DType, stack_rows
from poolconv.image.frames import Frame, Series
from poolconv.image.header import Header
from poolconv.options import Options
from poolconv.pipeline.missing import MaskedSeries, with_missing
from poolconv.pipeline.palettes import palette_reading
from poolconv.planning.limits import Limits
from poolconv.planning.plan import Plan, plan
from poolconv.runtime.threads import Outcome, thread_count
from poolconv.steps import Step

_cached_plan = lru_cache(maxsize=64)(plan)  # The files of a batch mostly share a few sizes.


class Computation:
    """Making one reads no pixel. `header` describes what the first step is given."""

    def __init__(
        self, series: Series, steps: Sequence[Step], options: Options, *, indices: bool = False
    ) -> None:
        """With `indices`, a palette picture stays one, and its indices go through the steps."""
        self.series, self.options = with_missing(series, options), options
        self.limits, self.header = Limits.of(options.max_pixels), self.series.header
        self._stored_as = np.dtype(options.dtype) if options.dtype else None
        self._is_scaled = True  # As far as is known.
        self._conversions: list[Stage] = []
        self._late_colours: Operation | None = None
        self.on_read: Callable[[float], None] | None = None  # Told of each share of a frame.
        self._convert(indices)
        self.limits.check_streamed("the image", self.header.shape, self.header.frame_count)
        alpha = self._values(self.header).alpha
        self.plan = _cached_plan(
            self.header.shape, tuple(steps), alpha=alpha, max_pixels=options.max_pixels
        )
        self._check_channels(alpha)
        if options.strict:
            self.plan.check_nothing_dropped()

    def with_plan(self, other: Plan) -> Computation:
        """The same picture under another plan."""
        twin = self._twin()
        twin.plan = other
        return twin

    def first(self, count: int) -> Computation:
        return self.with_plan(self.plan.first(count))

    def stored_as(self, dtype: DType, *, scaled: bool) -> Computation:
        """The same, in the precision that a result of that type needs, `scaled` first or not."""
        twin = self._twin()
        twin._is_scaled = scaled
        if not (self._stored_as or dtype.kind == "f" or self.program.values.is_whole):
            twin._stored_as = dtype
        return twin

    def on_indices(self) -> Computation:
        """For a palette picture: the steps choose among its indices, and give those as colours."""
        twin = self._twin()
        *twin._conversions, look_up = self._conversions
        twin._late_colours = look_up.operation
        return twin

    @property
    def missing(self) -> int | None:
        """The missing samples met on the last trip through the input, if it can have any."""
        return self.series.count if isinstance(self.series, MaskedSeries) else None

    @cached_property
    def program(self) -> Program:
        values, conversions = self._values(self.series.header), tuple(self._conversions)
        values = values._replace(is_rounded_next=values.is_rounded and not self._is_scaled)
        return compile_plan(
            self.plan, values, self.series.seekable, conversions, self._late_colours
        )

    @property
    def held_bytes(self) -> int:
        """About the most that is in memory at once, queues aside."""
        passes = (pass_.held.height * pass_.chain.input_row_bytes for pass_ in self.program.passes)
        return self.series.held_rows * self.series.header.row_bytes + sum(passes)

    def check_held(self) -> None:
        decoded = self.series.header.shape._replace(height=self.series.held_rows)
        self.limits.check_held("what must be decoded at once", decoded)
        for pass_ in self.program.passes:
            self.limits.check_held("what these steps must hold at once", pass_.held)

    def stream(self, execution: Execution, work: Callable[[Array], Outcome]) -> Bands[Outcome]:
        return execution.stream(self._frames(execution.threads), work, self.header.frames)

    def array(self) -> Array:
        """The first frame's result, which had better be small."""
        return stack_rows(list(self.bands()))

    def bands(self) -> Iterator[Array]:
        """The first frame's result, from the top down."""
        execution = Execution(self.program, thread_count(self.options.jobs))
        frames = self.stream(execution, lambda band: band)
        return (band for _, bands in islice(frames, 1) for band in bands)

    def region(self, rows: range, columns: range) -> Array:
        """Some values of the first frame's result, exactly as a whole run gives them."""
        threads = thread_count(self.options.jobs)
        return Execution(self.program, threads).region(next(self._frames(threads)), rows, columns)

    def _twin(self) -> Computation:
        """A copy to be changed, and so without its program."""
        twin = copy(self)
        vars(twin).pop("program", None)
        return twin

    def _frames(self, threads: int) -> Iterator[Frame]:
        self.check_held()
        for number, frame in enumerate(self.series.frames(threads), 1):
            try:
                self.limits.check_streamed("what has come so far", self.header.shape, number)
            except PoolconvError as error:
                raise ReadError(error.marked) from None
            height = self.series.header.shape.height
            yield _WatchedFrame(frame, height, self.on_read) if self.on_read else frame

    def _convert(self, indices: bool) -> None:
        """What comes before the steps. These are stages too, so they stream like any other."""
        if (mirror := self.header.upright) != Mirror():
            resolution = self.header.resolution
            upright = self.header._replace(
                shape=mirror.turn(self.header.shape),
                upright=Mirror(),
                resolution=resolution.transposed()
                if resolution and mirror.transpose
                else resolution,
            )
            self._then(pointwise.flip(mirror, self._values(upright)), upright, mirror)
        if (palette := self.header.palette) is not None:
            self._read_palette(palette, indices)
        if self.options.gray and self.header.colours > 1:
            shape = self.header.shape
            if self.header.colours != 3:
                raise PoolconvError(
                    f"{option('gray')} needs RGB, and this has {shape.channels} channels"
                )
            grey = self.header.noting(
                "converted to grey",
                shape=shape._replace(channels=shape.channels - 2),
                colour_chunks=(),
            )
            if grey.icc:
                grey = grey.noting("colour profile dropped", icc=None)
            self._then(pointwise.gray(self._values(self.header)), grey)

    def _check_channels(self, alpha: bool) -> None:
        """Where it changes the result, a channel's role must be sure, or else be said."""
        header, steps = self.header, self.plan.steps
        alpha_counts = alpha and any(step.has_window or not step.keeps_labels for step in steps)
        if header.may_be_slices and (alpha_counts or any(step.votes for step in steps)):
            raise PoolconvError(
                f"it names no axes, and its {header.shape.channels} planes may be slices or "
                f"{'RGBA' if header.alpha else 'RGB'}; set {option('layout')} to zyx for slices, "
                "or to cyx for colours"
            )
        if alpha_counts and (header.is_map or header.stack):
            self.header = header.noting(
                "the last band is tagged as alpha, so it weighs the others; "
                "if it holds data, use --alpha channel"
            )

    def _read_palette(self, palette: Array, keeps_it: bool) -> None:
        chosen = self.options.palette is not None
        if keeps_it or palette_reading(self.header, self.options) == "indices":
            other = "" if chosen else "; --palette colours reads the colours"
            self.header = self.header.noting(f"read as palette indices{other}")
            if not keeps_it:
                self.header = self.header.noting("palette dropped", palette=None, icc=None)
            return
        colours = self.header.with_colours()
        if not chosen:
            note = f"{colours.notes[-1]}; --palette indices reads the indices"
            colours = colours._replace(notes=(*self.header.notes, note))
        self._then(pointwise.look_up(palette, self._values(colours)), colours)

    def _then(self, operation: Operation, after: Header, mirror: Mirror = Mirror()) -> None:
        self._conversions.append(Stage.pointwise(operation, self.header.shape, mirror))
        self.header = after

    def _values(self, header: Header) -> Values:
        return Values.of(
            header.dtype,
            header.shape.channels,
            alpha=header.alpha and self.options.alpha != "channel",
            opaque=header.opaque,
            missing=self.missing is not None,
            stored_as=self._stored_as,
        )


class _WatchedFrame(Frame):
    """Reading is what a progress bar follows, since every kind of step has to do it."""

    def __init__(self, frame: Frame, height: int, on_read: Callable[[float], None]) -> None:
        self._frame, self._on_read, self.duration = frame, on_read, frame.duration
        self.reads_at_once = frame.reads_at_once
        self._height = self._unread = height

    def read(self, rows: range) -> Array:
        self._advance(min(len(rows), self._unread))
        return self._frame.read(rows)

    def finish(self) -> None:
        self._frame.finish()
        self._advance(self._unread)

    def _advance(self, rows: int) -> None:
        self._unread -= rows
        self._on_read(rows / self._height)


@lru_cache(maxsize=16)
def compile_plan(
    plan: Plan,
    values: Values,
    seekable: bool = True,
    conversions: tuple[Stage, ...] = (),
    late_colours: Operation | None = None,
) -> Program:
    """`values` are those of the input, before any conversions. `late_colours` looks up a palette,
    and goes before the first step that cannot work on its indices."""
    stages = list(conversions)
    for number, layer in enumerate(plan.layers, 1):
        if late_colours and not layer.step.keeps_labels:
            stages.append(Stage.pointwise(late_colours, layer.input._replace(channels=1)))
            late_colours = None
        given = stages[-1].operation.values if stages else values
        is_rounded = values.is_rounded or any(
            one.step.rounds_to for one in plan.layers[number - 1 :]
        )
        if given.is_fraction and not is_rounded:  # As a pipe of NPY between the steps would.
            stages.append(Stage.pointwise(pointwise.divide(given), layer.input))
            given = given.divided()
        given = given._replace(
            high=given.high
            if given.magnitude
            else 1,  # So that a type is chosen that holds the weights.
            real=np.result_type(given.real, FLOAT64 if is_rounded else values.real),
            is_rounded_next=values.is_rounded_next and number == len(plan.layers),
        )
        with context(f"step {number} ({layer.step})"):
            operation = layer.step.operation(layer.rows, layer.columns, given)
        stages.append(
            Stage(operation, given.channels, layer.rows, layer.columns, layer.step.mirror)
        )
    if late_colours:
        stages.append(Stage.pointwise(late_colours, plan.output._replace(channels=1)))
    return compile_stages(stages[0].input if stages else plan.input, values, stages, seekable)
