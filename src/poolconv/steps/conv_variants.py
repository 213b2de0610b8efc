"""The other ways in which a conv is done, and its usual bugs. `check` tries them."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from poolconv.geometry import Pair, Sides
from poolconv.steps.flip import Flip
from poolconv.steps.pointwise import Scale, added_relu
from poolconv.steps.quantize import Quantize, Wrap
from poolconv.steps.step import Site, SlidingStep, Step, Variant, bug, change

if TYPE_CHECKING:
    from poolconv.image.arrays import Array
    from poolconv.steps.kernels import Kernel

PAD_VALUES = {
    "zeros": "zeros",
    "replicate": "copies of the edge pixels",
    "reflect": "the image's mirror image",
    "symmetric": "the image's mirror image, edge pixel included",
    "circular": "pixels from the opposite edge",
}
_MOST_TYPED = 49  # Weights of a kernel that is still better spelled out.


class ConvVariants(SlidingStep):
    """The part of `Conv` that only `check` needs."""

    size: Pair
    stride: Pair
    flip_kernel: bool
    bias: tuple[float, ...]
    channels: int | None

    @abstractmethod
    def _kernel_for(self, colours: int) -> Kernel: ...

    def variants(self, site: Site) -> Iterator[Variant]:
        import numpy as np

        from poolconv.steps.bugs import USUAL_ORDERS, other_orders

        kernel, turned = self._kernel_for(site.channels), {"flip_kernel": not self.flip_kernel}
        did = "turned the kernel by 180 degrees (true convolution)"
        did = "did not turn the kernel (cross-correlation)" if self.flip_kernel else did
        yield self.setting("flip-kernel", did, **turned)
        for diagonal, arguments in ("diagonal", {}), ("anti-diagonal", turned):
            yield Variant(
                "transpose-kernel",
                f"mirrored the kernel in its {diagonal}",
                "the kernel so mirrored",
                arguments,
                into=ConvVariants._transposed,
                resizes=self.size.rows != self.size.columns,
            )
        is_typed = not self.mixes_channels and self.weight_count <= _MOST_TYPED
        for axis, how in (-1, "left to right"), (-2, "top to bottom"):
            did, remedy = f"mirrored the kernel {how}", "the kernel so mirrored"
            into = _changing(partial(np.flip, axis=axis))
            yield Variant("mirror-kernel", did, remedy, into=into, can_be_typed=is_typed)
        for cause, did, misread in other_orders(USUAL_ORDERS) if self.channels else ():
            into = _changing(misread)
            yield Variant(cause, did, "the weights so read", into=into, can_be_typed=False)
        yield from self._window_variants(site, self.size, self.stride)
        for mode, values in PAD_VALUES.items():
            if mode != self.pad_mode:
                yield self.setting("pad-mode", f"padded with {values}", pad_mode=mode)
        did = "did not divide by the kernel's sum"
        if self.arguments.get("normalize"):
            yield self.setting("scale", did, normalize=False)
        elif kernel.divisor > 1 and kernel.sums_to_one:
            remedy = f"the result times {kernel.divisor}"
            yield Variant("scale", did, remedy, after=[Scale(kernel.divisor)])
        elif len(kernel.shape) == 2:
            yield self.setting("scale", "divided by the kernel's sum", normalize=True)
        if any(self.bias):
            yield self.setting("bias", "left out the bias", bias=0)
        yield from added_relu(site, is_in_a_layer=True)
        if site.following and site.following.rounds_to:
            for cause, kind, verb in ("wrap", Wrap, "wrap round"), ("clip", Quantize, "saturate"):
                did = f"let the sums {verb} in 16 bits"
                yield Variant(cause, did, "sums of that width", after=[kind("int16")], rank=1)
            unsigned = [Wrap("uint32"), Quantize("int32")]
            yield bug("wrap", "shifted the sums as if they had no sign", after=unsigned)
        yield from self._bugs(site, kernel)
        yield from self._bugs_at_edges(site)

    def _bugs(self, site: Site, kernel: Kernel) -> Iterator[Variant]:
        import numpy as np

        from poolconv.steps import bugs

        for cause, did, changed in bugs.of_weights(kernel.shape, kernel.is_whole):
            yield bug(cause, did, into=_changing(changed))
        for cause, did, changed in () if kernel.is_whole else bugs.of_printing():
            into = _changing(changed)
            yield bug(cause, did, arguments={"bias": changed(np.array(self.bias))}, into=into)
        if self.channels and site.following and (slopes := site.following.slopes) is not None:
            for cause, did, misread in bugs.other_orders(bugs.ALL_ORDERS):
                folded = partial(bugs.once_folded, slopes, misread)
                yield bug(cause, did, into=_changing(folded))
        if self.groups > 1:
            dense = partial(bugs.on_first_group, self.groups)
            into = _changing(dense, groups=1)
            yield bug("groups", "read the first group's channels for every group", into=into)
        if any(self.bias):
            for cause, did, changed in bugs.of_bias(site.channels // self.groups):
                yield bug(cause, did, arguments={"bias": changed(np.array(self.bias))})
        if any(self.bias) and site.following:
            late = change(into=lambda step: step.shifted(Scale(shift=self.bias)))
            yield bug(
                "bias", "added the bias after the next step", arguments={"bias": 0}, next=late
            )

    def _bugs_at_edges(self, site: Site) -> Iterator[Variant]:
        top, left, bottom, right = self._sides(site)
        if left or right:
            did = "let each row run on into the next, in place of the padding at the sides"
            rows, run_on = Sides(top, 0, bottom, 0), self.running_on(left, right)
            for rest, first in (rows, run_on), (Sides(), [self._padder(rows), *run_on]):
                yield bug("pad-mode", did, arguments={"padding": rest}, into=_behind(*first))
        if top or left:
            did, padding = "took row 0 and column 0 for padding", (top + 1, left + 1, bottom, right)
            into = _behind(self.parse("0,0;0,1"))
            yield bug("padding", did, arguments={"padding": padding}, into=into)

    def after_zero_point(self, site: Site, shift: Sequence[float]) -> Iterator[Variant]:
        if any(sides := self._sides(site)):
            did, into = (
                "padded before they took the zero point away, with 0 in its place",
                _behind(self._padder(sides)),
            )
            yield Variant(
                "zero-point",
                did,
                "ours padded first, by a 1x1 conv",
                into=into,
                next=change({"padding": 0}),
            )
        if self.channels and len(shift) == 1:
            sums = self._kernel_for(site.channels).array().sum(axis=(1, 2, 3))
            did = "subtracted the input's zero point twice: here, and in their bias"
            yield bug("zero-point", did, next=change({"bias": sums * shift[0] + self.bias}))

    @classmethod
    def running_on(cls, left: int, right: int) -> list[Step]:
        """Return steps that pad each row with the pixels that lie beside it in memory."""
        from poolconv.steps.bugs import RunOn

        return [cls._padder(Sides(0, left, 0, right), "circular"), RunOn(left, right)]

    @classmethod
    def _padder(cls, sides: Sides, mode: str = "zeros") -> Step:
        return cls.parse("1").replace(padding=sides, pad_mode=mode)

    def _sides(self, site: Site) -> Sides:
        rows, columns = self.axis(0, site.rows.length), self.axis(1, site.columns.length)
        return Sides(rows.before, columns.before, rows.after, columns.after)

    def reusable(self) -> Step:
        is_piped = len(self.files) == 1 and not os.path.isfile(self.files[0])
        if is_piped and not (self.mixes_channels or any(self.bias)):
            return self._rearranged(lambda weights: weights)[0]
        return self

    def _rearranged(self, change: Callable[[Array], Array], **more: int) -> list[Step]:
        """Return it with its weights changed, as they are before any turning. A 2-D kernel is
        spelled out."""
        kernel = self._kernel_for(self.groups)
        weights = (kernel.turned() if self.flip_kernel else kernel).array()
        is_divided = weights.ndim == 4 and kernel.divisor > 1
        weights = change(weights / kernel.divisor if is_divided else weights)
        if weights.ndim == 4:
            return [self.replace(kernel=weights, kernel_layout="oihw", bias=self.bias, **more)]
        divisor = f"/{kernel.divisor}" if kernel.divisor > 1 else ""
        rows = (",".join(f"{weight!r}{divisor}" for weight in row) for row in weights.tolist())
        return [self.replace(kernel=";".join(rows), size=None, sigma=None, normalize=False)]

    def _transposed(self) -> list[Step]:
        """Weights that cannot be typed stay as they are, and the image is transposed round them."""
        if not self.mixes_channels and self.weight_count <= _MOST_TYPED:
            return self._rearranged(lambda weights: weights.T)
        sides = self.padding
        padding = (
            sides if isinstance(sides, str) else (sides.left, sides.top, sides.right, sides.bottom)
        )
        swapped = self.replace(
            stride=self.stride[::-1], dilation=self.dilation[::-1], padding=padding
        )
        return [Flip("diagonal"), swapped, Flip("diagonal")]


def _changing(
    change: Callable[[Array], Array], **more: int
) -> Callable[[ConvVariants], list[Step]]:
    return lambda conv: conv._rearranged(change, **more)


def _behind(*first: Step) -> Callable[[Step], list[Step]]:
    return lambda step: [*first, step]
