"""Stacks as ImageJ, OME and tifffile describe them."""

import itertools
import json
import logging
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from generators import noise
from PIL import Image, PngImagePlugin
from support import assert_same, samples_of

from poolconv import Flip, PoolconvError, process

IMAGEJ = Path("/usr/share/java/ij.jar")
RAMP = np.arange(256, dtype=np.uint16) << 8
GREEN, INVERTED = np.stack([0 * RAMP, RAMP, 0 * RAMP]), np.stack([RAMP[::-1]] * 3)
HOUNSFIELD = {"cf": 0, "c0": -1024.0, "c1": 1.0, "vunit": "HU"}
MICRON = "\N{MICRO SIGN}m"


def write_imagej(path, dtype, metadata=(), **settings):
    """Three slices, of 10, 20 and 30."""
    stack = np.broadcast_to(np.array([10, 20, 30], dtype)[:, None, None], (3, 8, 8))
    metadata = {"axes": "ZYX", **dict(metadata)}
    tifffile.imwrite(path, stack, imagej=True, metadata=metadata, **settings)


def notes_of(cli, line):
    return " ".join(cli(f"{line} --json").json["notes"])


def series_of(path):
    with tifffile.TiffFile(path) as file:
        return [(series.axes, series.asarray()) for series in file.series]


def ome_images(path):
    with tifffile.TiffFile(path) as file:
        images = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
    return images if isinstance(images, list) else [images]


