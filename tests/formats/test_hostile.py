"""Damaged files, nonsense and absurd sizes."""

import struct
import subprocess
import sys
import zlib
from pathlib import Path

import png
import pytest
import tifffile
from generators import noise
from PIL import Image
from support import ROOT, posix_only


@posix_only
def test_fuzzing_finds_no_fault():
    result = subprocess.run(
        [sys.executable, ROOT / "tests" / "fuzz.py"], capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("2100 cases, 0 faults\n", "")


@pytest.mark.parametrize(
    "line",
    [
        "conv duck.png --kernel box --padding 999999999",
        "conv duck.png --kernel box --dilation 999999999 --padding same",
        "conv duck.png --kernel box --dilation 999999999",
        "conv duck.png --kernel box --dilation 10000 --padding same",
        "pool duck.png --size 999999999 --ceil",
        "pool duck.png --size 99999 --padding same",
        "plan 999999999x999999999 --pool max",
        "plan 9x9 --conv size=3,channels=999999999",
    ],
)
def test_absurd_sizes_are_refused(cli, line):
    assert "--max-pixels" in (message := cli.refuses(line)) or "at least" in message


@pytest.mark.parametrize("option", ["--size 99999", "--sigma 9999"])
def test_absurd_blurs_are_refused(cli, option):
    assert "at most 1023" in cli.refuses(f"conv duck.png --kernel gaussian {option}", status=2)


@pytest.mark.parametrize("side", [20_000, 60_000])
def test_a_huge_header_on_a_tiny_file_is_refused(cli, side):
    header = struct.pack(">IIBBBBB", side, side, 16, 6, 0, 0, 0)
    with open("huge.png", "wb") as file:
        png.write_chunks(file, [(b"IHDR", header), (b"IDAT", zlib.compress(b"\0")), (b"IEND", b"")])
    Path("huge.ppm").write_bytes(f"P6 {side} {side} 255\nabc".encode())
    for suffix, old, new in (
        ("jpg", struct.pack(">HH", 17, 19), struct.pack(">HH", side, side)),
        ("bmp", struct.pack("<II", 19, 17), struct.pack("<II", side, side)),
        ("gif", struct.pack("<HH", 19, 17), struct.pack("<HH", side, side)),
    ):
        path = Path(f"huge.{suffix}")
        Image.fromarray(noise((17, 19, 3))).save(path)
        path.write_bytes(path.read_bytes().replace(old, new))
    tifffile.imwrite("huge.tif", noise((17, 19)), compression="zlib", metadata=None)
    with tifffile.TiffFile("huge.tif", mode="r+") as file:
        for tag in "ImageWidth", "ImageLength", "RowsPerStrip":
            file.pages.first.tags[tag].overwrite(side)
    for path in Path().glob("huge.*"):
        assert path.name in cli.refuses(f"flip {path}")
