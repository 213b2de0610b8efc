"""The steps as plain loops over exact fractions, sharing no code with the product.

A missing sample is None. Given `opaque`, the last channel is alpha.
"""

import itertools
import math
import operator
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
    numbers = np.frompyfunc(Fraction, 1, 1)(np.ma.getdata(image).astype(object))
    return np.where(np.ma.getmaskarray(image), None, numbers)


def as_typed(weights):
    """Decimals stand for what they spell, so 0.1 is a tenth."""
    return np.frompyfunc(lambda weight: Fraction(repr(weight)), 1, 1)(
        np.asarray(weights).astype(object)
    )


def is_real(*taps):
    return not any(isinstance(tap, str) for tap in taps)


def conv(
    image, opaque, kernel, *, stride, dilation, padding, pad_mode, flip_kernel, bias, groups=1
):
    kernel = as_typed(kernel)
    kernel = kernel[..., ::-1, ::-1] if flip_kernel else kernel
    rows, columns = windows(
        image.shape, kernel.shape[-2:], stride, dilation, padding, mode=pad_mode
    )
    channels = len(kernel) if kernel.ndim == 4 else image.shape[2]
    result = np.empty((len(rows), len(columns), channels), object)
    for y, x in np.ndindex(result.shape[:2]):
        taps = [
            (kernel[..., i, j], image[row, column])
            for i, row in enumerate(rows[y])
            for j, column in enumerate(columns[x])
            if is_real(row, column)
        ]
        for channel in range(channels):
            if kernel.ndim == 4:
                first = channel // (channels // groups) * kernel.shape[1]
                terms = [
                    (weight, sample if opaque is None else sample * pixel[-1] / opaque)
                    for weights, pixel in taps
                    for weight, sample in zip(weights[channel], pixel[first:], strict=False)
                ]
            elif opaque is None:
                terms = [(weight, pixel[channel]) for weight, pixel in taps]
            else:
                result[y, x, channel] = conv_by_coverage(
                    taps, channel, channels, opaque, Fraction(bias)
                )
                continue
            touches_missing = any(sample is None for _, sample in terms)
            result[y, x, channel] = (
                None if touches_missing else sum((w * s for w, s in terms), Fraction(bias))
            )
    return result


def conv_by_coverage(taps, channel, channels, opaque, bias):
    seen = sum(abs(weight) * pixel[-1] for weight, pixel in taps)
    everything = sum(abs(weight) * opaque for weight, _ in taps)
    if channel == channels - 1:
        return opaque * seen / everything if everything else Fraction(opaque)
    if not seen:
        return Fraction(0) if everything else bias
    mean = sum(abs(weight) * pixel[-1] * pixel[channel] for weight, pixel in taps) / seen
    filled = [(p[channel] * p[-1] + mean * (opaque - p[-1])) / opaque for _, p in taps]
    return sum(weight * sample for (weight, _), sample in zip(taps, filled, strict=True)) + bias


def pool(image, opaque, method, size, *, stride, dilation, padding, ceil, count_padding):
    """None if some window holds no pixel. Given several slices, each window spans them all."""
    slices = image if image.ndim == 4 else image[None]
    rows, columns = windows(slices.shape[1:], size, stride, dilation, padding, ceil=ceil)
    result = np.empty((len(rows), len(columns), image.shape[-1]), object)
    for y, x in np.ndindex(result.shape[:2]):
        taps = list(itertools.product(range(len(slices)), rows[y], columns[x]))
        pixels = [tuple(slices[tap]) for tap in taps if is_real(*tap)]
        if not pixels:
            return None
        extra = sum("overhang" not in tap for tap in taps) - len(pixels) if count_padding else 0
        if method == "mode":
            result[y, x] = commonest(pixels, opaque)
        elif opaque is None:
            result[y, x] = [reduce(method, samples, extra) for samples in zip(*pixels, strict=True)]
        else:
            result[y, x] = reduce_by_coverage(method, pixels, extra)
    return result


def pool_volume(volume, opaque, method, size, *, ceil, stride=None, padding=0, count_padding=False):
    """For (slices, rows, columns, channels), as exact numbers."""
    depth, rules = size[0], {"ceil": ceil, "count_padding": count_padding, "dilation": (1, 1)}
    rules |= {"stride": (stride or size)[1:], "padding": padding or (0, 0, 0, 0)}
    blocks = (volume[start : start + depth] for start in range(0, len(volume), depth))
    kept = (block for block in blocks if ceil or len(block) == depth)
    return np.stack([pool(block, opaque, method, size[1:], **rules) for block in kept])


