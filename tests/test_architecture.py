"""Imports run one way, and steps and formats are known only by their protocols."""

import ast
import inspect
import re
from collections import Counter
from graphlib import TopologicalSorter

import pytest
from support import ROOT

from poolconv.formats.reader import Reader, reader_of
from poolconv.formats.registry import FORMATS
from poolconv.formats.writer import Writer, writer_of
from poolconv.steps import STEPS

PACKAGE = ROOT / "src" / "poolconv"
# From the bottom up. Those on one line do not know each other.
LAYERS = [
    {"errors", "spelling", "ratios", "notebooks"},
    {"geometry", "options", "runtime"},
    {"limits", "grids", "placement"},
    {"image"},
    {"engine", "formats"},
    {"steps", "inputs"},
    {"planning"},
    {"result"},
    {"pyramid"},
    {"output", "explaining", "data_arrays"},
    {"batch", "checking", "lazy"},
    {"views"},
    {"actions"},
    {"api"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names}
modules = pytest.mark.parametrize(
    "path", sorted(PACKAGE.rglob("*.py")), ids=lambda path: str(path.relative_to(PACKAGE))
)


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def name_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


NAMES = set(map(name_of, PACKAGE.rglob("*.py")))


def imported_by(path):
    """Every module that it may import, late or only for types too."""
    found = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            parts = {f"{node.module}.{one.name}" for one in node.names}
            found |= {part if part in NAMES else node.module for part in parts}
    return found - {name_of(path)}


@modules
def test_a_module_imports_only_from_below(path):
    imported = {name.split(".")[1] for name in imported_by(path) if name.startswith("poolconv.")}
    others = {name if name in RANKS else "__init__" for name in imported} - {layer_of(path)}
    assert all(RANKS[name] < RANKS[layer_of(path)] for name in others), others
    assert layer_of(path) not in ("views", "cli") or "engine" not in others


def test_no_imports_run_in_a_circle():
    imports = {name_of(path): imported_by(path) for path in PACKAGE.rglob("*.py")}
    del imports["poolconv"]  # It only passes on the public names.
    assert set(TopologicalSorter(imports).static_order()) >= set(imports)


@modules
def test_nothing_asks_which_step_or_format_it_has(path):
    text, classes = path.read_text("utf-8"), "|".join(step.__name__ for step in STEPS.values())
    assert not re.search(rf"isinstance\([^)]*\b({classes})\b", text)
    assert not re.search(rf'\.kind (==|!=|in|not in) \(?"({"|".join(STEPS)})"', text)
    assert not re.search(r'format\.(name|title) (==|!=|in|not in) \(?"', text)


def test_no_two_classes_share_a_name():
    texts = (path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    names = Counter(name for text in texts for name in re.findall(r"^class _?(\w+)", text, re.M))
    assert not [name for name, count in names.items() if count > 1]


@pytest.mark.parametrize("step", STEPS.values())
def test_a_steps_keys_are_its_arguments_and_are_documented(step):
    arguments = set(inspect.signature(step.__init__).parameters) - {"self"}
    assert {key.argument for key in step.keys} == arguments
    assert all(
        f"\n        {name}: " in f"\n{inspect.cleandoc(step.__doc__)}".replace("\n", "\n    ")
        for name in arguments
    )


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
def test_a_format_names_a_whole_reader_and_writer(format):
    for found, protocol in (reader_of(format), Reader), (writer_of(format), Writer):
        assert issubclass(found, protocol)
        assert not inspect.isabstract(found)
