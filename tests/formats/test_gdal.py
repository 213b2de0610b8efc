"""GDAL is the judge: it writes maps in every ordinary way, and we must read them as it does."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from gdal_oracle import (
    COLOURS,
    NORTH_UP,
    assert_alike,
    assert_read_as_by_gdal,
    reading_of,
    write_map,
)
from generators import noise
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.enums import ColorInterp
from rasterio.transform import Affine
from support import samples_of

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
SEEDS = int(os.environ.get("POOLCONV_SEEDS", 400))
TYPES = ["uint8"] * 4 + ["int8", "uint16", "int16", "uint32", "int32", "int64"]
TYPES += ["float32"] * 3 + ["float64"]
ALBERS = "+proj=aea +lat_1=30 +lat_2=44 +lat_0=21 +lon_0=-97 +datum=WGS84"  # It has no EPSG code.
SYSTEMS = ["EPSG:32611", "EPSG:4326", "EPSG:32633+5773", ALBERS]


def random_storage(rng, dtype, count):
    """Creation options, and the bits that a sample may use."""
    codecs = ["none", "lzw", "deflate", "zstd", "packbits", "lzma"]
    codecs += ["lerc", "lerc_deflate", "lerc_zstd"] * (dtype != "int64")
    codecs += ["jpeg"] * 2 * (dtype == "uint8" and count <= 4)
    codecs += ["webp"] * (dtype == "uint8" and count in (3, 4))
    options = {"compress": (codec := rng.choice(codecs)), "endianness": "little"}
    if codec != "webp":
        options["interleave"] = rng.choice(["pixel", "band"])
    if rng.random() < 0.5:
        options |= {"tiled": True, "blockxsize": 16, "blockysize": 32}
    else:
        options["blockysize"] = rng.choice([16, 32, 64])
    options["photometric"] = rng.choice(["minisblack", "rgb" if count >= 3 else "minisblack"])
    if codec == "jpeg" and count == 3 and options["interleave"] == "pixel":
        options["photometric"] = rng.choice(["minisblack", "rgb", "ycbcr"])
    if codec == "webp":
        options["photometric"] = "rgb"
    if codec in ("jpeg", "webp") or codec.startswith("lerc"):
        return options, None
    options |= {"endianness": rng.choice(["little", "big"]), "bigtiff": rng.choice(["yes", "no"])}
    few = {"uint8": [1, 2, 4, 7], "uint16": [11, 12], "uint32": [20], "float32": [16, 24]}
    if dtype in few and rng.random() < 0.3:
        return options | {"nbits": (bits := rng.choice(few[dtype]))}, bits
    if codec in ("lzw", "deflate", "zstd"):
        options["predictor"] = rng.choice([1, 2, 3 if dtype[0] == "f" else 2])
    return options, None


def write_random_map(seed):
    """As `in.tif`, with whatever GDAL puts beside it."""
    rng = random.Random(seed)
    dtype, count = rng.choice(TYPES), rng.choice([1, 1, 1, 2, 3, 3, 4, 4, 5, 6])
    options, bits = random_storage(rng, dtype, count)
    bands = noise((count, rng.randint(20, 70), rng.randint(20, 50)), dtype, seed)
    if bits and dtype[0] == "u":
        bands %= 1 << bits
    if options["photometric"] == "ycbcr":  # Versions of libjpeg spread colour in different ways.
        bands[:] = bands[0]
    real = noise(bands.shape[1:], seed=seed + 1) > 60
    real[:32, :16] = False  # A whole tile.
    marks = ["none", "nodata", "nodata", "mask", "mask file", "values"] + ["alpha"] * (count > 1)
    mark = rng.choice(marks + ["nan"] * 2 * (dtype[0] == "f"))
    nodata = np.nan if mark == "nan" else -9999 if dtype[0] in "if" and dtype != "int8" else 1
    nodata = -512 if nodata == -9999 and bits else nodata
    if mark in ("nodata", "nan", "values"):
        bands[:, ~real] = nodata
        bands[: count if options["photometric"] == "ycbcr" else 1, -1] = nodata
    if mark in ("nodata", "nan"):
        options |= {"nodata": nodata, "sparse_ok": rng.random() < 0.5}
    if mark == "alpha" and not (count == 3 and options["photometric"] != "minisblack"):
        bands[-1] = real * min((1 << (bits or 8)) - 1, 127 if dtype == "int8" else 255)
    else:
        mark = mark.replace("alpha", "none")
    if rng.random() < 0.3:  # Then nothing but the pixels is in the TIFF itself.
        options |= {"profile": "baseline", "tfw": rng.choice(["yes", "no"])}
    transform = rng.choice([NORTH_UP, NORTH_UP, Affine(3, 1, 500, 2, -5, 900)])
    options |= {"crs": rng.choice(SYSTEMS), "transform": transform, "dtype": dtype}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=mark != "mask file"),
        rasterio.open("in.tif", "w", "GTiff", *bands.shape[:0:-1], count, **options) as file,
    ):
        if mark == "alpha":
            file.colorinterp = [*file.colorinterp[:-1], ColorInterp.alpha]
        if rng.random() < 0.3:
            file.scales, file.offsets = [0.1] * count, [50] * count
        if rng.random() < 0.3:
            file.update_tags(AREA_OR_POINT="Point")
        if mark == "values":
            file.update_tags(NODATA_VALUES=" ".join([str(nodata)] * count))
        has_table = count == 1 and dtype in ("uint8", "uint16") and not bits and rng.random() < 0.5
        if has_table and options["compress"] != "jpeg" and rng.random() < 0.5:
            file.write_colormap(1, COLOURS)
        file.write(bands)
        if has_table:
            file.write_colormap(1, COLOURS)
        if mark.startswith("mask"):
            file.write_mask(real)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_geotiff_is_read_as_gdal_reads_it(seed):
    write_random_map(seed)
    assert_read_as_by_gdal("in.tif")


@pytest.mark.parametrize("seed", range(24))
def test_an_esri_grid_is_read_and_written_as_by_gdal(cli, seed):
    rng = random.Random(seed)
    bands = noise((1, 6, 8), rng.choice(["int16", "uint8", "float32", "float64"]), seed)
    nodata = rng.choice([None, 0] + [-9999] * (bands.dtype != "uint8"))
    nodata = rng.choice([nodata, np.nan]) if bands.dtype.kind == "f" else nodata
    bands[0, 1, 2:5] = nodata or 0
    transform = rng.choice([NORTH_UP, Affine(0.25, 0, -10.5, 0, -0.25, 44)])
    write_map("map.tif", bands, nodata=nodata, transform=transform, crs=rng.choice(SYSTEMS))
    rasterio.shutil.copy("map.tif", "in.asc", driver="AAIGrid")
    digits = {"DATATYPE": "Float64"} if bands.dtype.kind == "f" else {}
    assert_read_as_by_gdal("in.asc", digits=digits)
    cli("run in.asc --flip both --flip both -o out.asc")
    with rasterio.open("in.asc", **digits) as before, rasterio.open("out.asc", **digits) as after:
        assert_alike(reading_of(after), reading_of(before))
        assert (after.transform, after.crs) == (before.transform, before.crs)


@pytest.mark.parametrize("driver", ["PNG", "JPEG", "GIF", "BMP"])
def test_other_pictures_have_side_files_too(cli, driver):
    write_map("map.tif", noise((1, 16, 16)))
    path = f"in.{driver.lower()}"
    rasterio.shutil.copy("map.tif", path, driver=driver, worldfile="yes")
    cli(f"pool {path} -o out.tif")
    with rasterio.open(path) as before, rasterio.open("out.tif") as after:
        assert (after.crs, after.bounds, after.res) == (before.crs, before.bounds, (60, 40))
    assert "not carried to the output: georeferencing" in cli(f"pool {path}").out


GRID = "ncols 2\nnrows 2\nxllcorner 10\nyllcorner 20\ncellsize 5\nNODATA_value -9999\n"


@pytest.mark.parametrize(
    "text",
    [
        GRID + "100 100\n100 -9999\n",
        GRID.upper().replace("\n", "\r\n") + " 100.0 100\r\n100\r\n-9999.00\r\n\x1a",
        "\ufeff"
        + GRID.replace("corner ", "center\t").replace("0\n", "2,5\n")
        + "100 100 100 -9999",
    ],
    ids=["plain", "wrapped", "centres"],
)
@pytest.mark.parametrize("name", ["in.asc", "in.txt"])
def test_an_esri_grids_header_is_no_title(cli, name, text):
    Path(name).write_bytes(text.encode())
    for output in "out.tif", "out.asc":
        cli(f"pool {name} --method avg -o {output}")
        with rasterio.open(output) as file:
            assert (file.read().item(), file.nodata) == (100, -9999)
            assert tuple(file.bounds) == (10, 20, 20, 30)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRID + "1 2\n3\n", "cut short"),
        (GRID + "1 2\n3 4\n5\n", "more samples"),
        (GRID + "1 2\n3 x\n", "'x' is not a number"),
        (GRID.replace("cellsize 5\n", "") + "1 2\n3 4\n", "no number for cellsize"),
        (GRID.replace("2\n", "99999\n") + "1 2\n3 4\n", "cut short"),
        ("# elevation\n" + GRID + "1 2 3\n3 4 5\n", "'NODATA_value -9999' may change"),
    ],
)
def test_a_damaged_esri_grid_is_refused(cli, text, message):
    Path("in.asc").write_text(text)
    assert message in cli.refuses("pool in.asc")


def test_what_an_esri_grid_cannot_hold(cli):
    write_map("in.tif", np.int16([[[1, 2], [3, -1]]]), nodata=-1)
    assert "north up" in cli.refuses("flip in.tif -o out.asc")
    assert "the coordinate system" in cli("conv in.tif --kernel 1,-2 -o out.asc").out
    assert Path("out.asc").read_text().endswith("NODATA_value -9999\n-3\n-9999\n")


def average(cli, options=""):
    cli(f"pool in.tif --method avg --dtype float64 --layout hwc -o out.npy {options}")
    return np.load("out.npy").ravel().tolist()


def write_auxiliary(*bands, whole=""):
    each = (f'<PAMRasterBand band="{n}">{text}</PAMRasterBand>' for n, text in enumerate(bands, 1))
    Path("in.tif.aux.xml").write_text(f"<PAMDataset>{whole}{''.join(each)}</PAMDataset>")


def test_lercs_mask_is_left_out(cli):
    write_map("in.tif", np.float32([[[100, 100], [100, np.nan]]]), compress="lerc", nodata=np.nan)
    assert average(cli) == [100]


@pytest.mark.parametrize(("bits", "sample", "total"), [(4, 3, 12), (1, 1, 4)])
def test_a_map_of_few_bits_keeps_its_values(cli, bits, sample, total):
    write_map("in.tif", np.full((1, 2, 2), sample, "uint8"), nbits=bits)
    assert cli("pool in.tif --method sum --format txt -o -").out == f"{total}\n"


@pytest.mark.parametrize(
    ("dtype", "text", "sample"),
    [
        ("float32", "-3.40282e+38", np.finfo("f4").min),
        ("float32", "-3.4028234663852886e+38", -3.40282e38),
        ("float64", "-3.4028234663852886e+38", -3.40282e38),
        ("float64", "-9999.9", np.float32(-9999.9)),
    ],
)
def test_a_nodata_value_that_lost_digits(cli, dtype, text, sample):
    write_map("in.tif", np.array([[[100, 100], [100, sample]]], dtype))
    write_auxiliary(f"<NoDataValue>{text}</NoDataValue>")
    assert average(cli) == [100]


def test_each_band_may_have_its_own_nodata_value(cli):
    write_map("in.tif", np.uint8([[[1, 2], [2, 2]], [[1, 2], [1, 1]]]))
    write_auxiliary("<NoDataValue>1</NoDataValue>", "<NoDataValue>2</NoDataValue>")
    assert average(cli) == [2, 1]
    assert average(cli, "--nodata none") == [1.75, 1.25]
    assert_read_as_by_gdal("in.tif")


def test_control_points_in_a_side_file(cli):
    points = [GroundControlPoint(r, c, 5 * c, -3 * r) for r, c in [(0, 0), (8, 2), (4, 8)]]
    write_map("in.tif", noise((1, 8, 8)), transform=None, gcps=points, profile="baseline")
    cli("pool in.tif -o out.tif")
    with rasterio.open("out.tif") as file:
        moved, crs = file.gcps
    assert [(p.row, p.col, p.x) for p in moved] == [(0, 0, 0), (4, 1, 10), (2, 4, 40)]
    assert crs == CRS.from_epsg(32611)


def test_what_a_side_file_holds_in_vain_is_named(cli):
    write_map("in.tif", noise((1, 4, 4)), crs=None)
    write_auxiliary("<CategoryNames/>", whole="<SRS>UTM 11</SRS>")
    (note,) = cli("pool in.tif --json").json["notes"]
    assert all(name in note for name in ("class names", "the coordinate system"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.tfw", "30\n0\n0\n"),
        ("in.tif.aux.xml", "<PAMDataset><PAMRaster"),
        ("in.tif.aux.xml", "<PAMDataset><GeoTransform>1,2</GeoTransform></PAMDataset>"),
        ("in.tif.aux.xml", "<a>" * 5000 + "</a>" * 5000),
        ("in.tif.msk", "1 1 1\n1 1 1\n"),
    ],
    ids=["world", "cut", "transform", "nested", "mask"],
)
def test_a_damaged_side_file_is_named(cli, name, text):
    write_map("in.tif", noise((1, 4, 4)), transform=None, crs=None)
    Path(name).write_text(text)
    assert name in cli.refuses("pool in.tif")


@pytest.mark.parametrize("count", [4, 5, 6])
def test_a_last_band_of_alpha_weighs_the_others_and_says_so(cli, count):
    bands = np.full((count, 2, 2), 100, "uint8")
    bands[:, 0, 0] = 0
    write_map("in.tif", bands)
    with rasterio.open("in.tif", "r+") as file:
        file.colorinterp = [*file.colorinterp[:-1], ColorInterp.alpha]
    assert average(cli) == [100] * (count - 1) + [75]
    assert average(cli, "--alpha channel") == [75] * count
    assert "--alpha channel" in "".join(cli("pool in.tif --json").json["notes"])
    cli("pool in.tif --method sum --alpha channel -o out.tif")
    with rasterio.open("out.tif") as file:
        assert file.read().ravel().tolist() == [300] * count


def test_the_alpha_of_a_float_map_runs_to_255(cli):
    write_map("in.tif", np.float32([[[1, 4]], [[255, 255]]]), alpha="yes")
    cli("conv in.tif --kernel -1,1 -o out.tif")
    with rasterio.open("out.tif") as file:
        assert file.read().ravel().tolist() == [3, 255]


def test_a_colour_table_added_after_the_pixels(cli):
    with rasterio.open("in.tif", "w", "GTiff", 2, 2, 1, "EPSG:4326", NORTH_UP, "uint8") as file:
        file.write(np.uint8([[[3, 3], [3, 7]]]))
        file.write_colormap(1, COLOURS)
    cli("pool in.tif --method mode -o out.tif")
    with rasterio.open("out.tif") as file:
        assert (file.read().item(), file.colormap(1)[3]) == (3, COLOURS[3])
    assert average(cli) == [4]


def test_side_files_go_with_the_output_that_is_replaced(cli):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False, TIFF_USE_OVR=True):
        write_map("out.tif", noise((1, 8, 8)), profile="baseline", tfw="yes")
        with rasterio.open("out.tif", "r+") as file:
            file.write_mask(noise((8, 8)) > 99)
            file.build_overviews([2])
    old = sorted(Path().glob("out.*"))
    assert len(old) == 6
    cli.refuses("pool duck.png --size 99 -o out.tif")
    assert "is also an input" in cli.refuses("pool out.tif --format tiff -o out.tif.msk", status=2)
    (note,) = cli("pool duck.png -o out.tif --json").json["notes"]
    assert note.endswith(": .aux.xml, .msk, .ovr, .msk.ovr, .tfw")
    assert list(Path().glob("out.*")) == [Path("out.tif")]


def test_another_files_side_files_are_neither_lost_nor_taken_on(cli):
    for name in "in.asc", "roads.asc":
        Path(name).write_text(GRID + "1 2\n3 4\n")
    Path("in.prj").write_text(CRS.from_epsg(32611).to_wkt())
    for name in "roads.prj", "roads.shp":
        Path(name).write_text("a shapefile's")
    assert "roads.prj would be read" in cli.refuses("pool in.asc -o roads.asc")
    Path("duck.wld").write_text("30 0 0 -30 15 -15")
    assert "duck.wld would be read" in cli.refuses("pool duck.png -o duck.jpg")
    cli("pool duck.png -o duck.tif")


@pytest.mark.parametrize("driver", ["PNG", "JPEG"])
@pytest.mark.parametrize("kind", ["grey", "palette", "few bits"])
def test_missing_cells_in_png_and_jpeg(driver, kind):
    is_png, bands = driver == "PNG", noise((1, 21, 19)) // 64
    write_map("map.tif", bands, nodata=1 if is_png else None)
    with rasterio.open("map.tif", "r+") as file:
        if not is_png:
            file.write_mask(bands[0] != 1)
        elif kind == "palette":
            file.write_colormap(1, COLOURS)
    bits = {"nbits": 2} if is_png and kind == "few bits" else {}
    rasterio.shutil.copy("map.tif", path := f"in.{driver.lower()}", driver=driver, **bits)
    assert_read_as_by_gdal(path)
    assert np.isnan(samples_of(path, palette="indices")).sum() == (bands == 1).sum()


def test_a_palette_map_with_a_band_of_alpha(cli):
    colours = [(320, "H", 768, np.arange(768, dtype="u2") % 256 * 257)]
    samples = np.uint8([[[0, 0], [0, 0]], [[0, 0], [7, 255]]])
    settings = {"photometric": "minisblack", "extrasamples": ["unassalpha"], "extratags": colours}
    tifffile.imwrite("in.tif", samples, **settings)
    with tifffile.TiffFile("in.tif", mode="r+b") as file:
        file.pages.first.tags["PhotometricInterpretation"].overwrite(3)
    cli("pool in.tif --method mode -o out.tif")
    with rasterio.open("out.tif") as file:
        assert (file.read().item(), file.colormap(1)[7]) == (7, (7, 7, 7, 255))
