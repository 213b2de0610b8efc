"""Ordinary files that bend a format's rules, or reach its limits, and true reports of them."""

import struct
import time
from pathlib import Path

import numpy as np
import pytest
from generators import noise
from PIL import Image, PngImagePlugin
from support import PROFILE, assert_same, frames_of, samples_of, spawn, write_png

from poolconv import Flip, PoolconvError, process


def notes_of(cli, line):
    return "; ".join(cli(f"{line} --json").json["notes"])


def animate(path, frames, **settings):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, **settings)


@pytest.mark.parametrize(
    ("kind", "lost"),
    [
        (b"tEXt", "text metadata"),
        (b"iCCP", "a damaged colour profile"),
        (b"pHYs", "a damaged resolution"),
    ],
)
def test_png_pixels_outlive_a_bad_checksum_on_metadata(cli, kind, lost):
    samples, text = noise((4, 5, 3)), PngImagePlugin.PngInfo()
    text.add_text("Title", "noise")
    Image.fromarray(samples).save("in.png", pnginfo=text, icc_profile=PROFILE, dpi=(9, 9))
    data = bytearray(Path("in.png").read_bytes())
    data[data.index(kind) + 6] ^= 1
    Path("in.png").write_bytes(data)
    assert lost in notes_of(cli, "flip in.png -o out.png")
    assert_same(samples_of("out.png"), samples[:, ::-1])
    assert ("icc_profile" in Image.open("out.png").info) == (kind != b"iCCP")


@pytest.mark.parametrize("tail", [b"\0", b"\n", b",junk!", b"!\xf9"])
def test_bytes_after_a_gif(cli, tail):
    animate("in.gif", noise((2, 4, 5, 3)), duration=50)
    expected = samples_of("in.gif")
    Path("in.gif").write_bytes(Path("in.gif").read_bytes() + tail)
    assert_same(samples_of("in.gif"), expected)
    assert ("data after" in notes_of(cli, "flip in.gif")) == (len(tail) > 1)


@pytest.mark.parametrize("suffix", ["gif", "bmp", "webp"])
def test_padding_hides_no_second_file(cli, suffix):
    Image.fromarray(noise((4, 5, 3))).save(path := Path(f"in.{suffix}"))
    path.write_bytes(path.read_bytes() + b"\n" + path.read_bytes())
    assert "a second" in cli.refuses(f"flip {path}")


@pytest.mark.parametrize("first", [b"\n\n", b"\r\n", b" #", b"#\n"])
def test_netpbm_samples_that_look_like_text(first):
    data = first + b"\x80\x3f"
    Path("in.pfm").write_bytes(b"Pf\n1 1\n-1.0\n" + data)
    assert samples_of("in.pfm").tobytes() == data
    Path("in.pgm").write_bytes(b"P5\n4 1\n255\n" + data)
    assert samples_of("in.pgm").tobytes() == data


@pytest.mark.parametrize(
    "header",
    [
        b"P5\n# one\n\n# two\n\n2 1\n255\n",
        b"P5# at once\n2 # between\n1\n255\n",
        b"P5\n" + b"# a long history\n" * 5000 + b"2 1 255\n",
        b"P7\n# one\n\nWIDTH 2\nHEIGHT 1\nDEPTH 1\nMAXVAL 255\nENDHDR\n",
    ],
    ids=["blank lines", "tight", "long", "pam"],
)
def test_netpbm_headers_and_newlines_between_pictures(cli, header):
    Path("in.pnm").write_bytes(data := header + b"AB\n" + header + b"CD\r\n")
    assert samples_of("in.pnm").tobytes() == b"ABCD"
    assert spawn("flip - --format pgm", input=data).stdout == b"P5\n2 1\n255\nBAP5\n2 1\n255\nDC"
    assert notes_of(cli, "flip in.pnm -o out.npy") == "not carried: comments"


@pytest.mark.parametrize(("suffix", "duration"), [("gif", 17), ("webp", 12.5), ("avif", 12.5)])
def test_rounded_frame_times_keep_their_total(cli, suffix, duration):
    animate("in.png", noise((10, 4, 5, 3)), duration=duration)
    assert "frame times rounded" in notes_of(cli, f"flip in.png -o out.{suffix}")
    assert sum(frames_of(f"out.{suffix}")[1]) == 10 * duration


def test_more_plays_or_time_than_a_format_counts(cli):
    animate("in.gif", noise((2, 4, 5, 3)), duration=50, loop=65535)
    assert "at most 65535 times" in notes_of(cli, "flip in.gif -o out.webp")
    assert Image.open("out.webp").info["loop"] == 65535
    animate("slow.webp", noise((2, 4, 5, 3)), duration=700_000)
    assert "cut to 655350 ms" in notes_of(cli, "flip slow.webp -o out.gif")
    animate("two.webp", np.uint8([[[0, 1]], [[0, 2]]]), duration=400_000, lossless=True)
    assert "longer than GIF allows" in cli.refuses("pool two.webp --method min --size 2x1 -o a.gif")


@pytest.mark.parametrize("suffix", ["gif", "webp"])
def test_lost_hidden_colours_are_noted(cli, suffix):
    frames = noise((2, 4, 5, 4))
    frames[:, 0, 0] = 9, 9, 9, 0
    animate("in.png", frames)
    assert "transparent pixels are not kept" in notes_of(cli, f"flip in.png -o out.{suffix}")


