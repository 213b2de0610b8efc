"""Which axes of an array are which: named by the user or by xarray, and never guessed."""

import itertools
import random
from pathlib import Path

import dask.array
import numpy as np
import pytest
import tifffile
import xarray
from generators import noise
from support import assert_same, spawn

from poolconv import Conv, Flip, Options, Pool, PoolconvError, apply, check, explain, process

LAYOUTS = [
    "".join(order)
    for count in range(4)
    for others in itertools.combinations("tzc", count)
    for order in itertools.permutations([*others, "y", "x"])
]
LENGTHS = {"t": 2, "z": 3, "c": 5, "y": 6, "x": 8}


def summed(array, layout):
    """Of 2x2 windows."""
    for axis in map(layout.index, "yx"):
        array = np.add.reduceat(array, range(0, array.shape[axis], 2), axis, dtype="u2")
    return array


@pytest.mark.parametrize("layout", sorted({*random.Random(0).sample(LAYOUTS, 50), "tczyx", "zyx"}))
def test_the_output_has_the_inputs_axes_in_their_order(cli, layout):
    array = noise([LENGTHS[axis] for axis in layout])
    expected = summed(array, layout)
    assert_same(apply(array, Pool("sum"), layout=layout), expected)
    np.save("in.npy", array)
    cli(f"pool in.npy --method sum --layout {layout} -o out.npy")
    assert_same(np.load("out.npy"), expected)
    cli(f"check in.npy --pool sum --layout {layout} --expect out.npy")
    assert check(array, Pool("sum"), expected, layout=layout)
    if "z" in layout or "t" in layout:
        cli(f"pool in.npy --method sum --layout {layout} -o out.tif")
        with tifffile.TiffFile("out.tif") as file:
            assert file.series[0].axes == layout.upper()
            assert_same(file.asarray(), expected)


@pytest.mark.parametrize("layout", ["czyx", "yxz", "zcyx"])
def test_axes_pass_through_pipes(layout):
    np.save("in.npy", array := noise([LENGTHS[axis] for axis in layout]))
    piped = spawn(f"pool - --method sum --layout {layout}", input=Path("in.npy").read_bytes())
    Path("out.npy").write_bytes(piped.stdout)
    assert_same(np.load("out.npy"), summed(array, layout))


@pytest.mark.parametrize("layout", ["tzcyx", "tczyx", "yxztc"])
def test_a_stack_becomes_an_array_by_the_names_of_its_axes(cli, layout):
    tifffile.imwrite("in.tif", stack := noise((2, 3, 5, 6, 8)), imagej=True)
    cli(f"pool in.tif --method sum --layout {layout} -o out.npy")
    assert_same(np.load("out.npy"), summed(stack, "tzcyx").transpose([*map("tzcyx".index, layout)]))
    assert "whose axes are TZC" in cli.refuses("pool in.tif --layout zyx -o other.npy")


def test_axes_come_and_go_with_channels_and_frames(cli):
    Path("in").mkdir()
    np.save("in/a.npy", volume := noise((3, 6, 8)))
    np.save("weights.npy", np.ones((2, 1, 1, 1)))
    cli("run in/a.npy --layout zyx --flip both --frame 1 -o one.npy")
    assert_same(np.load("one.npy"), volume[1, ::-1, ::-1])
    cli("check in/a.npy --layout zyx --flip both --frame 1 --expect one.npy")
    for _ in range(2):
        cli("run in --layout zyx --conv weights.npy -o out --skip-existing")
    assert_same(np.load("out/a.npy"), np.stack([volume] * 2, axis=3))
    cli("check in/a.npy --layout zyx --conv weights.npy --expect out/a.npy")


