"""Scale, norm, quantize and the activations."""

import random
from pathlib import Path

import numpy as np
import pytest
import reference
import tifffile
from generators import noise, steps_of
from support import assert_same, read_png, write_png

from poolconv import (
    Activation,
    Conv,
    Norm,
    Options,
    Pool,
    PoolconvError,
    Quantize,
    Scale,
    apply,
    process,
)
from poolconv.options import ROUNDING_RULES
from poolconv.steps.pointwise import ACTIVATIONS

SMOOTH = ("sigmoid", "tanh", "silu", "hardswish")


def random_pointwise(rng, channels, exact):
    def numbers(*choices):
        return [rng.choice(choices) for _ in range(rng.choice((1, channels)))]

    kind = rng.choice(["scale", "norm", "activation", "quantize" if exact else "activation"])
    if kind == "scale":
        return kind, {"factor": numbers(1, -2, 0.1, 0.03125, 3), "shift": numbers(0, 0, -7, 0.5)}
    if kind == "norm":
        return kind, {"mean": numbers(0, 100, 0.5), "std": numbers(1, 3, 0.25, 58)}
    if kind == "quantize":
        return kind, {
            "type": rng.choice(["int8", "uint8", "int16"]),
            "rounding": rng.choice(ROUNDING_RULES),
        }
    function = rng.choice([name for name in ACTIVATIONS if not (exact and name in SMOOTH)])
    return kind, {"function": function, "slope": 0.2 if function == "leaky-relu" else None}


def random_chain(seed, channels, exact):
    rng = random.Random(seed)
    window = {"stride": (1, 2), "dilation": (1, 1), "padding": (1, 1, 1, 1)}
    conv = {
        "kernel": noise((3, 3), "i1", seed) // 32,
        "pad_mode": "zeros",
        "flip_kernel": False,
        "bias": 1,
    }
    pool = {
        "method": rng.choice(["max", "avg"]),
        "size": (3, 3),
        "ceil": False,
        "count_padding": False,
    }
    specs = [("conv", conv | window), ("pool", pool | window)]
    specs += [random_pointwise(rng, channels, exact) for _ in range(3)]
    return rng.sample(specs, rng.randint(1, 5))


@pytest.mark.parametrize("seed", range(150))
def test_chains_on_integers_are_exact(seed, tiny_tiles):
    image = noise((9, 11, 3), ["u1", "i1", "u2", "i4", "i8"][seed % 5], seed) // (
        1 << 20 if seed % 5 > 2 else 1
    )
    image = (
        np.ma.MaskedArray(image, noise(image.shape, seed=seed + 1) < 5) if seed % 7 == 0 else image
    )
    specs = random_chain(seed, 3, exact=True)
    specs = [spec for spec in specs if spec[1].get("method") != "avg" or seed % 7]
    expected = reference.run(image, specs)
    tiny_tiles(random.Random(seed).choice((1 << 20, 200)))
    rounded = np.frompyfunc(lambda value: None if value is None else round(value), 1, 1)(expected)
    assert apply(image, steps_of(specs), dtype="int64").tolist() == rounded.tolist()


@pytest.mark.parametrize("seed", range(120))
def test_chains_in_floats_and_with_alpha(seed):
    alpha = seed % 3 == 0
    image = noise((9, 11, 3 + alpha), "f4" if seed % 3 == 1 else "u1", seed)
    specs = random_chain(seed, 3, exact=False)
    expected = reference.run(image, specs, 255 if alpha else None).astype(float)
    actual = apply(image, steps_of(specs), alpha=alpha, dtype="f8")
    np.testing.assert_allclose(actual, expected, atol=1e-9 * max(abs(expected).max(), 1e3))


def test_a_scale_and_a_floor_are_a_saturated_shift():
    sums = np.concatenate([np.arange(-5000, 5000, dtype="i4"), noise(999, "i4")])
    shifted = apply(sums, [Scale("1/32"), Quantize("int8", rounding="floor")])
    assert_same(shifted, (sums >> 5).clip(-128, 127).astype("i1"))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("half-even", [-2, -2, 0, 0, 2, 2]),
        ("half-up", [-2, -1, 0, 1, 2, 3]),
        ("half-away", [-3, -2, 0, 1, 2, 3]),
        ("floor", [-3, -2, 0, 0, 1, 2]),
        ("trunc", [-2, -1, 0, 0, 1, 2]),
    ],
)
def test_rounding_rules(rule, expected):
    values = [-2.5, -1.5, 0.49999999999999994, 0.5, 1.5, 2.5]
    assert apply(values, Quantize(rounding=rule)).tolist() == expected


