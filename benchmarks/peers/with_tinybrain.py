import os
import sys

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import tifffile
import tinybrain

JOBS = {"cube": tinybrain.downsample_with_averaging, "vote": tinybrain.downsample_segmentation}

job, source, target = sys.argv[1:4]
stack = tifffile.memmap(source, mode="c").T  # It wants X first, in Fortran's order.
(pooled,) = JOBS[job](stack, factor=(2, 2, 2), num_mips=1)
tifffile.imwrite(target, pooled.T)
