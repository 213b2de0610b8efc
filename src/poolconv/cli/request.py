"""What a command line asks for, once parsed."""

import os
from dataclasses import fields
from typing import Any, NamedTuple

from poolconv.errors import UsageError
from poolconv.options import Options
from poolconv.steps import Step, check_runnable


def take_options(values: dict[str, Any]) -> Options:
    """Move the values that belong to `Options` out of a command's parameters."""
    taken = {field.name: values.pop(field.name, None) for field in fields(Options)}
    return Options(**{name: value for name, value in taken.items() if value is not None})


def expand_globs(arguments: tuple[str, ...]) -> tuple[str, ...]:
    """Windows shells leave patterns to the program. A file of that very name comes first."""
    paths = []
    for argument in arguments:
        matches = []
        if argument != "-" and not os.path.lexists(argument):
            from glob import glob

            matches = sorted(glob(argument, recursive=True))
        paths += matches or [argument]
    return tuple(paths)


def check_not_empty(*paths: str | None) -> None:
    if "" in paths:
        raise UsageError("a path is empty; is a shell variable unset?")


class Request(NamedTuple):
    command: str
    options: Options
    steps: list[Step]
    inputs: tuple[str, ...]
    output: str | None
    recursive: bool
    files_from: str | None
    null: bool
    shard: str | None
    overwrite: bool
    skip_existing: bool
    json: bool
    quiet: bool
    show: bool
    figure: str | None
    save_steps: str | None

    @property
    def also_read(self) -> list[str]:
        """The files besides the images that no output may replace."""
        lists = [self.files_from] if self.files_from else []
        return [*lists, *(path for step in self.steps for path in step.files)]

    @property
    def is_batch(self) -> bool:
        listed = self.files_from is not None or self.shard is not None
        return listed or len(self.inputs) != 1 or os.path.isdir(self.inputs[0])

    @property
    def wants_pictures(self) -> bool:
        return bool(self.show or self.figure or self.save_steps)

    def check(self) -> None:
        check_runnable(self.steps)
        if not self.inputs and self.files_from is None:
            raise UsageError("no input; name a file, a folder, or - for standard input")
        check_not_empty(self.output, self.figure, self.save_steps, *self.inputs)
        if self.overwrite and self.skip_existing:
            raise UsageError("--overwrite and --skip-existing contradict each other; keep one")
        if self.null and self.files_from is None:
            raise UsageError("-0 describes a list of names; add --files-from -")
        if self.options.dry_run and self.wants_pictures:
            raise UsageError("--dry-run reads no pixels, so drop --show, --figure and --save-steps")
