"""The manual's Verilog test bench, as it is printed and with each bug that the manual plants."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT

PAGE = (ROOT / "docs" / "int8.md").read_text("utf-8")
BUGS = re.findall(r"^\| `(.*)` \| `(.*)` \| `(.*)` \|$", PAGE, re.MULTILINE)
LAYER = "duck.png --gray --conv sobel-x,padding=1 --scale 1/4 --quantize int8,rounding=floor"


@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
@pytest.mark.parametrize(("old", "new", "cause"), [("bench", "bench", None), *BUGS])
def test_the_bench(cli, old, new, cause):
    cli("run duck.png --gray --quantize uint8 -o input.hex")
    cli(f"run {LAYER} -o golden.hex")
    source = re.search(r"```verilog\n(.*?)```", PAGE, re.DOTALL)[1]
    Path("bench.v").write_text(source.replace(old, new))
    subprocess.run(["iverilog", "-o", "bench", "bench.v"], check=True)
    printed = subprocess.run(["vvp", "bench"], check=True, capture_output=True, text=True).stdout
    assert (printed == "0 wrong\n") == (cause is None)
    outcome = cli.attempt(f"check {LAYER} --expect result.hex --json")
    assert (outcome.status, outcome.json["causes"]) == ((1, [cause]) if cause else (0, []))
