"""From a snapshot's values to shades that can be looked at."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poolconv.explaining.snapshots import Snapshot
from poolconv.image.arrays import Array

Ramp = tuple[tuple[int, int, int], ...]

GREYS: Ramp = (0, 0, 0), (255, 255, 255)
# It grows lighter all the way, so that signs stay apart in grey print and for every reader.
_SIGNED: Ramp = (0, 16, 72), (24, 72, 170), (128, 128, 128), (245, 165, 50), (255, 248, 205)
# Pale enough to write numbers on, which then tell the sign.
_TINTS: Ramp = (255, 255, 255), (247, 182, 94)
_SIGNED_TINTS: Ramp = (122, 176, 232), *_TINTS

UNSHADED: Ramp = (238, 240, 244), (238, 240, 244)

_MOST_TINTED = 16  # Pixels a side.
_FEW_SAMPLES = 5000
_OUTLIERS = 0.002  # Of many samples, this share at either end would leave the rest flat.
_FAINT = 1 / 8  # Values that fill no more of a scale cannot be told apart on it.
_BACKDROP = 217


class ColourScale(NamedTuple):
    """The values at the two ends of a ramp. If it is signed, 0 is its middle."""

    low: float
    high: float
    ramp: Ramp = GREYS
    is_natural: bool = False  # Whether it shows a picture as any viewer would.

    @property
    def is_signed(self) -> bool:
        return self.low < 0

    def shades(self, values: Array) -> Array:
        """8-bit RGB for (rows, columns, 1 or 3) values. Three channels are each shaded alone."""
        with np.errstate(all="ignore"):  # Halved, so that the span of the largest floats is finite.
            share = (values.astype(float) / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
        levels: Array = np.rint(255 * np.nan_to_num(share).clip(0, 1)).astype(np.uint8)
        if values.shape[2] == 3 and self.ramp != UNSHADED:
            return levels
        stops = np.linspace(0, 255, len(self.ramp))
        table = [np.interp(range(256), stops, part) for part in zip(*self.ramp, strict=True)]
        shades: Array = np.rint(table).astype(np.uint8).T[levels[:, :, 0]]
        return shades


def scales(snapshots: Sequence[Snapshot], *, tints: bool = False) -> list[ColourScale]:
    """One for each snapshot of a chain. Neighbours with the same kind of values share theirs."""
    tints = tints and _are_small(snapshots)  # Beside greys, tints would look like a negative.
    groups = [[snapshots[0]]]
    for shown in snapshots[1:]:
        if _is_same_kind(groups[-1], shown):
            groups[-1].append(shown)
        else:
            groups.append([shown])
    return [scale for group in groups for scale in [common_scale(group, tints=tints)] * len(group)]


def common_scale(group: Sequence[Snapshot], *, tints: bool = False) -> ColourScale:
    """With `tints`, small grids are coloured so that their numbers can be written on them."""
    least, most = min(shown.least for shown in group), max(shown.most for shown in group)
    white, is_rgb = group[0].white, group[0].is_rgb
    if white and least >= 0 and most <= white and (is_rgb or most > white * _FAINT):
        return ColourScale(0, white, is_natural=True)
    if is_rgb and least >= 0 and _FAINT < most <= 1:
        return ColourScale(0, 1)
    lows, highs = zip(*map(_bulk, group), strict=True)
    low, high = min(lows), max(highs)
    peak = max(-low, high) or max(-least, most) or 1
    is_tinted = tints and not is_rgb and _are_small(group)
    if least < 0:
        return ColourScale(
            -peak, peak, _SIGNED_TINTS if is_tinted else GREYS if is_rgb else _SIGNED
        )
    # Heights above the sea, say, lie too far from 0 for a scale that starts there.
    return ColourScale(low if peak / 2 < low < peak else 0, peak, _TINTS if is_tinted else GREYS)


def tints_for(values: Array, *, signed: bool = True) -> ColourScale:
    """White at 0, and as deep at the greatest magnitude whatever its sign."""
    peak = np.abs(values[np.isfinite(values)]).max(initial=0).item() or 1
    return ColourScale(-peak, peak, _SIGNED_TINTS) if signed else ColourScale(0, peak, _TINTS)


def colour(rgb: Array) -> str:
    """As SVG, Pillow and Rich all spell it."""
    return f"#{rgb.tobytes().hex()}"


def coverage(shown: Snapshot) -> Array:
    """For each pixel, from 0 for transparent to 1."""
    if not shown.alpha:
        return np.ones(shown.samples.shape[:2])
    share: Array = np.nan_to_num(shown.samples[:, :, -1] / shown.alpha, nan=1).clip(0, 1)
    return share


def to_rgb(shown: Snapshot, scale: ColourScale) -> Array:
    """8-bit RGB of the picture over grey, or of the first of its maps."""
    samples = shown.samples[:, :, : 1 if shown.is_maps else shown.colours]
    cover = coverage(shown)[:, :, None]
    rgb: Array = np.rint(scale.shades(samples) * cover + _BACKDROP * (1 - cover)).astype(np.uint8)
    return rgb


def _are_small(snapshots: Sequence[Snapshot]) -> bool:
    return all(max(shown.shape[:2]) <= _MOST_TINTED for shown in snapshots)


def _is_same_kind(group: Sequence[Snapshot], shown: Snapshot) -> bool:
    assert group[-1].layer
    step = group[-1].layer.step
    if shown.least < 0 <= group[0].least:
        return False
    if shown.is_rgb and group[0].least < 0 <= shown.least:  # On grey, a ReLU would hardly show.
        return False
    if step.keeps_scale:
        return True
    # What is left are ReLU and its like, which change some values but not their unit.
    peak, before = (max(-one.least, one.most) for one in (shown, group[0]))
    return not (step.has_window or step.rescales) and peak >= before * _FAINT


def _bulk(shown: Snapshot) -> tuple[float, float]:
    """The least and greatest of the values to be shown, a few extremes aside."""
    colours = shown.samples[:, :, : shown.colours]
    finite = colours[np.isfinite(colours)]
    if not finite.size:
        return 0, 0
    outliers = int(_OUTLIERS * finite.size) if finite.size > _FEW_SAMPLES else 0
    ranks = [outliers, finite.size - 1 - outliers]
    low, high = np.partition(finite, ranks)[ranks].tolist()
    return low, high
