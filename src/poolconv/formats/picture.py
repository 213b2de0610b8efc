"""The records that cross between the formats and the rest."""

import io
import mmap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from poolconv.errors import PoolconvError
from poolconv.geometry import Shape

Array: TypeAlias = NDArray[Any]
Result = TypeVar("Result")

UINT8, UINT16 = np.dtype("u1"), np.dtype("u2")
_PER_INCH = {"inch": 1, "cm": 2.54, "m": 0.0254}


class Source(NamedTuple):
    """An input's bytes."""

    data: bytes | mmap.mmap

    def stream(self) -> IO[bytes]:
        if isinstance(self.data, bytes):
            return io.BytesIO(self.data)
        self.data.seek(0)
        return self.data  # type: ignore[return-value]


class Resolution(NamedTuple):
    """Pixels to the unit, across and down. With no unit, only their ratio means anything."""

    x: float
    y: float
    unit: str = ""

    @property
    def dpi(self) -> tuple[float, float] | None:
        factor = _PER_INCH.get(self.unit)
        return (self.x * factor, self.y * factor) if factor else None

    def transposed(self) -> "Resolution":
        return Resolution(self.y, self.x, self.unit)


class Stack(NamedTuple):
    """How a TIFF's pages form axes, such as time and depth, and who described them."""

    shape: tuple[int, ...]
    axes: str
    dialect: str
    metadata: Mapping[str, Any]


class Picture(NamedTuple):
    """All that a file says of its pixels, without them."""

    format: str
    shape: Shape
    dtype: np.dtype[Any]
    frames: int = 1
    alpha: bool = False  # The last channel is coverage.
    maxval: int | None = None  # White, where that is not the type's largest value.
    palette: Array | None = None  # If given, the samples are indices into its rows.
    orientation: int = 1  # EXIF's code for the turn that sets it upright.
    icc: bytes | None = None
    colour_chunks: tuple[bytes, ...] = ()  # PNG's other ways to describe colour.
    resolution: Resolution | None = None
    plays: int | None = None  # Given for an animation; 0 is for ever.
    durations: Sequence[float] = ()  # Milliseconds; known after decoding.
    stack: Stack | None = None
    rgb: bool = False  # For more than three channels without alpha: the first three are RGB.
    axes: int | None = None  # How many axes it had as an array.
    notes: tuple[str, ...] = ()

    @property
    def white(self) -> float:
        return self.maxval or (1 if self.dtype.kind == "f" else np.iinfo(self.dtype).max)

    @property
    def colours(self) -> int:
        return self.shape.channels - self.alpha

    def noting(self, note: str, **changes: Any) -> "Picture":
        return self._replace(notes=(*self.notes, note), **changes)


class Opened(NamedTuple):
    """A picture, and the way to its samples: (frames, rows, columns, channels)."""

    picture: Picture
    decode: Callable[[range, int], Array]  # Takes the frames wanted and the threads allowed.


class Pixels(Protocol):
    """What a writer draws on. The samples are computed when it asks."""

    def array(self) -> Array:
        """Everything, as (frames, rows, columns, channels)."""

    def bands(self, work: Callable[[Array], Result]) -> Iterator[Result]:
        """`work` done, perhaps on threads, on each band of rows, frame after frame."""


def corrupt(name: str, cause: str) -> PoolconvError:
    return PoolconvError(f"corrupt {name}: {cause}")


def unsupported(what: str, way_out: str = "convert it to PNG or TIFF") -> PoolconvError:
    return PoolconvError(f"unsupported {what}; {way_out}")


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Codecs report damage through every kind of exception; make it one line."""
    try:
        yield
    except (PoolconvError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:160] or "it ends too soon"
        hints = ("unsupported", "not supported", "not implemented", "decompression bomb")
        if isinstance(error, NotImplementedError) or any(hint in cause.lower() for hint in hints):
            raise unsupported(f"kind of {name} ({cause})") from error
        raise corrupt(name, cause) from error
