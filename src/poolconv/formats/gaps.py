"""What follows a picture: nothing, padding, another picture, or other data that may hide one."""

import re
from typing import NamedTuple

from poolconv.errors import ReadError
from poolconv.formats.reader import TRAILING_DATA, Reader
from poolconv.formats.registry import HEAD_BYTES, by_magic
from poolconv.formats.source import PADDING

_LONGEST_START = 16


class Gap(NamedTuple):
    length: int
    has_data: bool  # Whether it is more than padding.


def pass_gap(reader: Reader, start: bytes, sure_start: bytes, may_mix: bool = False) -> Gap | None:
    """Move to the next picture, if there is one. After padding, it need only begin with `start`.
    Among other data, it must match the pattern `sure_start`.

    Unless a picture `may_mix` with those of other formats, one that follows it is an error.
    """
    source = reader.source
    length = source.pass_padding()
    if not (head := source.peek(len(start))):
        return None
    if head == start:
        return Gap(length, False)
    if (other := by_magic(source.peek(HEAD_BYTES))) and not may_mix:
        raise ReadError(f"a {other.title} follows a picture of another format; pass them apart")
    data, has_data = b"", False
    while more := source.some():
        data += more
        found = re.search(sure_start, data, re.DOTALL)
        passed = found.start() if found else max(len(data) - _LONGEST_START, 0)
        has_data = has_data or _is_data(data[:passed])
        data, length = data[passed:], length + passed
        if found:
            source.put_back(data)
            break
    if has_data or (not more and _is_data(data)):
        reader.dropped.add(TRAILING_DATA)
    return Gap(length, has_data) if more else None


def _is_data(data: bytes) -> bool:
    return bool(data.strip(PADDING + b"\xff"))
