"""The steps as plain loops over exact fractions, sharing no code with the product."""

import math
import statistics
from collections import Counter
from fractions import Fraction

import numpy as np

NUMPY_PAD_MODES = {"replicate": "edge", "circular": "wrap"}


def padding_for(padding, axis, length, span, stride):
    if padding == "valid":
        return 0, 0
    if padding == "full":
        return span - 1, span - 1
    if isinstance(padding, str):
        total = max((math.ceil(length / stride) - 1) * stride + span - length, 0)
        small, large = total // 2, total - total // 2
        return (small, large) if padding == "same" else (large, small)
    return padding[axis], padding[axis + 2]


def axis_windows(length, size, stride, dilation, padding, axis, ceil=False, mode="zeros"):
    """Each window's taps: a pixel's index, "pad", or "overhang"."""
    span = dilation * (size - 1) + 1
    before, after = padding_for(padding, axis, length, span, stride)
    if mode == "zeros":
        line = ["pad"] * before + list(range(length)) + ["pad"] * after
    else:
        line = np.pad(np.arange(length), (before, after), NUMPY_PAD_MODES.get(mode, mode)).tolist()
    starts = list(range(0, len(line) - span + 1, stride))
    following = starts[-1] + stride if starts else 0
    leftover = following - stride + span < len(line)
    if ceil and leftover and following < before + length:
        starts.append(following)
    line += ["overhang"] * (span + stride)
    return [line[start : start + span : dilation] for start in starts]


def windows(shape, size, stride, dilation, padding, **rules):
    return [
        axis_windows(shape[axis], size[axis], stride[axis], dilation[axis], padding, axis, **rules)
        for axis in (0, 1)
    ]


def exact(image):
    return np.frompyfunc(Fraction, 1, 1)(image.astype(object))


def is_real(*taps):
    return not any(isinstance(tap, str) for tap in taps)


def conv(image, kernel, *, stride, dilation, padding, pad_mode, flip_kernel, bias):
    kernel = exact(np.asarray(kernel))
    kernel = kernel[..., ::-1, ::-1] if flip_kernel else kernel
    rows, columns = windows(
        image.shape, kernel.shape[-2:], stride, dilation, padding, mode=pad_mode
    )
    channels = len(kernel) if kernel.ndim == 4 else image.shape[2]
    result = np.full((len(rows), len(columns), channels), Fraction(bias), object)
    for y, x in np.ndindex(result.shape[:2]):
        for i, row in enumerate(rows[y]):
            for j, column in enumerate(columns[x]):
                if is_real(row, column):
                    weight, pixel = kernel[..., i, j], image[row, column]
                    result[y, x] += weight.dot(pixel) if kernel.ndim == 4 else weight * pixel
    return result


def pool(image, method, size, *, stride, dilation, padding, ceil, count_padding):
    """None if some window holds no pixel."""
    rows, columns = windows(image.shape, size, stride, dilation, padding, ceil=ceil)
    result = np.empty((len(rows), len(columns), image.shape[2]), object)
    for y, x in np.ndindex(result.shape[:2]):
        taps = [(row, column) for row in rows[y] for column in columns[x]]
        pixels = [tuple(image[tap]) for tap in taps if is_real(*tap)]
        if not pixels:
            return None
        if method == "mode":
            votes = Counter(pixels)
            result[y, x] = min(votes, key=lambda pixel: (-votes[pixel], pixel))
            continue
        reduce = {"max": max, "min": min, "median": statistics.median}.get(method, sum)
        result[y, x] = [reduce(samples) for samples in zip(*pixels, strict=True)]
        if method == "avg":
            counted = [tap for tap in taps if "overhang" not in tap] if count_padding else pixels
            result[y, x] /= len(counted)
    return result


def flip(image, axis):
    height, width = image.shape[:2]
    transposed = "diagonal" in axis
    result = np.empty((width, height, *image.shape[2:]) if transposed else image.shape, image.dtype)
    for y, x in np.ndindex(height, width):
        mirrored_y, mirrored_x = height - 1 - y, width - 1 - x
        target = {
            "horizontal": (y, mirrored_x),
            "vertical": (mirrored_y, x),
            "both": (mirrored_y, mirrored_x),
            "diagonal": (x, y),
            "anti-diagonal": (mirrored_x, mirrored_y),
        }[axis]
        result[target] = image[y, x]
    return result


def activation(image, function):
    return np.maximum(image, Fraction(0)) if function == "relu" else abs(image)


def run(image, specs):
    """The exact result, or None if a window does not fit."""
    image = exact(image)
    for kind, arguments in specs:
        step = {"conv": conv, "pool": pool, "flip": flip, "activation": activation}[kind]
        image = step(image, **arguments)
        if image is None or not image.size:
            return None
    return image


def pixels_reaching_output(shape, specs):
    """Follow each pixel's coordinates through the steps, as sets."""
    sources = np.empty(shape[:2], object)
    for place in np.ndindex(sources.shape):
        sources[place] = {place}
    for kind, a in specs:
        if kind == "flip":
            sources = flip(sources, a["axis"])
        elif kind != "activation":
            size = a["size"] if kind == "pool" else np.shape(a["kernel"])[-2:]
            rules = {"ceil": a.get("ceil"), "mode": a.get("pad_mode", "zeros")}
            rows, columns = windows(
                sources.shape, size, a["stride"], a["dilation"], a["padding"], **rules
            )
            merged = np.empty((len(rows), len(columns)), object)
            for y, x in np.ndindex(merged.shape):
                taps = [(r, c) for r in rows[y] for c in columns[x] if is_real(r, c)]
                merged[y, x] = set().union(*(sources[tap] for tap in taps))
            sources = merged
    return set().union(*sources.ravel())