@pytest.mark.parametrize(
    ("shape", "choices"),
    [
        (
            (40, 10, 13),
            ["hwc for 13 channels of 10x40", "chw for 40 channels", " zyx for 40 separ"],
        ),
        ((1, 6, 6, 6), ["hwc for 6 channels", "chw for 6 channels", "tzyx for 6 separate slices"]),
        ((3, 4, 4), ["hwc for 4 channels", "chw for 3 channels"]),
        ((1, 64, 4, 4), ["hwc for 4 channels", "chw for 64 channels"]),
        ((2, 2, 2, 4, 3), ["such as tczyx"]),
    ],
)
def test_a_doubtful_shape_asks_for_a_layout(cli, shape, choices):
    np.save("in.npy", array := noise(shape))
    assert all(choice in cli.refuses("pool in.npy") for choice in choices)
    with pytest.raises(PoolconvError, match=f"`layout`.*{choices[0]}"):
        apply(array, Pool())


@pytest.mark.parametrize("layout", ["zy", "yyx", "nchw", "dyx", ""])
def test_a_layout_has_y_and_x_and_no_letter_twice(layout):
    with pytest.raises(PoolconvError, match="unknown layout"):
        apply(noise((2, 2, 2)), Pool(), layout=layout)


def test_a_layout_has_a_letter_for_each_axis():
    with pytest.raises(PoolconvError, match="a letter for each axis"):
        apply(noise((2, 8, 8, 3)), Pool(), layout="zyx")


def test_slices_vote_apart():
    labels = np.uint8([[[1, 1], [2, 3]], [[4, 5], [6, 6]]])
    assert apply(labels, Pool("mode"), layout="zyx").ravel().tolist() == [1, 6]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("slices", "method", "result"), [(4, "sum", 400), (3, "mode", 100)])
def test_slices_that_tifffile_tags_as_colours(cli, slices, method, result):
    settings = {"photometric": "rgb", "planarconfig": "separate"}  # What it does unasked.
    tifffile.imwrite("in.tif", np.full((slices, 8, 8), 100, "u2"), **settings)
    assert "zyx for slices" in cli.refuses(f"pool in.tif --method {method}")
    assert cli(f"pool in.tif --method {method} --layout zyx -o out.tif --json").json["frames"] > 1
    np.testing.assert_array_equal(tifffile.imread("out.tif"), np.full((slices, 4, 4), result))
    assert cli(f"pool in.tif --method {method} --layout cyx --json").json["frames"] == 1


def test_masks_inside_other_containers_are_kept():
    rows = np.ma.masked_equal([[100, 100], [100, -9999]], -9999)
    lazy = dask.array.from_array(rows, chunks=1)
    for image in lazy, list(rows), [[100, 100], [100, np.ma.masked]]:
        result = apply(image, Pool("avg"))
        assert (result.compute() if hasattr(result, "compute") else result).tolist() == [[100]]
    assert apply([list(rows)] * 2, Pool("avg"), layout="zyx").ravel().tolist() == [100, 100]


def test_apply_takes_a_nodata_value():
    image = np.array([[100, 100, -1, -1], [100, -1, -1, -1]])
    assert apply(image, Pool("avg"), nodata=-1).tolist() == [[100, None]]
    assert apply(np.ma.masked_equal(image, -1), Pool("sum"), nodata="none").tolist() == [[299, -4]]


def cube(dims=("time", "lat", "lon"), **attrs):
    """Each sample is its own longitude."""
    coords = {"time": [1999, 2000], "lat": np.arange(60, 48, -2), "lon": 0.5 * np.arange(8)}
    values = np.broadcast_to(coords["lon"], (2, 6, 8))
    return xarray.DataArray(values, coords, list(coords), "heat", attrs).transpose(*dims)


@pytest.mark.parametrize("dims", list(itertools.permutations(["time", "lat", "lon"])))
def test_a_data_array_is_pooled_as_xarray_would(dims):
    heat = cube(dims, units="K")
    heat = heat.assign_coords(area=heat.lat * heat.lon, sensor=("time", ["a", "b"]))
    xarray.testing.assert_identical(apply(heat, Pool("avg")), heat.coarsen(lat=2, lon=2).mean())
    assert explain(heat, Pool("avg"), 0, 1, Options(frame=0)).value == 1.25


