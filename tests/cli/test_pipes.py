"""Real processes, joined by real pipes."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from generators import noise
from PIL import Image
from support import COMMAND, assert_same, posix_only, spawn


@pytest.mark.parametrize("format", ["png", "tiff", "ppm", "bmp", "webp", "npy"])
def test_pictures_pass_through(format):
    first = spawn(f"flip - --format {format}", input=Path("duck.png").read_bytes())
    second = spawn("flip - --format png --json", input=first.stdout)
    assert b"Wrote standard output" in first.stderr
    assert json.loads(second.stderr)["status"] == "written"
    assert_same(
        np.asarray(Image.open(io.BytesIO(second.stdout))), np.asarray(Image.open("duck.png"))
    )


def test_text_passes_through():
    assert spawn("pool -", input=b"1 3 2 0\n4 6 1 1\n").stdout == b"6 2\n"


@pytest.mark.parametrize("kernel", ["sobel-x", "box"])
def test_a_pipe_of_npy_equals_one_run(kernel):
    convolved = spawn(f"conv - --kernel {kernel} --format npy", input=Path("duck.png").read_bytes())
    piped = spawn("pool - --method avg --size 3", input=convolved.stdout)
    whole = spawn(f"run duck.png --conv {kernel} --pool avg,size=3 --format npy -o -")
    assert piped.stdout == whole.stdout
    assert np.load(io.BytesIO(whole.stdout)).shape == (4, 4, 3)


@posix_only
@pytest.mark.parametrize(
    "line",
    ["flip big.npy -o -", "flip big.npy", "flip big.npy --json", "kernels", "flip . -o out --json"],
)
def test_a_closed_pipe_ends_quietly(line):
    np.save("big.npy", noise((600, 600)))
    reader, writer = os.pipe()
    os.close(reader)
    result = spawn(line, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("line", ["pool duck.png -o -", "pool duck.png -o /dev/full", "kernels"])
def test_a_full_disk_is_a_clear_error(line):
    with open("/dev/full", "wb") as full:
        result = spawn(line, stdout=full)
    assert result.returncode == 1
    assert result.stderr.endswith(b"No space left on device\n")
    assert result.stderr.count(b"\n") == 1


@posix_only
@pytest.mark.parametrize("suffix", ["png", "tif", "npy"])
def test_a_write_that_fails_midway_leaves_nothing(suffix):
    import resource

    np.save("big.npy", noise((600, 600)))
    before = sorted(os.listdir())
    result = spawn(
        f"flip big.npy -o out.{suffix}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert (result.returncode, sorted(os.listdir())) == (1, before)
    assert f"cannot write out.{suffix}" in result.stderr.decode()


@posix_only
def test_binary_data_never_reaches_a_terminal():
    controller, terminal = os.openpty()
    refused, text = (
        spawn("pool duck.png -o -", stdout=terminal),
        spawn("pool grid4.txt -o -", stdout=terminal),
    )
    assert (refused.returncode, text.returncode) == (2, 0)
    assert os.read(controller, 1000).split() == [b"6", b"2", b"7", b"9"]


@posix_only
def test_standard_output_by_another_name_holds_only_data():
    assert spawn("pool grid4.txt -o /dev/stdout").stdout == b"6 2\n7 9\n"
    Path("log.txt").write_bytes(b"earlier\n")
    with open("log.txt", "ab") as log:
        spawn("pool grid4.txt -o /dev/stdout", stdout=log)
    assert Path("log.txt").read_bytes() == b"earlier\n6 2\n7 9\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [("pngtopnm", "pnmtopng"), ("convert - miff:- | convert - tiff:-", "convert - png24:-")],
)
@posix_only
def test_between_other_programs(before, after):
    if not (
        shutil.which(after.split()[0]) and shutil.which("mogrify" if "convert" in after else before)
    ):
        pytest.skip("the program is not installed")
    pipeline = (
        f"<duck.png {before} | {subprocess.list2cmdline(COMMAND)} flip - -q | {after} >out.png"
    )
    subprocess.run(pipeline, shell=True, check=True)
    assert_same(
        np.asarray(Image.open("out.png").convert("RGB")),
        np.asarray(Image.open("duck.png"))[:, ::-1],
    )


@posix_only
def test_other_open_descriptors_are_appended_to():
    Path("log.txt").write_bytes(b"earlier\n")
    with open("log.txt", "ab") as log:
        spawn("pool grid4.txt -o /dev/stderr", stderr=log)
        spawn(f"pool grid4.txt -o /dev/fd/{log.fileno()}", pass_fds=[log.fileno()])
    assert Path("log.txt").read_bytes() == b"earlier\n6 2\n7 9\n6 2\n7 9\n"


def spawn_without(descriptors, line):
    return spawn(line, preexec_fn=lambda: [os.close(number) for number in descriptors])


@posix_only
@pytest.mark.parametrize("closed", [[1], [2], [0, 1, 2]])
@pytest.mark.parametrize("line", ["pool grid4.txt -o out/grid4.txt", "pool grid?.txt -o out"])
def test_closed_streams_stop_no_file(closed, line):
    os.mkdir("out")
    result = spawn_without(closed, line)
    assert (result.returncode, result.stderr) == (0, b"")
    assert Path("out/grid4.txt").read_bytes() == b"6 2\n7 9\n"


@posix_only
@pytest.mark.parametrize(
    ("closed", "line", "message"),
    [
        (0, "pool -", b"standard input: it is empty"),
        (1, "pool duck.png -o -", b"cannot write standard output"),
        (1, "pool duck.png -o /dev/stdout", b"cannot write standard output"),
        (2, "pool missing.png -o -", b""),
    ],
)
def test_data_on_a_closed_stream_is_a_failure(closed, line, message):
    result = spawn_without([closed], line)
    assert (result.returncode, result.stdout) == (1, b"")
    assert message in result.stderr
