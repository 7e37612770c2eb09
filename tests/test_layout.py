"""What docs/architecture.md says of the source: imports run one way."""

import ast
import collections
import graphlib
import importlib.util
import re
import sys
from pathlib import Path

import numpy as np

import autograd_lite as ag
from autograd_lite.core.support.registry import FUNCTIONS

PACKAGE = Path(ag.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
    if path.name != "__init__.py"
}


def imported_files(name):
    """At the top of a file, inside its functions, and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(MODULES[name].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            module = importlib.util.resolve_name(relative, name.rpartition(".")[0])
            yield from MODULES.keys() & {module, *(f"{module}.{x.name}" for x in node.names)}


def test_imports_run_one_way_between_files():
    graph = {name: set(imported_files(name)) for name in MODULES}
    assert "autograd_lite.core.node" in graph["autograd_lite.core.value"]
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)


def test_no_hook_is_reached_by_a_string():
    """A string may only be the name of a function of `math`, NumPy or SciPy."""
    names = [key for key in FUNCTIONS if isinstance(key, str)]
    assert not [name for name in names if not name.startswith(("math.", "numpy.", "scipy."))]


def test_no_folder_but_ops_has_over_twenty_files():
    sources = (path for kind in ("*.py", "*.pyi", "*.pxd") for path in PACKAGE.rglob(kind))
    sizes = collections.Counter(path.parent for path in sources)
    assert [folder.name for folder, size in sizes.items() if size > 20] == ["ops"]


def test_the_worked_example_runs_through_few_files():
    files = set()
    sys.setprofile(lambda frame, event, _: files.add(Path(frame.f_code.co_filename)))
    try:
        w, X = ag.Tensor([1.0, -1.0]), np.array([[2.0, 2.0], [3.0, 3.0]])
        (5 * np.exp(X @ w).sum()).backward()
        gradient = w.grad
    finally:
        sys.setprofile(None)
    assert gradient.tolist() == [25, 25]
    assert 0 < sum(path.is_relative_to(PACKAGE) for path in files) <= 12


def test_only_the_core_knows_how_a_value_stores_its_slopes():
    layout = re.compile(r"\._(left|right)(_slope)?\b")
    knowing = [name for name, path in MODULES.items() if layout.search(path.read_text("utf-8"))]
    assert knowing and all(name.startswith("autograd_lite.core.") for name in knowing)
