"""Mask pages, as GDAL writes them: one bit for each pixel of another page, set where it is real."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from poolconv.formats.reader import unsupported
from poolconv.formats.tiff.tags import Page
from poolconv.image.arrays import Array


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


def mask_bits(band: Array) -> bytes:
    """A band's rows of a mask page. A pixel is real if any of its channels is."""
    return np.packbits(~np.ma.getmaskarray(band).all(axis=2), axis=1).tobytes()