def test_each_saturated_value_counts_once(tiny_tiles):
    np.save("in.npy", samples := noise((40, 41), "i2") // 100)
    tiny_tiles(300)
    report = process(
        "in.npy", "out.npy", [Quantize("int8"), Conv("box"), Pool(size=7)], Options(jobs=3)
    )
    assert (report.clipped_low, report.clipped_high) == (
        (samples < -128).sum(),
        (samples > 127).sum(),
    )


def test_imagenet_wants_values_from_0_to_1(cli):
    for before in "", "--pool avg":
        assert "--scale 1/255" in cli.refuses(f"run duck.png {before} --norm imagenet -o out.npy")
    cli("run duck.png --scale 1/255 --norm imagenet -o out.npy")
    expected = (read_png("duck.png") / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(np.load("out.npy"), expected, atol=1e-6)


def test_numbers_come_as_lists_or_files(cli):
    Path("mean.txt").write_text("1\n2\n3\n")
    np.save("std.npy", [2, 4, 8])
    write_png("in.png", np.uint8([[[5, 10, 19]]]))
    cli("run in.png --norm mean=mean.txt,std=std.npy --scale 1,1/2,-3,shift=0,0,1 -o out.npy")
    assert np.load("out.npy").tolist() == [[[2, 1, -5]]]
    assert "also an input" in cli.refuses("run in.png --norm std=std.npy -o std.npy", status=2)


def test_fractions_are_not_rounded_away_unasked(cli):
    assert "--range" in cli.refuses("run duck.png --scale 1/255")
    assert "--range" in cli.refuses("run duck.png --activation sigmoid")
    cli("run duck.png --scale 1/255 -o out.tif")
    assert_same(tifffile.imread("out.tif"), read_png("duck.png") / np.float32(255))
    cli("run out.tif --scale 255 --quantize uint8 -o back.png")
    assert_same(read_png("back.png"), read_png("duck.png"))
    assert cli("run grid4.txt --quantize int8 -o out.tif --json").json["dtype"] == "int8"


@pytest.mark.parametrize(
    ("steps", "status", "message"),
    [
        ("--scale 1,2", 1, "for 2 channels"),
        ("--scale 1,2,shift=1,2,3", 2, "both 2 and 3"),
        ("--norm mean=1,std=0", 2, "deviation of 0"),
        ("--norm imagnet", 2, "did you mean 'imagenet'"),
        ("--norm imagenet,mean=1", 2, "give one of"),
        ("--norm model.safetensors", 2, "model.safetensors:bn1"),
        ("--quantize float32", 2, "unknown integer type"),
        ("--activation relu,slope=2", 2, "only to leaky-relu"),
    ],
)
def test_wrong_steps_get_one_line(cli, steps, status, message):
    assert message in cli.refuses(f"run duck.png {steps} -o out.npy", status=status)


def test_they_are_planned_explained_saved_and_pictured(cli):
    steps = "--pool max --norm mean=2,std=4 --scale 10,shift=-1 --activation relu6 --quantize uint8"
    assert len(cli(f"plan 4x4 {steps} --json").json["steps"]) == 5
    out = cli(f"explain grid4.txt {steps} --row 0 --col 0").out
    for line in "(6 - 2) / 4 = 1", "1 x 10 - 1 = 9", "relu6(9) = 6", "In uint8, 6 rounds":
        assert line in out
    cli(f"run grid4.txt {steps} --save-steps steps --figure figure.png --show")
    assert np.load("steps/grid4.3-scale.npy").tolist() == [[9, -1], [11.5, 16.5]]
    assert np.load("steps/grid4.5-quantize.npy").dtype == np.uint8


def test_a_long_plan_shows_the_working_only_where_a_size_changes(cli):
    block = "--conv size=3,padding=1,channels=64 --activation relu " * 2 + "--pool max "
    lines = cli(f"plan 224x224x3 {block * 5}").out.splitlines()
    assert [line.split(".")[0] for line in lines if line[:1].isdigit()] == [
        "5",
        "10",
        "15",
        "20",
        "25",
    ]
    assert len(lines) < 80


def test_replace_makes_the_step_anew():
    assert Pool("avg", 3).replace(size=2, ceil=True) == Pool("avg", ceil=True)
    assert Activation("relu").replace(function="abs") == Activation("abs")
    with pytest.raises(PoolconvError, match="deviation"):
        Norm(std=2).replace(std=0)
