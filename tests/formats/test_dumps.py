"""Dumps for test benches: writing them, and checking against them."""

from pathlib import Path

import numpy as np
import pytest
from generators import noise

from poolconv.formats import npy

STEPS = "duck.png --conv sobel-x --scale 1/4 --quantize int8"


@pytest.mark.parametrize("layout", ["hwc", "chw", "zcyx", "cyxz"])
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint64"])
def test_a_dump_is_the_npy_without_its_header(cli, layout, dtype, monkeypatch):
    monkeypatch.setattr(npy, "_HELD_FRAME_BYTES", 100)
    np.save("in.npy", noise((2, 6, 7, 5), "i2"))
    line = f"in.npy --layout {layout} --conv 1,2 --quantize {dtype}"
    for name in "a.npy", "a.hex", "a.mem", "a.bin", "a.raw":
        cli(f"run {line} -o {name}")
        cli(f"check {line} --expect {name}")
    values, bits = np.load("a.npy").ravel(), np.iinfo(dtype).bits
    words = "".join(f"{value % 2**bits:0{bits // 4}x}\n" for value in values.tolist())
    assert Path("a.hex").read_text() == Path("a.mem").read_text() == words
    assert Path("a.bin").read_bytes() == values.astype(values.dtype.newbyteorder("<")).tobytes()


WAYS = {
    "writememh.hex": lambda v: "".join(
        f"// 0x{n:08x}\n" * (n % 16 == 0) + f"{x & 255:02x}\n" for n, x in enumerate(v)
    ),
    "unpadded.mem": lambda v: "@0\r\n" + " ".join(f"{x & 255:X}" for x in v),
    "extended.hex": lambda v: "\n".join(f"{x & 0xFFFFFFFF:x}" for x in v),
    "array.hex": lambda v: ", ".join(f"0x{x & 255:02x}" for x in v),
    "column.txt": lambda v: "\n".join(map(str, v)),
    "row.csv": lambda v: ",".join(map(str, v)),
    "c.txt": lambda v: "int8_t out[] = {" + ", ".join(map(str, v)) + "};",
}


@pytest.mark.parametrize("name", [*WAYS, "wide.bin"])
def test_a_dump_as_people_make_it_agrees_and_its_other_order_is_named(cli, name):
    cli(f"run {STEPS} -o ours.npy")
    for values, causes in (
        (np.load("ours.npy"), []),
        (np.moveaxis(np.load("ours.npy"), 2, 0), ["layout"]),
    ):
        flat = values.ravel()
        data = WAYS[name](flat.tolist()).encode() if name in WAYS else flat.astype("<i4").tobytes()
        Path(name).write_bytes(data)
        outcome = cli.attempt(f"check {STEPS} --expect {name} --json")
        assert (outcome.status, outcome.json["causes"]) == (len(causes), causes)


def test_what_a_dump_cannot_be_is_one_line(cli):
    Path("a.hex").write_text("01\nxx\n")
    Path("a.bin").write_bytes(b"123")
    assert "'xx' was never set" in cli.refuses(f"check {STEPS} --expect a.hex")
    assert "3 bytes are not samples of int16" in cli.refuses(
        "check duck.png --conv sobel-x --expect a.bin"
    )
    assert "ours is 14x14x3, theirs is 3x1" in cli.attempt(f"check {STEPS} --expect a.bin").out
    assert "end them with --quantize" in cli.refuses("pool duck.png --method avg -o b.hex")
    for name in "a.hex", "a.bin":
        assert "no input" in cli.refuses(f"pool {name}")
