"""Reading a Zarr store: which array is its image, and what its attributes say of that."""

import base64
import os
import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from poolconv.errors import PoolconvError, ReadError, from_extra
from poolconv.formats.reader import Reader, corrupt, unsupported
from poolconv.formats.zarr import ngff
from poolconv.formats.zarr.chunks import ZarrImage
from poolconv.image.annotations import Metadata
from poolconv.image.arrays import UINT8
from poolconv.image.calibration import Calibration
from poolconv.image.header import Header
from poolconv.image.image import Image
from poolconv.image.layouts import Layout, named_axes, sample_type
from poolconv.image.nodata import with_nodata

zarr = from_extra("zarr", "zarr", "Zarr")

_READ_ATTRIBUTES = {"_ARRAY_DIMENSIONS", "_FillValue", "missing_value"}
_OF_VALUES = {"scale_factor", "add_offset", "units"}
_VERSIONS = "0.4", "0.5"


class ZarrReader(Reader):
    """Its source is the store's file of metadata."""

    def read_headers(self) -> Sequence[Image]:
        self._path = os.path.dirname(self.source.path)
        node = zarr.open(zarr.storage.LocalStore(self._path, read_only=True), mode="r")
        if isinstance(node, zarr.Array):
            names = getattr(node.metadata, "dimension_names", None)
            return [self._image(node, names or node.attrs.get("_ARRAY_DIMENSIONS") or ())]
        attributes = node.attrs.get("ome", node.attrs)
        if "multiscales" not in attributes:
            raise ReadError(self._way_in(node, attributes))
        try:
            return [self._finest_level(node, attributes)]
        except PoolconvError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise corrupt("Zarr", f"its OME attributes do not fit its arrays ({error!r})") from None

    def _finest_level(self, node: Any, attributes: Mapping[str, Any]) -> Image:
        first, *others = attributes["multiscales"]
        if (version := attributes.get("version", first.get("version", "0.4"))) not in _VERSIONS:
            raise unsupported(f"OME-Zarr {version}", "name the array of its finest level")
        arrays = [node[dataset["path"]] for dataset in first["datasets"][:1]]
        self.dropped |= {"other levels"} if others or first["datasets"][1:] else set()
        self.dropped |= {"labels"} if "labels" in node else set()
        self.dropped |= {"label colours and properties"} if "image-label" in attributes else set()
        image = self._image(arrays[0], names := ngff.axis_names(first))
        if not image.header.layout:
            raise unsupported(f"OME-Zarr with the axes {', '.join(names)}", "name its array")
        header, channels = image.header, attributes.get("omero", {}).get("channels", ())
        calibration, own = ngff.read_calibration(first, channels), Calibration.of(header)
        calibration = replace(calibration, values=own.values, holds=calibration.holds + own.holds)
        colours = [colour for _, colour in calibration.channels]
        image.header = header._replace(
            metadata=Metadata((calibration,), header.shape),
            rgb=colours == ngff.RGB and header.dtype == UINT8,
        )
        return image

    def _image(self, array: Any, names: Sequence[object]) -> Image:
        axes = named_axes(names) if len(names) == array.ndim and array.size else None
        layout = Layout(axes, array.shape) if axes else Layout.of(array.shape, self.options.layout)
        stack = layout.stack
        header = Header(
            layout.shape,
            sample_type(array.dtype),
            layout.frames,
            maxval=1 if array.dtype == np.bool else None,
            stack=stack and stack._replace(order="*" * len(stack.shape) + "YX"),
            ndim=None if axes else array.ndim,
            layout=axes if axes and "q" not in axes else None,
            grain=tuple(array.chunks[place] for place in layout.frame_axes),
        )
        if others := sorted(array.attrs.keys() - _READ_ATTRIBUTES - _OF_VALUES):
            self.dropped.add(f"attributes such as {others[0]}")
        if values := {key: array.attrs[key] for key in sorted(_OF_VALUES & array.attrs.keys())}:
            packing = Calibration(values=values, holds=("scale, offset and units",))
            header = header._replace(metadata=Metadata((packing,), header.shape))
        if (nodata := self._nodata(array)) is not None:
            header = with_nodata(header, str(nodata))
        return ZarrImage(header, array, layout)

    def _nodata(self, array: Any) -> object:
        """Return the value that xarray takes for missing. In Zarr 2 it puts that in place of the
        fill value, which for other programs is data, and mostly 0."""
        value = array.attrs.get("_FillValue", array.attrs.get("missing_value"))
        if isinstance(value, str) and value.endswith("="):
            return struct.unpack("<d", base64.b64decode(value))[0]
        is_in_dataset = os.path.exists(os.path.join(self._path, os.pardir, ".zgroup"))
        if value is None and is_in_dataset and "_ARRAY_DIMENSIONS" in array.attrs:
            return array.fill_value or None
        return value

    def _way_in(self, group: Any, attributes: Mapping[str, Any]) -> str:
        """Say which image to name, in a group that is none."""
        if "plate" in attributes:
            well = attributes["plate"]["wells"][0]["path"]
            image = group[well].attrs.get("ome", group[well].attrs)["well"]["images"][0]["path"]
            return f"it is a plate; name one image, such as {os.path.join(self._path, well, image)}"
        members = sorted(group.members(), key=lambda one: (-getattr(one[1], "ndim", 9), one[0]))
        example = f", such as {os.path.join(self._path, members[0][0])}" if members else ""
        return f"it is a Zarr group, and no image; name an array or an image in it{example}"
