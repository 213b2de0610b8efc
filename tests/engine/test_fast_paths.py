"""A fast path never changes a result."""

from fractions import Fraction

import numpy as np
import pytest
from generators import noise
from numpy.lib.stride_tricks import sliding_window_view
from support import assert_same

from poolconv import Activation, Conv, Flip, Pool, apply
from poolconv.engine import blocks, conv
from poolconv.engine.conv import spectral
from poolconv.engine.pool import median


@pytest.mark.parametrize(("side", "stride"), [(3, 1), (7, 2), (13, 1), (31, 1)])
def test_screening_rounds_as_float64_does(side, stride, monkeypatch):
    chosen, real = [], conv.screened
    monkeypatch.setattr(conv, "screened", lambda *a: chosen.append(real(*a)) or chosen[-1])
    weights = np.random.default_rng(side).uniform(0, 2 / side**2, (side, side))
    image, step = noise((600, 700, 3)), Conv(weights, stride=stride, padding=1, bias=0.3)
    exact = np.rint(apply(image, step, dtype="f8")).clip(0, 255).astype("u1")
    assert_same(apply(image, step, dtype="u1"), exact)
    assert any(chosen)


@pytest.fixture
def ffts(monkeypatch):
    """Has an entry for each tile that went through an FFT."""
    calls, real = [], spectral.Spectral.__call__
    monkeypatch.setattr(spectral.Spectral, "__call__", lambda *a: calls.append(1) or real(*a))
    return calls


@pytest.mark.parametrize("dtype", ["u1", "i2"])
@pytest.mark.parametrize(("size", "dilation"), [((33, 30), 1), ((24, 40), 2), ((95, 90), 1)])
def test_whole_sums_by_fft_are_exact(dtype, size, dilation, ffts):
    image, kernel = noise((110, 330, 2), dtype), noise(size, "i1") // 32
    image[:100, :100] = 0
    spread = np.zeros((np.array(size) - 1) * dilation + 1, int)
    spread[::dilation, ::dilation] = kernel
    windows = sliding_window_view(image, spread.shape, axis=(0, 1))
    sums = apply(image, Conv(kernel, dilation=dilation))
    assert sums.tolist() == np.einsum("yxcij,ij->yxc", windows, spread).tolist()
    assert ffts


def test_halves_are_not_rounded_by_the_noise_of_an_fft(ffts):
    weights = np.random.default_rng(0).uniform(0, 0.002, (31, 31))
    image = noise((80, 90))
    image[:40, :40] = 0
    assert not apply(image, Conv(weights, bias=0.5), dtype="u1")[:10, :10].any()
    assert ffts


def test_fractions_never_go_through_an_fft(ffts):
    apply(noise((80, 90)), Conv(np.random.default_rng(0).uniform(0, 1, (41, 41))))
    assert not ffts


