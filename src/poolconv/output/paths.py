"""Naming what one run writes, and making sure that no name is an input's or another output's."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from poolconv.errors import PoolconvError, UsageError, context
from poolconv.formats.registry import BY_SUFFIX, Format, output_format, suffix_of
from poolconv.image.header import Header
from poolconv.runtime.files import Destination
from poolconv.runtime.names import (
    STANDARD,
    as_the_disk_sees,
    check_not_inputs,
    identity,
    is_standard_output,
    is_typed_rows,
    metadata_of_store,
)
from poolconv.steps import Step

_SLASHES = "/" + os.sep
_FIGURE_FORMATS = "png", "svg", "gif"


class OutputPaths(NamedTuple):
    output: str | None = None  # A file, a folder or `-`. By default, NAME.COMMAND.EXT.
    command: str = "run"
    overwrite: bool = False
    skip_existing: bool = False
    figure: str | None = None
    save_steps: str | None = None

    @property
    def _is_folder(self) -> bool:
        if not self.output or names_a_store(self.output):
            return False
        return os.path.isdir(self.output) or self.output.endswith(("/", os.sep))

    def format(self, asked: str | None) -> Format | None:
        """None if it is to be the input's."""
        if self.output and not asked and metadata_of_store(self.output):
            asked = "zarr"
        return output_format(None if self._is_folder else self.output, asked)

    def destination(self, source: str, format: Format) -> Destination:
        if self.output and not self._is_folder:
            if "store" in format.holds:
                return Destination(self.output.rstrip(_SLASHES), self.overwrite)
            return Destination(STANDARD if is_standard_output(self.output) else self.output)
        name = format.rename(_name_of(source))
        if self.output:
            return Destination(os.path.join(self.output, name), self.overwrite, make_folders=True)
        stem, suffix = _split_suffix(name)
        return Destination(f"{stem}.{self.command}{suffix}", self.overwrite)

    def step_files(self, source: str, steps: Sequence[Step]) -> list[Destination]:
        if self.save_steps is None:
            return []
        stem, digits = _split_suffix(_name_of(source))[0], len(str(len(steps)))
        names = (
            f"{stem}.{number:0{digits}}-{step.kind}.npy" for number, step in enumerate(steps, 1)
        )
        paths = (os.path.join(self.save_steps, name) for name in names)
        return [Destination(path, self.overwrite, make_folders=True) for path in paths]

    def check(self, destinations: Sequence[Destination], inputs: Sequence[str]) -> None:
        paths = [destination.path for destination in destinations]
        if self.figure:
            check_figure(self.figure, inputs)
            paths.append(self.figure)
        if len(paths) > 1 and len(set(map(as_the_disk_sees, paths))) < len(paths):
            raise UsageError("-o, --figure and --save-steps must name different files")
        check_not_inputs(paths, inputs)


class OutputSideFiles:
    """The side files under an output's name. Those of an earlier picture would be read with the
    new one, so they go when it comes, as in GDAL. Make this before the output is written."""

    def __init__(self, destination: Destination, format: Format, inputs: Sequence[str]) -> None:
        self._destination, self._inputs, self._outdated = destination, inputs, list[str]()
        path, self._foreign = destination.path, None
        if inputs[1:]:
            check_not_inputs([path], inputs)
        if (found := format.side_files(path)).paths and not destination.is_stream:
            exists = os.path.exists(path)
            if destination.replace or not exists:  # Otherwise it stays as it is.
                read, outdated = set(map(identity, inputs)), found.outdated(exists)
                self._outdated = [one for one in outdated if identity(one) not in read]
                if found.shared not in self._outdated:
                    self._foreign = found.shared

    def check_not_misplaced(self, contents: Mapping[str, bytes], header: Header) -> None:
        """Fail if another file's side file would be read with the output, and say something else.
        A world file does no harm if the output holds its own place."""
        if self._foreign is None:
            return
        suffix = os.path.splitext(self._foreign)[1].lower()
        is_placed = bool(header.metadata and "georeferencing" in header.metadata.contents())
        with context(self._foreign), open(self._foreign, "rb") as file:
            is_true = file.read().strip() == contents.get(suffix) if suffix == ".prj" else is_placed
        if not is_true:
            raise PoolconvError(
                f"{self._foreign} would be read as its side file; choose another name, or move that"
            )

    def renew(self, contents: Mapping[str, bytes]) -> list[str]:
        """Remove the outdated ones, and write these by their suffixes. Returns notes."""
        path, notes = self._destination.path, []
        stem = os.path.splitext(path)[0]
        for suffix, content in contents.items():
            if self._destination.is_stream:
                notes.append(f"not carried to the output: the {suffix} file")
                continue
            if not self._foreign:  # Otherwise it is there already.
                with context(stem + suffix), Destination(stem + suffix).open() as stream:
                    stream.write(content)
        removed = [one for one in self._outdated if one.removeprefix(stem) not in contents]
        for one in removed:
            with context(one):
                os.remove(one)
        if removed:
            endings = (one[len(path if one.startswith(f"{path}.") else stem) :] for one in removed)
            notes.append(f"removed side files of an earlier output: {', '.join(endings)}")
        return notes


def names_a_store(path: str) -> bool:
    format = BY_SUFFIX.get(suffix_of(path))
    return bool((format and "store" in format.holds) or metadata_of_store(path))


def figure_format(path: str) -> str:
    if (format := suffix_of(path).removeprefix(".")) not in _FIGURE_FORMATS:
        raise UsageError(f"the figure {path} must end in .png, .svg or .gif")
    return format


def check_figure(path: str, inputs: Sequence[str]) -> None:
    """Fail now, before any work, if a figure could not be written there."""
    figure_format(path)
    if not os.path.isdir(os.path.dirname(path) or os.curdir):
        raise PoolconvError(f"there is no folder for the figure {path}; make it first")
    try:
        check_not_inputs([path], inputs)
    except UsageError:
        raise UsageError(f"the figure {path} is also an input; give it another name") from None


def _split_suffix(name: str) -> tuple[str, str]:
    """Other programs know an OME-TIFF by both parts of its suffix, so those stay together."""
    ome = re.fullmatch(r"(.+)(\.ome\.tiff?)", name, re.IGNORECASE | re.DOTALL)
    return (ome[1], ome[2]) if ome else os.path.splitext(name)


def _name_of(source: str) -> str:
    if is_typed_rows(source):
        return "rows"
    return "stdin" if source == STANDARD else os.path.basename(os.path.abspath(source))
