"""Volumes and pyramids as whole processes, beside tinybrain, TensorStore, GDAL and libvips."""

import shutil
import sys
from typing import NamedTuple

import numpy as np
import tifffile
import zarr
from harness import POOLCONV, deep_grey, load_photo, peer_command, race, run_jobs

CUBE, VOLUMES = "--method avg --size 2x2x2", ("tinybrain", "TensorStore")
CHUNKS = {"flat": (1, 1024, 1024), "cubic": (64, 64, 64), "odd": (25, 125, 125)}


class Job(NamedTuple):
    title: str
    work: str
    options: str
    source: str
    suffix: str
    peers: tuple[str, ...]
    allowed: float = 1  # The mean difference between outputs. The peers round in other ways.


JOBS = [
    Job("avg 2x2x2, 16-bit TIFF", "cube", CUBE, "stack.tif", ".tif", VOLUMES),
    Job(
        "mode 2x2x2, 32-bit labels",
        "vote",
        "--method mode --size 2x2x2",
        "labels.tif",
        ".tif",
        VOLUMES,
    ),
    Job(
        "that stack to OME-Zarr, 3 avg levels",
        "levels",
        "--method avg --levels 3",
        "stack.tif",
        ".zarr",
        VOLUMES[1:],
    ),
    Job(
        "float map to a COG, 5 avg levels",
        "cog",
        "--method avg --levels 5",
        "map.tif",
        ".tif",
        ("GDAL", "libvips"),
    ),
    *(
        Job(f"avg 2x2x2, Zarr in {name} chunks", "cube", CUBE, f"{name}.zarr", ".zarr", VOLUMES[1:])
        for name in CHUNKS
    ),
]


def make_inputs(path, folder):
    grey = deep_grey(load_photo(path, (10240, 10240)))
    stack = np.stack([grey[3 * number :][:2048, :2048] for number in range(128)])
    tifffile.imwrite(folder / "stack.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    coarse = stack[::4, :256, :256] >> 12  # Regions of one label, as a segmentation has.
    labels = coarse.repeat(4, 0).repeat(5, 1).repeat(5, 2)[:, :1024, :1024].astype("u4")
    tifffile.imwrite(folder / "labels.tif", np.roll(labels, 1, axis=0), metadata={"axes": "ZYX"})
    heights = grey * np.float32(0.037)
    tifffile.imwrite(
        folder / "map.tif", heights, tile=(512, 512), compression="zlib", predictor=True
    )
    for name, chunks in CHUNKS.items():
        zarr.create_array(
            folder / f"{name}.zarr", data=stack, chunks=chunks, dimension_names=list("zyx")
        )


def last_level(path):
    if path.suffix == ".zarr":
        return zarr.open_array(max(path.glob("[0-9]")))[::7].astype(float)
    with tifffile.TiffFile(path) as file:
        is_pyramid = file.pages[0].is_tiled
        return (file.pages[5].asarray() if is_pyramid else file.asarray())[::7].astype(float)


def size_of(path):
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def run_job(job, folder, rounds):
    source, names = folder / job.source, ["poolconv", *job.peers]
    targets = {name: folder / f"out{number}{job.suffix}" for number, name in enumerate(names)}
    commands = {
        "poolconv": [POOLCONV, "pool", source, *job.options.split(), "-o", targets["poolconv"]]
    }
    commands |= {name: peer_command(name, job.work, source, targets[name]) for name in job.peers}
    costs = race(commands, rounds, lambda name: remove(targets[name]))
    ours, sizes = last_level(targets["poolconv"]), {}
    for name, target in targets.items():
        if (difference := np.abs(ours - last_level(target)).mean()) > job.allowed:
            sys.exit(f"{job.title}: {name} differs from poolconv by {difference:.3g}")
        sizes[name] = size_of(target)
        remove(target)
    return job.title, costs, sizes


if __name__ == "__main__":
    run_jobs(__doc__, JOBS, make_inputs, run_job)
