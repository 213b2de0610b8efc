"""Seven everyday jobs as whole processes, beside OpenCV, libvips, Pillow and ImageMagick."""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from harness import POOLCONV, deep_grey, dense_kernel, load_photo, print_header, print_row, race
from PIL import Image

HERE = Path(__file__).resolve().parent
PEERS = {
    "OpenCV": "with_opencv.py",
    "libvips": "with_libvips.py",
    "Pillow + SciPy": "with_pillow.py",
}
STEPS = {
    "max": "--pool max,size=2",
    "avg": "--pool avg,size=2",
    "sharpen": "--conv sharpen,padding=1",
    "dense": "--conv {kernel},stride=2,padding=3",
    "chain": "--conv gaussian,padding=1 --pool max,size=3,stride=2 --flip horizontal",
}
MAGICK = {
    "max": "-morphology Dilate Rectangle:2x2+1+1 -define sample:offset=25 -sample 50%",
    "avg": "-scale 50%",
    "sharpen": "-morphology Correlate 3x3:0,-1,0,-1,5,-1,0,-1,0",
    "dense": "-morphology Correlate 7x7:{weights} -define sample:offset=25 -sample 50%",
    "chain": "-morphology Correlate 3x3:.0625,.125,.0625,.125,.25,.125,.0625,.125,.0625 "
    "-morphology Dilate Rectangle:3x3+2+2 -define sample:offset=25 -sample 50% "
    "-crop -1-1 +repage -flop",
}
MAGICK_SETTINGS = {
    ".png": "-quality 12",
    ".jpg": "-quality 90 -sampling-factor 1x1",
    ".tif": "-compress none",
}


class Job(NamedTuple):
    title: str
    work: str
    source: str
    suffix: str


JOBS = [
    Job("max 2/2, PNG to PNG", "max", "large.png", ".png"),
    Job("avg 2/2, JPEG to JPEG", "avg", "large.jpg", ".jpg"),
    Job("sharpen, PNG to PNG", "sharpen", "large.png", ".png"),
    Job("dense 7x7/2, JPEG to PNG", "dense", "large.jpg", ".png"),
    Job("blur, max 3/2, flip, 16-bit TIFF", "chain", "large.tif", ".tif"),
    Job("max 2/2, 300 PNGs", "max", "png", ".png"),
    Job("max 2/2, 300 JPEGs", "max", "jpg", ".jpg"),
]


def make_inputs(path, folder):
    photo = load_photo(path, (5184, 3456))
    Image.fromarray(photo).save(folder / "large.png")
    Image.fromarray(photo).save(folder / "large.jpg", quality=90, subsampling=0)
    tifffile.imwrite(folder / "large.tif", deep_grey(photo))
    np.savetxt(folder / "kernel.txt", dense_kernel(7))
    reduced = np.asarray(Image.fromarray(photo).reduce(3))  # As detailed as data sets' photos are.
    for kind in "png", "jpg":
        (folder / kind).mkdir()
        for number in range(300):
            top, left = number // 20 * 55, number % 20 * 64
            crop = Image.fromarray(reduced[top : top + 376, left : left + 500])
            crop.save(folder / kind / f"{number:03}.{kind}", quality=90, subsampling=0)


def commands_for(job, folder, targets):
    source, kernel = folder / job.source, folder / "kernel.txt"
    steps = [word.format(kernel=kernel) for word in STEPS[job.work].split()]
    quality = ["--quality", 90] * (job.suffix == ".jpg")
    commands = {"poolconv": [POOLCONV, "run", source, *steps, *quality, "-o", targets["poolconv"]]}
    for name, script in PEERS.items():
        commands[name] = [
            sys.executable,
            HERE / "peers" / script,
            job.work,
            source,
            targets.get(name),
            kernel,
        ]
    if "ImageMagick" in targets:
        weights = ",".join(map(str, dense_kernel(7).ravel()))
        words = f"{MAGICK[job.work].format(weights=weights)} {MAGICK_SETTINGS[job.suffix]}".split()
        target = targets["ImageMagick"]
        commands["ImageMagick"] = (
            ["mogrify", "-path", target, *words, *sorted(source.iterdir())]
            if source.is_dir()
            else ["convert", source, *words, target]
        )
    return commands


