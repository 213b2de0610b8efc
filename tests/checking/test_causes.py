"""`check` names what another implementation did otherwise, and nothing where that is a slip."""

import os
import tracemalloc
from itertools import combinations

import numpy as np
import onnx_oracle
import pytest
import reference

from poolconv import Activation, Conv, Norm, Pool, Quantize, Scale, apply, check
from poolconv.checking import search
from poolconv.checking.rewrites import CAUSES

SEEDS = range(int(os.environ.get("POOLCONV_CHECK_SEEDS", "1")))
# These are planted in the quantised layers, or among the variants below.
ELSEWHERE = "zero-point", "dilation", "clip", "kernel-layout", "transpose"
PLANTED = [cause for cause in CAUSES if cause not in ELSEWHERE]
PAIRS = [pair for pair in combinations(PLANTED, 2) if pair != ("transpose-kernel", "mirror-kernel")]
# Pairs in which one hides the other, or that a single cause describes too.
COINCIDING = {
    ("flip-kernel", "transpose-kernel"): {"transpose-kernel"},
    ("flip-kernel", "mirror-kernel"): {"mirror-kernel"},
    ("count-padding", "method"): {"method"},
}


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def their_result(rng, image, weights, bias, causes, dtype):
    """Conv, ReLU and an average pool by the plain-loop reference, with these habits."""

    def habit(cause, ours, *theirs):
        return pick(rng, *theirs) if cause in causes else ours

    is_bgr = habit("channel-order", None, "input", "output")
    image = reference.exact(image[:, :, ::-1] if is_bgr == "input" else image)
    weights = habit("mirror-kernel", weights, weights[:, :, ::-1], weights[..., ::-1])
    result = reference.conv(
        image / habit("scale", 1, 255),
        None,
        habit("transpose-kernel", weights, weights.swapaxes(2, 3)),
        stride=(1, 1),
        dilation=(1, 1),
        padding=habit("padding", (1, 1, 1, 1), (2, 2, 2, 2), (0, 0, 2, 2), (2, 2, 0, 0)),
        pad_mode=habit("pad-mode", "zeros", "reflect", "replicate", "circular"),
        flip_kernel=habit("flip-kernel", False, True),
        bias=0,
    )
    result = result + habit("bias", bias.astype(object), 0)
    result = habit("activation", reference.activation(result, None, "relu"), result)
    result = reference.pool(
        result,
        None,
        habit("method", "avg", "median" if "rounding" in causes else "max", "median"),
        (3, 3),
        stride=habit("stride", (2, 2), (3, 3)),
        dilation=(1, 1),
        padding=(1, 1, 1, 1),
        ceil=habit("ceil", False, True),
        count_padding=habit("count-padding", False, True),
    )
    result = result[:, :, ::-1] if is_bgr == "output" else result
    is_rounded = dtype != "float32" and any(value % 1 for value in result.flat)
    if dtype != "float32":
        rule = habit("rounding", "half-even", "floor")
        result = reference.quantize(result, None, habit("wrap", dtype, "int64"), rule)
        result = result.astype(np.int64)
    result = result.astype(dtype)
    return habit("layout", result, np.moveaxis(result, 2, 0)), is_rounded


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("causes", [*combinations(PLANTED, 1), *PAIRS], ids="+".join)
def test_every_cause_is_named_alone_and_in_pairs(cli, causes, seed):
    rng = np.random.default_rng([seed, *map(CAUSES.index, causes)])
    image = rng.integers(0, 256, (6, 12, 3), np.uint8)
    strength = 400 if "scale" in causes else 4
    weights = rng.integers(-strength, strength + 1, (3, 3, 3, 3))
    weights -= np.rint(weights.mean(axis=(1, 2, 3), keepdims=True)).astype(int)
    bias = rng.choice([-70, -30, 20, 50], 3, replace=False)
    dtype = (
        "int8"
        if "wrap" in causes
        else pick(rng, "int32", "int32" if "rounding" in causes else "float32")
    )
    theirs, is_rounded = their_result(rng, image, weights, bias, causes, dtype)
    for name, array in {"x": image, "w": weights, "b": bias, "theirs": theirs}.items():
        np.save(f"{name}.npy", array)

    steps = "--conv w.npy,padding=1,bias=b.npy,kernel-layout=oihw --activation relu"
    steps += " --pool avg,size=3,stride=2,padding=1"
    outcome = cli.attempt(f"check x.npy {steps} --expect theirs.npy --json")
    assert (outcome.status, outcome.json["status"]) == (1, "differs")
    also = {"rounding"} if is_rounded and "wrap" not in causes else set()
    assert set(outcome.json["causes"]) == COINCIDING.get(causes, set(causes)) | also
    if {"channel-order", "layout", "wrap", "mirror-kernel"} & set(causes):
        assert outcome.json["steps_that_agree"] is None
        return
    pasted = " ".join(f"--{step}" for step in outcome.json["steps_that_agree"])
    cli(f"check x.npy {pasted} --expect theirs.npy")
    cli(f"run x.npy {pasted} --dtype {dtype} -o again.npy")
    np.testing.assert_allclose(np.load("again.npy"), theirs, rtol=1e-6, atol=1e-4)


