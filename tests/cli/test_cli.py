"""One input at the command line: options, messages, the table, and safe writes."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from generators import noise
from PIL import Image
from support import posix_only, spawn

import poolconv
from poolconv.cli.commands import poolconv as group
from poolconv.inputs import Input
from poolconv.runtime.files import Destination


def test_version_and_module():
    assert spawn("--version").stdout.decode().split() == ["poolconv", poolconv.__version__]


@pytest.mark.parametrize("command", ["", *group.commands])
def test_each_help_has_an_example_that_works(cli, command):
    example = re.search(r"^ {4,}poolconv (.+)$", cli(f"{command} -h").out, re.MULTILINE)[1]
    assert cli("", *shlex.split(example.replace("sample_images/", ""))).out


@pytest.mark.parametrize(
    ("line", "absent"),
    [
        ("--help", {"numpy", "rich", "PIL"}),
        ("plan 9x9 --conv sobel-x --json", {"numpy", "rich", "PIL"}),
        ("pool duck.png -q", {"rich", "PIL", "tifffile", "simplejpeg"}),
    ],
)
def test_a_run_imports_only_what_it_needs(line, absent):
    command = [sys.executable, "-X", "importtime", "-m", "poolconv", *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +(\w+)", log))
    assert "click" in imported
    assert not imported & absent


def test_steps_run_in_command_line_order(cli):
    line = (
        "run --flip both grid7.txt -qo --pool --pool=max --flip vertical --conv 2 --pool min,size=1"
    )
    steps = [step["step"].split()[0] for step in cli(f"{line} --json").json["steps"]]
    assert steps == ["flip", "pool", "flip", "conv", "pool"]


def test_both_spellings_of_a_step_agree(cli):
    options = cli(
        "pool duck.png --method avg --size 3x2 --padding 1,0,1,0 --ceil --dry-run --json"
    ).json
    pairs = cli("run duck.png --pool avg,size=3x2,padding=1,0,1,0,ceil=true --dry-run --json").json
    assert options["steps"] == pairs["steps"]
    assert pairs["steps"][0]["step"] == "pool avg,size=3x2,stride=3x2,padding=1,0,1,0,ceil=true"
    assert pairs["steps"][0]["output"] == {"width": 6, "height": 9, "channels": 3}


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("pool duck.png --size 0", 2, "size must be at least 1"),
        ("pool duck.png --size 2,2", 2, "WIDTHxHEIGHT"),
        ("pool duck.png --sise 2", 2, "--size"),
        ("pool duck.png --method maxx", 2, "did you mean 'max'"),
        ("pool duck.png --method mean", 2, "avg"),
        ("pool duck.png --size 2 --padding 2", 1, "holds only padding"),
        ("conv duck.png", 2, "a kernel is needed"),
        ("conv duck.png --kernel sobl-x", 2, "did you mean 'sobel-x'"),
        ("conv duck.png --kernel 1,2;3", 2, "row 2 has 1 number, but row 1 has 2"),
        ("conv duck.png --kernel sobel-x --normalize", 2, "sums to 0"),
        ("conv duck.png --kernel sobel-x --size 5", 2, "only to box and gaussian"),
        ("conv duck.png --kernel missing.txt", 2, "missing.txt: No such file"),
        ("conv duck.png --kernel 1 --bias 1,2", 1, "2 numbers for 3 output channels"),
        ("run duck.png --flip both --pool max,strid=2", 2, "step 2 (--pool): unknown pool key"),
        ("run duck.png --conv box,transpose=true", 2, "transposed convolution is not built"),
        ("conv duck.png --kernel box --transpose", 2, "transposed convolution is not built"),
        ("plan 3x100x200 --layout chw --pool max", 2, "plan 200x100x3"),
        ("run duck.png --conv size=3", 2, "only `plan`"),
        ("run duck.png --pool max --pool max,size=9", 1, "at least 18x18"),
        ("run duck.png", 2, "no steps"),
        ("pool", 2, "no input"),
        ("pool missing.png", 1, "missing.png: No such file"),
        ("pool duck.png -o out.pgn", 2, "--format"),
        ("pool duck.png -o nowhere/out.png", 1, "no folder nowhere"),
        ("pool duck.png -o out.txt", 1, "--gray"),
        ("pool duck.png --size 3 --stride 2 --strict", 1, "drop 31 pixels"),
        ("pool duck.png --max-pixels 255", 1, "--max-pixels"),
        ("pool duck.png -j 0", 2, "at least 1"),
    ],
)
def test_bad_input_gets_one_line(cli, line, status, message):
    assert message in cli.refuses(line, status=status)


def test_a_channel_mismatch_names_both_shapes(cli):
    np.save("w.npy", np.ones((8, 5, 3, 3)))
    message = cli.refuses("conv duck.png --kernel w.npy -o out.npy")
    assert "(8, 5, 3, 3)" in message
    assert "16x16x3" in message


def test_a_failure_is_a_json_record_too(cli):
    outcome = cli.attempt("pool missing.png --json")
    assert (outcome.status, outcome.json["status"]) == (1, "failed")
    assert "missing.png" in outcome.json["error"]


def test_the_table_says_which_operation_ran(cli):
    assert "cross-correlation" in cli("conv duck.png --kernel emboss --dry-run").out
    assert "true convolution" in cli("conv duck.png --kernel emboss --flip-kernel --dry-run").out


@pytest.mark.parametrize("columns", ["80", "40"])
def test_no_number_is_cut_in_a_narrow_ascii_table(columns):
    step = "size=1111x1001,stride=1234,padding=1001,1002,1003,1004,channels=512"
    settings = os.environ | {"PYTHONIOENCODING": "ascii", "COLUMNS": columns}
    out = spawn(f"plan 21345x17654x3 --conv {step}", env=settings).stdout.decode("ascii")
    table = [line for line in out.splitlines() if line.startswith(("|", "+"))]
    assert max(map(len, table)) <= 80
    for text in "21345x17654x3", "1111x1001", "1234", "1001 top", "1004 right", "19x16x512":
        assert text in "\n".join(table)


@posix_only
def test_names_stay_text(cli):
    name = "a[red] :smile: 100%\x1b[31m\n.png"
    os.rename("duck.png", name)
    assert "a[red] :smile: 100%\\x1b[31m\\n.pool.png" in cli("pool", name).out
    assert cli("pool --json", name).json["input"] == name


@posix_only
@pytest.mark.parametrize("spelling", ["duck.png", "./sub/../duck.png", "soft.png", "hard.png"])
def test_an_input_is_never_replaced(cli, spelling):
    os.mkdir("sub")
    os.symlink("duck.png", "soft.png")
    os.link("duck.png", "hard.png")
    for option in "-o", "--figure":
        assert "also an input" in cli.refuses(
            f"pool duck.png --overwrite {option} {spelling}", status=2
        )
    with open("duck.png", "rb") as source:
        assert spawn(f"pool - -o {spelling}", stdin=source).returncode == 2


def test_nor_is_a_kernel_file_or_an_input_of_the_api(cli):
    assert "also an input" in cli.refuses(
        "conv grid7.txt --kernel grid4.txt -o grid4.txt", status=2
    )
    assert "also an input" in cli.refuses("pool duck.png -o .", status=2)
    with pytest.raises(poolconv.PoolconvError, match="also an input"):
        poolconv.process("duck.png", Path("duck.png"), poolconv.Pool())


def test_a_chosen_name_replaces_only_the_same_content(cli):
    cli("pool duck.png")
    first = Path("duck.pool.png").read_bytes()
    cli("pool duck.png")
    assert "--overwrite" in cli.refuses("pool duck.png --size 4")
    assert "Skipped" in cli("pool duck.png --size 4 --skip-existing").out
    assert Path("duck.pool.png").read_bytes() == first
    cli("pool duck.png --size 4 --overwrite")
    assert Path("duck.pool.png").read_bytes() != first
    cli("pool duck.png -o duck.pool.png")
    assert Path("duck.pool.png").read_bytes() == first


@posix_only
def test_replacing_keeps_the_link_and_the_permissions(cli):
    Path("private.png").touch(0o600)
    os.symlink("private.png", "link.png")
    cli("pool duck.png -o link.png")
    assert Path("link.png").is_symlink()
    assert (os.stat("private.png").st_mode & 0o777, os.stat("private.png").st_size > 0) == (
        0o600,
        True,
    )


def test_a_failed_write_leaves_the_old_file(cli):
    np.save("in.npy", [[1.0, np.nan]])
    Path("out.png").write_text("old")
    cli.refuses("flip in.npy --range clip -o out.png")
    assert Path("out.png").read_text() == "old"


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "npy", "avif"])
@pytest.mark.parametrize("compression", ["fast", "small"])
def test_bytes_do_not_depend_on_jobs(cli, tiny_tiles, suffix, compression):
    np.save("in.npy", noise((150, 130, 3)))
    tiny_tiles(20_000)
    for jobs in 1, 4:
        cli(
            f"run in.npy --conv gaussian,sigma=1.1 -j {jobs} -o {jobs}.{suffix} --compression",
            compression,
        )
    assert Path(f"1.{suffix}").read_bytes() == Path(f"4.{suffix}").read_bytes()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("po", "pool"),
        ("pool --met", "--method"),
        ("pool --method me", "median"),
        ("run --conv sch", "scharr-x"),
    ],
)
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": f"poolconv {typed}", "COMP_CWORD": str(len(typed.split()))}
    result = spawn("", env=os.environ | words | {"_POOLCONV_COMPLETE": "bash_complete"})
    assert f"plain,{offered}" in result.stdout.decode().split()


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("pool duck.png --method mxa", "max"),
        ("pool duck.png --method average", "avg"),
        ("flip duck.png --axis horiz", "horizontal"),
        ("flip duck.png --axis transpose", "diagonal"),
        ("pool duck.png --kernel-size 3", "--size"),
        ("run duck.png --pool max,transpose=true", None),
        ("run duck.png --conv box,direction=up", None),
        ("pool duck.png --method random", None),
        ("pool duck.png --rotate 90", None),
    ],
)
def test_hints_are_never_far_fetched(cli, line, hint):
    _, asks, suggested = cli.refuses(line, status=2).lower().partition("did you mean")
    assert hint in suggested if hint else not asks


def test_a_plan_hints_that_a_lone_weight_is_no_size(cli):
    assert "write size=7" in cli("plan 224x224x3 --conv 7,stride=2").out
    assert "write size=7" in cli("plan 224x224x3 --conv 7,stride=2 --json").json["notes"][0]
    assert "Note" not in cli("plan 224x224x3 --conv size=7 --conv 1 --conv 2.5 --conv box").out


def test_pixels_in_gaps_are_told_from_those_along_edges(cli):
    phrase = "2352 pixels (2241 between windows; edges: 1 bottom, 1 right)"
    assert phrase in cli("plan 56x56 --conv size=1,stride=2").out
    assert "111 pixels (1 bottom, 1 right)" in cli("plan 56x56 --conv size=3,stride=2").out


@pytest.mark.parametrize("channels", [2, 4])
def test_a_figure_marks_winners_in_alpha_as_a_channel(cli, channels):
    Image.fromarray(noise((8, 8, channels))).save("in.png")
    cli("pool in.png --alpha channel --figure figure.png")
    assert Image.open("figure.png").width > 8


@pytest.mark.parametrize("suffix", ["ome.tif", "OME.TIFF"])
def test_a_double_suffix_stays_whole(cli, suffix):
    Image.open("duck.png").save(f"a.{suffix}")
    assert cli(f"pool a.{suffix} --save-steps steps --json").json["output"] == f"a.pool.{suffix}"
    assert os.listdir("steps") == ["a.1-pool.npy"]


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_an_unfinished_file_is_no_more_readable_than_the_one_it_replaces(mode):
    Path("old.png").touch()
    os.chmod("old.png", mode)
    with Destination("old.png").open():
        (partial,) = Path().glob(".*.part")
        assert partial.stat().st_mode & 0o777 & ~mode == 0
    assert os.stat("old.png").st_mode & 0o777 == mode


@posix_only
def test_a_new_file_has_the_usual_permissions(cli):
    Path("usual").touch()
    cli("pool duck.png")
    assert os.stat("duck.pool.png").st_mode == os.stat("usual").st_mode


@pytest.mark.parametrize("line", ["pool duck.png", "pool . -o out", "plan duck.png --pool max"])
def test_a_bug_shows_its_traceback_on_request(cli, monkeypatch, line):
    monkeypatch.setattr(Input, "__init__", lambda *_, **__: 1 / 0)
    monkeypatch.delenv("POOLCONV_DEBUG", raising=False)
    (message,) = cli.attempt(line).err.splitlines()
    assert "POOLCONV_DEBUG=1" in message
    monkeypatch.setenv("POOLCONV_DEBUG", "1")
    outcome = cli.attempt(line)
    assert (outcome.status, "Traceback" in outcome.err) == (1, True)
