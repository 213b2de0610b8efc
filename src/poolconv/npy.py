"""NumPy's `.npy` container, which images and weights share. Nothing is ever unpickled."""

import math
import mmap
import tokenize
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from poolconv.errors import PoolconvError


def open_npy(stream: IO[bytes], data: bytes | mmap.mmap) -> NDArray[Any]:
    """The array as a view of `data`, which holds the same bytes as `stream`."""
    try:
        if npy_format.read_magic(stream) == (1, 0):
            shape, fortran_order, dtype = npy_format.read_array_header_1_0(stream)
        else:
            shape, fortran_order, dtype = npy_format.read_array_header_2_0(stream)
    except (ValueError, SyntaxError, TypeError, tokenize.TokenError):
        raise PoolconvError("corrupt NPY: its header cannot be read") from None
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise PoolconvError(f"unsupported NPY of {dtype.name}; save integers or floats")
    if min(shape, default=1) < 1:
        raise PoolconvError(f"the array is empty: its shape is {shape}")
    needed, present = math.prod(shape) * dtype.itemsize, len(data) - stream.tell()
    if present != needed:
        raise PoolconvError(f"corrupt NPY: shape {shape} needs {needed} bytes, not {present}")
    array = np.frombuffer(data, dtype, offset=stream.tell())
    return array.reshape(shape, order="F" if fortran_order else "C")