GRID = np.random.default_rng(7).integers(-40, 200, (7, 9))
KERNEL = np.array([[3, 4, 4], [1, 0, 2], [-1, -9, 3]])


def correlate(image, kernel):
    windows = np.lib.stride_tricks.sliding_window_view(image, kernel.shape)
    return (windows * kernel).sum(axis=(2, 3))


def largest(image, size, stride):
    windows = np.lib.stride_tricks.sliding_window_view(image, (size, size))
    return windows[::stride, ::stride].max(axis=(2, 3))


SUMS = correlate(GRID, KERNEL)
SHIFT = [Conv(KERNEL), Scale("1/4"), Quantize("int8")]
IMAGENET = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
COLOURS = np.random.default_rng(8).integers(0, 256, (5, 6, 3), np.uint8)
VARIANTS = {
    "anti-diagonal": (
        GRID,
        Conv(KERNEL),
        correlate(GRID, KERNEL[::-1, ::-1].T),
        "transpose-kernel",
    ),
    "oblong": (GRID, Conv(KERNEL[:2]), correlate(GRID, KERNEL[:2].T), "transpose-kernel"),
    "not turned": (GRID, Conv(KERNEL, flip_kernel=True), SUMS, "flip-kernel"),
    "every conv turned": (
        GRID,
        [Conv(KERNEL)] * 3,
        correlate(correlate(correlate(GRID, np.flip(KERNEL)), np.flip(KERNEL)), np.flip(KERNEL)),
        "flip-kernel",
    ),
    "no padding": (GRID, Conv(KERNEL, padding="same"), SUMS, "padding"),
    "zeros in a max": (
        -abs(GRID),
        Pool("max", 3, stride=2, padding=1),
        largest(np.pad(-abs(GRID), 1), 3, 2),
        "pad-mode",
    ),
    "same twice": (
        GRID[:, :8],
        [Conv(KERNEL, stride=2, padding=1), Pool("max", 3, stride=2, padding=1)],
        largest(
            np.pad(
                correlate(np.pad(GRID[:, :8], ((1, 1), (0, 1))), KERNEL)[::2, ::2], (0, 1), "edge"
            ),
            3,
            2,
        ),
        "padding",
    ),
    "stride 1": (GRID, Pool("max", 2), largest(GRID, 2, 1), "stride"),
    "divided": (GRID, Conv(KERNEL), SUMS / KERNEL.sum(), "scale"),
    "not divided": (GRID, Conv("box"), correlate(GRID, np.ones((3, 3))), "scale"),
    "not scaled": (
        COLOURS,
        [Scale("1/255"), Norm("imagenet")],
        np.float32((COLOURS - IMAGENET[0]) / IMAGENET[1]),
        "scale",
    ),
    "no norm": (COLOURS, [Scale(2), Norm(mean=[1, 2, 3], std=4)], 2.0 * COLOURS, "scale"),
    "relu6": (GRID, [Conv(KERNEL), Activation("relu")], SUMS.clip(0, 6), "activation"),
    "added relu": (GRID, Conv(KERNEL), SUMS.clip(0), "activation"),
    "inner relu": (
        GRID,
        [Conv(KERNEL), Conv(KERNEL)],
        correlate(SUMS.clip(0), KERNEL),
        "activation",
    ),
    "shifted": (GRID, SHIFT, (SUMS >> 2).clip(-128, 127).astype("i1"), "rounding"),
    "halves up": (GRID, SHIFT, (SUMS + 2 >> 2).clip(-128, 127).astype("i1"), "rounding"),
    "floored floats": (GRID, [Conv(KERNEL), Scale("1/4")], np.floor(SUMS / 4), "rounding"),
    "cast": (GRID, SHIFT, np.rint(SUMS / 4).astype(int).astype("i1"), "wrap"),
    "typed bytes": (GRID, Conv(KERNEL), SUMS % 256, "wrap"),
    "mirrored": (GRID, Conv(KERNEL), correlate(GRID, KERNEL[::-1]), "mirror-kernel"),
    "transposed": (GRID, Conv(KERNEL), SUMS.T, "transpose"),
    "not dilated": (GRID, Conv(KERNEL, dilation=2), SUMS, "dilation"),
    "clipped": (GRID, Conv(KERNEL), SUMS.clip(0, 255).astype("u1"), "clip"),
    "clipped by hand": (GRID, Conv(KERNEL), SUMS.clip(0, 255), "clip"),
    "rounded": (GRID, [Conv(KERNEL), Scale("1/4")], np.rint(SUMS / 4).astype(int), "rounding"),
    "silu": (
        GRID / 50,
        Activation("hardswish"),
        GRID / 50 / (1 + np.exp(-GRID / 50)),
        "activation",
    ),
    "reshaped": (COLOURS, Scale(2), 2.0 * np.moveaxis(COLOURS, 2, 0).reshape(5, 6, 3), "layout"),
}


