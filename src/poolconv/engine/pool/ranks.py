"""Median and mode: the pools that need each window in order."""

import math
from collections.abc import Callable

import numpy as np

from poolconv.engine.blocks import compact, interleave, planes
from poolconv.engine.folds import fold_windows
from poolconv.engine.pool.pooling import Pooling
from poolconv.engine.pool.sorting import Ranked, pick_from_sorted
from poolconv.engine.values import Values
from poolconv.engine.windows import Operation, Patch
from poolconv.image.arrays import Array, DType, limits

Pick = Callable[[Ranked, Array | int], Array]


def median(pooling: Pooling, values: Values) -> Operation:
    always_odd = pooling.is_full and pooling.area % 2 == 1 and not values.alpha
    result = values if always_odd and values.is_whole else values.as_real(values.low, values.high)

    def middle(ranked: Ranked, counts: Array | int) -> Array:
        upper = _at_rank(ranked, counts // 2, len(ranked) // 2)
        if isinstance(counts, int) and counts % 2:
            return upper
        lower = _at_rank(ranked, (counts - 1) // 2, (len(ranked) - 1) // 2)
        halves = (np.multiply(side, 0.5, dtype=result.dtype) for side in (lower, upper))
        mean: Array = np.add(*halves)  # Halved first, so that the sum cannot overflow.
        return mean

    def plain(block: Array, patch: Patch, hidden: Array | None = None) -> Array:
        nan = None if values.is_finite else np.isnan(block)
        medians, undefined = _pick(block, patch, middle, result.dtype, pooling, nan, hidden)
        return medians if undefined is None else np.where(undefined, math.nan, medians)

    def by_coverage(block: Array, patch: Patch) -> Array:
        *colours, alpha = planes(block)
        coverage = plain(alpha, patch)
        medians = [np.where(coverage > 0, plain(c, patch, alpha <= 0), 0) for c in colours]
        return interleave([*medians, coverage], result.dtype)

    return Operation(by_coverage if values.alpha else plain, result, values.dtype.itemsize)


def mode(pooling: Pooling, values: Values) -> Operation:
    def compute(block: Array, patch: Patch) -> Array:
        block = compact(block)
        if values.alpha:  # All fully transparent pixels are one candidate.
            *colours, alpha = planes(block)
            block = interleave([*(np.where(alpha > 0, c, 0) for c in colours), alpha], block.dtype)
        nan = None if values.is_finite else np.isnan(block).max(axis=2, keepdims=True)
        keys, to_pixels = _pixel_keys(block)
        winners, undefined = _pick(keys, patch, _most_common, keys.dtype, pooling, nan)
        if undefined is None:
            return to_pixels(winners)
        return np.where(undefined, math.nan, to_pixels(np.where(undefined, 0, winners)))

    return Operation(compute, values, 2 * values.dtype.itemsize)


def _pick(
    block: Array,
    patch: Patch,
    pick: Pick,
    dtype: DType,
    pooling: Pooling,
    nan: Array | None,
    hidden: Array | None = None,
) -> tuple[Array, Array | None]:
    """Pick among each window's real, visible numbers. Also say where the answer is NaN."""
    last = limits(block.dtype)[1]  # What does not count sorts last.

    def count(mask: Array) -> Array:
        return fold_windows(patch.pad(mask, 0, np.dtype("i4")), patch, np.add)

    counts, undefined = patch.counts(), None
    if hidden is not None and hidden.any():
        block, counts = np.where(hidden, last, block), count(~hidden)
        nan = None if nan is None else nan & ~hidden
    if nan is not None and nan.any():
        nans = count(nan)
        block, counts = np.where(nan, last, block), counts - nans
        undefined = counts == 0 if pooling.omit_nan else nans > 0
    return pick_from_sorted(patch.windows(patch.pad(block, last)), counts, pick, dtype), undefined


def _at_rank(ranked: Ranked, ranks: Array | int, usual: int) -> Array:
    """Each window's sample of a given rank. Most windows want the `usual` one."""
    if isinstance(ranks, int):
        return ranked[ranks]
    chosen: Array = ranked[usual].copy()
    where = np.nonzero(ranks != usual)
    wanted = np.maximum(ranks[where], 0)
    where = where if ranks.shape == chosen.shape else where[:2]
    if isinstance(ranked, np.ndarray):
        chosen[where] = ranked[(wanted, *where)]
    else:
        chosen[where] = np.stack([plane[where] for plane in ranked])[wanted, np.arange(len(wanted))]
    return chosen


def _most_common(ranked: Ranked, counts: Array | int) -> Array:
    """The value of each window's first longest run."""
    if isinstance(ranked, np.ndarray):
        return _most_common_in_large(np.moveaxis(ranked, 0, -1), counts)
    best, longest = ranked[0], np.zeros(ranked[0].shape, np.uint8)
    repeats = longest.copy()
    last_ranks = None if isinstance(counts, int) else np.maximum(counts - 1, 0).astype(np.uint8)
    for rank in range(1, len(ranked)):
        same = ranked[rank] == ranked[rank - 1]
        if last_ranks is not None:
            same &= last_ranks >= rank
        repeats = (repeats + 1) * same.view(np.uint8)
        # Keys are unsigned and rise with rank, so a maximum does the work of a slower `where`.
        best = np.maximum(best, ranked[rank] * (repeats > longest))
        np.maximum(longest, repeats, out=longest)
    return best


def _most_common_in_large(samples: Array, counts: Array | int) -> Array:
    area, flat = samples.shape[-1], samples.ravel()
    begins = np.ones(flat.shape, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:])
    begins[::area] = True
    starts = np.flatnonzero(begins)
    window, rank = np.divmod(starts, area)
    room = np.broadcast_to(counts, samples.shape[:-1]).ravel()[window] - rank
    lengths = np.minimum(np.diff(starts, append=flat.size), room)
    scores = np.maximum.reduceat(lengths * area + (area - 1 - rank), np.flatnonzero(rank == 0))
    winners = np.arange(area - 1, flat.size, area) - scores % area
    chosen: Array = flat[winners].reshape(samples.shape[:-1])
    return chosen


def _pixel_keys(block: Array) -> tuple[Array, Callable[[Array], Array]]:
    """An unsigned number for each pixel that sorts as pixels do, and the way back."""
    channels, bits = block.shape[2], 8 * block.itemsize
    if block.dtype.kind == "u" and channels == 1:
        return block, lambda keys: keys
    if block.dtype.kind == "f" or channels * bits > 64:
        return _ranked_keys(block)

    unsigned = np.dtype(f"u{block.itemsize}")
    sign = unsigned.type(1 << (bits - 1) if block.dtype.kind == "i" else 0)
    first, *others = planes(block.view(unsigned) ^ sign)
    packed = first.astype(np.min_scalar_type((1 << channels * bits) - 1))
    for plane in others:
        packed <<= bits
        packed |= plane

    def unpack(keys: Array) -> Array:
        shifted = [keys >> (bits * place) for place in reversed(range(channels))]
        pixels: Array = interleave(shifted, unsigned) ^ sign
        return pixels.view(block.dtype)

    return packed, unpack


def _ranked_keys(block: Array) -> tuple[Array, Callable[[Array], Array]]:
    """For pixels too large to pack: their ranks, refined one channel at a time."""
    pixels = block.reshape(-1, block.shape[2])
    ranks = np.zeros(len(pixels), np.int64)
    for channel in pixels.T:
        levels, indices = np.unique(channel, return_inverse=True)
        ranks = (
            np.unique(ranks * len(levels) + indices, return_inverse=True)[1]
            if ranks.any()
            else indices
        )
    examples = np.empty(ranks.max() + 1, np.intp)
    examples[ranks] = np.arange(len(pixels))
    return ranks.astype(np.uint32).reshape(*block.shape[:2], 1), lambda keys: pixels[
        examples[keys[:, :, 0]]
    ]


METHODS = {"median": median, "mode": mode}
