"""Mode pooling. Whole pixels vote, and of those with the most votes the first wins: by slice,
then by row, then by column."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import TypeAlias

import numpy as np

from poolconv.engine.blocks import chunks, compact, interleave, planes, spread
from poolconv.engine.folds import fold_windows
from poolconv.engine.operation import Operation
from poolconv.engine.pool import Pooling
from poolconv.engine.validity import Validity
from poolconv.engine.values import Values
from poolconv.engine.windows import Patch
from poolconv.image.arrays import UINT8, Array

_PAIRWISE_AREA = 25  # Up to this window, comparing every two taps beats sorting.
_ENORMOUS_AREA = 1 << 16  # From here on, windows are counted one at a time.
_CHUNK_SAMPLES = 1 << 18
_LEAST_SCREENED_AREA = 8
_OPEN_SHARE = 0.25  # Of a tile's windows, the most that are picked out to vote.

_Vote: TypeAlias = Callable[[Array, Array | None], Array]


def mode(pooling: Pooling, values: Values) -> Operation:
    channels, place_bits = values.channels, (pooling.area - 1).bit_length()
    is_sorted = _PAIRWISE_AREA < pooling.area < _ENORMOUS_AREA
    vote: _Vote = (
        _by_sorting if is_sorted else _by_pairs if pooling.area <= _PAIRWISE_AREA else _one_by_one
    )

    is_screened = _LEAST_SCREENED_AREA <= pooling.area < _ENORMOUS_AREA
    vote = partial(_unless_first_wins, vote) if is_screened else vote

    def compute(block: Array, patch: Patch) -> Array:
        def anywhere(mask: Array) -> Array:
            return fold_windows(patch.pad(mask), patch, np.maximum)

        def in_order(block: Array) -> Array:
            windows = patch.windows(patch.pad(block))[..., 0]
            by_slice = windows.reshape(*patch.size, pooling.rows.size, -1, pooling.columns.size)
            return by_slice.swapaxes(2, 3)

        # All that is transparent is one candidate. So is each pattern of missing channels.
        validity = Validity.of(block, values, omit_nan=False)
        samples, present = validity.filled(0), validity.present
        votes = None if present is None else present.max(axis=2, keepdims=True)
        nan = None if values.is_finite else np.isnan(samples).max(axis=2, keepdims=True)
        voters = votes if nan is None else ~nan if votes is None else votes & ~nan
        is_patchy = present is not None and channels > 1
        if present is not None and is_patchy:
            samples = np.concatenate([samples, present], axis=2, dtype=samples.dtype)
        keys, to_pixels = _pixel_keys(samples, 63 - place_bits if is_sorted else 64)
        if voters is None and patch.touches_padding:
            voters = np.ones(keys.shape, bool)
        eligible = None if voters is None else in_order(voters)
        winners = to_pixels(vote(in_order(keys), eligible)[:, :, None])

        pooled = winners[:, :, :channels]
        missing = None if votes is None else spread(~anywhere(votes), channels)
        if missing is not None and is_patchy:
            missing |= winners[:, :, channels:] == 0
        if nan is not None and voters is not None and nan.any():
            undefined = ~anywhere(voters) if pooling.omit_nan else anywhere(nan)
            pooled = np.where(undefined, math.nan, pooled)
            if missing is not None and votes is not None:
                missing = np.where(undefined, ~anywhere(votes), missing)
        return pooled if missing is None else np.ma.MaskedArray(pooled, missing)

    return Operation(
        compute, values, (1 if is_screened else 2) * values.dtype.itemsize, takes_masks=True
    )


def _unless_first_wins(vote: _Vote, windows: Array, eligible: Array | None) -> Array:
    """A first pixel that has half the votes wins. In a label mask nearly every one does, and only
    the other windows need a full `vote`."""
    area, first = math.prod(windows.shape[2:]), windows[:, :, 0, 0, 0].copy()
    firsts = spread(first[:, :, None], windows.shape[4])  # So that whole rows are compared at once.
    by_column = np.zeros(firsts.shape, np.min_scalar_type(area))
    for row in np.ndindex(windows.shape[2:4]):
        same = windows[:, :, *row] == firsts
        by_column += (same if eligible is None else same & eligible[:, :, *row]).view(UINT8)
    is_open = reduce(np.add, np.moveaxis(by_column, 2, 0)) < (area + 1) // 2
    if eligible is not None:
        is_open |= ~eligible[:, :, 0, 0, 0]
    if (found := np.flatnonzero(is_open)).size > _OPEN_SHARE * first.size:
        return vote(windows, eligible)
    if found.size:
        where = np.divmod(found[None], first.shape[1])
        first[where] = vote(windows[where], None if eligible is None else eligible[where])
    return first


def _by_pairs(windows: Array, eligible: Array | None) -> Array:
    """Windows have the axes (rows, columns, slices, window rows, window columns)."""
    places = list(np.ndindex(windows.shape[2:]))
    taps = [compact(windows[:, :, *place, None])[:, :, 0] for place in places]
    voting = None if eligible is None else [eligible[:, :, *place].copy() for place in places]
    best = taps[-1].copy()
    most = np.ones(best.shape, UINT8) if voting is None else voting[-1].view(UINT8)
    for first in reversed(range(len(taps) - 1)):  # A value's first tap gets all its votes.
        votes = np.ones(best.shape, UINT8)
        for later in range(first + 1, len(taps)):
            same = taps[first] == taps[later]
            votes += (same if voting is None else same & voting[later]).view(UINT8)
        if voting is not None:
            votes *= voting[first].view(UINT8)
        best ^= (best ^ taps[first]) * (votes >= most).view(UINT8)  # Far quicker than `where`.
        most = np.maximum(most, votes)
    return best


def _by_sorting(windows: Array, eligible: Array | None) -> Array:
    """Each key is sorted with its place in the window, so a run begins with its first place."""
    area = math.prod(windows.shape[2:])
    bits = (area - 1).bit_length()
    dtype = np.dtype("u4" if int(windows.max()).bit_length() + bits < 32 else "u8")
    absent, result = np.iinfo(dtype).max, np.empty(windows.shape[:2], windows.dtype)
    for part in chunks(windows.shape[0], windows.shape[1], _CHUNK_SAMPLES // area):
        ballots = windows[part].astype(dtype, order="C").reshape(-1, area)
        ballots <<= bits
        ballots |= np.arange(area, dtype=dtype)
        if eligible is not None:
            ballots[~eligible[part].reshape(-1, area)] = absent
        ballots.sort()
        flat = ballots.ravel()
        begins = np.ones(flat.shape, bool)
        np.greater_equal(flat[1:] ^ flat[:-1], 1 << bits, out=begins[1:])
        begins[::area] = True
        starts = np.flatnonzero(begins)
        lengths = np.diff(starts, append=flat.size) * (flat[starts] != absent)
        scores = lengths << bits | (~flat[starts] & (1 << bits) - 1).astype(np.intp)
        best = np.maximum.reduceat(scores, np.flatnonzero(starts % area == 0))
        places = np.minimum(~best & (1 << bits) - 1, area - 1).reshape(result[part].shape)
        within = np.unravel_index(places, windows.shape[2:])
        result[part] = windows[part][(*np.indices(places.shape, sparse=True), *within)]
    return result


def _one_by_one(windows: Array, eligible: Array | None) -> Array:
    result = np.zeros(windows.shape[:2], windows.dtype)
    for place in np.ndindex(result.shape):
        keys = windows[place].ravel() if eligible is None else windows[place][eligible[place]]
        if keys.size:
            ordered = np.sort(keys, kind="stable" if keys.itemsize < 4 else None)  # By radix.
            starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
            votes = np.diff(starts, append=keys.size)
            leaders = ordered[starts[votes == votes.max()]]
            result[place] = (
                leaders[0] if len(leaders) == 1 else keys[np.isin(keys, leaders).argmax()]
            )
    return result


def _pixel_keys(block: Array, most_bits: int) -> tuple[Array, Callable[[Array], Array]]:
    """An unsigned number for each pixel, equal only for equal pixels, and the way back."""
    channels, bits, unsigned = block.shape[2], 8 * block.itemsize, np.dtype(f"u{block.itemsize}")
    samples = compact(block + 0 if block.dtype.kind == "f" else block).view(unsigned)  # -0 is 0.
    if channels * bits > most_bits:
        keys, to_samples = _ranked_keys(samples)
        return keys, lambda some: to_samples(some).view(block.dtype)
    if channels == 1:
        return samples, lambda some: some.view(block.dtype)
    first, *others = planes(samples)
    packed = first.astype(np.min_scalar_type((1 << channels * bits) - 1))
    for plane in others:
        packed <<= bits
        packed |= plane

    def unpack(keys: Array) -> Array:
        shifted = [keys >> (bits * place) for place in reversed(range(channels))]
        return interleave(shifted, unsigned).view(block.dtype)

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
    keys = ranks.astype(np.uint32).reshape(*block.shape[:2], 1)
    return keys, lambda some: pixels[examples[some[:, :, 0]]]
