"""Python's own decisions: hashing, strings, type tests, comparisons and handlers."""

import collections.abc
import contextlib
import copy
import functools
import logging
import math
import numbers
import warnings

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag
from autograd_lite import nn
from tests.compiler.spying import runs_compiled, tell

X = np.array([3.0, 1.0, 2.0])
VECTORS = [X, X[::-1].copy(), X[[1, 0, 2]], X + 1]
EYE = np.eye(2)


def follows(f, inputs, compiles=True, rtol=1e-9):
    """`f` gives the same compiled, twice over; and if it `compiles`, then with no warning."""

    def story(wrap):
        fast = wrap(f)
        yield from (fast(x) for x in [*inputs, *inputs])
        assert wrap is not ag.compile or runs_compiled(fast, inputs[0]) == compiles

    assert len(tell(story, rtol)) == (not compiles)


@functools.cache
def weight(k):
    return 10.0**k


@pytest.mark.parametrize(
    ("f", "inputs"),
    [
        (lambda x: np.sum(x) if np.argmax(x) in {0, 1} else -np.sum(x), VECTORS),
        (lambda i: {0: 2.0, 1: 3.0}.get(i, 0.0), [np.int64(1), np.int64(5), np.int32(0)]),
        (lambda x: {True: 1.0, False: -1.0}[x > 0] * x, [1.0, -2.0]),
        (lambda x: {(0, 1): 5.0}.get((x.argmax(), x.argmin()), 0.0), VECTORS),
        (lambda x: 1.0 if x in {0.5, 2} else 0.0, [0.5, 2.0, 3.0]),
        (lambda x: len(set(x)), [X, np.ones(3)]),
        (lambda k: max(collections.Counter(k).values()), [np.array([1, 1, 2]), np.arange(3)]),
        (lambda x: weight(x.argmax()) * x, VECTORS),
        (lambda x: weight(x), [1.0, 2.0]),
        (ag.grad(lambda x: x[0] * {0: 2.0}.get(np.argmax(x), 3.0)), VECTORS),
        (lambda x: float(ag.grad(lambda x: x * x)(x) in {2.0}), [1.0, 2.0]),
        (lambda x: (2 * x, f"{x:.2f}"), [1.0, 2.0]),
        (lambda x: (str(x), repr(x), f"{x[0]} {x.argmax()} {x[0] > 2} {x.sum()!r}"), VECTORS),
        (lambda x: {"k0": 1.0, "k2": 2.0}.get("k" + str(x.argmax()), 0.0), VECTORS),
        (lambda x: len("%s" % x), [1.0, 1.25]),  # noqa: UP031
        (ag.grad(lambda x: (x * x, f"{x * x:.1f}"), has_aux=True), [1.0, 2.0]),
        (lambda x: np.sum(copy.deepcopy(x) ** 2) + copy.copy(x[0]), VECTORS),
        (lambda p: copy.deepcopy(p)["a"] * 2, [{"a": X}, {"a": X + 1}]),
    ],
)
def test_hashes_strings_and_copies_follow_the_numbers(f, inputs):
    follows(f, inputs)
    assert type(weight(1.0)) is float


def test_a_captured_node_in_a_string_is_read_afresh():
    w = ag.Value(1.0)
    fast = ag.compile(lambda: f"{w:.1f}")
    first, w.data = fast(), 2.0
    assert (first, fast()) == ("1.0", "2.0")


@pytest.mark.filterwarnings("error")
def test_printing_and_keys_that_are_real_nodes_need_no_guard(capsys):
    w = ag.Value(2.0)
    rates = {w: 3.0}

    def f(x):
        y = rates[w] * w * x
        print(f"x is {x:.1f}", y if x is None else x)
        logging.getLogger("quiet").info(f"y is {y:.1f}")
        return y

    fast = ag.compile(f)
    fast(1.0)
    w.data = 5.0
    assert runs_compiled(fast, 2.0) and fast(2.0).data == 30
    assert capsys.readouterr().out == "x is 1.0 1.0\n" * 2  # the plain run, and the trace


@functools.singledispatch
def describe(x):
    return 0


for _code, _kind in enumerate((float, np.ndarray, np.integer), 1):
    describe.register(_kind, lambda x, code=_code: code)


def matched(x):
    match x:
        case float():
            return 1
        case np.ndarray():
            return 2
    return 0


KINDS = float, int, bool, np.ndarray, np.floating, np.float32, np.integer, numbers.Real
SAMPLES = [1.5, X, np.int64(2), np.float32(1), np.float32(X), np.arange(3), np.array(1.5)]


