"""One picture's result, made ready for a format."""

from dataclasses import replace
from typing import IO, NamedTuple

from poolconv.engine.storing import Clipped
from poolconv.formats.picture import Picture
from poolconv.formats.registry import FORMATS, Format
from poolconv.options import Options
from poolconv.pipeline.carrying import output_picture
from poolconv.pipeline.depth import Depth, choose_depth, stretched
from poolconv.pipeline.parts import Part
from poolconv.planning import Plan


class Result(NamedTuple):
    part: Part
    plan: Plan
    picture: Picture
    depth: Depth

    @classmethod
    def of(cls, part: Part, plan: Plan, format: Format, options: Options) -> "Result":
        """Fails, with no pixel read, if the format cannot hold the result."""
        depth = choose_depth(part.picture, plan, part.program(plan).values, format, options)
        return cls(part, plan, *output_picture(part.picture, plan, depth, format, options))

    @property
    def notes(self) -> list[str]:
        return [*self.part.picture.notes, *self.depth.notes, *self.picture.notes]

    def encode(self, stream: IO[bytes], options: Options) -> tuple[Clipped, list[str]]:
        part, plan, picture, depth = self
        if options.range in ("signed", "normalize"):  # Computing twice spares keeping the floats.
            colours = plan.output.channels - (depth.storage.opaque is not None)
            depth = stretched(depth, options.range, *part.render(plan).extremes(colours))
        render, codec = part.render(plan, depth.storage), FORMATS[picture.format].codec()
        codec_notes = codec.write(stream, picture, render, replace(options, jobs=part.threads))
        return render.clipped, [*self._replace(depth=depth).notes, *(codec_notes or ())]