@pytest.mark.parametrize(
    "steps",
    [
        [Conv("box", size=(1, 3), dilation=2), Flip("both")],
        [Pool("avg", (2, 3), stride=2), Flip("diagonal"), Pool("avg", (2, 1))],
    ],
)
def test_each_coordinate_lies_at_its_windows_centre(steps):
    result = apply(cube(), steps)
    xarray.testing.assert_allclose(result, result.lon.broadcast_like(result))


def test_coordinates_go_on_over_padding():
    result = apply(cube(), Conv("1,1,1", padding=(0, 2)))
    assert result.lon.values.tolist() == [0.5 * n for n in range(-1, 9)]


def test_longitudes_wrap_round():
    heat = cube().assign_coords(lon=np.arange(357, 365) % 360)
    assert apply(heat, Pool()).lon.values.tolist() == [357.5, 359.5, 1.5, 3.5]


def test_attributes_stay_while_they_are_true():
    heat = cube(units="K", source="model").assign_coords(spatial_ref=0)
    heat.spatial_ref.attrs["GeoTransform"] = "-0.25 0.5 0 61 0 -2"
    heat.spatial_ref.attrs["gcps"] = {"features": [{"properties": {"row": 6, "col": 8}}]}
    result = apply(heat, Pool("sum"))
    assert result.spatial_ref.gcps["features"] == [{"properties": {"row": 3, "col": 4}}]
    assert result.attrs == {"source": "model"}
    assert result.spatial_ref.GeoTransform == "-0.25 1.0 0.0 61.0 0.0 -4.0"


def test_a_fill_value_marks_missing_samples():
    samples = np.int16([[100, 100, -1, -1], [100, -1, -1, -1]])
    stored = xarray.DataArray(samples, dims=["y", "x"], name="v", attrs={"_FillValue": -1})
    decoded = xarray.decode_cf(stored.to_dataset()).v
    older = stored.drop_attrs().assign_attrs(missing_value=-1)
    for given in stored, decoded, stored.chunk(1), older:
        np.testing.assert_array_equal(apply(given, Pool("avg")), [[100, np.nan]])
    for result in apply(stored, Pool("min")), apply(stored, Pool("avg"), dtype="i2"):
        assert (result.values.tolist(), result.attrs) == ([[100, -1]], {"_FillValue": -1})
    with pytest.raises(PoolconvError, match="no value left"):
        apply(stored, Conv("1", bias=-101), dtype="i2")


def test_only_a_dimension_of_bands_is_channels():
    labels = xarray.DataArray(np.uint8([[[1, 1], [2, 3]], [[4, 5], [6, 6]]]), dims=["z", "y", "x"])
    assert apply(labels, Pool("mode")).values.ravel().tolist() == [1, 6]
    mixed = apply(labels.rename(z="band"), Conv(np.ones((3, 2, 1, 1))))
    assert dict(mixed.sizes) == {"band": 3, "y": 2, "x": 2}


def test_messages_leave_names_alone_and_name_real_keywords():
    with pytest.raises(PoolconvError, match=r"^scan--left --gray\.png: No such file"):
        explain("scan--left --gray.png", Pool(), 0, 0)
    with pytest.raises(PoolconvError, match=r"raise `Options\(max_pixels=\.\.\.\)`"):
        explain("duck.png", Pool(), 0, 0, Options(max_pixels=9))
    with pytest.raises(PoolconvError, match="raise `max_pixels`"):
        apply(noise((4, 4)), Pool(), max_pixels=9)
    with pytest.raises(PoolconvError, match="or use a grey image"):
        apply(noise((4, 5, 3)), Conv(np.ones((1, 1, 1, 1))))
    with pytest.raises(PoolconvError, match="raise --max-pixels"):
        process("duck.png", "out.png", Pool(), Options(max_pixels=9))


def test_a_limit_of_zero_is_refused():
    with pytest.raises(PoolconvError, match="at least 1"):
        apply(noise((4, 4)), Pool(), max_pixels=0)
