"""GeoTIFFs, as GDAL reads them."""

import numpy as np
import pytest
import rasterio
import tifffile
from gdal_oracle import NORTH_UP, write_map
from generators import noise
from rasterio.enums import MaskFlags
from rasterio.transform import Affine
from support import assert_same

from poolconv.inputs import Input
from poolconv.options import Options

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
HEIGHT, WIDTH = 23, 30
FLIPS = ["horizontal", "vertical", "both", "diagonal", "anti-diagonal"]
STEPS = [
    "--pool avg",
    "--pool avg,size=3,stride=2,padding=1",
    "--pool avg,size=2,stride=3,dilation=3",
    "--pool avg,size=3x2,stride=2x3,padding=same",
    "--pool avg,size=4,ceil=true",
    "--conv box,size=3,dilation=2,padding=full",
    *(f"--pool avg,size=3x2,stride=2x1 --flip {flip} --pool avg,size=2x3" for flip in FLIPS),
    "--flip diagonal --flip vertical --pool avg,size=1x2 --flip anti-diagonal",
]


def centres(transform, shape):
    rows, columns = np.indices(shape) + 0.5
    a, b, c, d, e, f = transform[:6]
    return np.array([a * columns + b * rows + c, d * columns + e * rows + f])


def assert_holds_its_own_place(values, transform):
    """An average of coordinates is its window's centre, wherever the window is whole."""
    inner = np.s_[:, 4:-4, 4:-4] if min(values.shape[1:]) > 12 else np.s_[:, 1:-1, 1:-1]
    assert values[inner].size
    np.testing.assert_allclose(values[inner], centres(transform, values.shape[1:])[inner], 1e-11)


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("raster", ["Area", "Point"])
@pytest.mark.parametrize("transform", [NORTH_UP, Affine(3, 1, 500, 2, -5, 900)])
def test_each_pixel_lies_at_its_windows_centre(cli, steps, raster, transform):
    bands = centres(transform, (HEIGHT, WIDTH))
    write_map("in.tif", bands, {"AREA_OR_POINT": raster}, transform=transform)
    cli(f"run in.tif {steps} -o out.tif")
    with rasterio.open("out.tif") as file:
        assert (file.crs, file.tags()["AREA_OR_POINT"]) == ("EPSG:32611", raster)
        assert_holds_its_own_place(file.read(), file.transform)


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("is_point", [False, True])
def test_control_points_move_with_their_pixels(cli, steps, is_point):
    half = is_point / 2
    places = [(0, 0), (25, 3), (4, 20)]
    ties = [(x - half, y - half, 0, 440000 + 30 * x, 3750000 - 20 * y, 0) for x, y in places]
    keys = (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1 + is_point, 3072, 0, 1, 32611)
    tags = [(33922, "d", 18, np.ravel(ties)), (34735, "H", 16, keys)]
    bands = centres(NORTH_UP, (HEIGHT, WIDTH))
    tifffile.imwrite("in.tif", bands, planarconfig="separate", extratags=tags)
    cli(f"run in.tif {steps} -o out.tif")
    with rasterio.open("out.tif") as file:
        points, crs = file.gcps
        fit = np.linalg.solve([[p.col, p.row, 1] for p in points], [[p.x, p.y] for p in points])
        assert crs == "EPSG:32611"
        assert_holds_its_own_place(file.read(), fit.T.ravel())


@pytest.mark.parametrize("orientation", range(1, 9))
def test_place_survives_being_turned_upright(cli, orientation):
    tags = [
        (274, "H", 1, orientation),
        (33550, "d", 3, (30, 20, 0)),
        (33922, "d", 6, (2, 1, 0, 440060, 3749980, 0)),
    ]
    bands = centres(NORTH_UP, (HEIGHT, WIDTH))
    tifffile.imwrite("in.tif", bands, planarconfig="separate", extratags=tags)
    cli("run in.tif --pool avg,size=3x2,stride=2x3 -o out.tif")
    with rasterio.open("out.tif") as file:
        assert_holds_its_own_place(file.read(), file.transform)


