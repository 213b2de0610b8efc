"""Grids and kernels as people type, paste and export them."""

from pathlib import Path

import numpy as np
import pytest
from support import samples_of

from poolconv import Conv

SPELLINGS = {
    "spaces": "1  -2.5 3\n4 5 60\n",
    "tabs": "1\t-2.5\t3\n4\t5\t60",
    "tabs and spaces": "1 \t-2.5\t 3\n4 5\t60",
    "commas": "1, -2.5, 3,\n4,5,60,\n",
    "semicolons": "1;-2,5;3\n4;5;60\n;;\n",
    "tabs with decimal commas": "1\t-2,5\t3\n4\t5\t60\n",
    "quoted": '"1","-2,5","3"\n"4","5","60"\n',
    "windows": "\ufeff1 -2.5 3\r\n\r\n4 5 60\r\n",
    "old mac": "1 -2.5 3\r4 5 60\r",
    "comments": "# my grid\n1 -2.5 3  # first\n% more\n4 5 60 // last\n",
    "title": "Kernel (2 rows), week 3:\n1 -2.5 3\n4 5 60\n",
    "markdown": "```text\n1 -2.5 3\n4 5 60\n```\n",
    "header": "sep=;\na;b;c\n1;-2.5;3\n4;5;60\n",
    "empty first column": ",1,-2.5,3\n,4,5,60\n",
    "list": "[[1, -2.5, 3], [4, 5, 60]]",
    "assignment": "k = np.array([\n  [1, -2.5, 3],\n  [4, 5, 60],\n], dtype=np.float32)",
    "printed": "[[ 1.  -2.5\n   3. ]\n [ 4.   5.  60. ]]",
    "tensor": "tensor([[[[ 1.0, -2.5,  3.0],\n  [ 4.0,  5.0, 60.0]]]])",
    "matlab": "A = [1 -2.5 3; 4 5 60];",
    "as typed": "1,-2.5,3;4,5,60",
    "rows ended by semicolons": "1 -2.5 3;\n4 5 60;\n",
    "fractions": "2/2 -5/2 +3\n4 5 6e1",
    "unicode": "1 \N{MINUS SIGN}2.5\N{NO-BREAK SPACE}3\n4 5 60",
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_numbers(text):
    Path("GRID.TXT").write_bytes(text.encode())
    expected = [[1, -2.5, 3], [4, 5, 60]]
    assert samples_of("GRID.TXT").tolist() == expected
    assert Conv("GRID.TXT").kernel == Conv(expected).kernel


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 3\n\n4 5\n", "row 2 (line 3) has 2 numbers, but row 1 has 3"),
        ("1,2,3\n4,,6\n", "row 2: a cell is empty"),
        ("1\t2\t3\n4\t\t6\n", "row 2: a cell is empty"),
        ("1 2\n3 x\n", "row 2: 'x' is not a number"),
        ("l 2 3\n4 5 6\n", "row 1: 'l' is not a number"),
        ("1,5 2,5\n3,5 4,5\n", "row 1 parts its numbers with both commas and spaces"),
        ("1,5;2,5\n", "row 1 could be one row with decimal commas"),
        ("1;1.234\n2;3\n", "row 1: '1.234' could be a decimal or grouped thousands"),
        ('1,"1,234"\n2,3\n', "row 1: '1,234' could be a decimal or grouped thousands"),
        ("1,#DIV/0!\n2,#N/A\n", "row 1: '#DIV/0!' is not a number"),
        (",0,1\n0,5,6\n", "row 1: a cell is empty"),
        ("[[1 2 ... 8 9]]", "'...' is not a number"),
        ("[[[1,2],[3,4]],[[5,6],[7,8]]]", "more than two axes"),
        ("1,2\n3,(4)\n", "row 1 has numbers outside the brackets"),
        ("about 1,2\n3,4\n", "row 1: 'about' is not a number"),
        ("[[1,2],[3,4", "brackets do not match"),
        ("1 1/0\n", "divides by zero"),
        ("1 99999999999999999999\n", "beyond 64 bits"),
        ("just words\n", "no rows of numbers"),
        ("", "empty"),
    ],
)
def test_doubtful_text_is_refused_by_row(cli, text, message):
    Path("grid.csv").write_text(text)
    assert message in cli.refuses("flip grid.csv")


def test_utf16_is_named(cli):
    Path("grid.txt").write_text("1 2\n3 4\n", "utf-16")
    assert "UTF-8" in cli.refuses("flip grid.txt")


def test_large_whole_numbers_stay_exact(cli):
    Path("grid.txt").write_text("9007199254740993 -9007199254740995\n")
    assert cli("flip grid.txt -o -").out == "-9007199254740995 9007199254740993\n"


@pytest.mark.parametrize("suffix", ["txt", "csv", "tsv"])
def test_floats_survive_a_round_trip(cli, suffix):
    values = np.array([[0.1, 1 / 3, 1e-300], [np.nan, -np.inf, 1e22]])
    np.save("in.npy", values)
    cli(f"flip in.npy -o out.{suffix}")
    np.testing.assert_array_equal(samples_of(f"out.{suffix}"), values[:, ::-1])


def test_ninths_are_exact():
    assert Conv(";".join(["1/9,1/9,1/9"] * 3)).kernel == Conv("box").kernel


def test_npy_is_never_unpickled(cli):
    class Trap:
        def __reduce__(self):
            return open, ("sprung", "w")

    np.save("trap.npy", np.array([Trap()], object))
    assert "unsupported" in cli.refuses("flip trap.npy")
    assert "unsupported" in cli.refuses("conv duck.png --kernel trap.npy", status=2)
