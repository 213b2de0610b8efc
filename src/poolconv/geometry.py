"""All size arithmetic: where windows fall along one axis, and which pixels they read.

A set of positions along an axis is held in one integer, in which bit `i` stands for position `i`.
That keeps planning quick at any size, without NumPy.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

PAD_MODES = ("zeros", "reflect", "symmetric", "replicate", "circular")
PADDING_RULES = ("valid", "same", "same-lower", "full")


class Shape(NamedTuple):
    """An image's size, in NumPy's order. It prints as WIDTHxHEIGHT."""

    height: int
    width: int
    channels: int = 1

    @property
    def pixels(self) -> int:
        return self.height * self.width

    def __str__(self) -> str:
        return f"{self.width}x{self.height}" + (f"x{self.channels}" if self.channels > 1 else "")


class Pair(NamedTuple):
    """One number for each axis. It prints as WIDTHxHEIGHT, or as one number if both agree."""

    rows: int
    columns: int

    def __str__(self) -> str:
        return str(self.rows) if self.rows == self.columns else f"{self.columns}x{self.rows}"


class Sides(NamedTuple):
    top: int = 0
    left: int = 0
    bottom: int = 0
    right: int = 0

    def __str__(self) -> str:
        return str(self.top) if len(set(self)) == 1 else ",".join(map(str, self))


class Mirror(NamedTuple):
    """A flip: first reverse the rows or columns, then swap the two."""

    rows: bool = False
    columns: bool = False
    transpose: bool = False

    def turn(self, shape: Shape) -> Shape:
        return Shape(shape.width, shape.height, shape.channels) if self.transpose else shape


class Uses(NamedTuple):
    """How often pixels are used: the paths from one to output cells, in one channel. A pixel's
    count is that of its row times that of its column."""

    least: int
    most: int
    rows: list[int]
    columns: list[int]

    def __repr__(self) -> str:
        return f"Uses(least={self.least}, most={self.most})"


class Axis(NamedTuple):
    """Windows along one axis. Real pixels stand at 0..length-1, padding outside that."""

    length: int
    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    ceil: bool = False
    pad_mode: str = "zeros"

    @classmethod
    def of_slices(cls, length: int, depth: int, ceil: bool) -> "Axis":
        """Make the windows in depth, which have no overlap, gaps or padding."""
        return cls(length, depth, depth, ceil=ceil)

    @property
    def span(self) -> int:
        """The distance that one window covers, its holes included."""
        return self.dilation * (self.size - 1) + 1

    @property
    def padded(self) -> int:
        return self.before + self.length + self.after

    @property
    def output(self) -> int:
        """How many windows there are. Less than 1 if none fits."""
        last, rest = divmod(self.padded - self.span, self.stride)
        partial_starts_on_pixels = (last + 1) * self.stride < self.before + self.length
        return last + 1 + (self.ceil and rest > 0 and partial_starts_on_pixels)

    @property
    def leftover(self) -> int:
        """What follows the last window, padding included. Negative where `ceil` overhangs."""
        return self.length + self.after - self.reach(range(self.output)).stop

    @property
    def extent(self) -> range:
        """Every position there is: pixels, padding and overhang."""
        return range(-self.before, self.length + self.after + max(-self.leftover, 0))

    @property
    def covers_all(self) -> bool:
        """Whether its one window is exactly the real pixels."""
        return self.size == self.span == self.length == self.padded

    def with_padding(self, rule: str) -> "Axis":
        """This axis with the padding that a named rule gives it."""
        if rule == "valid":
            return self
        if rule == "full":
            return self._replace(before=self.span - 1, after=self.span - 1)
        last_start = (self.length - 1) // self.stride * self.stride
        total = max(last_start + self.span - self.length, 0)
        before = total // 2 if rule == "same" else total - total // 2
        return self._replace(before=before, after=total - before)

    def taps(self, output: int) -> range:
        """The positions that one window reads."""
        start = output * self.stride - self.before
        return range(start, start + self.span, self.dilation)

    def reach(self, outputs: range) -> range:
        """The positions from the first of these windows to the last, padding included."""
        start = outputs.start * self.stride - self.before
        return range(start, start + (len(outputs) - 1) * self.stride + self.span)

    def needs(self, outputs: range) -> range:
        """The run of real pixels, never empty, from which these windows can be made."""
        reach, last = self.reach(outputs), self.length - 1
        low, high = reach.start, reach.stop - 1
        if self.pad_mode == "circular" and (low < 0 or high > last):
            return range(self.length)
        if self.pad_mode in ("reflect", "symmetric"):
            low, high = min(low, 2 * last - high), max(high, -low)
        return range(min(max(low, 0), last), min(max(high, 0), last) + 1)

    @property
    def period(self) -> int:
        """The distance after which mirrored or circular padding repeats."""
        if self.pad_mode == "circular":
            return self.length
        return 2 * self.length if self.pad_mode == "symmetric" else max(2 * self.length - 2, 1)

    def source(self, position: int) -> int | None:
        """The real pixel that stands at a position, or None for plain padding."""
        if 0 <= position < self.length:
            return position
        if self.pad_mode == "zeros":
            return None
        if self.pad_mode == "replicate":
            return 0 if position < 0 else self.length - 1
        position %= self.period
        if position < self.length:
            return position
        return self.period - position - (self.pad_mode == "symmetric")

    def pixels_read(self, outputs: int) -> int:
        """The real pixels that some windows read. Both sets are bit sets."""
        read = repeated(spread(outputs, self.stride), self.size, self.dilation)
        real = read >> self.before & ones(self.length)
        if self.pad_mode == "zeros":
            return real
        if self.pad_mode == "replicate":
            first, last = read & ones(self.before), read >> (self.before + self.length)
            return real | bool(first) | bool(last) << (self.length - 1)
        cycle = wrapped(read << (-self.before % self.period), self.period)
        reflection = mirrored(cycle >> self.length, self.period - self.length)
        return cycle & ones(self.length) | reflection << (self.pad_mode == "reflect")

    def uses(self, outputs: Sequence[int]) -> list[int]:
        """Count the paths from each real pixel to the result, given those from each output.

        A window adds its paths at its first tap and takes them away past its last. Running totals
        then give every position's count, at a cost that does not grow with the window.
        """
        step = self.dilation if self.size > 1 else 1
        totals = [0] * (len(self.extent) + step)
        for start, paths in zip(range(0, len(totals), self.stride), outputs, strict=False):
            totals[start] += paths
            totals[start + self.size * step] -= paths
        for first in range(step):
            totals[first::step] = accumulate(totals[first::step])
        real = totals[self.before : self.before + self.length]
        for position in *range(-self.before, 0), *range(self.length, self.length + self.after):
            if (source := self.source(position)) is not None:
                real[source] += totals[self.before + position]
        return real

    def has_empty_window(self) -> bool:
        """Whether some window lies wholly on padding."""
        starts = repeated(1, self.output, self.stride) << (self.span - 1)
        touching = repeated(ones(self.length) << self.before, self.size, self.dilation)
        return bool(starts & ~touching)


class Loss(NamedTuple):
    """Unread pixels: whole rows and columns by side, and all of them, gaps included."""

    top: int = 0
    left: int = 0
    bottom: int = 0
    right: int = 0
    pixels: int = 0


class Region(NamedTuple):
    """Some pixels of an image: those in one of these rows and one of these columns (bit sets)."""

    shape: Shape
    rows: int
    columns: int

    @classmethod
    def whole(cls, shape: Shape) -> "Region":
        return cls(shape, ones(shape.height), ones(shape.width))

    @property
    def pixels(self) -> int:
        return self.rows.bit_count() * self.columns.bit_count()

    @property
    def loss(self) -> Loss:
        top, bottom = _margins(self.rows, self.shape.height)
        left, right = _margins(self.columns, self.shape.width)
        return Loss(top, left, bottom, right, self.shape.pixels - self.pixels)

    @property
    def bounds(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The first and last row that are read, and the first and last column."""
        top, left, bottom, right, _ = self.loss
        return (top, self.shape.height - 1 - bottom), (left, self.shape.width - 1 - right)


