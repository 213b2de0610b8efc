"""Seeded fuzzing under a 2 GB memory cap: `python tests/fuzz.py [ROUNDS [SEED]]`.

Every case must end in a whole output, or in one clear line and no output.
"""

import contextlib
import faulthandler
import io
import os
import random
import resource
import struct
import sys
import tempfile
import zlib
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import tifffile
from generators import noise
from PIL import Image

from poolconv import Options, process
from poolconv.cli.main import run
from poolconv.steps import STEPS

NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "1.5",
    "1e9",
    "1e999",
    "1e-999",
    "nan",
    "inf",
    "1/3",
    "1/0",
    "007",
]
NUMBERS += [
    "99999",
    "2147483647",
    "9" * 19,
    "9" * 400,
    "9" * 5000,
    "1e300",
    "1e-320",
    "\N{SUPERSCRIPT TWO}",
]
MARKS = [
    *",,;; \t\n\n\r[]()=x/.#\"'-+e%",
    "\N{MINUS SIGN}",
    "\N{ARABIC-INDIC DIGIT THREE}",
    "array(",
    "\x1b",
]
WORDS = [
    "max",
    "avg",
    "sum",
    "median",
    "mode",
    "gaussian",
    "box",
    "sobel-x",
    "same",
    "full",
    "global",
]
WORDS += ["true", "omit", "reflect", "circular", "both", "relu", "hwio", "grid.txt", ""]


def soup(rng, most=12):
    return "".join(
        rng.choice(rng.choice((NUMBERS[:6], NUMBERS, MARKS, MARKS)))
        for _ in range(rng.randint(0, most))
    )


def step_case(rng):
    kind = rng.choice(["conv", "conv", "pool", "pool", "flip"])
    first, *others = STEPS[kind].keys
    head = rng.choice([*first.choices] or ["box", "gaussian", "sharpen", "1,2;3,4", soup(rng)])
    options = rng.sample(others, min(rng.randint(0, 3), len(others)))
    values = (
        rng.choice(rng.choice((NUMBERS[:4], NUMBERS, o.choices or WORDS, [soup(rng, 4)])))
        for o in options
    )
    step = ",".join(
        [head, *(f"{o.name}={value}" for o, value in zip(options, values, strict=True))]
    )
    if rng.random() < 0.4:
        size = rng.choice([soup(rng, 4), "x".join(rng.choices(NUMBERS, k=2)), "224x224x3"])
        return ["plan", f"--{kind}={step}", "--", size]
    return ["run", rng.choice(["rgba.png", "grid.txt"]), f"--{kind}={step}", "-o", "out.npy"]


def grid_case(rng):
    width, gap = rng.randint(1, 4), rng.choice(" ,;\t")
    rows = (
        gap.join(rng.choice([*NUMBERS, soup(rng, 2)]) for _ in range(width))
        for _ in range(rng.randint(1, 3))
    )
    Path("case.txt").write_text(rng.choice(["\n".join(rows), soup(rng, 30)]), "utf-8")
    kernel = ["conv", "rgba.png", "--kernel", "case.txt", "--range", "signed", "-o", "out.png"]
    return rng.choice(
        [kernel, ["pool", "case.txt", "--method", "avg", "--size", "1", "-o", "out.txt"]]
    )


def make_files():
    Path("grid.txt").write_text("1 2 3\n4 5 6\n7 8 9\n")
    Image.fromarray(noise((17, 19, 4))).save("rgba.png")
    picture = Image.fromarray(noise((17, 19, 3)))
    picture.save("seed.png", dpi=(72, 72))
    picture.save("seed.progressive.jpg", progressive=True)
    picture.convert("CMYK").save("seed.cmyk.jpg")
    for suffix in "jpg", "tif", "webp", "bmp", "avif", "ppm", "pam", "pfm", "npy":
        process("seed.png", f"seed.{suffix}", [], Options())
    for suffix in "png", "gif", "bmp", "tif":
        picture.quantize(9).save(f"seed.palette.{suffix}")
    for suffix in "png", "gif", "webp", "avif":
        picture.save(f"seed.moving.{suffix}", save_all=True, append_images=[picture.rotate(180)])
    tifffile.imwrite("seed.imagej.tif", noise((2, 3, 9, 7), "u2"), imagej=True, resolution=(2, 2))
    tifffile.imwrite("seed.ome.tif", noise((2, 9, 7), "u2"))
    tifffile.imwrite("seed.tiled.tif", noise((20, 20), "f4"), tile=(16, 16), compression="lzw")
    return {path.name: path.read_bytes() for path in sorted(Path().glob("seed.*"))}


def with_png_checksums(data):
    """Repaired, so that the damage gets past them."""
    at = 8
    while (end := at + 8 + int.from_bytes(data[at : at + 4])) + 4 <= len(data):
        data[end : end + 4] = struct.pack(">I", zlib.crc32(data[at + 4 : end]))
        at = end + 4
    return data


def file_case(rng, files):
    name = rng.choice(list(files))
    data = bytearray(files[name])
    if rng.random() < 0.25:
        del data[rng.randrange(len(data)) :]
    else:
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(min(len(data), rng.choice((40, 300, len(data)))))] ^= (
                1 << rng.randrange(8)
            )
        if name.endswith("png") and rng.random() < 0.7:
            data = with_png_checksums(data)
    suffix = Path(name).suffix
    Path(f"case{suffix}").write_bytes(data)
    return ["flip", f"case{suffix}", "-o", rng.choice([f"out{suffix}", "out.tif"])]


def fault_in(arguments):
    faulthandler.dump_traceback_later(30, exit=True)
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        status = run(arguments)
    message, outputs = errors.getvalue(), [*Path().glob("out.*"), *Path().glob(".*")]
    for path in outputs:
        path.unlink()
    if status == 0:
        return (
            None
            if not message and len(outputs) == (arguments[0] != "plan")
            else message or "no output"
        )
    clear = (
        message.count("\n") == 1
        and "itself failed" not in message
        and "enough memory" not in message
    )
    return None if status in (1, 2) and clear and not outputs else f"{message} {outputs}"


def main(rounds=300, first_seed=0):
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    np.seterr(all="ignore")
    faults = 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        files = make_files()
        for seed in range(first_seed, first_seed + rounds):
            rng = random.Random(seed)
            for make in step_case, grid_case, lambda rng: file_case(rng, files):
                arguments = make(rng)
                if fault := fault_in(
                    [*arguments[:1], *["-j", "2"] * (arguments[0] != "plan"), *arguments[1:]]
                ):
                    faults += 1
                    print(
                        f"seed {seed}: {[word[:60] for word in arguments]}: {fault[-200:].strip()}",
                        flush=True,
                    )
    print(f"{3 * rounds} cases, {faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
