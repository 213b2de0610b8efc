"""Mask pages, as GDAL writes them: one bit for each pixel of another page, set where it is real."""

from collections.abc import Iterator, Sequence
from itertools import groupby, repeat

import numpy as np

from poolconv.formats.reader import unsupported
from poolconv.formats.source import Source
from poolconv.formats.tiff.pages import Pages
from poolconv.formats.tiff.tags import Page
from poolconv.image.arrays import Array
from poolconv.image.frames import Frame, Series


def pair_masks(pages: Sequence[Page]) -> dict[int, Page]:
    """Masks by their pages' numbers. Several in a row belong to as many pages before them."""
    masks: dict[int, Page] = {}
    before: list[Page] = []
    full_size = (page for page in pages if not page.keyframe.is_reduced)
    for are_masks, group in groupby(full_size, lambda page: page.keyframe.is_mask):
        run = list(group)
        if not are_masks:
            before = run
            continue
        owners = before[-len(run) :]
        if len(owners) < len(run) or not all(map(_covers, run, owners)):
            raise unsupported("TIFF with a mask that fits no page", "save it without the mask")
        masks |= {page.index: mask for page, mask in zip(owners, run, strict=True)}
    return masks


def _covers(mask: Page, page: Page) -> bool:
    mask, page = mask.keyframe, page.keyframe
    same_size = mask.shaped[1:4] == page.shaped[1:4]
    return bool(same_size and mask.samplesperpixel == 1 == page.imagedepth)


class MaskedPages(Series):
    """A series with a mask for each of its pages, or None where one hides nothing."""

    def __init__(self, series: Series, masks: Sequence[Page | None], source: Source) -> None:
        self._series, self.header = series, series.header._replace(masked=True)
        self._masks = [None if mask is None else Pages(source, [mask], 1) for mask in masks]
        self.held_rows = max(one.held_rows for one in (series, *filter(None, self._masks)))

    def frames(self, threads: int) -> Iterator[Frame]:
        frames_in_page = self.header.frame_count // len(self._masks)
        masks = (mask for one in self._masks for mask in repeat(one, frames_in_page))
        for frame, mask in zip(self._series.frames(threads), masks, strict=True):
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


def mask_bits(band: Array) -> bytes:
    """A band's rows of a mask page. A pixel is real if any of its channels is."""
    return np.packbits(~np.ma.getmaskarray(band).all(axis=2), axis=1).tobytes()
