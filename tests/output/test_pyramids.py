"""Pyramids: every level is exact, and the programs that people read them with accept them."""

import os
import random

import numpy as np
import pytest
import rasterio
import reference
import tifffile
import zarr
from gdal_oracle import assert_alike, write_map
from generators import DTYPES, noise
from rio_cogeo.cogeo import cog_validate
from support import assert_as_the_reference, assert_same, spawn, write_png

from poolconv import Options, Pool, apply, process, pyramid
from poolconv.formats.zarr import writer
from poolconv.steps.pool import POOL_METHODS

SEEDS = range(int(os.environ.get("POOLCONV_SEEDS", 60)))
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize("seed", SEEDS)
def test_every_level_is_a_pool_of_the_input(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(pyramid, "_STRIP_BYTES", rng.choice([1, 1 << 20]))
    monkeypatch.setattr(writer, "_SIDE", rng.choice([8, 1024]))
    volume = noise(
        (rng.randint(3, 5), rng.randint(10, 14), rng.randint(10, 14)), rng.choice(DTYPES), seed
    )
    nodata = rng.choice([None, 1])
    volume = volume % 4 if nodata or rng.random() < 0.3 else volume
    method, size = (
        rng.choice(POOL_METHODS),
        (rng.randint(1, 2), rng.randint(2, 3), rng.randint(1, 3)),
    )
    np.save("in.npy", volume)
    options = Options(layout="zyx", nodata=nodata)
    process(
        "in.npy", "out.zarr", Pool(method, size), Options(layout="zyx", nodata=nodata, levels=2)
    )
    exact = reference.exact(np.ma.MaskedArray(volume, volume == nodata)[..., None])
    levels = [zarr.open_array(f"out.zarr/{number}") for number in range(3)]
    assert len({level.dtype for level in levels}) == 1
    for number, level in enumerate(levels):
        window, values = tuple(side**number for side in size), level[:]
        missing = bool(nodata) & ((values == level.fill_value) | np.isnan(values))
        expected = reference.pool_volume(exact, None, method, window, ceil=True)
        assert_as_the_reference(np.ma.MaskedArray(values, missing)[..., None], expected)
        if volume.dtype.kind == "f" and number:  # To the last digit.
            process("in.npy", "direct.npy", Pool(method, window, ceil=True), options)
            assert_same(values[~missing], np.load("direct.npy")[~missing])


@pytest.mark.parametrize(
    ("dtype", "count", "marking"),
    [("float32", 1, "nodata"), ("uint8", 3, "mask"), ("int16", 5, "nodata"), ("uint16", 1, None)],
)
def test_a_map_becomes_a_cog_whose_overviews_gdal_reads(cli, dtype, count, marking):
    bands, real = noise((count, 700, 1100), dtype), noise((700, 1100)) > 200
    bands = (
        np.where(real | (marking != "nodata"), abs(bands // 2), -9999).astype(dtype)
        if marking == "nodata"
        else bands
    )
    write_map("in.tif", bands, nodata=-9999 if marking == "nodata" else None)
    if marking == "mask":
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open("in.tif", "r+") as file:
            file.write_mask(real)
    report = cli("pool in.tif --method avg --levels auto -o cog.tif --json").json
    sizes = [(1100, 700), (550, 350), (275, 175)]
    assert report["levels"] == [{"width": width, "height": height} for width, height in sizes]
    assert cog_validate("cog.tif", strict=True) == (True, [], [])
    with rasterio.open("in.tif") as before, rasterio.open("cog.tif") as after:
        assert (after.overviews(1), after.crs, after.bounds) == ([2, 4], before.crs, before.bounds)
        assert_alike(after.read(masked=True), given := before.read(masked=True))
    for level in 0, 1:
        expected = apply(given, Pool("avg", 2 << level, ceil=True), layout="cyx", dtype=dtype)
        with rasterio.open("cog.tif", overview_level=level) as overview:
            assert_alike(overview.read(masked=True), expected)


@pytest.mark.parametrize("axes", ["ZCYX", "ZYXS", "YX"])
def test_a_stack_becomes_ome_with_its_levels_under_each_page(cli, axes):
    stack = noise([{"Z": 3, "C": 2, "Y": 300, "X": 270, "S": 3}[axis] for axis in axes])
    metadata = {"axes": axes, "unit": "um", "spacing": 3}
    tifffile.imwrite("in.tif", stack, imagej=True, resolution=(4, 4), metadata=metadata)
    assert "2. pool max,size=4" in cli("pool in.tif --levels 2 -o out.ome.tif").out
    with tifffile.TiffFile("out.ome.tif") as file:
        (series,) = file.series
        assert (series.kind, series.axes, file.pages[0].is_tiled) == ("ome", axes, True)
        assert 'PhysicalSizeX="0.25"' in file.ome_metadata
        layout = axes.lower().replace("s", "c")
        assert len(series.levels) == 3
        for number, level in enumerate(series.levels):
            assert_same(
                level.asarray(), apply(stack, Pool("max", 2**number, ceil=True), layout=layout)
            )


def test_a_label_mask_keeps_its_palette_and_comes_through_pipes():
    labels = noise((40, 50)) % 3
    write_png("in.png", labels, palette=[(0, 0, 0), (255, 0, 0), (0, 0, 255)])
    with open("in.png", "rb") as source, open("out.tif", "wb") as target:
        line = "pool - --method mode --levels 2 --format tiff -o -"
        assert spawn(line, input=source.read(), stdout=target).returncode == 0
    with tifffile.TiffFile("out.tif") as file:
        assert file.pages[2].colormap[:, 1].tolist() == [65535, 0, 0]
        assert_same(file.pages[2].asarray(), apply(labels, Pool("mode", 4, ceil=True)))


def test_the_levels_of_a_turned_picture_in_grey(cli):
    tifffile.imwrite("in.tif", noise((30, 50, 3)), extratags=[(274, "H", 1, 6)])
    cli("pool in.tif --gray --method avg --levels 2 -o out.tif")
    for level in 0, 1, 2:
        cli(f"pool in.tif --gray --method avg --size {2**level} --ceil -o direct.tif")
        assert_same(tifffile.imread("out.tif", key=level), tifffile.imread("direct.tif"))


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("pool duck.png --levels 2 -o out.png", 2, "PNG cannot hold a pyramid"),
        ("pool duck.png --levels 0 -o out.tif", 2, "whole number from 1"),
        ("pool duck.png --levels 5 -o out.tif", 1, "more than 4 reduced levels"),
        ("pool duck.png --levels 2 --size 3 --stride 2 -o out.tif", 2, "edge to edge"),
        ("pool duck.png --levels 2 --padding 1 -o out.tif", 2, "edge to edge"),
        ("pool duck.png --levels 2 --size global -o out.tif", 2, "edge to edge"),
        ("pool duck.png --levels 2 --size 2x2x2 -o out.tif", 2, "write Zarr"),
        ("pool duck.png --levels 2 --range normalize -o out.tif", 2, "the input itself"),
        ("flip duck.png --levels 2 -o out.tif", 2, "are pools"),
        ("run duck.png --pool max --pool max --levels 2 -o out.tif", 2, "by one pool"),
    ],
)
def test_what_is_no_pyramid_is_refused(cli, line, status, cause):
    assert cause in cli.refuses(line, status=status)