@pytest.mark.parametrize(
    "part",
    [
        lambda x: x,
        lambda x: x * 2.0,
        lambda x: np.sum(x),
        lambda x: np.exp(x * 1.0),
        lambda x: x > 1,
        lambda x: np.argmax(x),
        lambda x: x[0] if np.ndim(x) else -x,
    ],
)
def test_type_tests_answer_as_for_plain_numbers(part):
    def f(x):
        y = part(x)
        return [isinstance(y, kind) for kind in KINDS], np.isscalar(y), describe(y), matched(y)

    follows(f, SAMPLES)


@pytest.mark.parametrize(
    ("f", "compiles"),
    [
        (lambda x: math.exp(x) if isinstance(x, float) else np.exp(x), False),
        (lambda x: x.exp() if isinstance(x, ag.Value) else math.exp(x), False),
        (lambda x: x * 2 if hasattr(x, "real") else x, True),
        (ag.grad(lambda x: x**2 if isinstance(x, float) else x**3), True),
        (lambda x: math.exp(x) if isinstance(x, float) else x, False),
        (lambda x: x if isinstance(x, ag.Value) else 2 * x, False),
        (lambda x: x if hasattr(x, "shape") else 2 * x, False),
        (lambda x: 2 * x if (x > 0) is True else x, False),
        (lambda x: 2 * x if type(x) is float else x, False),
    ],
)
def test_branches_on_type(f, compiles):
    follows(f, [1.0, 2.0], compiles)


@pytest.mark.parametrize(
    "test",
    [
        lambda x: x[0] > 0.1,
        lambda x: x[0] == 0.1,
        lambda x: x[0] != 0.1,
        lambda x: 0.1 >= x[0],  # noqa: SIM300
        lambda x: np.less_equal(x.min(), 0.1),
        lambda x: x[0] * 3 > 0.3,
        lambda x: x[0] > np.float64(0.1),
        lambda x: x[0] > x.astype(float)[1] / 10,
        lambda x: max(0.1, x[0]) == x[0],
    ],
)
def test_float32_compares_in_float32(test):
    inputs = [np.float32([k, 1.0]) for k in (0.1, 0.2, 0.05)]
    follows(lambda x: np.sum(x) if test(x) else -np.sum(x), inputs, rtol=1e-6)


def test_float32_scalars_compare_in_float32():
    limit = np.float32(0.1)
    follows(lambda x: (x > 0.1, x < limit, limit > x), [np.float32(0.1), 0.1, np.float32(1)])


def test_numpys_booleans_add_as_an_or_and_pythons_as_a_count():
    inputs = [np.array(x) for x in ([1.0, -1.0], [1.0, 1.0], [-1.0, -1.0])]
    follows(lambda x: ((x[0] > 0) + (x[1] > 0) + 0.0, sum(v > 0 for v in x)), inputs)
    follows(lambda x: (x[0] > 0) + (x[1] > 0) + 0.0, [x.tolist() for x in inputs])


def or_else(f, errors=Exception):
    def handled(x):
        try:
            return f(x)
        except errors:
            return -1e9

    return handled


def under(context, f):
    def inside(x):
        with context():
            return f(x)

    return inside


@contextlib.contextmanager
def warnings_as_errors():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


def strict():
    return np.errstate(all="raise")


def suppressed(a):
    with contextlib.suppress(np.linalg.LinAlgError):
        np.linalg.inv(a)
        return 1.0
    return 0.0


def checked(x):
    if x < 0:
        raise ValueError("negative")
    return x


root = ag.primitive(math.sqrt, lambda g, out, x: g / out / 2)
TABLE = np.arange(3.0)


