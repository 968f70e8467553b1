"""Imports run downwards, wherever in a file they stand."""

import ast
import graphlib

import dq_plugin as dq
from tests.support import ROOT

LAYERS = [
    "__main__",
    "cli",
    "dbt spark",
    "reporting publishing reviewing",
    "ingesting",
    "auditing",
    "scanning decisions",
    "loading monitoring",
    "methods",
    "training conversion",
    "profiling",
    "catalog",
    "compiler runtime",
    "graph",
    "db",
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "dq_plugin").rglob("*.py")
}


def imported(module):
    """The modules of ours that one imports: at its top, in a function, or for its annotations."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else node.module for name in names}
    return found & MODULES.keys()


def depth(module):
    """The package's root holds the public names, which only the command line may use."""
    return DEPTH["cli"] if module == dq.__name__ else DEPTH[module.split(".")[1]]


def test_no_package_imports_one_above_or_beside_it():
    wrong = [
        (module, other)
        for module in MODULES.keys() - {dq.__name__}
        for other in imported(module)
        if other.split(".")[:2] != module.split(".")[:2]
        and depth(other) <= depth(module) - (other == dq.__name__)
    ]
    assert wrong == []


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter({module: imported(module) for module in MODULES}).prepare()


def test_the_root_holds_only_public_import_paths():
    assert {path.stem for path in (ROOT / "dq_plugin").glob("*.py")} == {
        "__init__",
        "__main__",
        "dbt",
        "spark",
    }
