"""Seeded random images and pipelines. A spec is a step's kind and its arguments."""

import random

import numpy as np

from poolconv.geometry import PAD_MODES, PADDING_RULES
from poolconv.steps import STEPS
from poolconv.steps.flip import FLIPS
from poolconv.steps.pool import POOL_METHODS

DTYPES = (
    "uint8",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "int32",
    "uint32",
    "int64",
    "float32",
    "float64",
)


def noise(shape, dtype="uint8", seed=0):
    """Samples over the type's whole range, or as much of it as 64-bit sums can bear."""
    generator, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return (generator.normal(size=shape) * 50).astype(dtype)
    info = np.iinfo(dtype)
    return generator.integers(max(info.min, -(2**33)), min(info.max, 2**33), shape, dtype, True)


def random_image(rng):
    shape = rng.choice((7, 11, 13)), rng.choice((5, 17, 19)), rng.choice((1, 1, 2, 3, 3, 4, 9))
    image = noise(shape, rng.choice(DTYPES), rng.getrandbits(32))
    if rng.random() < 0.3:  # Few values, extremes among them, to provoke ties and overflow.
        image = np.where(image > np.median(image), image.max(), image.min())
    return image


def random_pair(rng, *choices):
    return rng.choice(choices), rng.choice(choices)


def random_window(rng):
    sides = tuple(rng.choice((0, 0, 1, 1, 2)) for _ in range(4))
    return {
        "stride": random_pair(rng, 1, 1, 1, 2, 2, 3, 5),
        "dilation": random_pair(rng, 1, 1, 1, 2, 3),
        "padding": rng.choice((sides, sides, (0, 0, 0, 0), *PADDING_RULES)),
    }


def random_groups(rng, channels):
    return rng.choice([n for n in range(2, channels + 1) if channels % n == 0] or [1])


def random_kernel(rng, channels):
    generator = np.random.default_rng(rng.getrandbits(32))
    size = random_pair(rng, 1, 2, 3, 3, 4, 7)
    kind = rng.choice(("dense", "dense", "sparse", "separable", "ones", "layer", "grouped"))
    if kind == "separable":
        kernel = np.outer(*(generator.integers(-3, 4, side) for side in size))
    elif kind == "ones":
        kernel = np.ones(size, int)
    elif kind == "grouped":
        groups = random_groups(rng, channels)
        outputs = groups * rng.choice((1, 1, 2) if groups > 3 else (1, 1, 2, 3))
        kernel = generator.integers(-4, 5, (outputs, channels // groups, *size))
    else:
        shape = (rng.choice((1, 2, 5)), channels, *size) if kind == "layer" else size
        kernel = generator.integers(-4, 5, shape) // (3 if kind == "sparse" else 1)
    return kernel * rng.choice((1, 1, 1, 0.125, 0.1, np.pi))


def random_specs(rng, channels, most=3):
    specs = []
    for _ in range(rng.randint(1, most)):
        kind = rng.choice(("conv", "conv", "conv", "pool", "pool", "pool", "flip", "activation"))
        if kind == "conv":
            kernel = random_kernel(rng, channels)
            groups = channels // kernel.shape[1] if kernel.ndim == 4 else 1
            channels = len(kernel) if kernel.ndim == 4 else channels
            arguments = random_window(rng) | {
                "kernel": kernel,
                "groups": groups,
                "pad_mode": rng.choice(PAD_MODES),
                "flip_kernel": rng.random() < 0.3,
                "bias": rng.choice((0, 0, 0, 7, -300, 0.5)),
            }
            if rng.random() < 0.05:
                arguments["padding"] = (9, 21, 16, 1)  # Wider than the image.
        elif kind == "pool":
            method = rng.choice(POOL_METHODS)
            arguments = random_window(rng) | {
                "method": method,
                "size": random_pair(rng, 1, 2, 2, 3, 3, 5, 7),
                "ceil": rng.random() < 0.4,
                "count_padding": method == "avg" and rng.random() < 0.5,
            }
        elif kind == "flip":
            arguments = {"axis": rng.choice(list(FLIPS))}
        else:
            arguments = {"function": rng.choice(("relu", "abs"))}
        specs.append((kind, arguments))
    return specs


def random_case(seed):
    rng = random.Random(seed)
    image = random_image(rng)
    return image, random_specs(rng, image.shape[2])


def steps_of(specs):
    """Random weights can have any shape, so their layout is stated."""
    layer = {"kernel_layout": "oihw"}
    return [
        STEPS[kind](**(layer | arguments if np.ndim(arguments.get("kernel")) == 4 else arguments))
        for kind, arguments in specs
    ]
