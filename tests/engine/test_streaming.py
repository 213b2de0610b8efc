"""Bands, pipes and threads change no result, and memory does not grow with the input."""

import io
import os
import random
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import tifffile
from generators import noise, random_case, steps_of
from PIL import Image
from support import COMMAND, PEAK, assert_same, posix_only, samples_of, spawn, write_png

from poolconv import Flip, Options, Pool, PoolconvError, apply, limits, process
from poolconv.formats.registry import FORMATS
from poolconv.formats.tiff import pages
from poolconv.image import image as images
from poolconv.inputs import Input
from poolconv.output.writing import Output
from poolconv.runtime.files import Destination


def encoded(samples, format, **settings):
    buffer = io.BytesIO()
    Image.fromarray(samples).save(buffer, format, **settings)
    return buffer.getvalue()


def store_somehow(rng, image):
    """In one of the ways that hold these samples. Returns the file's name and its layout."""
    ways = ["hwc", "chw", "fortran", "strips", "tiles", "planes", "plain"]
    if image.dtype.name in ("uint8", "uint16") and image.shape[2] in (1, 3):
        ways += ["png", "interlaced", "pnm"] * 3
    way, (height, width, channels) = rng.choice(ways), image.shape
    if way in ("hwc", "chw", "fortran"):
        arrays = {"hwc": image, "chw": np.moveaxis(image, 2, 0).copy(), "fortran": image.copy("F")}
        np.save("in.npy", arrays[way])
        return "in.npy", "chw" if way == "chw" else "hwc"
    if way in ("png", "interlaced"):
        write_png("in.png", image, interlace=way == "interlaced")
        return "in.png", "hwc"
    if way == "pnm":
        header = f"P{5 if channels == 1 else 6} {width} {height} {np.iinfo(image.dtype).max}\n"
        stored = image.astype(image.dtype.newbyteorder(">"))
        Path("in.pnm").write_bytes(header.encode() + stored.tobytes())
        return "in.pnm", "hwc"
    planar = way == "planes" and channels > 1
    tifffile.imwrite(
        "in.tif",
        (np.moveaxis(image, 2, 0) if planar else image).squeeze(),
        photometric="minisblack",
        planarconfig=None if channels == 1 else "separate" if planar else "contig",
        extrasamples=[0] * (channels - 1),
        metadata=None,
        tile=(16, 16) if way == "tiles" else None,
        rowsperstrip=3,
        compression=None if way == "plain" else "zlib",
        predictor=way != "plain" and (image.itemsize < 8 or image.dtype.kind == "f"),
    )
    return "in.tif", "hwc"


def as_pipe(name):
    """A named pipe that gives the file's bytes once."""
    pipe, data = f"pipe.{name}", Path(name).read_bytes()
    with suppress(FileExistsError):
        os.mkfifo(pipe)

    def feed():
        with suppress(BrokenPipeError):
            Path(pipe).write_bytes(data)

    threading.Thread(target=feed, daemon=True).start()
    return pipe


@posix_only
@pytest.mark.parametrize("seed", range(int(os.environ.get("POOLCONV_SEEDS", 200))))
def test_streaming_band_height_and_threads_change_no_result(seed, tiny_tiles, monkeypatch):
    rng, (image, specs) = random.Random(seed), random_case(seed)
    image, steps = np.tile(image, (4, 2, 1)), steps_of(specs)
    if rng.random() < 0.2:
        steps.append(Pool(rng.choice(["max", "avg", "sum", "median"]), "global"))
    tiny_tiles(rng.choice([300, 2000]))
    name, layout = store_somehow(rng, image)
    try:
        expected = apply(image, steps, layout="hwc", jobs=1)
    except PoolconvError as error:
        assert "window" in str(error)
        return
    for band_bytes, jobs, piped in (1, 3, False), (700, 1, True), (1 << 20, 2, rng.random() < 0.5):
        for module in images, pages:
            monkeypatch.setattr(module, "BAND_BYTES", band_bytes)
        process(
            as_pipe(name) if piped else name, "out.npy", steps, Options(layout=layout, jobs=jobs)
        )
        actual = np.load("out.npy")
        actual = np.moveaxis(actual, 0, 2) if layout == "chw" else np.atleast_3d(actual)
        assert (actual.shape, actual.tobytes()) == (expected.shape, expected.tobytes())


@pytest.mark.parametrize("output", ["pfm", "npy --layout chw", "tif", "tif --compression small"])
def test_writers_that_seek_give_a_pipe_the_same_bytes(output):
    tifffile.imwrite("in.tif", samples := noise((700, 400, 3), "f4"), photometric="rgb")
    suffix = output.split()[0]
    spawn(f"flip in.tif -o out.{output}", check=True)
    assert spawn(f"flip in.tif -o - --format {output}").stdout == Path(f"out.{suffix}").read_bytes()
    written = (
        np.moveaxis(np.load("out.npy"), 0, 2) if suffix == "npy" else samples_of(f"out.{suffix}")
    )
    assert_same(written, samples[:, ::-1])


