"""Cases small enough to check on paper."""

from pathlib import Path

import numpy as np
import pytest
from generators import noise
from PIL import Image
from support import grid

from poolconv import Conv, Pool, apply, plan

NINE = "1,2,3;4,5,6;7,8,9"


@pytest.mark.parametrize(
    ("rows", "step", "answer"),
    [
        ("1 3 2 0 / 4 6 1 1", "--pool max,size=2,stride=2", "6 2"),
        ("3 4 5 / 1 0 2 / -1 9 7", "--flip both", "7 9 -1 / 2 0 1 / 5 4 3"),
        ("3 4 5 / 1 0 2 / -1 9 7", "--flip anti-diagonal", "7 2 5 / 9 0 4 / -1 1 3"),
        ("0 0 0 / 0 1 0 / 0 0 0", f"--conv {NINE},padding=1", "9 8 7 / 6 5 4 / 3 2 1"),
        (
            "0 0 0 / 0 1 0 / 0 0 0",
            f"--conv {NINE},padding=1,flip-kernel=true",
            "1 2 3 / 4 5 6 / 7 8 9",
        ),
        ("1 2 3 4", "--conv 1,1,1,stride=2,padding=same", "6 7"),
        ("1 2 3 4", "--conv 1,1,1,stride=2,padding=1x0", "3 9"),
        ("-5 -7", "--pool max,size=3x1,stride=1,padding=0,1,0,1", "-5 -5"),
        ("10 20 30", "--pool avg,size=2x1,ceil=true", "15 30"),
        ("4 8 / 12 12", "--pool avg,size=3,stride=1,padding=1", "9 9 / 9 9"),
        ("4 8 / 12 12", "--pool avg,size=3,stride=1,padding=1,count-padding=true", "4 4 / 4 4"),
        ("1 NaN 3 5", "--pool avg,size=2x1", "NaN 4"),
        ("1 NaN 3 5", "--pool avg,size=2x1,nan=omit", "1 4"),
        ("1 1 / 1 9", "--pool mode", "1"),
        ("-1 2 / 3 -4", "--activation relu", "0 2 / 3 0"),
        ("1 2 3", "--conv 1,2,1,normalize=true,bias=0.5", "2.5"),
    ],
)
def test_grid(cli, rows, step, answer):
    Path("in.txt").write_text(rows.replace(" / ", "\n"))
    assert cli(f"run in.txt {step} -o -").out.splitlines() == answer.split(" / ")


def test_strided_course_example(cli):
    outcome = cli("conv grid7.txt --kernel 3,4,4;1,0,2;-1,0,3 --stride 2 -o -")
    assert outcome.out == "91 100 88\n69 91 117\n44 72 74\n"


def test_the_duck_loses_its_eye(cli):
    report = cli("pool duck.png --size 2 --stride 2 --json").json
    assert report["unread"]["pixels"] == 0
    before, after = (np.asarray(Image.open(name)) for name in ("duck.png", "duck.pool.png"))
    assert (before.shape, after.shape) == ((16, 16, 3), (8, 8, 3))
    assert [(~image.any(axis=2)).sum() for image in (before, after)] == [1, 0]


def test_the_json_report(cli):
    report = cli("pool duck.png --size 3 --stride 2 --json").json
    lost = {"top": 0, "left": 0, "bottom": 1, "right": 1, "pixels": 31}
    assert report == {
        "input": "duck.png",
        "output": "duck.pool.png",
        "status": "written",
        "error": None,
        "steps": [
            {
                "step": "pool max,size=3,stride=2",
                "input": {"width": 16, "height": 16, "channels": 3},
                "output": {"width": 7, "height": 7, "channels": 3},
                "padding": {"top": 0, "left": 0, "bottom": 0, "right": 0},
                "dropped": lost,
                "receptive_field": {"width": 3, "height": 3},
                "total_stride": {"width": 2, "height": 2},
            }
        ],
        "unread": lost,
        "clipped": {"low": 0, "high": 0},
        "frames": 1,
        "dtype": "uint8",
        "notes": [],
    }


@pytest.mark.parametrize("flipped", [True, False])
def test_only_true_convolution_is_associative(flipped):
    def convolve(image, kernel):
        return apply(image, Conv(kernel, padding="full", flip_kernel=flipped))

    a, b, c = (noise((3, 4), "int8", seed) for seed in range(3))
    assert np.array_equal(convolve(convolve(a, b), c), convolve(a, convolve(b, c))) == flipped


@pytest.mark.parametrize(
    ("shape", "step", "output", "unread"),
    [
        ((224, 224), Conv(size=11, stride=4), (54, 54), (0, 0, 1, 1, 447)),
        ((224, 224), Conv(size=7, stride=2, padding=3), (112, 112), (0, 0, 0, 0, 0)),
        ((4, 4), Pool(size=1, stride=2), (2, 2), (0, 0, 1, 1, 12)),
        ((1, 9), Pool(size=(1, 4), padding=(0, 2), ceil=True), (1, 3), (0, 0, 0, 0, 0)),
    ],
)
def test_sizes(shape, step, output, unread):
    planned = plan(shape, [step])
    assert (planned.output[:2], planned.unread) == (output, unread)


def test_small_drops_add_up():
    planned = plan((1, 1646), [Pool(size=(1, 2))] * 4)
    assert [layer.output.width for layer in planned.layers] == [823, 411, 205, 102]
    assert [layer.dropped.right for layer in planned.layers] == [0, 1, 1, 1]
    assert planned.unread.right == 14


def test_dilations():
    layers = plan((32, 32), [Conv(size=3, dilation=d) for d in (1, 2, 3)]).layers
    assert [layer.output.width for layer in layers] == [30, 26, 20]
    assert [layer.receptive_field.columns for layer in layers] == [3, 7, 13]


def test_signed_values_are_kept_or_counted_as_clipped(cli):
    Image.fromarray(grid("0 0 200 200 0 0", np.uint8)).save("edge.png")
    assert cli("conv edge.png --kernel -2,0,2 --format txt -o -").out == "400 400 -400 -400\n"
    assert cli("conv edge.png --kernel -2,0,2 --json").json["clipped"] == {"low": 2, "high": 2}
    assert np.asarray(Image.open("edge.conv.png")).tolist() == [[255, 255, 0, 0]]


def test_sums_do_not_wrap():
    assert apply(np.full((2, 2), 40000, np.uint16), Pool("sum")).tolist() == [[160000]]


def test_one_by_one_weights_mix_channels():
    layer = Conv(np.reshape([1, 2, 3], (1, 3, 1, 1)), bias=5)
    assert apply(np.uint8([[[10, 20, 30]]]), layer).tolist() == [[[145]]]


def test_a_hidden_colour_does_not_show(cli):
    Image.fromarray(np.uint8([[[255, 0, 0, 255], [0, 255, 0, 0]]])).save("in.png")
    cli("pool in.png --method avg --size 2x1")
    assert Image.open("in.pool.png").getpixel((0, 0)) == (255, 0, 0, 128)
