"""The package as a whole: what imports what, and the tour."""

import ast
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

import autograd_lite as ag

PACKAGE = Path(ag.__file__).parent
LAYERS = [
    "advice",
    "stored",
    "core",
    "ops",
    "arrays",
    "tracing",
    "transforms",
    "compiler",
    "nn",
    "bayes",
]
ALLOWED = {name: set(LAYERS[: i + 1]) for i, name in enumerate(LAYERS)} | {
    "viz": {*LAYERS, "viz"},
    "testing": {*LAYERS, "testing"},
    "scipy": {*LAYERS[: LAYERS.index("nn")], "mirroring", "math", "scipy"},
    "numpy": {*LAYERS[: LAYERS.index("transforms")], "mirroring", "numpy"},
    "math": {*LAYERS[: LAYERS.index("transforms")], "mirroring"},
    "mirroring": {*LAYERS[: LAYERS.index("tracing")]},
    "adoption": {*LAYERS[: LAYERS.index("transforms")], "mirroring", "numpy", "math", "adoption"},
}
EXTRAS = ["llvmlite", "numba", "matplotlib", "pygraphviz", "hypothesis"]


def imported_parts(path):
    """The subpackages that a source file imports, at its top or inside a function."""
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith("autograd_lite."))


@pytest.mark.parametrize("part", [path.parent.name for path in PACKAGE.glob("*/__init__.py")])
def test_imports_run_one_way(part):
    for path in (PACKAGE / part).rglob("*.py"):
        assert set(imported_parts(path)) <= ALLOWED[part], path


@pytest.mark.parametrize("name", ["advice", "math", "mirroring"])
def test_single_files_keep_to_their_layers(name):
    assert set(imported_parts(PACKAGE / f"{name}.py")) <= ALLOWED[name]


def run_python(code, folder, **environment):
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)} | environment
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_importing_loads_no_dependency_but_numpy(tmp_path):
    loaded = run_python("import sys, autograd_lite; print(*sys.modules)", tmp_path).split()
    assert "numpy" in loaded
    assert not {*EXTRAS, "scipy", "tqdm", "graphviz"}.intersection(loaded)


TOUR = "import runpy; runpy.run_module('autograd_lite', run_name='__main__')"


def test_the_tour_checks_three_derivatives_and_saves_a_picture(tmp_path):
    assert run_python(TOUR, tmp_path).count(" ok\n") == 3
    assert (tmp_path / "autograd_lite_tour.png").read_bytes().startswith(b"\x89PNG")


def test_the_tour_needs_no_extra(tmp_path):
    hidden = f"import sys; sys.modules.update(dict.fromkeys({EXTRAS})); "
    output = run_python(hidden + TOUR, tmp_path, PATH="")
    assert output.count(" ok\n") == 3 and "pip install" in output
    assert not list(tmp_path.iterdir())
