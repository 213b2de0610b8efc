"""Random pipelines against the plain-loop reference."""

import os
import pickle
import random
from contextlib import suppress

import numpy as np
import pytest
import reference
from generators import noise, random_case, random_specs, steps_of

from poolconv import Conv, Flip, Pool, PoolconvError, apply, plan
from poolconv.engine.pool import mode

SEEDS = range(int(os.environ.get("POOLCONV_SEEDS", 300)))


def assert_matches(actual, expected, scale):
    assert actual.shape == expected.shape
    if actual.dtype.kind == "f":
        tolerance = 50 * np.finfo(actual.dtype).eps * scale
        np.testing.assert_allclose(actual, expected.astype(float), rtol=0, atol=tolerance)
    else:
        assert actual.tolist() == expected.tolist()


def largest_partial_sum(image, specs):
    scale = float(np.abs(image.astype(float)).max())
    for kind, arguments in specs:
        if kind == "conv":
            scale = scale * np.abs(arguments["kernel"]).sum() + abs(arguments["bias"])
        elif kind == "pool" and arguments["method"] == "sum":
            scale *= np.prod(arguments["size"])
    return scale


def votes_on_rounded_values(specs):
    """Rounding can part two equal values, which changes a vote by more than rounding."""
    rounded = False
    for _, arguments in specs:
        if arguments.get("method") == "mode" and rounded:
            return True
        rounded |= "kernel" in arguments or arguments.get("method") in ("avg", "sum", "median")
    return False


@pytest.mark.parametrize("seed", SEEDS)
def test_pipeline_matches_reference_at_any_tile_size(seed, tiny_tiles):
    image, specs = random_case(seed)
    steps, expected = steps_of(specs), reference.run(image, specs)
    if expected is None:
        with pytest.raises(PoolconvError, match=r"larger than|only padding"):
            apply(image, steps, layout="hwc")
        return
    untouched = image.copy()
    for tile_bytes in 1 << 20, 600, 40:
        tiny_tiles(tile_bytes)
        actual = apply(image, steps, layout="hwc", jobs=1)
        assert apply(image, steps, layout="hwc", jobs=3).tobytes() == actual.tobytes()
        if actual.dtype.kind != "f" or not votes_on_rounded_values(specs):
            assert_matches(actual, expected, largest_partial_sum(image, specs))
    np.testing.assert_array_equal(image, untouched)


def runnable_case(seed, image, colours):
    """Random steps that fit the image, and are cheap enough for the reference."""
    rng = random.Random(seed)
    while True:
        specs = random_specs(rng, colours)
        with suppress(PoolconvError):
            if plan((*image.shape[:2], colours), steps_of(specs)).output.pixels < 600:
                return specs


def is_exact(specs):
    """Whether every weight is a short decimal."""
    kernels = (np.asarray(arguments.get("kernel", 0)) for _, arguments in specs)
    return all(len(repr(weight)) < 8 for kernel in kernels for weight in kernel.ravel().tolist())


@pytest.mark.parametrize("seed", SEEDS)
def test_integers_are_rounded_once_from_the_exact_value(seed, tiny_tiles):
    rng = random.Random(seed)
    dtype = rng.choice(["uint8", "uint16", "uint16", "int16", "int32", "int64"])
    image = noise((11, 13, rng.choice((1, 3))), dtype, seed)
    image = image >> 20 if dtype == "int64" else image
    specs = runnable_case(seed, image, image.shape[2])
    if votes_on_rounded_values(specs) and not is_exact(specs):
        return
    expected = reference.run(image, specs)
    tiny_tiles(rng.choice((1 << 20, 300)))
    actual = apply(image, steps_of(specs), dtype="int64", layout="hwc")
    wrong = actual != np.frompyfunc(round, 1, 1)(expected)
    if not is_exact(specs):  # Only then can float64 put a value on the wrong side of a half.
        wrong &= abs(expected % 1 - 0.5) > 1e-14 * largest_partial_sum(image, specs)
    assert not wrong.any()


@pytest.mark.parametrize("seed", SEEDS)
def test_missing_values_match_reference(seed, tiny_tiles):
    rng, (image, _) = random.Random(seed), random_case(seed)
    hidden = noise(image.shape if seed % 2 else (*image.shape[:2], 1), seed=seed) < rng.choice(
        (4, 150)
    )
    image = np.ma.MaskedArray(image, np.broadcast_to(hidden, image.shape))
    specs = runnable_case(seed, image, image.shape[2])
    expected, scale = reference.run(image, specs), largest_partial_sum(image.data, specs)
    missing = np.equal(expected, None)
    if image.dtype.kind == "f":
        image.data[image.mask] = np.nan
    for tile_bytes in 1 << 20, 200:
        tiny_tiles(tile_bytes)
        actual = apply(image, steps_of(specs), layout="hwc")
        if actual.dtype.kind != "f" or not votes_on_rounded_values(specs):
            assert actual.mask.tolist() == missing.tolist()
            assert_matches(actual.filled(0), np.where(missing, 0, expected), scale)


