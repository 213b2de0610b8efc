"""One input file on its way through the steps."""

import sys
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import IO, NamedTuple

from poolconv.carrying import output_picture
from poolconv.depth import Depth, choose_depth, stretched
from poolconv.engine.running import Program, Render
from poolconv.errors import PoolconvError, UsageError, context
from poolconv.files import STANDARD, Destination, shown
from poolconv.formats import registry
from poolconv.formats.picture import Picture
from poolconv.formats.reading import open_pictures
from poolconv.formats.registry import FORMATS, Format, suffix_of
from poolconv.options import Options
from poolconv.parts import Part
from poolconv.planning import Plan
from poolconv.report import Report
from poolconv.steps import Step


class _Output(NamedTuple):
    part: Part
    program: Program
    picture: Picture
    depth: Depth


class Task:
    """Making one reads the header only; pixels are decoded when something first needs them."""

    def __init__(
        self, source: str, steps: Sequence[Step], options: Options, format: Format | None = None
    ) -> None:
        self.source, self.options = source, options
        with context(shown(source, "input")):
            target = sys.stdin.fileno() if source == STANDARD else source
            with open(target, "rb", closefd=source != STANDARD) as file:
                opened = open_pictures(file, suffix_of(source), options)
            self.format = format or FORMATS[opened[0].picture.format]
            self.parts = [Part(part, steps, self.format, options) for part in opened]
        self._opened = opened

    @property
    def plan(self) -> Plan:
        return self.parts[0].plan

    @property
    def footprint(self) -> int:
        """About how many bytes the decoded input and the result take together."""
        return sum(part.footprint for part in self.parts)

    def use_threads(self, threads: int) -> None:
        for part in self.parts:
            part.threads = threads

    def in_colours(self) -> "Task":
        """This task as it would be for NPY output, where palette indices are colours."""
        if all(part.picture.palette is None for part in self.parts):
            return self
        task = copy(self)
        task.format = FORMATS["npy"]
        task.parts = [
            Part(part, self.plan.steps, task.format, self.options) for part in self._opened
        ]
        return task

    def decode(self) -> None:
        with context(shown(self.source, "input")):
            for part in self.parts:
                part.frames()

    def rehearse(self, destination: Destination) -> list[_Output]:
        """All that can be checked and made ready for writing, without the pixels."""
        if destination.path == STANDARD and not self.format.is_text and sys.stdout.isatty():
            raise UsageError(f"{self.format.title} is not for a terminal; redirect it, or use -o")
        with context(shown(self.source, "input")):
            return self._outputs(self.format, self.options)

    def write(self, destination: Destination) -> Report:
        """Write the result, or with `dry_run` only report what would be written."""
        outputs = self.rehearse(destination)
        if self.options.dry_run:
            notes = [note for output in outputs for note in _notes(output)]
            return self._report(destination.path, outputs, notes)
        return self._write(destination, outputs, self.format, self.options)

    def write_step(self, steps: int, destination: Destination) -> Report:
        """Write the values after that many steps, as they are, in NPY."""
        options = replace(self.options, dtype=None, range=None)
        with context(shown(self.source, "input")):
            outputs = self._outputs(FORMATS["npy"], options, steps)
        return self._write(destination, outputs, FORMATS["npy"], options)

    def _outputs(self, format: Format, options: Options, steps: int | None = None) -> list[_Output]:
        if len(self.parts) > 1 and format.name != "tiff":
            raise PoolconvError(
                f"{format.title} cannot hold pages of different sizes or kinds; "
                "choose one with --frame, or write TIFF"
            )
        outputs = []
        for part in self.parts:
            source, plan = part.picture, part.plan if steps is None else part.plan.first(steps)
            program = part.program(plan)
            depth = choose_depth(source, plan, program.values, format, options)
            outputs.append(
                _Output(part, program, *output_picture(source, plan, depth, format, options))
            )
        return outputs

    def _write(
        self, destination: Destination, outputs: list[_Output], format: Format, options: Options
    ) -> Report:
        self.decode()
        notes: list[str] = []
        low = high = 0
        label = f"{shown(self.source, 'input')}: cannot write {shown(destination.path, 'output')}"
        with context(label), destination.open() as stream:
            for output in outputs:
                render, more = _encode(stream, output, format, options)
                notes += more
                low, high = low + render.clipped.low, high + render.clipped.high
        report = self._report(destination.path, outputs, notes)
        return replace(report, status="written", clipped_low=low, clipped_high=high)

    def _report(self, path: str, outputs: list[_Output], notes: list[str]) -> Report:
        for part in self.parts[1:]:
            notes.append(
                f"also pages of {part.plan.input}, which become {part.plan.output} "
                f"with {part.plan.unread.pixels} pixels unread"
            )
        frames = sum(output.picture.frames for output in outputs)
        dtype, unique = outputs[0].picture.dtype.name, tuple(dict.fromkeys(notes))
        return Report(self.source, path, "planned", None, self.plan, frames, dtype, notes=unique)


def _encode(
    stream: IO[bytes], output: _Output, format: Format, options: Options
) -> tuple[Render, list[str]]:
    part, program, picture, depth = output
    if options.range in ("signed", "normalize"):
        colours = program.chain.output.channels - (depth.storage.opaque is not None)
        extremes = Render(program, part.frames(), part.threads).extremes(colours)
        depth = stretched(depth, options.range, *extremes)
    render = Render(program, part.frames(), part.threads, depth.storage)
    codec_notes = format.codec().write(stream, picture, render, replace(options, jobs=part.threads))
    return render, [*_notes(output._replace(depth=depth)), *(codec_notes or ())]


def _notes(output: _Output) -> list[str]:
    return [*output.part.picture.notes, *output.depth.notes, *output.picture.notes]


def format_for(path: str | None, options: Options) -> Format | None:
    """The format that `--format` or an output's suffix names, if either does."""
    if options.format:
        return registry.named(options.format)
    suffix = suffix_of(path or "")
    if suffix and suffix not in registry.BY_SUFFIX:
        with context(f"cannot tell how to write {path} without --format"):
            registry.named(suffix)
    return registry.BY_SUFFIX.get(suffix)
