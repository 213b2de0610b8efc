"""`apply` on a Dask array, beside `dask.array.coarsen`, with the input in memory."""

import statistics
import timeit

import dask.array as da
import numpy as np
from harness import print_header, print_row

from poolconv import Pool, apply

STACK = np.random.default_rng(0).integers(0, 1 << 16, (64, 2048, 2048), np.uint16)
CHUNKS = {"flat": (2, 1024, 1024), "cubic": (64, 128, 128), "odd": (25, 375, 375)}


def milliseconds(build):
    return 1000 * statistics.median(timeit.repeat(lambda: build().compute(), number=1, repeat=5))


def race(array, method, reduce):
    ours = lambda: apply(array, Pool(method, (2, 2, 2)), layout="zyx")  # noqa: E731
    theirs = lambda: da.coarsen(reduce, array, dict.fromkeys(range(3), 2))  # noqa: E731
    assert (ours() == theirs()).all().compute()
    return milliseconds(ours), milliseconds(theirs)


print_header("2x2x2", "Chunks", "poolconv ms", "coarsen ms", "Speed-up")
for method, reduce in ("avg", np.mean), ("max", np.max):
    for name, chunks in CHUNKS.items():
        ours, theirs = race(da.from_array(STACK, chunks, name=False).persist(), method, reduce)
        print_row(method, name, f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.1f}")