def imagej_metadata(path):
    with tifffile.TiffFile(path) as file:
        return file.imagej_metadata


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(("method", "value"), [("sum", 40), ("max", 10)])
@pytest.mark.parametrize(
    ("table", "photometric"), [(GREEN, None), (INVERTED, "miniswhite"), (None, "miniswhite")]
)
def test_imagejs_colour_tables_are_for_display(cli, dtype, method, value, table, photometric):
    write_imagej("in.tif", dtype, colormap=table, photometric=photometric)
    assert "colour table" not in notes_of(cli, f"pool in.tif --method {method} -o out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert file.asarray().tolist() == [[[value * n] * 4] * 4 for n in (1, 2, 3)]
        np.testing.assert_array_equal(file.pages.first.colormap, table)
        assert table is not None or file.pages.first.photometric == 0
    assert "colour table" in notes_of(cli, "pool in.tif --frame 0 -o out.png")


@pytest.mark.parametrize(
    ("options", "kept"), [("", True), ("--method sum", False), ("--dtype float32", False)]
)
def test_imagejs_calibration_stays_while_it_applies(cli, options, kept):
    write_imagej("in.tif", "uint16", HOUNSFIELD)
    assert ("calibration" not in notes_of(cli, f"pool in.tif {options} -o out.tif")) == kept
    found = {key: value for key, value in imagej_metadata("out.tif").items() if key in HOUNSFIELD}
    assert found == (HOUNSFIELD if kept else {})


@pytest.mark.parametrize(
    ("steps", "origin"),
    [
        ("--pool max", (1, 3)),
        ("--pool max,size=3,stride=2,padding=1", (1.25, 3.25)),
        ("--flip horizontal", (6, 6)),
        ("--flip diagonal", (6, 2)),
    ],
)
def test_imagejs_origin_stays_on_its_spot(cli, steps, origin):
    write_imagej("in.tif", "uint8", {"xorigin": 2, "yorigin": 6, "unit": "um"})
    notes = notes_of(cli, f"run in.tif {steps} -o out.tif")
    assert tuple(imagej_metadata("out.tif")[f"{axis}origin"] for axis in "xy") == origin
    assert ("axis directions" in notes) == ("flip" in steps)


def test_one_frame_of_a_hyperstack_keeps_its_label_and_colour(cli):
    tables = [np.uint8(table >> 8) for table in (INVERTED, GREEN)]
    metadata = {"axes": "ZCYX", "LUTs": tables, "Labels": list("abcdef"), "mode": "composite"}
    tifffile.imwrite("in.tif", noise((3, 2, 4, 4), "uint16"), imagej=True, metadata=metadata)
    cli("pool in.tif --frame 3 -o out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert list(file.imagej_metadata["Labels"]) == ["d"]
        assert_same(file.pages.first.colormap, GREEN)


OPEN_IN_IMAGEJ = """
public class Show {
    public static void main(String[] paths) {
        for (String path : paths) {
            var image = new ij.io.Opener().openImage(path);
            var stack = image.getStack();
            var values = new java.util.ArrayList<Double>();
            for (int n = 1; n <= stack.size(); n++)
                for (int y = 0; y < stack.getHeight(); y++)
                    for (int x = 0; x < stack.getWidth(); x++)
                        values.add(image.getCalibration().getCValue(stack.getVoxel(x, y, n - 1)));
            int last = image.getProcessor().getLut().getRGB(255) & 0xffffff;
            System.out.println("[" + values + "," + last + "," + image.getNChannels() + "]");
        }
    }
}
"""


@pytest.mark.skipif(not (IMAGEJ.exists() and shutil.which("javac")), reason="needs ImageJ")
def test_imagej_opens_our_stacks(cli):
    expected = {}
    kinds = [
        ("uint8", {}, {"colormap": GREEN}, 0x00FF00),
        ("uint16", {}, {"colormap": GREEN}, 0x00FF00),
        ("uint16", {}, {"photometric": "miniswhite"}, 0),
        ("uint16", HOUNSFIELD, {}, 0xFFFFFF),
        ("int16", {}, {}, 0xFFFFFF),
        ("float32", {}, {}, 0xFFFFFF),
    ]
    for kind, method, compression in itertools.product(kinds, ["max", "sum"], ["fast", "small"]):
        dtype, metadata, settings, colour = kind
        stack, path = noise((3, 2, 4, 6), dtype), f"{len(expected)}.tif"
        stack = stack[:, :1] if settings else stack
        described = {"axes": "ZCYX", **metadata}
        tifffile.imwrite("in.tif", stack, imagej=True, metadata=described, **settings)
        cli(f"pool in.tif --method {method} --compression {compression} -o {path}")
        values = getattr(np, method)(stack.reshape(-1, 2, 3, 2).astype(float), axis=(1, 3)).ravel()
        offset = metadata.get("c0", 0) if method == "max" else 0
        expected[path] = [pytest.approx(values + offset, 1e-5), colour, stack.shape[1]]
    Path("Show.java").write_text(OPEN_IN_IMAGEJ)
    java = ["java", "-Djava.awt.headless=true", "-Duser.home=.", "-cp", IMAGEJ, "Show.java"]
    lines = subprocess.check_output([*java, *expected], text=True, timeout=120).splitlines()
    assert len(lines) == len(expected)
    for line, (path, wanted) in zip(lines, expected.items(), strict=True):
        assert json.loads(line) == wanted, path


@pytest.fixture
def ome():
    """A stack, another with pages of the same size, and a thumbnail. The first has a pyramid."""
    arrays = noise((2, 2, 8, 12), "uint16"), noise((3, 8, 12), "uint16", seed=1), noise((4, 6, 3))
    cells = {
        "axes": "TCYX",
        "Name": "cells",
        "PhysicalSizeX": 0.5,
        "PhysicalSizeY": 0.25,
        "Channel": {"Name": ["DAPI", "Grün"], "EmissionWavelength": [461, 509], "Color": [1, 2]},
        "Plane": {
            "DeltaT": [0, 1, 5, 6],
            "PositionX": [2.0] * 4,
            "PositionXUnit": ["mm"] * 4,
            "PositionY": [40.0] * 4,
            "PositionYUnit": [MICRON] * 4,
        },
    }
    with tifffile.TiffWriter("in.tif", ome=True) as file:
        file.write(arrays[0], metadata=cells, subifds=1)
        file.write(arrays[0][..., ::2, ::2], subfiletype=1)
        file.write(arrays[1], metadata={"axes": "ZYX", "Name": "beads"}, photometric="minisblack")
        file.write(arrays[2], metadata={"Name": "thumbnail"})
    return arrays


def test_ome_keeps_its_series_and_names(cli, ome):
    assert "overviews" in notes_of(cli, "flip in.tif --axis vertical -o out.tif")
    series = series_of("out.tif")
    assert [axes for axes, _ in series] == ["TCYX", "ZYX", "YXS"]
    for (axes, result), array in zip(series, ome, strict=True):
        assert_same(result, np.flip(array, axes.index("Y")))
    for before, after in zip(ome_images("in.tif"), ome_images("out.tif"), strict=True):
        assert after["Name"] == before["Name"]
        assert all(after["Pixels"].get(k) == before["Pixels"].get(k) for k in ("Channel", "Plane"))


@pytest.mark.parametrize(
    ("steps", "size", "position"),
    [
        ("--pool max", (1, 0.5), (2, 40)),
        ("--pool max,size=3,stride=2,padding=1", (1, 0.5), (1.99975, 39.875)),
        ("--conv box", (0.5, 0.25), (2.0005, 40.25)),
        ("--flip horizontal --pool max,size=5x1", (2.5, 0.25), (2.001, 40)),
        ("--flip diagonal", (0.25, 0.5), (2, 40)),
    ],
)
def test_omes_positions_follow_the_windows(cli, ome, steps, size, position):
    cli(f"run in.tif {steps} -o out.tif")
    pixels = ome_images("out.tif")[0]["Pixels"]
    assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeY"]) == size
    assert [(p["PositionX"], p["PositionY"]) for p in pixels["Plane"]] == [
        pytest.approx(position, 1e-9)
    ] * 4


def test_omes_type_follows_one_that_nodata_widens(cli):
    tifffile.imwrite("in.tif", noise((4, 6)), ome=True)
    cli("run in.tif --activation relu --nodata 2 -o out.tif")
    assert ome_images("out.tif")[0]["Pixels"]["Type"] == tifffile.imread("out.tif").dtype != "uint8"


def test_one_ome_frame_keeps_its_own_channel_and_time(cli, ome):
    cli("flip in.tif --frame 3 -o out.tif")
    (image,) = ome_images("out.tif")
    assert (image["Pixels"]["Channel"]["Name"], image["Pixels"]["Plane"]["DeltaT"]) == ("Grün", 6)
    assert_same(tifffile.imread("out.tif"), ome[0][1, 1, :, ::-1])
    cli("flip in.tif --frame 5 -o next.tif")
    assert ome_images("next.tif")[0]["Name"] == "beads"


def test_feature_maps_lose_the_channels_names(cli):
    metadata = {"axes": "CYX", "Channel": {"Name": ["a", "b"]}}
    tifffile.imwrite("in.tif", noise((2, 8, 6)), ome=True, metadata=metadata)
    np.save("weights.npy", np.ones((5, 1, 1, 1)))
    assert "channel names" in notes_of(cli, "run in.tif --conv weights.npy -o out.tif")
    ((axes, result),) = series_of("out.tif")
    assert (axes, result.shape) == ("CYXS", (2, 8, 6, 5))


def test_ome_planes_may_lie_in_any_order(cli):
    stack = noise((2, 4, 6))
    tifffile.imwrite("in.tif", stack, ome=True, metadata={"axes": "ZYX"})
    swapped = '<TiffData IFD="1" FirstZ="0"/><TiffData IFD="0" FirstZ="1"/>'
    text = tifffile.tiffcomment("in.tif")
    tifffile.tiffcomment("in.tif", text.replace('<TiffData IFD="0" PlaneCount="2"/>', swapped))
    assert_same(samples_of("in.tif")[..., 0], stack[::-1])
    elsewhere = '<TiffData><UUID FileName="b.tif">urn:uuid:1</UUID></TiffData>'
    tifffile.tiffcomment("in.tif", text.replace("</Pixels>", f"{elsewhere}</Pixels>"))
    assert "other files" in cli.refuses("flip in.tif")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # tifffile's, as it guesses at RGB.
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("TYX", (4, 8, 6)),
        ("CYX", (3, 8, 6)),
        ("CYX", (4, 8, 6)),
        ("ZCYX", (2, 3, 8, 6)),
        ("YXC", (8, 6, 2)),
        ("YXC", (8, 6, 4)),
        ("YXZ", (8, 6, 10)),
        ("YXZ", (8, 6, 4)),
        ("ZYX", (5, 6, 4)),
        ("XY", (8, 6)),
        ("XYCZT", (8, 6, 2, 3, 2)),
        ("QTZYXC", (1, 1, 5, 8, 6, 1)),
    ],
)
def test_declared_axes_are_obeyed(cli, axes, shape, compression):
    stack = noise(shape)
    tifffile.imwrite("in.tif", stack, metadata={"axes": axes}, compression=compression)
    cli("run in.tif --pool sum --flip vertical -o out.tif")
    expected = stack
    for axis in axes.index("Y"), axes.index("X"):
        expected = np.add.reduceat(expected, range(0, shape[axis], 2), axis, np.uint16)
    ((found, result),) = series_of("out.tif")
    assert found == axes
    assert_same(result, np.flip(expected, axes.index("Y")))


