"""Kernels and biases from what users give: a name, typed rows, a file, a tensor or an array."""

import io
import os
import re
from typing import Any

from poolconv import grids
from poolconv.errors import UsageError, choose, context, excerpt, option
from poolconv.geometry import Pair
from poolconv.steps.kernels import NAMED, Kernel, array_kernel, exact_kernel
from poolconv.steps.tensors import Address, kept_while_unchanged, open_tensors

MAX_FILE_BYTES = 256 << 20
_USUAL_SIDE = 11  # The largest kernel of the well-known networks: AlexNet's first.
_FEWEST_FILTERS = 6  # LeNet's first layer.
_FEW_FILTERS = 8  # The least that a layer usually has.
_TYPED = re.compile(r"[\W\d_eE]*|.*[;\[].*|.*\d\s*,.*", re.DOTALL)
_FILE_NAME = re.compile(r".*(\.[A-Za-z]{2,4}|[/\\][A-Za-z_][\w.-]*)", re.DOTALL)


def named_kernel(source: object) -> str | None:
    name = source.strip().lower() if isinstance(source, str) else None
    return name if name in NAMED else None


def is_file(source: object) -> bool:
    """Whether a kernel or a bias is given as a file. Names and numbers come first."""
    if isinstance(source, str) and not named_kernel(source):
        if _FILE_NAME.fullmatch(source) or Address.of(source).is_tensor:
            return True
        # Not `isfile`: the shell's `<(...)` is a pipe.
        has_letter = re.search("[A-Za-z]", source)
        return bool(has_letter) and os.path.exists(source) and not os.path.isdir(source)
    return isinstance(source, os.PathLike)


def layer_parts(source: Any) -> tuple[str, str | None] | None:
    """For a layer named as `FILE:conv1`, the sources of its weights and of its bias, if any."""
    if not is_file(source) or (address := Address.of(source)).name is None:
        return None
    with context(f"kernel file {os.fspath(source)}", UsageError):
        parts = _parts_of_layer(*address)
    weights, bias = (f"{os.fspath(source)}.{part}" for part in ("weight", "bias"))
    return (weights, bias if "bias" in parts else None) if "weight" in parts else None


def load_kernel(source: Any, layout: str | None, size: Pair | None, sigma: float | None) -> Kernel:
    """With no `layout`, 4-D weights are "oihw", unless they look like those of Keras."""
    name = named_kernel(source)
    for key, value in ("size", size), ("sigma", sigma):
        if value is not None and not (name and key in NAMED[name].takes):
            takers = " and ".join(one for one, named in NAMED.items() if key in named.takes)
            raise UsageError(f"{key} applies only to {takers}; this kernel has its own weights")
    if name:
        return NAMED[name].build(size, sigma)
    if isinstance(source, str) and re.fullmatch(r"\d+x\d+", source):
        raise UsageError(f"{source} is no kernel; for a plan without weights, write size={source}")
    if isinstance(source, str) and not is_file(source) and not _TYPED.fullmatch(source):
        choose("kernel", source, NAMED)
    kernel = _load(source, "kernel", layout)
    if len(kernel.shape) not in (2, 4):
        raise UsageError(
            f"a kernel has 2 axes, or 4 for a layer's weights, but this has shape {kernel.shape}"
            + f"; save one filter as {(1, *kernel.shape)}" * (len(kernel.shape) == 3)
        )
    return kernel


def load_numbers(source: Any, what: str) -> tuple[tuple[float, ...], tuple[str, ...]]:
    """One number for all channels, or one for each. Also the notes on reading them."""
    if isinstance(source, int | float):
        row = exact_kernel((1, 1), [(source if isinstance(source, int) else float(source), 1)])
    else:
        row = _load(source, what)
    if max(row.shape) != len(row.weights):
        raise UsageError(f"a {what} is one row or column of numbers, but has shape {row.shape}")
    numbers = row.weights if row.divisor == 1 else (w / row.divisor for w in row.weights)
    return tuple(numbers), row.notes


def files_of(source: Any) -> tuple[str, ...]:
    """The file that these weights or numbers are read from, if any."""
    return (Address.of(source).path,) if is_file(source) else ()


