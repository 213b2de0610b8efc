"""Grids and kernels as people type, paste and export them."""

import os
from pathlib import Path

import numpy as np
import pytest
from support import posix_only, samples_of

from poolconv import Conv
from poolconv.errors import UsageError
from poolconv.steps.weights import load_kernel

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
    "rulers": "#####\n### 2 by 3 ###\n#X,Y,Z\n#7 8 9\n1 -2.5 3\n#####\n4 5 60 #last\n",
    "parameter": "Parameter containing:\ntensor([[1,-2.5,3],\n [4,5,60]], requires_grad=True)",
    "on a device": "tensor([[1,-2.5,3],\n [4,5,60]], device='cuda:0',\n grad_fn=<AddBackward0>)",
    "tensorflow": "tf.Tensor(\n[[1. -2.5 3.]\n [4. 5. 60.]], shape=(2, 3), dtype=float32)",
    "factor": "K = 1/16 *\n16 -40 48\n64 80 960\n",
    "factor under a title": "Blur\n(1/10) \N{MULTIPLICATION SIGN} [10 -25 30\n40 50 600]",
    "factor in code": "k = 0.5 * np.array([[2, -5, 6],\n [8, 10, 120]])",
    "divisor": "k = np.array([[16, -40, 48],\n [64, 80, 960]], dtype=float) / 16.0",
    "latex": "$K=\\frac{1}{2}\\begin{bmatrix}\n2 & -5 & 6 \\\\\n8&10&120\n\\end{bmatrix}$",
    "latex in a line": "\\begin{pmatrix} 1 & -\\frac{5}{2} & 3 \\\\ 4 & 5 & 60 \\end{pmatrix}",
    "wikipedia": "{\\displaystyle {\\frac {1}{2}}"
    "{\\begin{bmatrix}2&-5&6\\\\8&10&120\\end{bmatrix}}}",
    "latex array": "K = -\\frac12\n\\left[\\begin{array}{rrr}-2&5&-6\\\\[4pt]-8&-10&-120\n"
    "\\end{array}\\right].",
    "negated": "h = -[-1 2.5 -3; -4 -5 -60];",
    "opencv": "np.array([[2, -5, 6], [8, 10, 120]], np.float32)/2.0",
    "matlab divisor": "h = [2 -5 6; 8 10 120]./2;",
    "markdown table": "| a | b | c |\n|---|:-:|--:|\n| 1 | -2.5 | 3 |\n| 4 | 5 | 60 |\n",
    "markdown numbers": "| 1 | -2.5 | 3 |\n| --- | --- | --- |\n| 4 | 5 | 60 |\n",
    "c": "static const float k[2][3] = {\n  {1.0f, -2.5f, 3.f}, /* top */\n  {4, 5, 60.0F}\n};",
    "c in a line": "float k[][3] = {{1.0f, -2.5f, 3.0f}, {4.0f, 5.0f, 60.0f}};",
    "matlab scale": "A =\n\n   1.0e+03 *\n\n  0.0010 -0.0025 0.0030\n  0.0040 0.0050 0.0600\n",
}
TABLES = {
    "pandas": ",a,b\n0,10,20\n1,30,40\n",
    "pandas with numbered columns": ",0,1\n0,10,20\n1,30,40\n",
    "pandas with tabs": "\t0\t1\n0\t10\t20\n1\t30\t40\n",
    "pandas with dates": ",a,b\n2020-01-01,10,20\n2020-01-02,30,40\n",
    "pandas with rows left out": ",a,b\n7,10,20\n3,30,40\n",
    "pandas saved twice": "Unnamed: 0,a,b\n0,10,20\n1,30,40\n",
    "pandas printed": "    a   b\n0  10  20\n1  30  40\n",
    "pandas printed with numbered columns": "    0   1\n0  10  20\n1  30  40\n",
    "pandas as markdown": "|   |  a |  b |\n|--:|---:|---:|\n| 0 | 10 | 20 |\n| 1 | 30 | 40 |",
    "write.csv": '"","V1","V2"\n"1",10,20\n"2",30,40\n',
    "write.csv2": '"";"V1";"V2"\n"1";10,0;20\n"2";30;40\n',
    "write.table": '"V1" "V2"\n"1" 10 20\n"2" 30 40\n',
    "write.table without quotes": "V1\tV2\n1\t10\t20\n2\t30\t40\n",
    "R printed": "     [,1] [,2]\n[1,]   10   20\n[2,]   30   40\n",
    "names": ",a,b\ntop row,10,20\nlow row,30,40\n",
    "names and numbered columns": ",0,1\nx,10,20\ny,30,40\n",
    "names under a name": "gene,a,b\nx,10,20\ny,30,40\n",
    "names alone": "x 10 20\ny 30 40\n",
    "in a sheet's margin": ",Results,,\n,,,\n,,a,b\n,0,10,20\n,1,30,40\n",
}
SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{FIGURE SPACE}"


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
        (",7,8\n0,5,6\n", "row 1: a cell is empty"),
        (",1,2\n3,4,5\n6,7,8\n", "row 1: a cell is empty"),
        (",a,b\n0,1,\n1,2,\n", "row 1 (line 2) has 1 number, but the header has 2"),
        (",a,b\nx,,\ny,1,2\nz,3,4\n", "row 1 (line 2) has 0 numbers"),
        ("land,2019,2020\nx,1,5\n", "row 1 ('land') could be a header or numbers"),
        ("1,2\n#NV,4\n", "row 2: '#NV' is not a number"),
        ("#N/D;2\n3;4\n", "row 1: '#N/D' is not a number"),
        ("1 2\n### 4\n", "row 2: '###' is not a number"),
        ("1\n###\n3\n", "row 2: '###' is not a number"),
        ("1,2,#NV\n3,4,#NV\n", "row 1: '#NV' is not a number"),
        ("1;2\n#¡VALOR!;#ЗНАЧ!\n", "row 2: '#¡VALOR!' is not a number"),
        ("NA,NA,3\n4,5,6\n", "row 1: 'NA' is not a number"),
        ("NA,,\n4,5,6\n", "row 1: 'NA' is not a number"),
        ("NA,1\nNA,2\n", "row 1: 'NA' is not a number"),
        ("1 234\t5 678\n", "row 1: '1 234' could be several numbers or grouped thousands"),
        ("1 234;5 678\n", "row 1 could be one row with grouped thousands"),
        ("1\N{THIN SPACE}234\n", "row 1: '1 234' could be several numbers"),
        ("My grid\nl 2 3\n", "row 1 (line 2): 'l' is not a number"),
        ('2.5,"1,234"\n', "row 1: '1,234' could be a decimal or grouped thousands"),
        ("1_0 2\n", "row 1: '1_0' is not a number"),
        ("[[1 2 ... 8 9]]", "'...' is not a number"),
        ("[[[1,2],[3,4]],[[5,6],[7,8]]]", "more than two axes"),
        ("1,2\n3,(4)\n", "row 1 has numbers outside the brackets"),
        ("about 1,2\n3,4\n", "row 1: 'about' is not a number"),
        ("[[1,2],[3,4", "brackets do not match"),
        ("1 1/0\n", "divides by zero"),
        ("1 99999999999999999999\n", "beyond 64 bits"),
        ("K = 1/16\n1 2 1\n2 4 2\n", "'K = 1/16' may change what the numbers mean"),
        ("K = 1/(2 pi) *\n1 2 1 1 1\n", "may change what the numbers mean"),
        ("K = \N{VULGAR FRACTION ONE QUARTER} *\n1 2 1 1\n", "may change what the numbers mean"),
        ("K = -\n1 2 1 1\n", "may change what the numbers mean"),
        ("np.array([[1, 2], [3, 4]]) // 2", "numbers outside the brackets"),
        ("\\begin{matrix}1\\end{matrix}\n" * 2, "several matrices"),
        ("\\frac{1}{\\sqrt{2}}\n\\begin{matrix}1 & 2\\end{matrix}", "cannot be worked out"),
        ("float k[2][2] = {1, 2, 3, 4};", "does not show its rows"),
        ("[1 2; 3 4] / 0", "divides by zero"),
        ("just words\n", "no rows of numbers"),
        ("", "empty"),
    ],
)
def test_doubtful_text_is_refused_by_row(cli, text, message):
    Path("grid.csv").write_text(text, "utf-8")
    assert message in cli.refuses("flip grid.csv")


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_labels_are_no_pixels(cli, text):
    Path("table.csv").write_text(text)
    run = cli("flip table.csv -o -")
    assert run.out == "20,10\n40,30\n"
    assert "labels the rows" in run.err
    assert Conv("table.csv").kernel == Conv("10,20;30,40").kernel


