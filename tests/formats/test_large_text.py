"""The fast paths for text give what the careful ones give, in little memory."""

import random
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support import samples_of

from poolconv.errors import PoolconvError
from poolconv.formats import plain_text as plain
from poolconv.formats import text as reader

ODD_CELLS = ["", "-0", "+7", "1e3", ".5", "nan", "-Inf", "1/3", "e", "1-2", "1 234", "NA", "#NV"]
ODD_CELLS += ["9007199254740993", "9223372036854775808", "-9223372036854775808", "1,5", "4 # x"]


def random_text(rng):
    delimiter, width = rng.choice([" ", "  ", ",", ", ", "\t", ";"]), rng.randint(1, 4)
    spell = rng.choice([lambda: str(rng.randint(-9, 300)), lambda: repr(rng.gauss(0, 9))])
    rows = [[spell() for _ in range(width)] for _ in range(rng.randint(1, 60))]
    if rng.random() < 0.4:
        first, quote = rng.randint(0, 2), rng.choice(["", '"'])
        rows = [[f"{quote}{at}{quote}", *row] for at, row in enumerate(rows, first)]
        rows.insert(0, rng.choice([[""], []]) + list(rng.choice(["abcd", "0123"])[:width]))
    for _ in range(rng.choice([0, 1, 1, 2])):
        row = rng.choice(rows)
        at = rng.randrange(len(row) + 1)
        row[at : at + 1] = [rng.choice(ODD_CELLS)]
    lines = [delimiter.join(row) for row in rows]
    lines.insert(rng.randint(0, len(lines)), rng.choice(["", " ", delimiter]))
    top = rng.choice(["", "\ufeff", "# made today\n", "My grid\n", "1.0e+03 *\n"])
    return top + rng.choice(["\n", "\r\n", "\r"]).join(lines)


def outcome(path):
    try:
        samples = samples_of(path)
    except PoolconvError as error:
        return str(error)
    return samples.dtype, samples.shape, samples.tobytes()


def test_the_fast_path_changes_no_result(monkeypatch):
    rng, taken = random.Random(0), 0
    monkeypatch.setattr(plain, "BAND_BYTES", 100)
    for _ in range(500):
        Path("grid.txt").write_bytes((text := random_text(rng)).encode())
        careful = outcome("grid.txt")
        with monkeypatch.context() as patch, open("grid.txt", "rb") as file:
            patch.setattr(reader, "SMALL_BYTES", 0)
            assert outcome("grid.txt") == careful, text
            taken += bool((found := plain.survey(file)) and found.load(file) is not None)
    assert taken > 100


def test_a_plain_grid_takes_little_more_memory_than_its_array(monkeypatch):
    monkeypatch.setattr(plain, "BAND_BYTES", 1 << 14)
    values = np.random.default_rng(0).random((2000, 100))
    np.savetxt("grid.txt", values, header="three times the size of its array")
    with open("grid.txt", "rb") as file:
        tracemalloc.start()
        loaded = plain.survey(file).load(file)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    np.testing.assert_array_equal(loaded, values)
    assert peak < 1.25 * values.nbytes


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_the_limit_comes_before_the_numbers(cli, delimiter):
    Path("grid.csv").write_text(f"1{delimiter}2\n" * 20000 + f"3{delimiter}4-\n")
    assert "over the limit" in cli.refuses("flip grid.csv --max-pixels 1000")
    assert "row 20001: '4-' is not a number" in cli.refuses("flip grid.csv")


@pytest.mark.parametrize("dtype", ["u1", "i1", "i4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("span", [3, 256])
def test_every_type_is_written_with_its_shortest_digits(cli, dtype, span):
    data = np.random.default_rng(0).integers(256 - span, 256, 40 * 64, np.uint8)
    values = data.view(dtype).reshape(40, -1)
    values = np.where(np.isfinite(values), values, 1)
    np.save("in.npy", values)
    cli("flip in.npy -o out.tsv")
    lines = ["\t".join(str(value).removesuffix(".0") for value in row[::-1]) for row in values]
    assert Path("out.tsv").read_text().splitlines() == lines
