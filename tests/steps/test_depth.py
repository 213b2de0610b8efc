"""Pooling in depth."""

import os
import random

import numpy as np
import pytest
import reference
import tifffile
import xarray as xr
from generators import DTYPES, noise
from PIL import Image
from support import assert_as_the_reference, assert_same, spawn

from poolconv import Conv, Flip, Pool, Quantize, apply, check, plan
from poolconv.steps.pool import POOL_METHODS

SEEDS = range(int(os.environ.get("POOLCONV_SEEDS", 150)))
CUBE = Pool("avg", size=(2, 2, 2))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_method_matches_the_reference(seed, tiny_tiles):
    rng = random.Random(seed)
    shape = rng.randint(4, 7), rng.randint(4, 9), rng.randint(4, 9), rng.choice([1, 1, 2, 3])
    volume, opaque = noise(shape, rng.choice(DTYPES), seed), None
    volume = volume % 3 if rng.random() < 0.4 else volume
    if rng.random() < 0.3:
        volume = np.ma.MaskedArray(volume, noise(shape, seed=seed + 1) < 100)
    elif shape[3] > 1 and volume.dtype == np.uint8:
        opaque = 255
    method, size = (
        rng.choice(POOL_METHODS),
        (rng.randint(2, 4), rng.randint(1, 4), rng.randint(1, 4)),
    )
    rules = {"ceil": rng.random() < 0.5, "count_padding": method == "avg" and rng.random() < 0.5}
    if min(size) > 1 and rng.random() < 0.5:
        rules["stride"] = size[0], rng.randint(1, 3), rng.randint(1, 3)
        rules["padding"] = tuple(rng.randint(0, 1) for _ in range(4))
    expected = reference.pool_volume(reference.exact(volume), opaque, method, size, **rules)
    settings = {"layout": "zyxc", "alpha": bool(opaque)}
    for tile_bytes in 1 << 20, 100:
        tiny_tiles(tile_bytes)
        assert_as_the_reference(apply(volume, Pool(method, size, **rules), **settings), expected)
    if volume.dtype.kind != "f" and not opaque:
        rounded = apply(volume, Pool(method, size, **rules), dtype="int64", **settings)
        assert_as_the_reference(rounded, expected)


def test_a_tie_goes_to_the_first_by_slice_then_row():
    volume = np.array([[[1, 2], [7, 3]], [[5, 5], [7, 4]]])
    assert apply(volume, Pool("mode", (2, 2, 2)), layout="zyx").tolist() == [[[7]]]


def test_steps_before_and_after_are_as_if_run_alone():
    volume = noise((9, 12, 14))
    steps = [Conv("sobel-x"), Pool("max", (2, 1, 1)), Flip("diagonal"), Quantize("int8")]
    steps += [Pool("sum", (3, 2, 2), ceil=True), Conv("1,2")]
    expected = volume
    for step in steps:
        expected = apply(expected, step, layout="zyx")
    assert apply(volume, steps, layout="zyx").tolist() == expected.tolist()


@pytest.mark.parametrize("axes", ["tzcyx", "ztyx", "yxz", "czyx", "tyx", "xtzy"])
def test_depth_runs_along_z_or_the_one_axis_of_frames(axes):
    lengths = {"t": 4, "z": 6, "c": 2, "y": 4, "x": 8}
    array = noise([lengths[axis] for axis in axes], "u2")
    deep, expected = "z" if "z" in axes else "t", array
    for axis in map(axes.index, (deep, "y", "x")):
        pairs = np.moveaxis(expected, axis, 0)
        expected = np.moveaxis(np.maximum(pairs[::2], pairs[1::2]), 0, axis)
    assert_same(apply(array, Pool("max", (2, 2, 2)), layout=axes), expected)


def test_a_hyperstack_keeps_its_channels_and_times_apart_and_its_spacing_true(cli):
    stack, fields = noise((2, 5, 3, 6, 8), "u2"), {"spacing": 1.5, "unit": "um", "finterval": 4}
    labels = {"Labels": list(map(str, range(30))), "axes": "TZCYX", "zorigin": 4}
    tifffile.imwrite("in.tif", stack, imagej=True, metadata=fields | labels)
    report = cli("pool in.tif --method min --size 2x2x2 -o out.tif --json").json
    assert (report["steps"][0]["dropped"]["slices"], report["unread"]["slices"]) == (1, 1)
    assert (report["frames"], report["notes"]) == (12, ["not carried to the output: slice labels"])
    with tifffile.TiffFile("out.tif") as file:
        assert_same(file.asarray(), stack[:, :4].reshape(2, 2, 2, 3, 3, 2, 4, 2).min((2, 5, 7)))
        found = [file.imagej_metadata[key] for key in ("spacing", "finterval", "zorigin")]
    assert found == [3, 4, 1.75]
    assert "slices" not in cli("pool in.tif -o flat.tif --json").json["unread"]
    assert "1 slice" in cli("pool in.tif --size 2x2x2 -o out.tif").out
    assert "would drop 1 slice" in cli.refuses("pool in.tif --size 2x2x2 --strict")


