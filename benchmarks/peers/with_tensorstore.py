import os
import sys

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import tensorstore as ts
import tifffile


def new_level(path, like):
    codecs = [{"name": "bytes"}, {"name": "zstd", "configuration": {"level": 1}}]
    spec = {"driver": "zarr3", "kvstore": f"file://{path}", "metadata": {"codecs": codecs}}
    spec["context"] = {"file_io_sync": False}
    layout = ts.ChunkLayout(chunk_shape=[1, *(min(side, 1024) for side in like.shape[1:])])
    return ts.open(
        spec, create=True, dtype=like.dtype, shape=like.shape, chunk_layout=layout
    ).result()


job, source, target = sys.argv[1:4]
if source.endswith(".zarr"):
    stack = ts.open({"driver": "zarr3", "kvstore": f"file://{source}"}).result()
else:
    stack = ts.array(tifffile.memmap(source, mode="r"), copy=False)
if job == "levels":
    levels = [stack, *(ts.downsample(stack, [1, 2**n, 2**n], "mean") for n in (1, 2, 3))]
    for number, level in enumerate(levels):
        new_level(f"{target}/{number}", level).write(level).result()
    sys.exit()
pooled = ts.downsample(stack, [2, 2, 2], "mean" if job == "cube" else "mode")
if target.endswith(".zarr"):
    new_level(f"{target}/0", pooled).write(pooled).result()
else:
    tifffile.imwrite(target, pooled.read().result())
