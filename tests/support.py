"""Small helpers that the tests share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import png
import pytest
from PIL import Image, ImageCms, ImageSequence

from poolconv import Options, process

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_images"
COMMAND = [sys.executable, "-m", "poolconv"]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# A child's peak starts from its parent's, so a small process launches it.
PEAK = """import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
sys.exit(status or print(usage.ru_maxrss >> 10))"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, links or devices")


def spawn(line, *more, **settings):
    """The command line, as a real process."""
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 60} | settings
    return subprocess.run([*COMMAND, *line.split(), *map(str, more)], **settings)


def samples_of(path, **options):
    """What poolconv reads from a file."""
    process(path, "samples.npy", [], Options(layout="hwc", **options))
    return np.load("samples.npy")


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype.newbyteorder("=")
    np.testing.assert_array_equal(actual, expected, strict=False)
    assert actual.shape == expected.shape


def write_png(path, samples, **settings):
    """With PyPNG, which shares no code with libpng or with poolconv's writer."""
    height, width, channels = np.atleast_3d(samples).shape
    if "palette" not in settings:
        settings = {"greyscale": channels < 3, "alpha": channels % 2 == 0} | settings
    writer = png.Writer(width, height, **{"bitdepth": 8 * samples.itemsize} | settings)
    with open(path, "wb") as file:
        writer.write(file, samples.reshape(height, -1).tolist())


def read_png(path):
    """PyPNG's stored samples, with palette and colour key applied and few bits scaled to eight."""
    width, height, rows, info = png.Reader(bytes=Path(path).read_bytes()).read()
    samples = np.array([list(row) for row in rows]).reshape(height, width, -1)
    depth, white = info["bitdepth"], 2 ** info["bitdepth"] - 1
    if "palette" in info and info["planes"] == 1:
        return np.array(info["palette"], np.uint8)[samples[:, :, 0]]
    if "transparent" in info:
        samples = np.dstack([samples, white * (samples != info["transparent"]).any(axis=2)])
    samples = (
        samples.astype(np.uint16) if depth == 16 else (samples * 255 // white).astype(np.uint8)
    )
    return samples[:, :, 0] if samples.shape[2] == 1 else samples


def grid(text, dtype=None):
    return np.array([[float(cell) for cell in row.split()] for row in text.split("/")], dtype)


def frames_of(path):
    frames = [
        (np.asarray(f.convert("RGB")), f.info["duration"])
        for f in ImageSequence.Iterator(Image.open(path))
    ]
    return np.stack([samples for samples, _ in frames]), [duration for _, duration in frames]


def assert_as_the_reference(actual, expected):
    """Integers are the exact values rounded half to even, and floats are near to them."""
    missing = np.equal(expected, None)
    assert_same(np.ma.getmaskarray(actual), missing)
    values, exact = np.asarray(actual)[~missing], expected[~missing]
    if actual.dtype.kind != "f":
        assert values.tolist() == [round(value) for value in exact]
    else:
        room = 50 * np.finfo(actual.dtype).eps * float(max(map(abs, exact), default=0) + 200)
        np.testing.assert_allclose(values, exact.astype(float), rtol=0, atol=room)