def test_omes_planes_lie_at_the_mean_of_their_slices(cli):
    planes = {"PositionZ": [0.0, 2, 4, 6, 8], "DeltaT": [1.0, 2, 3, 4, 5]}
    metadata = {"axes": "ZYX", "PhysicalSizeZ": 2.0, "Plane": planes}
    tifffile.imwrite("in.ome.tif", noise((5, 6, 8)), metadata=metadata)
    cli("pool in.ome.tif --size 2x2x2 --ceil -o out.ome.tif")
    with tifffile.TiffFile("out.ome.tif") as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert file.series[0].shape == (3, 3, 4)
    assert pixels["PhysicalSizeZ"] == 4
    found = [(plane["TheZ"], plane["PositionZ"], plane["DeltaT"]) for plane in pixels["Plane"]]
    assert found == [(0, 1, 1.5), (1, 5, 3.5), (2, 8, 5)]


def test_an_animation_keeps_its_length_and_a_pipe_is_counted(cli):
    first, *others = (Image.fromarray(frame) for frame in noise((4, 6, 8)))
    first.save("in.png", save_all=True, append_images=others, duration=[10, 20, 30, 40])
    cli("pool in.png --size 1x1x2 -o out.png")
    with Image.open("out.png") as animation:
        animation.seek(1)
        assert (animation.n_frames, animation.info["duration"]) == (2, 70)
    piped = b"".join(b"P5 1 1 255\n" + bytes([value]) for value in (1, 5, 9, 3))
    result = spawn("pool - --size 1x1x2 -o -", input=piped)
    assert [picture[-1] for picture in result.stdout.split(b"P5")[1:]] == [5, 9]


def test_coordinates_in_depth_move_to_the_centres():
    array = xr.DataArray(noise((2, 4, 2, 2)), {"z": [0, 10, 20, 30]}, ("time", "z", "y", "x"))
    assert apply(array, CUBE).z.values.tolist() == [5, 25]


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("pool zyx.tif --size 2x2x2 --stride 1", 2, "stride in depth"),
        ("pool zyx.tif --size 2 --stride 2x2x2", 2, "stride in depth"),
        ("pool zyx.tif --size 3x3x2 --padding 1", 2, "depth has no padding"),
        ("pool zyx.tif --size 2x2x2 --dilation 2", 2, "no dilation"),
        ("pool zyx.tif --size 2x2x0", 2, "at least 1"),
        ("conv zyx.tif --kernel box --size 3x3x3", 2, "WIDTHxHEIGHT"),
        ("pool zyx.tif --size 2x2x9", 1, "deeper than its input of 5"),
        ("pool duck.png --size 2x2x2", 1, "deeper than its input of 1"),
        ("pool cyx.tif --size 2x2x2", 1, "its frames are channels"),
        ("pool unnamed.tif --size 2x2x2", 1, "several axes of frames"),
        ("pool zyx.tif --size 2x2x2 --show", 2, "cannot be explained or drawn"),
        ("explain zyx.tif --pool max,size=2x2x2 --row 0 --col 0", 2, "cannot be explained"),
    ],
)
def test_what_has_no_depth_is_refused(cli, line, status, cause):
    for axes in "ZYX", "CYX":
        tifffile.imwrite(
            f"{axes.lower()}.tif", noise((5, 6, 8)), imagej=True, metadata={"axes": axes}
        )
    tifffile.imwrite("unnamed.tif", noise((2, 5, 6, 8)))
    assert cause in cli.refuses(line, status=status)


def test_a_step_in_depth_is_spelled_as_it_is_typed():
    step = Pool("avg", (2, 3, 4), stride=(1, 2), padding=(1, 1), ceil=True)
    assert str(step) == "pool avg,size=4x3x2,stride=2x1x2,padding=1,1,1,1,ceil=true"
    assert Pool.parse(str(step).removeprefix("pool ")) == step
    assert plan((8, 8), [CUBE, CUBE], slices=11).unread_slices == 3


@pytest.mark.parametrize("method", ["avg", "median"])
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_check_compares_a_volume_and_names_the_cause(method, dtype):
    volume, step = noise((5, 8, 10), dtype), Pool(method, (2, 2, 2))
    assert check(volume, step, apply(volume, step, layout="zyx"), layout="zyx")
    for cause, other in ("method", {"method": "max"}), ("ceil", {"ceil": True}):
        theirs = apply(volume, step.replace(**other), layout="zyx")
        assert check(volume, step, theirs, layout="zyx").causes == [cause]
