"""Weights by name, and large weights."""

import io
import os
import random
import tracemalloc
import zipfile
from contextlib import suppress
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from generators import noise
from safetensors.numpy import save_file
from support import posix_only, spawn

from poolconv import Conv, PoolconvError, Scale, apply
from poolconv.steps.tensors import Address, list_tensors

WEIGHTS, BIAS = noise((4, 3, 3, 3), "float32"), np.float32([1, 2, 3, 4])
TENSORS = {"conv1.weight": WEIGHTS, "conv1.bias": BIAS, "conv2.weight": WEIGHTS, "bn1.weight": BIAS}


def save(path, tensors):
    if path.endswith(".npz"):
        np.savez_compressed(path, **tensors)
    else:
        save_file(tensors, path)
    return path


@pytest.fixture(params=["model.safetensors", "model.npz"])
def model(request):
    return save(request.param, TENSORS)


def test_a_layer_brings_its_bias_unless_one_is_given(model):
    step = Conv(f"{model}:conv1")
    assert (step.kernel, step.bias) == (Conv(WEIGHTS).kernel, (1, 2, 3, 4))
    assert str(step) == f"conv {model}:conv1"
    assert str(step.replace(bias=0)) == f"conv {model}:conv1,bias=0"
    for plain in step.replace(bias=0), Conv(f"{model}:conv1.weight"), Conv(Path(f"{model}:conv2")):
        assert plain.bias == (0,)
    assert Conv(f"{model}:conv2", bias=f"{model}:conv1.bias").bias == step.bias
    assert Scale(f"{model}:conv1.bias").factor == step.bias


def test_the_model_is_never_overwritten(cli, model):
    before = Path(model).read_bytes()
    cli.refuses(f"run duck.png --conv {model}:conv1 --format npy -o {model}", status=2)
    assert Path(model).read_bytes() == before


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8, np.bool_])
def test_narrow_types_in_a_fresh_process(dtype):
    weights, image = WEIGHTS.clip(-99, 99).astype(dtype), noise((5, 5, 3))
    save("model.safetensors", {"w": weights})
    np.save("x.npy", image)
    assert spawn("run x.npy --conv model.safetensors:w --dtype float64 -o y.npy").returncode == 0
    expected = apply(image, Conv(weights.astype(float)), dtype="float64")
    np.testing.assert_array_equal(np.load("y.npy"), expected)


def test_colons_that_part_nothing():
    assert Address.of(r"C:\nets\w.npy") == (r"C:\nets\w.npy", None)
    assert Address.of(r"C:\nets\m.npz:conv/kernel:0") == (r"C:\nets\m.npz", "conv/kernel:0")


@posix_only
def test_a_file_whose_name_holds_a_colon(model):
    Path(f"{model}:conv1").write_text("1 2\n3 4\n")
    assert Conv(f"{model}:conv1").kernel == Conv("1,2;3,4").kernel


def test_the_listing_keeps_names_as_text(cli, model):
    save(model, {"[bold]a\x1b[2J": BIAS, "conv1.weight": WEIGHTS.astype("f2")})
    out = cli(f"kernels {model}").out
    assert "[bold]a" in out
    assert "\x1b" not in out
    assert "conv1.weight (4, 3, 3, 3) float16" in " ".join(out.split())


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("--conv {}:conv3", "the nearest are 'conv1', 'conv2'"),
        ("--conv {}", "name a tensor"),
        ("--conv {}:", "name a tensor"),
        ("--conv {}:bn1", "a batch norm goes in --norm"),
        ("--scale {}:conv1.weight", "one row or column of numbers, but has shape (4, 3, 3, 3)"),
        ("--norm {}:bn1", "no tensor 'bn1.running_mean'"),
        ("--conv no-{}:conv1", "No such file"),
        ("--conv grid4.txt:conv1", "only in .safetensors and .npz"),
        ("--conv model.pth:conv1", "safetensors.torch.save_file"),
        ("--conv model.bin", "never opened"),
        ("--norm model.ckpt:bn1", "never opened"),
    ],
)
def test_wrong_requests(cli, model, step, message):
    for suffix in "pth", "bin", "ckpt":
        Path(f"model.{suffix}").write_text("1 2 3")
    assert message in cli.refuses(f"run duck.png {step.format(model)} -o out.npy", status=2)


def test_a_pickle_inside_an_npz_is_not_opened():
    np.savez("model.npz", config=np.array([{}]), w=WEIGHTS)
    assert list_tensors("model.npz")["config"].shape is None
    assert Conv("model.npz:w").kernel == Conv(WEIGHTS).kernel
    with pytest.raises(PoolconvError, match="unsupported NPY of object"):
        Conv("model.npz:config")


def npy_header(shape):
    stream = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("start", "method", "message"),
    [
        (npy_header((1 << 20, 1 << 20)), zipfile.ZIP_DEFLATED, "over the limit"),
        (npy_header((3, 3)), zipfile.ZIP_DEFLATED, "needs 36 bytes"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\x7f", zipfile.ZIP_DEFLATED, "header cannot be read"),
        (npy_header((3, 3)), zipfile.ZIP_BZIP2, "unsupported NPZ compression"),
    ],
    ids=["shape", "tail", "header", "bzip2"],
)
def test_a_zip_bomb_is_not_inflated(start, method, message):
    with zipfile.ZipFile("bomb.npz", "w", method) as archive:
        archive.writestr("w.npy", start + bytes(16 << 20))
    tracemalloc.start()
    try:
        with pytest.raises(PoolconvError, match=message):
            Conv("bomb.npz:w")
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_damage_gives_only_our_errors(model):
    whole, rng = Path(model).read_bytes(), random.Random(0)
    for length in range(0, len(whole), 97):
        Path(model).write_bytes(whole[:length])
        with pytest.raises(PoolconvError, match="corrupt"):
            Conv(f"{model}:conv1")
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[rng.randrange(-300, 300)] = rng.getrandbits(8)
        Path(model).write_bytes(damaged)
        with suppress(PoolconvError):
            Conv(f"{model}:conv1")
            list_tensors(model)


def test_a_file_is_read_again_only_if_it_changed(model):
    os.utime(model, (1, 1))
    step = Conv(f"{model}:conv1")
    assert step.replace(stride=2).kernel is step.kernel
    for factor in 2, 3:
        save(model, TENSORS | {"conv1.weight": WEIGHTS * factor})
        assert step.replace(stride=2).kernel == Conv(WEIGHTS * factor).kernel


def test_a_large_layer_takes_little_more_than_its_array():
    weights = noise((256, 256, 3, 3), "float32")
    tracemalloc.start()
    Conv(weights)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * weights.nbytes


def test_int64_weights_stay_exact():
    weight = 2**53 + 1
    for shape in (1, 1), (1, 1, 1, 1):
        assert apply([[1]], Conv(np.full(shape, weight))).item() == weight


def test_short_decimals_in_a_layer_are_exact():
    weights = np.tile([0.1, -0.4], 3000).reshape(100, 20, 3, 1)
    assert Conv(weights).kernel.divisor == 10
    weights[0, 0, 1, 0] = np.pi
    np.testing.assert_array_equal(Conv(weights).kernel.array(), weights)
