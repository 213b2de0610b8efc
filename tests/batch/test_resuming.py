"""`--skip-existing` never mixes the results of two different commands."""

import os
from pathlib import Path

import numpy as np
import pytest
from generators import noise
from PIL import Image

from poolconv.batch import runner


def begin(cli, line, count=6):
    """A batch that was stopped before its last file."""
    os.makedirs("in", exist_ok=True)
    for number in range(count):
        Image.fromarray(np.roll(noise((24, 24, 3)), number)).save(f"in/{number}.png")
    cli(f"{line} in -o out")
    max(Path("out").iterdir()).unlink()


@pytest.mark.parametrize("format", ["png", "jpeg", "tiff", "gif", "npy"])
@pytest.mark.parametrize("change", ["--size 4", "--method avg", "--gray"])
def test_other_steps_stop_the_batch_first(cli, format, change):
    begin(cli, f"pool --format {format}")
    line = f"pool in -o out --format {format} --skip-existing"
    for more in "", "--dry-run":
        assert "is not what this command makes" in cli.refuses(f"{line} {change} {more}")
    assert "5 skipped, 1 planned" in cli(f"{line} --dry-run").out
    assert "1 written, 5 skipped" in cli(line).out


def test_another_type_stops_it_too(cli):
    begin(cli, "pool --format npy")
    cli.refuses("pool in -o out --format npy --dtype int16 --skip-existing")


def test_the_same_pixels_in_other_bytes_are_finished(cli):
    begin(cli, "pool")
    for path in Path("out").iterdir():
        before = path.read_bytes()
        Image.open(path).quantize(256, Image.Quantize.MAXCOVERAGE).save(path)  # Few enough to fit.
        assert path.read_bytes() != before
    assert "1 written, 5 skipped" in cli("pool in -o out --skip-existing").out


def test_floats_may_differ_in_their_last_bits(cli):
    line = "conv --kernel gaussian --sigma 1.2 --format npy --layout chw"
    begin(cli, line)
    for path in Path("out").iterdir():
        np.save(path, np.nextafter(np.load(path), 0))
    cli.refuses(f"{line.replace('1.2', '1.21')} in -o out --skip-existing")
    assert "1 written" in cli(f"{line} in -o out --skip-existing").out


def test_only_one_file_is_done_again(cli, monkeypatch):
    begin(cli, "pool")
    opened, real = [], runner.Input
    monkeypatch.setattr(
        runner, "Input", lambda path, *a, **k: opened.append(path) or real(path, *a, **k)
    )
    cli("pool in -o out --skip-existing")
    assert len(opened) == 2


def test_a_blank_file_proves_nothing(cli):
    os.mkdir("in")
    for name in "abcdefgh":
        Image.new("RGB", (24, 24), "navy").save(f"in/-{name}.png")
    begin(cli, "pool", count=2)
    cli.refuses("pool in -o out --method avg --skip-existing")


def test_a_fresh_shard_checks_the_other_shards(cli):
    begin(cli, "pool --shard 1/2", count=12)
    cli.refuses("pool in -o out --shard 2/2 --size 4 --skip-existing")
    assert "skipped" not in cli("pool in -o out --shard 2/2 --skip-existing").out


def test_an_empty_output_is_done_again(cli):
    begin(cli, "pool")
    whole = Path("out/0.png").read_bytes()
    Path("out/0.png").write_bytes(b"")
    assert "2 written, 4 skipped" in cli("pool in -o out --skip-existing").out
    assert Path("out/0.png").read_bytes() == whole


def test_steps_that_fit_no_finished_file_stop_the_batch(cli):
    begin(cli, "pool")
    assert "no finished file" in cli.refuses("pool in -o out --size 30 --skip-existing")


def test_outputs_that_are_no_pictures_stop_the_batch(cli):
    begin(cli, "pool")
    for path in Path("out").iterdir():
        path.write_text("something else")
    cli.refuses("pool in -o out --skip-existing")
