import os
import sys

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import onnxruntime

_, source, target, kernel = sys.argv[1:5]
session = onnxruntime.InferenceSession(os.path.join(os.path.dirname(kernel), "stem.onnx"))
with open(target, "wb") as file:
    batch = np.load(source, mmap_mode="r")
    for number, image in enumerate(batch):  # Faster than all at once: each stays in the cache.
        (maps,) = session.run(None, {"input": image[None]})
        if not number:
            header = {
                "descr": "<f4",
                "fortran_order": False,
                "shape": (len(batch), *maps.shape[1:]),
            }
            np.lib.format.write_array_header_1_0(file, header)
        file.write(maps.data)
