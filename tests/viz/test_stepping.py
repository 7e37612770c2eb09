import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Tensor, Value, viz


def told(*args, **options):
    return repr(viz.steps(*args, **options)).replace("\N{MULTIPLICATION SIGN}", "*")


def test_each_step_writes_out_the_chain_rule(product):
    assert [line.strip() for line in told(product[-1]).splitlines()] == [
        "1. Start at L",
        "∂L/∂L = 1",
        "2. L = d * a = -6",
        "∂L/∂d += ∂L/∂L · ∂L/∂d = 1 * 2 = 2",
        "∂L/∂a += ∂L/∂L · ∂L/∂a = 1 * (-3) = -3",
        "3. d = a \N{MINUS SIGN} b = -3",
        "∂L/∂a += ∂L/∂d · ∂d/∂a = 2 * 1 = 2, making -1",
        "∂L/∂b += ∂L/∂d · ∂d/∂b = 2 * (-1) = -2",
        "4. Done: every leaf has its gradient",
        "∂L/∂a = -1",
        "∂L/∂b = -2",
    ]


def test_no_grad_changes_or_is_counted(product):
    a, b, loss = product
    a.grad = 100.0
    assert "∂L/∂a = -1" in told(loss)
    assert (a.grad, b._grad, loss._grad, loss.parents[0]._grad) == (100.0, None, None, None)


def test_tensors_indexing_and_a_given_gradient():
    x = Tensor([1.0, 2.0, 3.0], label="x")
    assert "= [3, 0, 0], making [3, 0, 1]" in told(x[0] * x[2])
    assert "∂x = [2, 0, -6]" in told(x**2, gradient=[1, 0, -1])
    with pytest.raises(ValueError, match="gradient"):
        viz.steps(x**2)
    with pytest.raises(TypeError, match="one Value or Tensor"):
        viz.steps(2.0)


def test_unselected_nans_count_as_they_do_in_backward():
    x = Tensor([-1.0, 4.0], label="x")
    with np.errstate(invalid="ignore"):
        text = told(np.where(x > 0, np.sqrt(x), 0).sum())
    assert "∂x = [0, 0.25]" in text and "not selected" in text


def test_a_leaf_a_derivative_and_an_assigned_backward():
    x = Value(2.0, label="x")
    assert len(viz.steps(x)) == 2
    assert told(ag.grad(lambda x: x**3)(x)).endswith("∂x = 12")
    cube = Value(8.0, (x,), "cube")

    def backward():
        x.grad += 12 * cube.grad

    cube._backward = backward
    assert "= 1 * 12 = 12" in told(cube) and x._grad is None


def test_a_folded_graph_still_gives_the_true_gradient():
    y = x = Value(1.0, label="x")
    for _ in range(1000):
        y = y * 1.001
    text = told(y)
    assert "nodes hidden" in text and text.endswith(f"∂x = {1.001**1000:.4g}") and x._grad is None


def test_the_page_stands_alone_and_text_stays_text(awkward, tmp_path):
    with ag.scope(awkward):
        walk = viz.steps(Value(1.0, label=awkward).sin())
    walk.save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("<script") == page.count("</script") == 1
    assert not re.search(r"\b(src|href)=", page)
    assert html.escape(f"sin({awkward})") in page


def test_a_notebook_gets_a_frame_and_a_still_version(product):
    bundle = viz.steps(product[-1])._repr_mimebundle_()
    frame, still = bundle["text/html"].split("</iframe>")
    assert "srcdoc" in frame and "<img" in still and "∂L/∂b = -2" in still
    assert bundle["image/png"].startswith(b"\x89PNG") and "∂L/∂b = -2" in bundle["text/plain"]


USER = """<script>
const states = [], get = (selector) => document.querySelector(selector);
const press = (key) =>
  document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
const texts = (card) => [...card.querySelectorAll("text")].map((text) => text.textContent);
for (const act of [
  () => get("#previous").click(),
  () => get("#next").click(),
  () => press("ArrowRight"),
  () => press("ArrowLeft"),
  () => { get("#slider").value = 3; get("#slider").dispatchEvent(new Event("input")); },
  () => press("ArrowRight"),
]) {
  act();
  const shown = [...document.querySelectorAll("li")].filter((item) => item.innerText);
  states.push([shown.map((item) => item.innerText.split(" ")[0]).join(),
               texts(get(".node.current")).at(-3), texts(get("#n0")).at(-1)]);
}
document.body.textContent = JSON.stringify(states);
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_buttons_keys_and_slider_in_a_browser(product, tmp_path):
    product[0].label = "</script><b>"
    path = tmp_path / "page.html"
    viz.steps(product[-1]).save(path)
    path.write_text(path.read_text(encoding="utf-8") + USER, encoding="utf-8")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --dump-dom"
    )
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert json.loads(html.unescape(re.search(r"<body[^>]*>(.*)</body>", dom, re.S)[1])) == [
        ["Start", "L", "grad ?"],
        ["L", "L", "grad -3"],
        ["d", "d", "grad -1"],
        ["L", "L", "grad -3"],
        ["Done:", "</script><b>", "grad -1"],
        ["Done:", "</script><b>", "grad -1"],
    ]
