"""Whatever is written reads back with the same values, frames, timing and metadata."""

import os
import random
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from generators import DTYPES, noise
from PIL import Image
from support import PROFILE, assert_same, samples_of, write_png

from poolconv import Options, process
from poolconv.formats.registry import FORMATS
from poolconv.inputs import Input

SEEDS = range(int(os.environ.get("POOLCONV_SEEDS", 8)))
CHANNELS = {
    "png": (1, 2, 3, 4),
    "jpeg": (1, 3),
    "webp": (3, 4),
    "avif": (1, 3, 4),
    "gif": (3,),
    "bmp": (1, 3, 4),
    "pbm": (1,),
    "pgm": (1,),
    "ppm": (3,),
    "pam": (1, 2, 3, 4),
    "pnm": (1, 2, 3, 4),
    "pfm": (1, 3),
}


def described(path):
    """The header, and each frame's duration."""
    with closing(Input(path, Options(layout="hwc"))) as file:
        (image,) = file.images
        return image.header, [frame.duration for frame in image.frames(1)]


def written(source, name, **options):
    """After writing, and writing what was written."""
    process(source, f"once.{name}", [], Options(layout="hwc", **options))
    process(f"once.{name}", f"twice.{name}", [], Options(layout="hwc", **options))
    return f"twice.{name}"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CHANNELS)
def test_values(name, seed):
    choose = random.Random(f"{name}{seed}")
    shape = choose.randint(2, 15), choose.randint(2, 15), choose.choice(CHANNELS[name])
    samples = noise(shape, choose.choice(FORMATS[name].dtypes), seed).squeeze()
    samples = (samples > 127) * np.uint8(255) if name == "pbm" else samples
    np.save("in.npy", samples)
    if name == "jpeg":
        np.testing.assert_allclose(samples_of(written("in.npy", name, quality=100)), samples, 0, 8)
    else:
        compression = choose.choice(["fast", "small"])
        assert_same(samples_of(written("in.npy", name, compression=compression)), samples)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", ["hwc", "chw"])
def test_arrays(layout, seed):
    choose = random.Random(f"{layout}{seed}")
    shape = [choose.randint(1, 6) for _ in range(choose.randint(1, 4))]
    np.save("in.npy", samples := noise(shape, choose.choice(DTYPES), seed))
    process("in.npy", "out.npy", [], Options(layout=layout))
    assert_same(np.load("out.npy"), samples)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["png", "gif", "webp", "avif"])
def test_animations(name, seed):
    choose = random.Random(f"{name}{seed}")
    shape = choose.randint(2, 5), choose.randint(2, 15), choose.randint(2, 15)
    frames = noise((*shape, choose.choice(CHANNELS[name])), seed=seed)
    if frames.shape[3] == 4 and name == "webp":
        frames[frames[..., 3] == 0] = 0  # Its animations keep no hidden colours.
    durations = [choose.randint(2, 300) * (10 if name == "gif" else 1) for _ in frames]
    first, *rest = (Image.fromarray(frame.squeeze()) for frame in frames)
    plays = [0, 1, 2, 65535][seed % 4]
    first.save("in.png", save_all=True, append_images=rest, duration=durations, loop=plays)
    header, found = described(path := written("in.png", name))
    assert (header.plays, found) == (plays, pytest.approx(durations))
    assert header.shape == frames.shape[1:]
    shift = 2 * 3 if name == "avif" else 0  # Up to three levels on each trip through YUV.
    np.testing.assert_allclose(samples_of(path), frames, 0, shift)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["png", "jpeg", "webp", "avif", "bmp"])
def test_profile_and_resolution(name, seed):
    choose, holds = random.Random(f"{name}{seed}"), FORMATS[name].holds
    dpi = choose.randint(1, 3000), choose.randint(1, 3000)
    profile = PROFILE + choose.randbytes(choose.choice([0, 140_000]))
    image = Image.fromarray(noise((9, 7, choose.choice([3, 4])), seed=seed))
    image.save("in.png", dpi=dpi, icc_profile=profile)
    header, _ = described(written("in.png", name))
    assert header.icc == (profile if "icc" in holds else None)
    if "dpi" in holds:
        assert header.resolution.dpi == pytest.approx(dpi, abs=0.02)


def test_pixels_that_are_not_square_are_kept_or_noted():
    write_png("in.png", noise((4, 4)), x_pixels_per_unit=2, y_pixels_per_unit=3)
    resolution = described(written("in.png", "png"))[0].resolution
    assert (resolution.y / resolution.x, resolution.unit) == (1.5, "")
    assert "resolution dropped" in process("in.png", "out.jpg", []).notes


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["png", "gif", "bmp"])
def test_palettes(name, seed):
    colours = random.Random(seed).randint(2, 256)
    palette, labels = noise((colours, 3), seed=seed), noise((7, 9), "uint16", seed) % colours
    write_png("in.png", labels.astype(np.uint8), palette=list(map(tuple, palette.tolist())))
    path = written("in.png", name)
    assert_same(described(path)[0].palette[:colours], palette)
    assert np.asarray(Image.open(path)).tolist() == labels.tolist()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["pgm", "pam", "pnm"])
def test_maxvals(name, seed):
    maxval = random.Random(seed).randint(1, 4 ** (seed % 8 + 1) - 2)
    samples = noise((3, 5), "uint16", seed) % (maxval + 1)
    Path("in.pgm").write_text(f"P2 5 3 {maxval} {' '.join(map(str, samples.ravel()))}\n")
    path = written("in.pgm", name)
    assert (described(path)[0].maxval, samples_of(path).tolist()) == (maxval, samples.tolist())
