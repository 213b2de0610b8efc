"""Types, exactness, NaN and alpha, in memory."""

import itertools
import warnings

import numpy as np
import pytest
from generators import noise
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from support import assert_same, grid
from threadpoolctl import threadpool_info, threadpool_limits

from poolconv import Activation, Conv, Flip, Pool, PoolconvError, Scale, apply, plan
from poolconv.engine.pool import sorting
from poolconv.engine.rounding import Rounding
from poolconv.engine.values import Values
from poolconv.runtime.threads import ordered_map
from poolconv.steps.pool import POOL_METHODS

ALPHA_STEPS = [
    *(Pool(method, 3, stride=2, padding=1) for method in POOL_METHODS),
    Pool("avg", 3, padding=1, count_padding=True),
    Pool("avg", "global"),
    Pool("min", "global"),
    *(Conv(name, padding=1) for name in ("gaussian", "sharpen", "sobel-x")),
    Conv("box", padding=4, bias=3),
    Conv("emboss", padding=2, pad_mode="circular"),
]


@pytest.mark.parametrize(
    ("dtype", "step", "result"),
    [
        ("uint8", Pool("max"), "uint8"),
        ("uint8", Pool("sum"), "uint16"),
        ("uint8", Pool("avg"), "float32"),
        ("uint8", Pool("median", 3), "uint8"),
        ("uint8", Pool("median", 2), "float32"),
        ("uint8", Conv("sobel-x"), "int16"),
        ("uint8", Conv("-1", bias=255), "uint8"),
        ("uint16", Conv("box"), "float32"),
        ("int8", Activation("abs"), "int16"),
        ("int32", Pool("avg"), "float64"),
        ("uint64", Pool("sum"), "int64"),
        ("float16", Flip(), "float16"),
        ("float16", Conv("box"), "float32"),
        ("float64", Conv("sobel-x"), "float64"),
    ],
)
def test_the_type_follows_from_types_and_steps(dtype, step, result):
    for image in np.zeros((5, 7), dtype), noise((5, 7), dtype):
        assert apply(image, step).dtype == result


def test_64_bit_sums_are_exact_or_refused():
    assert apply(np.int64([2**60 + 1, 2**60 + 2]), Pool("sum", (1, 2))).tolist() == [2**61 + 3]
    for step in Pool("sum", (1, 2)), Conv("1,1"), Activation("abs"):
        with pytest.raises(PoolconvError, match="64-bit"):
            apply(np.int64([-(2**63), -5]), step)
    assert apply(np.int64([2**62, 2**62]), Conv("1,1"), dtype=float).tolist() == [2.0**63]


def test_fractions_round_as_on_paper():
    image = noise((40, 41))
    sums = sliding_window_view(image.astype(int), (2, 5)).sum(axis=(2, 3))
    expected = np.rint(sums / 10).astype(np.uint8)
    for step in Conv(np.full((2, 5), 0.1)), Conv("box", size=(2, 5)), Pool("avg", (2, 5), stride=1):
        assert_same(apply(image, step, dtype=np.uint8), expected)


def test_a_float_past_its_planned_range_does_not_wrap():
    planned = Values.of(np.dtype("u2"), 1, alpha=False, opaque=65535).as_real(0, 65535)
    out = np.empty((1, 1, 1), np.uint16)
    Rounding(out.dtype).store(np.float32([[[65535.6]]]), planned, out)
    assert out.item() == 65535


def test_a_result_never_shares_memory_with_its_input():
    image = noise((4, 5))
    for steps in [], [Flip("vertical")], [Pool(size=1)], [Conv("1")]:
        assert not np.shares_memory(apply(image, steps), image)


@pytest.mark.parametrize("special", [np.nan, np.inf])
@pytest.mark.parametrize("kernel", [np.eye(3), np.ones((9, 9)), noise((9, 7), "f4"), np.eye(1, 11)])
def test_nan_touches_exactly_the_windows_that_hold_it(kernel, special):
    image = noise((31, 37), "f4")
    image[15, 17] = special
    with np.errstate(invalid="ignore"):
        expected = (sliding_window_view(image, kernel.shape) * kernel).sum(axis=(2, 3))
    np.testing.assert_allclose(apply(image, Conv(kernel)), expected, atol=0.05)


