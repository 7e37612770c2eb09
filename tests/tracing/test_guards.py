"""Whatever `f` reads may change between calls. Each story must go as it does uncompiled."""

import collections
import contextvars
import dataclasses
import enum
import functools
import sys
import threading
import types

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import autograd_lite as ag
from autograd_lite import bayes, nn
from autograd_lite.nn import scalar
from tests.compiler.spying import assert_same, module, runs_compiled, tell

X = np.array([1.0, 2.0, 3.0])


class Plain:
    k = 1.0
    unit = 1.0

    def __init__(self, **fields):
        vars(self).update(fields)

    def scaled(self, x):
        return self.k * x

    def __call__(self, x):
        return self.scaled(x)

    def __getitem__(self, i):
        return self.k + i

    def __rmul__(self, x):
        return x * self.k

    __array_ufunc__ = None

    @property
    def twice(self):
        return 2 * self.k

    @classmethod
    def in_units(cls, x):
        return cls.unit * x


class Child(Plain):
    def scaled(self, x):
        return super().scaled(x) + 1


class Slotted:
    __slots__ = ("k",)

    def __init__(self):
        self.k = 1.0


class Forwarding:
    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        return getattr(self._inner, name)


@dataclasses.dataclass(eq=False)
class Fields:
    k: float = 1.0


def logged(f):
    @functools.wraps(f)
    def wrapper(*args):
        return f(*args)

    return wrapper


def times_k(x, s):
    return s.k * x


def set_k(s):
    s.k = 5.0


def item(key):
    return lambda s: s.__setitem__(key, 5.0)


def dispatching(s):
    f = functools.singledispatch(lambda x: x)
    f.register(str, lambda _: s.k)
    return lambda x: x * f("")


def choosing(s):
    other = Plain()
    return lambda x: (s if len(x) else other).k * x


def with_default(s):
    return lambda x, s=s: s.k * x


def with_keyword_default(s):
    return lambda x, *, s=s: s.k * x


def through_a_local(s):
    def f(x):
        h = types.SimpleNamespace()
        h.a, b = 1.0, s.k
        out = np.zeros(3)
        out.flat[0] = s.k
        terms = []
        terms.append(s.k * x)
        return terms[0] * h.a * b + out

    return f


