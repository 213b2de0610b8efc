"""What a name stands for: a file, a store, a stream or typed rows, and whether two are one."""

import os
import re
import sys
from collections.abc import Callable, Iterable

from poolconv.errors import UsageError, excerpt

STANDARD = "-"
STDIN, STDOUT, STDERR = 0, 1, 2
Identity = tuple[int, int] | str
# Two numbers at the start, though a name, a call, brackets or the wrong quotes may come first.
_TWO_NUMBERS = r"(\w+\s*=)?\s*+([\w.]+\(|\\begin{\w+})?[^\w./\\]*\.?\d[^\s,;&]*[\s,;&]\D*\d"
_OF_FILE_NAMES = r"\?|\*$|\.[A-Za-z]\w*$|[/\\]$"


def identity(file: str | int) -> Identity | None:
    """Equal for all the names and descriptors of one file or folder. None if there is none."""
    try:
        if (status := os.stat(file)).st_ino:
            return status.st_dev, status.st_ino
        # Some network and cloud drives give every file the number 0.
        return os.path.realpath(f"/dev/fd/{file}" if isinstance(file, int) else file)
    except (OSError, ValueError):
        return None


def as_the_disk_sees(path: str, real_folder: Callable[[str], str] = os.path.realpath) -> str:
    """Return where a write to this path would land: through any links, and on Windows and macOS
    whatever its case. macOS also takes the two ways to encode an accent for one."""
    folder, name = os.path.split(os.path.realpath(path) if os.path.islink(path) else path)
    path = os.path.join(real_folder(folder), name)
    if sys.platform == "darwin":
        from unicodedata import normalize

        path = normalize("NFC", path)
    return path.casefold() if sys.platform in ("win32", "darwin") else path


def check_not_inputs(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    outputs = (path for path in outputs if path != STANDARD and os.access(path, os.F_OK))
    files = (path for path in outputs if os.path.isfile(path) or metadata_of_store(path))
    existing = {found: path for path in files if (found := identity(path))}
    has_stores = any(map(os.path.isdir, existing.values()))
    for path in inputs if existing else ():
        places = ancestry(path) if has_stores and path != STANDARD else [path]
        for place in places:
            if (found := identity(STDIN if place == STANDARD else place)) and found in existing:
                fact = "is also" if place == places[0] else "holds"
                raise UsageError(
                    f"the output {existing[found]} {fact} an input; name another with -o"
                )


def ancestry(path: str) -> list[str]:
    """Return a path without its links, and then each folder above it."""
    paths = [os.path.realpath(path)]
    while (parent := os.path.dirname(paths[-1])) != paths[-1]:
        paths.append(parent)
    return paths


def descriptor_of(output: str) -> int | None:
    """The open descriptor that an output names, as `-`, /dev/stderr and /dev/fd/3 do."""
    if output == STANDARD:
        return STDOUT
    if output == os.devnull or not (found := identity(output)):
        return None
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", output)
    candidates = [STDOUT, int(numbered[1]) if numbered else STDERR]
    return next((number for number in candidates if identity(number) == found), None)


def is_standard_output(path: str | None) -> bool:
    return path is not None and descriptor_of(path) == STDOUT


def is_finished(output: str) -> bool:
    """Outputs appear whole, but a power cut can leave one empty."""
    output = metadata_of_store(output) or output
    return os.path.isfile(output) and os.path.getsize(output) > 0


def metadata_of_store(path: str) -> str | None:
    """Return the file that makes a folder a Zarr store, if it is one."""
    names = ("zarr.json", ".zarray", ".zgroup") if os.path.isdir(path) else ()
    return next(filter(os.path.isfile, (os.path.join(path, name) for name in names)), None)


def is_folder(path: str) -> bool:
    """Whether it is a folder of files. A Zarr store counts as one file."""
    return os.path.isdir(path) and not metadata_of_store(path)


def is_typed_rows(name: str) -> bool:
    """Whether an input is numbers, as in "1,3;2,4", and neither a file nor a mistyped file name."""
    is_rows = re.match(_TWO_NUMBERS, name) and not re.search(_OF_FILE_NAMES, name)
    return bool(is_rows) and not os.path.lexists(name)


def shown(path: str, stream: str) -> str:
    """Return what messages call an input or an output."""
    if stream == "input" and is_typed_rows(path):
        return f"the rows {excerpt(path)}"
    return f"standard {stream}" if path == STANDARD else path