@pytest.mark.parametrize("method", ["max", "min", "avg", "sum", "median"])
@pytest.mark.parametrize("size", [2, 9])
def test_nan_rules_match_numpy(method, size):
    image = noise((19, 23, 2), "f4")
    image[(noise(image.shape) < 3) | (np.arange(19) < 9)[:, None, None]] = np.nan
    windows = sliding_window_view(image, (size, size), axis=(0, 1))
    name = {"avg": "mean"}.get(method, method)
    with warnings.catch_warnings(action="ignore"):
        omitted = getattr(np, f"nan{name}")(windows, axis=(3, 4))
    omitted[np.isnan(windows).all(axis=(3, 4))] = np.nan
    for nan, expected in ("omit", omitted), ("propagate", getattr(np, name)(windows, axis=(3, 4))):
        actual = apply(image, Pool(method, size, stride=1, nan=nan))
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_mode_and_nan():
    image = grid("nan nan 7 1 2 2 nan nan nan")
    assert_same(apply(image, Pool("mode", (1, 3), nan="omit")), grid("7 2 nan"))
    assert_same(apply(image, Pool("mode", (1, 3))), grid("nan 2 nan"))


@pytest.mark.parametrize("method", ["median"])
def test_both_ways_of_sorting_agree(method, monkeypatch):
    image, step = noise((23, 29)) // 60, Pool(method, (5, 7), stride=1, padding=2)
    by_sort = apply(image, step)
    monkeypatch.setattr(sorting, "_NETWORK_CELLS", 1)
    assert_same(apply(image, step), by_sort)


def test_the_sorting_network_sorts_every_pattern():
    for count in range(1, 13):
        columns = list(np.array(list(itertools.product((0, 1), repeat=count))).T)
        assert np.array_equal(sorting.sort(columns), np.sort(columns, axis=0))
        if count % 2:
            assert np.array_equal(sorting.sort(columns, others=0), [np.median(columns, axis=0)])


@pytest.mark.parametrize("step", ALPHA_STEPS, ids=str)
def test_an_opaque_picture_stays_opaque_with_the_same_colours(step):
    colours = noise((11, 13, 3))
    result = apply(np.dstack([colours, np.full((11, 13), 255, np.uint8)]), step, alpha=True)
    assert (result[:, :, 3] == 255).all()
    np.testing.assert_array_equal(result[:, :, :3], apply(colours, step))


@pytest.mark.parametrize("step", [*ALPHA_STEPS, Conv(np.ones((2, 3, 3, 3)))], ids=str)
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_hidden_colours_change_nothing(step, dtype, tiny_tiles):
    image = noise((11, 13, 4), dtype)
    image[(noise((11, 13)) < 100) | (np.arange(13) < 4), 3] = 0
    image[7:, 5:, 3] = np.iinfo(dtype).max
    other = image.copy()
    other[image[:, :, 3] == 0, :3] = 77
    expected = apply(image, step, alpha=True)
    assert_same(apply(other, step, alpha=True), expected)
    tiny_tiles(100)
    np.testing.assert_allclose(apply(other, step, alpha=True), expected, rtol=1e-6)


@pytest.mark.parametrize(("name", "colour"), [("sharpen", 90), ("gaussian", 90), ("sobel-x", 0)])
def test_a_flat_shape_gains_no_false_edge(name, colour):
    image = np.zeros((9, 9, 2), np.uint8)
    image[3:6, 3:6] = 90, 255
    result = apply(image, Conv(name), alpha=True)
    assert set(result[result[:, :, 1] > 0, 0]) == {colour}


def test_frames_and_layouts():
    stack = noise((5, 3, 7, 11))
    expected = stack[:, :, :6, :10].reshape(5, 3, 3, 2, 5, 2).max(axis=(3, 5))
    assert_same(apply(stack, Pool(), layout="chw"), expected)
    for doubtful in stack[0], noise((1, 64, 4, 4)), noise((64, 4, 4)), noise((2, 3, 4, 4)):
        with pytest.raises(PoolconvError, match="ambiguous: set `layout`"):
            apply(doubtful, Pool())


def test_the_callers_blas_threads_are_restored():
    with threadpool_limits(3):
        before = threadpool_info()
        list(ordered_map(lambda _: apply(noise((99, 99)), Conv(noise((9, 9)))), range(12), 4))
        assert threadpool_info() == before


