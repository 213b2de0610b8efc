"""Sorting a TIFF's pages into stacks and their masks. A description is believed only where the
pages bear it out, since programs that crop a file or take pages from it copy it unchanged."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import tifffile

from poolconv.formats.reader import unsupported
from poolconv.formats.tiff import imagej, shaped
from poolconv.formats.tiff.axes import Declaration
from poolconv.formats.tiff.tags import MEANING_TAGS, Page, Tag, Uncarried, stored_bytes

# Instruments' dialects, whose series tifffile finds.
_VENDORS = {"lsm", "fluoview", "stk", "sis", "scanimage", "nih", "mdgel", "avs", "eer"}
_VENDORS |= {"svs", "scn", "qpi", "ndpi", "bif", "philips"}  # Slide scanners.


class Series(NamedTuple):
    """The pages of one series. They are fewer than it declares if only the first has tags."""

    declaration: Declaration
    pages: Sequence[Page]
    is_stale: bool = False


def is_picture(page: Page) -> bool:
    return not (page.keyframe.is_reduced or page.keyframe.is_mask)


def vendor_groups(file: tifffile.TiffFile) -> list[Series]:
    is_described = file.is_shaped or file.is_ome or file.is_imagej
    if is_described or not any(getattr(file, f"is_{name}") for name in _VENDORS):
        return []
    groups = []
    for series in file.series:
        pages, key = list(series.pages), series.keyframe
        if any(page is None for page in pages):
            raise unsupported("TIFF whose pages lie in other files", "join them into one")
        declaration = shaped.declaration_of(series.shape, series.axes, key)
        if declaration.pages != len(pages) and not (declaration.pages and len(pages) == 1):
            declaration = Declaration(len(pages))
        groups.append(
            Series(declaration._replace(annotation=Uncarried(("instrument metadata",))), pages)
        )
    return [group for group in groups if is_picture(group.pages[0])] or groups


def find_groups(pages: Sequence[Page]) -> list[Series]:
    groups = _ome_groups(pages) if pages[0].is_ome else []
    taken = {page.index for group in groups for page in group.pages}
    pictures = [page for page in pages if is_picture(page)] or pages
    for run in _runs([page for page in pictures if page.index not in taken]):
        groups += _split(run)
    return groups


def _ome_groups(pages: Sequence[Page]) -> list[Series]:
    from poolconv.formats.tiff.ome import read_declarations

    groups = [Series(*claimed) for claimed in read_declarations(pages)]
    return groups if all(len(_runs(group.pages)) == 1 for group in groups) else []


def _runs(pages: Sequence[Page]) -> list[list[Page]]:
    runs: list[list[Page]] = []
    for page in pages:
        key = page.keyframe
        if runs and (key is runs[-1][-1].keyframe or _is_like(key, runs[-1][0].keyframe)):
            runs[-1].append(page)
        else:
            runs.append([page])
    return runs


def _is_like(page: Page, first: Page) -> bool:
    """Many writers give the tags of a whole stack only to its first page."""
    turns = {one.tags.valueof(Tag.ORIENTATION, 1) for one in (page, first)}
    own = (code for code in MEANING_TAGS if code in page.tags)
    means_the_same = all(stored_bytes(page, code) == stored_bytes(first, code) for code in own)
    return bool(page.hash == first.hash) and len(turns) == 1 and means_the_same


def _split(run: list[Page]) -> Iterator[Series]:
    """Each stack that is described, and the loose pages between."""
    loose = start = 0
    while start < len(run):
        declaration = _declaration(run[start].keyframe)
        if declaration and _is_borne_out(declaration, run, start):
            if loose < start:
                yield _loose(run[loose:start])
            yield Series(declaration, run[start : start + declaration.pages])
            loose = start = start + declaration.pages
        else:
            start += 1
    if loose < len(run):
        yield _loose(run[loose:])


def _is_borne_out(declaration: Declaration, run: list[Page], start: int) -> bool:
    end = start + declaration.pages
    if declaration.pages <= 1:
        return declaration.pages == 1 and (declaration.stands_alone or len(run) == 1)
    if end > len(run):
        return len(run) == 1 and _is_one_long_page(run[0].keyframe)
    return end == len(run) or _declaration(run[end].keyframe) is not None


def _is_one_long_page(page: Page) -> bool:
    """A huge stack has tags for its first page only, and all its samples after them."""
    if page.parent.pages.is_multipage or not page.is_final:
        return False
    tags = (tag.valueoffset for tag in page.tags if tag.code != Tag.DESCRIPTION)
    start, size = page.dataoffsets[0], page.parent.filehandle.size
    description = page.tags[Tag.DESCRIPTION].valueoffset  # One that grew is moved to the end.
    end = description if description > start else size
    return bool(max(tags) < start and start + page.nbytes + 1 < end)  # A byte may be padding.


def _loose(pages: list[Page]) -> Series:
    key = pages[0].keyframe
    declaration = _declaration(key)
    if declaration is None:
        return Series(Declaration(len(pages)), pages)
    annotation = declaration.annotation
    if isinstance(annotation, imagej.ImageJ):
        annotation = annotation.unstacked()
    return Series(Declaration(len(pages), None, annotation), pages, is_stale=declaration.pages != 1)


def _declaration(page: Page) -> Declaration | None:
    if not page.size:
        return None
    if page.imagej_description:
        return imagej.read_declaration(page)
    if page.shaped_description:
        return shaped.read_declaration(page)
    return Declaration() if page.is_ome else None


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
