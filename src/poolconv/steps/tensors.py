"""Files of named tensors: `.safetensors` and `.npz`. No model's graph is read, and no pickle."""

from __future__ import annotations

import io
import math
import os
import re
import stat
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from poolconv.errors import ReadError, UsageError, context

if TYPE_CHECKING:
    from zipfile import ZipFile

    from poolconv.image.arrays import Array

MAX_NUMBERS = 1 << 25
_PICKLES = ".pt", ".pth", ".bin", ".ckpt", ".pkl"
_LONGEST_NPY_HEADER = 1 << 14  # NumPy reads none that is longer.
_TYPES = {"BOOL": "bool", "BF16": "bfloat16"} | {
    f"{kind[0].upper()}{bits}": f"{kind}{bits}"
    for kind in ("float", "int", "uint")
    for bits in (8, 16, 32, 64)
}
_T = TypeVar("_T")
_MOST_KEPT = 32
_COARSEST_CLOCK = 2  # Seconds, on FAT. A file that is younger could change and keep its times.


class Address(NamedTuple):
    """`FILE` or `FILE:NAME`."""

    path: str
    name: str | None = None

    @classmethod
    def of(cls, source: str | os.PathLike[str]) -> Address:
        """Only a colon after a suffix can part the two, and never in a file that exists."""
        text = os.fspath(source)
        splits = [
            cls(text[: suffix.end() - 1], text[suffix.end() :])
            for suffix in re.finditer(r"\.[A-Za-z]\w*:", text)
        ]
        if not splits or os.path.exists(text):
            return cls(text)
        likely = [split for split in splits if os.path.isfile(split.path)]
        likely += (split for split in splits if _is_model(split.path))
        return next(iter(likely), cls(text))

    @property
    def is_tensor(self) -> bool:
        """Whether it names one, or should."""
        return self.name is not None or _is_model(self.path)


class Listing(NamedTuple):
    shape: tuple[int, ...] | None  # None if it is no array of numbers.
    type: str


class Tensors(ABC):
    """An open file, of which only what is asked for is read."""

    names: Collection[str]

    @abstractmethod
    def entry(self, name: str) -> Listing: ...

    @abstractmethod
    def _array(self, name: str) -> Array: ...

    def read(self, name: str) -> Array:
        if name not in self.names:
            raise UsageError(f"there is no tensor {name!r}; {_hint(name, self.names)}")
        shape, _ = self.entry(name)
        if shape and math.prod(shape) > MAX_NUMBERS:
            raise UsageError(f"shape {shape} is over the limit of {MAX_NUMBERS:,} numbers")
        return self._array(name)


def _is_model(path: str) -> bool:
    """Whether its suffix is that of a file of many tensors."""
    return _suffix(path) in (*_OPENERS, *_PICKLES)


@contextmanager
def open_tensors(path: str) -> Iterator[Tensors]:
    if _suffix(path) in _PICKLES:
        raise UsageError(
            "a pickle can run code, so it is never opened; convert it with "
            "safetensors.torch.save_file(torch.load(FILE, weights_only=True), 'model.safetensors')"
        )
    is_regular = stat.S_ISREG(os.stat(path).st_mode)
    if not is_regular or _suffix(path) not in _OPENERS:
        raise UsageError(f"tensors have names only in {' and '.join(_OPENERS)} files")
    with _OPENERS[_suffix(path)](path) as tensors:
        yield tensors


def list_tensors(path: str) -> dict[str, Listing]:
    with context(path), open_tensors(path) as tensors:
        return {name: tensors.entry(name) for name in tensors.names}


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _hint(name: str, names: Collection[str]) -> str:
    from difflib import SequenceMatcher, get_close_matches

    def distance(known: str) -> tuple[bool, float, str]:
        return name not in known, -SequenceMatcher(None, name, known).ratio(), known

    layers = {known.removesuffix(".weight") for known in names}
    alike = get_close_matches(name, layers, n=len(layers) + 1)
    near = sorted({*alike, *(known for known in layers if name in known)}, key=distance)[:3]
    listing = "`poolconv kernels FILE` lists them"
    nearest = f"{'are' if near[1:] else 'is'} {', '.join(map(repr, near))}"
    return f"the nearest {nearest}, and {listing}" if near else listing


class _Safetensors(Tensors):
    def __init__(self, file: Any) -> None:
        self._file, self.names = file, file.keys()

    def entry(self, name: str) -> Listing:
        tensor = self._file.get_slice(name)
        code = tensor.get_dtype()
        return Listing(tuple(tensor.get_shape()), _TYPES.get(code, code))

    def _array(self, name: str) -> Array:
        kind = self.entry(name).type
        if kind not in _TYPES.values():
            raise ReadError(f"unsupported tensor of {kind}; save it as float32")
        if kind == "bfloat16":
            import ml_dtypes  # noqa: F401  (It teaches NumPy the type.)
        array: Array = self._file.get_tensor(name)
        return array.astype("float32") if kind == "bfloat16" else array


@contextmanager
def _open_safetensors(path: str) -> Iterator[Tensors]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            yield _Safetensors(file)
    except SafetensorError as error:
        raise ReadError(f"corrupt safetensors, perhaps cut short: {error}") from None


class _Npz(Tensors):
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self.names = self._members = {
            member.filename.removesuffix(".npy"): member for member in archive.infolist()
        }

    def entry(self, name: str) -> Listing:
        from poolconv.image.npy import read_npy_header

        start = self._start(name, _LONGEST_NPY_HEADER)
        try:
            header = read_npy_header(start)
        except ReadError:
            return Listing(None, "no numbers")
        return Listing(header.shape, header.dtype.name)

    def _array(self, name: str) -> Array:
        from poolconv.image.npy import load_npy, read_npy_header

        start = self._start(name, _LONGEST_NPY_HEADER)
        header, length = read_npy_header(start), self._members[name].file_size
        header.check_length(length - start.tell())
        return load_npy(self._start(name, length))

    def _start(self, name: str, length: int) -> io.BytesIO:
        """A member's first bytes. No more is inflated, whatever it claims or holds."""
        from zipfile import ZIP_DEFLATED, ZIP_STORED

        member = self._members[name]
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ReadError("unsupported NPZ compression; save it with numpy.savez")
        with self._archive.open(member.filename) as stream:
            return io.BytesIO(stream.read(length))


@contextmanager
def _open_npz(path: str) -> Iterator[Tensors]:
    import zlib
    from zipfile import BadZipFile, ZipFile

    try:
        with ZipFile(path) as archive:
            yield _Npz(archive)
    except (BadZipFile, EOFError, RuntimeError, UnicodeError, zlib.error) as error:
        raise ReadError(f"corrupt NPZ: {str(error) or 'it ends early'}") from None


_OPENERS = {".safetensors": _open_safetensors, ".npz": _open_npz}


def kept_while_unchanged(read: Callable[..., _T]) -> Callable[..., _T]:
    """Cache a function whose first argument is the path of the file that it reads."""

    @lru_cache(_MOST_KEPT)
    def read_version(version: Hashable, *arguments: Any) -> _T:
        return read(*arguments)

    def read_if_changed(path: str, *arguments: Hashable) -> _T:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or time.time() - status.st_mtime < _COARSEST_CLOCK:
            return read(path, *arguments)
        times = status.st_mtime_ns, status.st_ctime_ns
        return read_version((status.st_dev, status.st_ino, status.st_size, times), path, *arguments)

    return read_if_changed
