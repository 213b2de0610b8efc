"""Missing values and palettes, through files."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from generators import noise
from PIL import Image
from support import assert_same, read_png, samples_of, spawn, write_png

from poolconv import Conv, Flip, Options, Pool, apply, process

NODATA_TAG = 42113


def write_map(samples, nodata, path="in.tif", **settings):
    tifffile.imwrite(path, samples, extratags=[(NODATA_TAG, "s", 0, str(nodata), True)], **settings)


def read_map(path="out.tif"):
    with tifffile.TiffFile(path) as file:
        return file.asarray(), float(file.pages.first.tags[NODATA_TAG].value)


def test_an_average_leaves_the_nodata_value_out(cli):
    write_map(np.int16([[100, 100, -9999, -9999], [100, -9999, -9999, -9999]]), -9999)
    assert cli("pool in.tif --method avg -o out.tif --json").json["missing"] == {
        "input": 5,
        "output": 1,
    }
    samples, nodata = read_map()
    assert (samples.tolist(), samples.dtype, nodata) == ([[100, -9999]], np.int16, -9999)
    assert "Missing: 5 samples in the input, 5 in the output." in cli("flip in.tif -o out.tif").out
    assert read_map()[1] == -9999
    assert cli("pool in.tif --method avg --format txt -o -").out == "100 NaN\n"
    assert cli("pool in.tif --method avg --nodata none --format txt -o -").out == "-2424.75 -9999\n"
    assert cli("pool in.tif --method avg --nodata 100 --format txt -o -").out == "-9999 -9999\n"


def test_a_masked_array_in_is_a_masked_array_out():
    image = np.ma.masked_equal([[1, 99], [3, 5]], 99)
    assert apply(image, Pool("avg")).tolist() == [[3]]
    assert apply(image, Conv("1,1")).tolist() == [[None], [8]]
    assert apply(image, Flip("diagonal"), dtype="u1").tolist() == [[1, 3], [None, 5]]


@pytest.mark.parametrize("nodata", ["nan", "-3.4028235e+38", "-3.40282306073709653e+38", "-9999.9"])
def test_floats_as_tags_spell_them(cli, nodata):
    write_map(np.float32([[2, float(nodata)], [4, 6]]), nodata)
    assert cli("pool in.tif --method avg --format txt -o -").out == "4\n"
    assert cli("conv in.tif --kernel 1,1 --format txt -o -").out == "NaN\n10\n"


def test_nan_is_not_missing_under_another_tag(cli):
    write_map(np.float32([[2, np.nan, 1, -1], [4, 6, 3, -1]]), -1)
    assert cli("pool in.tif --method avg --format txt -o -").out == "NaN 2\n"
    assert cli("pool in.tif --method avg --nan omit --format txt -o -").out == "4 2\n"


@pytest.mark.parametrize(
    ("samples", "nodata", "step", "expected"),
    [
        (np.uint8([[99, 101, 100, 100]]), 100, "--pool avg,size=2x1", [100, None]),
        (np.int16([[-1, 1, 0, 0]]), 0, "--pool avg,size=2x1", [0, None]),
        (np.uint8([[7, 7, 0, 9]]), 0, "--conv 1,-1", [0, None, None]),
        (np.float32([[-1, 1, 0, 0]]), 0, "--pool avg,size=2x1", [0, None]),
        (np.int8([[-5, 0]]), 0, "--activation relu", [0, None]),
    ],
)
def test_no_real_result_passes_for_missing(cli, samples, nodata, step, expected):
    write_map(samples, nodata)
    assert "missing samples are" in cli(f"run in.tif {step} -o out.tif").out
    written, tag = read_map()
    assert np.ma.masked_where(np.isnan(written) | (written == tag), written).tolist() == [expected]


def test_a_type_with_no_value_to_spare_gets_a_mask(cli):
    write_map(np.int16([[10, -1, 30]]), -1)
    cli("flip in.tif --range normalize --dtype uint8 -o out.tif")
    np.testing.assert_array_equal(samples_of("out.tif"), [[255, np.nan, 0]])


def test_missing_pixels_are_transparent_or_white(cli):
    write_map(np.uint8([[[255, 0, 0], [0, 0, 0]]]), 0, photometric="rgb")
    cli("flip in.tif -o out.png")
    assert read_png("out.png").tolist() == [[[0, 0, 0, 0], [255, 0, 0, 255]]]
    cli("flip in.tif -o out.ppm")
    assert samples_of("out.ppm").tolist() == [[[255, 255, 255], [255, 0, 0]]]
    write_png("alpha.png", np.uint8([[[7, 255], [9, 7]]]))
    cli("flip alpha.png --nodata 7 -o out.png")
    assert read_png("out.png").tolist() == [[[9, 7], [0, 0]]]


def test_a_range_ignores_what_is_missing(cli):
    write_map(np.float32([[10, -9999, 30]]), -9999)
    report = cli("flip in.tif --range normalize -o out.png --json").json
    assert report["clipped"] == {"low": 0, "high": 0}
    assert read_png("out.png").tolist() == [[[255, 255], [0, 0], [0, 255]]]


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("steps", [[Pool("min", 2, stride=7)], [Flip("vertical"), Pool("avg", 9)]])
def test_each_missing_sample_is_counted_once(tiny_tiles, suffix, steps):
    samples = noise((70, 30)) // 32
    Image.fromarray(samples).save(f"in.{suffix}")
    tiny_tiles(200)
    report = process(f"in.{suffix}", "out.npy", steps, Options(nodata=0))
    expected = apply(np.ma.masked_equal(samples, 0), steps)
    assert report.missing == ((samples == 0).sum(), expected.mask.sum())
    assert_same(np.load("out.npy"), expected.astype("f4").filled(np.nan))


def test_nodata_in_a_pipe():
    spawn(
        "pool - --method avg --size 2x1 --nodata 100 -o out.tif",
        input=b"P5 4 1 255\ncedd",
        check=True,
    )
    np.testing.assert_array_equal(samples_of("out.tif"), [[100, np.nan]])


def test_explain_shows_what_is_missing(cli):
    write_map(np.int16([[100, 50], [30, -9999]]), -9999)
    out = cli("explain in.tif --pool avg --row 0 --col 0").out
    assert ["r1", "30", "--"] in [line.split() for line in out.splitlines()]
    assert "180 / 3 = 60" in out
    assert cli("explain in.tif --conv 1,1 --row 1 --col 0 --json").json["value"] is None
    cli("pool in.tif --show --figure figure.png --save-steps steps")


def write_mask(labels, palette):
    picture = Image.fromarray(np.uint8(labels))
    picture.putpalette(np.uint8(palette).tobytes())
    picture.save("mask.png")


def test_palette_says_how_a_picture_is_read(cli):
    write_mask([[2, 0], [0, 1]], [[9, 9, 9], [50, 0, 0], [0, 30, 0]])
    assert "--palette indices" in cli("pool mask.png -o out.npy").out
    assert np.load("out.npy").tolist() == [[[50, 30, 9]]]
    assert cli("pool mask.png --palette indices --method sum --format txt -o -").out == "3\n"
    assert "--palette colours" in cli("pool mask.png --method mode -o out.png").out
    cli("pool mask.png --palette indices -o out.png")
    assert (Image.open("out.png").mode, Image.open("out.png").getpixel((0, 0))) == ("P", 2)
    cli("pool mask.png --palette colours --method mode -o out.png")
    assert Image.open("out.png").mode == "RGB"


@pytest.mark.parametrize("seed", range(12))
def test_every_view_of_a_mask_has_the_colours_that_were_written(cli, seed):
    palette = noise((5, 3), seed=seed)
    palette[3] = palette[1]  # Two labels of one colour must not vote together.
    write_mask(labels := noise((12, 12), seed=seed) % 5, palette)
    steps = f"--pool mode,size={2 + seed % 3} --flip diagonal"
    cli(f"run mask.png {steps} -o out.png --save-steps steps --figure figure.png")
    expected = palette[apply(labels, [Pool("mode", 2 + seed % 3), Flip("diagonal")])]
    assert_same(read_png("out.png"), expected)
    assert_same(np.load(Path("steps", "mask.2-flip.npy")), expected)
    assert (
        cli(f"explain mask.png {steps} --row 1 --col 2 --json").json["value"] == expected[1, 2, 0]
    )


def test_a_mask_with_nodata_keeps_its_labels(cli):
    write_mask([[0, 0, 0, 0], [0, 2, 0, 0]], noise((3, 3)))
    cli("pool mask.png --method mode --nodata 0 -o out.png")
    assert np.asarray(Image.open("out.png")).tolist() == [[2, 0]]
    assert read_png("out.png")[0, :, 3].tolist() == [255, 0]


def test_save_steps_fails_before_anything_is_written(cli):
    for shape in (4, 4), (6, 6):
        tifffile.imwrite("in.tif", noise(shape), append=True)
    assert "--frame" in cli.refuses("pool in.tif --save-steps steps")


@pytest.mark.parametrize("output", ["out.tif --dtype uint8", "out.png --dtype uint8", "out.bmp"])
@pytest.mark.parametrize("dtype", ["u2", "i4"])
def test_labels_are_neither_scaled_nor_clipped(cli, output, dtype):
    tifffile.imwrite("in.tif", np.array([[1, 1, 7, 7]] * 2, dtype))
    cli(f"pool in.tif --method mode -o {output}")
    assert samples_of(output.split()[0], palette="indices").tolist() == [[1, 7]]
    tifffile.imwrite("in.tif", np.array([[1, 1, 300, 300]] * 2, dtype))
    assert "cannot hold the label 300" in cli.refuses(f"pool in.tif --method mode -o {output}")


def test_floats_of_any_range_can_become_integers_beside_a_nodata_value(cli):
    np.save("in.npy", np.array([[1, 4, 9, 20]], "f4"))
    cli("run in.npy --nodata 1 --conv=-1,1 --dtype uint8 --range clip -o out.npy")
    assert np.load("out.npy")[0, 1:].tolist() == [5, 11]
