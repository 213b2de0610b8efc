"""What a learner meets first: typed rows, the uses of pixels, and the help."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import poolconv
from poolconv import Conv, Pool


@pytest.mark.parametrize(
    "rows",
    [
        "1,3;2,4",
        "1 3; 2 4",
        "1 3 / 2 4",
        "[[1, 3], [2, 4]]",
        "tensor([[1., 3.], [2., 4.]])",
        "1,3\n2,4",
    ],
)
def test_typed_rows_go_to_standard_output(cli, rows):
    before = sorted(os.listdir())
    outcome = cli("pool --method avg", rows)
    assert (outcome.out, "Wrote standard output" in outcome.err) == ("2.5\n", True)
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize(
    "rows",
    [
        "A = [1 3; 2 4];",
        "x = np.array([[1, 3], [2, 4]])",
        r"\begin{bmatrix}1&3\\2&4\end{bmatrix}",
        "[4 12; 8 16] / 4",
        "'1,3;2,4'",
        "\u201c1,3;2,4\u201d",
    ],
)
def test_pasted_rows(cli, rows):
    assert cli("pool -q", rows).out == "4\n"


@pytest.mark.parametrize(
    ("slip", "hint"),
    [
        ("--kernel 1,2", "as in --conv KERNEL"),
        ("--conv 1,2 --flip-kernel", "flip-kernel=true"),
        ("--pool", "--pool needs its method"),
    ],
)
def test_a_step_in_the_other_spelling_gets_a_hint(cli, slip, hint):
    assert hint in cli.refuses(f"check 1,2 {slip} --expect 5", status=2)


def test_small_channels_are_shown_as_numbers(cli):
    np.save("x.npy", np.arange(8).reshape(2, 2, 2))
    shown = " ".join(cli("pool x.npy --layout chw --show -q").out.split())
    assert shown.count("channel 1") == 2 and "4 5 6 [7]" in shown


def test_rows_may_begin_with_a_minus(cli):
    assert cli("conv -1,2,4 --kernel -1,1 -q").out == "3 2\n"
    assert cli("run --conv -1,1 -q -0.5,2").out == "2.5\n"


def test_every_command_takes_rows(cli):
    assert "The max is 4" in cli("explain 1,3;2,4 --pool max --row 0 --col 0").out
    assert "agrees" in cli("check 1,3;2,4 --pool max --expect 4").out
    assert cli("plan 1,3,5;2,4,6 --pool max --json").json["unread"]["right"] == 1
    cli("flip 1,3;2,4 -o out/ --figure flip.svg")
    assert Path("out/rows.txt").read_text() == "3 1\n4 2\n"
    assert poolconv.explain("1,3;2,4", Pool(), 0, 0).value == 4


def test_a_file_comes_before_rows(cli):
    Path("1,2").write_text("5 6\n")
    assert cli("flip 1,2 -o - -q").out == "6 5\n"


@pytest.mark.parametrize("name", ["2024", "2024/01", "1,2.png", "01 02.txt", "1 2/", "./1,2"])
def test_a_missing_file_is_not_taken_for_rows(cli, name):
    assert "the rows" not in cli.refuses("flip", name)


def test_rows_that_go_wrong(cli):
    assert "the rows '1,3;2': row 2 has 1 number" in cli.refuses("pool 1,3;2")
    assert "neither a size" in cli.refuses("plan 224,224 --pool max")
    outcome = cli.attempt("flip duck.png 1,2 -o out")
    assert (outcome.status, os.listdir("out")) == (1, ["duck.png"])


@pytest.mark.parametrize(
    ("steps", "least", "most"),
    [
        ("--conv size=3", 1, 9),
        ("--conv size=3,padding=1", 4, 9),
        ("--conv size=3,padding=full", 9, 9),
        ("--conv size=3,stride=2", 1, 4),
        ("--pool max", 0, 1),
        ("--conv size=3 --conv size=3", 1, 49),
    ],
)
def test_uses(cli, steps, least, most):
    assert cli(f"plan 7x7 {steps} --json").json["uses"] == {"least": least, "most": most}
    assert re.search(
        rf"Each input pixel is used ({least} to )?{most} time", cli(f"plan 7 {steps}").out
    )


def test_uses_in_python_and_at_the_extremes():
    assert poolconv.plan((3, 5), Conv(size=3)).uses.columns == [1, 2, 3, 2, 1]
    assert poolconv.plan((4, 4), Pool(size=(2, 2, 2)), slices=3).uses[:2] == (0, 1)
    assert poolconv.plan((9, 9), [Conv(size=3, padding=1)] * 100).uses.most > 10**90
    assert poolconv.plan((10**8, 2), Pool()).uses is None


def test_help_is_in_groups(cli):
    text = cli("pool --help").out
    headings = re.findall(r"^(\w[\w ]*):$", text, re.MULTILINE)
    assert headings == ["The step", "Output", "Reading", "Many files", "Showing"]
    assert re.findall(r"^  (--\w+)", text, re.MULTILINE)[:3] == ["--method", "--size", "--stride"]