@pytest.mark.parametrize("seed", sorted({*SEEDS, 2150}))  # That one has a half after uneven counts.
def test_alpha_matches_reference(seed, tiny_tiles):
    rng = random.Random(seed)
    image = noise((11, 9, rng.choice((2, 4))), rng.choice(("uint8", "uint16")), seed)
    opaque, kinds = np.iinfo(image.dtype).max, noise((11, 9), seed=seed + 1)
    image[kinds < 90, -1], image[kinds > 150, -1] = 0, opaque
    specs = runnable_case(seed, image, image.shape[2] - 1)
    if not votes_on_rounded_values(specs):
        tiny_tiles(rng.choice((1 << 20, 300)))
        actual, scale = apply(image, steps_of(specs), alpha=True), largest_partial_sum(image, specs)
        assert_matches(actual, reference.run(image, specs, opaque), max(scale, opaque))
    image[:, :, -1] = opaque
    if is_exact(specs):
        plain = apply(image[:, :, :-1], steps_of(specs), dtype="int64", layout="hwc")
        covered = apply(image, steps_of(specs), dtype="int64", alpha=True)
        assert covered[:, :, : plain.shape[2]].tolist() == plain.tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_uses_and_unread_pixels_match_reference(seed):
    image, specs = random_case(seed)
    try:
        planned = plan(image.shape, steps_of(specs))
    except PoolconvError:
        assert reference.run(image, specs) is None
        return
    paths = reference.paths_to_output(image.shape, specs)
    read, unread, uses, (height, width) = set(paths), planned.unread, planned.uses, image.shape[:2]
    counts = [paths[place] for place in np.ndindex(height, width)]
    assert counts == [down * across for down in uses.rows for across in uses.columns]
    assert uses[:2] == (min(counts), max(counts))
    assert unread.pixels == height * width - len(read)
    if read:
        rows, columns = zip(*read, strict=True)
        sides = min(rows), min(columns), height - 1 - max(rows), width - 1 - max(columns)
        assert unread[:4] == sides


@pytest.mark.parametrize("method", ["max", "min", "avg", "sum", "median", "mode"])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize("size", [(17, 19), "global"])
@pytest.mark.parametrize("gaps", [False, True])
def test_large_and_global_windows(method, dtype, size, gaps, tiny_tiles, monkeypatch):
    monkeypatch.setattr(mode, "_ENORMOUS_AREA", 500)
    image = noise((24, 29, 2), dtype) // 40
    image = np.ma.MaskedArray(image, noise(image.shape, seed=1) < 60) if gaps else image
    window = image.shape[:2] if size == "global" else size
    padding = (0, 0, 0, 0) if size == "global" else (3, 0, 1, 2)
    arguments = {"stride": (5, 3), "dilation": (1, 1), "padding": padding, "ceil": False}
    specs = [("pool", arguments | {"method": method, "size": window, "count_padding": False})]
    expected = reference.run(image, [("flip", {"axis": "vertical"}), *specs])
    for tile_bytes in 1 << 20, 100:
        tiny_tiles(tile_bytes)
        actual = apply(image, [Flip("vertical"), Pool(method, size, **arguments)])
        assert np.ma.getmaskarray(actual).tolist() == np.equal(expected, None).tolist()
        known = np.where(np.equal(expected, None), 0, expected)
        assert_matches(np.ma.filled(actual, 0), known, largest_partial_sum(image, specs))


@pytest.mark.parametrize("layout", ["strided", "fortran", "big-endian"])
@pytest.mark.parametrize("seed", range(20))
def test_memory_layout_changes_nothing(seed, layout):
    image, specs = random_case(seed)
    image = np.tile(image, (9, 9, 1))
    other = {
        "strided": np.repeat(image, 2, axis=1)[:, ::2],
        "fortran": np.asfortranarray(image),
        "big-endian": image.astype(image.dtype.newbyteorder(">")),
    }[layout]
    steps = [step for step in steps_of(specs) if not isinstance(step, Pool)] + [Pool("avg", 1)]
    expected = apply(image, steps, layout="hwc")
    np.testing.assert_allclose(
        apply(other, steps, layout="hwc"), expected, atol=1e-6 * abs(expected).max()
    )


def test_threads_do_not_change_a_large_float_result():
    image = noise((701, 1103, 3), "float32")
    steps = [Conv(noise((7, 7), "float32"), stride=2), Conv("gaussian", sigma=2), Pool("avg", 3)]
    assert len({apply(image, steps, jobs=jobs).tobytes() for jobs in (1, 2, 5)}) == 1


def test_steps_pickle_and_compare():
    for seed in range(30):
        steps = steps_of(random_case(seed)[1])
        copies = pickle.loads(pickle.dumps(steps))
        assert copies == steps
        assert list(map(hash, copies)) == list(map(hash, steps))
