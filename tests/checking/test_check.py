"""`check`: what it takes for their result, when values agree, and what it reports."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from support import COMMAND, PEAK, posix_only, spawn

from poolconv import Activation, Conv, Flip, Options, Pool, PoolconvError, Scale, apply, check
from poolconv.checking import comparison

COURSE = "check grid7.txt --conv 3,4,4;1,0,2;-1,0,3,stride=2 --expect"
NOTES = "91 100 83 / 69 91 127 / 44 72 74"


def noise(*shape, dtype="u1"):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def test_the_record_for_two_slips(cli):
    outcome = cli.attempt(COURSE, NOTES, "--json")
    assert outcome.status == 1
    assert outcome.json == {
        "status": "differs",
        "step": 1,
        "differing": 2,
        "of": 9,
        "largest_error": 10,
        "at": {"frame": 0, "row": 1, "column": 2, "channel": 0},
        "causes": [],
        "steps_that_agree": None,
        "rounded": 0,
        "clipped": 0,
        "steps_compared": [1],
        "ours": 117,
        "theirs": 127,
        "slips": [
            {"row": 0, "column": 2, "ours": 88, "theirs": 83},
            {"row": 1, "column": 2, "ours": 117, "theirs": 127},
        ],
        "where": {
            "frames": [[0, 0]],
            "channels": [[0, 0]],
            "rows": [[0, 1]],
            "columns": [[2, 2]],
            "sides": ["right"],
        },
    }


def test_the_report_has_the_cells_arithmetic(cli):
    explained = cli("explain grid7.txt --conv 3,4,4;1,0,2;-1,0,3,stride=2 --row 1 --col 2").out
    report = cli.attempt(COURSE, NOTES).out
    assert explained in report
    assert "ours is 117, theirs is 127" in report


def test_agreement(cli):
    record = cli(COURSE, "91,100,88;69,91,117;44,72,74", "--json").json
    assert (record["status"], record["differing"], record["at"]) == ("agrees", 0, None)


def test_the_printed_steps_can_be_pasted(cli):
    steps = "--conv 1,2;3,4 --pool avg"
    cli("run grid7.txt --conv 1,3;2,4 --pool avg,stride=1 -o theirs.txt")
    line = cli.attempt(f"check grid7.txt {steps} --expect theirs.txt").out.splitlines()[-1]
    cli("check grid7.txt --expect theirs.txt", *shlex.split(line))


@pytest.mark.parametrize(
    ("rows", "agrees"),
    [
        ("0.33 0.67 1", True),
        ("0.3 0.667 1.00", True),
        ("1/3 2/3 1", True),
        ("3.33e-1 6.7E-01 1e0", True),
        ("0.33333334 0.6666667 1", True),
        ("3.333333432674407959e-01 6.666666865348815918e-01 1", True),
        ("0 1 1", False),
        ("0.33 0.66 1", False),
        ("0.30 0.67 1", False),
        ("0.33 1 1", False),
        ("1/3 3/4 1", False),
        ("0.33 0.67 nan", False),
    ],
)
def test_decimals_agree_to_the_digits_shown(rows, agrees):
    Path("theirs.txt").write_text(rows)
    for theirs in rows, "theirs.txt":
        assert bool(check([[1, 2, 3]], Scale("1/3"), theirs)) == agrees


def test_significant_figures_and_halves():
    assert check([[370370, 1]], Scale("1/3"), "123457 0.333333")
    assert check([[1, 3]], Scale("1/8"), "0.13 0.38")
    assert check([[1, 3]], Scale("1/8"), "0.12 0.37")


def test_ours_are_rounded_and_clipped_only_for_a_picture(cli):
    Path("row.txt").write_text("-4 1 3 900")
    Image.fromarray(theirs := np.uint8([[0, 0, 2, 255]])).save("theirs.png")
    record = cli("check row.txt --scale 1/2 --expect theirs.png --json").json
    assert (record["rounded"], record["clipped"]) == (2, 2)
    assert "2 rounded, 2 clipped" in cli("check row.txt --scale 1/2 --expect theirs.png").out
    verdict = check("row.txt", Scale("1/2"), theirs)
    assert verdict.as_json()["steps_that_agree"] == ["scale 1/2", "quantize uint8"]
    assert (verdict.causes, verdict.as_json()["largest_error"]) == (["rounding", "clip"], 195)
    assert check([[-5, 3], [0, -7]], Scale(1), np.uint8([[0, 3], [0, 0]])).causes == ["clip"]


def test_rounded_homework_differs_unless_a_tolerance_allows_it():
    line = "grid4.txt", Pool("avg"), "4,1;2,6"
    assert check(*line).causes == check(*line, tolerance=0.4).causes == ["rounding"]
    assert check(*line, tolerance=0.5)
    assert not check([[8, 35]], Scale("1/1000"), "0,0", tolerance=0)
    assert check([[0.1, 0.2, 0.7]], Conv("1,1,1"), "1")


def test_integers_must_be_equal():
    assert not check(np.array([[2**62 + 1]]), Flip(), np.array([[2**62]], np.uint64))
    assert not check(np.int8([[-1]]), Flip(), np.uint8([[255]]))
    large = np.array([[2**62, -(2**62)]])
    assert check(large, Flip("vertical"), large + np.arange(2)).as_json()["largest_error"] == 1
    assert check(large, Flip("vertical"), -large).as_json()["largest_error"] == 2**63


def test_each_float_has_its_own_precision():
    image, steps = noise(9, 9), Conv("gaussian", sigma=0.7)
    ours = apply(image, steps, dtype=float)
    assert all(check(image, steps, ours.astype(kind)) for kind in ("f2", "f4", ">f4", "f8"))
    assert not check(image, steps, ours + 1e-9)


def test_a_tolerance_replaces_the_rule(cli):
    cli(COURSE, NOTES, "--tolerance=10")
    assert cli.attempt(COURSE, NOTES, "--tolerance=9", "--json").json["differing"] == 1
    assert not check([[1]], Scale("1/3"), "0.33", tolerance=0.001)
    for wrong in "-1", "nan":
        assert "at least 0" in cli.refuses(COURSE, NOTES, f"--tolerance={wrong}", status=2)


def test_nan_and_infinity_must_be_met():
    image = np.float32([[1, np.nan, 3, 4, np.inf, 6, 7]])
    right = np.float32([[np.nan, np.nan, 7, np.inf, np.inf, 13]])
    assert check(image, Conv("1,1"), right)
    for column, value in (0, 1), (2, np.nan), (3, -np.inf), (4, 1e38), (5, np.inf):
        theirs = right.copy()
        theirs[0, column] = value
        record = check(image, Conv("1,1"), theirs).as_json()
        assert (record["differing"], record["largest_error"]) == (1, "inf")
    assert check(image[:, :4], Conv("1,1"), [[0, 0, 7]]).as_json()["differing"] == 2


@pytest.mark.parametrize("dtype", [int, float])
def test_missing_samples_must_be_missing(dtype):
    image = np.ma.masked_equal([[1, 0, 3, 4]], 0)
    assert check(image, Conv("1,2"), np.ma.masked_equal(np.array([[9, 9, 11]], dtype), 9))
    assert check(image, Conv("1,2"), [[np.nan, np.nan, 11]])
    assert not check(image, Conv("1,2"), np.array([[1, 6, 11]], dtype))
    assert check(image, Conv("1,2"), [[np.nan, np.nan, 10]]).causes == ["flip-kernel"]


@pytest.mark.parametrize(
    "arguments",
    [
        "duck.png --conv gaussian,sigma=1 -o out.png",
        "duck.png --conv sobel-x --pool median -o out.npy",
        "duck.png --gray --pool avg,size=3 -o out.csv",
        "duck.png --pool avg,size=global -o out.npy",
        "duck.png --pool max --layout chw -o out.npy",
        "duck.png --scale 1/7 --quantize int8 --conv sobel-x --activation silu -o out.tif",
        "alpha.png --conv sharpen --pool avg -o out.png",
        "alpha.png --conv sobel-x --scale 0.123456789 --pool min --flip diagonal -o out.npy",
        "alpha.png --pool avg --activation tanh -o out.npy",
        "palette.png --pool mode -o out.png",
        "deep.png --pool avg -o out.bmp",
        "deep.png --pool sum -o out.tif",
        "grid7.txt --nodata 3 --pool avg --conv 1,2 -o out.txt",
        "grid7.txt --nodata 3 --conv 1,2 -o out.tif",
        "pages.tif --pool avg -o out.tif",
        "pages.tif --frame 1 --pool avg -o out.npy",
    ],
)
def test_what_run_writes_agrees(cli, arguments, tiny_tiles):
    tiny_tiles(300)
    Image.fromarray(noise(9, 8, 4)).save("alpha.png")
    Image.fromarray(noise(8, 8, 3)).quantize(5).save("palette.png")
    Image.fromarray(noise(8, 8, dtype="u2") * 250).save("deep.png")
    for page in noise(6, 8), noise(5, 5, dtype="f4"):
        tifffile.imwrite("pages.tif", page, append=True)
    cli(f"run {arguments}")
    cli(f"check {arguments.replace(' -o ', ' --expect ')}")


@pytest.mark.parametrize("layout", [None, "chw"])
@pytest.mark.parametrize("shape", [(2, 2), (1, 2, 2), (2, 2, 1), (1, 1, 2, 2), (1, 2, 2, 1)])
def test_axes_of_length_one_are_ignored(shape, layout):
    np.save("theirs.npy", np.reshape([6, 2, 7, 9], shape))
    assert check("grid4.txt", Pool("max"), "theirs.npy", layout=layout)


def test_a_global_pool_may_be_a_row():
    image = noise(5, 6, 3)
    assert check(image, Pool("max", "global"), image.max(axis=(0, 1)))
    assert check(image, Pool("avg", "global"), str(image.mean(axis=(0, 1)).round(2)))
    assert check([[1, 2, 3]], Scale(2), [[2], [4], [6]])


def test_the_other_layout_is_a_cause_with_an_option(cli):
    cli("run duck.png --pool max --layout chw -o theirs.npy")
    record = cli.attempt("check duck.png --pool max --expect theirs.npy --json").json
    assert (record["differing"], record["causes"]) == (None, ["layout"])
    assert record["steps_that_agree"] == ["pool max,size=2,stride=2", "layout chw"]


def test_sizes_that_differ(cli):
    outcome = cli.attempt("check grid4.txt --pool max --expect 1,2,3")
    assert outcome.status == 1
    assert "ours is 2x2, theirs is 3x1" in outcome.out
    verdict = check("grid4.txt", Pool("max"), "1,2,3")
    assert (verdict.ours.shape, verdict.theirs.shape, verdict.differs) == (
        (2, 2, 1),
        (1, 3, 1),
        None,
    )


def test_frames(tiny_tiles):
    tiny_tiles(100)
    stack, step = noise(4, 8, 8, 2), Conv("sobel-x")
    theirs = apply(stack, step, layout="hwc")
    assert not check(stack, step, theirs[:3], layout="hwc")
    assert check(stack, step, -theirs, layout="hwc").causes == ["flip-kernel"]
    theirs[1, 2, 3, 1] += 1
    theirs[3, 5, 0, 0] += 7
    verdict = check(stack, step, theirs, layout="hwc")
    assert verdict.as_json()["at"] == {"frame": 3, "row": 5, "column": 0, "channel": 0}
    assert verdict.explanation.value == theirs[3, 5, 0, 0] - 7
    assert np.argwhere(verdict.differs).tolist() == [[2, 3, 1]]
    np.testing.assert_array_equal(verdict.theirs, theirs[1])
    np.testing.assert_array_equal(verdict.ours + verdict.differs, theirs[1])
    assert check(stack, step, theirs, Options(frame=2, layout="hwc"))


def test_of_a_large_frame_the_rows_that_differ_are_kept(tiny_tiles, monkeypatch):
    tiny_tiles(100)
    monkeypatch.setattr(comparison, "_MOST_KEPT", 100)
    theirs = (image := noise(40, 10)).astype(int)
    theirs[31, 4] += 1
    verdict = check(image, Scale(1), theirs)
    assert len(verdict.ours) < 40
    assert np.argwhere(verdict.differs).tolist() == [[31 - verdict.excerpt.top, 4, 0]]


def test_edges(cli):
    cli("run duck.png --conv box,padding=1,pad-mode=reflect -o theirs.npy")
    line = "check duck.png --expect theirs.npy --conv"
    assert "only along the edges" in cli.attempt(line, "box,padding=1").out
    assert "edges" not in cli.attempt(line, "gaussian,padding=1").out


CHAIN = "duck.png --conv sobel-x,padding=1 --activation relu --pool avg,size=3,padding=1"


def test_a_folder_names_the_first_step_that_differs(cli):
    cli(f"run {CHAIN},count-padding --flip both -o out.npy --save-steps theirs")
    os.rename("theirs/duck.1-conv.npy", "theirs/1-conv.npy")
    os.remove("theirs/duck.2-activation.npy")
    cli(f"check {CHAIN},count-padding --flip both --expect theirs")
    record = cli.attempt(f"check {CHAIN} --flip both --expect theirs --json").json
    assert (record["step"], record["causes"]) == (3, ["count-padding"])
    assert record["steps_compared"] == [1, 3]
    assert "Step 1 agrees" in cli.attempt(f"check {CHAIN} --flip both --expect theirs").out
    longer = cli(f"check {CHAIN},count-padding --flip both --pool max --expect theirs")
    assert "Step 5 could not be compared" in longer.out


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no result of these steps"),
        (["0-conv.npy"], "from 1"),
        (["1-conv.npy", "layer6.npy"], "layer6.npy names no step"),
        (["1-pool.npy"], "step 1 is conv"),
        (["a.1-conv.npy", "b.1-conv.npy"], "both for step 1"),
    ],
)
def test_a_folder_that_does_not_match_the_steps(cli, names, message):
    os.mkdir("theirs")
    for name in names:
        np.save(f"theirs/{name}", [1])
    assert message in cli.refuses(f"check {CHAIN} --expect theirs")


def test_bad_input_gets_one_line(cli):
    line = "check duck.png --flip both --expect"
    Path("cut.png").write_bytes(Path("duck.png").read_bytes()[:-30])
    for name in "cut.png", "absent.npy", "absent":
        assert cli.refuses(line, name).startswith(f"poolconv: {name}: ")
    assert cli.refuses("check cut.png --flip both --expect duck.png").startswith(
        "poolconv: cut.png"
    )
    assert "same length" in cli.refuses(line, "1,2;3", status=2)
    assert "empty" in cli.refuses(line, "", status=2)
    assert "--scale 1/255" in cli.refuses("check duck.png --norm imagenet --expect 1.5")
    outcome = cli.attempt(line, "absent.npy", "--json")
    assert (outcome.status, outcome.json["status"]) == (1, "failed")
    with pytest.raises(PoolconvError, match="`layout`"):
        check(noise(3, 8, 8), Flip(), [[1]])


@posix_only
def test_pipes():
    piped = spawn("check grid4.txt --pool avg --expect -", input=b"3.50 1.00\n2.50 6.25\n")
    assert piped.returncode == 0
    piped = spawn("check - --conv 1,2 --expect 4,7 --json", input=b"1 2 3\n")
    assert b'["flip-kernel"]' in piped.stdout
    Path("row.txt").write_text("1 2 3")
    piped = spawn("check row.txt --conv /dev/stdin --expect 4,7 --json", input=b"1 2\n")
    assert b'["conv 1,2,flip-kernel=true"]' in piped.stdout


def test_arrays_are_taken_as_apply_takes_them():
    image, steps = noise(6, 7, 4), [Conv("box"), Activation("relu")]
    theirs = apply(image, steps, alpha=True)
    assert check(image, steps, theirs, alpha=True)
    assert check(Image.fromarray(image), steps, theirs)
    assert not check(image, steps, theirs)
    assert repr(check(image, [], image)) == "<check: 168 values, all agree>"


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_memory_does_not_grow_with_their_result():
    peaks = []
    for rows in 2100, 8400:
        image = np.tile(noise(100, 2048), (rows // 100, 1))
        np.save("x.npy", image)
        np.save("theirs.npy", image / np.float32(255))
        line = ["check", "x.npy", "--scale", "1/255", "--expect", "theirs.npy"]
        command = [sys.executable, "-S", "-c", PEAK, *COMMAND, *line]
        peaks.append(int(subprocess.run(command, capture_output=True, check=True).stdout))
    assert peaks[1] < peaks[0] + 25  # One copy of theirs would add 50 MB.


def test_values_beyond_any_integer_are_not_said_to_wrap():
    image = np.array([[1.7e308, -1.7e308], [np.inf, 1e-300]])
    assert check(image, Flip(), np.zeros((2, 2))).causes == []


def test_no_pair_of_conventions_is_blamed_for_one_slip():
    image = [[79, 79, 5, 37], [8, 19, 21, 86], [13, 30, 49, 85], [97, 71, 21, 54]]
    assert check(image, Pool(), [[79, 37], [97, 85]]).causes == []


def test_steps_that_begin_by_quantizing_agree_with_their_own_result(cli):
    cli("run duck.png --quantize int8 --scale 1/4 -o theirs.npy")
    assert "agree" in cli("check duck.png --quantize int8 --scale 1/4 --expect theirs.npy").out


def test_one_value_is_not_blamed_on_a_stride():
    assert check("grid4.txt", Pool("max", 3, stride=1), "9").causes == []


def test_numbers_pasted_from_a_printout_get_a_tolerance_that_passes(cli):
    rng = np.random.default_rng(0)
    image, kernel = rng.normal(size=(5, 5)), rng.normal(size=(3, 3))
    for name, values in ("x", image), ("w", kernel), ("y", apply(image, Conv(kernel))):
        np.savetxt(f"{name}.txt", values, "%.4f")
    line = "check x.txt --conv w.txt --expect y.txt"
    assert "Printed numbers are rounded" in " ".join(cli.attempt(line).out.split())
    tolerance = cli.attempt(line, "--json").json["tolerance_that_passes"]
    assert tolerance < 0.001
    cli(line, f"--tolerance={tolerance}")
    np.savetxt("y.txt", apply(image, Conv(kernel + 0.1)), "%.4f")
    assert "tolerance" not in cli.attempt(line).out


def test_a_real_layers_report_fits_a_screen_and_says_where(cli):
    rng = np.random.default_rng(0)
    np.save("w.npy", rng.normal(size=(64, 3, 7, 7)).astype("f4"))
    cli("run duck.png --conv w.npy,padding=3 -o theirs.npy")
    theirs = np.load("theirs.npy")
    theirs[-2:, :, [3, 7, 8, 9]] += 50
    np.save("theirs.npy", theirs)
    report = cli.attempt(
        "check duck.png --conv w.npy,padding=3 --layout hwc --expect theirs.npy"
    ).out
    assert "only along the edges (bottom)" in report
    assert "channels 3, 7..9; rows 14..15." in report
    assert len(report.splitlines()) < 12


def test_pytest_shows_the_largest_error_its_place_and_the_cause():
    verdict = check(
        noise(2, 6, 6, 3),
        Conv("sobel-x"),
        -apply(noise(2, 6, 6, 3), Conv("sobel-x"), layout="hwc"),
        layout="hwc",
    )
    with pytest.raises(AssertionError, match=r"largest error \d+ at frame \d, row .*: flip-kernel"):
        assert verdict, verdict


@pytest.mark.parametrize("shape", [(-1,), (-1, 1), (1, -1), (8, 24), (64, 3)])
def test_a_flattened_result_is_compared_in_our_order(shape):
    ours = apply(image := noise(16, 16, 3), Pool("max"))
    assert check(image, Pool("max"), ours.reshape(shape), layout="hwc")
    planes = np.moveaxis(ours, 2, 0)
    if 8 not in shape and 3 not in shape:
        assert check(image, Pool("max"), planes.reshape(shape)).causes == ["layout"]
    assert not check(image, Pool("max"), ours.reshape(12, 16))


@pytest.mark.parametrize(
    ("step", "hint"),
    [
        ("--conv box,f=3", "choose from"),
        ("--activation gelu", "gelu is not built"),
        ("--activation rleu", "did you mean 'relu'"),
        ("--quantize int4", "choose from"),
        ("--conv box --stride 1", "--conv KERNEL,stride="),
    ],
)
def test_a_hint_is_true(cli, step, hint):
    assert hint in cli.refuses(f"explain duck.png {step} --row 0 --col 0", status=2)
