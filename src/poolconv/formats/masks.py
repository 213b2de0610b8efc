"""Masks that are pictures of their own: 0 where a sample of another picture is missing."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from poolconv.image.arrays import Array
from poolconv.image.image import Frame, Image


class ImageWithMasks(Image):
    """Each mask serves an equal share of the frames. One that is None hides nothing."""

    def __init__(self, image: Image, masks: Sequence[Image | None]) -> None:
        self._image, self._masks, given = image, masks, list(filter(None, masks))
        by_channel = any(mask.header.shape.channels > 1 for mask in given)
        self.header = image.header._replace(masked=True, masks_channels=by_channel)
        self.seekable = image.seekable
        self.held_rows = max(one.held_rows for one in (image, *given))

    def frames(self, threads: int) -> Iterator[Frame]:
        share = self.header.frame_count // len(self._masks)
        masks = (mask for one in self._masks for mask in repeat(one, share))
        for frame, mask in zip(self._image.frames(threads), masks, strict=True):
            yield _MaskedFrame(frame, next(mask.frames(threads)) if mask else None)


class _MaskedFrame(Frame):
    def __init__(self, frame: Frame, mask: Frame | None) -> None:
        self._frame, self._mask = frame, mask

    def read(self, rows: range) -> Array:
        band = self._frame.read(rows)
        hidden = np.zeros(band.shape, bool)
        if self._mask:
            hidden[...] = self._mask.read(rows) == 0
        return np.ma.MaskedArray(band, hidden)

    def finish(self) -> None:
        self._frame.finish()
