"""A picture bound to the steps. A file has several only if its pages differ in kind."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from poolconv.engine.values import Array, Values
from poolconv.errors import PoolconvError
from poolconv.formats.picture import Opened
from poolconv.formats.reading import in_colours
from poolconv.formats.registry import Format
from poolconv.options import Options
from poolconv.pipeline.carrying import keeps_palette
from poolconv.planning import Plan, plan
from poolconv.steps import Step
from poolconv.threads import thread_count

if TYPE_CHECKING:
    from poolconv.engine.program import Program
    from poolconv.engine.running import Render
    from poolconv.engine.storing import Storage

_cached_plan = lru_cache(maxsize=64)(plan)  # The files of a batch mostly share a few sizes.


class Part:
    def __init__(
        self, opened: Opened, steps: Sequence[Step], format: Format, options: Options
    ) -> None:
        if not keeps_palette(opened.picture, steps, format, options):
            opened = in_colours(opened)
        self.picture, self._decode = opened
        self._frames: Array | None = None
        self.threads = thread_count(options.jobs)
        self.alpha = self.picture.alpha and options.alpha != "channel"
        self._gray = options.gray and self.picture.colours > 1
        shape = self.picture.shape
        if self._gray:
            if self.picture.colours != 3:
                raise PoolconvError(f"--gray needs RGB, and this has {shape.channels} channels")
            shape = shape._replace(channels=shape.channels - 2)
            self.picture = self.picture.noting("converted to grey")
        self.plan = _cached_plan(
            shape, tuple(steps), alpha=self.alpha, max_pixels=options.max_pixels
        )
        if options.strict:
            self.plan.check_nothing_dropped()
        float64 = options.dtype == "float64"
        self._values = Values.of(self.picture.dtype, self.picture.white, float64=float64)

    @property
    def footprint(self) -> int:
        samples = math.prod(self.picture.shape) * self.picture.dtype.itemsize
        return self.picture.frames * (samples + 4 * math.prod(self.plan.output))

    def frames(self) -> Array:
        if self._frames is None:
            self._frames = self._decode(range(self.picture.frames), self.threads)
        return self._frames

    def program(self, plan: Plan) -> Program:
        from poolconv.engine.program import prepare  # Loaded late, so that decoding starts early.

        return prepare(plan, self._values, self._gray)

    def render(
        self, plan: Plan, storage: Storage | None = None, frames: int | None = None
    ) -> Render:
        """The values after some plan for this picture, such as the first steps of its own."""
        from poolconv.engine.running import Render

        return Render(self.program(plan), self.frames()[:frames], self.threads, storage)

    def first_frame(self, plan: Plan) -> Render:
        return self.render(plan, frames=1)