def _margins(read: int, length: int) -> tuple[int, int]:
    if not read:
        return length, 0
    return lowest(read), length - read.bit_length()


def ones(count: int) -> int:
    """Positions 0..count-1."""
    return (1 << count) - 1


def lowest(bits: int) -> int:
    """The first position of a set that is not empty."""
    return (bits & -bits).bit_length() - 1


def repeated(bits: int, count: int, gap: int) -> int:
    """The union of `count` copies, each `gap` further along."""
    done = 1
    while done < count:
        more = min(done, count - done)
        bits |= bits << (more * gap)
        done += more
    return bits


def spread(bits: int, factor: int) -> int:
    """Every position multiplied by `factor`."""
    if factor == 1 or not bits:
        return bits
    if _is_one_run(bits):
        return repeated(1, bits.bit_count(), factor) << (lowest(bits) * factor)
    digits = bytearray(b"0") * ((bits.bit_length() - 1) * factor + 1)
    digits[::factor] = format(bits, "b").encode()
    return int(digits, 2)


def mirrored(bits: int, length: int) -> int:
    """The same positions, counted from the other end of `length`."""
    if not bits:
        return 0
    if _is_one_run(bits):
        return ones(bits.bit_count()) << (length - bits.bit_length())
    return int(format(bits, f"0{length}b")[::-1], 2)


def wrapped(bits: int, period: int) -> int:
    """Every position modulo `period`."""
    while bits >> period:
        half = -(-bits.bit_length() // (2 * period)) * period
        bits = bits >> half | bits & ones(half)
    return bits


def _is_one_run(bits: int) -> bool:
    return bits.bit_length() - lowest(bits) == bits.bit_count()
