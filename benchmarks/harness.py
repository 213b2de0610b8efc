"""Timing whole processes, and making their inputs from a photo."""

import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

Image.MAX_IMAGE_PIXELS = None
POOLCONV = str(Path(sys.executable).with_name("poolconv"))

# A child's peak memory starts from its parent's, so a small process launches it.
LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    milliseconds: float
    megabytes: float


def measure(command):
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    seconds, peak = subprocess.run(launch, stdout=subprocess.PIPE, check=True).stdout.split()
    return Cost(1000 * float(seconds), int(peak) / 1e6)


def race(commands, rounds, before=lambda name: None):
    """The median cost of each named command. They take turns, after one round to warm up."""
    costs = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            before(name)
            costs[name].append(measure(command))
    return {
        name: Cost(*map(statistics.median, zip(*runs[1:], strict=True)))
        for name, runs in costs.items()
    }


def load_photo(path, size=None):
    """RGB at this (width, height), or its own made even. Mirrored copies fill a larger size, as
    enlarging would smooth the picture and flatter every codec."""
    photo = np.asarray(Image.open(path).convert("RGB"))
    width, height = size or (photo.shape[1] // 2 * 2, photo.shape[0] // 2 * 2)
    more = (0, max(height - photo.shape[0], 0)), (0, max(width - photo.shape[1], 0)), (0, 0)
    return np.ascontiguousarray(np.pad(photo[:height, :width], more, "symmetric"))


def deep_grey(photo):
    return (photo @ np.array([77, 151, 29], np.uint16)).astype(np.uint16)


def dense_kernel(side):
    """Positive weights that sum to 1 and do not separate."""
    weights = np.random.default_rng(side).uniform(0.2, 1, (side, side))
    return weights / weights.sum()


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))
