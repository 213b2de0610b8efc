"""Random pipelines against ONNX Runtime, an oracle that we did not write."""

import random

import numpy as np
import onnx_oracle
import pytest
from generators import noise, random_groups, random_pair
from safetensors.numpy import save_file

from poolconv import Activation, Conv, Flip, Norm, Pool, Quantize, Scale, apply
from poolconv.steps.flip import FLIPS


def random_step(rng, channels):
    """Within what ONNX Runtime accepts: padding under the window, `same` only undilated."""
    size, stride = random_pair(rng, 2, 3, 4), random_pair(rng, 1, 2)
    padding = rng.choice(
        [tuple(rng.randint(0, 1) for _ in range(4)), "same", "same-lower", "valid"]
    )
    dilation = 1 if isinstance(padding, str) else random_pair(rng, 1, 1, 2)
    window = {"stride": stride, "padding": padding, "dilation": dilation}
    kind = rng.choice(["conv", "layer", "grouped", "max", "avg", "flip", "activation"])
    if kind in ("conv", "layer", "grouped"):
        groups = random_groups(rng, channels) if kind == "grouped" else 1
        outputs = groups * rng.choice((1, 2, 9))
        shape = size if kind == "conv" else (outputs, channels // groups, *size)
        weights = noise(shape, "float32", rng.getrandbits(32)) / 50
        return Conv(weights, bias=rng.random(), groups=groups, kernel_layout="oihw", **window)
    if kind in ("max", "avg"):
        ceil = not isinstance(padding, str) and rng.random() < 0.5
        return Pool(
            kind, size, ceil=ceil, count_padding=kind == "avg" and rng.random() < 0.5, **window
        )
    return (
        Flip(rng.choice(list(FLIPS))) if kind == "flip" else Activation(rng.choice(["relu", "abs"]))
    )


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize("seed", range(150))
def test_random_pipeline(seed):
    rng = random.Random(seed)
    image = noise((59, 67, rng.choice((1, 3, 4))), rng.choice(("uint8", "float32")), seed)
    steps, channels = [], image.shape[2]
    for _ in range(rng.randint(1, 3)):
        steps.append(random_step(rng, channels))
        channels = getattr(steps[-1], "channels", None) or channels
    assert_close(apply(image, steps), onnx_oracle.run(image, steps))


@pytest.mark.parametrize("layout", ["oihw", "hwio"])
def test_a_resnet_stem_from_files(cli, layout):
    image, weights, bias = noise((224, 224, 3)), noise((64, 3, 7, 7), "f4") / 500, noise(64, "f4")
    np.save("image.npy", np.moveaxis(image, 2, 0))
    np.save("w.npy", weights if layout == "oihw" else weights.transpose(2, 3, 1, 0))
    np.save("b.npy", bias)
    cli(
        "run image.npy --layout chw"
        f" --conv w.npy,stride=2,padding=3,bias=b.npy,kernel-layout={layout}"
        " --activation relu --pool max,size=3,stride=2,padding=1 -o out.npy"
    )
    steps = [
        Conv(weights, stride=2, padding=3, bias=bias),
        Activation(),
        Pool("max", 3, stride=2, padding=1),
    ]
    assert_close(np.moveaxis(np.load("out.npy"), 0, 2), onnx_oracle.run(image, steps))


def random_layer(rng, channels, dtype):
    """Weights, and the attributes that poolconv and ONNX each need for them."""
    groups = rng.choice((1, channels, random_groups(rng, channels)))
    outputs = groups * rng.choice((1, 2, 8) if groups < 9 else (1, 1, 2))
    shape = outputs, channels // groups, *random_pair(rng, 1, 3, 3, 5)
    stride, dilation = random_pair(rng, 1, 1, 2), random_pair(rng, 1, 1, 2)
    padding = tuple(rng.randint(0, 2) for _ in range(4))
    ours = {"groups": groups, "stride": stride, "dilation": dilation, "padding": padding}
    theirs = {"group": groups, "strides": stride, "dilations": dilation, "pads": padding}
    return noise(shape, dtype, rng.getrandbits(32)), ours | {"kernel_layout": "oihw"}, theirs


@pytest.mark.parametrize("seed", range(60))
def test_normalised_layers_from_a_file(seed):
    rng = random.Random(seed)
    image = noise((37, 45, channels := rng.choice((3, 8, 72))), seed=seed)
    steps, nodes = [Scale("1/255")], [("Div", [np.float32(255)], {})]
    for number in range(2):
        weights, ours, theirs = random_layer(rng, channels, "float32")
        weights /= 50 * weights[0].size ** 0.5
        channels, eps = len(weights), rng.choice((1e-5, 1e-3))
        bias, gamma, beta, mean, root = noise((5, channels), "float32", seed) / 50
        norm = {"weight": gamma, "bias": beta, "running_mean": mean, "running_var": root**2}
        tensors = {f"bn.{name}": tensor for name, tensor in norm.items()}
        save_file(tensors | {"conv.weight": weights, "conv.bias": bias}, f"{number}.safetensors")
        steps += [
            Conv(f"{number}.safetensors:conv", **ours),
            Norm(f"{number}.safetensors:bn", eps=eps),
            Activation("relu"),
        ]
        nodes += [
            ("Conv", [weights, bias], theirs),
            ("BatchNormalization", list(norm.values()), {"epsilon": eps}),
            ("Relu", [], {}),
        ]
    assert_close(apply(image, steps, layout="hwc"), onnx_oracle.run_nodes(image, nodes))


@pytest.mark.parametrize("seed", range(60))
def test_quantised_layers_are_equal_to_the_last_bit(seed):
    rng = random.Random(seed)
    image = noise((37, 45, channels := rng.choice((3, 8, 72))), "int8", seed)
    steps, nodes = [], []
    for _ in range(2):
        weights, ours, theirs = random_layer(rng, channels, "int8")
        channels, divisor = len(weights), 1 << rng.randint(7, 10)
        bias = noise(channels, "int16", seed).astype("int32")
        steps += [Conv(weights, bias=bias, **ours), Scale(f"1/{divisor}"), Quantize("int8")]
        nodes += [
            ("ConvInteger", [weights], theirs),
            ("Add", [bias[:, None, None]], {}),
            ("Cast", [], {"to": onnx_oracle.FLOAT}),
            ("QuantizeLinear", [np.float32(divisor), np.int8(0)], {}),
        ]
    expected = onnx_oracle.run_nodes(image, nodes, np.int8)
    np.testing.assert_array_equal(apply(image, steps, layout="hwc"), expected, strict=True)
