"""What figures say, read from their drawings, and the files that they become."""

import os
import shutil
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from generators import random_case, steps_of
from PIL import Image, ImageSequence
from support import SAMPLES, posix_only

import poolconv
from poolconv import Activation, Conv, Flip, Norm, Options, Pool, PoolconvError, Quantize, Scale
from poolconv.engine.tiles import Chain
from poolconv.views.figure.drawing import Group, Text
from poolconv.views.figure.figure import Figure
from poolconv.views.figure.lettering import width_of

KERNEL = "3,4,4;1,0,2;-1,0,3"
NOTES = "91 100 83 / 69 91 127 / 44 72 74"
HARBOUR = SAMPLES / "harbour.png"


@pytest.fixture
def saved(monkeypatch):
    """The content of each figure that is saved."""
    contents, save = [], Figure.save

    def record(self, path):
        contents.append(self.drawing.content)
        save(self, path)

    monkeypatch.setattr(Figure, "save", record)
    return contents


def drawn(image, steps, *options, **keywords):
    return poolconv.figure(image, steps, *options, **keywords).drawing.content


def words(group, role):
    return [item.text for item in group.find(role) if isinstance(item, Text)]


def numbers(group):
    return " ".join(words(group, "number"))


def marks(group, role):
    """Without their swatches in the legend."""
    return Group("", [item for item in group.items if item.role != "legend"]).find(role)


def holds(box, point):
    return box.left < point[0] < box.right and box.top < point[1] < box.bottom


def under(mark, panel):
    """The numbers of a panel that a mark surrounds."""
    return " ".join(text.text for text in panel.find("number") if holds(mark.box, text.at))


def seeded(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 200, shape).astype(dtype)


def test_a_conv_shows_its_window_kernel_products_and_sum():
    slide = drawn("grid7.txt", Conv(KERNEL, stride=2))
    before, after = slide.find("panel")
    assert numbers(before).split() == Path("grid7.txt").read_text().split()
    assert numbers(after) == "91 100 88 69 91 117 44 72 74"
    (window,), (result,) = marks(slide, "window"), marks(slide, "result")
    tables = [numbers(slide.find(role)[0]) for role in ("samples", "kernel", "products")]
    assert tables == [under(window, before), "3 4 4 1 0 2 -1 0 3", "3 32 12 4 0 18 -3 0 6"]
    assert words(slide, "arithmetic")[-1] == f"Sum of products: {under(result, after)}"


def test_winners_are_ringed_and_the_legend_has_each_mark_once():
    slide = drawn("grid4.txt", Pool("max"))
    before = slide.find("panel")[0]
    assert [under(ring, before) for ring in before.find("winner")] == ["2", "6", "9", "7"]
    assert words(slide, "meaning") == ["a window, and its result", "wins a window"]
    assert len(slide.find("swatch")) == 2
    assert words(drawn("duck.png", Pool("max")), "meaning").count("wins a window") == 1


def test_only_pixels_that_are_never_read_are_hatched():
    assert not drawn("duck.png", Pool("max")).find("dropped")
    slide = drawn("duck.png", Pool("max", size=3, stride=2))
    (hatching,) = marks(slide, "dropped")
    cell = len(hatching.pixels) // 16
    hatched = hatching.pixels[:, :, 3].reshape(16, cell, 16, cell).any(axis=(1, 3))
    assert (hatched.sum(), hatched[15].all(), hatched[:, 15].all()) == (31, True, True)
    assert "never read: 31 pixels (1 bottom, 1 right)" in words(slide, "caption")


def test_an_average_shares_the_scale_of_its_input():
    before, after = drawn("grid4.txt", Pool("avg")).find("panel")
    assert not (before.find("scale") or after.find("scale"))  # Their numbers say it all.
    fills = [
        {text.text: cell.fill for text, cell in zip(p.find("number"), p.find("cell"), strict=True)}
        for p in (before, after)
    ]
    assert fills[0]["1"] == fills[1]["1"]
    assert fills[0]["7"] < fills[1]["6.25"] < fills[0]["6"]


