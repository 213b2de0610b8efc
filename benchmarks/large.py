"""Five large jobs as whole processes, beside OpenCV, libvips, GDAL and ONNX Runtime."""

import shutil
import sys
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))

import numpy as np
import tifffile
from harness import POOLCONV, deep_grey, load_photo, peer_command, race, run_jobs
from onnx_oracle import model_for
from PIL import Image

from poolconv import Activation, Conv, Pool

STEM = "--conv {folder}/stem.npy,stride=2,padding=3 --activation relu "
STEM += "--pool max,size=3,stride=2,padding=1"
GDAL_TRANSLATE = {"avg4": "-r average -outsize 25% 25%", "mode": "-r mode -outsize 50% 50%"}


class Job(NamedTuple):
    title: str
    work: str
    steps: str
    source: str
    peers: tuple[str, ...]
    allowed: float  # The mean difference between outputs.


JOBS = [
    Job("max 2/2, 161 MP PNG", "max", "--pool max", "huge.png", ("libvips", "OpenCV"), 0),
    # The peers round halves up.
    Job("avg 2/2, 128 x 2048 x 2048 stack", "stack", "--pool avg", "stack.tif", ("OpenCV",), 0.2),
    Job(
        "avg 4/4, tiled float TIFF",
        "avg4",
        "--pool avg,size=4",
        "map.tif",
        ("GDAL", "libvips", "OpenCV"),
        1e-3,
    ),
    # GDAL has another rule for ties.
    Job("mode 2/2, labels", "mode", "--pool mode", "labels.tif", ("GDAL",), 0.1),
    Job(
        "ResNet stem, 256 images",
        "stem",
        f"{STEM} --layout chw",
        "batch.npy",
        ("ONNX Runtime",),
        1e-5,
    ),
]


def make_inputs(path, folder):
    Image.fromarray(load_photo(path, (15552, 10368))).save(folder / "huge.png")
    photo = load_photo(path, (10240, 10240))
    grey = deep_grey(photo)
    pages = (grey[50 * number :][:2048, :2048].copy() for number in range(128))
    tifffile.imwrite(folder / "stack.tif", pages, shape=(128, 2048, 2048), dtype="u2", imagej=True)
    heights = grey * np.float32(0.037)
    tifffile.imwrite(
        folder / "map.tif", heights, tile=(512, 512), compression="zlib", predictor=True
    )
    tifffile.imwrite(folder / "labels.tif", (grey >> 13).astype("u1"))
    crops = [photo[37 * number :, 31 * number :][:224, :224] for number in range(256)]
    batch = np.ascontiguousarray(np.moveaxis(crops, 3, 1)) / np.float32(255)
    np.save(folder / "batch.npy", batch)
    weights = np.random.default_rng(0).normal(0, 0.1, (64, 3, 7, 7)).astype("f4")
    np.save(folder / "stem.npy", weights)
    steps = [
        Conv(weights, stride=2, padding=3),
        Activation("relu"),
        Pool("max", 3, stride=2, padding=1),
    ]
    (folder / "stem.onnx").write_bytes(model_for(steps, batch[:1]).SerializeToString())


def samples_in(path):
    read = {".npy": np.load, ".tif": tifffile.imread, ".png": lambda p: np.asarray(Image.open(p))}
    return read[path.suffix](path).ravel()[::97].astype(float)


def run_job(job, folder, rounds):
    source, names = folder / job.source, ["poolconv", *job.peers]
    names += (
        ["gdal_translate"] if job.work in GDAL_TRANSLATE and shutil.which("gdal_translate") else []
    )
    targets = {name: folder / f"out{number}{source.suffix}" for number, name in enumerate(names)}
    steps = job.steps.format(folder=folder).split()
    commands = {"poolconv": [POOLCONV, "run", source, *steps, "-o", targets["poolconv"]]}
    commands |= {name: peer_command(name, job.work, source, targets[name]) for name in job.peers}
    if "gdal_translate" in targets:
        options = f"-q --config GDAL_NUM_THREADS ALL_CPUS {GDAL_TRANSLATE[job.work]}".split()
        commands["gdal_translate"] = ["gdal_translate", *options, source, targets["gdal_translate"]]
    costs = race(commands, rounds, lambda name: targets[name].unlink(missing_ok=True))
    ours = samples_in(targets["poolconv"])
    for name, target in targets.items():
        if (difference := np.abs(ours - samples_in(target)).mean()) > job.allowed:
            sys.exit(f"{job.title}: {name} differs from poolconv by {difference:.3g}")
    return job.title, costs, {name: target.stat().st_size for name, target in targets.items()}


if __name__ == "__main__":
    run_jobs(__doc__, JOBS, make_inputs, run_job)
