import itertools
from pathlib import Path

import numpy as np
import pytest
import tifffile
from generators import noise
from PIL import Image
from support import assert_same, samples_of

from poolconv import Flip, Options, process

TYPES = [f"{kind}{size}" for kind in "uif" for size in (1, 2, 4, 8) if (kind, size) != ("f", 1)]


@pytest.mark.parametrize("code", TYPES)
@pytest.mark.parametrize("channels", [1, 3, 5])
def test_every_layout_comes_through_flip_unchanged(code, channels):
    bits = np.random.default_rng(0).bytes(19 * 37 * channels * int(code[1]))
    samples = np.frombuffer(bits, code).reshape(19, 37, channels)
    layouts = itertools.product(
        "<>", ["contig", "separate"], [None, (16, 16)], [None, "lzw", "zlib"]
    )
    for number, (byteorder, planar, tile, compression) in enumerate(layouts):
        tifffile.imwrite(
            "in.tif",
            (np.moveaxis(samples, 2, 0) if planar == "separate" else samples).squeeze(),
            photometric="rgb" if channels == 3 else "minisblack",
            planarconfig=planar if channels > 1 else None,
            byteorder=byteorder,
            tile=tile,
            compression=compression,
        )
        process("in.tif", "out.tif", Flip(), Options(compression="small" if number % 2 else "fast"))
        result = tifffile.imread("out.tif")
        assert (result.dtype, result.tobytes()) == (samples.dtype, samples[:, ::-1].tobytes())


def test_binning_an_imagej_stack(cli):
    stack = noise((2, 3, 2, 12, 16), "uint16")
    calibration = {
        "axes": "TZCYX",
        "unit": "um",
        "spacing": 1.5,
        "finterval": 4,
        "min": 3,
        "max": 9,
    }
    calibration["Labels"] = [f"slice {number}" for number in range(12)]
    tifffile.imwrite("in.tif", stack, imagej=True, resolution=(5, 4), metadata=calibration)
    cli("pool in.tif --method sum -o out.tif")
    with tifffile.TiffFile("out.tif") as file:
        binned, metadata = file.asarray(), file.imagej_metadata
        assert (file.series[0].axes, len(file.pages)) == ("TZCYX", 12)
        assert file.pages.first.resolution == (2.5, 2)
    assert_same(binned, stack.reshape(2, 3, 2, 6, 2, 8, 2).sum(axis=(4, 6), dtype=np.uint32))
    assert [metadata[key] for key in ("unit", "spacing", "finterval")] == ["um", 1.5, 4]
    assert metadata["Labels"] == calibration["Labels"]
    assert "max" not in metadata
    cli("flip out.tif --frame 7 -o one.tif")
    assert_same(tifffile.imread("one.tif"), binned.reshape(12, 6, 8)[7, :, ::-1])