def test_signed_values_get_a_signed_scale_and_a_caption():
    _, edges, positive = drawn(HARBOUR, [Conv("sobel-x"), Activation("relu")]).find("panel")
    assert words(edges, "caption") == ["signed values from -900 to 900"]
    assert words(positive, "caption") == ["values from 0 to 900"]
    low, middle, high = words(edges, "tick")
    assert (low, middle) == (high.replace(">= ", "<= -"), "0")
    assert words(positive, "tick")[0] == "0"
    zeros = [np.median(panel.find("picture")[0].pixels) for panel in (edges, positive)]
    assert zeros == [128, 0]


def test_a_dilated_window_marks_its_taps():
    slide = drawn("grid7.txt", Conv("sobel-x", dilation=2))
    taps = [under(tap, slide.find("panel")[0]) for tap in marks(slide, "tap")]
    assert (len(taps), taps) == (9, words(slide.find("samples")[0], "number"))


@pytest.mark.parametrize(("mode", "in_numpy"), [("reflect", "reflect"), ("zeros", "constant")])
def test_padding_shows_its_values_apart_from_the_data(mode, in_numpy):
    before = drawn("grid4.txt", Conv("box", padding=1, pad_mode=mode)).find("panel")[0]
    ring = np.pad(np.zeros((4, 4), bool), 1, constant_values=True)
    padded = np.pad(np.loadtxt("grid4.txt", int), 1, in_numpy)
    assert words(before, "padding-value") == list(map(str, padded[ring]))
    assert len(before.find("cell")) == 16
    assert [bool(cell.dash) for cell in before.find("padding")] == [True] * 20


def test_the_padding_of_a_pool_has_no_values():
    slide = drawn("grid4.txt", Pool("max", size=3, padding=1))
    assert (bool(slide.find("padding")), slide.find("padding-value")) == (True, [])
    assert "padding" in words(slide, "meaning")
    assert "past the edge" in words(drawn("grid7.txt", Pool(ceil=True)), "meaning")


@pytest.mark.parametrize("image", ["grid4.txt", "duck.png", seeded(7, 7, dtype=float) / -7])
def test_marks_leave_numbers_clear(image):
    slide = drawn(image, Pool("max"))
    pairs = [
        (mark, text)
        for mark, text in product(
            [*marks(slide, "winner"), *marks(slide, "edging")], slide.find("number")
        )
        if holds(mark.box, text.at)
    ]
    assert pairs
    for mark, text in pairs:
        (x, y), half = text.at, width_of(text.text, text.size) / 2
        inside = mark.box.inset(mark.width / 2)
        assert all(holds(inside, (x + side, y)) for side in (-half, half))


def test_a_sheet_numbers_its_channels_and_a_large_window_is_shaded():
    weights = np.random.default_rng(0).normal(size=(64, 3, 7, 7))
    slide = drawn(seeded(60, 60, 3), Conv(weights))
    assert words(slide, "channel") == list(map(str, range(64)))
    assert [len(table.find("signed-tint")) for table in slide.find("kernel")] == [49] * 3


def test_a_group_reads_only_its_own_channels():
    slide = drawn(seeded(4, 4, 4), Conv(np.ones((4, 2, 2, 2), int), groups=2), layout="hwc")
    planes = slide.find("panel")[0].find("plane")
    read = [any(under(window, plane) for window in marks(slide, "window")) for plane in planes]
    assert read == [True, True, False, False]


def test_a_chain_shows_the_values_after_each_step():
    steps = [Norm(mean=4, std=2), Scale(3), Quantize("int8", rounding="floor")]
    image = np.array([[1, 6], [9, 4]])
    shown = [numbers(panel) for panel in drawn(image, steps).find("panel")]
    assert shown == ["1 6 9 4", "-1.5 1 2.5 0", "-4.5 3 7.5 0", "-5 3 7 0"]