def test_frames_that_are_tagged_as_colours_are_frames(cli):
    stack = noise((4, 8, 6))
    settings = {"photometric": "rgb", "planarconfig": "separate", "metadata": {"axes": "TYX"}}
    tifffile.imwrite("in.tif", stack, **settings)
    assert_same(samples_of("in.tif", frame=3), stack[3])
    assert "stack axes T" in notes_of(cli, "flip in.tif -o out.npy")


DIALECTS = [
    {"imagej": True, "metadata": {"axes": "ZYX"}},
    {"ome": True, "metadata": {"axes": "ZYX"}},
    {"metadata": {"axes": "ZYX"}},
]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("kept", [np.s_[:1], np.s_[:2], np.s_[:1, :2, :2], np.s_[:5, :10]])
@pytest.mark.parametrize("tags_last", [False, True])
def test_a_stale_description_is_not_believed(cli, dialect, kept, tags_last):
    stack = noise((6, 20, 20))
    tifffile.imwrite("whole.tif", stack, **dialect)
    first, *others = map(Image.fromarray, stack[kept])
    first.save(
        "in.tif",
        description=tifffile.tiffcomment("whole.tif"),
        compression="packbits" if tags_last else None,
        save_all=bool(others),
        append_images=others,
    )
    assert "does not fit" in notes_of(cli, "flip in.tif -o out.tif")
    assert_same(tifffile.imread("out.tif"), stack[kept][..., ::-1].squeeze())


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_a_damaged_width_does_not_pass_for_a_stale_description(cli, dialect, compression):
    tifffile.imwrite("in.tif", noise((6, 20, 20)), compression=compression, **dialect)
    with tifffile.TiffFile("in.tif", mode="r+") as file:
        file.pages.first.tags["ImageWidth"].overwrite(10)
    assert "corrupt TIFF" in cli.refuses("flip in.tif")