def test_a_global_pool_covers_the_whole_map(cli):
    write_map("in.tif", noise((1, HEIGHT, WIDTH)))
    cli("run in.tif --pool avg,size=global -o out.tif")
    with rasterio.open("in.tif") as before, rasterio.open("out.tif") as after:
        assert after.bounds == before.bounds


@pytest.fixture
def bands():
    write_map("in.tif", noise((3, 8, 8), "uint16"), {"SOURCE": "survey"})
    with rasterio.open("in.tif", "r+") as file:
        file.descriptions, file.units = ("red", "près & loin", "swir"), ("K", "m", "m")
        file.scales, file.offsets = (0.5, 2, 1), (10, 0, -3)
        file.update_tags(1, STATISTICS_MEAN="7", WAVELENGTH="665")
        file.build_overviews([2])


@pytest.mark.parametrize(
    ("steps", "scale", "names"),
    [
        ("--pool avg", True, True),
        ("--conv gaussian --flip both", True, True),
        ("--pool max --dtype float32", True, True),
        ("--pool sum", False, True),
        ("--conv sobel-x", False, True),
        ("--pool max --range normalize", False, True),
        ("--pool max --dtype uint8", False, True),
        ("--pool max --gray", False, False),
        ("--conv weights.npy", False, False),
    ],
)
def test_scale_and_names_stay_while_they_are_true(cli, bands, steps, scale, names):
    np.save("weights.npy", np.ones((3, 3, 1, 1)))
    (note,) = (n for n in cli(f"run in.tif {steps} -o out.tif --json").json["notes"] if "carr" in n)
    assert ("scale and offset" not in note, "band names" not in note) == (scale, names)
    assert "statistics" in note
    assert "overviews" in note
    with rasterio.open("in.tif") as before, rasterio.open("out.tif") as after:
        for key in "scales", "offsets", "units":
            assert (getattr(after, key) == getattr(before, key)) == scale
        assert after.descriptions == (before.descriptions if names else (None,) * after.count)
        assert after.tags(1) == ({"WAVELENGTH": "665"} if names else {})
        assert (after.tags()["SOURCE"], after.crs) == ("survey", before.crs)
        assert not names or after.colorinterp == before.colorinterp


@pytest.mark.parametrize("suffix", ["png", "jpg", "npy"])
def test_other_formats_name_what_they_lose(cli, bands, suffix):
    notes = " ".join(cli(f"pool in.tif -o out.{suffix} --json").json["notes"])
    assert all(name in notes for name in ("georeferencing", "band names", "scale and offset"))


def test_rpcs_are_noted(cli):
    tifffile.imwrite("in.tif", noise((4, 4)), extratags=[(50844, "d", 92, (1.0,) * 92)])
    assert "RPCs" in cli("pool in.tif").out


@pytest.mark.parametrize(
    ("dtype", "text", "nodata"),
    [
        ("int16", "-9999", -9999),
        ("int16", "-9999.0", -9999),
        ("uint64", str(2**64 - 1), 2**64 - 1),
        ("uint8", "-9999", None),
        ("uint8", "nan", None),
        ("float32", "nan", float("nan")),
        ("float32", "-3.4e38", float(np.float32(-3.4e38))),
        ("float32", "-1.7e308", None),
        ("float64", "0,5", 0.5),
    ],
)
def test_the_nodata_tag_names_a_sample(dtype, text, nodata):
    tifffile.imwrite("in.tif", np.zeros((2, 2), dtype), extratags=[(42113, "s", 0, text)])
    opened = Input("in.tif", Options())
    opened.close()
    header = opened.images[0].header
    assert repr(header.nodata) == repr(nodata)
    assert bool(header.notes) == (nodata is None)


