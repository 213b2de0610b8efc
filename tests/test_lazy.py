"""`apply` on Dask arrays."""

import os
import random

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from generators import DTYPES, noise, random_specs, steps_of

from poolconv import Norm, Pool, PoolconvError, Quantize, apply

SEEDS = range(int(os.environ.get("POOLCONV_SEEDS", 150)))
OTHERS = [Pool("avg", "global"), Pool("median", "global"), Quantize("int8"), Norm(mean=3, std=2.5)]


def never(*_, **__):
    raise AssertionError("something was computed")


@pytest.mark.parametrize("seed", SEEDS)
def test_any_chunks_give_the_values_of_the_array_in_memory(seed, tiny_tiles):
    rng = random.Random(seed)
    tiny_tiles(rng.choice([1 << 20, 3000]))
    axes = rng.choice(["yx", "yxc", "cyx", "zyx", "zyx", "tzcyx", "xzy"])
    lengths = {"t": 2, "z": 5, "c": rng.choice([1, 2, 3, 9]), "y": 19, "x": 23}
    array = noise([lengths[axis] for axis in axes], rng.choice(DTYPES), seed)
    steps = steps_of(random_specs(rng, lengths["c"] if "c" in axes else 1))
    others = [rng.choice(OTHERS)] * (rng.random() < 0.3)
    others += [Pool(rng.choice(["avg", "mode"]), (2, 1, 2), ceil=rng.random() < 0.5)] * (
        "z" in axes
    )
    for other in others:
        steps.insert(rng.randint(0, len(steps)), other)
    settings = {"layout": axes, "dtype": rng.choice([None, None, "int32", "float64"])}
    if rng.random() < 0.2:
        array = np.ma.MaskedArray(array, noise(array.shape, seed=1) < 30)
    elif rng.random() < 0.2:
        array, settings["nodata"] = array % 9, 1
    lazy = da.from_array(array, [rng.randint(1 + n // 4, n) for n in array.shape], asarray=False)
    try:
        expected = apply(array, steps, **settings)
    except PoolconvError:
        with pytest.raises(PoolconvError):
            apply(lazy, steps, **settings).compute()
        return
    with dask.config.set(scheduler=never):
        result = apply(lazy, steps, **settings)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    actual = result.compute(scheduler="sync")
    assert np.ma.isMaskedArray(actual) == np.ma.isMaskedArray(expected)
    assert (np.ma.getmaskarray(actual) == np.ma.getmaskarray(expected)).all()
    assert np.ma.filled(actual, 0).tobytes() == np.ma.filled(expected, 0).tobytes()


def test_a_data_array_stays_lazy_with_its_coordinates_and_fill_value():
    values = noise((3, 8, 10)) % 5
    coords = {"y": np.arange(8), "height": (("y", "x"), noise((8, 10), "f4"))}
    array = xr.DataArray(values, coords, ("time", "y", "x"), attrs={"_FillValue": 1})
    for step in Pool("avg"), Pool("max", (3, 2, 2)):
        with dask.config.set(scheduler=never):
            result = apply(array.chunk(3), step)
        assert result.chunks
        xr.testing.assert_identical(result.compute(), apply(array, step))


def test_an_array_beyond_memory_is_planned_and_a_corner_computed():
    huge = da.ones((100, 20_000, 20_000), dtype="u2", chunks=(50, 1000, 1000))
    result = apply(huge, Pool("sum", (2, 2, 2)), layout="zyx")
    assert result.chunksize == (25, 500, 500)
    assert result[0, 0, :2].compute().tolist() == [8, 8]


def test_chunks_that_dask_does_not_know_to_be_masked():
    lazy = da.from_array(np.array([[1, 9], [9, 3]], "u1")).map_blocks(
        np.ma.masked_equal, 9, meta=np.empty((0, 0), "u1")
    )
    assert apply(lazy, Pool("avg")).compute().tolist() == [[2]]
