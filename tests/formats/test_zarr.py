"""Zarr and OME-Zarr, as other programs write them and read them."""

import os
import random
import shutil
from pathlib import Path

import ngff_zarr
import numpy as np
import pytest
import tifffile
import xarray as xr
import zarr
from generators import noise
from numcodecs import Pickle
from support import assert_same, posix_only, samples_of, spawn

from poolconv import Flip, Options, Pool, apply, process
from poolconv.formats.zarr import chunks

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
VOLUME = noise((2, 6, 40, 50), "u2")


def validate(group):
    pytest.importorskip("ome_zarr_models.v05.image").Image.from_zarr(group)


def write_ngff(path, version="0.5"):
    scale, start = {"z": 2, "y": 0.5, "x": 0.25}, {"z": 1, "y": 20, "x": 30}
    units = dict.fromkeys("zyx", "micrometer")
    image = ngff_zarr.to_ngff_image(VOLUME, list("czyx"), scale, start, axes_units=units)
    ngff_zarr.to_ngff_zarr(path, ngff_zarr.to_multiscales(image, [], chunks=16), version=version)


def write_array(path, array, names="zyx", **settings):
    zarr.create_array(path, data=array, dimension_names=names and list(names), **settings)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ngff_zarr_reads_the_pyramid_of_what_it_wrote(cli, version):
    write_ngff("in.zarr", version)
    cli("pool in.zarr/ --method avg --size 2x2x2 --levels 2 -o out.zarr")
    levels = ngff_zarr.from_ngff_zarr("out.zarr").images
    assert len(levels) == 3
    for number, level in enumerate(levels):
        side = 2**number
        step = Pool("avg", (side,) * 3, ceil=True)
        assert_same(np.asarray(level.data), apply(VOLUME, step, layout="czyx", dtype="u2"))
        assert (list(level.dims), level.axes_units["x"]) == (list("czyx"), "micrometer")
        for axis, scale, start in ("z", 2, 1), ("y", 0.5, 20), ("x", 0.25, 30):
            assert level.scale[axis] == scale * side
            assert level.translation[axis] == start + scale * (side - 1) / 2
    validate(zarr.open_group("out.zarr", mode="r"))


def test_ome_zarr_pys_image_keeps_its_channel_names_through_tiff(cli):
    write_image = pytest.importorskip("ome_zarr.writer").write_image
    write_image(VOLUME, group := zarr.open_group("in.zarr", mode="w"), axes="czyx")
    omero = {
        "channels": [{"label": "DAPI", "color": "0000FF"}, {"label": "GFP", "color": "00FF00"}]
    }
    group.attrs["ome"] = group.attrs["ome"] | {"omero": omero}
    group.create_group("labels")
    assert cli("pool in.zarr -o out.tif --json").json["notes"] == [
        "not carried: labels, other levels"
    ]
    expected = apply(VOLUME, Pool("max"), layout="czyx")
    assert_same(tifffile.imread("out.tif"), expected.swapaxes(0, 1))
    cli("flip out.tif -o again.zarr")
    validate(again := zarr.open_group("again.zarr"))
    channels = again.attrs["ome"]["omero"]["channels"]
    assert [(one["label"], one["color"]) for one in channels] == [
        ("DAPI", "0000FF"),
        ("GFP", "00FF00"),
    ]
    assert_same(zarr.open_array("again.zarr/0")[:], expected[..., ::-1])
    cli("pool in.zarr -o out.npy")
    assert_same(np.load("out.npy"), expected)


def test_the_place_goes_through_ome_tiff_and_back(cli):
    write_ngff("in.zarr")
    cli("flip in.zarr --axis diagonal -o between.tif")
    cli("flip between.tif --axis diagonal -o out.zarr")
    (before,), (after,) = (
        ngff_zarr.from_ngff_zarr(name).images for name in ("in.zarr", "out.zarr")
    )
    for axis in "zyx":
        assert (after.scale[axis], after.translation[axis]) == (
            before.scale[axis],
            before.translation[axis],
        )


def test_a_hyperstacks_axes_are_put_in_the_standards_order(cli):
    stack, metadata = noise((2, 3, 4, 6, 8)), {"unit": "um", "spacing": 3, "finterval": 5}
    tifffile.imwrite(
        "in.tif", stack, imagej=True, resolution=(4, 2), metadata=metadata | {"axes": "TZCYX"}
    )
    assert cli("pool in.tif -o out.zarr --json").json["notes"] == []
    (image,) = ngff_zarr.from_ngff_zarr("out.zarr").images
    assert image.scale == {"t": 5, "c": 1, "z": 3, "y": 1, "x": 0.5}
    assert (image.axes_units["t"], image.axes_units["z"]) == ("second", "micrometer")
    assert_same(np.asarray(image.data), apply(stack, Pool("max"), layout="tzcyx").swapaxes(1, 2))