def test_a_mask_page_hides_samples_and_is_no_frame():
    bands, real = noise((3, 40, 50)), noise((40, 50)) > 99
    write_masked_map("in.tif", bands, real, tiled=True, blockxsize=16, blockysize=16)
    with rasterio.open("in.tif", "r+") as file:
        file.build_overviews([2])
    opened = Input("in.tif", Options())
    (image,) = opened.images
    (band,) = (frame.read(range(10, 35)) for frame in image.frames(1))
    opened.close()
    assert image.header.masked
    assert_same(band.data, np.moveaxis(bands, 0, 2)[10:35])
    assert_same(band.mask, np.dstack([~real[10:35]] * 3))


def write_masked_map(path, bands, real, **settings):
    write_map(path, bands, **settings)
    with rasterio.open(path, "r+") as file:
        file.write_mask(real)


def averaged(bands):
    """Of 2x2 windows in the last two axes, leaving out what is masked."""
    *outer, height, width = bands.shape
    return bands.reshape(*outer, height // 2, 2, width // 2, 2).mean(axis=(-3, -1))


def assert_masked_alike(actual, expected):
    np.testing.assert_array_equal(np.ma.getmaskarray(actual), expected.mask)
    np.testing.assert_allclose(actual.compressed(), expected.compressed(), atol=0.5)


@pytest.mark.parametrize("compression", ["fast", "small"])
@pytest.mark.parametrize("size", [(6, 10), (1200, 602)])
def test_gdal_reads_our_mask_page(cli, compression, size):
    bands, real = noise((3, *size)), noise(size, seed=1) > 180
    write_masked_map("in.tif", bands, real)
    cli(f"run in.tif --pool avg --flip vertical --compression {compression} -o out.tif")
    expected = averaged(np.ma.MaskedArray(bands, [~real] * 3))[:, ::-1]
    with rasterio.open("out.tif") as file:
        assert (file.nodata, file.mask_flag_enums[0]) == (None, [MaskFlags.per_dataset])
        assert_masked_alike(file.read(masked=True), expected)


@pytest.mark.parametrize(("dtype", "nodata"), [("int16", -9999), ("float32", np.nan), ("uint8", 0)])
def test_gdal_reads_our_nodata_tag(cli, dtype, nodata):
    bands = np.ma.MaskedArray(noise((2, 32, 32)) // 2 + 1, noise((2, 32, 32), seed=1) > 80, dtype)
    bands[:, :16, :16] = np.ma.masked  # A whole tile, which the file leaves out.
    sparse = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}
    write_map("in.tif", bands.filled(nodata), nodata=nodata, **sparse)
    cli("pool in.tif --method avg -o out.tif")
    with rasterio.open("out.tif") as file:
        np.testing.assert_equal(file.nodata, nodata)
        assert_masked_alike(file.read(masked=True), averaged(bands))


def test_the_nodata_of_a_one_bit_map_is_read_like_its_samples(cli):
    bits = noise((1, 6, 8)) // 128
    write_map("in.tif", bits, nodata=1, nbits=1)
    cli("flip in.tif -o out.tif")
    with rasterio.open("out.tif") as file:
        np.testing.assert_array_equal(file.read_masks() == 0, bits[..., ::-1])


def test_each_frame_keeps_its_own_mask(cli):
    frames, real = noise((3, 6, 10)), noise((3, 6, 10), seed=1) > 180
    real[1] = True
    with tifffile.TiffWriter("in.tif") as file:
        for frame, mask in zip(frames, real, strict=True):
            file.write(frame, metadata=None)
            if not mask.all():
                file.write(mask, photometric="mask", subfiletype=4, metadata=None)
    cli("flip in.tif -o once.tif")
    cli("flip once.tif -o twice.tif")
    cli("pool twice.tif --method avg -o out.npy")
    result = np.ma.masked_invalid(np.load("out.npy")[..., 0])
    assert_masked_alike(result, averaged(np.ma.MaskedArray(frames, ~real)))
    assert_same(tifffile.imread("twice.tif", series=1), real)
