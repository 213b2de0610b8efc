"""Quantised layers, to the last bit: against ONNX Runtime, CMSIS-NN and plain integers."""

import math
import os
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import ROOT, assert_same

from poolconv import Conv, Quantize, Scale, apply, check

SEEDS = range(int(os.environ.get("POOLCONV_SEEDS", 40)))
CMSIS = Path(os.environ.get("POOLCONV_CORPUS", "absent")).resolve() / "cmsis-nn"


def run_onnx(operator, x, constants, **attributes):
    onnxruntime = pytest.importorskip("onnxruntime")
    tensors = [numpy_helper.from_array(np.asarray(one), f"c{n}") for n, one in enumerate(constants)]
    node = helper.make_node(operator, ["x", *(one.name for one in tensors)], ["y"], **attributes)
    given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), None)
    made = helper.make_tensor_value_info("y", TensorProto.UNDEFINED, None)
    made.ClearField("type")
    graph = helper.make_graph([node], "layer", [given], [made], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]


def test_halves_that_only_float32_sees():
    values = np.float32([-12.05, -11.95, 7.2500005])
    assert apply(values, Quantize("int8", scale=0.1)).tolist() == [-120, -120, 72]


@pytest.mark.parametrize("seed", SEEDS)
def test_quantize_linear(seed):
    rng = np.random.default_rng(seed)
    dtype, count = ("int8", "uint8")[seed % 2], (1, 5)[seed // 2 % 2]
    scale = rng.uniform(0.01, 0.3, count).astype("f4")
    zero = rng.integers(-20, 20, count).astype(dtype)
    x = (rng.integers(-400, 400, (2, 5, 30, 30)) / 2 * scale[:, None, None]).astype("f4")
    x = np.nextafter(x, x + rng.integers(-1, 2, x.shape), dtype="f4")  # At halves, and beside them.
    step = Quantize(dtype, scale=scale, zero_point=zero)
    assert_same(
        apply(x, step, layout="chw"),
        run_onnx("QuantizeLinear", x, [scale.squeeze(), zero.squeeze()]),
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_qlinear_conv(seed):
    rng = np.random.default_rng(seed)
    dtype, count, groups = ("int8", "uint8")[seed % 2], (1, 8)[seed // 2 % 2], (1, 1, 4)[seed % 3]
    x = rng.integers(0, 256, (2, 4, 40, 41)).astype(dtype)
    weights = rng.integers(-64, 64, (8, 4 // groups, 3, 3), np.int8)  # 7 bits: see the manual.
    bias, (x_zero, y_zero) = (
        rng.integers(-999, 999, 8, np.int32),
        rng.integers(0, 99, 2).astype(dtype),
    )
    x_scale, y_scale = rng.uniform(0.01, 0.1, 2).astype("f4")
    w_scale = (rng.uniform(0.001, 0.004, count) * y_scale / x_scale).astype("f4")
    constants = x_scale, x_zero, weights, w_scale.squeeze(), np.zeros(count, "i1").squeeze()
    stride = int(rng.integers(1, 3))
    geometry = {"pads": [1, 0, 1, 2], "strides": [stride] * 2, "group": groups}
    theirs = run_onnx("QLinearConv", x, [*constants, y_scale, y_zero, bias], **geometry)
    steps = [
        Scale(shift=-int(x_zero)),
        Conv(weights, bias=bias, stride=stride, padding=(1, 0, 1, 2), groups=groups),
        Quantize(dtype, multiplier=x_scale * w_scale / y_scale, zero_point=int(y_zero)),
    ]
    assert_same(apply(x, steps, layout="chw"), theirs)


def as_tflite(value, multiplier):
    """In exact fractions, from the definition."""
    exponent = math.floor(math.log2(multiplier)) + 1
    q = math.floor(Fraction(multiplier) * Fraction(2) ** (31 - exponent) + Fraction(1, 2))
    high = math.floor(Fraction(value * 2 ** max(exponent, 0) * q, 2**31) + Fraction(1, 2))
    shifted = Fraction(abs(high), 2 ** max(-exponent, 0))
    return int(math.copysign(math.floor(shifted + Fraction(1, 2)), high))


@pytest.mark.parametrize("seed", SEEDS)
def test_tflites_rounding(seed):
    rng = np.random.default_rng(seed)
    multipliers = [*2 ** rng.uniform(-20, 4, 2), 2.0 ** -rng.integers(9)]
    sums = rng.integers(-(2**20), 2**20, (9, 9, 3)) >> rng.integers(20, size=(9, 9, 1))
    expected = [list(map(as_tflite, pixel, multipliers)) for pixel in sums.reshape(-1, 3).tolist()]
    step = Quantize("int32", multiplier=multipliers, rounding="tflite")
    assert apply(sums, step).reshape(-1, 3).tolist() == expected


@pytest.mark.skipif(not CMSIS.exists(), reason="needs POOLCONV_CORPUS")
def test_the_layers_of_cmsis_nn(cli):
    lines = (CMSIS / "steps.txt").read_text().splitlines()
    assert len(lines) == 3
    for line in lines:
        name = line.split()[3].partition(":")[0]
        Path(name).write_bytes((CMSIS / name).read_bytes())
        np.save("x.npy", np.load(name)["input"])
        cli(f"run x.npy --layout hwc {line} -o y.npy")
        assert_same(np.load("y.npy"), np.load(name)["output"])


def test_tflites_depthwise_weights():
    weights = np.random.default_rng(0).integers(-9, 9, (1, 3, 2, 8))
    image = np.random.default_rng(1).integers(-9, 9, (5, 6, 4))
    plain = Conv(weights.transpose(3, 0, 1, 2), kernel_layout="oihw", groups=4)
    assert_same(apply(image, Conv(weights, kernel_layout="ohwi", groups=4)), apply(image, plain))


RNG = np.random.default_rng(3)
X, W = RNG.integers(-128, 128, (9, 10, 4), np.int8), RNG.integers(-127, 128, (6, 3, 3, 4), np.int8)
B, M = RNG.integers(-9000, 9000, 6), RNG.uniform(0.002, 0.004, 6)
LAYER = [
    Scale(shift=30),
    Conv(W, kernel_layout="ohwi", bias=B, padding=1),
    Quantize("int8", multiplier=M, zero_point=-20, min=-100, rounding="tflite"),
]


def port(x=X, shift=30, border=0, weights=W, m=M, zero=-20, least=-100, wrap=False, rule=as_tflite):
    """The layer in NumPy, with a place for each bug."""
    padded = np.pad(x.astype(int) + shift, ((1, 1), (1, 1), (0, 0)), constant_values=border)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1))
    sums = np.einsum("yxihw,ohwi->yxo", windows, weights.astype(int)) + B
    whole = np.vectorize(rule)(sums, m) + zero
    return (whole if wrap else whole.clip(least, 127)).astype("i1")


@pytest.mark.parametrize(
    ("bug", "cause"),
    [
        ({"shift": 0}, "zero-point"),
        ({"shift": -30}, "zero-point"),
        ({"border": 30}, "zero-point"),
        ({"zero": 0}, "zero-point"),
        ({"weights": W.reshape(6, 4, 3, 3).transpose(0, 2, 3, 1)}, "kernel-layout"),
        ({"weights": W[:, ::-1]}, "mirror-kernel"),
        ({"m": M[0]}, "scale"),
        ({"m": M * 2}, "scale"),
        ({"least": -128}, "clip"),
        ({"wrap": True}, "wrap"),
        ({"x": X.view("u1")}, "wrap"),
        ({"rule": lambda value, m: math.floor(value * m)}, "rounding"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else value,
)
def test_a_bug_in_an_int8_port_is_named(bug, cause):
    assert check(X, LAYER, port())
    verdict = check(X, LAYER, port(**bug))
    assert verdict.causes == [cause]
    assert_same(apply(X, verdict.steps_that_agree), port(**bug))


def test_tflites_rounding_is_named_for_a_plain_scale():
    sums = np.arange(-300, 300).reshape(20, 30)
    verdict = check(sums, [Scale("0.3"), Quantize()], np.vectorize(as_tflite)(sums, 0.3))
    assert verdict.as_json()["steps_that_agree"] == ["quantize int8,multiplier=0.3,rounding=tflite"]


def test_a_batch_norm_that_was_folded_into_the_weights_agrees():
    rng = np.random.default_rng(0)
    image = rng.normal(size=(30, 30, 3)).astype("f4")
    weights = np.float32(rng.normal(size=(16, 3, 7, 7)) * 10 ** rng.uniform(-4, -1, (16, 1, 1, 1)))
    factor, shift = np.float32(rng.uniform(0.1, 0.5, (2, 16)))
    windows = np.lib.stride_tricks.sliding_window_view(image, (7, 7), (0, 1))
    theirs = np.tile(shift, (24, 24, 1))  # The sum starts from the bias, as many libraries' do.
    for tap in np.ndindex(3, 7, 7):
        theirs += windows[:, :, *tap, None] * (weights[:, *tap] * factor)
    steps = [Conv(weights), Scale(factor, shift=shift)]
    assert check(image, steps, theirs, layout="hwc")
    assert not check(image, steps, theirs + np.float32(1e-4), layout="hwc")


@pytest.mark.parametrize(
    ("keys", "status", "cause"),
    [
        ("int8,scale=0.1,multiplier=2", 2, "give one of them"),
        ("int8,rounding=tflite", 2, "needs a multiplier"),
        ("int8,scale=0", 2, "above 0"),
        ("uint8,zero-point=-1", 2, "cannot hold -1"),
        ("int8,min=5,max=4", 2, "min is above max"),
        ("int8,scale=1,2", 1, "for 2 channels"),
        ("int8,multiplier=1e9,rounding=tflite", 1, "outgrows int32"),
    ],
)
def test_keys_that_do_not_fit(cli, keys, status, cause):
    assert cause in cli.refuses(f"run duck.png --quantize {keys} -o out.npy", status=status)


def test_the_manuals_recipes_for_a_conv(cli):
    page = (ROOT / "docs" / "int8.md").read_text("utf-8").replace("\\\n", "")
    onnx, tflite = re.findall(r"^poolconv (run x.npy .*)$", page, re.MULTILINE)
    np.save("x.npy", X)
    np.savez("layer.npz", **{"conv.weight": W, "conv.bias": B, "multiplier": M})
    cli(tflite)
    assert_same(np.load("y.npy"), port(shift=128, least=-128))

    x, weights, w_scale = X.transpose(2, 0, 1)[None], W.transpose(0, 3, 1, 2) // 2, M.astype("f4")
    x_scale, y_scale = np.float32([0.02, 0.07])
    np.save("x.npy", x)
    layer = {"conv.weight": weights, "conv.bias": B, "multiplier": x_scale * w_scale / y_scale}
    np.savez("layer.npz", **layer)
    cli(onnx)
    constants = [x_scale, np.int8(-128), weights, w_scale, np.zeros(6, "i1"), y_scale, np.int8(-20)]
    theirs = run_onnx("QLinearConv", x, [*constants, B.astype("i4")], pads=[1] * 4)
    assert_same(np.load("y.npy"), theirs)