def test_missing_values_nan_and_transparency_each_have_a_mark():
    image = np.ma.masked_equal([[1.0, 3], [np.nan, 9]], 9)
    slide = drawn(image, Flip())
    assert [numbers(panel) for panel in slide.find("panel")] == ["1 3 NaN --", "3 1 -- NaN"]
    assert {"missing", "NaN"} < set(words(slide, "meaning"))
    picture = np.array([[[10, 255], [200, 0]], [[30, 255], [200, 0]]], np.uint8)
    slide = drawn(picture, Pool("avg"), alpha=True)
    assert "transparent" in words(slide, "meaning")
    assert words(slide, "arithmetic")[0] == "Weighed by alpha, it is 20."


def test_a_stack_names_the_frame_that_is_drawn():
    stack = np.arange(8).reshape(2, 2, 2, 1)
    for frame, options in enumerate([Options(layout="hwc"), Options(layout="hwc", frame=1)]):
        before = drawn(stack, Flip(), options).find("panel")[0]
        assert words(before, "title") == [f"Frame {frame}: 2x2"]
        assert words(before, "number") == list(map(str, stack[frame].ravel()))


@pytest.mark.parametrize("count", [2, 3, 4, 7, 20])
def test_a_chain_fits_a_slide(count):
    drawing = poolconv.figure("grid4.txt", [Conv("sobel-x", padding=1)] * count).drawing
    assert drawing.width / drawing.height == pytest.approx(16 / 9, abs=0.01)
    assert len(drawing.content.find("panel")) == count + 1
    for text in (item for item in drawing.content.walk() if isinstance(item, Text)):
        assert 0 < text.at[0] < drawing.width
        assert 0 < text.at[1] < drawing.height


def test_a_chain_may_be_longer_than_python_can_recurse():
    assert numbers(drawn([[1, 2]], [Scale(-1)] * 301).find("panel")[-1]) == "-1 -2"


def test_each_step_is_computed_once(monkeypatch):
    computed, compute = [], Chain.compute
    monkeypatch.setattr(
        Chain,
        "compute",
        lambda chain, *more: computed.extend(chain.stages) or compute(chain, *more),
    )
    steps = [Conv([[1, 1]], padding="same"), Activation("abs")] * 5
    poolconv.figure(seeded(20, 20), steps)
    assert len(computed) == len(steps)


@pytest.mark.parametrize("seed", range(12))
def test_any_pipeline_can_be_drawn_and_played(seed):
    image, specs = random_case(seed)
    try:
        result = poolconv.apply(image, steps_of(specs), layout="hwc")
    except PoolconvError:
        with pytest.raises(PoolconvError):
            poolconv.figure(image, steps_of(specs), layout="hwc")
        return
    *opening, last = poolconv.figure(image, steps_of(specs), layout="hwc").moments
    title = " ".join(words(last.backdrop.content.find("panel")[-1], "title"))
    assert f"{result.shape[1]}x{result.shape[0]}" in title
    assert len({id(moment.backdrop) for moment in opening}) == len(specs)


def test_the_window_slides_and_the_output_fills():
    *opening, _ = poolconv.figure("grid7.txt", Conv(KERNEL, stride=2)).moments
    after = opening[0].backdrop.content.find("panel")[1]
    results = words(after, "number")
    assert len(opening) == len(results) == 9
    for done, (_, moment, _) in enumerate(opening):
        assert words(moment, "arithmetic")[-1] == f"Sum of products: {results[done]}"
        assert under(moment.find("result")[0], after) == results[done]
        hidden = " ".join(under(blank, after) for blank in moment.find("pending"))
        assert hidden.split() == results[done + 1 :]


def test_a_gif_ends_on_the_finished_figure():
    figure = poolconv.figure("grid7.txt", Pool("max"))
    figure.save("moving.gif")
    Figure(figure.drawing).save("still.gif")
    with Image.open("moving.gif") as moving, Image.open("still.gif") as still:
        frames = [frame.convert("RGB").tobytes() for frame in ImageSequence.Iterator(moving)]
        assert frames[-1] == still.convert("RGB").tobytes()
    assert len(set(frames)) == len(figure.moments) == 10
    assert figure.moments[-1].backdrop.content.find("dropped")


