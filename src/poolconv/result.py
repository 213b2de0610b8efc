"""An image after the steps: what they are given, their plan, and the stages that compute them."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, Literal, TypeAlias

import numpy as np

from poolconv.engine.computed import Computed
from poolconv.engine.rounding import Rounding
from poolconv.engine.tiles import Stage, fuse
from poolconv.engine.values import Precision, Values
from poolconv.errors import PoolconvError, context, option
from poolconv.geometry import Mirror
from poolconv.image.arrays import FLOAT64, DType
from poolconv.image.header import Header
from poolconv.image.image import Image
from poolconv.limits import Limits
from poolconv.options import Options
from poolconv.planning import Layer, Plan, plan
from poolconv.runtime.threads import Outcome
from poolconv.steps import Step

# What the steps get of a palette picture. With "indices" they get those, and the result keeps the
# palette. With "late colours" they get them too, and the result is then turned into colours.
PaletteUse: TypeAlias = Literal["as asked", "indices", "late colours"]


class Result(Computed):
    """An image after some steps. Making one reads no pixel, and fails if the steps do not fit.

    `given` describes what the first step gets: the image upright, and in colours or grey.
    """

    def __init__(
        self,
        source: Image,
        steps: Sequence[Step],
        options: Options,
        *,
        palette: PaletteUse = "as asked",
        precision: Precision | None = None,
        rounding: Rounding | None = None,
        header: Header | None = None,
    ) -> None:
        """By default it has the values themselves, as precise as `options.dtype` needs them."""
        precision = precision or precision_for(np.dtype(options.dtype) if options.dtype else None)
        self._program = program = _program(
            source.header, source.seekable, tuple(steps), options, palette, precision
        )
        self.given, self.plan, self.stages = program.given, program.plan, program.stages
        self.options, self.palette = options, palette
        # Makes the same result of the same image, as a worker has opened it.
        self.recipe = partial(
            Result,
            steps=steps,
            options=options,
            palette=palette,
            precision=precision,
            rounding=rounding,
            header=header,
        )
        super().__init__(source, program.chains, rounding, header)

    @property
    def held_bytes(self) -> int:
        """About the most that is in memory at once, queues aside."""
        chains = sum(chain.held.height * chain.input_row_bytes for chain in self.chains)
        return self._held_rows * self.source.header.row_bytes + chains

    @property
    def _held_rows(self) -> int:
        """The source's rows that are decoded at once. A pool in depth has several frames open."""
        source, header = self.source, self.source.header
        if self.depth == 1:
            return source.held_rows
        lengths, axis = header.frame_axes.shape, header.frame_axes.depth_axis
        frames = min(self.depth, lengths[axis]) * math.prod(lengths[axis + 1 :])
        streams = source.seekable and not any(chain.depth > 1 for chain in self.chains[1:])
        each = min(source.held_rows, header.shape.height) if streams else header.shape.height
        return max(frames * each, source.held_rows)

    @property
    def reads_any_rows(self) -> bool:
        """Whether some of its rows cost only their share of the work on a frame."""
        (chain, *others), source = self.chains, self.source
        is_direct = source.seekable and source.held_rows < source.header.shape.height
        return is_direct and not others and chain.held != chain.input

    def check_held(self) -> None:
        """Fail if computing it would hold more in memory than the limit allows."""
        limits, source = Limits.of(self.options.max_pixels), self.source
        decoded = source.header.shape._replace(height=self._held_rows)
        limits.check_held("what must be decoded at once", decoded)
        for chain in self.chains:
            limits.check_held("what these steps must hold at once", chain.held)

    def after(self, steps: int, *more: Stage, divided: bool = True) -> Computed:
        """Return the image as it is after that many steps, and any `more` stages."""
        stages = [*self._program.up_to(steps), *more]
        return Computed.of(self.source, self._program.values, stages, divided=divided)

    def steps_alone(self, given: Image, *, are_skipped: bool = False) -> Computed:
        """Return it as computed from `given`, an image that is already upright and converted.
        If the steps `are_skipped`, that image is only rounded into the result's type."""
        stages = [] if are_skipped else [stage for some in self.stages[1:] for stage in some]
        values = self.stages[0][-1].operation.values if self.stages[0] else self._program.values
        return Computed(given, fuse(self.given.shape, values, stages, True), self._rounding)


def precision_for(dtype: DType | None, *, at_once: bool = False) -> Precision:
    """Return the precision for a result that is stored in this type, `at_once` or after scaling."""
    if dtype is None or dtype.kind == "f":
        return "float64" if dtype is not None and dtype == FLOAT64 else "usual"
    return "rounded" if at_once else "exact"


def plan_for(header: Header, steps: Sequence[Step], options: Options, palette: PaletteUse) -> Plan:
    """Plan the steps for an image. Unlike a `Result`, this needs no weights."""
    return _planned(_converted(header, options, palette)[0], tuple(steps), options)[1]


def stage_for(layer: Layer, values: Values) -> Stage:
    """Make the stage that does a layer on an input with these values."""
    step = layer.step
    operation = step.operation(layer.rows, layer.columns, values)
    return Stage.of(operation, values.channels, layer.rows, layer.columns, step.mirror, step.depth)


def reads_indices(header: Header, options: Options) -> bool:
    """Whether the user, or else the file, says that a palette picture's indices are its data."""
    return options.palette == "indices" or (header.indices_are_data and not options.palette)


def cached_by_header(function: Callable[..., Outcome]) -> Callable[..., Outcome]:
    """Cache a function whose first argument is a header, since the files of a batch mostly share a
    few. A header that holds a palette, or some kinds of metadata, cannot be hashed."""
    cached = lru_cache(maxsize=16)(function)

    def call(header: Any, *others: Any) -> Outcome:
        try:
            hash(header)
        except TypeError:
            return function(header, *others)
        return cached(header, *others)

    call.cache_clear = cached.cache_clear  # type: ignore[attr-defined]
    return call


