"""Pairing every input with its output, before anything is written."""

import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from poolconv.batch.discovery import Found
from poolconv.errors import UsageError, excerpt
from poolconv.formats.registry import Format
from poolconv.runtime.files import check_not_inputs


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
        first = claimed.setdefault(_as_the_disk_sees(entry.output, real_folder), entry)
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


def _as_the_disk_sees(path: str, real_folder: Callable[[str], str]) -> str:
    """Where a write to this path would land, through any links."""
    folder, name = os.path.split(os.path.realpath(path) if os.path.islink(path) else path)
    path = os.path.join(real_folder(folder), name)
    return path.casefold() if sys.platform in ("win32", "darwin") else path