@pytest.mark.parametrize("imagej", [False, True])
def test_a_stack_with_one_page_of_tags_is_read_whole_or_refused(cli, imagej):
    stack = noise((6, 20, 20))
    tifffile.imwrite("in.tif", stack, imagej=imagej, truncate=True)
    assert_same(samples_of("in.tif")[..., 0], stack)
    data = Path("in.tif").read_bytes()
    for lost in 1, 400, 1900:
        Path("cut.tif").write_bytes(data[:-lost])
        assert "cut short" in cli.refuses("flip cut.tif")


@pytest.mark.parametrize("dialect", [*DIALECTS, {"metadata": None, "compression": "zlib"}])
def test_a_cut_is_refused_whatever_the_logging(dialect, monkeypatch):
    monkeypatch.setattr(logging.getLogger("tifffile"), "disabled", True)
    tifffile.imwrite("in.tif", noise((6, 20, 20)), **dialect)
    data = Path("in.tif").read_bytes()
    for length in range(8, len(data) - 32, 41):
        Path("cut.tif").write_bytes(data[:length])
        with pytest.raises(PoolconvError, match="corrupt TIFF"):
            process("cut.tif", "out.tif", Flip())


@pytest.mark.parametrize(
    ("code", "at", "value", "is_harmless"),
    [
        (65000, 2, 99, True),  # A type that TIFF does not define.
        (339, 2, 99, False),
        (65000, 8, 60000, False),  # A value beyond the end.
        (257, 8, 4, False),  # A height at odds with the strips.
    ],
)
def test_a_quirk_in_a_tag_is_told_from_damage(cli, code, at, value, is_harmless):
    samples = noise((8, 6), "int16")
    private = [(65000, "s", 0, "private")]
    tifffile.imwrite("in.tif", samples, extratags=private, rowsperstrip=2, metadata=None)
    data = bytearray(Path("in.tif").read_bytes())
    with tifffile.TiffFile("in.tif") as file:
        struct.pack_into("<H", data, file.pages.first.tags[code].offset + at, value)
    Path("in.tif").write_bytes(data)
    if is_harmless:
        assert_same(samples_of("in.tif"), samples)
    else:
        assert "corrupt TIFF" in cli.refuses("flip in.tif")