def test_a_picture_comes_back_from_a_store(cli):
    cli("flip duck.png -o duck.zarr")
    cli("flip duck.zarr -o again.png")
    assert_same(samples_of("again.png"), samples_of("duck.png"))
    assert "agree" in cli("check duck.png --flip horizontal --expect duck.zarr").out
    assert "8x8x3" in cli("plan duck.zarr --pool max").out


@pytest.mark.parametrize("seed", range(30))
def test_any_chunks_and_axes_give_the_arrays_own_result(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(chunks, "_DECODED_BYTES", rng.choice([1, 1 << 20]))
    monkeypatch.setattr(chunks, "_KEPT_BYTES", rng.choice([1, 1 << 20]))
    axes = rng.choice(["zyx", "tczyx", "zyxc", "xyz", "ztyx"])
    array = noise([rng.randint(3, 4 if axis in "tc" else 7) for axis in axes], "i2")
    array = array.astype(rng.choice(["u1", ">i2", "f4"]))
    sides = tuple(rng.randint(2, 5) for _ in axes)
    if seed % 2:
        zarr.create_array(
            "in.zarr", data=array, chunks=sides, zarr_format=2, order=rng.choice("CF")
        )
    else:
        shards = rng.choice([None, tuple(2 * side for side in sides)])
        write_array("in.zarr", array, axes, chunks=sides, shards=shards)
    steps = [Pool("max", (rng.randint(1, 3), 2, 2), ceil=True), Flip("vertical")]
    process("in.zarr", "out.npy", steps, Options(layout=axes if seed % 2 else None))
    assert_same(np.load("out.npy"), apply(array, steps, layout=axes))


@pytest.mark.parametrize("version", [2, 3])
def test_xarrays_missing_value_is_left_out_and_written_for_it(cli, version):
    array = xr.DataArray([[np.nan, 4, np.nan, np.nan]] * 2, dims=("lat", "lon"), name="rain")
    array.to_zarr("in.zarr", zarr_format=version, encoding={"rain": {"_FillValue": -9999.0}})
    assert f"such as {os.path.join('in.zarr', 'rain')}" in cli.refuses("pool in.zarr")
    cli("pool in.zarr/rain --method avg -o out.zarr")
    np.testing.assert_array_equal(xr.open_zarr("out.zarr", consolidated=False)["0"], [[4, np.nan]])
    np.testing.assert_array_equal(samples_of("out.zarr"), [[4, np.nan]])


def test_a_missing_chunk_is_the_fill_value_and_a_damaged_one_is_refused(cli):
    write_array("in.zarr", np.ones((2, 4, 4), "u1"), chunks=(1, 4, 4), fill_value=7)
    os.remove("in.zarr/c/0/0/0")
    cli("pool in.zarr --size 4 -o out.npy")
    assert np.load("out.npy").ravel().tolist() == [7, 1]
    Path("in.zarr/c/1/0/0").write_bytes(b"damage")
    assert "in.zarr: corrupt Zarr" in cli.refuses("pool in.zarr -o out.zarr")


def test_what_is_no_image_names_its_cause(cli):
    plate = zarr.open_group(
        "plate.zarr", attributes={"ome": {"plate": {"wells": [{"path": "A/1"}]}}}
    )
    plate.create_group("A/1", attributes={"ome": {"well": {"images": [{"path": "0"}]}}})
    assert os.path.join("plate.zarr", "A/1", "0") in cli.refuses("pool plate.zarr")
    write_array("bare.zarr", noise((5, 6, 7)), None)
    assert "ambiguous: set --layout" in cli.refuses("pool bare.zarr")
    zarr.create_array("pickle.zarr", shape=(4, 4), dtype="u1", zarr_format=2, compressors=Pickle())
    assert "pickle'" in cli.refuses("pool pickle.zarr")
    Path("bare.zarr/zarr.json").write_text("{")
    assert "corrupt Zarr" in cli.refuses("pool bare.zarr")


def test_only_a_store_is_replaced_and_only_on_request(cli):
    cli("pool duck.png --levels 2 -o out.zarr")
    assert "use --overwrite" in cli.refuses("pool duck.png -o out.zarr")
    assert "is also an input" in cli.refuses("pool out.zarr -o out.zarr --overwrite", status=2)
    assert "holds an input" in cli.refuses("pool out.zarr/0 -o out.zarr --overwrite", status=2)
    assert "Skipped" in cli("pool duck.png -o out.zarr --skip-existing").out
    cli("pool duck.png -o out.zarr/ --overwrite")
    assert sorted(os.listdir("out.zarr")) == ["0", "zarr.json"]
    assert not [name for name in os.listdir() if name.startswith(".")]
    os.mkdir("notes.zarr")
    assert "is no Zarr store" in cli.refuses("pool duck.png -o notes.zarr --overwrite")
    assert "into a pipe" in cli.refuses("pool duck.png --format zarr -o -", status=2)


@pytest.mark.parametrize("format", ["zarr", "tiff"])
def test_stores_in_a_folder_are_a_batch_that_can_be_resumed(cli, format):
    write_array("in/a.zarr", noise((3, 8, 8)))
    shutil.copy("duck.png", "in")
    line = f"pool in --format {format} --levels 2 -o out"
    assert "2 written" in cli(line).out
    os.rename(next(Path("out").glob("a.*")), "moved")
    assert "not what this command makes" in cli.refuses(f"{line} --skip-existing --method min")
    assert "1 written, 1 skipped" in cli(f"{line} --skip-existing").out


@posix_only
def test_a_full_disk_leaves_no_store():
    import resource

    np.save("in.npy", noise((6, 300, 300)))
    before, limit = sorted(os.listdir()), (20_000, 20_000)
    result = spawn(
        "flip in.npy --layout zyx -o out.zarr",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    assert result.stderr == b"poolconv: in.npy: cannot write out.zarr: File too large\n"
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize(
    ("more", "extra"), [("-o a.zarr", "zarr"), (". -o b --scheduler x", "dask")]
)
def test_a_plain_install_names_the_extra_that_it_lacks(more, extra):
    for module in "zarr", "dask", "distributed":
        os.makedirs("absent", exist_ok=True)
        Path("absent", f"{module}.py").write_text("raise ImportError")
    plain = os.environ | {"PYTHONPATH": "absent"}
    assert spawn("pool duck.png --levels 1 -o a.tif", env=plain).returncode == 0
    (line,) = spawn(f"pool {'duck.png ' * (extra == 'zarr')}{more}", env=plain).stderr.splitlines()
    assert f'pip install ".[{extra}]"'.encode() in line


def test_packed_values_keep_their_scale_while_it_holds(cli):
    packing = {"dtype": "i2", "scale_factor": 0.5, "add_offset": 273, "_FillValue": -999}
    xr.Dataset({"v": (("y", "x"), np.full((2, 2), 290.0))}).to_zarr(
        "in.zarr", encoding={"v": packing}
    )
    cli("pool in.zarr/v --method avg -o out.zarr")
    assert xr.open_zarr("out.zarr", consolidated=False)["0"].values.tolist() == [[290]]
    assert "scale, offset and units" in cli("pool in.zarr/v --method sum -o sum.zarr").out


@pytest.mark.parametrize(("positions", "start"), [([4, 6, 8, 10], 5), ([10, 8, 6, 4], 1)])
def test_positions_in_depth_are_carried_only_if_a_scale_can_say_them(cli, positions, start):
    metadata = {"axes": "ZYX", "PhysicalSizeZ": 2.0, "Plane": {"PositionZ": positions}}
    tifffile.imwrite("in.ome.tif", noise((4, 6, 8)), metadata=metadata)
    assert ("positions in depth" in cli("pool in.ome.tif --size 1x1x2 -o out.zarr").out) == (
        start == 1
    )
    assert ngff_zarr.from_ngff_zarr("out.zarr").images[0].translation["z"] == start


def test_a_scale_without_a_unit_goes_through_tiff(cli):
    image = ngff_zarr.to_ngff_image(VOLUME[0], list("zyx"), {"z": 3, "y": 0.5, "x": 0.5})
    ngff_zarr.to_ngff_zarr("in.zarr", ngff_zarr.to_multiscales(image, []), version="0.5")
    cli("pool in.zarr -o out.tif")
    cli("flip out.tif -o out.zarr")
    assert ngff_zarr.from_ngff_zarr("out.zarr").images[0].scale == {"z": 3, "y": 1, "x": 1}


def test_check_finds_the_axes_of_a_stack_by_their_names(cli):
    tifffile.imwrite("in.tif", noise((2, 5, 3, 6, 8)), imagej=True, metadata={"axes": "TZCYX"})
    cli("pool in.tif -o out.zarr")
    cli("check in.tif --pool max --expect out.zarr")
    cli("flip out.zarr -o again.tif")
    cli("check out.zarr --flip horizontal --expect again.tif")