# What holds the number, the function that reads it, and the change.
READERS = {
    "attribute": (lambda: Plain(k=1.0), lambda s: lambda x: s.k * x, set_k),
    "class attribute, shadowed": (Plain, lambda s: lambda x: s.k * x, set_k),
    "class attribute": (
        lambda: type("Own", (Plain,), {})(),
        lambda s: lambda x: s.k * x,
        lambda s: set_k(type(s)),
    ),
    "class method": (
        lambda: type("Own", (Plain,), {}),
        lambda s: s.in_units,
        lambda s: setattr(s, "unit", 3.0),
    ),
    "class method by name": (
        lambda: type("Own", (Plain,), {}),
        lambda s: lambda x: s.in_units(x),
        lambda s: setattr(s, "unit", 3.0),
    ),
    "slot": (Slotted, lambda s: lambda x: s.k * x, set_k),
    "slot in a helper": (Slotted, lambda s: lambda x: times_k(x, s), set_k),
    "property": (Plain, lambda s: lambda x: s.twice * x, set_k),
    "bound method": (Plain, lambda s: s.scaled, set_k),
    "callable object": (Plain, lambda s: s, set_k),
    "super": (Child, lambda s: s, set_k),
    "__getitem__": (Plain, lambda s: lambda x: s[1] * x, set_k),
    "__getattr__": (
        lambda: Forwarding(Plain()),
        lambda s: lambda x: s.k * x,
        lambda s: set_k(s._inner),
    ),
    "behind a property": (
        lambda: collections.namedtuple("Held", "inner")(Plain()),
        lambda s: lambda x: s.inner.k * x,
        lambda s: set_k(s.inner),
    ),
    "thread's own": (threading.local, lambda s: lambda x: getattr(s, "k", 1) * x, set_k),
    "context variable": (
        lambda: contextvars.ContextVar("k", default=1.0),
        lambda s: lambda x: s.get() * x if s.get(None) else x,
        lambda s: s.set(5.0),
    ),
    "bound get": (
        dict,
        lambda s: functools.partial(lambda get, x: get("k", 1) * x, s.get),
        item("k"),
    ),
    "law": (Plain, lambda s: nn.Model(lambda x, w: s.k * w[0] * x, [1.0]), set_k),
    "network's activation": (
        Plain,
        lambda s: nn.MLP([1, 2, 1], activation=lambda a: np.tanh(s.k * a), seed=0),
        set_k,
    ),
    "network's layer": (
        lambda: nn.MLP([1, 2, 1], seed=0),
        lambda s: s,
        lambda s: setattr(s.layers[0], "W", ag.Tensor(np.ones((2, 1)))),
    ),
    "replaced method": (
        lambda: type("Own", (Plain,), {})(),
        lambda s: lambda x: s.scaled(x),
        lambda s: setattr(type(s), "scaled", lambda self, x: -x),
    ),
    "method shadowed by a function": (
        Plain,
        lambda s: lambda x: s.scaled(x),
        lambda s: setattr(s, "scaled", np.sin),
    ),
    "namespace": (lambda: types.SimpleNamespace(k=1.0), lambda s: lambda x: times_k(x, s), set_k),
    "getattr": (Plain, lambda s: lambda x: getattr(s, "k", 0.0) * x, set_k),
    "getattr's default": (types.SimpleNamespace, lambda s: lambda x: getattr(s, "k", 2) * x, set_k),
    "hasattr": (types.SimpleNamespace, lambda s: lambda x: x * (1 + hasattr(s, "k")), set_k),
    "computed name": (Fields, lambda s: lambda x: getattr(s, "K".lower()) * x, set_k),
    "vars": (Fields, lambda s: lambda x: sum(vars(s).values()) * x, set_k),
    "astuple": (Fields, lambda s: lambda x: dataclasses.astuple(s)[0] * x, set_k),
    "partial": (Plain, lambda s: functools.partial(times_k, s=s), set_k),
    "default": (Plain, with_default, set_k),
    "keyword default": (Plain, with_keyword_default, set_k),
    "decorator": (Plain, lambda s: logged(logged(lambda x: s.k * x)), set_k),
    "errstate decorator": (Plain, lambda s: np.errstate(all="ignore")(lambda x: s.k * x), set_k),
    "singledispatch": (Plain, dispatching, set_k),
    "conditional": (Plain, choosing, set_k),
    "through locals": (Plain, through_a_local, set_k),
    "comprehension": (
        lambda: [Plain(), Plain()],
        lambda s: lambda x: sum(p.k * x for p in s),
        lambda s: set_k(s[1]),
    ),
    "gradient": (Plain, lambda s: ag.grad(lambda x: np.sum(s.k * x**2)), set_k),
    "hessian": (Plain, lambda s: ag.hessian(lambda x: np.sum(s.k * x**2)), set_k),
    "checkpoint": (Plain, lambda s: ag.checkpoint(lambda x: s.k * x), set_k),
    "compiled inside": (Plain, lambda s: logged(ag.compile(lambda x: s.k * x)), set_k),
    "primitive's rule": (
        Plain,
        lambda s: ag.jacobian(ag.primitive(lambda x: s.k * x, lambda g, out, x: s.k * g)),
        set_k,
    ),
    "dict item": (lambda: {"k": 1.0}, lambda s: lambda x: s["k"] * x, item("k")),
    "dict.get": (dict, lambda s: lambda x: s.get("k", 1.0) * x, item("k")),
    "keywords": (lambda: {"k": 1.0}, lambda s: lambda x: (lambda k: k * x)(**s), item("k")),
    "nested dict": (
        lambda: {"a": {"k": 1}},
        lambda s: lambda x: s["a"]["k"] * x,
        lambda s: item("k")(s["a"]),
    ),
    "long dict": (
        lambda: dict.fromkeys(range(50), 1.0),
        lambda s: lambda x: s[len(x)] * x,
        item(3),
    ),
    "defaultdict": (
        lambda: collections.defaultdict(float),
        lambda s: lambda x: s["k"] + x,
        item("k"),
    ),
    "UserDict": (lambda: collections.UserDict(k=1.0), lambda s: lambda x: s["k"] * x, item("k")),
    "dict's subclass": (
        lambda: type("D", (dict,), {})(k=1.0),
        lambda s: lambda x: s["k"] * x,
        item("k"),
    ),
    "list item": (lambda: [1.0], lambda s: lambda x: s[0] * x, item(0)),
    "last item": (lambda: [1.0], lambda s: lambda x: s[-1] * x, lambda s: s.append(5.0)),
    "long list": (lambda: [1.0] * 100, lambda s: lambda x: sum(s) * x, item(57)),
    "list of rows": (
        lambda: [[1.0] for _ in range(20)],
        lambda s: lambda x: np.sum(s) * x,
        lambda s: item(0)(s[7]),
    ),
    "list in a tuple": (lambda: ([1.0],), lambda s: lambda x: s[0][0] * x, lambda s: item(0)(s[0])),
    "list of functions": (
        lambda: [np.sin],
        lambda s: lambda x: sum(g(x) for g in s),
        lambda s: s.append(np.cos),
    ),
    "set": (set, lambda s: lambda x: x * (3 in s), lambda s: s.add(3)),
    "deque": (
        lambda: collections.deque([1.0], 1),
        lambda s: lambda x: s[0] * x,
        lambda s: s.append(5.0),
    ),
    "array": (lambda: np.ones(3), lambda s: lambda x: s * x, item(1)),
    "array's element": (lambda: np.ones(3), lambda s: lambda x: s[1] * x, item(1)),
    "array's method": (lambda: np.ones(3), lambda s: lambda x: s.sum() * x, item(1)),
    "strided array": (lambda: np.ones((3, 2))[:, 0], lambda s: lambda x: s * x, item(1)),
    "transposed array": (lambda: np.ones((3, 3)).T, lambda s: lambda x: s @ x, item((0, 1))),
    "array with no axes": (lambda: np.array(1.0), lambda s: lambda x: s * x, item(())),
    "empty array": (
        lambda: [np.ones(0), 1.0],
        lambda s: lambda x: sum(map(np.sum, s)) * x,
        item(1),
    ),
    "mask": (lambda: np.zeros(3, bool), lambda s: lambda x: np.where(s, x, 0), item(1)),
    "large array, refilled": (lambda: np.ones((9000, 3)), lambda s: lambda x: s @ x, item(...)),
    "array in an attribute": (lambda: Plain(k=np.ones(3)), lambda s: s, lambda s: item(0)(s.k)),
    "sparse matrix": (
        lambda: scipy.sparse.eye_array(3, format="csr"),
        lambda s: lambda x: s.toarray() @ x,
        item((1, 1)),
    ),
    "frame's column": (
        lambda: pd.DataFrame({"k": X}),
        lambda s: lambda x: s["k"].to_numpy() * x,
        item("k"),
    ),
    "series": (lambda: pd.Series(X.copy()), lambda s: lambda x: s.to_numpy() * x, item(1)),
    "function's attribute": (lambda: logged(Plain(k=1.0)), lambda s: lambda x: s.k * x, set_k),
    "module's global": (
        lambda: module("_helpers", "k = 1.0\ndef scale(x): return k * x"),
        lambda s: lambda x: s.scale(x),
        set_k,
    ),
    "module imported inside": (
        lambda: module("_inner", "k = 1.0"),
        lambda s: module("_outer", "def f(x):\n from _inner import k\n return k * x").f,
        set_k,
    ),
    "global in a rule": (
        lambda: module("_rule", "k = 1.0\nf = ag.primitive(lambda x: k*x, lambda g, y, x: k*g)"),
        lambda s: ag.jacobian(s.f),
        set_k,
    ),
    "global in a method": (
        lambda: module("_class", "k = 1.0\nclass A:\n @staticmethod\n def f(x): return k * x"),
        lambda s: lambda x: s.A().f(x),
        set_k,
    ),
    "equal nodes in a list": (
        lambda: [ag.Value(1.0) for _ in range(20)],
        lambda s: lambda x: sum(s) * x,
        lambda s: (s.__setitem__(3, ag.Value(1.0)), setattr(s[3], "data", 5.0)),
    ),
    "scalar network's activation": (
        lambda: scalar.Neuron(3),
        lambda s: s,
        lambda s: setattr(s, "activation", "sigmoid"),
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_a_change_is_seen(name):
    make, reader, change = READERS[name]
    holder = make()
    f = reader(holder)
    fast = ag.compile(f)
    before = [fast(X), fast(X)][1]
    assert_same(before, f(X))
    change(holder)
    after = fast(X)
    assert_same(after, f(X))
    with pytest.raises(AssertionError):
        assert_same(after, before)
    fast(X)
    assert runs_compiled(fast, X) or "primitive" in name


def test_an_argument_whose_attribute_changes():
    fast, springs = ag.compile(times_k), [Plain(), Slotted()]
    assert [fast(2.0, s) for s in springs] == [2, 2]
    for k, spring in enumerate(springs, 5):
        spring.k = k
    assert [fast(2.0, s) for s in springs] == [10, 12]


@pytest.mark.parametrize("states", [(True, False), ("a", "b"), tuple(enum.Enum("Phase", "A B"))])
def test_a_switch_keeps_both_programs(states):
    layer = Plain(training=states[0])
    on = states[0]
    fast = ag.compile(lambda x: 2 * x if layer.training == on else x)
    for i in range(40):
        layer.training = states[i % 2]
        assert runs_compiled(fast, 1.0) == (i > 1) and fast(1.0) == 2 - i % 2


def test_what_is_not_read_may_change_freely():
    settings, run = {"k": 2.0}, Plain(k=3.0, epoch=0, log=sys.stdin)
    fast = ag.compile(lambda x: settings["k"] * run.scaled(x))
    fast(1.0)
    run.epoch = run.history = 1
    settings["k"], run.k = float("2"), float("3")  # other objects, with the same numbers
    assert runs_compiled(fast, 1.0)


def test_what_keeps_changing_is_named():
    def story(wrap):
        schedule = Plain()
        fast = wrap(lambda x: schedule.k * x)
        for schedule.k in range(30):
            yield fast(1.0)

    (warning,) = tell(story)
    assert "'schedule.k' keeps changing" in warning


def test_a_network_that_a_fit_rescales():
    x = np.linspace(10, 20, 20)
    t = 3 * x + 100 + np.random.default_rng(0).normal(0, 0.1, 20)
    net = nn.MLP([1, 1], seed=0)
    functions = net, lambda x: net(x) + 0, ag.grad(lambda x: np.sum(net(x)))
    compiled = [ag.compile(f) for f in functions]
    for fast in compiled:
        fast(x)
    bayes.fit(net, x, t)
    np.testing.assert_allclose(compiled[0](x).data, np.polyval(np.polyfit(x, t, 1), x), 1e-3)
    assert_same([fast(x) for fast in compiled], [f(x) for f in functions])