def commonest(pixels, opaque):
    if opaque is not None:
        pixels = [pixel if pixel[-1] else (Fraction(0),) * len(pixel) for pixel in pixels]
    votes = Counter(pixel for pixel in pixels if any(sample is not None for sample in pixel))
    return max(votes, key=votes.get, default=None)  # The first of equals.


def reduce(method, samples, padding):
    if not (samples := [sample for sample in samples if sample is not None]):
        return None
    if method == "avg":
        return sum(samples) / (len(samples) + padding)
    return {"max": max, "min": min, "median": statistics.median, "sum": sum}[method](samples)


def reduce_by_coverage(method, pixels, padding):
    *colours, alphas = zip(*pixels, strict=True)
    alpha = reduce({"min": "max", "sum": "avg"}.get(method, method), alphas, 0)
    if not alpha:
        return Fraction(0)
    if method in ("avg", "sum"):
        colours = [
            [sum(map(operator.mul, some, alphas)) / sum(alphas)] * len(some) for some in colours
        ]
    else:
        colours = [[c for c, a in zip(some, alphas, strict=True) if a] for some in colours]
    return [*(reduce(method, some, padding) for some in colours), alpha]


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


def activation(image, opaque, function, slope=None):
    rule = {
        "relu": lambda x: max(x, Fraction(0)),
        "abs": abs,
        "relu6": lambda x: min(max(x, Fraction(0)), Fraction(6)),
        "leaky-relu": lambda x: x if x > 0 else x * Fraction(repr(slope)),
        "sigmoid": logistic,
        "tanh": lambda x: Fraction(math.tanh(x)),
        "silu": lambda x: x * logistic(x),
        "hardswish": lambda x: x * min(max(x + 3, 0), 6) / 6,
    }[function]
    return for_each_colour(image, opaque, lambda x, channel: rule(x))


def logistic(x):
    return (1 + Fraction(math.tanh(x / 2))) / 2


def scale(image, opaque, factor, shift):
    factor, shift = (np.resize(as_typed(some), image.shape[2]) for some in (factor, shift))
    return for_each_colour(image, opaque, lambda x, channel: x * factor[channel] + shift[channel])


def norm(image, opaque, mean, std):
    mean, std = (np.resize(as_typed(some), image.shape[2]) for some in (mean, std))
    return for_each_colour(image, opaque, lambda x, channel: (x - mean[channel]) / std[channel])


def quantize(image, opaque, type, rounding):
    half, info = Fraction(1, 2), np.iinfo(type)
    rule = {
        "half-even": round,
        "half-up": lambda x: math.floor(x + half),
        "half-away": lambda x: math.floor(x + half) if x > 0 else math.ceil(x - half),
        "floor": math.floor,
        "trunc": math.trunc,
    }[rounding]
    return for_each_colour(
        image, opaque, lambda x, _: Fraction(min(max(rule(x), info.min), info.max))
    )


def for_each_colour(image, opaque, rule):
    result = image.copy()
    for (y, x, channel), sample in np.ndenumerate(image[:, :, : None if opaque is None else -1]):
        result[y, x, channel] = None if sample is None else rule(sample, channel)
    return result


STEPS = {step.__name__: step for step in (conv, pool, activation, scale, norm, quantize)}


def run(image, specs, opaque=None):
    """The exact result, or None if a window does not fit."""
    image = exact(image)
    for kind, arguments in specs:
        image = (
            flip(image, **arguments) if kind == "flip" else STEPS[kind](image, opaque, **arguments)
        )
        if image is None or not image.size:
            return None
        opaque = None if np.ndim(arguments.get("kernel")) == 4 else opaque
    return image


def paths_to_output(shape, specs):
    """Follow each pixel's coordinates through the steps, and count the ways that they arrive."""
    sources = np.empty(shape[:2], object)
    for place in np.ndindex(sources.shape):
        sources[place] = Counter([place])
    for kind, a in specs:
        if kind == "flip":
            sources = flip(sources, a["axis"])
        elif kind in ("conv", "pool"):
            size = a["size"] if kind == "pool" else np.shape(a["kernel"])[-2:]
            rules = {"ceil": a.get("ceil"), "mode": a.get("pad_mode", "zeros")}
            rows, columns = windows(
                sources.shape, size, a["stride"], a["dilation"], a["padding"], **rules
            )
            merged = np.empty((len(rows), len(columns)), object)
            for y, x in np.ndindex(merged.shape):
                taps = [(r, c) for r in rows[y] for c in columns[x] if is_real(r, c)]
                merged[y, x] = sum((sources[tap] for tap in taps), Counter())
            sources = merged
    total = Counter()
    for paths in sources.flat:
        total.update(paths)
    return total
