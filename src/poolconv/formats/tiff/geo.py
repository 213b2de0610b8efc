"""GeoTIFF: where a map's pixels lie on the ground."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from tifffile import DATATYPE

from poolconv.formats.tiff.tags import ExtraTag, Page, Tag, TiffAnnotation, stored_bytes, text_tag
from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.image.legend import Change, Line, Placement

_RASTER_TYPE_KEY, _PIXEL_IS_POINT = 1025, 2


@dataclass(frozen=True, eq=False)
class Georeference(TiffAnnotation):
    matrix: Array | None  # 4x4, from (column, row, value, 1) to the ground.
    points: Array  # Or else control points: rows of column, row, value, and x, y, z on the ground.
    keys: Array  # These three give the coordinate system.
    doubles: Array
    text: bytes | None

    @classmethod
    def of(cls, page: Page) -> "Georeference":
        scale, matrix = _numbers(page, Tag.PIXEL_SCALE), _numbers(page, Tag.TRANSFORMATION)
        points = _numbers(page, Tag.TIE_POINTS)
        points = points[: len(points) // 6 * 6].reshape(-1, 6)
        if len(scale) >= 2 and scale[:2].all() and len(points):
            # Like GDAL, take north for up whatever the sign.
            matrix = np.diag([scale[0], -abs(scale[1]), scale[2] if len(scale) > 2 else 0, 1])
            matrix[:3, 3] = points[0, 3:] - matrix[:3, :3] @ points[0, :3]
        return cls(
            matrix.reshape(4, 4) if matrix.size == 16 else None,
            points,
            _numbers(page, Tag.GEO_KEYS).astype(int),
            _numbers(page, Tag.GEO_DOUBLES),
            stored_bytes(page, Tag.GEO_TEXT),
        )

    def contents(self) -> list[str]:
        return ["georeferencing"]

    def after(self, change: Change) -> Self:
        placement = change.placement
        if self._counts_from_centres:
            placement = _shifted(-0.5).then(placement).then(_shifted(0.5))
        if self.matrix is None:
            points = self.points.copy()
            for point in points:
                point[:2] = placement.to_output(*point[:2])
            return replace(self, points=points)
        moved = np.diag([placement.x.step, placement.y.step, 1.0, 1.0])
        moved[:2, 3] = placement.to_input(0, 0)
        matrix = self.matrix @ (moved[:, [1, 0, 2, 3]] if placement.transposed else moved)
        if not change.keeps_scale:  # The third row makes heights of values.
            matrix[2] = 0
        return replace(self, matrix=matrix)

    def extra_tags(self, header: Header) -> list[ExtraTag]:
        doubles = {**self._transform(), Tag.GEO_DOUBLES: self.doubles}
        lists = [(code, DATATYPE.DOUBLE, values) for code, values in doubles.items()]
        lists.append((Tag.GEO_KEYS, DATATYPE.SHORT, self.keys))
        tags: list[ExtraTag] = [
            (code, kind, values.size, values.ravel().tolist(), False)
            for code, kind, values in lists
            if values.size
        ]
        return [*tags, text_tag(Tag.GEO_TEXT, self.text)] if self.text else tags

    def _transform(self) -> dict[Tag, Array]:
        """A scale and a corner where they are enough, since some programs read nothing else."""
        if self.matrix is None:
            return {Tag.TIE_POINTS: self.points}
        scale = self.matrix.diagonal()[:3] * (1, -1, 1)
        if min(scale[:2]) <= 0 or np.count_nonzero(self.matrix[:3, :3]) > np.count_nonzero(scale):
            return {Tag.TRANSFORMATION: self.matrix}
        return {Tag.PIXEL_SCALE: scale, Tag.TIE_POINTS: np.append((0, 0, 0), self.matrix[:3, 3])}

    @property
    def _counts_from_centres(self) -> bool:
        """Each key is its number, the tag that holds it (0 for none), a count and a value."""
        keys = self.keys[: len(self.keys) // 4 * 4].reshape(-1, 4).tolist()
        return [_RASTER_TYPE_KEY, 0, 1, _PIXEL_IS_POINT] in keys


def _shifted(distance: float) -> Placement:
    return Placement(Line(1, distance), Line(1, distance))


def _numbers(page: Page, code: int) -> Array:
    return np.array(page.tags.valueof(code, ()), float).ravel()