class _Program:
    """The plan and the stages of a result, which images with equal headers share.

    `stages` has those that convert the source, and then those of each step.
    """

    def __init__(
        self,
        header: Header,
        seekable: bool,
        steps: tuple[Step, ...],
        options: Options,
        palette: PaletteUse,
        precision: Precision,
    ) -> None:
        given, conversions = _converted(header, options, palette)
        self.given, self.plan = _planned(given, steps, options)
        self._look_up = conversions.pop().operation if palette == "late colours" else None
        self.values = _values_of(header, options)
        converted = conversions[-1].operation.values if conversions else self.values
        self.stages = [conversions, *_stages_of(self.plan, converted, precision)]
        self.chains = fuse(header.shape, self.values, self.up_to(len(steps)), seekable)

    def up_to(self, steps: int) -> list[Stage]:
        stages = [stage for some in self.stages[: steps + 1] for stage in some]
        if self._look_up:
            indices = self.plan.first(steps).output._replace(channels=1)
            stages.append(Stage.pointwise(self._look_up, indices))
        return stages


_program = cached_by_header(_Program)
_cached_plan = lru_cache(maxsize=64)(plan)


@lru_cache(maxsize=16)
def _stages_of(plan: Plan, values: Values, precision: Precision) -> list[list[Stage]]:
    """Make each step's stages. Here, and nowhere else, each is told how precise it must be."""
    stages, least = [], values.real if precision == "usual" else FLOAT64
    for number, layer in enumerate(plan.layers, 1):
        own: list[Stage] = []
        later = plan.layers[number - 1 :]
        is_exact = precision in ("exact", "rounded") or any(one.step.rounds_to for one in later)
        if values.is_fraction and not is_exact:  # As a pipe of NPY between the steps would.
            from poolconv.engine.pointwise import divide

            own.append(Stage.pointwise(divide(values), layer.input))
            values = values.divided()
        values = values._replace(
            high=values.high if values.magnitude else 1,  # The type must fit the weights too.
            real=np.result_type(values.real, FLOAT64 if is_exact else least),
            precision="exact" if precision == "rounded" and later[1:] else precision,
        )
        with context(f"step {number} ({layer.step})"):
            own.append(stage_for(layer, values))
        stages.append(own)
        values = own[-1].operation.values
    return stages


def _planned(given: Header, steps: tuple[Step, ...], options: Options) -> tuple[Header, Plan]:
    """Plan the steps. Fail if the channels may be slices, and note where alpha weighs data."""
    Limits.of(options.max_pixels).check_streamed("the image", given.shape, given.frame_count)
    alpha = given.alpha and options.alpha != "channel"
    has_depth = any(step.depth > 1 for step in steps)
    alpha_counts = alpha and any(step.has_window or not step.keeps_labels for step in steps)
    if given.may_be_slices and (has_depth or alpha_counts or any(step.votes for step in steps)):
        raise PoolconvError(
            f"it names no axes, and its {given.shape.channels} planes may be slices or "
            f"{'RGBA' if given.alpha else 'RGB'}; set {option('layout')} to zyx for slices, "
            "or to cyx for colours"
        )
    if alpha_counts and (given.is_map or given.stack):
        given = given.noting(
            "the last band is tagged as alpha, so it weighs the others; "
            "if it holds data, use --alpha channel"
        )
    slices, limit = given.slices if has_depth else None, options.max_pixels
    planned = _cached_plan(given.shape, steps, alpha=alpha, slices=slices, max_pixels=limit)
    if options.strict:
        planned.check_nothing_dropped()
    return given, planned


def _converted(header: Header, options: Options, palette: PaletteUse) -> tuple[Header, list[Stage]]:
    """Return what the first step is given, and the stages that make it from the stored samples."""
    stages: list[Stage] = []
    if header.upright == Mirror() and header.palette is None and not options.gray:
        return header, stages
    from poolconv.engine import pointwise

    if (mirror := header.upright) != Mirror():
        flip = pointwise.flip(mirror, _values_of(header, options))
        stages.append(Stage.pointwise(flip, header.shape, mirror))
        header = header.turned_upright()
    if header.palette is not None and (palette == "indices" or reads_indices(header, options)):
        advice = "" if options.palette else "; --palette colours reads the colours"
        header = header.noting(f"read as palette indices{advice}")
        if palette != "indices":
            header = header.noting("palette dropped", palette=None, icc=None)
    elif header.palette is not None:
        advice = "" if options.palette else "; --palette indices reads the indices"
        colours = header.with_colours(advice)
        look_up = pointwise.look_up(header.palette, _values_of(colours, options))
        stages.append(Stage.pointwise(look_up, header.shape))
        header = colours
    if options.gray and header.colours > 1:
        channels = header.shape.channels
        if header.colours != 3:
            raise PoolconvError(f"{option('gray')} needs RGB, and this has {channels} channels")
        stages.append(Stage.pointwise(pointwise.gray(_values_of(header, options)), header.shape))
        shape = header.shape._replace(channels=channels - 2)
        header = header.noting("converted to grey", shape=shape, colour_chunks=())
        if header.icc:
            header = header.noting("colour profile dropped", icc=None)
    return header, stages


def _values_of(header: Header, options: Options) -> Values:
    return Values.of(
        header.dtype,
        header.shape.channels,
        alpha=header.alpha and options.alpha != "channel",
        opaque=header.opaque,
        missing=header.has_missing,
    )
