"""What people bring from PyTorch gets our spelling, and each remedy works."""

import pickle
import sys
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, optimize, special, stats

import autograd_lite as ag
from autograd_lite import nn
from autograd_lite import scipy as ours

A = np.array([[1.0, 2.0], [3.0, 5.0]])


def parameter():
    W = ag.Tensor(A)
    (W * W).sum().backward()
    return W


@pytest.mark.parametrize(
    "update",
    [
        "with ag.no_grad(): p += -0.1 * p.grad",
        "p -= 0.1 * p.grad",
        "with ag.no_grad(): p *= 0.5",
        "with ag.no_grad(): p /= np.linalg.norm(p)",
        "with ag.no_grad(): p += -0.1 * (p.grad + 0.01 * p)",
        "with ag.no_grad():\n for row in p: row -= 1",
    ],
)
def test_an_update_that_only_rebinds_a_name_warns(update):
    W = parameter()
    with pytest.warns(RuntimeWarning, match=r"p\.data"):
        exec(update, {"ag": ag, "np": np, "p": W})
    assert_allclose(W.data, A)
    W.data -= 0.1 * W.grad
    assert_allclose(W.data, 0.8 * A)


def test_scaling_a_layer_names_data():
    layer = nn.MLP([2, 1], seed=0).layers[0]
    W, before = layer.W, layer.W.data.copy()
    layer.W.data *= 0.1
    assert layer.W is W
    assert_allclose(W.data, 0.1 * before)
    with ag.no_grad(), pytest.warns(RuntimeWarning, match=r"\.data"):
        layer.W *= 0.1


def test_backward_after_no_grad_warns():
    with ag.no_grad():
        loss = (ag.Tensor([1.0, 2.0]) ** 2).sum()
    with pytest.warns(RuntimeWarning, match="no_grad"):
        loss.backward()


def test_a_shape_is_not_a_label():
    with pytest.warns(RuntimeWarning, match=r"Tensor\(np.zeros\(\(2, 3\)\)\)"):
        ag.Tensor(2, 3)
    assert ag.Tensor(np.zeros((2, 3))).shape == (2, 3)


# What was written, what the error must say, that remedy in use, and its result on plain numbers.
SPELLINGS = [
    ("x.sum(1, keepdim=True)", "keepdims", "x.sum(1, keepdims=True)", [[3], [8]]),
    ("x.sum(dim=1)", "axis", "x.sum(axis=1)", [3, 8]),
    ("x.argmax(dim=1)", "axis", "x.argmax(axis=1)", [1, 1]),
    ("x.var(unbiased=True)", "ddof=1", "x.var(ddof=1)", 35 / 12),
    ("x.flatten(start_dim=1)", "reshape(len(x), -1)", "x.reshape(len(x), -1)", A),
    ("ag.softmax(x, dim=0)", "Write axis", "ag.softmax(x, axis=0)", special.softmax(A, 0)),
    ("ag.log_softmax(x, dim=0)", "Write axis", "ag.log_softmax(x, 0)", special.log_softmax(A, 0)),
    ("ag.logsumexp(x, keepdim=1)", "Write keepdims", "ag.logsumexp(x)", special.logsumexp(A)),
    ("ag.Tensor(A, requires_grad=True)", "gets a gradient", "ag.Tensor(A)", A),
    ("ag.tensor(A)", "ag.Tensor", "ag.Tensor(A)", A),
    ("ag.tanh(x)", "np.tanh", "np.tanh(x)", np.tanh(A)),
    ("x.detach()", "ag.stop_gradient(x)", "ag.stop_gradient(x)", A),
    ("x.view(-1)", "x.reshape", "x.reshape(-1)", A.ravel()),
    ("x.view_as(y)", "x.reshape(y.shape)", "x.reshape(y.shape)", A),
    ("x.clone()", "x.copy()", "x.copy()", A),
    ("x.numpy()", "x.data", "x.data", A),
    ("x.unsqueeze(0)", "np.expand_dims", "np.expand_dims(x, 0)", A[None]),
    ("x.permute(1, 0)", "x.transpose", "x.transpose(1, 0)", A.T),
    ("x.expand(1, 2, 2)", "np.broadcast_to", "np.broadcast_to(x, (1, 2, 2))", A[None]),
    ("x.clamp(2, 3)", "x.clip", "x.clip(2, 3)", [[2, 2], [3, 3]]),
    ("x.norm()", "np.linalg.norm(x)", "np.linalg.norm(x)", 39**0.5),
    ("x.masked_fill(x > 2, 0)", "np.where", "np.where(x > 2, 0, x)", [[1, 2], [0, 0]]),
    ("x.gather(0, y)", "np.take_along_axis", "np.take_along_axis(x, y, 0)", [[3, 2], [1, 5]]),
    ("x.chunk(2)", "np.array_split", "np.array_split(x, 2, 0)[1]", A[1:]),
    ("x.mm(y)", "x @ y", "x @ y", A),
    ("x.float()", "x.astype(np.float32)", "x.astype(np.float32)", A),
]


