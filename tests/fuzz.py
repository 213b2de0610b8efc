"""Seeded fuzzing under a 2 GB memory cap: `python tests/fuzz.py [ROUNDS [SEED]]`.

Every case must end in a whole output, or in one clear line and no output.
"""

import contextlib
import faulthandler
import io
import math
import os
import random
import re
import resource
import shutil
import struct
import sys
import tempfile
import zlib
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import safetensors.numpy
import tifffile
from generators import noise
from PIL import Image

from poolconv import Options, process
from poolconv.cli.main import run
from poolconv.steps import STEPS

NUMBERS = ["0", "1", "2", "3", "-1", "1.5", "1e9", "1e999", "1e-999", "nan", "inf", "1/3", "1/0"]
NUMBERS += ["007", "99999", "2147483647"]
NUMBERS += ["9" * 19, "9" * 400, "9" * 5000, "1e300", "1e-320", "\N{SUPERSCRIPT TWO}"]
MARKS = [*",,;; \t\n\n\r[]()=x/.#\"'-+e%\x1b\N{MINUS SIGN}\N{ARABIC-INDIC DIGIT THREE}", "array("]
WORDS = ["max", "avg", "sum", "median", "mode", "gaussian", "box", "sobel-x", "same", "full"]
WORDS += ["global", "true", "omit", "reflect", "circular", "both", "relu", "hwio", "grid.txt", ""]
NAMES = ["conv", "conv.weight", "conv.bias", "bn", "bn.weight", "one", "half", "empty", "cnov", ""]
TENSORS = {
    "conv.weight": noise((4, 3, 2, 2), "f4"),
    "conv.bias": noise(4, "f4"),
    **{
        f"bn.{name}": np.ones(3, "f4") for name in ("weight", "bias", "running_mean", "running_var")
    },
    "one": np.array(1),
    "half": noise((3, 3), "f4").astype("f2"),
    "empty": np.zeros((0, 3)),
}


def soup(rng, most=12):
    return "".join(
        rng.choice(rng.choice((NUMBERS[:6], NUMBERS, MARKS, MARKS)))
        for _ in range(rng.randint(0, most))
    )


def listed(rng):
    return ",".join(rng.choices(rng.choice((NUMBERS[:6], NUMBERS)), k=rng.randint(1, 4)))


