import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The same head start that poolconv gives itself.

import cv2
import numpy as np
from common import main, read_kernel

SETTINGS = {
    ".png": [],  # Its default is its fastest.
    ".jpg": [cv2.IMWRITE_JPEG_QUALITY, 90, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x111111],
    ".tif": [cv2.IMWRITE_TIFF_COMPRESSION, 1],
}


def max_pool(image, size):
    height, width = image.shape[:2]
    dilated = cv2.dilate(image, np.ones((size, size), np.uint8), anchor=(0, 0))
    return dilated[: height - size + 1 : 2, : width - size + 1 : 2]


def correlate(image, kernel):
    return cv2.filter2D(image, -1, np.float32(kernel), borderType=cv2.BORDER_CONSTANT)


def chain(image):
    blurred = cv2.GaussianBlur(image, (3, 3), 0, borderType=cv2.BORDER_CONSTANT)
    return cv2.flip(max_pool(blurred, 3), 1)


JOBS = {
    "max": lambda image: max_pool(image, 2),
    "avg": lambda image: cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "avg4": lambda image: cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA),
    "sharpen": lambda image: correlate(image, [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]),
    "dense": lambda image: correlate(image, read_kernel())[::2, ::2],
    "chain": chain,
}


def process_stack(source, target):
    """OpenCV's own reader of pages is several times slower than tifffile's memory map."""
    import tifffile

    stack = tifffile.memmap(source, mode="r")
    shape = len(stack), stack.shape[1] // 2, stack.shape[2] // 2
    tifffile.imwrite(target, map(JOBS["avg"], stack), shape=shape, dtype=stack.dtype, imagej=True)


def process(job, source, target):
    if job == "stack":
        process_stack(source, target)
        return
    cv2.imwrite(target, JOBS[job](cv2.imread(source, cv2.IMREAD_UNCHANGED)), SETTINGS[target[-4:]])


main(process)