@pytest.mark.parametrize("sizes", [(8, 8, 4), (4, 8, 8), (8, 8, 8, 4, 8, 8, 8, 8, 8)])
def test_we_read_our_own_pages_of_mixed_sizes(cli, sizes):
    pages = [noise((size, 6), seed=seed) for seed, size in enumerate(sizes)]
    with tifffile.TiffWriter("in.tif") as file:
        for page in pages:
            file.write(page, metadata=None)
    cli("flip in.tif -o once.tif")
    assert "description" not in notes_of(cli, "flip once.tif -o twice.tif")
    for number, page in enumerate(pages):
        assert_same(tifffile.imread("twice.tif", key=number), page)


def test_a_slides_pyramid_is_no_series(cli):
    slide, thumbnail = noise((32, 48, 3)), noise((6, 9, 3))
    settings = {"description": "Aperio Image Library|MPP = 0.5", "metadata": None}
    with tifffile.TiffWriter("in.tif") as file:
        file.write(slide, tile=(16, 16), **settings)
        file.write(thumbnail, **settings)
        file.write(slide[::2, ::2], tile=(16, 16), **settings)
    assert "overviews" in notes_of(cli, "flip in.tif -o out.tif")
    for (_, result), picture in zip(series_of("out.tif"), [slide, thumbnail], strict=True):
        assert_same(result, picture[:, ::-1])


def test_a_fourth_sample_that_nothing_describes_is_alpha(cli):
    samples = noise((4, 6, 4))
    tifffile.imwrite("in.tif", samples, metadata=None)
    entry = struct.pack("<HHI", 338, 3, 1)
    Path("in.tif").write_bytes(Path("in.tif").read_bytes().replace(entry, b"\xe8\xfd" + entry[2:]))
    cli("flip in.tif -o out.png")
    assert_same(np.asarray(Image.open("out.png")), samples[:, ::-1])


