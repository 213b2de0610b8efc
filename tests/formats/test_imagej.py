"""What we write from ImageJ's stacks, ImageJ opens. Its own verdict needs Debian's `imagej`."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from generators import noise
from support import assert_same

from poolconv.formats.tiff import writer

JAR = Path("/usr/share/java/ij.jar")
REPORTER = """public class Report { public static void main(String[] paths) {
  for (String path : paths) {
    ij.ImagePlus image = new ij.io.Opener().openImage(path);
    ij.process.ImageProcessor last = image.getStack().getProcessor(image.getStackSize());
    System.out.println(image.getNChannels() + " " + image.getNSlices() + " " + image.getNFrames()
      + " " + last.getPixelValue(image.getWidth() - 1, image.getHeight() - 1));
  }
  System.exit(0);
} }"""


def write_stack(axes, dtype="u1", **metadata):
    stack = noise([{"T": 2, "Z": 5, "C": 2, "Y": 8, "X": 6, "S": 3}[a] for a in axes], dtype)
    settings = {"imagej": True, "resolution": (4, 4), "metadata": {"axes": axes, **metadata}}
    tifffile.imwrite("in.tif", stack, **settings)
    return stack


@pytest.mark.skipif(not (JAR.exists() and shutil.which("javac")), reason="needs ImageJ")
def test_imagej_opens_our_stacks(cli, monkeypatch):
    paths, expected = [], []
    for axes, size in ("ZCYX", (2, 5, 1)), ("ZYXS", (3, 5, 1)), ("TZYXS", (3, 5, 2)):
        write_stack(axes)
        for steps in "--pool sum", "--scale 1/4", "--conv sobel-x --compression small":
            for limit in 100, writer._CLASSIC_BYTES:
                with monkeypatch.context() as patch:
                    patch.setattr(writer, "_CLASSIC_BYTES", 1 << 31 if "small" in steps else limit)
                    paths.append(path := f"{len(paths)}.tif")
                    cli(f"run in.tif {steps} -o {path}")
                expected.append([*size, tifffile.imread(path).flat[-1]])
    Path("Report.java").write_text(REPORTER)
    command = ["java", "-Djava.awt.headless=true", "-cp", JAR, "Report.java", *paths]
    lines = subprocess.run(command, capture_output=True, check=True, timeout=100).stdout
    assert [list(map(float, line.split())) for line in lines.splitlines()] == expected


def test_deep_colours_become_channels(cli):
    stack = write_stack("ZYXS", Labels=list("abcde"))
    (note,) = cli("run in.tif --scale 257 -o out.tif --json").json["notes"][1:]
    assert "each colour is a channel" in note
    with tifffile.TiffFile("out.tif") as file:
        assert file.series[0].axes == "ZCYX"
        assert file.imagej_metadata["Labels"][:4] == list("aaab")
        assert_same(file.asarray(), np.moveaxis(stack, 3, 1) * np.uint16(257))


def test_a_huge_stack_has_one_page_that_runs_on(cli, monkeypatch):
    stack = write_stack("TZYX", "u2")
    monkeypatch.setattr(writer, "_CLASSIC_BYTES", 100)
    cli("flip in.tif -o out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert (file.is_bigtiff, len(file.pages)) == (False, 1)
        assert_same(file.asarray(), stack[..., ::-1])
    cli("check in.tif --flip horizontal --expect out.tif")
    assert "--compression fast" in cli("flip in.tif --compression small -o out.tif").out


def test_a_type_that_imagej_lacks_gets_a_note(cli):
    write_stack("ZYX", "u2")
    cli("pool in.tif --method sum -o once.tif")
    notes = cli("pool once.tif --method sum --json").json["notes"]
    assert "ImageJ cannot open int64; --dtype float32 gives a file that it opens" in notes


def test_slice_labels_are_no_private_tags(cli):
    write_stack("ZYX", Labels=list("abcde"))
    assert cli("pool in.tif --json").json["notes"] == []


@pytest.mark.parametrize("axes", ["YX", "TZCYX", "ZYXS"])
def test_an_ome_name_gets_an_ome_description(cli, axes):
    stack = write_stack(axes, unit="um", spacing=3, finterval=0.5)
    cli("run in.tif --flip vertical --pool max,size=1,stride=2 -o out.ome.tif")
    with tifffile.TiffFile("out.ome.tif") as file:
        assert (file.series[0].kind, file.series[0].axes) == ("ome", axes)
        expected = np.flip(stack, y := axes.index("Y"))[(slice(None),) * y + np.s_[::2, ::2]]
        assert_same(file.asarray(), expected)
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    steps = [pixels[key] for key in ("PhysicalSizeX", "PhysicalSizeZ", "TimeIncrement")]
    assert (steps, pixels["PhysicalSizeXUnit"]) == ([0.5, 3, 0.5], "\N{MICRO SIGN}m")


def test_frames_without_a_name_become_omes_slices(cli):
    np.save("in.npy", volume := noise((6, 8, 5)))
    cli("flip in.npy --layout yxz -o out.ome.tif")
    assert_same(tifffile.imread("out.ome.tif"), np.moveaxis(volume, 2, 0)[..., ::-1])
    tifffile.imwrite("in.tif", volume)
    assert "written as OME's Z" in cli("flip in.tif -o out.ome.tif").out
    assert "cannot hold int64" in cli.refuses("flip grid4.txt -o grid.ome.tif")


def test_an_arrays_channels_become_omes_pages(cli):
    np.save("in.npy", stack := noise((2, 2, 3, 4, 6)))
    cli("flip in.npy --layout tczyx -o out.ome.tif")
    with tifffile.TiffFile("out.ome.tif") as file:
        assert (file.series[0].kind, file.series[0].axes, len(file.pages)) == ("ome", "TZCYX", 12)
        assert_same(file.asarray(), stack.swapaxes(1, 2)[..., ::-1])
