"""A subclass of dict, list or tuple acts inside a transform as it does outside."""

import collections
import copy
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag


class Dotted(dict):
    __getattr__ = dict.__getitem__


class OwnDict(dict):
    def __init__(self, **items):
        super().__init__(**items)
        self.__dict__ = self


class Mirrored(dict):
    def __init__(self, **items):
        for key, item in items.items():
            self[key] = item

    def __setitem__(self, key, item):
        super().__setitem__(key, item)
        setattr(self, key, item)


class Logarithms(dict):
    def __getitem__(self, key):
        return np.exp(super().__getitem__(key))

    def values(self):
        return [self[key] for key in self]


class Fallback(dict):
    def __missing__(self, key):
        return 3.0


class Scaled(list):
    def __init__(self, items, scale=1.0):
        super().__init__(items)
        self.scale = scale


class Slotted(dict):
    __slots__ = ("scale",)

    def __init__(self, scale, **items):
        super().__init__(items)
        self.scale = scale


class Summed(list):
    def __init__(self, items):
        super().__init__(items)
        self.total = self[0] + self[1]


class Doubling(list):
    def __init__(self, items):
        super().__init__(2 * x for x in items)


class Point(tuple):
    def __new__(cls, x, y, unit):
        made = super().__new__(cls, (x, y))
        made.unit = unit
        return made


class Backwards(tuple):
    def __iter__(self):
        return reversed(self[:])


# How to store the numbers a and b, and a function of the container that is 3 * a * b**2.
CASES = {
    "defaultdict": (
        lambda a, b: collections.defaultdict(lambda: 3.0, a=a, b=b),
        lambda p: p["c"] * p["a"] * p["b"] ** 2,
    ),
    "counter": (
        lambda a, b: collections.Counter(a=a, b=b),
        lambda p: (3 + p["c"]) * p["a"] * (p.total() - p["a"]) ** 2,
    ),
    "dotted": (lambda a, b: Dotted(a=a, b=b), lambda p: 3 * p.a * p.b**2),
    "own dict": (lambda a, b: OwnDict(a=a, b=b), lambda p: 3 * p.a * p["b"] * p.b),
    "mirrored": (lambda a, b: Mirrored(a=a, b=b), lambda p: 3 * p.a * p["b"] * p.b),
    "own getitem": (
        lambda a, b: Logarithms(a=a, b=b),
        lambda p: 3 * np.log(p["a"]) * p.get("b") ** 2,
    ),
    "missing": (lambda a, b: Fallback(a=a, b=b), lambda p: p["c"] * p["a"] * p["b"] ** 2),
    "state": (lambda a, b: Scaled([a, b], 3.0), lambda p: p.scale * p[0] * p[1] ** 2),
    "slots": (lambda a, b: Slotted(3.0, a=a, b=b), lambda p: p.scale * p["a"] * p["b"] ** 2),
    "derived": (lambda a, b: Summed([a, b]), lambda p: 3 * p[0] * (p.total - p[0]) ** 2),
    "own init": (lambda a, b: Doubling([a / 2, b / 2]), lambda p: 3 * p[0] * p[1] ** 2),
    "own new": (lambda a, b: Point(a, b, 3.0), lambda p: p.unit * p[0] * p[1] ** 2),
    "own iter": (lambda a, b: Backwards([a, b]), lambda p: 3 * p[0] * next(iter(p)) ** 2),
}


@pytest.mark.parametrize("name", CASES)
def test_a_subclass_keeps_its_behaviour(name):
    make, f = CASES[name]
    value, gradient = ag.value_and_grad(f)(make(2.0, 5.0))
    assert_allclose(value, 150)
    found = [gradient["a"], gradient["b"]] if isinstance(gradient, dict) else gradient[:]
    assert_allclose(found, [75, 60])
    assert_allclose(ag.grad(lambda a: ag.checkpoint(f)(make(a, 5.0)))(2.0), 75)
    fast = ag.compile(f)
    with warnings.catch_warnings(action="ignore" if name == "defaultdict" else "error"):
        for a in np.linspace(1, 2, 100).tolist():
            assert_allclose(fast(make(a, 5.0)), 75 * a)


@pytest.mark.parametrize(
    "make", [lambda k: Scaled([1.0], k), lambda k: Point(1.0, 0.0, k), lambda k: Slotted(k, a=1.0)]
)
def test_compile_sees_a_change_of_state(make):
    def f(p):
        first = p["a"] if isinstance(p, dict) else p[0]
        return np.sum(first * (p.unit if isinstance(p, Point) else p.scale))

    fast, weights = ag.compile(f), np.ones(2)
    assert [fast(make(k)) for k in (1.0, 2.0, 3.0, weights)] == [1, 2, 3, 2]
    weights[0] = 5
    assert fast(make(weights)) == 6


def test_a_defaultdict_keeps_its_default():
    params = collections.defaultdict(float, a=2.0)
    fast = ag.compile(lambda d: d["a"] ** 2 + d["b"])
    with pytest.warns(RuntimeWarning, match="changes one of its arguments"):
        assert [fast(copy.copy(params)) for _ in range(2)] == [4, 4]
    assert ag.grad(lambda d: d["a"] ** 2 + d["b"])(params) == {"a": 4.0}
    assert params == {"a": 2.0}


@pytest.mark.filterwarnings("ignore:.*uncompiled")
def test_results_keep_their_kind_and_their_state():
    dotted = ag.compile(lambda x: OwnDict(y=2 * x))
    scaled = ag.compile(lambda x: Scaled([x], 3 * x))
    assert [(dotted(x).y, scaled(x).scale) for x in (1.0, 2.0)] == [(2, 3), (4, 6)]
    assert ag.grad(lambda p: p.a**2)(Dotted(a=3.0)).a == 6
    tangent = Logarithms(a=1.0)
    assert ag.jvp(lambda p: p["a"], (Logarithms(a=0.0),), (tangent,)) == (1.0, 1.0)
