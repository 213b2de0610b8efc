"""Imports run one way."""

import re

import pytest
from support import ROOT

PACKAGE = ROOT / "src" / "poolconv"
MAY_IMPORT = {
    "engine": set(),
    "formats": set(),
    "pipeline": {"engine", "formats"},
    "api": {"engine", "formats", "pipeline"},
    "batch": {"formats", "pipeline"},
    "views": {"engine", "pipeline", "batch"},
    "cli": {"formats", "pipeline", "batch", "views"},
    "__main__": {"cli"},
    "__init__": {"api"},
}


@pytest.mark.parametrize(
    "path", sorted(PACKAGE.rglob("*.py")), ids=lambda p: str(p.relative_to(PACKAGE))
)
def test_a_module_imports_only_from_below(path):
    layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    imported = set(re.findall(r"from poolconv(?:\.| import )(\w+)", path.read_text("utf-8")))
    assert imported & set(MAY_IMPORT) <= MAY_IMPORT.get(layer, set()) | {layer}
