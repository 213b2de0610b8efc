"""A folder with the results of single steps, numbered as `--save-steps` numbers them."""

import os
import re
from collections.abc import Sequence

from poolconv.errors import PoolconvError, context
from poolconv.formats.registry import suffix_of
from poolconv.runtime.names import identity, is_folder
from poolconv.steps import STEPS, Step

_ARRAYS = {".npy", ".npz", ".zarr", ".hex", ".mem", ".bin", ".raw", ".csv", ".tsv", ".tif", ".tiff"}
_NAME = re.compile(r"(?:(?P<stem>.+)\.)?(?P<number>[0-9]+)-(?P<kind>[^.]+)\.\w+", re.DOTALL)


def numbered_files(expected: object) -> list[str]:
    """If it is a folder, those of its files that could be a step's."""
    if not (isinstance(expected, str | os.PathLike) and is_folder(os.fspath(expected))):
        return []
    with context(os.fspath(expected)):
        return [os.path.join(expected, n) for n in os.listdir(expected) if _NAME.fullmatch(n)]


def step_files(folder: str, steps: Sequence[Step], read: Sequence[str]) -> dict[int, str]:
    """The file for each step that has one, in the steps' order, and any for steps beyond those.

    The files that are `read` may lie there too. The first of those is the input.
    """
    with context(folder):
        names = [name for name in sorted(os.listdir(folder)) if not name.startswith(".")]
        known = set(map(identity, read))
        for name in names:
            is_array = suffix_of(name) in _ARRAYS and not _NAME.fullmatch(name)
            if is_array and identity(os.path.join(folder, name)) not in known:
                raise PoolconvError(f"{name} names no step; name it such as 1-conv.npy, or move it")
        found = [match for match in map(_NAME.fullmatch, names) if match]
        stem = os.path.splitext(os.path.basename(read[0]))[0]
        # Several inputs may have been saved side by side.
        if any(match["stem"] == stem for match in found):
            found = [match for match in found if match["stem"] in (stem, None)]
        files: dict[int, str] = {}
        for match in found:
            name, number = match[0], int(match["number"])
            if number < 1:
                raise PoolconvError(f"{name} is for no step; number the files from 1")
            if number in files:
                raise PoolconvError(f"{files[number]} and {name} are both for step {number}")
            is_named = number <= len(steps) and match["kind"] in STEPS
            if is_named and match["kind"] != steps[number - 1].kind:
                raise PoolconvError(
                    f"it has {name}, but step {number} is {steps[number - 1]}; "
                    "number the files as the steps are"
                )
            files[number] = name
        if min(files, default=len(steps) + 1) > len(steps):
            raise PoolconvError("it has no result of these steps, named such as 1-conv.npy")
    return {number: os.path.join(folder, files[number]) for number in sorted(files)}
