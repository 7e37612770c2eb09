"""What docs/architecture.md says of the source: imports run one way."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import autograd_lite as ag
from autograd_lite.core.registry import FUNCTIONS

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
