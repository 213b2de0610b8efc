"""Sorting a TIFF's pages into series. Descriptions are believed only where the pages bear them
out, since programs that crop a file or take pages from it copy the description unchanged."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import tifffile

from poolconv.formats.reader import unsupported
from poolconv.formats.tiff import imagej, shaped
from poolconv.formats.tiff.claims import Claim
from poolconv.formats.tiff.tags import MEANING_TAGS, Page, Tag, Uncarried, stored_bytes

# Instruments' dialects, whose series tifffile finds.
_VENDORS = {"lsm", "fluoview", "stk", "sis", "scanimage", "nih", "mdgel", "avs", "eer"}
_VENDORS |= {"svs", "scn", "qpi", "ndpi", "bif", "philips"}  # Slide scanners.


class Group(NamedTuple):
    """The pages of one series. They are fewer than it claims if only the first has tags."""

    claim: Claim
    pages: Sequence[Page]
    is_stale: bool = False


def is_picture(page: Page) -> bool:
    return not (page.keyframe.is_reduced or page.keyframe.is_mask)


def vendor_groups(file: tifffile.TiffFile) -> list[Group]:
    is_described = file.is_shaped or file.is_ome or file.is_imagej
    if is_described or not any(getattr(file, f"is_{name}") for name in _VENDORS):
        return []
    groups = []
    for series in file.series:
        pages, key = list(series.pages), series.keyframe
        if any(page is None for page in pages):
            raise unsupported("TIFF whose pages lie in other files", "join them into one")
        claim = shaped.claim_of(series.shape, series.axes, key)
        if claim.pages != len(pages) and not (claim.pages and len(pages) == 1):
            claim = Claim(len(pages))
        groups.append(Group(claim._replace(annotation=Uncarried(("instrument metadata",))), pages))
    return [group for group in groups if is_picture(group.pages[0])] or groups


def find_groups(pages: Sequence[Page]) -> list[Group]:
    groups = _ome_groups(pages) if pages[0].is_ome else []
    taken = {page.index for group in groups for page in group.pages}
    pictures = [page for page in pages if is_picture(page)] or pages
    for run in _runs([page for page in pictures if page.index not in taken]):
        groups += _split(run)
    return groups


def _ome_groups(pages: Sequence[Page]) -> list[Group]:
    from poolconv.formats.tiff.ome_pages import read_claims

    groups = [Group(*claimed) for claimed in read_claims(pages)]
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


def _split(run: list[Page]) -> Iterator[Group]:
    """Each stack that is described, and the loose pages between."""
    loose = start = 0
    while start < len(run):
        claim = _claim(run[start].keyframe)
        if claim and _is_borne_out(claim, run, start):
            if loose < start:
                yield _loose(run[loose:start])
            yield Group(claim, run[start : start + claim.pages])
            loose = start = start + claim.pages
        else:
            start += 1
    if loose < len(run):
        yield _loose(run[loose:])


def _is_borne_out(claim: Claim, run: list[Page], start: int) -> bool:
    end = start + claim.pages
    if claim.pages <= 1:
        return claim.pages == 1 and (claim.stands_alone or len(run) == 1)
    if end > len(run):
        return len(run) == 1 and _runs_on(run[0].keyframe)
    return end == len(run) or _claim(run[end].keyframe) is not None


def _runs_on(page: Page) -> bool:
    """A huge stack has tags for its first page only, and all its samples after them."""
    if page.parent.pages.is_multipage or not page.is_final:
        return False
    tags = (tag.valueoffset for tag in page.tags if tag.code != Tag.DESCRIPTION)
    start, size = page.dataoffsets[0], page.parent.filehandle.size
    description = page.tags[Tag.DESCRIPTION].valueoffset  # One that grew is moved to the end.
    end = description if description > start else size
    return bool(max(tags) < start and start + page.nbytes + 1 < end)  # A byte may be padding.


def _loose(pages: list[Page]) -> Group:
    key = pages[0].keyframe
    claim = _claim(key)
    if claim is None:
        return Group(Claim(len(pages)), pages)
    annotation = claim.annotation
    if isinstance(annotation, imagej.ImageJ):
        annotation = annotation.unstacked()
    return Group(Claim(len(pages), None, annotation), pages, is_stale=claim.pages != 1)


def _claim(page: Page) -> Claim | None:
    if not page.size:
        return None
    if page.imagej_description:
        return imagej.read_claim(page)
    if page.shaped_description:
        return shaped.read_claim(page)
    return Claim() if page.is_ome else None
