"""Which type is written, and how values map into it."""

import numpy as np
import pytest
from generators import noise
from PIL import Image
from support import grid, read_png, samples_of, write_png

from poolconv.formats import registry
from poolconv.formats.registry import FORMATS


def test_rounding_is_half_to_even_and_happens_once(cli):
    write_png("in.png", grid("0 1 1 2 2 3 254 255", np.uint8))
    cli("pool in.png --method avg --size 2x1 -o out.png")
    assert read_png("out.png").tolist() == [[0, 2, 2, 254]]
    cli("run in.png --conv 0.25 --conv -4 --activation abs -o out.png")
    assert read_png("out.png").tolist() == read_png("in.png").tolist()


def test_16_bits_are_scaled_into_an_8_bit_format(cli):
    write_png("in.png", grid("0 257 32896 65535", np.uint16))
    assert "0..65535 scaled to 0..255" in cli("flip in.png -o out.bmp").out
    assert np.asarray(Image.open("out.bmp")).tolist() == [[255, 128, 1, 0]]


def test_sums_widen_or_are_refused(cli):
    write_png("in.png", np.full((18, 18, 2), 255, np.uint8))
    cli("pool in.png --method sum --size 16 -o out.png")
    assert read_png("out.png").tolist() == [[[65280, 65535]]]
    assert "TIFF or NPY" in cli.refuses("pool in.png --method sum --size 17 -o more.png")
    assert "TIFF or NPY" in cli.refuses("pool in.png --method sum -o out.jpg")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--range clip", [0, 0, 1, 3]),
        ("--range signed", [85, 128, 170, 255]),
        ("--range normalize", [0, 64, 128, 255]),
        ("--range normalize --dtype uint16", [0, 16384, 32768, 65535]),
    ],
)
def test_floats_need_a_range(cli, options, expected):
    np.save("in.npy", grid("3 1 0 -1"))
    assert "--range" in cli.refuses("flip in.npy -o out.png")
    cli(f"flip in.npy -o out.png {options}")
    assert read_png("out.png").tolist() == [expected]


def test_nan_has_no_integer(cli):
    np.save("in.npy", grid("1 nan"))
    assert "NaN" in cli.refuses("flip in.npy --range normalize -o out.png")


def test_dtype_clips_and_counts(cli):
    np.save("in.npy", np.int32([[-200, 5, 200, 300]]))
    assert cli("flip in.npy --dtype int8 -o out.npy --json").json["clipped"] == {
        "low": 1,
        "high": 2,
    }
    assert np.load("out.npy").tolist() == [[127, 127, 5, -128]]
    assert "uint8 or uint16" in cli.refuses("flip duck.png --dtype float32")


def test_alpha_is_flattened_for_a_format_without_it(cli):
    write_png("in.png", np.uint8([[[0, 255, 0, 0], [255, 0, 0, 51], [1, 2, 3, 255]]]))
    assert "laid over white" in cli("flip in.png -o out.ppm").out
    assert np.asarray(Image.open("out.ppm")).tolist() == [[[1, 2, 3], [255, 204, 204], [255] * 3]]


def test_alpha_as_a_plain_channel(cli):
    write_png("in.png", np.uint8([[[255, 0, 0, 255], [0, 255, 0, 0]]]))
    cli("pool in.png --method avg --size 2x1 --alpha channel -o out.png")
    assert read_png("out.png").tolist() == [[[128, 128, 0, 128]]]


def test_a_range_leaves_alpha_alone(cli):
    samples = noise((6, 6, 4))
    samples[:, :, 3] = 255
    write_png("in.png", samples)
    cli("conv in.png --kernel sobel-x --padding 1 --range signed -o out.png")
    assert (read_png("out.png")[:, :, 3] == 255).all()


def test_gray(cli):
    write_png(
        "in.png", np.uint8([[[255, 0, 0, 9], [0, 255, 0, 8], [0, 0, 255, 7], [99, 99, 99, 6]]])
    )
    assert "converted to grey" in cli("flip in.png --axis vertical --gray -o out.png").out
    assert read_png("out.png").tolist() == [[[76, 9], [150, 8], [29, 7], [99, 6]]]


@pytest.mark.parametrize("channels", [2, 4, 64])
def test_feature_maps_are_no_picture(cli, channels):
    np.save("w.npy", np.ones((channels, 3, 3, 3)) / 7)
    message = cli.refuses("conv duck.png --kernel w.npy")
    assert all(way in message for way in ("NPY", "TIFF", "--figure"))
    cli("conv duck.png --kernel w.npy -o out.tif")


def test_bytes_keep_their_brightness_in_a_format_of_16_bits_only(cli, monkeypatch):
    monkeypatch.setitem(registry._BY_NAME, "pgm", FORMATS["pgm"]._replace(dtypes=("uint16",)))
    np.save("in.npy", np.array([[0, 1, 255]], "u1"))
    cli("flip in.npy -o out.pgm")
    assert samples_of("out.pgm").tolist() == [[65535, 257, 0]]
