"""The usual other ways to do a layer, each as a small rewrite of our steps.

A new one is a function that yields its rewrites for one site, and an entry in `CONVENTIONS`.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from poolconv.choices import ROUNDING_RULES
from poolconv.geometry import PAD_MODES, Pair, Sides
from poolconv.pipeline.check.foreign import ReverseColours, Wrap
from poolconv.pipeline.check.rewrites import INPUT, OUTPUT, Change, Rewrite, Site
from poolconv.steps import Activation, Conv, Flip, Scale, Step
from poolconv.steps.pool import POOL_METHODS

_MOST_TYPED = 49  # Weights of a kernel that is still better spelled out.
_MOST_COLOURS = 4
_PAD_VALUES = {
    "zeros": "zeros",
    "reflect": "the image's mirror image",
    "symmetric": "the image's mirror image, edge pixel included",
    "replicate": "copies of the edge pixels",
    "circular": "pixels from the opposite edge",
}
_ROUNDINGS = {
    "half-even": "rounded to whole numbers, with halves to even",
    "half-up": "rounded halves up",
    "half-away": "rounded halves away from zero",
    "floor": "rounded down (floor)",
    "trunc": "cut off the fractions (towards zero)",
}


def flip_kernel(site: Site) -> Iterator[Rewrite]:
    if site.step.flip_kernel:
        yield site.setting("did not turn the kernel (cross-correlation)", flip_kernel=False)
    else:
        yield site.setting("turned the kernel by 180 degrees (true convolution)", flip_kernel=True)


def transpose_kernel(site: Site) -> Iterator[Rewrite]:
    turned = {"flip_kernel": not site.step.flip_kernel}
    for diagonal, arguments in ("diagonal", {}), ("anti-diagonal", turned):
        did, remedy = f"mirrored the kernel in its {diagonal}", "the kernel so mirrored"
        rewrite = site.rewrite(did, remedy, arguments=arguments, into=_transposed)
        yield rewrite._replace(resizes=site.step.size.rows != site.step.size.columns)


def padding(site: Site) -> Iterator[Rewrite]:
    assert site.layer
    (top, left, bottom, right), step = site.layer.padding, site.step
    down, across = site.layer.rows.span - 1, site.layer.columns.span - 1
    even = [(0, 0), (down // 2, across // 2), (1, 1), (2, 2), (top + 1, left + 1), (left, top)]
    even += (max(top - 1, 0), max(left - 1, 0)), (top, 0), (0, left)
    totals = (top + bottom, left + right), (top, left), (down, across), (1, 1)
    amounts = [
        *(Sides(*pair, *pair) for pair in even),
        *("same", "same-lower", "full"),
        Sides(bottom, right, top, left),
        *(sides for pair in totals for sides in (Sides(0, 0, *pair), Sides(*pair, 0, 0))),
    ]
    for amount in dict.fromkeys(amounts):
        if amount != step.padding:
            did = "used no padding" if amount == Sides() else "padded by other amounts"
            yield site.setting(did, padding=amount)


def pad_mode(site: Site) -> Iterator[Rewrite]:
    for mode in PAD_MODES:
        if mode != site.step.pad_mode:
            yield site.setting(f"padded with {_PAD_VALUES[mode]}", pad_mode=mode)


def padded_pool(site: Site) -> Iterator[Rewrite]:
    # Copies of a window's own pixels change no extreme.
    for mode in ("zeros",) if site.step.picks_a_pixel else PAD_MODES:
        did = f"padded with {_PAD_VALUES[mode]}, which took part in the pool"
        yield site.rewrite(did, "the padding added before the pool", into=_padded(site, mode))


def ceil(site: Site) -> Iterator[Rewrite]:
    did = "dropped" if site.step.ceil else "kept"
    yield site.setting(f"{did} the last, partial window", ceil=not site.step.ceil)


def count_padding(site: Site) -> Iterator[Rewrite]:
    did = "did not count" if site.step.count_padding else "counted"
    yield site.setting(
        f"{did} the padding in the average", count_padding=not site.step.count_padding
    )


def method(site: Site) -> Iterator[Rewrite]:
    uncounted = {"count_padding": False} if site.step.count_padding else {}
    for name in POOL_METHODS:
        is_likely = name != "mode" or site.shape.channels <= _MOST_COLOURS  # Features have no mode.
        if is_likely and name != site.step.method:
            did = f"pooled by {name}, not by {site.step.method}"
            yield site.setting(did, method=name, **uncounted)


def stride(site: Site) -> Iterator[Rewrite]:
    if own := site.step.stride:
        usual = (Pair(n, n) for n in (1, 2, 3, own.rows + 1, max(own.rows - 1, 1)))
        for other in dict.fromkeys([site.step.size or own, *usual, Pair(*own[::-1])]):
            if other != own:
                yield site.setting(f"moved the window by {other}, not by {own}", stride=other)


def channel_order(site: Site) -> Iterator[Rewrite]:
    if site.shape.channels in (3, 4):
        did = {INPUT: "read the image", OUTPUT: "wrote the result"}.get(site.kind, "went on")
        remedy = f"the {site.kind}'s red and blue swapped"
        yield site.rewrite(f"{did} as BGR, as OpenCV does", remedy, after=(ReverseColours(),))


def layout(site: Site) -> Iterator[Rewrite]:
    did = "saved the axes in the other order (CHW for HWC, or the reverse)"
    yield Rewrite(did, "their values read in that order", {}, swaps_layout=True)


def scale(site: Site) -> Iterator[Rewrite]:
    if site.kind == OUTPUT and any(step.mixes_channels for step in site.steps):
        return  # Feature maps have no white.
    ranges = [("1/255", "0..1", "0..255"), ("255", "0..255", "0..1")]
    if site.following == Scale("1/255"):
        ranges.pop()  # That is to leave the step out.
    for factor, theirs, ours in ranges:
        did = f"used {theirs} for the {site.kind}, not {ours}"
        yield site.rewrite(did, f"the {site.kind} times {factor}", after=(Scale(factor),))


def unscaled(site: Site) -> Iterator[Rewrite]:
    rewrite = site.rewrite(f"left out {site.step}", "that step dropped", into=lambda step: [])
    norm = site.following
    if norm and norm.kind == "norm" and not norm.files:  # A preset would refuse 0..255.
        spelled = {"statistics": None, "mean": norm.offset, "std": norm.divisor}
        rewrite = rewrite._replace(changes={**rewrite.changes, site.place + 1: Change(spelled)})
    yield rewrite


def other_norm(site: Site) -> Iterator[Rewrite]:
    yield site.rewrite("left out the norm", "that step dropped", into=lambda step: [])
    if site.step.is_batch_norm:
        eps = 1e-5 if site.step.arguments.get("eps") == 1e-3 else 1e-3  # PyTorch's, and Keras's.
        yield site.setting("added another eps to the variance", eps=eps)


def normalize(site: Site) -> Iterator[Rewrite]:
    kernel = site.step.kernel
    if site.step.arguments.get("normalize"):
        yield site.setting("did not divide by the kernel's sum", normalize=False)
    elif kernel.divisor > 1 and kernel.sums_to_one:
        remedy, after = f"the result times {kernel.divisor}", (Scale(kernel.divisor),)
        yield site.rewrite("did not divide by the kernel's sum", remedy, after=after)
    elif len(kernel.shape) == 2:
        yield site.setting("divided by the kernel's sum", normalize=True)


def bias(site: Site) -> Iterator[Rewrite]:
    if any(site.step.bias):
        yield site.setting("left out the bias", bias=0)


def no_activation(site: Site) -> Iterator[Rewrite]:
    name = "ReLU" if site.step.function == "relu" else site.step.function
    yield site.rewrite(f"left out the {name}", "that step dropped", into=lambda step: [])
    if other := {"relu": "relu6", "relu6": "relu"}.get(site.step.function):
        did = f"used {other}, not {site.step.function}"
        yield site.rewrite(did, f"{other} there", arguments={"function": other})


def added_relu(site: Site) -> Iterator[Rewrite]:
    relu = Activation("relu")
    if site.kind == OUTPUT:
        did = "added a ReLU at the end"
        # Before or after a max, it is the same.
        is_new = [step for step in site.steps if not step.picks_a_pixel][-1:] != [relu]
    else:
        did, is_in_a_layer = "added a ReLU", any(s.has_window for s in site.steps[: site.place])
        is_new = is_in_a_layer and site.following not in (None, relu)
    if is_new:
        yield site.rewrite(did, "a ReLU there", after=(relu,))


def rounding(site: Site) -> Iterator[Rewrite]:
    for rule in ROUNDING_RULES if site.step else ():
        if rule != site.step.rounding or site.kind == OUTPUT:
            yield site.setting(_ROUNDINGS[rule], rounding=rule)


def wrap(site: Site) -> Iterator[Rewrite]:
    own = site.step and site.step.rounds_to
    # Typed numbers do not say what type they came from.
    for name in ("uint8", "int8", "uint16", "int16") if own == "int64" else filter(None, [own]):
        yield site.rewrite(
            f"let values wrap round in {name}, where they should saturate",
            "ours wrapped too",
            into=lambda step, name=name: [Wrap(name, rounding=step.rounding)],
        )


class Convention(NamedTuple):
    cause: str
    kinds: tuple[str, ...]  # Of the steps that it applies to, or the ends of them all.
    rewrites: Callable[[Site], Iterator[Rewrite]]
    resizes: bool = False  # Whether all its rewrites can change a size.


# Where two give the same values, the earlier is named.
CONVENTIONS = (
    Convention("flip-kernel", ("conv",), flip_kernel),
    Convention("transpose-kernel", ("conv",), transpose_kernel),
    Convention("ceil", ("pool",), ceil, resizes=True),
    Convention("count-padding", ("pool",), count_padding),
    Convention("padding", ("conv", "pool"), padding, resizes=True),
    Convention("pad-mode", ("conv",), pad_mode),
    Convention("pad-mode", ("pool",), padded_pool),
    Convention("method", ("pool",), method),
    Convention("stride", ("conv", "pool"), stride, resizes=True),
    Convention("channel-order", (INPUT, OUTPUT, "norm"), channel_order),
    Convention("layout", (OUTPUT,), layout, resizes=True),
    Convention("scale", ("scale",), unscaled),
    Convention("scale", ("norm",), other_norm),
    Convention("scale", ("conv",), normalize),
    Convention("scale", (INPUT, OUTPUT), scale),
    Convention("bias", ("conv",), bias),
    Convention("activation", ("activation",), no_activation),
    Convention("activation", (OUTPUT, "conv", "norm"), added_relu),
    Convention("rounding", ("quantize", OUTPUT), rounding),
    Convention("wrap", ("quantize", OUTPUT), wrap),
)


def with_typed_kernel(conv: Any, *, transposed: bool = False) -> Step:
    """A conv whose 2-D kernel is spelled out, as it is before any turning."""
    kernel = conv.kernel.turned() if conv.flip_kernel else conv.kernel
    divisor = f"/{kernel.divisor}" if kernel.divisor > 1 else ""
    rows = (kernel.array().T if transposed else kernel.array()).tolist()
    typed = ";".join(",".join(f"{weight!r}{divisor}" for weight in row) for row in rows)
    step: Step = conv.replace(kernel=typed, size=None, sigma=None, normalize=False)
    return step


def _transposed(conv: Any) -> list[Step]:
    """Weights that cannot be typed stay as they are, and the image is transposed around them."""
    if len(conv.kernel.shape) == 2 and len(conv.kernel.weights) <= _MOST_TYPED:
        return [with_typed_kernel(conv, transposed=True)]
    sides = conv.padding
    if not isinstance(sides, str):
        sides = sides.left, sides.top, sides.right, sides.bottom
    swapped = conv.replace(stride=conv.stride[::-1], dilation=conv.dilation[::-1], padding=sides)
    return [Flip("diagonal"), swapped, Flip("diagonal")]


def _padded(site: Site, mode: str) -> Callable[[Any], list[Step]]:
    def into(pool: Any) -> list[Step]:
        rows, columns = pool.axis(0, site.shape.height), pool.axis(1, site.shape.width)
        # A partial window is filled up too.
        bottom, right = (axis.extent.stop - axis.length for axis in (rows, columns))
        padding = Conv("1", padding=(rows.before, columns.before, bottom, right), pad_mode=mode)
        return [padding, pool.replace(padding=0, ceil=False, count_padding=False)]

    return into
