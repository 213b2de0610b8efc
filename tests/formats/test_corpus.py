"""Public test files, if POOLCONV_CORPUS names a folder with them."""

import os
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from gdal_oracle import assert_read_as_by_gdal
from PIL import Image
from support import ROOT, assert_same, read_png, samples_of

CORPUS = Path(os.environ.get("POOLCONV_CORPUS", ROOT.parent / "shared" / "corpus"))
REFUSED = {"ultrahdr.jpg": "corrupt JPEG", "colors_hdr_rec2020.avif": "unsupported 10-bit"}


def files(*patterns):
    found = sorted(path for pattern in patterns for path in CORPUS.glob(pattern))
    paths = [p for p in found if p.suffix not in ("", ".md", ".npy")]
    return pytest.mark.parametrize("path", paths, ids=[path.name for path in paths])


@files("pngsuite/[!x]*.png")
def test_pngsuite_flips_exactly(cli, path):
    cli("flip -o out.png", path)
    assert_same(read_png("out.png"), read_png(path)[:, ::-1])


@files("pngsuite/x*.png")
def test_broken_pngsuite_is_refused(cli, path):
    assert "corrupt PNG" in cli.refuses("flip", path)


@files("generated/*.tif")
def test_tiffs_with_known_readings(path):
    np.testing.assert_array_equal(samples_of(path), np.load(path.with_suffix(".npy")))


@files("rasterio/*", "rio-tiler/*")
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_maps_are_read_as_by_gdal(path):
    if path.name != "goes.tif":
        assert_read_as_by_gdal(path)
        return
    with rasterio.open(path) as file:  # It is JPEG, whose colours each libjpeg spreads its own way.
        errors = np.moveaxis(file.read(), 0, 2) - samples_of(path, nodata="none").astype(int)
    assert np.abs(errors).mean() < 0.2


@files("imagej/*", "galaxy/*", "viv/*")
def test_stacks_keep_their_axes_and_samples(cli, path):
    cli("flip -o out.tif", path)
    with tifffile.TiffFile(path) as before, tifffile.TiffFile("out.tif") as after:
        old, new = before.series[0], after.series[0]
        assert (new.axes, new.kind) == (old.axes, old.kind)
        assert_same(new.asarray(), np.flip(old.asarray(), old.axes.index("X")))


@files("jpeg-decoder/*")
def test_odd_jpegs_are_read_as_by_pillow(path):
    assert_same(samples_of(path), np.asarray(Image.open(path)))


@files("exif-orientation/*", "lib*/*", "pillow/*")
def test_other_files_are_written_back_or_refused_by_name(cli, path):
    if path.name in REFUSED:
        assert REFUSED[path.name] in cli.refuses("flip", path)
        return
    cli("run --flip both --flip both -o out.tif", path)
    if not path.name.startswith("flower_small.g"):  # Their maxval is scaled up in a TIFF.
        assert_same(samples_of("out.tif", frame=0), samples_of(path, frame=0))
    assert cli("flip --json", path).json["status"] == "written"
