"""The command line alone: every format, odd shapes, each feature, long chains and large batches."""

import argparse
import contextlib
import os
import shutil
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
from harness import POOLCONV, deep_grey, dense_kernel, load_photo, print_header, print_row, race
from PIL import Image

from poolconv import Conv, process

FORMATS = ("png", "jpg", "tif", "webp", "avif", "gif", "bmp", "ppm", "npy")
BLURS = "--conv gaussian,padding=same " * 20


def make_inputs(path):
    large, small = load_photo(path, (5184, 3456)), load_photo(path, (1000, 1000))
    arrays = {
        "18mp": large,
        "1mp": small,
        "16x16": small[:16, :16],
        "tall": large.reshape(-1, 24, 3),
        "wide": large.reshape(24, -1, 3),
        "alpha": np.dstack([large, large[::-1, :, 0]]),
        "200mp": load_photo(path, (17280, 11520)),
    }
    for name, array in arrays.items():
        np.save("array.npy", array)
        process("array.npy", f"{name}.png", [])
    for suffix in FORMATS[1:]:
        process("1mp.png", f"1mp.{suffix}", [])
    np.savetxt("1mp.txt", small[:, :, 0], "%d")
    np.save("weights.npy", np.random.default_rng(0).normal(size=(64, 3, 7, 7)).astype("f4"))
    np.save("maps.npy", np.random.default_rng(0).normal(size=(500, 500, 64)).astype("f4"))
    tifffile.imwrite("float.tif", np.float32(large / 255))
    tifffile.imwrite("stack.tif", deep_grey(large).reshape(-1, 288, 324), imagej=True)
    holes = np.where(large[:, :, 0] < 30, -9999, deep_grey(large) // 8).astype("i2")
    tifffile.imwrite("holes.tif", holes, extratags=[(42113, "s", 0, "-9999")])
    infinite = np.float32(large[:, :, 0])
    infinite[900, 900] = np.inf
    np.save("infinite.npy", infinite)
    np.savetxt("dense.txt", dense_kernel(31))
    np.save("depthwise.npy", np.random.default_rng(0).normal(size=(64, 1, 3, 3)).astype("f4"))
    np.save("int8.npy", np.random.default_rng(0).integers(-128, 128, (16, 3, 3, 3), "i1"))
    process("18mp.png", "theirs.tif", Conv("emboss", flip_kernel=True))
    process("1mp.png", "theirs.npy", Conv("weights.npy", stride=2, flip_kernel=True))
    for suffix in "ppm", "jpg", "png":
        Path(f"frames.{suffix}").write_bytes(100 * Path(f"1mp.{suffix}").read_bytes())
    Image.fromarray(large).quantize(20, Image.Quantize.FASTOCTREE).save("mask.png")
    Image.fromarray(small[:32, :32]).save("one.png")
    for count in 2_000, 20_000:
        os.mkdir(f"{count}-files")
        for number in range(count):
            shutil.copy("one.png", f"{count}-files/{number}.png")


def lines():
    yield from (f"pool 1mp.{suffix} -o out.{suffix}" for suffix in (*FORMATS, "txt"))
    for name in "16x16", "18mp", "200mp", "tall", "wide", "alpha":
        yield f"pool {name}.png -o out.png"
        yield f"conv {name}.png --kernel sharpen -o out.png"
    yield "pool 18mp.png --compression small -o out.png"
    yield "pool 18mp.png --gray -o out.png"
    yield "flip 18mp.png --axis diagonal -o out.png"
    yield "conv 18mp.png --kernel sobel-x --range signed -o out.png"
    yield f"run 18mp.png {BLURS} -o out.png"
    yield "run 18mp.png --conv sharpen --conv box,padding=1,pad-mode=circular -o out.png"
    yield "pool 18mp.png --method median --size global -o out.png"
    yield "pool 18mp.png --method mode --size global -o out.png"
    yield "run 18mp.png --conv weights.npy,stride=2 --pool avg,size=global -o out.npy"
    yield "pool mask.png --method mode -o out.png"
    yield "pool stack.tif --method sum -o out.tif"
    yield "conv float.tif --kernel gaussian --sigma 2 -o out.tif"
    yield "pool maps.npy -o out.npy"
    yield "pool holes.tif --method avg -o out.tif"
    yield "conv holes.tif --kernel gaussian -o out.tif"
    yield "conv 18mp.png --kernel dense.txt -o out.png"
    yield "conv infinite.npy --kernel dense.txt -o out.npy"
    yield "conv maps.npy --kernel depthwise.npy --groups 64 -o out.npy"
    for name in "1mp", "18mp":
        yield f"run {name}.png --scale 1/255 --norm imagenet --activation silu -o out.npy"
        yield f"run {name}.png --conv int8.npy --scale 1/256 --quantize int8 -o out.npy"
    yield from (f"pool frames.{suffix} -o /dev/stdout -q" for suffix in ("ppm", "jpg", "png"))
    yield "check 18mp.png --conv emboss,flip-kernel --expect theirs.tif"
    yield "check 1mp.png --conv weights.npy,stride=2,flip-kernel --expect theirs.npy"
    yield "plan 227x227 --conv size=11,stride=4 --pool max,size=3,stride=2"
    yield "explain 18mp.png --conv sobel-x --pool max --row 900 --col 900"
    for name, suffix in product(("16x16", "18mp"), ("png", "svg", "gif")):
        yield f"pool {name}.png -o out.png --figure figure.{suffix}"
    yield "pool 18mp.png -o out.png --show"
    yield "conv 1mp.png --kernel weights.npy --stride 2 -o out.npy --figure figure.png"
    yield from (f"pool {count}-files -o out" for count in (2_000, 20_000))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_inputs(arguments.photo)
        print_header("poolconv ...", "ms", "Peak MB")
        for line in lines():
            command = {line: [POOLCONV, *line.split()]}
            cost = race(command, arguments.rounds, lambda _: shutil.rmtree("out", True))[line]
            print_row(f"`{line.replace(BLURS, '(20 blurs)')}`", *(f"{n:.0f}" for n in cost))


if __name__ == "__main__":
    main()