@pytest.mark.parametrize("dialect", [{"imagej": True}, {"ome": True}])
@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_microscopes_pixel_size_is_noted_where_it_is_lost(cli, dialect, suffix):
    metadata = {"PhysicalSizeX": 0.5} if "ome" in dialect else {"unit": "um"}
    tifffile.imwrite("in.tif", noise((4, 6)), resolution=(2, 2), metadata=metadata, **dialect)
    assert "pixel size" in notes_of(cli, f"flip in.tif -o out.{suffix}")


def test_pngs_gamma_is_noted_where_it_is_lost(cli):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100000))
    Image.fromarray(noise((4, 6))).save("in.png", pnginfo=chunks)
    for suffix in "tif", "jpg", "png":
        assert ("gAMA" in notes_of(cli, f"flip in.png -o out.{suffix}")) == (suffix != "png")


def write_random_series(file, random, dialect, seed):
    dtypes = ["uint8", "uint16", "int16", "float32"]
    dtypes += {"imagej": [], "ome": ["int32", "float64"], "shaped": ["uint64", "float16"]}[dialect]
    axes = [axis for axis in "TZC" if random.random() < 0.5]
    axes = axes if dialect == "imagej" else [*random.permutation(axes)]
    axes = "".join(random.permutation([*axes, *"YX"]) if dialect == "shaped" else [*axes, *"YX"])
    metadata = {
        "imagej": {"unit": "um", "spacing": 2.5, "xorigin": 1.5, "yorigin": 3},
        "ome": {"Name": f"série {seed}", "PhysicalSizeX": 0.5, "PhysicalSizeY": 2},
        "shaped": {"name": f"série {seed}", "unit": "mm"},
    }[dialect]
    place = [(33550, "d", 3, (2, 4, 0), False), (33922, "d", 6, (0, 0, 0, seed, 64, 0), False)]
    file.write(
        noise(tuple(random.integers(2, 8, len(axes))), random.choice(dtypes), seed=seed),
        photometric="minisblack",
        compression=[None, "zlib"][random.integers(2)],
        resolution=(4, 8),
        metadata={"axes": axes, **metadata},
        extratags=place,
    )


def everything_in(path):
    with tifffile.TiffFile(path) as file:
        pages = [series.keyframe for series in file.series]
        return (
            [(s.name, s.axes, s.shape, s.dtype, s.asarray().tobytes()) for s in file.series],
            [(page.resolution, *map(page.tags.valueof, (33550, 33922))) for page in pages],
            [(file.imagej_metadata or {}).get(key) for key in ("spacing", "xorigin", "yorigin")],
            file.is_ome and [image["Pixels"]["PhysicalSizeX"] for image in ome_images(path)],
        )


@pytest.mark.parametrize("seed", range(60))
def test_whatever_we_write_we_read_back(cli, seed):
    random, dialect = np.random.default_rng(seed), ["imagej", "ome", "shaped"][seed % 3]
    with tifffile.TiffWriter("in.tif", imagej=dialect == "imagej", ome=dialect == "ome") as file:
        for number in range(1 if dialect == "imagej" else random.integers(1, 4)):
            write_random_series(file, random, dialect, seed + number)
    flip = random.choice(["horizontal", "vertical", "both", "diagonal", "anti-diagonal"])
    options = f"--axis {flip} --compression {random.choice(['fast', 'small'])}"
    cli(f"flip in.tif {options} -o once.tif")
    cli(f"flip once.tif {options} -o twice.tif")
    assert everything_in("twice.tif") == everything_in("in.tif")


def test_damage_in_a_later_channel_is_one_line_when_that_is_picked(cli):
    tifffile.imwrite("in.ome.tif", noise((2, 6, 6)), metadata={"axes": "CYX"})
    before, _, after = tifffile.tiffcomment("in.ome.tif").rpartition('SamplesPerPixel="1"')
    tifffile.tiffcomment("in.ome.tif", f'{before}SamplesPerPixel=""{after}')
    assert "in.ome.tif" in cli.refuses("flip in.ome.tif --frame 1 -o out.tif")
