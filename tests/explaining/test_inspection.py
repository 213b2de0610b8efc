"""`plan`, `explain`, `--show`, `--figure` and `--save-steps`."""

import os
import random
import re
import shutil

import numpy as np
import pytest
import reference
from generators import noise, random_case, steps_of
from PIL import Image
from support import SAMPLES, assert_same, write_png

from poolconv import Conv, Options, Pool, PoolconvError, apply, check, explain, plan, process
from poolconv.actions import explain_image
from poolconv.explaining.cells import Cell
from poolconv.planning import lossless_sizes, smallest_input
from poolconv.views.text.explanation import explanation_view

ALEXNET = (
    "--conv size=11,stride=4,channels=96 --pool max,size=3,stride=2 --conv size=5,padding=2 "
    "--pool max,size=3,stride=2 --conv size=3,padding=1 --conv size=3,padding=1 "
    "--conv size=3,padding=1 --pool max,size=3,stride=2"
)


def test_alexnet(cli):
    steps = cli(f"plan 227x227 {ALEXNET} --json").json["steps"]
    assert [step["output"]["width"] for step in steps] == [55, 27, 27, 13, 13, 13, 13, 6]
    assert steps[-1]["receptive_field"] == {"width": 195, "height": 195}
    out = cli(f"plan 224 {ALEXNET}").out
    assert "floor((224 - 11) / 4) + 1 = 54" in out
    assert "Smallest input that works: 67x67." in out
    assert "drop nothing: 195x195 and 227x227." in out


def test_why_a_ported_stem_differs(cli):
    explicit, same = (
        cli(f"plan 224x224 --conv size=7,stride=2,padding={p}").out for p in (3, "same")
    )
    assert "= 112" in explicit
    assert "= 112" in same
    assert "first -3..3" in explicit
    assert "first -2..4" in same


def test_plan_takes_an_image_and_names_a_size_that_works(cli):
    assert cli("plan duck.png --pool max --json").json["steps"][0]["input"]["channels"] == 3
    assert "at least 7x3" in cli.refuses("plan 5x5 --conv size=7x3")
    assert "--strict" in cli.refuses("plan 5x5 --pool max --strict")


@pytest.mark.parametrize("seed", range(60))
def test_suggested_sizes_are_right(seed):
    image, specs = random_case(seed)
    steps, channels = steps_of(specs), image.shape[2]

    def outcome(height, width):
        try:
            layers = plan((height, width, channels), steps).layers
        except PoolconvError as error:
            return "too small" if "larger than" in str(error) else "empty window"
        return "drops" if any(layer.dropped.pixels for layer in layers) else "lossless"

    height, width, _ = smallest_input(steps)
    assert outcome(height, width) != "too small"
    assert height == 1 or outcome(height - 1, width) in ("too small", "empty window")
    start = smallest_input(steps)._replace(height=height + 9, width=width + 5)
    for size in filter(None, lossless_sizes(steps, start)):
        assert outcome(*size[:2]) == "lossless"
        between = range(min(size.height, start.height), max(size.height, start.height) + 1)
        assert all(outcome(h, size.width) != "lossless" for h in between if h != size.height)


@pytest.mark.parametrize("seed", range(120))
def test_explain_agrees_with_run(seed, tiny_tiles):
    image, specs = random_case(seed)
    image = np.tile(image, (3, 3, 1))
    np.save("in.npy", image)
    tiny_tiles(3000)
    try:
        result = apply(image, steps_of(specs), layout="hwc")
    except PoolconvError:
        assert reference.run(image, specs) is None
        return
    cell = Cell(*(random.Random(seed).randrange(n) for n in result.shape))
    explanation = explain_image("in.npy", steps_of(specs), Options(layout="hwc"), cell)
    assert explanation.value == result[cell]
    assert any("Result" in str(line) for line in explanation_view(explanation, 80))

    first = explanation.calculations[0]
    step, window = first.layer.step, first.window
    if isinstance(step, Conv):
        products = (
            window.samples.astype(float) * first.arithmetic.weights / first.arithmetic.divisor
        )
        assert products.sum() + step.bias[0] == pytest.approx(
            window.value, abs=1e-5 * (abs(products).sum() + 1)
        )
    elif window.winner:
        before = apply(image, steps_of(specs)[: first.number - 1], layout="hwc")
        assert before[(*window.winner, window.channel)] == window.value


def test_explain_shows_the_working(cli):
    out = cli("explain grid7.txt --conv 3,4,4;1,0,2;-1,0,3,stride=2 --row 0 --col 2").out
    rows = [line.split() for line in out.splitlines()]
    assert ["r0", "6", "2", "9", "3", "4", "4", "18", "8", "36"] in rows
    assert "Result: 88" in out
    assert "rows 0..2 and columns 4..6" in out
    assert "0 to 2" in cli.refuses("explain grid7.txt --pool max --row 3 --col 0")


def test_explain_shows_what_an_average_divides_by(cli):
    line = "explain grid4.txt --row 0 --col 0 --pool avg,size=3,padding=1"
    assert "14 / 4 = 3.5" in cli(line).out
    assert "14 / (4 + 5 of padding) = 1.555556" in cli(f"{line},count-padding=true").out


