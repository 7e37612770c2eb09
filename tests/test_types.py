"""What mypy makes of a user's program, what an editor completes, and how much is typed."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import autograd_lite as ag

PACKAGE = Path(ag.__file__).parent
PRELUDE = """\
from typing import assert_type

import numpy as np

import autograd_lite as ag
from autograd_lite import Tensor, Value

a, W, w, X = Value(2.0), Tensor(np.eye(2)), Tensor([1.0, 2.0]), np.ones((2, 2))
values = [a, Value(3.0)]


def f(x: np.ndarray) -> float:
    return np.sum(x**2)


"""
RIGHT = [
    "np.tanh(a).backward()",
    "np.tanh(X @ W).sum().backward()",
    "(W @ W).sum().backward()",
    "(X @ W).sum().backward()",
    "np.sum(W**2).backward()",
    "np.mean((X @ w - 1) ** 2).backward()",
    "np.mean((a * X + 1) ** 2).backward()",
    "(X * a)[0, 0].backward()",
    "loss = np.sum(W**2); loss = loss + a * a; loss += 0.1 * np.sum(w)",
    "assert_type(2 * a + 1, Value)",
    "assert_type(-(a**2) / a - np.float64(1), Value)",
    "assert_type(a * W, Tensor)",
    "assert_type(a + W, Tensor)",
    "assert_type(W / a, Tensor)",
    "assert_type(W.T.reshape(-1).exp(), Tensor)",
    "assert_type(W.sum(), Value)",
    "assert_type(W.sum(axis=0), Tensor)",
    "assert_type(a.grad, float)",
    "assert_type(W.grad, np.ndarray)",
    "W[0] * 2",
    "w.data -= 0.1 * w.grad",
    "a.data -= 0.1 * a.grad",
    "w.grad = None",
    "sum(values)",
    "sum(values, Value(0)).backward()",
    "max(values).backward()",
    "ag.relu(a).backward()",
    "assert_type(ag.softmax(W, axis=0), Tensor)",
    "assert_type(ag.sigmoid(X), np.ndarray)",
    "assert_type(ag.logsumexp(W), Value)",
    "ag.grad(f)(X) @ X",
    "value, slope = ag.value_and_grad(f)(X)",
    "ag.compile(f).explain(X)",
    "with ag.no_grad(): a * a",
]
WRONG = {
    "(a * a).bakward()": "attr-defined",
    "(2 * a + 1).grd": "attr-defined",
    "a.grd": "attr-defined",
    "W.grd": "attr-defined",
    "(a * W).grd": "attr-defined",
    "(W @ W).sum().bakward()": "attr-defined",
    "a.tanh().bakward()": "attr-defined",
    "ag.relu(a).bakward()": "attr-defined",
    "ag.gard": "attr-defined",
    "a[0]": "index",
    "a + None": "call-overload",
    "ag.grad(a)": "arg-type",
}
PAGES = ["guide", "micrograd"]


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """What mypy says of each program, by its name: the line, the message and its code."""
    pytest.importorskip("mypy")
    folder = tmp_path_factory.mktemp("programs")
    programs = {"right": PRELUDE + "\n".join(RIGHT), "wrong": PRELUDE + "\n".join(WRONG)}
    for page in PAGES:
        text = (Path(__file__).parents[1] / "docs" / f"{page}.md").read_text(encoding="utf-8")
        programs[page] = "".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M))
    for name, source in programs.items():
        (folder / f"{name}.py").write_text(source, encoding="utf-8")
    options = ["--follow-imports=silent", "--ignore-missing-imports", "--check-untyped-defs"]
    # Some libraries take longer to read than the rest together, and no program's types need them.
    config = "[mypy]\n[mypy-matplotlib.*,numba.*,hypothesis.*,scipy.*]\nfollow_imports = skip\n"
    (folder / "mypy.ini").write_text(config)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, *(f"{name}.py" for name in programs)],
        cwd=folder,
        env=os.environ | {"MYPYPATH": str(PACKAGE.parent), "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )
    assert "checked 4 source files" in done.stdout, done.stdout + done.stderr
    found = {name: [] for name in programs}
    pattern = r"^(\w+)\.py:(\d+): error: (.*)  \[([\w-]+)\]$"
    for name, number, message, code in re.findall(pattern, done.stdout, re.M):
        found[name].append((programs[name].splitlines()[int(number) - 1], message, code))
    return found


def test_mypy_accepts_right_programs_and_finds_mistakes(errors):
    assert {name: errors[name] for name in ["right", *PAGES] if errors[name]} == {}
    assert {line: code for line, _, code in errors["wrong"]} == WRONG


def test_the_right_programs_run():
    exec(PRELUDE + "\n".join(RIGHT), {})


@pytest.mark.parametrize("node", ["a", "W", "(a * a)", "a.relu()"])
def test_an_editor_completes_the_methods(node, tmp_path, monkeypatch):
    jedi = pytest.importorskip("jedi")
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path.parent / "jedi"))
    project = jedi.Project(tmp_path, added_sys_path=[PACKAGE.parent])
    environment = jedi.InterpreterEnvironment()
    script = jedi.Script(f"{PRELUDE}{node}.", project=project, environment=environment)
    offered = {completion.name for completion in script.complete()}
    public = dir(ag.Tensor([1.0]) if "W" in node else ag.Value(1.0))
    assert {name for name in public if not name.startswith("_")} <= offered


def annotations_in(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            yield ast.unparse(annotation)


@pytest.mark.parametrize(
    "folder", [PACKAGE, *(x.parent for x in PACKAGE.glob("*/__init__.py"))], ids=lambda x: x.name
)
def test_fewer_than_a_fifth_of_the_annotations_mention_any(folder):
    found = [text for path in folder.rglob("*.py") for text in annotations_in(path)]
    vague = [text for text in found if re.search(r"\b_?Any\b", text)]
    assert len(vague) < len(found) / 5