@pytest.mark.parametrize("format", ["png", "ppm", "jpeg"])
def test_pictures_end_to_end_are_frames(cli, format):
    pictures = [encoded(frame, format) for frame in noise((3, 20, 30, 3))]
    Path("three").write_bytes(data := b"".join(pictures))
    one_by_one = b"".join(spawn("pool -", input=picture).stdout for picture in pictures)
    assert spawn("pool -", input=data).stdout == spawn("pool three -o -").stdout == one_by_one
    assert (
        b"(3 frames of 15x10x3"
        in spawn("pool - -o out.tif", input=data).stderr + spawn("pool -", input=data).stderr
    )
    frames = np.stack([Image.open(io.BytesIO(picture)) for picture in pictures])
    assert_same(tifffile.imread("out.tif"), apply(frames, Pool()))
    assert_same(samples_of("three"), frames)
    assert spawn("pool - --frame 2", input=data).stdout == spawn("pool -", input=pictures[2]).stdout
    assert b"from 0 to 2" in spawn("pool - --frame 3", input=data).stderr
    assert "--frame" in cli.refuses("pool three -o out.png")
    assert b"--frame" in spawn("pool - -o out.png", input=data).stderr
    assert not os.path.exists("out.png")


@pytest.mark.parametrize("format", ["bmp", "tiff", "gif", "webp", "avif"])
def test_in_other_formats_a_second_picture_is_an_error(cli, format):
    Path("two").write_bytes(b"".join(encoded(frame, format) for frame in noise((2, 9, 7, 3))))
    assert "a second" in cli.refuses("pool two")


def test_a_jpegs_own_pictures_are_not_frames():
    main, extra = noise((2, 16, 16, 3))
    photo = encoded(main, "mpo", save_all=True, append_images=[Image.fromarray(extra)])
    Path("two.jpg").write_bytes(photo * 2)
    assert_same(samples_of("two.jpg"), np.stack([Image.open(io.BytesIO(photo))] * 2))


@posix_only
def test_one_frame_of_a_pipe_does_not_break_it():
    Path("many").write_bytes(encoded(noise((300, 300, 3)), "ppm") * 9)
    line = (
        f"set -o pipefail; cat many | {subprocess.list2cmdline(COMMAND)} pool - --frame 0 -o a.png"
    )
    assert subprocess.run(["bash", "-c", line]).returncode == 0


def test_a_piped_picture_of_another_size_is_named():
    result = spawn("pool -", input=encoded(noise((4, 4)), "png") + encoded(noise((6, 4)), "png"))
    assert (result.returncode, b"frame 1 (4x6) differs" in result.stderr) == (1, True)


@pytest.mark.parametrize("format", ["png", "ppm", "jpeg"])
@pytest.mark.parametrize("jobs", ["1", "3"])
def test_each_frame_goes_out_before_the_next_comes_in(format, jobs):
    picture = encoded(noise((20, 30, 3)), format)
    expected = spawn("pool -", input=picture).stdout
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "pool", "-", "-q", "-j", jobs], **pipes) as child:
        watchdog = threading.Timer(60, child.kill)
        watchdog.start()
        for _ in range(3):
            child.stdin.write(picture)
            child.stdin.flush()
            assert child.stdout.read(len(expected)) == expected
        watchdog.cancel()
    assert child.returncode == 0


def test_a_range_covers_all_the_frames_of_a_pipe():
    data = b"P5 2 1 255\n\x0a\x14P5 2 1 255\n\x14\x3d"
    result = spawn("flip - --range normalize", input=data)
    assert result.stdout == b"P5\n2 1\n255\n\x32\x00P5\n2 1\n255\n\xff\x32"


@pytest.mark.parametrize("suffix", ["png", "ppm", "npy", "tif"])
def test_damage_found_late_leaves_nothing(cli, suffix):
    np.save("whole.npy", noise((1500, 1000, 3)))
    cli(f"flip whole.npy -o in.{suffix}")
    cut = Path(f"in.{suffix}").read_bytes()[:-500_000]
    before = sorted(os.listdir())
    for output in "-", "out.png":
        result = spawn(f"pool - --size 1 -o {output}", input=cut)
        assert (result.returncode, result.stderr.count(b"\n")) == (1, 1)
        assert result.stderr.startswith(b"poolconv: standard input: corrupt")
    assert sorted(os.listdir()) == before


def test_damage_in_dropped_rows_is_found(cli, monkeypatch):
    monkeypatch.setattr(images, "BAND_BYTES", 100)
    data = bytearray(encoded(noise((99, 60)), "png"))
    data[-30] ^= 1
    Path("in.png").write_bytes(data)
    assert "corrupt PNG" in cli.refuses("pool in.png --size 50")


@pytest.mark.parametrize("suffix", ["png", "ppm", "npy", "tif"])
def test_an_input_cut_short_mid_run_is_an_error(cli, suffix):
    np.save("whole.npy", noise((900, 1000, 3)))
    cli(f"flip whole.npy -o in.{suffix}")
    with Input(f"in.{suffix}", Options()) as input:
        output = Output(input, [Flip()], FORMATS["npy"], Destination("out.npy"))
        os.truncate(f"in.{suffix}", 2_000_000)
        with pytest.raises(PoolconvError, match=f"^in.{suffix}: corrupt .*cut short"):
            output.write()
    assert not [name for name in os.listdir() if name.startswith((".", "out"))]


