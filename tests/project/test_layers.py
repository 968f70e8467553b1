import ast

from tests.support import ROOT

LAYERS = [
    "__main__",
    "cli",
    "demo",
    "reporting",
    "auditing publishing results engine dbt spark",
    "cursors loading spreadsheets",
    "methods models",
    "training conversion connection summary",
    "catalog",
    "compiler runtime",
    "graph",
    "signature",
    "errors fetching quoting sqlfiles wording",
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}


def test_imports_run_one_way():
    upward = set()
    for path in (ROOT / "dq_plugin").rglob("*.py"):
        importer = path.relative_to(ROOT / "dq_plugin").with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if (
                isinstance(node, ast.ImportFrom)
                and node.module.startswith("dq_plugin")
                and importer != "__init__"
            ):
                for imported in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    if DEPTH[imported] < DEPTH[importer]:
                        upward.add((importer, imported))
    assert upward == set()