def step_case(rng):
    kind = rng.choice(["conv", "pool", *STEPS])
    first, *others = STEPS[kind].keys
    heads = ["box", "gaussian", "sharpen", "1,2;3,4", soup(rng)] if kind == "conv" else []
    head = rng.choice([*first.choices] or heads or [listed(rng), "imagenet"])
    options = rng.sample(others, min(rng.randint(0, 3), len(others)))
    values = (
        rng.choice(
            rng.choice((NUMBERS[:4], NUMBERS, o.choices or WORDS, [soup(rng, 4), listed(rng)]))
        )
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


def check_case(rng):
    step = rng.choice(["--pool=avg,stride=1", "--conv=1,2;3,4"])
    rows = rng.choice(";/").join(listed(rng) for _ in range(rng.randint(1, 2)))
    return ["check", "grid.txt", step, f"--expect={rng.choice([rows, soup(rng)])}"]


def tensor_case(rng):
    suffix = rng.choice(["safetensors", "npz"])
    data = Path(f"weights.{suffix}").read_bytes()
    if rng.random() < 0.6:
        data = rng.choice([damaged, reworded])(rng, data)
    Path(f"case.{suffix}").write_bytes(data)
    tensor = f"case.{suffix}:{rng.choice([*NAMES, soup(rng, 3)])}"
    step = rng.choice(["--conv=", "--conv=", "--norm=", "--scale=", "--conv=box,bias="]) + tensor
    listing = ["kernels", f"case.{suffix}"]
    return listing if rng.random() < 0.2 else ["run", "seed.png", step, "-o", "out.npy"]


def stream_case(rng, files):
    """Pictures end to end, with something between them, from a file or a pipe."""
    suffix = rng.choice(["png", "jpg", "ppm", "pam"])
    pictures = [files[f"seed.{suffix}"]] * 3 + [rng.choice([b"", *files.values()])]
    pieces = rng.choices(pictures, k=rng.randint(1, 3))
    pieces = [damaged(rng, piece) if piece and rng.random() < 0.2 else piece for piece in pieces]
    data = rng.choice([b"", b"", b"\n", bytes(9), soup(rng).encode()[:99]]).join(pieces)
    source = f"case.{suffix}"
    Path(source).write_bytes(data)
    if rng.random() < 0.5:
        reading, writing = os.pipe()
        os.write(writing, data)
        os.dup2(reading, sys.stdin.fileno())
        os.close(reading)
        os.close(writing)
        source = "-"
    return ["pool", source, "-o", rng.choice(["out.tif", "out.npy", "out.png"])]


def metadata_case(rng):
    """A TIFF that is whole, but for the words and numbers in one of its tags."""
    shutil.copy(rng.choice(sorted(Path().glob("described.*"))), "case.tif")
    with tifffile.TiffFile("case.tif", mode="r+") as file:
        tags = [tag for tag in file.pages.first.tags if tag.code == 270 or tag.code > 33000]
        tag = rng.choice([tag for tag in tags if tag.dtype in (2, 3, 12)])
        if tag.dtype == 2:
            tag.overwrite(reworded(rng, tag.value.encode()))
        else:
            odd = [0, 1, 2, 3, 32767] if tag.dtype == 3 else [0, -1, 1e308, math.nan, math.inf]
            values = list(tag.value)
            values[rng.randrange(len(values))] = rng.choice(odd)
            tag.overwrite(values[: rng.choice([None, None, -1, 2])])
    step = rng.choice(["--pool=avg", "--flip=diagonal", "--conv=sharpen,padding=2"])
    frame = ["--frame=1"] * (rng.random() < 0.2)
    return ["run", "case.tif", step, *frame, "-o", rng.choice(["out.tif", "out.tif", "out.npy"])]


def make_described():
    """Stacks and maps, in each way that a TIFF says what its numbers mean."""
    stack, write = noise((2, 3, 9, 7), "u2"), tifffile.imwrite
    imagej = {"axes": "ZCYX", "spacing": 2, "unit": "um", "xorigin": 3, "cf": 0, "c0": 1, "c1": 2}
    write("described.imagej.tif", stack, imagej=True, resolution=(2, 2), metadata=imagej)
    planes = {"PositionX": [1.5] * 6, "PositionY": [2] * 6, "DeltaT": [0.5] * 6}
    ome = {"axes": "TCYX", "PhysicalSizeX": 0.5, "Channel": {"Name": [*"abc"]}, "Plane": planes}
    write("described.ome.tif", stack, photometric="minisblack", metadata=ome)
    write("described.shaped.tif", stack, photometric="minisblack", metadata={"axes": "TCYX"})
    item = '<Item name="{0}" sample="0" role="{0}">2</Item>'
    items = "".join(map(item.format, ["scale", "offset", "description"]))
    tags = [
        (33550, "d", 3, (30, 30, 0)),
        (33922, "d", 6, (0, 0, 0, 500, 900, 0)),
        (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 1025, 0, 1, 2)),
        (42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>"),
        (42113, "s", 0, "7"),
    ]
    write("described.map.tif", stack[0, 0], extratags=tags, metadata=None)


def make_files():
    make_described()
    safetensors.numpy.save_file(TENSORS, "weights.safetensors")
    np.savez("weights.npz", **TENSORS)
    Path("grid.txt").write_text("1 2 3\n4 5 6\n7 8 9\n")
    Image.fromarray(noise((17, 19, 4))).save("rgba.png")
    picture = Image.fromarray(noise((17, 19, 3)))
    picture.save("seed.png", dpi=(72, 72))
    picture.save("seed.progressive.jpg", progressive=True)
    exif = Image.Exif()
    exif.update({0x112: 6, 0x11A: 300, 0x11B: 300, 0x128: 2})  # Orientation and resolution.
    for suffix in "jpg", "png", "webp":
        picture.save(f"seed.exif.{suffix}", exif=exif)
    picture.save("seed.mpf.jpg", "MPO", save_all=True, append_images=[picture.reduce(2)])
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


def damaged(rng, data):
    """Cut short, or with a few bits flipped."""
    data = bytearray(data)
    if rng.random() < 0.25:
        return data[: rng.randrange(len(data))]
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(len(data), rng.choice((40, 300, len(data)))))
        data[at] ^= 1 << rng.randrange(8)
    return with_png_checksums(data) if data[1:4] == b"PNG" and rng.random() < 0.7 else data


def reworded(rng, text):
    """With one word or number replaced."""
    words = list(re.finditer(rb"[\d.]+|[A-Za-z]+", text))
    word = rng.choice(rng.choice([words, [w for w in words if w[0][:1].isdigit()] or words]))
    other = rng.choice([rng.choice(NUMBERS).encode(), rng.choice(words)[0], b""])
    return text[: word.start()] + other + text[word.end() :]


def file_case(rng, files):
    name = rng.choice(list(files))
    data = damaged(rng, files[name])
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
    if status == 0 or (status == 1 and arguments[0] == "check" and not message):
        is_whole = len(outputs) == ("-o" in arguments)
        return message or (None if is_whole else "no output")
    is_clear = message.count("\n") == 1 and not re.search("itself failed|enough memory", message)
    return None if status in (1, 2) and is_clear and not outputs else f"{message} {outputs}"


def main(rounds=300, first_seed=0):
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    np.seterr(all="ignore")
    faults = 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        files = make_files()
        makers = [step_case, grid_case, check_case, tensor_case, metadata_case]
        makers += partial(file_case, files=files), partial(stream_case, files=files)
        for seed in range(first_seed, first_seed + rounds):
            rng = random.Random(seed)
            for make in makers:
                command, *arguments = make(rng)
                if fault := fault_in([command, *["-j", "2"] * ("-o" in arguments), *arguments]):
                    faults += 1
                    words = [word[:60] for word in (command, *arguments)]
                    print(f"seed {seed}: {words}: {fault[-200:].strip()}", flush=True)
    print(f"{len(makers) * rounds} cases, {faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