@pytest.mark.parametrize("width", [*range(1, 12), 101])
def test_mirroring_rgb(width):
    image = noise((5, width + 2, 3))[:, 1:-1]
    assert_same(apply(image, Flip(), layout="hwc"), image[:, ::-1])
    assert_same(apply(image, Flip("both"), layout="hwc"), image[::-1, ::-1])


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", ">u2", "f4"])
@pytest.mark.parametrize("channels", [1, 2, 4])
@pytest.mark.parametrize("stride", [2, 4, 8])
@pytest.mark.parametrize("width", [1, 2, 17])
def test_strided_pixels_are_copied(dtype, channels, stride, width):
    image = (noise((5, width, channels), "u2") % 300).astype(dtype)
    for source in image[:, ::stride], image[::-2, -1 % width % stride :: stride], image[:, :, -1:]:
        blocks.copy_pixels(target := np.empty(source.shape, dtype), source)
        assert target.tobytes() == source.tobytes()


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "i4"])
@pytest.mark.parametrize("divisor", [2, 3, 6, 9, 10, 100, 255, 256, 961])
def test_whole_numbers_divide_and_round_to_even(dtype, divisor):
    image = noise((40, 50), dtype)
    image[0, :2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    expected = [[round(Fraction(value, divisor)) for value in row] for row in image.tolist()]
    assert apply(image, Conv(f"1/{divisor}"), dtype=dtype).tolist() == expected


@pytest.mark.parametrize("factor", [3, 127, 129])
@pytest.mark.parametrize("shift", [1, 2, 7, 16, 22, 23, 24])
def test_every_16_bit_sample_over_a_power_of_two(factor, shift):
    image = np.arange(1 << 16, dtype="u2").reshape(256, 256)
    rounded = apply(image, Conv(f"{factor}/{1 << shift}"), dtype="u4")
    assert_same(rounded, np.rint(image * (factor / (1 << shift))).astype("u4"))


def test_a_result_that_is_scaled_is_not_rounded_first(cli):
    np.save("in.npy", image := noise((20, 20)) // 64)
    np.save("k.npy", weights := np.random.default_rng(0).uniform(0, 0.1, (5, 5)))
    cli("conv in.npy --kernel k.npy --range normalize --dtype uint8 -o out.npy")
    values = apply(image, Conv(weights), dtype="f8")
    assert_same(
        np.load("out.npy"), np.rint(255 * (values - values.min()) / np.ptp(values)).astype("u1")
    )


@pytest.mark.parametrize(
    "size", [(1, 1), (1, 3), (3, 1), (3, 3), (3, 5), (5, 3), (5, 5), (7, 7), (1, 9)]
)
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("plane_bytes", [1, 1 << 20])
def test_small_medians(size, stride, plane_bytes, monkeypatch):
    monkeypatch.setattr(median, "_PLANE_BYTES", plane_bytes)
    for image in noise((61, 67, 3)), noise((200, 200, 1)) // 128, noise((31, 33, 2), "f4"):
        windows = sliding_window_view(image, size, axis=(0, 1))[::stride, ::stride]
        expected = np.median(windows, axis=(3, 4)).astype(image.dtype)
        assert_same(apply(image, Pool("median", size, stride=stride)), expected)


@pytest.mark.parametrize("size", [3, 5])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("gaps", [0, 9])
def test_medians_of_the_few_windows_that_lack_samples(size, dtype, gaps):
    image, reach = np.ma.MaskedArray(noise((140, 151, 2), dtype), False), size // 2
    image[np.arange(gaps) * 9, np.arange(gaps) ** 2, 0] = np.ma.masked
    padded = np.pad(
        image.astype(float).filled(np.nan), [(reach,) * 2] * 2 + [(0, 0)], constant_values=np.nan
    )
    expected = np.nanmedian(sliding_window_view(padded, (size, size), axis=(0, 1)), axis=(3, 4))
    step = Pool("median", size, stride=1, padding=reach)
    medians = apply(image if gaps else image.data, step, layout="hwc")
    assert_same(np.asarray(medians), expected.astype(medians.dtype))


@pytest.mark.parametrize("method", ["max", "min"])
@pytest.mark.parametrize("function", ["relu", "relu6"])
@pytest.mark.parametrize("size", [2, 3, "global"])
def test_a_pool_after_relu_gives_the_bytes_of_separate_steps(method, function, size):
    image = (noise((9, 8, 3), "f4") - 0.5) * 20
    image[4, 4, 1], image[::2, ::3] = np.nan, -0.0
    steps = [Activation(function), Pool(method, size, padding=int(size == 3))]
    chained, separate = apply(image, steps), apply(apply(image, steps[0]), steps[1])
    assert_same(chained, separate)
    assert np.array_equal(np.signbit(chained), np.signbit(separate))


@pytest.mark.parametrize("side", [4, 5, 12])
@pytest.mark.parametrize(("size", "padding"), [(2, 0), (2, 1), (3, 0), (3, 1)])
@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (3, 1), (2, 2)])
def test_feature_maps_pool_as_their_channels_do(side, size, padding, stride, dilation):
    maps = noise((side + 1, side + 2, 9), "i2")
    step = Pool("max", size, stride=stride, padding=padding, dilation=dilation, ceil=True)
    expected = np.dstack([apply(channel, step) for channel in np.moveaxis(maps, 2, 0)])
    assert_same(apply(maps, step, layout="hwc"), expected)


def test_infinities_of_both_signs_under_a_large_kernel():
    image, kernel = noise((50, 60, 2), "f4"), noise((9, 9), "i1") // 64
    image[20, 20], image[23, 25, 0], image[40, 9, 1], image[41, 9] = np.inf, -np.inf, np.nan, np.inf
    with np.errstate(invalid="ignore"):
        windows = sliding_window_view(image, kernel.shape, axis=(0, 1))
        expected = (windows * kernel).sum(axis=(3, 4))
    np.testing.assert_allclose(apply(image, Conv(kernel)), expected, atol=0.01)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2"])
@pytest.mark.parametrize("shape", [(64, 200), (65, 201), (64, 100, 3)])
@pytest.mark.parametrize("size", [(2, 2), (3, 2), (4, 4)])
def test_binning_integers(dtype, shape, size):
    image = noise(shape, dtype)
    image[:8] = np.iinfo(dtype).max
    windows = sliding_window_view(image, size, axis=(0, 1))[:: size[0], :: size[1]]
    sums = windows.sum(axis=(-1, -2), dtype=int)
    assert apply(image, Pool("sum", size)).tolist() == sums.tolist()
    assert_same(
        apply(image, Pool("avg", size), dtype=dtype), np.rint(sums / np.prod(size)).astype(dtype)
    )
