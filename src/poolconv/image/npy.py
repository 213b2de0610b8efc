"""NumPy's `.npy` container, which images and weights share. Nothing is ever unpickled."""

import math
import tokenize
from typing import IO, Literal, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from poolconv.errors import ReadError
from poolconv.image.arrays import Array, DType


class NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: DType

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def check_length(self, present: int) -> None:
        if present != self.nbytes:
            raise ReadError(
                f"corrupt NPY: shape {self.shape} needs {self.nbytes} bytes, not {present}"
            )

    def array(self, data: bytes) -> Array:
        """A view of the bytes that follow the header."""
        self.check_length(len(data))
        order: Literal["F", "C"] = "F" if self.fortran_order else "C"
        return np.frombuffer(data, self.dtype).reshape(self.shape, order=order)


def read_npy_header(stream: IO[bytes]) -> NpyHeader:
    try:
        if npy_format.read_magic(stream) == (1, 0):
            header = NpyHeader(*npy_format.read_array_header_1_0(stream))
        else:
            header = NpyHeader(*npy_format.read_array_header_2_0(stream))
    except (ValueError, SyntaxError, TypeError, tokenize.TokenError):
        raise ReadError("corrupt NPY: its header cannot be read") from None
    if header.dtype.kind not in "biuf" or header.dtype.itemsize > 8:
        raise ReadError(f"unsupported NPY of {header.dtype.name}; save integers or floats")
    if min(header.shape, default=1) < 1:
        raise ReadError(f"the array is empty: its shape is {header.shape}")
    return header


def load_npy(stream: IO[bytes]) -> Array:
    return read_npy_header(stream).array(stream.read())
