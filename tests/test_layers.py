"""Imports point one way, and a name means one thing."""

import ast
from collections import Counter

from helpers import ROOT

LAYERS = [
    *["_utils", "_numerics", "coding", "tables", "models", "features", "storage", "datasets"],
    *["exporting", "experiment", "experiment.config", "experiment.features", "experiment.fitting"],
    *["experiment.metrics", "experiment.reporting", "experiment.tracking", "experiment.workflows"],
    "cli",
]
TREES = {
    ".".join(file.relative_to(ROOT / "src").with_suffix("").parts): ast.parse(file.read_bytes())
    for file in (ROOT / "src/acdl").glob("*/**/*.py")
}


def layer(module):
    return max(i for i, name in enumerate(LAYERS) if f"{module}.".startswith(f"acdl.{name}."))


def test_no_import_points_upward():
    upward = [
        (module, node.module)
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("acdl.")
        if layer(node.module) > layer(module)
    ]
    assert upward == []


def test_no_two_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