@pytest.mark.parametrize(
    ("flags", "left_behind"),
    [(1 << 2, [7, 7, 7]), (2 << 2, [4, 5, 6]), (2 << 2 | 1, [8, 8, 8, 0]), (3 << 2, [1, 2, 3])],
    ids=["kept", "background", "transparent", "restored"],
)
def test_what_a_gif_frame_leaves_behind(flags, left_behind):
    def dot(left, flags=0, colours=b""):
        control = struct.pack("<3sBHBx", b"!\xf9\4", flags, 5, 1)
        place = struct.pack("<c4HB", b",", left, 0, 1, 1, 0x80 if colours else 0)
        return control + place + colours + b"\2\2\x44\1\0"  # One pixel, of index 0.

    screen = struct.pack("<6s2H3B", b"GIF89a", 2, 1, 0x80, 1, 0) + bytes([1, 2, 3, 4, 5, 6])
    Path("in.gif").write_bytes(screen + dot(0) + dot(0, flags, b"\7\7\7\b\b\b") + dot(1) + b";")
    assert samples_of("in.gif")[2, 0, 0].tolist() == left_behind


def test_an_animated_avif_can_be_written_twice(cli):
    animate("in.gif", noise((2, 8, 8, 3)), duration=50, loop=2)
    cli("flip in.gif --format avif")
    time.sleep(1)  # Its dates count seconds.
    cli("flip in.gif --format avif")


def test_y4m_is_named(cli):
    Path("in.y4m").write_bytes(b"YUV4MPEG2 W2 H2 F25:1 Cmono\nFRAME\nabcd")
    assert "unsupported y4m video" in cli.refuses("flip in.y4m")


@pytest.mark.parametrize("suffix", ["png", "webp", "avif", "gif"])
def test_only_metadata_that_is_there_is_noted(cli, suffix):
    image, exif = Image.fromarray(noise((8, 8))), Image.Exif()
    exif[271] = "a camera"
    image.save(f"bare.{suffix}")
    image.save(f"in.{suffix}", exif=exif, comment="hello")
    assert "not carried" not in notes_of(cli, f"flip bare.{suffix}")
    lost = "comments" if suffix == "gif" else "EXIF"
    assert f"not carried: {lost}" in notes_of(cli, f"flip in.{suffix}")


@pytest.mark.parametrize("dry_run", ["", "--dry-run"])
@pytest.mark.parametrize(
    ("channels", "suffix", "shape"),
    [(4, "jpg", "4x4x3"), (2, "pgm", "4x4"), (1, "ppm", "4x4x3"), (2, "webp", "4x4x4")],
)
def test_the_report_gives_the_shape_written(cli, dry_run, channels, suffix, shape):
    write_png("in.png", noise((4, 4, channels)))
    report = cli(f"flip in.png -o out.{suffix} {dry_run}").out
    assert f"out.{suffix} ({shape}, uint8)" in report
    assert ("lossy" in report) == (suffix == "jpg")


@pytest.mark.parametrize("suffix", ["gif", "webp"])
def test_the_report_counts_the_frames_written(cli, suffix):
    np.save("in.npy", np.zeros((4, 6, 6, 3), np.uint8))
    report = cli(f"flip in.npy --layout hwc -o out.{suffix} --json").json
    assert report["frames"] == Image.open(f"out.{suffix}").n_frames == 1
    assert "equal neighbours merged: 4 frames became 1" in report["notes"]


def test_a_dry_run_promises_only_what_it_knows(cli):
    assert "there is no folder" in cli.refuses("flip duck.png -o absent/out.png --dry-run")
    cli("flip duck.png -o absent/ --dry-run")
    piped = spawn("flip - -o out.tif --dry-run --json", input=Path("duck.png").read_bytes() * 2)
    assert b'"frames": null' in piped.stdout


def test_step_values_are_checked_before_any_write():
    Path("in.pgm").write_bytes(b"P5 2 1 255\nABP5 1 1 255\nC")
    with pytest.raises(PoolconvError, match="--frame"):
        process("in.pgm", "out.pgm", [Flip()], save_steps="steps")
    assert not Path("out.pgm").exists()


def gif_of_dots(width, height, frames=1):
    """Each frame is one pixel of index 0, at the top left. The background has index 1."""
    screen = struct.pack("<6s2H3B", b"GIF89a", width, height, 0x80, 1, 0) + bytes(range(1, 7))
    return screen + (struct.pack("<c4HB", b",", 0, 0, 1, 1, 0) + b"\2\2\x44\1\0") * frames + b";"


def test_a_still_gif_lies_on_its_background_as_an_animation_does():
    Path("in.gif").write_bytes(gif_of_dots(2, 1))
    assert samples_of("in.gif").tolist() == [[[1, 2, 3], [4, 5, 6]]]


@pytest.mark.parametrize(("side", "frames"), [(12000, 1), (4000, 100)])
def test_a_tiny_gif_with_a_huge_screen_is_refused(cli, side, frames):
    Path("in.gif").write_bytes(gif_of_dots(side, side, frames))
    assert "far too little data" in cli.refuses("pool in.gif")


def test_a_webp_with_an_impossible_canvas_is_refused(cli):
    animate("in.webp", noise((2, 20, 20, 3)))
    data = bytearray(Path("in.webp").read_bytes())
    data[26] = 0x7F
    Path("in.webp").write_bytes(data)
    assert "8323092x20 canvas" in cli.refuses("pool in.webp")
