"""The conv step."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from poolconv.errors import PoolconvError, UsageError, choose, option
from poolconv.geometry import PAD_MODES, Axis, Shape
from poolconv.spelling import count, number
from poolconv.steps import syntax
from poolconv.steps.conv_variants import ConvVariants
from poolconv.steps.step import (
    ONE,
    Arithmetic,
    PaddingLike,
    PairLike,
    as_pair,
    as_whole,
    sliding_keys,
)
from poolconv.steps.syntax import Key, choice, source_name, spell, switch

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from poolconv.engine.error_bounds import Growth
    from poolconv.engine.operation import Operation
    from poolconv.engine.values import Values
    from poolconv.image.arrays import Array
    from poolconv.steps.kernels import Kernel
    from poolconv.steps.window import Window

KERNEL_LAYOUTS = ("oihw", "hwio", "ohwi")
_MOST_DECIMALS = 7


class Conv(ConvVariants):
    """Slide a kernel over the image, as a CNN does: without turning it.

    Args:
        kernel: A name such as "sobel-x", typed rows such as "1,0;0,1", a file, or an array. A 2-D
            kernel filters each channel alone; 4-D weights mix the channels. With none, the step
            can be planned from its `size` and `channels`, but not run. "FILE:NAME" is a tensor
            of a `.safetensors` or `.npz` file, or a layer: `NAME.weight`, with any `NAME.bias`.
        size: One number or (rows, columns), for "box", "gaussian" or no kernel.
        sigma: The standard deviation of "gaussian", which is otherwise binomial.
        stride: The step from one window to the next.
        padding: One number, (rows, columns), (top, left, bottom, right), or a rule: "valid",
            "same", "same-lower" or "full".
        dilation: The step between the kernel's taps.
        pad_mode: "zeros", "reflect", "symmetric", "replicate" or "circular".
        flip_kernel: Turn the kernel by 180 degrees first, which is true convolution.
        normalize: Divide the kernel by its sum.
        bias: A number to add, or an array or file with one for each output channel.
        groups: Split the channels into this many groups, each mixed alone by its share of 4-D
            weights, which are then (out, in / groups, height, width). One for each is depthwise.
        kernel_layout: The axes of 4-D weights: "oihw" (PyTorch, ONNX), "hwio" (Keras) or "ohwi"
            (TFLite). It is needed unless their shape is plainly the first.
        channels: The output channels, in place of 4-D weights, for a plan.

    >>> from poolconv import apply
    >>> apply([[1, 2, 4, 8]], Conv("-1,1")).tolist()
    [[1, 2, 4]]
    """

    kind = "conv"
    keys = (
        Key(
            "kernel",
            "KERNEL",
            'A name, rows as "1,0;0,1", a text or .npy file, or FILE:NAME.',
            is_file=True,
        ),
        *sliding_keys("1"),
        switch("flip-kernel", "Turn the kernel 180 degrees: true convolution."),
        Key("bias", "X|FILE", "Add a number, or one for each output channel."),
        choice("pad-mode", PAD_MODES, "What fills the padding"),
        switch("normalize", "Divide the kernel by its sum."),
        Key("size", "N|WxH", "Size of a box or gaussian kernel. Default: 3.", syntax.pair),
        Key("sigma", "X", "Standard deviation of a gaussian kernel.", syntax.real),
        Key("groups", "N", "Mix the channels within N equal groups. Default: 1.", syntax.whole),
        choice("kernel-layout", KERNEL_LAYOUTS, "Axes of 4-D weights"),
        Key("channels", "N", "Output channels, for a plan without weights.", syntax.whole),
    )

    def __init__(
        self,
        kernel: str | os.PathLike[str] | ArrayLike | None = None,
        *,
        size: PairLike | None = None,
        sigma: float | None = None,
        stride: PairLike = 1,
        padding: PaddingLike = 0,
        dilation: PairLike = 1,
        pad_mode: str = "zeros",
        flip_kernel: bool = False,
        normalize: bool = False,
        bias: float | str | os.PathLike[str] | ArrayLike | None = None,
        groups: int = 1,
        kernel_layout: str | None = None,
        channels: int | None = None,
    ) -> None:
        from poolconv.steps import weights

        super().__init__(padding, dilation)
        self.stride = as_pair("stride", stride)
        self.pad_mode: str = choose("pad mode", pad_mode, PAD_MODES)
        self.flip_kernel = flip_kernel
        self.groups = as_whole("groups", groups, least=1)
        source, own_bias = weights.layer_parts(kernel) or (kernel, None)
        self.bias, self.notes = weights.load_numbers(
            (own_bias or 0) if bias is None else bias, "bias"
        )
        self.files = (*weights.files_of(kernel), *weights.files_of(bias))
        layout = kernel_layout and choose("kernel layout", kernel_layout, KERNEL_LAYOUTS)
        given_size = None if size is None else as_pair("size", size)

        self.kernel: Kernel | None = None  # As applied: already turned and normalized.
        self._depthwise: Kernel | None = None  # Keras weights, if the input calls for that reading.
        self.channels = None if channels is None else as_whole("channels", channels, least=1)
        if kernel is None:
            if given_size is None:
                raise UsageError("a kernel is needed: a name, rows such as '1,0;0,1', or a file")
            self.size = given_size
            self.input_channels = self.groups if self.channels or self.groups > 1 else None
        elif channels is not None:
            raise UsageError("channels stands in for weights in a plan; drop it or the kernel")
        else:
            loaded = weights.load_kernel(source, layout, given_size, sigma)
            if loaded.notes:
                self.notes, loaded = self.notes + loaded.notes, loaded._replace(notes=())
            is_text = isinstance(kernel, str | os.PathLike) and not weights.named_kernel(kernel)
            places = (n for n in range(_MOST_DECIMALS) if 10**n % loaded.divisor == 0)
            self.decimals = next(places, 0) if is_text else 0
            loaded = loaded.normalized() if normalize else loaded
            self._take(loaded.turned() if flip_kernel else loaded, layout)
        if self.channels and self.channels % self.groups:
            raise UsageError(f"{self.channels} output channels do not split into {groups} groups")
        self._operation_name = "true convolution" if flip_kernel else "cross-correlation"
        self.remark = f"{self.size.columns}x{self.size.rows} {self._operation_name}"
        self.mixes_channels = self.channels is not None or self.groups > 1
        is_plain = not (self.mixes_channels or any(self.bias))
        self.keeps_scale = is_plain and self.kernel is not None and self.kernel.sums_to_one

        self._spelling = spell(
            self.kind,
            source_name(kernel, "weights"),
            size=given_size,
            sigma=sigma and f"{sigma:g}",
            stride=self.stride != ONE and self.stride,
            **self._unusual_spacing(),
            pad_mode=self.pad_mode != "zeros" and self.pad_mode,
            flip_kernel=flip_kernel,
            normalize=normalize,
            bias=(any(self.bias) or own_bias) and source_name(bias, "values"),
            groups=self.groups > 1 and self.groups,
            kernel_layout=layout,
            channels=channels,
        )

    def _take(self, kernel: Kernel, layout: str | None) -> None:
        if len(kernel.shape) == 4:
            # Keras keeps depthwise weights as (height, width, in, multiplier). Where they would
            # also do for a grouped layer, the two readings take different numbers of channels.
            if layout == "hwio" and kernel.shape[1] == self.groups > 1:
                self._depthwise = kernel.depthwise()
                kernel = self._depthwise if kernel.shape[0] % self.groups else kernel
            if layout == "ohwi" and kernel.shape[0] == 1 < self.groups:  # TFLite's depthwise.
                kernel = kernel.depthwise()
            self.channels, self.input_channels = kernel.shape[0], kernel.shape[1] * self.groups
        elif self.groups > 1:
            raise UsageError("groups needs 4-D weights; a 2-D kernel filters each channel alone")
        self.kernel, self.size, self.weight_count = kernel, kernel.size, len(kernel.weights)

    @property
    def likely_slip(self) -> str | None:
        """In a plan, where weights do not matter, a lone whole weight was probably a size."""
        kernel = None if self.files else self.kernel
        is_lone = kernel and kernel.shape == (1, 1) and kernel.is_whole and kernel.divisor == 1
        if not (kernel and is_lone and (side := kernel.weights[0]) > 1):
            return None
        return (
            f"is a 1x1 kernel whose weight is {side}; for a {side}x{side} kernel, write size={side}"
        )

    def __str__(self) -> str:
        return self._spelling

    @property
    def title(self) -> str:
        from poolconv.steps.weights import named_kernel

        source = self.arguments.get("kernel")
        name = f" {source}" if named_kernel(source) else ""
        kernel = f"{self.size.columns}x{self.size.rows}{name} kernel"
        operation = "True convolution" if self.flip_kernel else "Convolution"
        return f"{operation}, {kernel}, {self._spacing_in_words(self.stride)}"

    def axis(self, index: int, length: int) -> Axis:
        axis = Axis(length, self.size[index], self.stride[index], pad_mode=self.pad_mode)
        return self._padded(axis, index)

    def output_channels(self, shape: Shape, alpha: bool) -> int:
        colours = shape.channels - alpha
        channels = self.channels
        if self.kernel and self.mixes_channels:
            channels, inputs = (kernel := self._kernel_for(colours)).shape[:2]
            if inputs * self.groups != colours:
                raise PoolconvError(_misfit(kernel, self.groups, shape, alpha))
        elif colours % self.groups:
            raise PoolconvError(f"{colours} input channels do not split into {self.groups} groups")
        if len(self.bias) not in (1, outputs := channels or colours):
            raise PoolconvError(
                f"the bias has {len(self.bias)} numbers for {outputs} output channels"
            )
        return outputs if self.mixes_channels else shape.channels

    def check_runnable(self) -> None:
        self._kernel_for(self.groups)

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine.conv import Convolution, convolve

        kernel = self._kernel_for(values.channels - values.alpha)
        conv = Convolution(kernel.array(), kernel.divisor, self.bias, rows, columns)
        operation = convolve(conv, values)
        return operation._replace(varies_by_tile=not operation.values.is_whole)

    def explain(self, window: Window) -> Arithmetic:
        kernel = self._kernel_for(window.samples.shape[2] * self.groups)
        weights = kernel.array()
        if self.mixes_channels:
            weights = weights[window.channel].transpose(1, 2, 0)
        else:
            weights = weights[:, :, None]
        divisor = kernel.divisor
        if divisor > 1 and not self._is_factored(kernel):
            weights, divisor = weights / divisor, 1
        products = window.samples.astype(object) * weights.astype(object)  # Without overflow.
        total, bias = number(products.sum()), self.bias[window.channel % len(self.bias)]
        turned = "turned 180 degrees" if self.flip_kernel else "not turned"
        lines = [f"The kernel is {turned} ({self._operation_name})."]
        if divisor > 1:
            lines.append(f"Its weights are those shown, over {divisor}.")
        lines.append(f"Sum of products: {total}")
        division = f" / {divisor}" if divisor > 1 else ""
        addition = f" + bias {number(bias)}" if bias else ""
        if division or addition:
            lines.append(f"{total}{division}{addition} = {number(window.value)}")
        return Arithmetic(lines, weights, products, divisor, self.flip_kernel)

    def _error_growth(self, rows: Axis, columns: Axis, colours: Values, unit: float) -> Growth:
        from poolconv.engine.conv import Convolution, convolve
        from poolconv.engine.error_bounds import of_weighted_sums

        def with_weights(weights: Array) -> Operation:
            return convolve(Convolution(weights, 1, (0,), rows, columns), colours)

        kernel = self._kernel_for(colours.channels)
        weights = kernel.array().astype(float) / kernel.divisor
        return of_weighted_sums(weights, self.bias, unit, with_weights)

    def _is_factored(self, kernel: Kernel) -> bool:
        """Whether one would write it as a fraction times whole numbers, as textbooks do a blur."""
        from poolconv.steps.weights import named_kernel

        if self.arguments.get("normalize") or named_kernel(self.arguments["kernel"]):
            return True
        is_decimal, sizes = 1_000_000 % kernel.divisor == 0, set(map(abs, kernel.weights))
        return not is_decimal and 1 in sizes and max(sizes) < 100

    def _kernel_for(self, colours: int) -> Kernel:
        if self.kernel is None:
            raise UsageError("it has no kernel; only `plan` can do without")
        return self._depthwise if self._depthwise and colours == self.groups else self.kernel


def _misfit(kernel: Kernel, groups: int, shape: Shape, alpha: bool) -> str:
    """Why these weights cannot take this input, and what would."""
    (outputs, inputs), colours = kernel.shape[:2], shape.channels - alpha
    fitting, rest = divmod(colours, inputs)
    if alpha and inputs * groups == shape.channels:
        hint = f"use {option('alpha', 'channel')} to feed it the alpha too"
    elif not rest and outputs % fitting == 0:
        hint = f"they fit with groups={fitting}"
    elif colours % groups:
        hint = f"groups must divide {colours}"
    else:
        hint = f"{(outputs, colours // groups, *kernel.size)} would fit; check kernel-layout"
    if inputs * groups == 1 and colours == 3:
        hint += f", or use {option('gray')}"
    return (
        f"weights of shape {kernel.shape} (out, in, height, width) take "
        f"{count(inputs * groups, 'channel')}"
        f"{f' in {groups} groups' if groups > 1 else ''}, but the {shape} input has "
        f"{colours}{' and alpha' if alpha else ''}; {hint}"
    )
