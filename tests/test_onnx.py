"""Random pipelines against ONNX Runtime, an oracle that we did not write."""

import random

import numpy as np
import onnx_oracle
import pytest
from generators import noise, random_pair

from poolconv import Activation, Conv, Flip, Pool, apply
from poolconv.steps.flip import FLIPS


def random_step(rng, channels):
    """Within what ONNX Runtime accepts: padding under the window, `same` only undilated."""
    size, stride = random_pair(rng, 2, 3, 4), random_pair(rng, 1, 2)
    padding = rng.choice(
        [tuple(rng.randint(0, 1) for _ in range(4)), "same", "same-lower", "valid"]
    )
    dilation = 1 if isinstance(padding, str) else random_pair(rng, 1, 1, 2)
    window = {"stride": stride, "padding": padding, "dilation": dilation}
    kind = rng.choice(["conv", "layer", "max", "avg", "flip", "activation"])
    if kind in ("conv", "layer"):
        shape = (rng.choice((2, 9)), channels, *size) if kind == "layer" else size
        return Conv(noise(shape, "float32", rng.getrandbits(32)) / 50, bias=rng.random(), **window)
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
    image = noise((59, 67, rng.choice((1, 3))), rng.choice(("uint8", "float32")), seed)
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