@pytest.mark.parametrize(("written", "advice", "remedy", "expected"), SPELLINGS)
def test_a_foreign_spelling_names_ours(written, advice, remedy, expected):
    names = {"ag": ag, "np": np, "A": A, "x": parameter(), "y": np.eye(2, dtype=int)}
    with pytest.raises((TypeError, AttributeError)) as error:
        eval(written, names)
    assert advice in str(error.value) and "Leave" not in str(error.value)
    found = eval(remedy, names)
    assert_allclose(found.data if isinstance(found, (ag.Tensor, ag.Value)) else found, expected)


@pytest.mark.parametrize(
    ("module", "name", "f", "slope"),
    [
        (linalg, "expm", lambda m, x: m.expm(x * np.eye(2))[0, 0], np.exp(2)),
        (special, "logsumexp", lambda m, x: m.logsumexp(x * np.ones(2)), 1),
        (stats, "logpdf", lambda m, x: m.norm.logpdf(x * np.ones(2)).sum(), -4),
        (integrate, "quad", lambda m, x: m.quad(lambda t: x * t, 0, 1)[0], 0.5),
        (optimize, "brentq", lambda m, x: m.brentq(lambda t: t * t - x, 0, 5), 8**-0.5),
    ],
)
def test_a_refusal_inside_scipy_names_the_call_and_an_import_that_works(module, name, f, slope):
    part = module.__name__.split(".")[1]
    with pytest.raises(
        TypeError, match=f"SciPy's {part}.*{name} .*autograd_lite.scipy import {part}"
    ):
        ag.grad(lambda x: f(module, x))(2.0)
    assert_allclose(ag.grad(lambda x: f(getattr(ours, part), x))(2.0), slope, rtol=1e-6)


def test_a_refusal_names_the_function_behind_a_decorator():
    with pytest.raises(TypeError, match=r"SciPy's stats\.skew"):
        ag.grad(stats.skew)(A[0])


SOURCE = """
import autograd_lite as ag
def square(x): return x * x
def slope(g, out, x): return 2 * g * x
@ag.compile
def compiled(x): return x * x
@ag.grad
def decorated(x): return x**3 / 3
own = ag.primitive(square, slope)
class Law:
    def cube(self, x): return x**3 / 3
    gradient = ag.grad(cube, 1)
    @ag.checkpoint
    def block(self, x): return x * x
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(text, 9) for text in ("compiled", "decorated", "own", "Law().gradient", "Law().block")],
        *[(f"ag.{name}(square)", 6) for name in ("grad", "jacobian")],
        ("ag.hessian(compiled)", 2),
        ("ag.compile(ag.grad(own))", 6),
        ("ag.checkpoint(Law().cube)", 9),
    ],
)
def test_a_transformed_function_pickles(text, expected, monkeypatch):
    monkeypatch.setitem(sys.modules, "users_module", user := types.ModuleType("users_module"))
    exec(SOURCE, vars(user))
    assert pickle.loads(pickle.dumps(eval(text, vars(user))))(3.0) == expected


@pytest.mark.parametrize("node", [ag.Value(1.0), ag.Tensor(A)])
@pytest.mark.parametrize(
    ("sign", "reflection"),
    [("+", "radd"), ("-", "rsub"), ("*", "rmul"), ("**", "rpow"), ("@", "rmatmul"), ("<", "gt")],
)
def test_an_operator_defers_to_a_foreign_type(node, sign, reflection):
    interval = type("Interval", (), {f"__{reflection}__": lambda self, other: "deferred"})()
    assert eval(f"a {sign} b", {"a": node, "b": interval}) == "deferred"
