"""The files that GDAL looks for beside a picture, and reads as part of it."""

import os
from typing import NamedTuple


class SideFiles(NamedTuple):
    """The paths of those that exist."""

    auxiliary: str | None = None  # Whatever the picture's own format could not hold, as XML.
    mask: str | None = None
    overviews: str | None = None
    mask_overviews: str | None = None
    world: str | None = None  # Its place on the ground.
    projection: str | None = None  # The coordinate system of an ESRI grid.

    @classmethod
    def of(cls, path: str, *, is_grid: bool = False) -> "SideFiles":
        stem, suffix = os.path.splitext(path)
        endings = [".prj"] if is_grid else [f".{suffix[1:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"]
        by_stem = _first(*(stem + case(one) for one in endings for case in (str.lower, str.upper)))
        mask = _first(path + ".msk")
        return cls(
            _first(path + ".aux.xml"),
            mask,
            _first(path + ".ovr"),
            mask and _first(mask + ".ovr"),
            None if is_grid else by_stem,
            by_stem if is_grid else None,
        )

    @property
    def paths(self) -> list[str]:
        return list(filter(None, self))

    @property
    def shared(self) -> str | None:
        """The one that is named by the stem alone, and so may be another file's."""
        return self.world or self.projection

    @property
    def describe_a_map(self) -> bool:
        return bool(self.auxiliary or self.mask or self.world or self.projection)

    def outdated(self, is_replaced: bool) -> list[str]:
        """Those that would pass for the side files of a new picture under their picture's name."""
        shared = self.shared
        is_own = is_replaced and shared and shared[-4:].lower() != ".wld"
        if self.projection and os.path.exists(self.projection[:-4] + ".shp"):
            is_own = False
        return [path for path in self.paths if path != shared or is_own]


def _first(*paths: str) -> str | None:
    # Every file of a batch comes here, and `access` is quick to say no.
    return next((path for path in paths if os.access(path, os.F_OK) and os.path.isfile(path)), None)
