"""Maps as GDAL writes and reads them, through rasterio."""

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.transform import Affine
from support import assert_same, samples_of

from poolconv import Flip, Options, process

NORTH_UP = Affine(30, 0, 440000, 0, -20, 3750000)
COLOURS = {n: (n, 2 * n, 255 - n, 255) for n in range(16)}


def write_map(path, bands, tags=(), **settings):
    count, height, width = bands.shape
    settings = {"crs": "EPSG:32611", "dtype": bands.dtype, "transform": NORTH_UP, **settings}
    with rasterio.open(path, "w", "GTiff", width, height, count, **settings) as file:
        file.update_tags(**dict(tags))
        file.write(bands)


def reading_of(file):
    """GDAL's values and mask. Alpha is a band of its own to us, and is compared as one."""
    is_alpha = MaskFlags.alpha in file.mask_flag_enums[0]
    return np.ma.MaskedArray(file.read(), False if is_alpha else file.read_masks() == 0)


def assert_alike(ours, gdals):
    assert_same(np.ma.getmaskarray(ours), np.ma.getmaskarray(gdals))
    np.testing.assert_array_equal(ours.compressed(), gdals.compressed())


def assert_read_as_by_gdal(path, *, digits=None):
    """Both our values, and all that GDAL makes of the TIFF that we write from them."""
    process(path, "out.tif", Flip("vertical"), Options(palette="indices"))
    values = np.atleast_3d(samples_of(path, palette="indices")).transpose(2, 0, 1)
    with rasterio.open(path, **digits or {}) as before, rasterio.open("out.tif") as after:
        expected = reading_of(before)
        np.testing.assert_array_equal(values, expected.astype(float).filled(np.nan))
        assert_alike(reading_of(after)[:, ::-1], expected)
        assert after.crs == before.crs
        if not before.gcps[0]:
            flipped = np.reshape(before.transform, (3, 3)) @ [
                [1, 0, 0],
                [0, -1, before.height],
                [0, 0, 1],
            ]
            np.testing.assert_allclose(after.transform, flipped.ravel(), atol=1e-9)
        assert (after.scales, after.offsets) == (before.scales, before.offsets)
        roles = before.colorinterp[-1], after.colorinterp[-1]
        assert (roles[0] == ColorInterp.alpha) == (roles[1] == ColorInterp.alpha)
        if roles[0] == ColorInterp.palette and before.colormap(1).get(5) == COLOURS[5]:
            assert after.colormap(1)[5] == COLOURS[5]