def test_a_large_input_plays_a_sample_of_its_windows(cli):
    cli("pool --figure large.gif", HARBOUR)
    with Image.open("large.gif") as gif:
        assert gif.n_frames == 17
    assert os.path.getsize("large.gif") < 500_000


@posix_only
def test_an_svg_holds_only_shapes_and_text_whatever_a_file_is_called(cli):
    name = '<script>&"]]>\x1b\N{SNOWMAN}.txt'
    shutil.copy("grid4.txt", name)
    cli("conv grid7.txt --figure figure.svg --kernel", name)
    root = ElementTree.parse("figure.svg").getroot()
    tags = {element.tag.partition("}")[2] for element in root.iter()}
    assert tags <= {"svg", "g", "rect", "text", "image", "polyline"}
    (heading,) = root.findall(".//*[@class='heading']")
    assert heading.text == "Convolution, 4x4 kernel, stride 1"
    shown = [element.text for element in root.findall(".//*[@class='number']")]
    assert shown[:49] == Path("grid7.txt").read_text().split()


def test_an_explanation_marks_what_its_cell_depends_on(cli, saved):
    steps = "--conv sobel-x --activation relu --pool max --scale 1/2"
    cli(f"explain grid7.txt {steps} --row 1 --col 0 --figure why.png")
    (slide,) = saved
    original, output = slide.find("panel")
    assert under(marks(slide, "origin")[0], original) == "3 4 8 3 7 8 3 6 4 2 1 8 3 2 4 1"
    assert under(marks(slide, "result")[0], output) == "4.5"
    assert words(slide, "arithmetic")[1:] == [
        "(That place is in the result of step 2.)",
        "Step 4: 9 x 0.5 = 4.5",
        "Result: 4.5",
    ]


def test_an_explanation_shows_its_channel_however_many_there_are(saved):
    conv = Conv(np.ones((300, 1, 1, 1)))
    poolconv.explain(seeded(50, 50), conv, 0, 0, channel=299, figure="why.svg")
    assert words(saved[0], "channel")[-1] == "channel 299"
    assert len(marks(saved[0], "result")) == 1


def test_explain_takes_arrays_and_files():
    for image in "grid7.txt", Path("grid7.txt"), np.loadtxt("grid7.txt", int):
        assert poolconv.explain(image, Conv(KERNEL, stride=2), 0, 2).value == 88
    for place, message in [((9, 0), "`row` runs from 0 to 1"), ((0, 0.5), "a whole number")]:
        with pytest.raises(PoolconvError, match=message):
            poolconv.explain("grid4.txt", Pool(), *place)
    with pytest.raises(PoolconvError, match="choose one with `Options\\(frame="):
        poolconv.explain(seeded(2, 4, 4, 1), Pool(), 0, 0, layout="hwc")


def test_a_check_shows_ours_theirs_and_where_they_differ(cli, saved):
    line = f"check grid7.txt --conv {KERNEL},stride=2 --figure why.png --expect"
    assert cli.attempt(line, NOTES).status == 1
    (slide,) = saved
    panels = slide.find("panel")
    ringed = [[n for m in marks(slide, "differs") if (n := under(m, panel))] for panel in panels]
    assert ringed == [["88", "117"], ["83", "127"], ["-5", "10"]]
    assert list(map(under, marks(slide, "worst"), panels)) == ["117", "127", "10"]
    assert words(panels[0], "tick") == words(panels[1], "tick")
    assert words(slide, "heading") == ["2 of 9 values differ"]


def test_a_check_shows_sizes_that_differ_and_their_cause(saved):
    poolconv.check([[1, 2, 3], [4, 5, 6]], Pool("max"), [[5, 6]], figure="why.gif")
    assert [numbers(panel) for panel in saved[0].find("panel")] == ["5", "5 6"]
    assert words(saved[0], "finding")[0].endswith("Ours is 1x1, theirs is 2x1.")
    assert words(saved[0], "finding")[1].startswith("They ")


