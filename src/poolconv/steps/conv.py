"""The conv step."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from poolconv.errors import PoolconvError, UsageError, choose
from poolconv.geometry import PAD_MODES, Axis, Shape
from poolconv.spelling import number
from poolconv.steps import syntax
from poolconv.steps.arithmetic import Arithmetic, Window
from poolconv.steps.sliding import (
    ONE,
    PaddingLike,
    PairLike,
    SlidingStep,
    as_pair,
    as_whole,
    sliding_keys,
)
from poolconv.steps.syntax import Key, choice, source_name, spell, switch

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from poolconv.engine.values import Values
    from poolconv.engine.windows import Operation
    from poolconv.steps.kernels import Kernel

KERNEL_LAYOUTS = ("oihw", "hwio")


class Conv(SlidingStep):
    """Slide a kernel over the image, as a CNN does: without turning it.

    Args:
        kernel: A name such as "sobel-x", typed rows such as "1,0;0,1", a file, or an array. A 2-D
            kernel filters each channel alone; 4-D weights mix the channels. With none, the step
            can be planned from its `size` and `channels`, but not run.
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
        kernel_layout: The axes of 4-D weights: "oihw" (PyTorch, ONNX) or "hwio" (Keras).
            It is needed unless their shape is plainly the first.
        channels: The output channels, in place of 4-D weights, for a plan.

    >>> from poolconv import apply
    >>> apply([[1, 2, 4, 8]], Conv("-1,1")).tolist()
    [[1, 2, 4]]
    """

    kind = "conv"
    keys = (
        Key("kernel", "KERNEL", 'A name, rows as "1,0;0,1", or a text or .npy file.', is_file=True),
        Key("size", "N|WxH", "Size of a box or gaussian kernel. Default: 3.", syntax.pair),
        Key("sigma", "X", "Standard deviation of a gaussian kernel.", syntax.real),
        *sliding_keys("1"),
        choice("pad-mode", PAD_MODES, "What fills the padding"),
        switch("flip-kernel", "Turn the kernel 180 degrees: true convolution."),
        switch("normalize", "Divide the kernel by its sum."),
        Key("bias", "X|FILE", "Add a number, or one for each output channel."),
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
        bias: float | str | os.PathLike[str] | ArrayLike = 0,
        kernel_layout: str | None = None,
        channels: int | None = None,
    ) -> None:
        from poolconv.steps import weights

        super().__init__(padding, dilation)
        self.stride = as_pair("stride", stride)
        self.pad_mode: str = choose("pad mode", pad_mode, PAD_MODES)
        self.flip_kernel = flip_kernel
        self.bias = weights.load_numbers(bias, "bias")
        self.files = (*weights.files_of(kernel), *weights.files_of(bias))
        layout = kernel_layout and choose("kernel layout", kernel_layout, KERNEL_LAYOUTS)
        given_size = None if size is None else as_pair("size", size)

        self.kernel: Kernel | None = None  # As applied: already turned and normalized.
        self.channels = None if channels is None else as_whole("channels", channels, least=1)
        if kernel is None:
            if given_size is None:
                raise UsageError("a kernel is needed: a name, rows such as '1,0;0,1', or a file")
            self.size, self.input_channels = given_size, self.channels and 1
        elif channels is not None:
            raise UsageError("channels stands in for weights in a plan; drop it or the kernel")
        else:
            loaded = weights.load_kernel(kernel, layout, given_size, sigma)
            loaded = loaded.normalized() if normalize else loaded
            self.kernel = loaded.turned() if flip_kernel else loaded
            self.size = loaded.size
            if len(loaded.shape) == 4:
                self.channels, self.input_channels = loaded.shape[:2]
        self._operation_name = "true convolution" if flip_kernel else "cross-correlation"
        self.remark = f"{self.size.columns}x{self.size.rows} {self._operation_name}"
        self.mixes_channels = self.channels is not None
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
            bias=any(self.bias) and source_name(bias, "values"),
            kernel_layout=layout,
            channels=channels,
        )

    def __str__(self) -> str:
        return self._spelling

    def axis(self, index: int, length: int) -> Axis:
        axis = Axis(length, self.size[index], self.stride[index], pad_mode=self.pad_mode)
        return self._padded(axis, index)

    def output_channels(self, shape: Shape, alpha: bool) -> int:
        colours = shape.channels - alpha
        if self.kernel and self.input_channels not in (None, colours):
            hint = "check --kernel-layout"
            if alpha and self.input_channels == shape.channels:
                hint = "use --alpha channel to feed it the alpha too"
            elif self.input_channels == 1 and self.kernel.shape[0] % colours == 0 and colours > 1:
                hint = "depthwise weights are not supported"
            elif self.input_channels == 1 and colours == 3:
                hint += ", or use --gray"
            raise PoolconvError(
                f"weights of shape {self.kernel.shape} (out, in, height, width) take "
                f"{self.input_channels} channels, but the {shape} input has "
                f"{colours}{' and alpha' if alpha else ''}; {hint}"
            )
        if len(self.bias) not in (1, outputs := self.channels or colours):
            raise PoolconvError(
                f"the bias has {len(self.bias)} numbers for {outputs} output channels"
            )
        return self.channels or shape.channels

    def check_runnable(self) -> None:
        self._given_kernel()

    def operation(self, rows: Axis, columns: Axis, values: Values) -> Operation:
        from poolconv.engine.conv.operation import Convolution, convolve

        kernel = self._given_kernel()
        return convolve(
            Convolution(kernel.array(), kernel.divisor, self.bias, rows, columns), values
        )

    def explain(self, window: Window) -> Arithmetic:
        kernel = self._given_kernel()
        weights = kernel.array()
        if self.mixes_channels:
            weights = weights[window.channel].transpose(1, 2, 0)
        else:
            weights = weights[:, :, None]
        products = window.samples.astype(object) * weights.astype(object)  # Without overflow.
        total, bias = number(products.sum()), self.bias[window.channel % len(self.bias)]
        turned = "turned 180 degrees" if self.flip_kernel else "not turned"
        lines = [f"The kernel is {turned} ({self._operation_name}).", f"Sum of products: {total}"]
        division = f" / {kernel.divisor}" if kernel.divisor != 1 else ""
        addition = f" + bias {number(bias)}" if bias else ""
        if division or addition:
            lines.append(f"{total}{division}{addition} = {number(window.value)}")
        return Arithmetic(lines, weights, products)

    def _given_kernel(self) -> Kernel:
        if self.kernel is None:
            raise UsageError("it has no kernel; only `plan` can do without")
        return self.kernel
