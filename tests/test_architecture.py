"""Imports run one way, and steps and formats are known only by their protocols."""

import inspect
import re

import pytest
from support import ROOT

from poolconv.formats.reader import Reader
from poolconv.formats.registry import FORMATS
from poolconv.formats.writer import Writer
from poolconv.steps import STEPS

PACKAGE = ROOT / "src" / "poolconv"
# From the bottom up. Those on one line do not know each other.
LAYERS = [
    {"errors", "spelling", "bitsets", "ratios", "notebook", "choices", "caching"},
    {"geometry", "options", "runtime"},
    {"image"},
    {"engine", "formats"},
    {"steps"},
    {"planning"},
    {"pipeline"},
    {"batch"},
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


@modules
def test_a_module_imports_only_from_below(path):
    imported = re.findall(r"^ *from poolconv(?:\.(\w+)| import)", path.read_text("utf-8"), re.M)
    others = {name or "__init__" for name in imported} - {layer_of(path)}
    assert all(RANKS[name] < RANKS[layer_of(path)] for name in others), others
    assert layer_of(path) not in ("views", "cli") or "engine" not in others


@modules
def test_nothing_asks_which_step_it_has(path):
    names = "|".join(step.__name__ for step in STEPS.values())
    assert not re.search(rf"isinstance\([^)]*\b({names})\b", path.read_text("utf-8"))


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
    for found, protocol in (format.reader(), Reader), (format.writer(), Writer):
        assert issubclass(found, protocol)
        assert not inspect.isabstract(found)