def files_of(target):
    return sorted(target.iterdir()) if target.is_dir() else [target]


def disagreement(ours, theirs):
    """The mean difference in levels. Peers pad differently, so the edges are left out."""
    differences = []
    for pair in list(zip(files_of(ours), files_of(theirs), strict=True))[::30]:
        first, second = (np.asarray(Image.open(path), float)[4:-4, 4:-4] for path in pair)
        differences.append(np.abs(first - second).mean())
    return max(differences)


def run_job(job, folder, names, rounds):
    is_batch = (folder / job.source).is_dir()
    suffix = "" if is_batch else job.suffix
    targets = {name: folder / f"out{number}{suffix}" for number, name in enumerate(names)}

    def clear(name):
        if not is_batch:
            targets[name].unlink(missing_ok=True)
            return
        shutil.rmtree(targets[name], ignore_errors=True)
        if name == "ImageMagick":
            targets[name].mkdir()

    commands = commands_for(job, folder, targets)
    costs = race({name: commands[name] for name in names}, rounds, clear)
    # The peers round halves up, and JPEG turns any such difference into its own noise.
    allowed = 2 if job.suffix == ".jpg" else 0 if job.work in ("max", "sharpen") else 1
    for name in names:
        if (difference := disagreement(targets["poolconv"], targets[name])) > allowed:
            sys.exit(f"{job.title}: {name} differs from poolconv by {difference:.2f} levels")
    sizes = {name: sum(f.stat().st_size for f in files_of(targets[name])) / 1e6 for name in names}
    return costs, sizes


def start_up(folder, rounds):
    duck = HERE.parent / "sample_images" / "duck.png"
    imports = "import click, numpy, PIL.Image, rich.table"
    one_thread = "import os; os.environ['OPENBLAS_NUM_THREADS'] = '1'; "
    commands = {
        f"`{imports}`": [sys.executable, "-c", imports],
        "the same, with one BLAS thread": [sys.executable, "-c", one_thread + imports],
        "pool the duck": [POOLCONV, "pool", duck, "-o", folder / "duck.png"],
        "`--help`": [POOLCONV, "--help"],
    }
    costs = race(commands, 3 * rounds)
    baseline = next(iter(costs.values())).milliseconds
    print_header("Start-up", "ms", "Share of the imports")
    for name, cost in costs.items():
        print_row(name, f"{cost.milliseconds:.0f}", f"{cost.milliseconds / baseline:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--fast-peers", action="store_true", help="only OpenCV and libvips")
    arguments = parser.parse_args()
    names = ["poolconv", *PEERS, *["ImageMagick"] * bool(shutil.which("mogrify"))]
    names = names[:3] if arguments.fast_peers else names
    with tempfile.TemporaryDirectory() as scratch:
        folder, ratios = Path(scratch), []
        make_inputs(arguments.photo, folder)
        print_header("Job: ms (peak MB, output MB)", *names, "Speed-up")
        for job in JOBS:
            costs, sizes = run_job(job, folder, names, arguments.rounds)
            ours, *peers = (cost.milliseconds for cost in costs.values())
            ratios.append(min(peers) / ours)
            cells = (f"{ms:.0f} ({mb:.0f}, {sizes[name]:.1f})" for name, (ms, mb) in costs.items())
            print_row(job.title, *cells, f"{ratios[-1]:.2f}")
        print(f"\nGeometric mean of the speed-ups: {statistics.geometric_mean(ratios):.2f}\n")
        start_up(folder, arguments.rounds)


if __name__ == "__main__":
    main()