def test_ome_axes_and_pixel_size(cli):
    metadata = {"axes": "ZCYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    tifffile.imwrite("in.ome.tif", noise((5, 2, 8, 6), "uint16"), metadata=metadata)
    cli("pool in.ome.tif -o out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert (file.series[0].axes, file.series[0].shape) == ("ZCYX", (5, 2, 4, 3))
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == [0.5, 1, 2]


def test_pages_written_one_by_one(cli):
    pages = noise((3, 6, 8), "uint16")
    for page in pages:
        tifffile.imwrite("in.tif", page, append=True)
    assert_same(samples_of("in.tif")[..., 0], pages)
    assert "--frame" in cli.refuses("flip in.tif -o out.png")


def test_pages_of_different_sizes(cli):
    pages = [noise((6, 8)), noise((4, 10, 3)), noise((6, 8), seed=1)]
    for page in pages:
        tifffile.imwrite("in.tif", page, append=True)
    assert cli("flip in.tif -o out.tif --json").json["frames"] == 3
    for number, page in enumerate(pages):
        assert_same(tifffile.imread("out.tif", key=number), page[:, ::-1])
    assert "--frame" in cli.refuses("flip in.tif -o out.npy")


@pytest.mark.parametrize(
    "settings", [{}, {"imagej": True}, {"compression": "zlib"}, {"metadata": None}]
)
def test_a_cut_stack_never_passes_for_a_shorter_one(cli, settings):
    tifffile.imwrite("in.tif", noise((6, 20, 20), "uint16"), **settings)
    data = Path("in.tif").read_bytes()
    for length in len(data) // 3, len(data) * 3 // 4:
        Path("cut.tif").write_bytes(data[:length])
        assert "corrupt TIFF" in cli.refuses("flip cut.tif")


@pytest.mark.parametrize("count", [2, 150])
def test_a_loop_of_pages_is_refused(cli, count):
    tifffile.imwrite("in.tif", noise((count, 5, 6)), metadata=None, compression="zlib")
    with tifffile.TiffFile("in.tif") as file:
        first, last_pointer = file.pages.first.offset, file.pages.next_page_offset
    with open("in.tif", "r+b") as file:
        file.seek(last_pointer)
        file.write(first.to_bytes(4, "little"))
    assert "loop" in cli.refuses("flip in.tif")


def test_each_page_has_its_own_palette():
    red, blue = (Image.new("RGB", (4, 3), colour).quantize() for colour in ("red", "blue"))
    red.save("in.tif", save_all=True, append_images=[blue])
    assert [samples_of("in.tif", frame=n)[0, 0].tolist() for n in (0, 1)] == [
        [255, 0, 0],
        [0, 0, 255],
    ]


def test_what_stored_samples_mean():
    samples = noise((5, 7), "uint16")
    tifffile.imwrite("white.tif", samples, photometric="miniswhite")
    assert_same(samples_of("white.tif"), 65535 - samples)
    tifffile.imwrite("bits.tif", samples > 30000, photometric="miniswhite")
    assert_same(samples_of("bits.tif"), np.uint8(255) * (samples <= 30000))
    tifffile.imwrite("rgba.tif", np.uint8([[[10, 20, 51, 51], [0, 0, 0, 0]]]), extrasamples=[1])
    assert samples_of("rgba.tif").tolist() == [[[50, 100, 255, 51], [0, 0, 0, 0]]]


def test_an_extra_band_is_not_alpha(cli):
    samples = noise((4, 6, 4))
    samples[0, 0, 3] = 0
    tifffile.imwrite("in.tif", samples, photometric="rgb", extrasamples=[0])
    cli("pool in.tif -o out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert (file.pages.first.photometric, file.pages.first.extrasamples) == (2, (0,))
        assert_same(file.asarray(), samples.reshape(2, 2, 3, 2, 4).max(axis=(1, 3)))
    assert "4 channels" in cli.refuses("pool in.tif -o out.png")


@pytest.mark.parametrize("mode", ["CMYK", "LAB", "YCbCr"])
def test_other_colour_models_become_rgb(cli, mode):
    Image.new("RGB", (8, 8), (200, 60, 30)).convert(mode).save("in.tif", compression="tiff_lzw")
    assert "converted to RGB" in cli("flip in.tif -o out.png").out
    assert Image.open("out.png").getpixel((3, 3)) == pytest.approx((200, 60, 30), abs=3)


@pytest.mark.parametrize(
    ("step", "dtype"),
    [
        ("--pool avg", "uint16"),
        ("--conv gaussian,sigma=0.7", "uint16"),
        ("--conv sobel-x", "int32"),
        ("--conv 0.7,0.7", "float32"),
        ("--pool sum", "uint32"),
    ],
)
def test_the_type_widens_only_when_it_must(cli, step, dtype):
    tifffile.imwrite("in.tif", np.zeros((9, 9), np.uint16))
    cli(f"run in.tif {step} -o out.tif")
    assert tifffile.imread("out.tif").dtype == dtype


@pytest.mark.parametrize("compression", ["fast", "small"])
def test_the_input_is_followed_to_its_end(cli, compression):
    tifffile.imwrite("in.tif", np.full((2000, 600), 200, np.uint8))
    options = f"--method sum --dtype uint8 --compression {compression} --json"
    assert cli(f"pool in.tif {options}").json["clipped"]["high"] == 300000


def test_complex_samples_are_unsupported_not_corrupt(cli):
    tifffile.imwrite("in.tif", np.zeros((4, 4), np.complex64))
    assert "unsupported" in cli.refuses("flip in.tif")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("planarconfig", ["contig", "separate"])
@pytest.mark.parametrize("size", [(70, 90), (33, 97), (32, 48)])
def test_predicted_floats_in_tiles(cli, dtype, byteorder, planarconfig, size):
    image = noise((*size, 3), "f4").astype(dtype)
    stored = np.moveaxis(image, 2, 0) if planarconfig == "separate" else image
    packing = {"compression": "zlib", "predictor": True, "tile": (32, 48), "byteorder": byteorder}
    tifffile.imwrite("in.tif", stored, photometric="rgb", planarconfig=planarconfig, **packing)
    cli("flip in.tif --axis vertical -o out.npy")
    assert np.load("out.npy").tolist() == image[::-1].tolist()


@pytest.mark.parametrize("compression", ["zlib", "lzw", "packbits", "zstd"])
@pytest.mark.parametrize("tile", [None, (16, 16)])
@pytest.mark.parametrize("damage", ["short", "wide"])
def test_no_zeros_are_invented_for_a_short_strip(cli, compression, tile, damage):
    tifffile.imwrite("in.tif", noise((32, 32)), compression=compression, tile=tile, metadata=None)
    with tifffile.TiffFile("in.tif", mode="r+b") as file:
        page = file.pages.first
        if damage == "wide":
            page.tags["TileWidth" if tile else "ImageWidth"].overwrite(20 if tile else 40)
        else:
            first, *others = page.databytecounts
            page.tags["TileByteCounts" if tile else "StripByteCounts"].overwrite(
                [first // 2, *others]
            )
    assert "corrupt TIFF" in cli.refuses("flip in.tif")


def test_an_ndpi_slide_is_unsupported_not_corrupt(cli):
    tags = [(65420, "I", 1, 1), (271, "s", 0, "Hamamatsu"), (65426, "I", 2, (600, 700))]
    tifffile.imwrite(
        "in.tif", noise((16, 16, 3)), compression="jpeg", extratags=tags, metadata=None
    )
    assert "unsupported NDPI" in cli.refuses("flip in.tif")
