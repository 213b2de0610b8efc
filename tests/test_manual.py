"""The manual's examples give the output that it shows."""

import doctest
import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest
from support import ROOT, SAMPLES

import poolconv
from poolconv import api, planning
from poolconv.cli.commands import poolconv as group
from poolconv.steps import STEPS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SQUARE = str.maketrans("╭╮╰╯", "┌┐└┘")


def pages_with(fence):
    pages = [page for page in PAGES if fence in page.read_text("utf-8")]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def samples():
    shutil.copytree(SAMPLES, "sample_images", ignore=shutil.ignore_patterns(".*", "__pycache__"))


def plain(text):
    """Windows' console has no round corners."""
    return "\n".join(map(str.rstrip, text.translate(SQUARE).splitlines())).strip()


@pages_with("```console")
def test_commands(page):
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    settings = os.environ | {"PATH": path, "PYTHONIOENCODING": "utf-8"}
    for block in re.findall(r"```console\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, expected = example.partition("\n")
            result = subprocess.run(command, shell=True, env=settings, capture_output=True)
            printed, status = (result.stdout + result.stderr).decode(), int("differ" in expected)
            if os.name == "nt":  # There, suggested steps are always in double quotes.
                expected = re.sub(r"(?m)^(  --\w+) (\S+)$", r'\1 "\2"', expected)
            assert (result.returncode, plain(printed)) == (status, plain(expected)), command
    for picture in re.findall(r"\(pictures/(.*)\)", page.read_text("utf-8")):
        assert os.path.exists(picture)  # One of the commands draws it.


@pages_with("```pycon")
def test_python(page):
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize(
    "module",
    [poolconv, api, planning, *(sys.modules[step.__module__] for step in STEPS.values())],
    ids=lambda module: module.__name__,
)
def test_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)


@pages_with("](")
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in path.read_text("utf-8").lower()


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    for command in group.commands.values():
        for names in (
            parameter.opts for parameter in command.params if parameter.opts[0][0] == "-"
        ):
            assert any(name in manual or f"`{name.lstrip('-')}`" in manual for name in names), names
