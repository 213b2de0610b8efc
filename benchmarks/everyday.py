"""Seven everyday jobs as whole processes, beside OpenCV and libvips."""

import shutil
import sys
from typing import NamedTuple

import numpy as np
import tifffile
from harness import POOLCONV, deep_grey, dense_kernel, load_photo, peer_command, race, run_jobs
from PIL import Image

PEERS = ("OpenCV", "libvips")
STEPS = {
    "max": "--pool max,size=2",
    "avg": "--pool avg,size=2",
    "sharpen": "--conv sharpen,padding=1",
    "dense": "--conv {kernel},stride=2,padding=3",
    "chain": "--conv gaussian,padding=1 --pool max,size=3,stride=2 --flip horizontal",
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
    return commands | {name: peer_command(name, job.work, source, targets[name]) for name in PEERS}


def files_of(target):
    return sorted(target.iterdir()) if target.is_dir() else [target]


def disagreement(ours, theirs):
    """The mean difference in levels. Peers pad differently, so the edges are left out."""
    differences = []
    for pair in list(zip(files_of(ours), files_of(theirs), strict=True))[::30]:
        first, second = (np.asarray(Image.open(path), float)[4:-4, 4:-4] for path in pair)
        differences.append(np.abs(first - second).mean())
    return max(differences)


def run_job(job, folder, rounds):
    names, suffix = ["poolconv", *PEERS], "" if (folder / job.source).is_dir() else job.suffix
    targets = {name: folder / f"out{number}{suffix}" for number, name in enumerate(names)}

    def clear(name):
        shutil.rmtree(targets[name], ignore_errors=True)
        targets[name].unlink(missing_ok=True)

    costs = race(commands_for(job, folder, targets), rounds, clear)
    # The peers round halves up, and JPEG turns any such difference into its own noise.
    allowed = 2 if job.suffix == ".jpg" else 0 if job.work in ("max", "sharpen") else 1
    for name in names:
        if (difference := disagreement(targets["poolconv"], targets[name])) > allowed:
            sys.exit(f"{job.title}: {name} differs from poolconv by {difference:.2f} levels")
    return (
        job.title,
        costs,
        {name: sum(f.stat().st_size for f in files_of(targets[name])) for name in names},
    )


if __name__ == "__main__":
    run_jobs(__doc__, JOBS, make_inputs, run_job)
