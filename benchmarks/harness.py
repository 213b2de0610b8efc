"""Timing whole processes, and making their inputs from a photo."""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

Image.MAX_IMAGE_PIXELS = None
POOLCONV = str(Path(sys.executable).with_name("poolconv"))
PEERS = {"OpenCV": "opencv", "libvips": "libvips", "GDAL": "gdal", "ONNX Runtime": "onnx"}
PEERS |= {"tinybrain": "tinybrain", "TensorStore": "tensorstore"}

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


def peer_command(name, work, source, target):
    script = Path(__file__).resolve().parent / "peers" / f"with_{PEERS[name]}.py"
    return [
        sys.executable,
        "-W",
        "ignore",
        script,
        work,
        source,
        target,
        source.with_name("kernel.txt"),
    ]


def run_jobs(description, jobs, make_inputs, run_job):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("photo")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--jobs", default="", help="a pattern for the titles to run")
    parser.add_argument("--keep", metavar="FOLDER", help="where to keep the inputs for another run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(arguments.keep or temporary)
        folder.mkdir(exist_ok=True)
        if not any(folder.iterdir()):
            make_inputs(arguments.photo, folder)
        chosen = (job for job in jobs if re.search(arguments.jobs, job.title))
        print_jobs(run_job(job, folder, arguments.rounds) for job in chosen)


def print_jobs(results):
    """Each result is a title, and each program's cost and output bytes; poolconv's come first."""
    print_header("Job", "poolconv: ms (peak MB, output MB)", "Fastest peer", "Speed-up")
    ratios = []
    for title, costs, sizes in results:
        cells = {
            name: f"{ms:.0f} ({mb:.0f}, {sizes[name] / 1e6:.1f})"
            for name, (ms, mb) in costs.items()
        }
        ours, *peers = costs
        fastest = min(peers, key=costs.get)
        ratios.append(costs[fastest].milliseconds / costs[ours].milliseconds)
        print_row(title, cells[ours], f"{fastest} {cells[fastest]}", f"{ratios[-1]:.2f}")
    print_row("**Geometric mean**", "", "", f"**{statistics.geometric_mean(ratios):.2f}**")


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
