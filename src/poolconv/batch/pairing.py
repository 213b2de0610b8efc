"""Pairing every input with its output, before anything is written."""

import os
import re
import sys
import zlib
from collections.abc import Iterable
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
) -> list[Entry]:
    """This shard's entries. A clash anywhere in the batch stops every shard."""
    claimed: dict[str, Entry] = {}
    entries = []
    for source, name in found:
        entry = Entry(source, os.path.join(folder, format.rename(name) if format else name))
        first = claimed.setdefault(_as_the_disk_sees(entry.output), entry)
        if first is entry:
            if shard.takes(name):
                entries.append(entry)
        elif os.path.abspath(first.source) != os.path.abspath(source):
            raise UsageError(
                f"{first.source} and {source} would both be written to {entry.output}; "
                "rename one, or run them separately"
            )
    every = claimed.values()
    check_not_inputs(
        (entry.output for entry in every), [*(entry.source for entry in every), *also_read]
    )
    return entries


def _as_the_disk_sees(path: str) -> str:
    return path.casefold() if sys.platform in ("win32", "darwin") else path