@pytest.mark.parametrize(
    "title", ["", "My grid\n", "a b c\n", "Index of things\n", "Sobel, x\n", "0 1 2\n"]
)
def test_a_first_column_that_counts_is_kept(title):
    Path("grid.txt").write_text(title + "1 2 3\n2 3 4\n")
    assert samples_of("grid.txt").tolist()[-2:] == [[1, 2, 3], [2, 3, 4]]


@pytest.mark.parametrize(
    ("space", "delimiter"), [*((s, ";") for s in SPACES), *((s, "\t") for s in SPACES[1:])]
)
def test_spaces_group_thousands(space, delimiter):
    text = "1 234;5 678,5\n9;-1 000 000\n".replace(" ", space).replace(";", delimiter)
    Path("grid.csv").write_bytes(text.encode())
    assert samples_of("grid.csv").tolist() == [[1234, 5678.5], [9, -1000000]]


@posix_only
def test_a_kernel_may_come_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"1 2\n3 4\n")
    os.close(writing)
    with open(reading):
        assert Conv(f"/dev/fd/{reading}").kernel == Conv("1,2;3,4").kernel


@pytest.mark.parametrize(
    "shape", [(3, 3, 3, 32), (5, 5, 1, 6), (3, 3, 64, 64), (1, 1, 3, 16), (11, 11, 3, 96)]
)
def test_weights_shaped_as_in_keras_need_a_layout(shape):
    with pytest.raises(UsageError, match="ambiguous"):
        load_kernel(np.ones(shape), None, None, None)
    assert load_kernel(np.ones(shape), "oihw", None, None).size == shape[2:]
    assert load_kernel(np.ones(shape), "hwio", None, None).size == shape[:2]


