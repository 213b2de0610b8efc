"""Grouped and depthwise convolution."""

import random

import numpy as np
import pytest
import reference
from generators import noise, random_groups, random_window, steps_of

from poolconv import Conv, apply, plan


def by_reference(image, weights, groups, stride=(1, 1)):
    window = {"stride": stride, "dilation": (1, 1), "padding": "valid", "pad_mode": "zeros"}
    layer = {"kernel": weights, "groups": groups, "flip_kernel": False, "bias": 0}
    return reference.run(image, [("conv", window | layer)])


@pytest.mark.parametrize("stride", [(1, 1), (2, 2)])
@pytest.mark.parametrize(("channels", "width", "multiplier"), [(3, 400, 2), (70, 33, 1), (2, 9, 8)])
def test_depthwise_rows_longer_than_a_run(channels, width, multiplier, stride):
    image, weights = noise((4, width, channels)), noise((channels * multiplier, 1, 2, 3), "int8")
    actual = apply(image, Conv(weights, groups=channels, stride=stride), layout="hwc")
    assert actual.tolist() == by_reference(image, weights, channels, stride).tolist()


@pytest.mark.parametrize("seed", range(40))
def test_normalised_and_quantised_groups_are_exact(seed, tiny_tiles):
    rng = random.Random(seed)
    image = noise((9, 11, channels := rng.choice((2, 4, 6))), seed=seed)
    groups = random_groups(rng, channels)
    weights = noise((groups * rng.choice((1, 2)), channels // groups, 2, 3), "int8", seed) / 10
    layer = {"kernel": weights, "groups": groups, "pad_mode": "zeros", "flip_kernel": False}
    specs = [
        ("norm", {"mean": [rng.randint(0, 255) for _ in range(channels)], "std": 64}),
        ("conv", random_window(rng) | layer | {"bias": 0.5}),
        ("quantize", {"type": "int8", "rounding": rng.choice(("half-even", "floor"))}),
    ]
    tiny_tiles(rng.choice((1 << 20, 300)))
    actual = apply(image, steps_of(specs), layout="hwc")
    assert actual.tolist() == reference.run(image, specs).tolist()


@pytest.mark.parametrize("multiplier", [1, 2, 3])
def test_keras_depthwise_weights(multiplier):
    image, weights = noise((6, 7, 3)), noise((3, 2, 3, multiplier), "int8")
    step = Conv(weights, groups=3, kernel_layout="hwio")
    expected = [
        apply(image[:, :, channel], Conv(weights[:, :, channel, copy]))
        for channel, copy in np.ndindex(3, multiplier)
    ]
    assert apply(image, step, layout="hwc").tolist() == np.dstack(expected).tolist()


def test_keras_grouped_weights_that_look_depthwise():
    image, weights = noise((6, 7, 4)), noise((3, 3, 2, 4), "int8")
    actual = apply(image, Conv(weights, groups=2, kernel_layout="hwio"), layout="hwc")
    assert actual.tolist() == by_reference(image, weights.transpose(3, 2, 0, 1), 2).tolist()


@pytest.mark.parametrize("inputs", [1, 2])
def test_nan_stays_in_its_group(inputs):
    image = np.ones((3, 3, 4), np.float32)
    image[0, 0, 3] = np.nan
    result = apply(image, Conv(np.zeros((4, inputs, 3, 3)), groups=4 // inputs), layout="hwc")
    assert np.isnan(result[0, 0]).tolist() == [False, False, inputs == 2, True]


def test_a_depthwise_mean_of_huge_floats_does_not_overflow():
    image = np.full((2, 2, 2), 3e38, np.float32)
    result = apply(image, Conv(np.full((2, 1, 2, 2), 0.25), groups=2), layout="hwc")
    assert result.tolist() == image[:1, :1].tolist()


def test_a_plan_needs_no_weights():
    assert plan((8, 8, 32), [Conv(size=3, groups=32)]).output == (6, 6, 32)
    assert plan((8, 8), [Conv(size=3, groups=4, channels=12)]).output == (6, 6, 12)


def test_explain_shows_only_the_group(cli):
    np.save("x.npy", np.arange(1, 7, dtype="u1").reshape(1, 1, 6))
    np.save("w.npy", np.arange(1, 7).reshape(3, 2, 1, 1))
    out = cli("explain x.npy --layout hwc --conv w.npy,groups=3 --row 0 --col 0 --channel 1").out
    shown = [line for line in out.splitlines() if line.startswith("Input channel")]
    assert shown == ["Input channel 2: sum 9", "Input channel 3: sum 16"]
    assert "Result: 25" in out


@pytest.mark.parametrize(
    ("size", "conv", "status", "message"),
    [
        ("8x8x4", "depthwise.npy", 1, "they fit with groups=4"),
        ("8x8x4", "depthwise.npy,groups=2", 1, "they fit with groups=4"),
        ("8x8x6", "depthwise.npy,groups=2", 1, "(8, 3, 3, 3) would fit"),
        ("8x8x3", "depthwise.npy,groups=2", 1, "groups must divide 3"),
        ("8x8x3", "depthwise.npy,groups=3", 2, "8 output channels do not split into 3 groups"),
        ("8x8x3", "size=3,groups=2", 1, "3 input channels do not split into 2 groups"),
        ("8x8x3", "box,groups=3", 2, "groups needs 4-D weights"),
        ("8x8x3", "size=3,groups=0", 2, "groups"),
    ],
)
def test_groups_that_do_not_fit(cli, size, conv, status, message):
    np.save("depthwise.npy", np.ones((8, 1, 3, 3)))
    assert message in cli.refuses(f"plan {size} --conv {conv}", status=status)
