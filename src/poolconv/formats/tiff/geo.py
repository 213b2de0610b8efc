"""GeoTIFF: where a map's pixels lie on the ground."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from tifffile import DATATYPE

from poolconv.formats.tiff.tags import ExtraTag, Page, Tag, TiffAnnotation, stored_bytes, text_tag
from poolconv.image.annotations import Change
from poolconv.image.arrays import Array
from poolconv.image.header import Header
from poolconv.placement import AxisMap, Placement

# GeoTIFF's keys, and values of theirs.
_MODEL, _RASTER_TYPE, _GEOGRAPHIC = 1024, 1025, 2048
_PROJECTED, _CITATION, _VERTICAL = 3072, 3073, 4096
_PIXEL_IS_AREA, _PIXEL_IS_POINT, _USER_DEFINED = 1, 2, 32767
_WKT = re.compile(r"[A-Z_]+\[.*\]", re.DOTALL)
_WKT_WITH_CODE = re.compile(
    r'(PROJ|GEOG)CR?S\[.*,\s*(?:AUTHORITY|ID)\["EPSG",\s*"?(\d{4,5})"?\]\]', re.DOTALL
)


def _nothing() -> Array:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Georeference(TiffAnnotation):
    needs = "place"

    matrix: Array | None = None  # 4x4, from (column, row, value, 1) to the ground.
    # Or else control points: rows of column, row, value, and x, y, z on the ground.
    points: Array = field(default_factory=_nothing)
    # The coordinate system as GeoTIFF gives it, and as a side file did.
    keys: Array = field(default_factory=_nothing)
    doubles: Array = field(default_factory=_nothing)
    text: bytes | None = None
    wkt: str | None = None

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

    def with_transform(self, transform: Sequence[float]) -> Self:
        """Placed by GDAL's six numbers: x and its steps across and down, then the same for y."""
        matrix = np.diag([0.0, 0, 0, 1])
        matrix[:2, [3, 0, 1]] = np.reshape(transform, (2, 3))
        matrix[:2, 3] += matrix[:2, :2].sum(axis=1) * self._first_position
        return replace(self, matrix=matrix, points=_nothing())

    def with_points(self, points: Sequence[Sequence[float]]) -> Self:
        """Placed by control points, whose columns and rows count from the top left corner."""
        shift = (self._first_position, self._first_position, 0, 0, 0, 0)
        return replace(self, matrix=None, points=np.subtract(points, shift))

    def with_wkt(self, wkt: str) -> Self:
        """In the coordinate system of a side file. One that has no EPSG code goes into a citation,
        as GDAL and ArcGIS put it there."""
        wkt, text, keys = wkt.strip(), None, []
        pixel_is = _PIXEL_IS_POINT if self._first_position else _PIXEL_IS_AREA
        raster_type = _RASTER_TYPE, 0, 1, pixel_is
        if (found := _WKT_WITH_CODE.fullmatch(wkt)) and int(found[2]) < _USER_DEFINED:
            model, key = (1, _PROJECTED) if found[1] == "PROJ" else (2, _GEOGRAPHIC)
            keys = [(_MODEL, 0, 1, model), raster_type, (key, 0, 1, int(found[2]))]
        elif _WKT.fullmatch(wkt) and len(wkt.encode()) < _USER_DEFINED:
            text = f"ESRI PE String = {wkt}|".encode()
            citation = _CITATION, Tag.GEO_TEXT, len(text), 0
            keys = [(_MODEL, 0, 1, _USER_DEFINED), raster_type, citation]
        keys = keys or [raster_type]
        revision = int("VERT" in wkt)  # Before GeoTIFF 1.1, GDAL leaves a vertical system out.
        directory = np.ravel([(1, 1, revision, len(keys)), *keys])
        return replace(self, keys=directory, doubles=_nothing(), text=text, wkt=wkt)

    @property
    def transform(self) -> list[float] | None:
        """GDAL's six numbers, unless it has only control points."""
        if self.matrix is None:
            return None
        rows = self.matrix[:2, [3, 0, 1]]
        rows[:, 0] -= rows[:, 1:].sum(axis=1) * self._first_position
        return list(map(float, rows.ravel()))

    @property
    def height_scale(self) -> tuple[float, float] | None:
        """With a vertical coordinate system, GDAL keeps a band's scale and offset in the matrix."""
        if self.matrix is None or _VERTICAL not in self._key_values:
            return None
        scale, offset = self.matrix[2, 2:].tolist()
        return None if (scale, offset) in ((0, 0), (1, 0)) else (scale, offset)

    def contents(self) -> list[str]:
        is_placed = self.matrix is not None or len(self.points)
        has_system = self.wkt or self._key_values.keys() - {_RASTER_TYPE}
        return ["georeferencing"] * bool(is_placed) + ["the coordinate system"] * bool(has_system)

    def after(self, change: Change) -> Self:
        moved = self._moved(change)
        if "tags" in change.holds:
            return replace(moved, wkt=None)
        # Without PROJ's database, GeoTIFF's keys cannot be spelled as a side file needs them.
        plain = type(self)(wkt=self.wkt)
        return plain if (transform := moved.transform) is None else plain.with_transform(transform)

    def _moved(self, change: Change) -> Self:
        placement = change.placement
        if self._first_position:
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
    def _key_values(self) -> dict[int, int]:
        """After a heading, each key is its number, the tag that holds it, a count and a value."""
        keys = self.keys[4 : len(self.keys) // 4 * 4].reshape(-1, 4).tolist()
        return {key: value for key, _, _, value in keys}

    @property
    def _first_position(self) -> float:
        """How far from the top left corner, in pixels, its columns and rows begin to count."""
        return 0.5 if self._key_values.get(_RASTER_TYPE) == _PIXEL_IS_POINT else 0


def _shifted(distance: float) -> Placement:
    return Placement(AxisMap(1, distance), AxisMap(1, distance))


def _numbers(page: Page, code: int) -> Array:
    return np.array(page.tags.valueof(code, ()), float).ravel()