def _load(source: Any, what: str, layout: str | None = "oihw") -> Kernel:
    if is_file(source) or isinstance(source, str):
        name = (
            f"{what} file {os.fspath(source)}" if is_file(source) else f"{what} {excerpt(source)}"
        )
        with context(name, UsageError):
            if not is_file(source):
                kernel = _from_text(source, typed=True)
            elif (address := Address.of(source)).is_tensor:
                kernel = _from_tensor(*address, layout)
            else:
                kernel = _from_file(address.path, layout)
        notes = tuple(f"{name}: {note}" for note in kernel.notes)
        return kernel._replace(notes=notes) if notes else kernel
    with context(what, UsageError):
        return _from_array(source, layout)


@kept_while_unchanged
def _parts_of_layer(path: str, name: str) -> tuple[str, ...]:
    with open_tensors(path) as tensors:
        if name in tensors.names:
            return ()
        parts = tuple(part for part in ("weight", "bias") if f"{name}.{part}" in tensors.names)
        shape = tensors.entry(f"{name}.weight").shape if "weight" in parts else None
    if shape is not None and len(shape) != 4:
        hint = f"; a batch norm goes in {option('norm')}" if len(shape) == 1 else ""
        raise UsageError(
            f"its weights have shape {shape}, but a conv layer's are (out, in, height, width){hint}"
        )
    return parts


@kept_while_unchanged
def _from_tensor(path: str, name: str | None, layout: str | None) -> Kernel:
    with open_tensors(path) as tensors:
        if not name:
            raise UsageError("name a tensor, as in FILE:conv1; `poolconv kernels FILE` lists them")
        array = tensors.read(name)
    return _from_array(array, layout)


@kept_while_unchanged
def _from_file(path: str, layout: str | None) -> Kernel:
    with open(path, "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    if data.startswith(b"\x93NUMPY"):
        from poolconv.image.npy import load_npy

        return _from_array(load_npy(io.BytesIO(data)), layout)
    return _from_text(grids.decode(data), typed=False)


def _from_text(text: str, *, typed: bool) -> Kernel:
    grid = grids.split_grid(text, typed=typed)
    ratios = [grids.parse_number(cell, row.place) for row in grid.rows for cell in row.cells]
    return exact_kernel((len(grid.rows), grid.width), ratios)._replace(notes=grid.notes)


def _from_array(source: Any, layout: str | None) -> Kernel:
    import numpy as np

    from poolconv.image.in_memory import plain_array

    array = np.atleast_2d(plain_array(source, "the"))
    if np.any(getattr(array, "mask", False)):
        raise UsageError("some of its numbers are masked; fill them first")
    array = np.asarray(array)
    if array.dtype.kind not in "biuf" or not array.size:
        raise UsageError("expected an array of real numbers that is not empty")
    if array.ndim == 4 and layout is None and _could_be_hwio(*array.shape):
        a, b, c, d = array.shape
        raise UsageError(
            f"shape {array.shape} is ambiguous: set kernel-layout to hwio (Keras) if the kernel "
            f"is {b}x{a}, to oihw (PyTorch) if it is {d}x{c}, or to ohwi (TFLite) if it is {c}x{b}"
        )
    if array.ndim == 4 and layout:
        array = array.transpose(list(map(layout.index, "oihw")))
    is_unusual = array.dtype.kind == "b" or array.itemsize > 8
    return array_kernel(array.astype(np.float64) if is_unusual else array)


def _could_be_hwio(height: int, width: int, inputs: int, outputs: int) -> bool:
    """Whether the first two axes make a likelier kernel than the last two."""
    if max(height, width) > _USUAL_SIDE:
        return False
    is_square = height == width > 1
    if inputs == outputs:
        return is_square and outputs > _USUAL_SIDE
    # Kernels tend to have odd sides, and layers an even number of filters.
    is_odd_square = is_square and height % 2 == 1
    least = _FEWEST_FILTERS if is_odd_square else _FEW_FILTERS
    return (outputs >= least and outputs % 2 == 0) or (is_odd_square and outputs > _FEW_FILTERS)