def test_one_wrong_pixel_of_a_large_result_can_be_seen(saved):
    image = seeded(900, 900)
    theirs = image[:, ::-1].copy()
    theirs[450, 225] += 1
    poolconv.check(image, Flip(), theirs, figure="why.svg")
    (overlay,) = marks(saved[0], "differing")
    spots = np.argwhere(overlay.pixels[:, :, 3]) / len(overlay.pixels)
    assert len(spots) >= 9
    np.testing.assert_allclose(spots.mean(axis=0), [0.5, 0.25], atol=0.01)


@pytest.mark.parametrize(
    "line",
    [
        "explain duck.png --flip both --row 0 --col 0 --figure duck.png",
        "check duck.png --flip both --expect 1 --figure duck.png",
        "check duck.png --flip both --expect theirs/1-flip.png --figure theirs/1-flip.png",
        "check duck.png --flip both --expect theirs --figure theirs/1-flip.png",
    ],
)
def test_a_figure_never_replaces_an_input(cli, line):
    cli("flip duck.png -o theirs/ -q")
    os.rename("theirs/duck.png", "theirs/1-flip.png")
    assert "also an input" in cli.refuses(line, status=2)


def test_a_figure_that_cannot_be_written_is_refused_before_any_work(cli):
    assert ".png, .svg or .gif" in cli.refuses("pool duck.png --figure a.pdf", status=2)
    assert "no folder" in cli.refuses("pool duck.png --figure absent/a.png")
    with pytest.raises(PoolconvError, match="also an input"):
        poolconv.figure("duck.png", Pool()).save("duck.png")


def test_a_figure_is_whole_or_absent(monkeypatch):
    def fail(drawing, stream):
        stream.write(b"half")
        raise OSError("the disk is full")

    monkeypatch.setattr("poolconv.views.figure.figure.write_png", fail)
    before = sorted(os.listdir())
    with pytest.raises(PoolconvError, match="the disk is full"):
        poolconv.figure("grid4.txt", Pool()).save("figure.png")
    assert sorted(os.listdir()) == before


def test_a_figure_shows_itself_in_a_notebook():
    figure = poolconv.figure([[1, 2], [3, 4]], Pool("min"))
    figure.save("figure.png")
    assert figure._repr_png_() == Path("figure.png").read_bytes()
    assert repr(figure) == "<Figure: Min pooling, 2x2 window, stride 2>"


def test_values_that_share_their_first_digits_are_told_apart():
    before, _ = drawn([[1000.079, 1000.005], [1000.008, 1000.097]], Pool()).find("panel")
    assert numbers(before) == "1000.079 1000.005 1000.008 1000.097"
    before, _ = drawn(np.tile([1000.005, 1000.097], (50, 25)), Pool()).find("panel")
    assert words(before, "caption") == ["values from 1000.005 to 1000.097"]
    assert len(set(words(before, "tick"))) == 2


def test_gaps_between_windows_do_not_cover_a_photo():
    slide = drawn(seeded(201, 301), Conv("1", stride=4))
    assert not marks(slide, "dropped")
    assert "between windows" in " ".join(words(slide, "caption"))


def test_a_check_says_that_it_rounded(saved):
    Image.new("L", (1, 1), 2).save("theirs.png")
    poolconv.check([[1, 2]], Pool("avg", (1, 2)), "theirs.png", figure="check.png")
    assert "1 rounded" in " ".join(words(saved[0], "finding"))


