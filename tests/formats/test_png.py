import io
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import png
import pytest
from generators import noise
from PIL import Image
from support import SAMPLES, assert_same, read_png, samples_of, write_png

from poolconv.formats.png import chunks, scanlines
from poolconv.formats.png import filters as png_filters
from poolconv.formats.png import writer as png_writer
from poolconv.image import image as images


def squeezed(samples):
    return samples[:, :, 0] if samples.shape[2] == 1 else samples


@pytest.mark.parametrize("compression", ["fast", "small"])
@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_flip_keeps_every_sample(
    cli, tiny_tiles, monkeypatch, channels, dtype, interlace, compression
):
    samples = squeezed(noise((37, 29, channels), dtype))
    samples[20:] = samples[20]  # Smooth rows take other filters than noisy ones.
    write_png("in.png", samples, interlace=interlace)
    tiny_tiles(1500)
    monkeypatch.setattr(png_writer, "_PIECE_BYTES", 200)
    cli(f"flip in.png -o out.png --compression {compression}")
    assert_same(read_png("out.png"), samples[:, ::-1])


@pytest.mark.parametrize("kinds", [(0,), (1,), (2,), (3,), (4,), (1, 2, 3, 4)])
@pytest.mark.parametrize("dtype", ["u1", ">u2"])
@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize(("channels", "widest"), [(3, 23), (1, 11), (2, 1), (4, 5)])
def test_bands_are_read_whatever_their_filters(monkeypatch, kinds, dtype, jobs, channels, widest):
    samples = squeezed(noise((61, 23, channels), dtype[-2:]))
    rows = samples.astype(dtype).reshape(61, -1).view(np.uint8)
    lines = png_filters.filtered(rows, channels * samples.itemsize, kinds)
    header, data = (
        struct.pack(
            ">IIBBBBB", 23, 61, 8 * samples.itemsize, chunks.COLOUR_TYPES[channels], 0, 0, 0
        ),
        zlib.compress(lines),
    )
    pieces = [(b"IDAT", data[at : at + 97]) for at in range(0, len(data), 97)]
    with open("in.png", "wb") as file:
        png.write_chunks(file, [(b"IHDR", header), *pieces, (b"IEND", b"")])
    monkeypatch.setattr(images, "BAND_BYTES", 300)
    monkeypatch.setattr(chunks, "_PIECE_BYTES", 50)
    monkeypatch.setattr(scanlines, "_NARROWEST_PART", 1)
    monkeypatch.setattr(scanlines, "_WIDEST_PART", widest)
    assert_same(read_png("in.png"), samples)
    assert_same(samples_of("in.png", jobs=jobs), samples)


def test_paeth_for_every_three_bytes():
    left, up, corner = np.indices((256, 256, 256), np.int16).reshape(3, -1)
    guess = left + up - corner
    to_left, to_up, to_corner = abs(guess - left), abs(guess - up), abs(guess - corner)
    otherwise = np.where(to_up <= to_corner, up, corner)
    expected = np.where((to_left <= to_up) & (to_left <= to_corner), left, otherwise)
    assert np.array_equal(
        png_filters._paeth(*(a.astype(np.uint8) for a in (left, up, corner))), expected
    )


@pytest.mark.parametrize("depth", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("key", [None, 1])
def test_few_bits_and_colour_keys(depth, key):
    write_png(
        "in.png", noise((5, 11), "uint16") % min(2**depth, 5), bitdepth=depth, transparent=key
    )
    assert_same(samples_of("in.png"), read_png("in.png"))


def test_sizes_beside_pillow(cli):
    Image.open(SAMPLES / "harbour.png").save("pillow.png")
    cli("run pillow.png --flip both --flip both --compression small -o small.png")
    assert Path("small.png").stat().st_size <= Path("pillow.png").stat().st_size


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_over_a_million_pixels_wide(cli, dtype):
    samples = noise((2, 1_000_003), dtype)
    Image.fromarray(samples).save("in.png", compress_level=0)
    cli("flip in.png -o out.png")
    assert_same(np.asarray(Image.open("out.png")), samples[:, ::-1])


def test_damage_is_not_taken_for_a_cut(cli):
    Image.fromarray(noise((400, 400))).save("in.png")
    data = bytearray(Path("in.png").read_bytes())
    data[60_000:70_000] = bytes(10_000)
    Path("in.png").write_bytes(data)
    assert "damaged" in cli.refuses("flip in.png")


def test_damaged_pixel_data_under_good_checksums(cli):
    header, data = struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0), zlib.compress(b"\0\7")
    with open("in.png", "wb") as file:
        png.write_chunks(file, [(b"IHDR", header), (b"IDAT", data[:-1] + b"?"), (b"IEND", b"")])
    assert "its pixel data is damaged" in cli.refuses("flip in.png")


def test_a_bad_checksum_is_refused(cli):
    data = bytearray(Path("duck.png").read_bytes())
    data[-13] ^= 1
    Path("bad.png").write_bytes(data)
    assert "bad.png: corrupt PNG" in cli.refuses("flip bad.png")


def test_a_frame_blended_over_an_opaque_one_is_opaque():
    red, blue = (Image.new("RGBA", (4, 3), c) for c in ((255, 0, 0, 255), (0, 0, 255, 51)))
    red.save("in.png", save_all=True, append_images=[blue], blend=1)
    assert samples_of("in.png")[:, 0, 0].tolist() == [[255, 0, 0, 255], [204, 0, 51, 255]]


def test_the_still_for_old_viewers_is_no_frame():
    still, *frames = (Image.new("L", (4, 3), level) for level in (9, 20, 30))
    still.save("in.png", save_all=True, append_images=frames, default_image=True)
    assert samples_of("in.png")[:, 0, 0, 0].tolist() == [20, 30]


def test_16_bit_animation(cli):
    frames = noise((3, 5, 7, 3), "uint16")
    Path("in.png").write_bytes(imagecodecs.apng_encode(frames))
    cli("flip in.png -o out.png")
    assert_same(imagecodecs.apng_decode(Path("out.png").read_bytes()), frames[:, :, ::-1])


def test_gamma_is_carried(cli):
    write_png("in.png", noise((4, 4, 3)), gamma=1.0)
    cli("pool in.png -o out.png")
    assert Image.open(io.BytesIO(Path("out.png").read_bytes())).info["gamma"] == 1.0
