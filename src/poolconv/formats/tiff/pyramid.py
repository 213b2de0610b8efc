"""Writing a pyramid as a tiled TIFF: one frame as a Cloud Optimized GeoTIFF, with a page for each
level, and a stack as OME-TIFF, with the levels under each page.

A COG must have all its tags first, and then the tiles from the smallest level up. So tifffile
writes the pages with no tiles, and is told afterwards where they went.
"""

import io
import math
from collections.abc import Iterator
from contextlib import closing
from itertools import repeat
from typing import IO, Any, TypeAlias

import numpy as np
import tifffile
from imagecodecs import deflate_encode
from isal import isal_zlib

from poolconv.formats.registry import Format
from poolconv.formats.tiff.describing import descriptions, page_tags, splits_colours
from poolconv.formats.tiff.ome_new import as_ome
from poolconv.formats.tiff.strips import Waiting, mask_bits
from poolconv.formats.tiff.tags import Tag
from poolconv.formats.writer import Writer
from poolconv.image.arrays import Array
from poolconv.image.calibration import Calibrated
from poolconv.image.header import Header
from poolconv.image.image import Image
from poolconv.image.tiling import StoredTile, Tiling
from poolconv.options import Options
from poolconv.runtime.files import rewritable
from poolconv.runtime.threads import ordered_map

_SIDE = 256  # Of a tile. A row of them is held, so a larger one would cost a wide map dearly.
_CLASSIC_BYTES = 7 << 29  # Of all the tiles, with room for their tags and for noise that grows.
_LEAD = 16

_Key: TypeAlias = tuple[int, int, int]  # A tile's level, its page there, and its number in that.


class PyramidWriter(Writer):
    is_always_ome = False

    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        """Only OME's description has a place for levels, so any other gives way to one."""
        is_described = any(isinstance(one, Calibrated) for one in header.annotations)
        if not (cls.is_always_ome or is_described or header.frame_count > 1):
            return header._replace(stack=None)
        stack = header.stack and header.stack._replace(order="*" * len(header.stack.shape) + "YX")
        return as_ome(header._replace(stack=stack))

    def write_image(self, image: Image) -> None:
        header = self.foresee(image.header, self.format, self.options)
        self._levels = [header, *(header._replace(shape=one.shape) for one in image.reduced)]
        self._planes = header.shape.channels if splits_colours(header) else 1
        self._is_cog = header.frame_count * self._planes == 1 and not self.is_always_ome
        places: dict[_Key, range] = {}
        with rewritable(self.stream) as stream, closing(Waiting()) as waiting:
            self._write_empty_pages(stream)
            stream.seek(0, io.SEEK_END)
            tiles = self._tiles(image)
            if self._is_cog:
                kept = {key: waiting.put(data) for key, data in tiles}
                order = sorted(kept, key=lambda key: (-key[0], key[2], key[1]))
                tiles = ((key, waiting.get(kept[key])) for key in order)
            for key, data in tiles:
                places[key] = range(start := stream.tell(), start + stream.write(data))
            self._point_to_tiles(stream, places)

    def _write_empty_pages(self, stream: IO[bytes]) -> None:
        header = self._levels[0]
        pages = header.frame_count * self._planes
        tiles = sum(math.prod(_grid(level)) for level in self._levels) * header.frame_count
        is_big = tiles * _SIDE**2 * header.shape.channels * header.dtype.itemsize > _CLASSIC_BYTES
        handle = tifffile.FileHandle(stream, name="output")
        file = tifffile.TiffWriter(handle, byteorder="<", bigtiff=is_big, ome=False)
        for number, level in enumerate(self._levels):
            height, width, channels = level.shape
            shape = (pages, height, width) + (channels,) * (channels > self._planes)
            kind = tifffile.FILETYPE.REDUCEDIMAGE if number else 0
            tags: dict[str, Any] = page_tags(level)
            tags |= {"shape": shape, "dtype": level.dtype.newbyteorder("<")}
            if number:  # The first page speaks for all, but each must say what is missing.
                extra = [tag for tag in tags["extratags"] if tag[0] == Tag.GDAL_NODATA]
                tags |= {"extratags": extra, "resolution": None, "resolutionunit": None}
            else:
                (description,) = descriptions([level])
                tags["description"] = description and description.encode()
                tags["subifds"] = None if self._is_cog else len(self._levels) - 1
            _write_empty(file, pages * math.prod(_grid(level)), subfiletype=kind, **tags)
            if level.masked:
                mask = {"photometric": "mask", "subfiletype": kind | tifffile.FILETYPE.MASK}
                _write_empty(file, math.prod(_grid(level)), shape=shape[1:3], dtype=bool, **mask)
        file.close()

    def _tiles(self, image: Image) -> Iterator[tuple[_Key, bytes]]:
        tiling = Tiling([level.shape for level in self._levels], _SIDE, _SIDE)
        tiles = tiling.tiles(image.pieces(self.threads))
        for encoded in ordered_map(self._encode, tiles, self.threads, _LEAD):
            yield from encoded

    def _encode(self, tile: StoredTile) -> list[tuple[_Key, bytes]]:
        """A mask is the page after its picture."""
        level, block = self._levels[tile.level], tile.block()
        frame = int(
            np.ravel_multi_index(tile.place, level.frame_axes.shape) if level.frame_count > 1 else 0
        )
        number = tile.top // _SIDE * _grid(level)[1] + tile.left // _SIDE
        samples = _full(np.asarray(block), block.dtype.newbyteorder("<"))
        planes = [plane.tobytes() for plane in np.split(samples, self._planes, axis=2)]
        if level.masked:
            missing = _full(np.ma.getmaskarray(block), bool)
            planes.append(mask_bits(np.ma.MaskedArray(samples, missing)))
        is_small = self.options.compression == "small"
        pack = deflate_encode if is_small else lambda data: isal_zlib.compress(data, 1)
        pages = enumerate(planes, frame * self._planes)
        return [((tile.level, page, number), bytes(pack(data))) for page, data in pages]

    def _point_to_tiles(self, stream: IO[bytes], places: dict[_Key, range]) -> None:
        stream.seek(0)
        file: Any = tifffile.TiffFile(tifffile.FileHandle(stream, name="output"), is_ome=False)
        for number, page in enumerate(file.pages):
            if self._is_cog:
                pages = [(divmod(number, 1 + self._levels[0].masked), page)]
            else:
                pages = [((n, number), one) for n, one in enumerate([page, *(page.pages or ())])]
            for (level, index), one in pages:
                own = [places[level, index, tile] for tile in range(len(one.dataoffsets))]
                one.tags[Tag.TILE_OFFSETS].overwrite([place.start for place in own])
                one.tags[Tag.TILE_BYTE_COUNTS].overwrite([len(place) for place in own])


class OmePyramidWriter(PyramidWriter):
    """For a name that ends in `.ome.tif`, where programs expect OME's kind of levels."""

    is_always_ome = True


def _write_empty(file: tifffile.TiffWriter, tiles: int, **tags: Any) -> None:
    file.write(repeat(b"", tiles), tile=(_SIDE, _SIDE), compression="zlib", metadata=None, **tags)


def _grid(level: Header) -> tuple[int, int]:
    return -(-level.shape.height // _SIDE), -(-level.shape.width // _SIDE)


def _full(block: Array, dtype: Any) -> Array:
    """Pad a tile at the edge to the size of the others."""
    short = (0, _SIDE - block.shape[0]), (0, _SIDE - block.shape[1]), (0, 0)
    return np.asarray(block if block.shape[:2] == (_SIDE, _SIDE) else np.pad(block, short), dtype)
