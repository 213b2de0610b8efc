"""PNG's row filters: each byte less a prediction from its neighbours, which deflates far better."""

from collections.abc import Sequence

import numpy as np

from poolconv.image.arrays import UINT8, Array

NONE, SUB, UP, AVERAGE, PAETH = range(5)


def byte_rows(band: Array) -> Array:
    """Its rows as filters see them: bytes, with each sample's most significant first."""
    stored = np.ascontiguousarray(band, band.dtype.newbyteorder(">"))
    return stored.reshape(len(band), -1).view(UINT8)


def filtered(rows: Array, step: int, kinds: Sequence[int], sampling: int = 1) -> Array:
    """Rows of bytes, each after its filter's code; of several `kinds`, each row takes its best.

    `step` is the bytes in a pixel. The first row looks at none above, so bands are independent.
    Filters are judged on one byte in `sampling`.
    """
    out = np.empty((len(rows), rows.shape[1] + 1), UINT8)
    out[:, 0], body = kinds[0], out[:, 1:]
    if kinds[0] == NONE:
        body[...] = rows
        return out
    out[0, 0], body[0, :step] = SUB, rows[0, :step]
    np.subtract(rows[0, step:], rows[0, :-step], out=body[0, step:])
    _subtract_prediction(rows, step, kinds[0], body[1:])
    if len(kinds) > 1:
        least, trial = _roughness(body[1:], sampling), np.empty_like(body[1:])
        for kind in kinds[1:]:
            _subtract_prediction(rows, step, kind, trial)
            roughness = _roughness(trial, sampling)
            better = np.flatnonzero(roughness < least)
            out[better + 1, 0], body[better + 1] = kind, trial[better]
            least = np.minimum(least, roughness)
    return out


def filtered_as_first(column: Array, codes: Array) -> Array:
    """All of a column but its top, filtered as if there were nothing to its left."""
    above = column[:-1]
    residues: Array = column[1:] - np.where(codes == AVERAGE, above >> 1, above * (codes > SUB))
    return residues


def _roughness(residues: Array, sampling: int) -> Array:
    sums: Array = (
        np.abs(residues[:, ::sampling].view(np.int8).copy())
        .view(UINT8)
        .sum(axis=1, dtype=np.uint32)
    )
    return sums


def _subtract_prediction(rows: Array, step: int, kind: int, out: Array) -> None:
    """For every row but the first."""
    here, above = rows[1:], rows[:-1]
    if kind == UP:
        np.subtract(here, above, out=out)
        return
    left, up, corner = here[:, :-step], above[:, step:], above[:, :-step]
    if kind == SUB:
        first, rest = 0 * above[:, :step], left
    elif kind == AVERAGE:
        first, rest = above[:, :step] // 2, (left & up) + (left ^ up) // 2
    else:
        first, rest = above[:, :step], _paeth(left, up, corner)
    np.subtract(here[:, :step], first, out=out[:, :step])
    np.subtract(here[:, step:], rest, out=out[:, step:])


def _paeth(left: Array, up: Array, corner: Array) -> Array:
    """Whichever neighbour is nearest to left + up - corner, worked out within eight bits.

    The corner wins only in the middle third between the other two; nearer to one, the other wins.
    """
    low, high = np.minimum(left, up), np.maximum(left, up)
    inside = np.minimum(np.maximum(corner, low), high)
    from_low, from_high = inside - low, high - inside
    high_wins = (from_low <= from_high // 2).view(UINT8)
    low_wins = (from_high <= from_low // 2).view(UINT8)
    inside += from_high * high_wins
    inside -= from_low * low_wins
    return inside
