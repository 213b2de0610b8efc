"""Writing OME-Zarr 0.5. A chunk is a tile of one channel of one frame."""

import base64
import io
import os
import struct
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from poolconv.errors import PoolconvError, from_extra
from poolconv.formats.registry import Format
from poolconv.formats.writer import Writer
from poolconv.formats.zarr import ngff
from poolconv.image.calibration import Calibration, with_ome_axes
from poolconv.image.header import Header
from poolconv.image.image import Image, Piece
from poolconv.image.tiling import StoredTile, Tiling
from poolconv.options import Options
from poolconv.runtime.threads import ordered_map

zarr = from_extra("zarr", "zarr", "Zarr")

_SIDE, _LEAST_ROWS = 1024, 64
_WAITING_BYTES = 32 << 20  # For the rows that wait for their chunks to fill.
# With its bits shuffled, LZ4 packs samples as tightly as zstd does plain bytes, and twice as fast.
_CODECS = {"fast": "lz4", "small": "zstd"}
_LEVEL, _BLOCK_BYTES = 3, 64 << 10


class ZarrWriter(Writer):
    def __init__(self, folder: str, format: Format, options: Options, threads: int) -> None:
        """It writes into an empty folder, and has no use for a stream."""
        super().__init__(io.BytesIO(), format, options, threads)
        self._folder = folder

    @classmethod
    def foresee(cls, header: Header, format: Format, options: Options) -> Header:
        named = with_ome_axes(header, keeps_short=True)
        if "C" in named.frame_axes.axes and header.shape.channels > 1:
            raise PoolconvError("OME-Zarr has one axis of channels, and this has two; write TIFF")
        return named

    def write_image(self, image: Image) -> None:
        levels = [image.header, *image.reduced]
        chunks = Chunks(self._folder, levels)
        attributes = ngff.attributes(levels, chunks.lengths(0))
        group = zarr.create_group(zarr.storage.LocalStore(self._folder), attributes=attributes)
        codec = zarr.codecs.BloscCodec(
            cname=_CODECS[self.options.compression],
            clevel=_LEVEL,
            shuffle="bitshuffle",
            blocksize=_BLOCK_BYTES,
        )
        for number, level in enumerate(levels):
            lengths, sides = chunks.lengths(number), {"y": chunks.rows, "x": _SIDE}
            group.create_array(
                str(number),
                shape=tuple(lengths.values()),
                dtype=level.dtype,
                chunks=tuple(min(sides.get(axis, 1), n) for axis, n in lengths.items()),
                compressors=codec,
                dimension_names=list(lengths),
                fill_value=level.nodata or 0,
                attributes={**Calibration.of(level).values, **_saying_what_is_missing(level)},
            )
        leftovers = chunks.write(image.pieces(self.threads), self.threads)
        assert not leftovers


class Chunks:
    """The chunks of a store whose arrays exist. Several processes may write theirs at once."""

    def __init__(self, folder: str, levels: Sequence[Header]) -> None:
        self._folder, self._levels = folder, levels
        header = levels[0]
        named = with_ome_axes(header, keeps_short=True).stack
        assert named is not None
        own = zip(header.frame_axes.axes, header.frame_axes.shape, strict=True)
        kept = [place for place, (name, n) in enumerate(own) if n > 1 or name in "ZCT"]
        self._places = dict(zip(named.axes.lower(), kept, strict=True))  # Among the frames' axes.
        has_channels = header.shape.channels > 1 or "c" in (header.layout or "")
        self._axes = [a for a in "tczyx" if a in (*self._places, "y", "x", "c" * has_channels)]
        self.rows, together = _SIDE, header.frame_count // levels[-1].frame_count
        while self.rows > _LEAST_ROWS and together * self.rows * header.row_bytes > _WAITING_BYTES:
            self.rows //= 2

    def lengths(self, level: int) -> dict[str, int]:
        """Return a level's axes, in the standard's order."""
        header = self._levels[level]
        lengths = dict(zip("yxc", header.shape, strict=True))
        lengths |= {axis: header.frame_axes.shape[n] for axis, n in self._places.items()}
        return {axis: lengths[axis] for axis in self._axes}

    def write(self, pieces: Iterable[Piece], threads: int) -> list[Piece]:
        """Write the chunks that these pieces fill, and return the rows that are left over."""
        group = zarr.open_group(zarr.storage.LocalStore(self._folder), mode="r+", zarr_format=3)
        unchecked = {"write_empty_chunks": True}  # Looking for them takes a fifth of the time.
        arrays = [group[str(number)].with_config(unchecked) for number in range(len(self._levels))]

        def store(tile: StoredTile) -> None:
            if not os.path.exists(os.path.join(self._folder, "zarr.json")):
                raise PoolconvError("its unfinished copy was removed")  # zarr would make it anew.
            block = tile.block()
            height, width, channels = block.shape
            starts = {axis: tile.place[n] for axis, n in self._places.items()}
            where = [slice(at := starts.get(axis, 0), at + 1) for axis in self._axes[:-2]]
            where += slice(tile.top, tile.top + height), slice(tile.left, tile.left + width)
            for channel in range(channels):  # Given a chunk in its own shape, zarr makes no copy.
                if channels > 1:
                    where[self._axes.index("c")] = slice(channel, channel + 1)
                plane = np.ascontiguousarray(block[:, :, channel])
                arrays[tile.level][tuple(where)] = np.array(plane, ndmin=len(where), copy=False)

        tiling = Tiling([level.shape for level in self._levels], self.rows, _SIDE)
        for _ in ordered_map(store, tiling.tiles(pieces), threads):
            pass
        return tiling.leftovers


def _saying_what_is_missing(header: Header) -> dict[str, Any]:
    """OME-Zarr has no word for it, so this is xarray's."""
    if header.nodata is None:
        return {}
    if header.dtype.kind != "f":
        return {"_FillValue": int(header.nodata)}
    return {"_FillValue": base64.b64encode(struct.pack("<d", header.nodata)).decode()}
