"""Sets of positions along an axis, held in one integer: bit `i` stands for position `i`.

Whole-integer operations keep planning quick at any size, without NumPy.
"""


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