def test_16_bits_are_not_first_rounded_to_float32():
    assert apply(np.uint16([40001, 40002]), Conv("0.501,0.499"), dtype="u2").tolist() == [40001]
    image = noise((90, 120), "u2")
    for step in Conv("gaussian", size=7), Conv("gaussian", sigma=2), Pool("avg", 17, stride=1):
        expected = np.rint(apply(image.astype(float), step)).astype("u2")
        assert_same(apply(image, step, dtype="u2"), expected)
        opaque = np.dstack([image, np.full_like(image, 65535)])
        assert_same(apply(opaque, step, dtype="u2", alpha=True)[:, :, 0], expected)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_large_weights_that_cancel(dtype):
    assert apply(np.ones(2, dtype), Conv("10000000001,-10000000000")).tolist() == [1]


@pytest.mark.parametrize("size", [2, 64])
def test_a_mean_of_64_bit_integers_cancels_exactly(size):
    image = np.tile(np.int64([2**60 + 1, -(2**60) + 1]), size // 2)
    for step in Pool("avg", (1, size)), Conv("box", size=(1, size)), Pool("median", (1, size)):
        assert apply(image, step).tolist() == [1]
    with pytest.raises(PoolconvError, match="too many digits"):
        apply(abs(image), Pool("avg", (1, size)), dtype="i8")


@pytest.mark.parametrize("value", [np.float32(1e33), np.float32(3e38), np.float64(1e308)])
def test_a_mean_of_large_floats_does_not_overflow(value):
    for step in Conv("gaussian", size=11), Conv("box"), Pool("avg"):
        np.testing.assert_allclose(apply(np.full((12, 12), value), step), value, rtol=1e-6)


def test_mode_gives_a_tie_to_the_first_in_row_order():
    assert apply([[9, 1, 0, 7], [1, 9, 5, 3]], Pool("mode")).tolist() == [[9, 0]]


def test_pillow_images_are_read_as_their_files_are():
    bilevel = Image.new("1", (2, 2), 1)
    assert apply(np.asarray(bilevel), Pool("sum")).tolist() == [[4]]
    picture = Image.fromarray(np.uint8([[0, 2]]))
    picture.putpalette([200, 0, 0, 0, 0, 9, 0, 100, 0])
    assert apply(picture, Pool("avg", (1, 2))).tolist() == [[[100, 50, 0]]]
    picture.info["transparency"] = 2
    assert apply(picture, Pool("avg", (1, 2))).tolist() == [[[200, 0, 0, 127.5]]]


class TensorWithGradient:
    detach = None

    def __array__(self, *arguments, **keywords):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad.")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: apply([[1, 2]], "max"), "no step"),
        (lambda: apply([[1, 2]], [Pool]), "no step"),
        (lambda: apply("duck.png", Pool()), "process"),
        (lambda: apply([[1, 2], [3]], Pool()), "same length"),
        (lambda: apply([[1, 2]], Flip(), dtype="unit8"), "uint8"),
        (lambda: apply(TensorWithGradient(), Flip()), "detach"),
        (lambda: plan(224, Pool()), "a size is"),
    ],
)
def test_the_api_names_a_wrong_argument(call, message):
    with pytest.raises(PoolconvError, match=message):
        call()


def test_plan_takes_a_single_step():
    assert plan((4, 4), Pool()).output == (2, 2, 1)


def test_halves_are_exact_under_many_different_counts():
    """The windows hold 16 to 49 pixels, whose common multiple is 176400."""
    images, common = noise((3000, 8, 8)) % 8 * 35, 176400
    padded = np.pad([images, np.ones_like(images)], [(0, 0), (0, 0), (3, 3), (3, 3)])
    sums, counts = sliding_window_view(padded, (7, 7), (2, 3)).sum(axis=(4, 5), dtype=int)
    means = sliding_window_view(sums * (common // counts), (3, 3), (1, 2))
    numerators = (means * [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]).sum(axis=(3, 4))
    assert np.count_nonzero(2 * numerators % (2 * common) == common) > 100
    steps = [Pool("avg", 7, stride=1, padding=3), Conv("sharpen")]
    result = apply(images[..., None], steps, dtype="i4", layout="hwc")
    np.testing.assert_array_equal(result[..., 0], np.rint(numerators / common))


@pytest.mark.parametrize("first", [[Conv("0")], [Conv("-1"), Activation("relu")]])
@pytest.mark.parametrize(
    "step", [Conv("300"), Conv("70000,1"), Scale(300), Activation("leaky-relu", slope=0.001)]
)
def test_large_weights_on_values_that_can_only_be_zero(first, step):
    assert not apply(noise((4, 4)), [*first, step]).any()