@pytest.mark.parametrize(("image", "steps", "theirs", "cause"), VARIANTS.values(), ids=VARIANTS)
def test_the_variants_of_a_cause(image, steps, theirs, cause):
    verdict = check(image, steps, theirs)
    assert verdict.causes == [cause]
    if cause != "layout":
        np.testing.assert_allclose(apply(image, verdict.steps_that_agree), theirs, rtol=1e-6)


def network(rng, depth, width=12):
    """Steps, and the same as ONNX nodes."""
    steps, nodes, channels = [], [], 3
    for _ in range(depth):
        groups, side = pick(rng, 1, 1, channels), pick(rng, 1, 3, 3, 5)
        shape = width, channels // groups, side, side
        weights = np.float32(rng.normal(size=shape) * np.sqrt(2 / np.prod(shape[1:])))
        mean, bias = np.float32(rng.normal(size=(2, width)) / 3)
        std = np.float32(rng.uniform(0.7, 1.4, width))
        conv = Conv(weights, padding="same", bias=bias, groups=groups, kernel_layout="oihw")
        function, operator = pick(
            rng, ("relu", "Relu"), ("tanh", "Tanh"), ("hardswish", "HardSwish"), ("relu", "Relu")
        )
        steps += conv, Norm(mean=mean, std=std), Activation(function)
        nodes += onnx_oracle.nodes_for(conv, channels)
        nodes += ("Sub", [mean[:, None, None]], {}), ("Div", [std[:, None, None]], {})
        nodes.append((operator, [], {}))
        channels = width
    last = pick(
        rng,
        Pool("max", 3, stride=2, padding=1),
        Pool("avg", 2),
        Pool("avg", "global"),
        Activation("sigmoid"),
    )
    return [*steps, last], [*nodes, *onnx_oracle.nodes_for(last, channels)]


@pytest.mark.parametrize("seed", range(4 * len(SEEDS)))
@pytest.mark.parametrize("depth", [1, 3, 8])
def test_float32_passes_and_a_slip_does_not(depth, seed, monkeypatch):
    monkeypatch.setattr(search, "_SPARE_WORK", 10**7)
    rng = np.random.default_rng([depth, seed])
    image = np.float32(rng.normal(size=(20, 24, 3)))
    steps, nodes = network(rng, depth)
    theirs = onnx_oracle.run_nodes(image, nodes).copy()
    assert check(image, steps, theirs)
    assert check(image, steps, theirs.astype(float))
    cell = tuple(rng.integers(theirs.shape))
    theirs[cell] += 0.002 * np.abs(theirs).max()
    verdict = check(image, steps, theirs)
    assert (np.argwhere(verdict.differs).tolist(), verdict.causes) == ([list(cell)], [])


