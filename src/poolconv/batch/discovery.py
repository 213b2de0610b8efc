"""Finding the inputs, and pairing each with its output, before anything is written."""

import os
import re
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from poolconv.errors import UsageError, excerpt
from poolconv.formats.registry import BY_SUFFIX, UNSUPPORTED, Format, suffix_of
from poolconv.runtime.names import ancestry, as_the_disk_sees, check_not_inputs, identity, is_folder


class Found(NamedTuple):
    source: str
    name: str


def split_list(data: bytes, null: bool) -> list[str]:
    from json import detect_encoding

    try:
        if null:
            return [os.fsdecode(name) for name in data.split(b"\0") if name]
        text = data.decode(detect_encoding(data), sys.getfilesystemencodeerrors())
    except UnicodeError:
        raise UsageError(
            "the list of files is not UTF-8 text; save it as that (in cmd, run chcp 65001 first), "
            "or add -0 if its names end in NUL"
        ) from None
    if "\0" in text:
        raise UsageError("the list of files holds NUL characters; add -0")
    return [name for name in re.split("[\r\n]", text) if name]


@dataclass
class Discovery:
    output_folder: str
    recursive: bool
    found: list[Found] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    unsupported: dict[Found, str] = field(default_factory=dict)  # Each with its message.
    unreadable: dict[str, str] = field(default_factory=dict)

    def add_arguments(self, paths: Sequence[str]) -> None:
        """One folder's content fills the output folder; among several, each keeps its name."""
        for path in paths:
            name = os.path.basename(os.path.abspath(path))
            if is_folder(path):
                self._add_folder(path, name if len(paths) > 1 else "")
            else:
                self.found.append(Found(path, name))

    def add_listed(self, paths: Sequence[str]) -> None:
        """Relative paths are mirrored as listed; any others, from the folder that they share."""
        from pathlib import Path

        output = os.path.join(os.path.realpath(self.output_folder), "")
        outside = [path for path in paths if not os.path.realpath(path).startswith(output)]
        if outside:  # Otherwise the output folder merely encloses the data set.
            self.passed_over["in the output folder"] += len(paths) - len(outside)
        files = [path for path in outside or paths if not is_folder(path)]
        self.passed_over["listed folders"] += len(outside or paths) - len(files)
        escaping = {path for path in files if Path(path).anchor or os.pardir in Path(path).parts}
        folders = {os.path.dirname(os.path.abspath(path)) for path in escaping}
        if len({os.path.splitdrive(folder)[0].lower() for folder in folders}) > 1:
            raise UsageError("the listed files lie on several drives; run once for each drive")
        shared = os.path.commonpath(list(folders)) if folders else ""
        for path in files:
            name = os.path.relpath(path, shared) if path in escaping else os.path.normpath(path)
            self.found.append(Found(path, name))

    def failures(self, takes: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        """Paths and messages, for a shard that `takes` some names. A folder may hold any name."""
        yield from self.unreadable.items()
        for (source, name), message in self.unsupported.items():
            if takes(name):
                yield source, message

    def _add_folder(self, root: str, name: str) -> None:
        output = identity(self.output_folder)
        if identity(root) == output:
            raise UsageError(f"the output folder {root} is also an input; name another with -o")
        waiting = [(root, name, set(map(identity, ancestry(root))))]
        while waiting:
            folder, prefix, ancestors = waiting.pop()
            for child in reversed(self._scan(folder, prefix)):
                place = identity(child.source)
                if place in ancestors:
                    self.passed_over["looping links"] += 1
                elif place != output:
                    waiting.append((*child, ancestors | {place}))

    def _scan(self, folder: str, prefix: str) -> list[Found]:
        """Take a folder's images, and return the subfolders to search."""
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            self.unreadable[folder] = f"{folder}: {error.strerror}"
            return []
        subfolders: list[Found] = []
        for name in names:
            found = Found(os.path.join(folder, name), os.path.join(prefix, name))
            format = BY_SUFFIX.get(suffix_of(name))
            is_file = os.path.isfile(found.source)
            if name.startswith("."):
                self.passed_over["hidden"] += 1
            elif not is_file and os.path.isdir(found.source):
                (subfolders if is_folder(found.source) else self.found).append(found)
            # A broken link counts, and fails.
            elif format and format.is_sought and (is_file or not os.path.exists(found.source)):
                self.found.append(found)
            elif is_file and (kind := UNSUPPORTED.get(suffix_of(name))):
                self.unsupported[found] = (
                    f"{found.source}: unsupported {kind} file; convert it to PNG, TIFF or NPY"
                )
            else:
                self.passed_over["not images"] += 1
        if self.recursive:
            return subfolders
        output = identity(self.output_folder)
        others = sum(identity(path) != output for path, _ in subfolders)
        self.passed_over["subfolders (add -r)"] += others
        return []


class Entry(NamedTuple):
    """One file of a batch."""

    source: str
    output: str


class Shard(NamedTuple):
    number: int = 1
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(f"--shard is K/N with K from 1 to N, such as 2/8, not {excerpt(text)}")
        return cls(int(match[1]), int(match[2]))

    def takes(self, name: str) -> bool:
        """By the name alone, so that other files coming and going never move one."""
        digest = zlib.crc32(os.fsencode(name.replace(os.sep, "/")))
        return (digest * 0x9E3779B97F4A7C15 >> 32) % self.total == self.number - 1


def pair(
    found: Iterable[Found], folder: str, format: Format | None, shard: Shard, also_read: list[str]
) -> tuple[list[Entry], list[Entry]]:
    """This shard's entries, and the other shards'. A clash anywhere stops every shard."""
    claimed: dict[str, Entry] = {}
    own: list[Entry] = []
    others: list[Entry] = []
    real_folder = cache(os.path.realpath)
    for source, name in found:
        entry = Entry(source, os.path.join(folder, format.rename(name) if format else name))
        first = claimed.setdefault(as_the_disk_sees(entry.output, real_folder), entry)
        if first is entry:
            (own if shard.takes(name) else others).append(entry)
        elif os.path.abspath(first.source) != os.path.abspath(source):
            alias = "" if first.output == entry.output else f", which is also {first.output}"
            raise UsageError(
                f"{first.source} and {source} would both be written to {entry.output}{alias}; "
                "rename one, or run them separately"
            )
    every = claimed.values()
    check_not_inputs(
        (entry.output for entry in every), [*(entry.source for entry in every), *also_read]
    )
    return own, others