@pytest.mark.parametrize(
    ("f", "good", "bad"),
    [
        (or_else(lambda a: np.sum(np.linalg.cholesky(a))), 4 * EYE, -EYE),
        (or_else(lambda a: (np.linalg.cholesky(a), 1.0)[1], np.linalg.LinAlgError), EYE, -EYE),
        (or_else(lambda a: np.linalg.solve(a, a[0])[0], np.linalg.LinAlgError), EYE, 0 * EYE),
        (ag.value_and_grad(or_else(lambda a: np.linalg.inv(a)[0, 0])), EYE, 0 * EYE),
        (suppressed, EYE, 0 * EYE),
        (or_else(under(strict, lambda x: np.sum(np.log(x)))), X, -X),
        (or_else(under(strict, lambda x: (np.log(x), 1.0)[1])), X, -X),
        (or_else(under(strict, lambda x: np.sum(np.exp(x))), FloatingPointError), X, -400 * X),
        (or_else(under(strict, lambda x: np.sum(x[0] / x)), FloatingPointError), X, X - 1),
        (or_else(under(strict, np.log), FloatingPointError), 2.0, -2.0),
        (or_else(under(strict, lambda x: x[0] / x[1]), FloatingPointError), X, X - 1),
        (
            or_else(np.errstate(invalid="raise")(lambda x: np.sqrt(x)), FloatingPointError),
            2.0,
            -2.0,
        ),
        (ag.grad(or_else(under(strict, lambda x: np.sum(np.log(x))))), X, -X),
        (or_else(under(warnings_as_errors, lambda x: np.sum(np.sqrt(x))), Warning), X, -X),
        (or_else(under(warnings_as_errors, np.log), Warning), 2.0, 0.0),
        (or_else(lambda x: 1 / x, ZeroDivisionError), 2.0, 0.0),
        (or_else(lambda x: 5 % x, ZeroDivisionError), 2.0, 0.0),
        (or_else(lambda x: x**2, OverflowError), 2.0, 1e200),
        (or_else(lambda i: TABLE[i], IndexError), np.int64(1), np.int64(7)),
        (or_else(lambda p: (p[0][p[1]], 1.0)[1], IndexError), (X, np.int64(1)), (X, np.int64(7))),
        (or_else(checked, ValueError), 1.0, -1.0),
    ],
)
@pytest.mark.parametrize("bad_first", [False, True])
def test_a_handler_fires_when_it_would_uncompiled(f, good, bad, bad_first):
    def story(wrap):
        fast = wrap(f)
        yield from map(fast, [bad, good, bad] if bad_first else [good, bad, good])
        assert wrap is not ag.compile or runs_compiled(fast, good)

    assert not tell(story)


def test_a_handler_that_relies_on_the_callers_errstate():
    def f(x):
        try:
            return np.sum(np.log(x))
        except FloatingPointError:
            return 0.0

    fast = ag.compile(f)
    fast(X)
    with strict():
        assert fast(-X) == 0


def test_recorded_warnings():
    def f(x):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            y = np.sum(np.log(x))
        return 0.0 if caught else y

    assert not tell(lambda wrap: map(wrap(f), [X, -X, X]))


def test_a_handler_around_a_primitive():
    assert not tell(lambda wrap: map(wrap(or_else(lambda x: root(x) * 0 + 1)), [4.0, -4.0, 9.0]))


def test_what_uncompiled_code_would_raise_is_raised():
    validated, logs = ag.compile(lambda a: (np.linalg.cholesky(a), a)[1]), under(strict, np.log)
    for fast, good, error in [
        (validated, EYE, np.linalg.LinAlgError),
        (ag.compile(logs), X, FloatingPointError),
        (ag.compile(logs), 1.0, FloatingPointError),
    ]:
        fast(good)
        with pytest.raises(error):
            fast(-good)


@pytest.mark.parametrize(
    "f",
    [
        under(lambda: np.errstate(all="ignore"), lambda x: np.where(x > 1, np.log(x - 1), 0)),
        or_else(lambda x: np.where(x > 1, x, -np.inf), KeyError),
        or_else(under(strict, lambda x: np.maximum(x, -np.inf) + np.array([0, 0, np.inf]))),
        or_else(lambda x: x.reshape(2), ValueError),
    ],
)
def test_blocks_that_change_nothing_still_compile(f):
    follows(f, VECTORS)


@pytest.mark.parametrize(
    "f",
    [
        or_else(math.exp),
        or_else(lambda x: float(x) ** 2, TypeError),
        or_else(lambda x: np.float64(x).item() + 1),
        or_else(lambda x: x.is_integer()),
        lambda x: ag.grad(lambda w: w * or_else(math.exp)(x))(1.0),
    ],
)
def test_a_swallowed_refusal_runs_uncompiled(f):
    follows(f, [1.0, 2.0], compiles=False)


def test_a_network_checks_the_columns_of_a_frame():
    frame = pd.DataFrame({"a": [0.0, 1.0, 2.0, 3.0], "b": [1.0, 0.0, 5.0, 2.0]})
    net, t = nn.MLP([2, 1], seed=0), (2 * frame.a + frame.b).to_numpy()
    early = ag.compile(net)
    early(frame[["b", "a"]])
    nn.fit(net, frame, t, progress=False)
    for fast in (early, ag.compile(net), ag.compile(lambda X: net(X) * 1)):
        np.testing.assert_allclose(fast(frame).data, t, atol=1e-5)
        with pytest.raises(ValueError, match="columns that the model was fitted with"):
            fast(frame[["b", "a"]])
