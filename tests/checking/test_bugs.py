"""`check` names the usual bugs of a conv that was written as plain loops."""

from itertools import product

import numpy as np
import pytest

from poolconv import Activation, Conv, Norm, Quantize, Scale, check

RNG = np.random.default_rng(5)
X = RNG.integers(-128, 128, (6, 7, 6), np.int8)
W = RNG.integers(-127, 128, (4, 3, 3, 3), np.int8)
B = RNG.integers(-60_000, 60_000, 4)
M, ZERO_IN, ZERO_OUT = 0.0012345678, -9, 5


def sums(x, weights, bias, bug, zero=0):
    """Two groups, with a padding of 1."""
    height, width, _ = x.shape
    if bug == "input in CHW order":
        x = x.transpose(2, 0, 1).reshape(x.shape)
    result, first = np.zeros((height, width, len(weights))), int(bug == "index above 0")
    for y, u, o in np.ndindex(result.shape):
        for term, (c, i, j) in enumerate(product(range(3), repeat=3)):
            row, column = y + i - 1, u + j - 1
            if bug == "no check of columns":
                row, column = divmod(row * width + column, width)
            skipped = {"two channels": c == 2, "eight taps": i == j == 2, "no rest": term >= 24}
            if first <= row < height and first <= column < width and not skipped.get(bug):
                group = 0 if bug == "no group offset" else o // 2
                sample = float(x[row, column, 3 * group + c]) - zero
                result[y, u, o] += sample * float(weights[o, c, i, j])
    return result + {"bias in the loop": 3 * bias, "one bias": bias[0]}.get(bug, bias)


def float_port(bug):
    weights, bias = W / 77, B / 777
    if bug == "three decimals":
        weights, bias = weights.round(3), bias.round(3)
    if bug == "late bias":
        return sums(X, weights, 0 * bias, bug).clip(0) + bias
    result = sums(X, weights, bias, bug).clip(0)
    if bug == "short loop":
        result[:, -1] = 0
    if bug == "one more register":
        result = np.concatenate([np.zeros(4), result.ravel()[:-4]]).reshape(result.shape)
    return result


def int8_port(bug):
    weights = W.view(np.uint8) if bug == "unsigned weights" else W
    bias = {"short bias": B.astype(np.int16), "late bias": 0 * B}.get(bug, B)
    if bug == "folded zero point":
        bias = bias - ZERO_IN * W.sum(axis=(1, 2, 3))
    total = sums(X, weights, bias, bug, ZERO_IN)
    total = total % 2**32 if bug == "logical shift" else total
    multiplier = int(M * 2**17) / 2**17 if bug == "short multiplier" else M
    result = np.rint(np.float32(total) * np.float32(multiplier)) + ZERO_OUT
    result = (result + B * (bug == "late bias")).clip(-128, 127).astype(int)
    return (result + 128 * (bug == "uint8")).astype(np.int8)


OF_ANY = {
    None: None,
    "input in CHW order": "layout",
    "index above 0": "padding",
    "no check of columns": "pad-mode",
    "two channels": "missing-terms",
    "eight taps": "missing-terms",
    "no rest": "missing-terms",
    "no group offset": "groups",
    "bias in the loop": "bias",
    "one bias": "bias",
    "late bias": "bias",
}
OF_FLOATS = {"three decimals": "rounding", "short loop": "unwritten", "one more register": "delay"}
OF_INT8 = {
    "unsigned weights": "wrap",
    "logical shift": "wrap",
    "short bias": "bias",
    "short multiplier": "scale",
    "folded zero point": "zero-point",
    "uint8": "zero-point",
}


def conv(weights, bias):
    return Conv(weights, bias=bias, padding=1, groups=2, kernel_layout="oihw")


@pytest.mark.parametrize(("bug", "cause"), (OF_ANY | OF_FLOATS).items())
def test_in_floats(bug, cause):
    verdict = check(
        X, [conv(W / 77, B / 777), Activation()], np.float32(float_port(bug)), layout="hwc"
    )
    assert (bool(verdict), verdict.causes) == ((False, [cause]) if bug else (True, []))


@pytest.mark.parametrize(("bug", "cause"), (OF_ANY | OF_INT8).items())
def test_in_int8(bug, cause):
    steps = [Scale(shift=-ZERO_IN), conv(W, B), Quantize(multiplier=M, zero_point=ZERO_OUT)]
    verdict = check(X, steps, int8_port(bug), layout="hwc")
    assert (bool(verdict), verdict.causes) == ((False, [cause]) if bug else (True, []))


@pytest.mark.parametrize(
    ("theirs", "cause"),
    [((X - 2.0) / 9 * 5 + 1, "scale"), *((X / 3 * 5 + bias, "bias") for bias in (1, 1 - 2, 0))],
)
def test_a_batch_norm_that_was_folded_wrongly(theirs, cause):
    names = "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var"
    np.savez("bn.npz", **dict(zip(names, [[5.0], [1.0], [2.0], [9.0]], strict=True)))
    assert check(X, Norm("bn.npz:bn", eps=0), theirs, layout="hwc").causes == [cause]


def test_bugs_behind_a_norm_and_in_folded_weights():
    mean, std, slopes = np.arange(6), np.arange(6) + 50, np.array([1, 3, 0.5, 2])
    steps = [Norm(mean=mean, std=std), conv(W, 0), Scale(slopes)]
    x, folded, bias = (X - mean) / std, W * slopes[:, None, None, None], np.zeros(4)
    for cause, theirs in {
        "layout": sums(x, folded, bias, "input in CHW order"),
        "kernel-layout": sums(x, folded.reshape(3, 3, 3, 4).transpose(3, 2, 0, 1), bias, None),
    }.items():
        assert check(X, steps, np.float32(theirs), layout="hwc").causes == [cause]


def test_float32_in_text_is_known_even_where_a_digit_was_a_tie(cli):
    image = np.array([[0.5986328125, 1 / 3]])
    np.save("x.npy", image)
    np.savetxt("theirs.txt", np.float32(image), fmt="%.9g")
    cli("check x.npy --scale 1.0000001 --expect theirs.txt")
