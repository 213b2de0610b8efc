"""What differs on Windows. Most of it must hold everywhere."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND, SAMPLES, spawn

from poolconv.runtime.names import as_the_disk_sees

windows_only = pytest.mark.skipif(os.name != "nt", reason="needs Windows")


def test_suggested_steps_can_be_pasted_into_the_shell(cli):
    report = cli.attempt("check grid4.txt --conv 1,2,0;0,1,0;0,0,3 --expect 18,33;17,41").out
    program = subprocess.list2cmdline(COMMAND)
    line = f'{program} check grid4.txt {report.splitlines()[-1]} --expect "18,33;17,41"'
    assert subprocess.run(line, shell=True, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("platform", "other"), [("win32", "CAF\xc9.png"), ("darwin", "Cafe\u0301.png")]
)
def test_names_that_one_disk_takes_for_the_same(monkeypatch, platform, other):
    monkeypatch.setattr(sys, "platform", platform)
    assert as_the_disk_sees(other) == as_the_disk_sees("caf\xe9.png")


@pytest.mark.skipif(sys.platform == "linux", reason="its names differ by case")
def test_a_figure_cannot_replace_the_result(cli):
    assert "different files" in cli.refuses("pool duck.png -o Same.png --figure same.png", status=2)


@windows_only
def test_a_list_in_a_code_page_or_on_two_drives(cli):
    Path("list").write_bytes("caf\xe9.png".encode("cp850"))
    assert "chcp 65001" in cli.refuses("pool --files-from list -o out", status=2)
    Path("list").write_text("C:/a.png\nD:/b.png")
    assert "drives" in cli.refuses("pool --files-from list -o out", status=2)


def test_the_null_device_is_no_terminal(cli):
    cli("pool duck.png --format png -o", os.devnull.upper() if os.name == "nt" else os.devnull)
    assert spawn("pool duck.png -o -", stdout=subprocess.DEVNULL).returncode == 0


@pytest.mark.parametrize(
    "line", ["flip -o - --format npy", "pool --json -o o.png", "pool -o o.png"]
)
def test_a_closed_pipe_is_quiet(line):
    reading, writing = os.pipe()
    os.close(reading)
    outcome = spawn(line, SAMPLES / "harbour.png", stdout=writing)
    os.close(writing)
    assert (outcome.returncode, outcome.stderr) == (141, b"")


def test_a_pattern_in_a_folder_with_brackets(cli):
    os.mkdir("set [1]")
    shutil.copy("duck.png", "set [1]")
    cli("pool -o out/", os.path.join("set [1]", "*.png"))
    assert os.listdir("out") == ["duck.png"]
    assert "Invalid argument" not in cli.refuses("pool -o out/", os.path.join("set [1]", "*.jpg"))
