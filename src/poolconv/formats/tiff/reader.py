"""Reading a TIFF's pages through tifffile, strictly."""

from collections.abc import Iterator, Mapping, Sequence

import tifffile

from poolconv.formats.masks import ImageWithMasks
from poolconv.formats.reader import Reader
from poolconv.formats.tiff import imagej, shaped
from poolconv.formats.tiff.axes import lies_in_pages, rearranged
from poolconv.formats.tiff.chain import open_pages, read_chain
from poolconv.formats.tiff.colour import with_colours
from poolconv.formats.tiff.pages import Pages, check_no_spare_samples, check_within
from poolconv.formats.tiff.stacks import Series, find_groups, is_picture, pair_masks, vendor_groups
from poolconv.formats.tiff.tags import GEO_TAGS, MAP_TAGS, Page, Tag, Uncarried
from poolconv.image.annotations import Annotation, Metadata
from poolconv.image.image import Image
from poolconv.image.layouts import is_slices


class TiffReader(Reader):
    def read_headers(self) -> Sequence[Image]:
        size = self.source.spool()
        file = tifffile.TiffFile(self.source.file(), name="input", size=size)
        chain, masks = read_chain(file, self.source), dict[int, Page]()
        if groups := vendor_groups(file):
            has_overviews = sum(len(group.pages) for group in groups) < len(chain)
        else:
            pages = open_pages(file, chain)
            check_within([page for page in pages if not is_picture(page)], self.source)
            groups, masks = find_groups(pages), pair_masks(pages)
            has_overviews = sum(len(group.pages) for group in groups) + len(masks) < len(pages)
        images: list[Image] = []
        first_frame = 0
        for group in groups:
            annotations = tuple(_annotations(group, has_overviews))
            images.append(self._image(group, masks, annotations, first_frame))
            first_frame += images[-1].header.frame_count
        if any(group.is_stale for group in groups):
            for group in groups:
                check_no_spare_samples(group.pages[0].keyframe, self.source)
        return images

    def _image(
        self,
        group: Series,
        masks: Mapping[int, Page],
        annotations: tuple[Annotation, ...],
        first_frame: int,
    ) -> Image:
        key, axes = group.pages[0].keyframe, group.declaration.axes
        may_be_slices = shaped.may_be_slices(key)
        if axes and may_be_slices and (layout := self.options.layout) and is_slices(layout):
            axes = shaped.as_slices(axes, layout, key)
        channels = axes.frame.channels if axes else key.samplesperpixel
        by_tags = axes is None or lies_in_pages(axes, key)
        # Where the axes overrule a page's samples, its colour tags speak of nothing.
        overruled = not by_tags or channels != key.samplesperpixel
        image: Image = Pages(
            self.source, group.pages, group.declaration.pages, planes_as_frames=overruled
        )
        header = image.header
        shape = axes.frame if axes else header.shape
        header = header._replace(
            stack=axes.stack if axes else None,
            may_be_slices=may_be_slices and not self.options.layout,
            metadata=Metadata(annotations, shape, header.upright, first_frame=first_frame),
            is_map=any(code in key.tags for code in MAP_TAGS)
            or (self.side_files.describe_a_map and not first_frame),
        )
        if group.is_stale:
            header = header.noting(
                "its description does not fit its pages, so its axes were ignored"
            )
        image.header = header
        if not (imagej.holds_counts(key) or (overruled and key.samplesperpixel > 1)):
            may_have_alpha = axes is None or "C" not in axes.order
            image = with_colours(image, group.pages, self.source, may_have_alpha)
        if any(page.index in masks for page in group.pages):
            found = (masks.get(page.index) for page in group.pages)
            own_masks = [None if one is None else Pages(self.source, [one], 1) for one in found]
            image = ImageWithMasks(image, own_masks)
        return image if by_tags or axes is None else rearranged(image, axes, self.source)


def _annotations(group: Series, has_overviews: bool) -> Iterator[Annotation]:
    key = group.pages[0].keyframe
    if any(code in key.tags for code in GEO_TAGS):
        from poolconv.formats.tiff.geo import Georeference

        yield Georeference.of(key)
    if Tag.GDAL_METADATA in key.tags:
        from poolconv.formats.tiff.gdal import read_metadata

        yield read_metadata(key)
    if group.declaration.annotation:
        yield group.declaration.annotation
    elif key.is_ome or (key.description and not key.shaped_description):
        yield Uncarried(("description",))
    yield Uncarried.of(key)
    if has_overviews:
        yield Uncarried(("overviews",))
