"""Arguments that are one object, and captured state that changes in unusual ways."""

import functools
import math
import os

import numpy as plain
import pandas as pd

import autograd_lite as ag
import autograd_lite.numpy as np
from tests.tracing.judging import close, refused


def _right_or_loud(f, want, rtol=1e-5):
    """The right numbers, or NaN, or a deliberate refusal."""
    seen = []
    if refused(lambda: seen.append(f())):
        return True
    return bool(seen) and (close(seen[0], want, rtol) or bool(plain.isnan(seen[0]).all()))


def _follows(f, change):
    """Whether the compiled function still agrees with `f` after the change."""
    fast = ag.compile(f)
    fast(2.0), fast(2.0)
    before = f(2.0)
    change()
    assert not close(f(2.0), before)
    return close(fast(2.0), f(2.0))


def _covariance(noise, X, Y):
    return noise * np.sum(np.exp(-((X[:, None] - Y) ** 2)) + (noise * np.eye(2) if X is Y else 0))


def test_same_array_twice_under_compile():
    x = plain.array([0.0, 1.0])
    assert close(ag.compile(ag.grad(_covariance))(0.5, x, x), 4 + 2 / math.e)


def test_same_array_twice_under_checkpoint():
    x = plain.array([0.0, 1.0])
    assert close(ag.grad(lambda s: ag.checkpoint(_covariance)(s, x, x))(0.5), 4 + 2 / math.e)


def test_argument_that_is_a_captured_array():
    x = plain.array([0.0, 1.0])
    assert close(ag.compile(lambda y: _covariance(0.5, x, y))(x), 1.5 + 1 / math.e)


def test_write_into_one_of_two_aliased_arguments():
    def f(a, b):
        a[0] = 5.0
        return np.sum(a * b)

    x = plain.ones(2)
    assert _right_or_loud(lambda: ag.compile(f)(x, x), 26.0)


def test_compiled_after_relabelling_columns():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [5.0, 7.0]})
    assert _follows(
        lambda x: x * frame["a"].to_numpy(), lambda: setattr(frame, "columns", ["b", "a"])
    )


def test_compiled_after_rescaling_an_index():
    series = pd.Series([1.0, 2.0], index=[0.0, 30.0])
    assert _follows(
        lambda x: x * series.index.to_numpy(), lambda: setattr(series, "index", series.index / 60)
    )


def test_compiled_after_reordering_a_dict_of_twelve():
    rates = {f"k{i}": float(i) for i in range(12)}
    assert _follows(
        lambda x: x * np.array(list(rates.values())), lambda: rates.update(k0=rates.pop("k0"))
    )


def test_compiled_after_changing_a_partials_keyword():
    scaled = functools.partial(lambda x, k: x * k, k=2.0)
    assert _follows(lambda x: scaled(x), lambda: scaled.keywords.update(k=5.0))


def test_compiled_after_refilling_a_record():
    table = plain.ones(2, [("rate", float)])
    row = table[0]
    assert _follows(lambda x: x * row["rate"], lambda: table["rate"].fill(4.0))


def _model():
    class Model:
        gain = property(lambda self: 2.0)
        link = staticmethod(lambda x: 2 * x)

        def __call__(self, x):
            return 2 * x

    return Model()


def test_compiled_after_replacing_a_static_method():
    model = _model()
    assert _follows(lambda x: model.link(x), lambda: setattr(model, "link", lambda x: 9 * x))


def test_compiled_after_replacing_call():
    model = _model()
    assert _follows(
        lambda x: model(x), lambda: setattr(type(model), "__call__", lambda self, x: 9 * x)
    )


def test_compiled_after_changing_what_getenv_reads():
    os.environ["CASE_GAIN"] = "2"
    try:
        assert _follows(
            lambda x: x * float(os.getenv("CASE_GAIN")), lambda: os.environ.update(CASE_GAIN="5")
        )
    finally:
        del os.environ["CASE_GAIN"]
