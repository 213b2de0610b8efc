"""Moving pixels quickly. NumPy is slow whenever a few channels are its innermost loop."""

from collections.abc import Iterator

import numpy as np

from poolconv.image.arrays import Array, DType

MANY_CHANNELS = 8  # From here up, one pixel is a long enough innermost loop.


def _has_unbroken_rows(block: Array) -> bool:
    return bool(block[:1].flags.c_contiguous)


def copy_pixels(target: Array, source: Array) -> None:
    """`target[...] = source`, for a source whose pixels may be strided or reversed."""
    channels = source.shape[2]
    if not 1 < channels < MANY_CHANNELS or all(map(_has_unbroken_rows, (source, target))):
        target[...] = source
    elif word := _word_bytes(target, source):
        target.view(f"V{word}")[...] = source.view(f"V{word}")
    elif _is_mirrored_rgb(source) and target.dtype == source.dtype and _has_unbroken_rows(target):
        _mirror_rgb(*(block.reshape(len(block), -1) for block in (target, source[:, ::-1])))
    else:
        for channel in range(channels):
            target[:, :, channel] = source[:, :, channel]


def _word_bytes(target: Array, source: Array) -> int | None:
    """The size of a pixel, if it can be moved as one word."""
    channels, size = source.shape[2], source.itemsize
    is_packed = source.strides[2] == target.strides[2] == size
    fits = source.dtype == target.dtype and is_packed and channels * size in (1, 2, 4, 8, 16)
    return channels * size if fits else None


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