@pytest.mark.parametrize(
    ("step", "heading", "note"),
    [
        (Pool(), "Max pooling, 2x2 window, stride 2", "Output size: floor((7 - 2) / 2) + 1 = 3"),
        (
            Conv("sobel-x", stride=(1, 2), padding=1),
            "Convolution, 3x3 sobel-x kernel, stride 2x1, padding 1",
            "Width: floor((7 + 1 + 1 - 3) / 2) + 1 = 4; height: floor((7 + 1 + 1 - 3) / 1) + 1 = 7",
        ),
        (
            Pool("avg", "global"),
            "Global average pooling",
            "Output size: floor((7 - 7) / 7) + 1 = 1",
        ),
        (Activation("leaky-relu"), "Leaky ReLU, slope 0.01", None),
        (Scale(2, shift=1), "Multiply by 2, then add 1", None),
        (Flip("vertical"), "Vertical flip", None),
    ],
    ids=str,
)
def test_a_title_is_in_words_with_the_size_worked_out(step, heading, note):
    slide = drawn("grid7.txt", step)
    assert words(slide, "heading") + words(slide, "note") == [heading, *filter(None, [note])]


def test_a_turned_kernel_is_shown_before_and_after():
    slide = drawn("grid4.txt", Conv("1,2;3,4", flip_kernel=True))
    assert list(map(numbers, slide.find("kernel"))) == ["1 2 3 4", "4 3 2 1", "4 3 2 1"]
    assert (len(marks(slide, "times")), words(slide, "sign")) == (1, ["="])
    assert "multiply cell by cell" in words(slide, "meaning")


def test_a_small_array_of_channels_is_grids_of_numbers():
    image = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    before, _ = drawn(image, Pool(), layout="hwc").find("panel")
    assert numbers(before).split() == [str(n) for n in image.transpose(2, 0, 1).flat]


def test_a_window_has_the_shades_of_its_photo():
    slide = drawn(HARBOUR, Pool("avg", 16))
    row, column = (16 * int(n.strip(",")) for n in words(slide, "place")[0].split()[2::2])
    pixels = np.asarray(Image.open(HARBOUR))[row : row + 16, column : column + 16].reshape(-1, 3)
    (window,) = slide.find("samples")
    assert [cell.fill for cell in window.find("cell")] == [f"#{p.tobytes().hex()}" for p in pixels]
    assert not any("weights" in meaning for meaning in words(slide, "meaning"))


@pytest.mark.parametrize(
    "image", [HARBOUR, SAMPLES / "duck.png", "grid7.txt"], ids=os.path.basename
)
def test_a_chain_fills_the_slide_and_its_pool_shrinks(image):
    slide = drawn(image, [Conv("sobel-x", padding=1), Activation("relu"), Pool()])
    widths = []
    for panel in slide.find("panel"):
        boxes = [item.box for item in panel.find("picture") or panel.find("cell")]
        widths.append(max(box.right for box in boxes) - min(box.left for box in boxes))
    assert min(widths[:3]) > 330 and widths[3] <= 0.51 * widths[2]


def test_the_map_of_uses(cli, saved):
    cli("plan 5x3 --conv size=3x1,stride=2x1 --figure uses.png")
    cli("plan 901x800 --pool max,size=3,stride=2 --figure large.svg")
    assert words(saved[0], "heading") == ["Each input pixel is used 1 to 2 times"]
    assert numbers(saved[0]) == " ".join(["1 1 2 1 1"] * 3)
    whole, corner = saved[1].find("panel")
    assert "never read: 901 pixels (1 bottom)" in " ".join(words(whole, "caption"))
    assert numbers(corner).split()[24:29] == ["2", "2", "4", "2", "4"]
    assert "too many" in cli.refuses("plan 3000000x2 --pool max --figure uses.png", status=1)


def test_a_second_window_shows_the_stride():
    slide = drawn("grid7.txt", Conv(KERNEL, stride=2))
    ((window,), (neighbour,)) = (marks(slide, role) for role in ("window", "neighbour"))
    assert abs(window.box.centre[0] - neighbour.box.centre[0]) == pytest.approx(
        window.box.width * 2 / 3
    )


def test_an_animation_of_a_photo_stops_where_something_happens():
    moments = poolconv.figure(HARBOUR, Conv("sobel-x")).moments[:-1]
    sums = [words(moment.marks, "arithmetic")[-1] for moment in moments]
    assert len(sums) == 16 and sums.count("Sum of products: 0") < 8
