"""Running one story twice, with and without `compile`, and telling whether `f` itself ran."""

import sys
import types
import warnings

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.tracing.trees import flatten


def assert_same(found, expected, rtol=1e-9):
    (found, structure), (expected, expected_structure) = flatten(found), flatten(expected)
    assert structure == expected_structure
    for a, b in zip(found, expected, strict=True):
        assert isinstance(a, ag.Value | ag.Tensor) == isinstance(b, ag.Value | ag.Tensor)
        if b is None or isinstance(b, str):
            assert a == b
        else:
            a, b = (x.data if isinstance(x, ag.Value | ag.Tensor) else x for x in (a, b))
            assert np.shape(a) == np.shape(b)
            assert_allclose(np.asarray(a, float), np.asarray(b, float), rtol)


def tell(story, rtol=1e-9):
    """`story(wrap)` yields the same with `compile` for `wrap` as without. Gives the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        expected = list(story(lambda f: f))
        caught.clear()
        found = list(story(ag.compile))
    assert_same(found, expected, rtol)
    return [str(w.message) for w in caught if "uncompiled" in str(w.message)]


def runs_compiled(fast, *args):
    """Whether a call runs a program that it has already, and not the function itself."""
    names = set()
    sys.setprofile(lambda frame, event, _: names.add(frame.f_code.co_name))
    try:
        fast(*args)
    finally:
        sys.setprofile(None)
    return "run_uncompiled" not in names


def module(name, source):
    """A user's importable module."""
    made = sys.modules[name] = types.ModuleType(name)
    exec("import numpy as np\nimport autograd_lite as ag\n" + source, vars(made))
    return made


def stories(cases):
    """A decorator that adds a story to a list."""
    return lambda story: cases.append(story) or story
