import numpy as np
from common import main, read_kernel
from PIL import Image

SETTINGS = {".png": {"compress_level": 1}, ".jpg": {"quality": 90, "subsampling": 0}, ".tif": {}}


def max_pool(samples, size):
    height, width = (side - size + 1 for side in samples.shape[:2])
    rows = np.maximum.reduce([samples[y : y + height : 2] for y in range(size)])
    return np.maximum.reduce([rows[:, x : x + width : 2] for x in range(size)])


def correlate(image, kernel, stride=1):
    from scipy import ndimage

    samples = np.asarray(image)
    weights = np.reshape(kernel, np.shape(kernel) + (1,) * (samples.ndim - 2))
    sums = ndimage.correlate(samples, weights, np.float32, mode="constant")[::stride, ::stride]
    return np.rint(sums).clip(0, np.iinfo(samples.dtype).max).astype(samples.dtype)


JOBS = {
    "max": lambda image: max_pool(np.asarray(image), 2),
    "avg": lambda image: np.asarray(image.reduce(2)),
    "sharpen": lambda image: correlate(image, [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]),
    "dense": lambda image: correlate(image, read_kernel(), stride=2),
    "chain": lambda image: max_pool(correlate(image, np.outer([1, 2, 1], [1, 2, 1]) / 16), 3)[
        :, ::-1
    ],
}


def process(job, source, target):
    Image.fromarray(JOBS[job](Image.open(source))).save(target, **SETTINGS[target[-4:]])


main(process)