@pytest.mark.parametrize(
    "shape",
    [(64, 3, 7, 7), (3, 3, 3, 3), (1, 1, 3, 3), (8, 8, 1, 1), (8, 8, 1, 7), (1, 1, 31, 31)],
)
def test_weights_shaped_as_in_pytorch_need_none(shape):
    assert load_kernel(np.ones(shape), None, None, None).shape == shape


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-8-sig"])
def test_text_as_powershell_and_excel_save_it(cli, encoding):
    texts = {"grid.txt": "1\t2\r\n3\t4\r\n", "sum.txt": "30.0\r\n", "list.txt": "duck.png\r\n"}
    for name, text in texts.items():
        Path(name).write_bytes(text.encode(encoding))
    cli("check grid.txt --conv grid.txt --expect sum.txt")
    cli("pool --files-from list.txt -o half")
    assert Path("half/duck.png").exists()
    Path("large.txt").write_bytes((texts["grid.txt"] * 9000).encode(encoding))
    assert samples_of("large.txt").sum() == 90000


@pytest.mark.parametrize(
    ("text", "quoted"),
    [("Sobel\nby hand\n1 2\n3 5\n", ["'Sobel'", "'by hand'"]), ("x 1 3\ny 3 5\n", ["'x y'"])],
)
def test_what_a_kernel_file_skips_is_quoted(cli, text, quoted):
    Path("k.txt").write_text(text)
    for command in "run duck.png", "plan 9x9":
        notes = " ".join(cli(f"{command} --conv k.txt --json").json["notes"])
        assert all(part in notes for part in ["k.txt", *quoted])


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


@pytest.mark.parametrize("header", ["row,a,b", "y,0,1", ",index,a"])
def test_a_column_that_may_be_an_index_is_not_taken_for_pixels(cli, header):
    Path("grid.csv").write_text(f"{header}\n0,0,20\n1,1,40\n")
    assert "could label the rows" in cli.refuses("flip grid.csv")
