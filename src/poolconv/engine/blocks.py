"""Moving pixels quickly. NumPy is slow whenever a few channels are its innermost loop."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided

from poolconv.image.arrays import Array, DType

MANY_CHANNELS = 8  # From here up, one pixel is a long enough innermost loop.
_FEW_SAMPLES = 1 << 15  # Too few to repay making views.


def _has_unbroken_rows(block: Array) -> bool:
    return bool(block[:1].flags.c_contiguous)


def copy_pixels(target: Array, source: Array) -> None:
    """`target[...] = source`, for a source whose pixels may be strided or reversed."""
    channels, across, word = source.shape[2], source.strides[1], _word_bytes(target, source)
    if word and word < across and across in (2, 4, 8) and source.size > _FEW_SAMPLES:
        _narrow(target, source)
    elif not 1 < channels < MANY_CHANNELS or all(map(_has_unbroken_rows, (source, target))):
        target[...] = source
    elif word:
        target.view(f"V{word}")[...] = source.view(f"V{word}")
    elif _is_mirrored_rgb(source) and target.dtype == source.dtype and _has_unbroken_rows(target):
        _mirror_rgb(*(block.reshape(len(block), -1) for block in (target, source[:, ::-1])))
    else:
        for channel in range(channels):
            target[:, :, channel] = source[:, :, channel]


def _word_bytes(target: Array, source: Array) -> int | None:
    """The size of a pixel, if it can be moved as one word."""
    channels, size = source.shape[2], source.itemsize
    is_packed = channels == 1 or source.strides[2] == target.strides[2] == size
    fits = source.dtype == target.dtype and is_packed and channels * size in (1, 2, 4, 8, 16)
    return channels * size if fits else None


def _narrow(target: Array, source: Array) -> None:
    """A pixel and the gap after it make one word. Casting that to a shorter one is vectorised,
    where stepping is not. The last gap may lie beyond the array."""
    (height, width, _), (down, across, _), size = source.shape, source.strides, source.itemsize
    words = as_strided(source, (height, width - 1, across // size), (down, across, size))
    target[:, :-1].view(f"<u{source[0, 0].nbytes}")[...] = words.view(f"<u{across}")
    target[:, -1] = source[:, -1]


def _is_mirrored_rgb(block: Array) -> bool:
    return block.shape[2] == 3 and block.strides[1:] == (-3, 1)


def _mirror_rgb(target: Array, rows: Array) -> None:
    """Reverse the bytes of each row, eight at a time, then swap red and blue back."""
    rest = rows.shape[1] % 8
    words = rows[:, rest:].view(">u8")[:, ::-1]
    target[:, : 8 * words.shape[1]].view("<u8")[...] = words
    target[:, 8 * words.shape[1] :] = rows[:, :rest][:, ::-1]
    changes = target[:, :-2] ^ target[:, 2:]
    changes &= np.frombuffer(b"\xff\0\0" * (rows.shape[1] // 3), rows.dtype)[:-2]
    target[:, :-2] ^= changes
    target[:, 2:] ^= changes


def compact(block: Array, dtype: DType | None = None) -> Array:
    """The block with each row in one run of memory: itself, if it already is."""
    dtype = block.dtype.newbyteorder("=") if dtype is None else dtype
    if _has_unbroken_rows(block):
        return block.astype(dtype, copy=False)
    copy = np.empty(block.shape, dtype)
    copy_pixels(copy, block)
    return copy


def gather(view: Array) -> Array:
    """`view.copy()`, in a third of the time where its last axis is a short run of memory."""
    if view.strides[-1] != view.itemsize:
        return view.copy()
    return view.view(f"V{view.shape[-1] * view.itemsize}").copy().view(view.dtype)


def planes(block: Array, dtype: DType | None = None) -> list[Array]:
    """Each channel as a block of its own."""
    return [compact(block[:, :, c : c + 1], dtype) for c in range(block.shape[2])]


def interleave(channels: list[Array], dtype: DType) -> Array:
    block = np.empty((*channels[0].shape[:2], len(channels)), dtype)
    for index, plane in enumerate(channels):
        block[:, :, index] = plane[:, :, 0]
    return block


def spread(block: Array, channels: int) -> Array:
    """One channel as that many, for broadcasting over few channels is slow."""
    if block.shape[2] == channels:
        return block
    return interleave([block] * channels, block.dtype)


def chunks(height: int, width: int, cells: int) -> Iterator[tuple[slice, slice]]:
    """Cover a block with pieces of at most about `cells` pixels."""
    columns = max(min(width, cells), 1)
    rows = max(cells // columns, 1)
    for top in range(0, height, rows):
        for left in range(0, width, columns):
            yield slice(top, top + rows), slice(left, left + columns)
