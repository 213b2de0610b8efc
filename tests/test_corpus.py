"""Public test files, if POOLCONV_CORPUS names a folder with them."""

import os
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, assert_same, read_png, samples_of

CORPUS = Path(os.environ.get("POOLCONV_CORPUS", ROOT.parent / "shared" / "corpus"))
REFUSED = {"ultrahdr.jpg": "corrupt JPEG", "colors_hdr_rec2020.avif": "unsupported 10-bit"}


def files(pattern):
    paths = [p for p in sorted(CORPUS.glob(pattern)) if p.suffix not in ("", ".md", ".npy")]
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


@files("[elp][xi]*/*")
def test_other_files_are_written_back_or_refused_by_name(cli, path):
    if path.name in REFUSED:
        assert REFUSED[path.name] in cli.refuses("flip", path)
        return
    cli("run --flip both --flip both -o out.tif", path)
    if not path.name.startswith("flower_small.g"):  # Their maxval is scaled up in a TIFF.
        assert_same(samples_of("out.tif", frame=0), samples_of(path, frame=0))
    assert cli("flip --json", path).json["status"] == "written"
