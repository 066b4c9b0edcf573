"""Imports point one way, and importing the package stays light."""

import ast
import subprocess
import sys
from pathlib import Path

import digline_lab as dl

PACKAGE = Path(dl.__file__).parent
LAYERS = [
    {"errors", "schema", "columns", "hashing", "parking", "periods", "fingerprints", "models"},
    {"stats"},
    {"results", "engine", "spreadsheets", "records"},
    {"readers"},
    {"history"},
    {"queries"},
    {"analyses"},
    {"judging", "reviewing"},
    {"synthetic", "examples"},
    {"charts"},
    {"reports"},
    {"widgets"},
    {"cli"},
    {"__init__", "__main__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
# A review opens its widget, which it imports on use.
ON_USE = {("reviewing", "widgets")}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in names:
            if name.startswith("digline_lab."):
                yield name.split(".")[1]


def test_no_module_imports_from_a_later_layer():
    backward = {
        (str(path.relative_to(PACKAGE)), target)
        for path in PACKAGE.rglob("*.py")
        for source in [path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        for target in imported(path)
        if RANK.get(target, len(LAYERS)) > RANK[source] and (source, target) not in ON_USE
    }
    assert backward == set()


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, digline_lab; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"matplotlib", "scipy.stats", "httpx", "ipywidgets", "pptx", "IPython"}
    assert heavy & set(loaded.stdout.split()) == set()