@pytest.mark.parametrize(
    "steps",
    [
        [Conv("laplacian")],
        [Conv([[0.1, -0.3, 0.2]]), Conv("box", size=15)],
        [Conv("box", size=31), Conv("sobel-x")],
        [Pool("avg", 17, stride=1), Conv([[1, -1]])],
    ],
    ids=str,
)
@pytest.mark.parametrize("noise", [0, 1])
def test_float32_passes_after_cancellation(steps, noise):
    image = np.float32(10_000.1 + noise * np.random.default_rng(1).normal(size=(40, 44, 1)))
    assert check(image, steps, onnx_oracle.run(image, steps))


def test_a_bright_spot_lends_no_slack_to_the_dark():
    image = np.float32(np.random.default_rng(2).uniform(size=(12, 12, 1)))
    image[0, 0] = 1e12
    theirs = onnx_oracle.run(image, steps := [Conv("sobel-x")]).copy()
    theirs[8, 8] += 1e-4
    assert check(image, steps, theirs).as_json()["differing"] == 1


@pytest.mark.parametrize("seed", range(6 * len(SEEDS)))
def test_nothing_is_named_for_noise_or_a_slip(seed):
    rng = np.random.default_rng(seed)
    image, kernel = rng.integers(0, 10, (7, 7)), rng.integers(-3, 5, (3, 3))
    steps = [Conv(kernel), Pool("max", 2, stride=1)]
    right, turned = (largest(correlate(image, k), 2, 1) for k in (kernel, np.flip(kernel)))
    slip = np.zeros_like(right)
    slip[tuple(rng.integers(4, size=2))] = pick(rng, -10, -1, 1, 10)
    noise = rng.normal(size=right.shape)
    for theirs in right + slip, turned + slip, np.float32(right + noise / 100), noise:
        verdict = check(image, steps, theirs)
        assert (bool(verdict), verdict.causes, verdict.tried_all) == (False, [], True)


def test_swapping_colours_after_the_norm_is_named():
    weights = np.float32([1, 2, 5]).reshape(1, 3, 1, 1)
    theirs = (COLOURS - [9.0, 50, 70])[:, :, ::-1] @ weights[0, :, 0]
    verdict = check(COLOURS, [Norm(mean=[9, 50, 70]), Conv(weights)], theirs)
    assert verdict.causes == ["channel-order"]


def test_the_eps_of_keras_is_named():
    names = "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var"
    np.savez("bn.npz", **dict(zip(names, [[1.0], [0.0], [2.0], [0.01]], strict=True)))
    verdict = check(GRID, Norm("bn.npz:bn"), (GRID - 2) / np.sqrt(0.011))
    assert list(map(str, verdict.steps_that_agree)) == ["norm bn.npz:bn,eps=0.001"]


def test_nothing_is_named_for_zeros_or_for_a_slip_in_the_only_value(cli):
    assert "all zeros" in cli.attempt("check grid4.txt --pool max --expect 0,0;0,0").out
    total = (GRID[:3, :3] * KERNEL).sum()
    for slip in range(1, 40):
        assert not {"padding", "stride"} & {*check(GRID[:3, :3], Conv(KERNEL), total + slip).causes}


def test_a_search_that_stops_early_says_so(cli, monkeypatch):
    monkeypatch.setattr(search, "_SPARE_WORK", 0)
    outcome = cli.attempt("check grid4.txt --pool max --expect 6,2;7,8")
    assert "too many to try" in " ".join(outcome.out.split())


def test_one_value_is_not_blamed_on_a_convention_plus_rounding():
    assert check([[1, 3], [2, 5]], Pool("avg"), 2).causes == ["rounding"]


def test_the_search_does_not_keep_every_candidates_weights(monkeypatch):
    monkeypatch.setattr(search, "_MOST_KEPT_WEIGHTS", 100_000)
    rng = np.random.default_rng(0)
    weights, (image, theirs) = rng.normal(size=(64, 64, 3, 3)), rng.normal(size=(2, 4, 4, 64))
    tracemalloc.start()
    check(image, Conv(weights, padding=1), theirs, layout="hwc")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100 * weights.nbytes  # To keep them all takes over 300 times.