@posix_only
def test_ctrl_c_while_a_pipe_is_silent():
    with subprocess.Popen(
        [*COMMAND, "pool", "-", "-o", "out.png"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stdin.write(b"P5 2000 9000 255\n" + bytes(9_000_000))  # Far more than a pipe holds.
        child.send_signal(signal.SIGINT)
        assert child.wait(30) == 130
        assert child.stderr.read() == b"poolconv: standard input: interrupted\n"
    assert not [name for name in os.listdir() if name.startswith((".", "out"))]


@posix_only
def test_one_long_file_gets_a_progress_bar():
    controller, terminal = os.openpty()
    line = "import sys; from poolconv.cli import main, single; single._PATIENCE_SECONDS = -1; "
    command = [sys.executable, "-c", f"{line} sys.exit(main.run(['pool', 'duck.png']))"]
    subprocess.run(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"100%" in os.read(controller, 9999)


@pytest.mark.parametrize(
    ("line", "held"),
    [
        ("pool in.png", False),
        ("pool in.png --size global --method avg", False),
        ("conv in.png --kernel box --padding 5 --pad-mode reflect --range signed", False),
        ("flip in.npy --axis vertical", False),
        ("flip in.tif --axis vertical", False),
        ("flip in.png --axis vertical", True),
        ("flip in.npy --axis diagonal", True),
        ("conv in.npy --kernel box --padding 1 --pad-mode circular", True),
        ("pool in.png --size global --method median", True),
        ("pool in.jpg", True),
        ("flip in.png -o out.webp", True),
    ],
)
def test_the_default_limit_bounds_only_what_is_held(cli, monkeypatch, tiny_tiles, line, held):
    samples = noise((400, 50))
    np.save("in.npy", samples)
    for suffix in "png", "jpg":
        Image.fromarray(samples).save(f"in.{suffix}")
    tifffile.imwrite("in.tif", samples, compression="zlib", rowsperstrip=8)
    tiny_tiles(2000)
    monkeypatch.setattr(pages, "BAND_BYTES", 100)
    monkeypatch.setattr(limits, "HELD_PIXELS", 10_000)
    if held:
        assert "over the limit of 10,000 pixels" in cli.refuses(line)
        assert "out.webp" in line or "a real run would stop" in cli(f"{line} --dry-run").out
    else:
        cli(line)
    assert "--max-pixels" in cli.refuses(f"{line} --max-pixels 19999")
    cli(f"{line} --max-pixels 1e6")


def test_a_given_limit_counts_the_frames_of_a_pipe():
    result = spawn("pool - --max-pixels 40", input=encoded(noise((4, 4)), "png") * 3)
    assert (result.returncode, b"3 frames of 4x4, over the limit" in result.stderr) == (1, True)


def test_a_plan_holds_nothing(cli):
    assert cli("plan 200000x200000 --pool max --json").json["unread"]["pixels"] == 0


def make_large(kind, count):
    """`count` times 6 MB of samples."""
    page = np.tile(noise((16, 2048), "u2"), (96, 1))
    if kind == "png":
        Image.fromarray(np.tile(page, (count, 1))).save("large", "png", compress_level=1)
    elif kind == "stack":
        tifffile.imwrite("large", np.stack([page] * count), imagej=True)
    elif kind == "tiles":
        floats = np.tile(page[:768].astype("f4"), (count, 1))
        tifffile.imwrite("large", floats, tile=(256, 256), compression="zlib", predictor=True)
    elif kind == "npy":
        with open("large", "wb") as file:
            np.save(file, np.tile(page, (count, 1)))
    else:
        Path("large").write_bytes((b"P5 2048 1536 65535\n" + page.tobytes()) * count)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("png", "conv large --kernel sharpen -o out.png"),
        ("png", "pool large --range normalize -o out.jpg"),
        ("stack", "pool large --method avg --compression small -o out.tif"),
        ("tiles", "flip large --axis vertical -o out.tif"),
        ("npy", "pool - --method avg --size global -o out.npy"),
        ("frames", "pool - -o -"),
        ("npy", "explain large --pool avg,size=global --row 0 --col 0"),
    ],
)
def test_memory_does_not_grow_with_the_input(kind, arguments):
    peaks = []
    for count in 6, 30:
        make_large(kind, count)
        command = [sys.executable, "-S", "-c", PEAK, *COMMAND, *arguments.split(), "-j2", "--json"]
        piped = Path("large").read_bytes() if " - " in arguments else b""
        peaks.append(
            int(subprocess.run(command, input=piped, capture_output=True, check=True).stdout)
        )
    assert peaks[1] < min(peaks[0] + 25, 110)  # Holding the samples would add 144 MB.
    for name in os.listdir():
        os.remove(name)
