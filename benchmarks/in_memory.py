"""Steps on arrays in memory, beside OpenCV, ONNX Runtime, and SciPy or scikit-image."""

import argparse
import re
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))

import cv2
import numpy as np
from harness import deep_grey, dense_kernel, load_photo, print_header, print_row
from onnx_oracle import as_batch, session_for
from scipy import ndimage, signal
from skimage.measure import block_reduce

from poolconv import Activation, Conv, Flip, Pool, apply
from poolconv.steps.flip import FLIPS

BORDERS = {"zeros": cv2.BORDER_CONSTANT, "reflect": cv2.BORDER_REFLECT_101}
SCIPY_SAMPLES = 6_000_000  # It is timed on the top of a large image, and the time scaled up.


def opencv_pool(image, method, size, stride):
    if method in ("max", "min"):
        result = (cv2.dilate if method == "max" else cv2.erode)(image, np.ones((size, size), "u1"))
    elif method == "avg" and size == stride:
        whole = image[: len(image) // size * size, : image.shape[1] // size * size]
        return cv2.resize(whole, None, fx=1 / size, fy=1 / size, interpolation=cv2.INTER_AREA)
    elif method == "median":
        result = cv2.medianBlur(image, size)
    else:
        result = cv2.boxFilter(
            image, -1 if method == "avg" else cv2.CV_32F, (size, size), normalize=method == "avg"
        )
    return np.ascontiguousarray(result[::stride, ::stride])


def scipy_pool(image, method, size, stride):
    window = (size, size, 1)[: image.ndim]
    if size == stride:
        return block_reduce(image, window, getattr(np, {"avg": "mean"}.get(method, method)))
    name = {"max": "maximum", "min": "minimum", "median": "median"}.get(method, "uniform")
    return getattr(ndimage, f"{name}_filter")(image, window)[::stride, ::stride]


def pool_case(method, size, stride):
    peers = {}
    if method != "mode":
        peers["SciPy"] = partial(scipy_pool, method=method, size=size, stride=stride)
    if method != "mode" and (method != "median" or size % 2):
        peers["OpenCV"] = partial(opencv_pool, method=method, size=size, stride=stride)
    return f"{method} {size}/{stride}", [Pool(method, size, stride=stride)], peers


def conv_case(title, kernel, stride=1, dilation=1, pad_mode="zeros", separable=False, **more):
    step = Conv(kernel, stride=stride, dilation=dilation, padding="same", pad_mode=pad_mode, **more)
    weights = np.zeros([(side - 1) * dilation + 1 for side in step.size], np.float32)
    weights[::dilation, ::dilation] = (
        np.reshape(step.kernel.weights, step.size) / step.kernel.divisor
    )
    line, border = weights.sum(axis=0), BORDERS.get(pad_mode, cv2.BORDER_REPLICATE)

    def opencv(image):
        if title.startswith("box"):
            result = cv2.blur(image, weights.shape, borderType=border)
        elif separable:
            result = cv2.sepFilter2D(image, -1, line, line, borderType=border)
        else:
            result = cv2.filter2D(image, -1, weights, borderType=border)
        return np.ascontiguousarray(result[::stride, ::stride])

    def scipy(image):
        if separable:
            return ndimage.correlate1d(ndimage.correlate1d(image, line, 0, np.float32), line, 1)
        shaped = weights.reshape(weights.shape + (1,) * (image.ndim - 2))
        if np.count_nonzero(weights) > 49:
            return signal.oaconvolve(image.astype(np.float32), shaped, "same", axes=(0, 1))
        return ndimage.correlate(image, shaped, np.float32)[::stride, ::stride]

    return title, [step], {"OpenCV": opencv, "SciPy": scipy}


def cases(channels):
    for method in "max", "min", "avg", "sum":
        windows = [(2, 2), (3, 2), (3, 1), (8, 8), (7, 1), (15, 1), (31, 1), (31, 31)]
        yield from (
            pool_case(method, *w) for w in (windows if method in ("max", "avg") else windows[:1])
        )
    yield from (
        pool_case("median", *window) for window in [(2, 2), (3, 2), (3, 1), (5, 1), (15, 15)]
    )
    yield from (pool_case("mode", size, size) for size in (2, 4, 16))
    yield "avg global", [Pool("avg", "global")], {"OpenCV": cv2.mean} if channels < 5 else {}
    yield "max global", [Pool("max", "global")], {}
    yield conv_case("sharpen", "sharpen")
    yield conv_case("sharpen, reflect", "sharpen", pad_mode="reflect")
    yield conv_case("sharpen, circular", "sharpen", pad_mode="circular")
    yield conv_case("sharpen, dilation 4", "sharpen", dilation=4)
    yield conv_case("sobel-x, stride 2", "sobel-x", stride=2)
    yield conv_case("gaussian 3", "gaussian", separable=True)
    yield conv_case("gaussian 7", "gaussian", size=7, sigma=1.5, separable=True)
    yield conv_case("gaussian 31", "gaussian", size=31, sigma=5, separable=True)
    yield conv_case("box 15", "box", size=15, separable=True)
    for side, stride in (3, 1), (3, 2), (5, 1), (7, 1), (7, 2), (11, 4), (15, 1), (31, 1):
        yield conv_case(f"dense {side}, stride {stride}", dense_kernel(side), stride)
    for axis, mirror in FLIPS.items():
        code = {"horizontal": 1, "vertical": 0}.get(axis, -1)
        opencv = cv2.transpose if mirror.transpose else partial(cv2.flip, flipCode=code)
        yield (
            f"flip {axis}",
            [Flip(axis)],
            {"OpenCV": opencv} if axis != "anti-diagonal" and channels < 5 else {},
        )
    side, stride = (7, 2) if channels < 5 else (3, 1)
    weights = np.random.default_rng(0).normal(size=(64, channels, side, side)).astype(np.float32)
    layer = Conv(weights, stride=stride, padding=side // 2)
    yield "layer of 64, relu, max 3/2", [layer, Activation("relu"), Pool("max", 3, stride=2)], {}
    filters = np.random.default_rng(0).normal(size=(channels, 1, 3, 3)).astype(np.float32)
    yield "depthwise 3", [Conv(filters, padding=1, groups=channels)], {}


def images(path):
    photo = load_photo(path, (5472, 3648))
    small = np.ascontiguousarray(photo[1400:2400, 2000:3000])
    return {
        "rgb": photo,
        "grey16": deep_grey(photo),
        "rgb-1mp": small,
        "float-1mp": small.astype(np.float32) / 255,
        "maps": np.random.default_rng(0).normal(size=(224, 224, 64)).astype(np.float32),
        "batch": np.stack([small[20 * n :][:224, :224] for n in range(32)]) / np.float32(255),
        "tiny": small[:16, :16].copy(),
        "tall": photo.reshape(-1, 32, 3)[:125_000],
        "wide": photo.reshape(32, -1, 3)[:, :125_000].copy(),
        "alpha": np.dstack([small, small[::-1, :, 0]]),
    }


def milliseconds(work):
    """The median of as many runs as fit in a third of a second; at least two."""
    times = []
    while len(times) < 2 or (sum(times) < 0.3 and len(times) < 50):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * sorted(times)[(len(times) - 1) // 2]


def time_peers(image, steps, peers, wanted):
    times = {}
    if "OpenCV" in peers and image.ndim < 4:
        with suppress(cv2.error):  # It lacks some types and numbers of channels.
            times["OpenCV"] = milliseconds(lambda: peers["OpenCV"](image))
    first = steps[0]
    in_onnx = first.mixes_channels or (isinstance(first, Pool) and first.method in ("max", "avg"))
    if (
        "ONNX" in wanted
        and in_onnx
        and (first.mixes_channels or not first.size or first.size[0] <= 4 * first.stride[0])
    ):
        as_is = (
            image.dtype == np.uint8
            and isinstance(first, Pool)
            and first.method == "max"
            and first.size
        )
        frames = image if image.ndim == 4 else [np.atleast_3d(image)]
        batch = np.concatenate([as_batch(one, np.uint8 if as_is else np.float32) for one in frames])
        session = session_for(steps, batch)
        times["ONNX"] = milliseconds(lambda: session.run(None, {"input": batch}))
    if "SciPy" in wanted and "SciPy" in peers and image.ndim < 4:
        top = image[: max(SCIPY_SAMPLES * len(image) // image.size, 64)]
        times["SciPy"] = milliseconds(lambda: peers["SciPy"](top)) * len(image) / len(top)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo")
    parser.add_argument("--images", default="rgb", help="a pattern, such as 'rgb|maps' or '.*'")
    parser.add_argument("--steps", default="", help="a pattern for the rows to run")
    parser.add_argument("--peers", default="OpenCV,ONNX,SciPy")
    arguments = parser.parse_args()
    names = arguments.peers.split(",")
    for name, image in images(arguments.photo).items():
        if not re.fullmatch(arguments.images, name):
            continue
        print(f"\n{name}: {image.shape} {image.dtype}\n")
        print_header("Steps", "poolconv ms", *(f"{peer} ms (speed-up)" for peer in names))
        alpha = name == "alpha"
        for title, steps, peers in cases(np.atleast_3d(image).shape[-1] - alpha):
            too_large = isinstance(steps[0], Pool) and (steps[0].size or [0])[0] > min(
                image.shape[:2]
            )
            if too_large or not re.search(arguments.steps, title):
                continue
            # Like OpenCV, return the input's type, except for sums and feature maps.
            dtype = None if steps[0].mixes_channels or title.startswith("sum") else image.dtype
            ours = milliseconds(
                partial(apply, image, steps, dtype=dtype, layout="hwc", alpha=alpha)
            )
            times = {} if alpha else time_peers(image, steps, peers, names)
            cells = (f"{times[p]:.3g} ({times[p] / ours:.1f})" if p in times else "" for p in names)
            print_row(title, f"{ours:.3g}", *cells)


if __name__ == "__main__":
    main()