@pytest.mark.parametrize(
    ("kernel", "row", "total"),
    [
        ("0.1,0.25", "0.1 0.25 0.1 0.75", "Sum of products: 0.85"),
        ("1/3,1/7;-1000,0.001", "0.33333 0.14286", "Sum of products: -3999.232"),
        ("1/3,2/3", "1 2 1 6", "7 / 3 = 2.333333"),
        ("gaussian", "1 2 1 1 6 2", "over 16."),
    ],
)
def test_explain_shows_a_kernel_as_one_would_write_it(cli, kernel, row, total):
    out = " ".join(cli(f"explain grid4.txt --conv {kernel} --row 0 --col 0").out.split())
    assert row in out
    assert total in out


def test_explain_mentions_a_tie(cli):
    assert (
        "is 1 (the first of those that tie)"
        in cli("explain grid4.txt --pool mode --row 0 --col 0").out
    )
    assert "tie" not in cli("explain grid4.txt --pool mode --row 0 --col 1").out


def test_padding_never_wins_and_ties_go_to_the_first(cli):
    write_png("zeros.png", np.zeros((4, 4), np.uint8))
    line = "explain zeros.png --pool max,size=3,padding=1 --row 0 --col 0"
    assert cli(f"{line} --json").json["winner"] == {"row": 0, "column": 0}
    assert ["r0", "(-)", "[0]", "0"] in [row.split() for row in cli(line).out.splitlines()]


def test_show_marks_winners_and_drops_without_colour(cli):
    lines = cli("pool grid4.txt --size 3 --show -q").out.splitlines()
    assert lines[1].split() == ["1", "3", "2", "(0)", "->", "9"]
    assert lines[3].split() == ["2", "0", "[9]", "(5)"]
    picture = cli("pool duck.png --size 3 --stride 2 --show -q").out.splitlines()
    assert picture[16] == "xx" * 16
    assert max(map(len, cli("pool --show -q", SAMPLES / "harbour.png").out.splitlines())) <= 80


@pytest.mark.parametrize("width", [60, 80])
@pytest.mark.parametrize(
    "line",
    [
        "conv wide.npy --kernel 1 --show -q",
        "explain wide.npy --conv box,size=15 --row 0 --col 0",
        "explain wide.npy --pool median,size=15 --row 0 --col 0",
    ],
)
def test_no_number_is_wrapped(cli, monkeypatch, width, line):
    monkeypatch.setenv("COLUMNS", str(width))
    np.save("wide.npy", grid := np.arange(225).reshape(15, 15) - 1_000_000)
    out = cli(line).out
    assert max(map(len, out.splitlines())) <= width
    assert set(map(str, grid.ravel())) <= set(re.findall(r"-\d+", out))


@pytest.mark.skipif(os.name == "nt", reason="Rich gives a pipe only 16 colours there")
def test_a_picture_is_shown_in_half_blocks(cli, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    write_png("in.png", image := noise((40, 70, 3)))
    rows = cli("flip in.png --show -q").out.splitlines()[1:21]
    cells = re.findall(r"38;2;(\d+;\d+;\d+);48;2;(\d+;\d+;\d+)m\u2580", "".join(rows))
    shown = np.array([[half.split(";") for half in cell] for cell in cells], np.uint8)
    assert_same(shown.reshape(20, 70, 2, 3).swapaxes(1, 2).reshape(40, 70, 3), image)


def test_show_says_how_signed_values_are_shaded(cli):
    out = " ".join(cli("conv --kernel sobel-x --show -q", SAMPLES / "harbour.png").out.split())
    assert "the output runs from -900 to 900, dark to light, with 0 in grey" in out


def test_results_show_themselves_in_a_notebook():
    shutil.copy("grid4.txt", "a&b.txt")
    results = {
        "Smallest input that works: 2x2.": plan((5, 5), Pool()),
        "Wrote out&amp;.txt": process("a&b.txt", "out&.txt", Pool()),
        "Result: 6": explain("grid4.txt", Pool(), 0, 0),
        "1 of 4 values differs": check("grid4.txt", Pool(), "6,2;7,8"),
    }
    for words, result in results.items():
        assert words in result._repr_mimebundle_()["text/html"]
        assert len(repr(result)) < 100


@pytest.mark.parametrize("seed", range(40))
def test_any_pipeline_can_be_pictured(cli, seed):
    image, specs = random_case(seed)
    image = np.tile(image, (seed % 3 * 5 + 1, 3, 1))
    if image.dtype.kind == "f":
        image[0, :2] = [[np.nan], [np.inf]]
    np.save("in.npy", image)
    words = []
    for number, ((kind, arguments), step) in enumerate(zip(specs, steps_of(specs), strict=True)):
        np.save(f"k{number}.npy", arguments.get("kernel", 0))
        words += [f"--{kind}", str(step).split()[1].replace("weights", f"k{number}.npy")]
    outcome = cli.attempt("run in.npy --layout hwc --show --figure figure.png", *words)
    if outcome.status:
        assert "window" in outcome.err
    else:
        assert Image.open("figure.png").width > 800
        assert_same(np.load("in.run.npy"), apply(image, steps_of(specs), layout="hwc"))


def test_save_steps_writes_every_intermediate(cli):
    np.save("w.npy", noise((64, 3, 3, 3), "f4"))
    cli("run duck.png --conv w.npy --pool max -o out.tif --save-steps steps --figure maps.png")
    duck, steps = np.asarray(Image.open("duck.png")), [Conv("w.npy"), Pool()]
    assert_same(np.load("steps/duck.1-conv.npy"), apply(duck, steps[:1]))
    assert_same(np.load("steps/duck.2-pool.npy"), apply(duck, steps))
