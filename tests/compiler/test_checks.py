"""A program is checked against its trace, and that against a plain run."""

import copy
import pickle

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.compiler import program
from tests.compiler.spying import module, runs_compiled, tell

X = np.array([1.0, 2.0, 3.0])


@pytest.fixture
def miscompile(monkeypatch):
    """Makes every program read its first input scaled by a factor."""

    def install(factor):
        numbers = program.CompiledTrace.numbers
        monkeypatch.setattr(
            program.CompiledTrace, "numbers", lambda self, x: numbers(self, [x[0] * factor, *x[1:]])
        )

    return install


@pytest.mark.parametrize("factor", [1 + 1e-7, np.nan, -1.0])
def test_a_program_that_differs_from_its_trace_is_not_used(miscompile, factor):
    miscompile(factor)
    fast = ag.compile(lambda x: (np.sum(x**3), 3 * x**2))
    with pytest.warns(RuntimeWarning, match="different numbers from its trace") as caught:
        results = [fast(X), fast(2 * X)]
    assert [value for value, _ in results] == [36, 288] and len(caught) == 1
    assert caught[0].filename == __file__ and "uncompiled" in fast.explain(X)


def chaos(x):
    for _ in range(90):
        x = 3.9 * x * (1 - x)
    return x


@pytest.mark.filterwarnings("error", "ignore:This code would run many times faster")
@pytest.mark.parametrize(
    ("f", "x"),
    [
        (chaos, 0.3),
        (ag.grad(chaos), 0.3),
        (lambda x: np.sum((x + 1e9) - 1e9 * x / x - x), X / 7),
        (lambda x: np.sum(x * x) - np.sum(x) ** 2 / 3, np.float32(X / 7 + 100)),
    ],
)
def test_rounding_that_the_function_amplifies_is_allowed(miscompile, f, x):
    miscompile(1 + float(np.finfo(np.asarray(x).dtype).eps))
    fast = ag.compile(f)
    fast(x)
    assert "uncompiled" not in fast.explain(x)


def test_check_raises_where_a_plain_run_differs():
    def f(x):
        return np.sum(x**2) if type(x) is np.ndarray else np.sum(x)

    with pytest.raises(RuntimeError, match="another way on plain numbers"):
        ag.compile(f, check=True)(X)
    (warning,) = tell(lambda wrap: [wrap(f)(X)])
    assert "test of an argument's type" in warning


def test_results_that_are_no_numbers_are_compared_too():
    def f(x):
        return {"sum": np.sum(x), "name": "total", "none": None, "nan": np.nan}

    fast = ag.compile(f, check=True)
    assert fast(X)["sum"] == 6 and runs_compiled(fast, X)
    with pytest.raises(RuntimeError, match="different results on plain numbers"):
        ag.compile(lambda x: (x, type(x).__name__), check=True)(X)


@pytest.mark.filterwarnings("error")
def test_check_accepts_what_is_right():
    w, single = ag.Tensor(X), np.float32(X / 7 + 100)
    for f, x in [
        (lambda x: x.tanh(), 0.5),
        (lambda x: np.sum(w * x), X),
        (ag.hessian(lambda x: np.prod(x)), X),
        (lambda x: x[0] * x[1] - x[2] * x[2] + 28.6, single),
        (lambda x: (x > 1, np.argmax(x), np.ones(2)), X),
    ]:
        fast = ag.compile(f, check=True)
        fast(x)
        assert runs_compiled(fast, x)


@pytest.mark.filterwarnings("error")
def test_a_huge_finite_result_gives_no_warning():
    fast = ag.compile(lambda x: 2 * x)
    for _ in range(3):
        assert fast(np.array([1e200, 1.0])).tolist() == [2e200, 2]


@pytest.mark.parametrize(
    "combine",
    [
        np.sum,
        np.cumsum,
        np.var,
        lambda flags: np.dot(flags, flags),
        lambda flags: np.sum([*flags, 0.5]),
        lambda flags: np.arange(3.0)[np.array(flags)].sum(),
    ],
)
def test_numpy_takes_a_list_of_comparisons_for_booleans(combine):
    def f(x):
        return combine([v > 0 for v in x])

    fast, rows = ag.compile(f), np.array([[-1.0, -1, 1], [-1, 1, 1], [1, 1, 1]] * 20)
    expected = [f(x) for x in rows]
    np.testing.assert_allclose([fast(x) for x in rows], expected)
    np.testing.assert_allclose(ag.vmap(f)(rows), expected)
    assert runs_compiled(fast, X)


def test_a_decorated_function_pickles_by_its_name():
    source = (
        "@ag.compile\ndef square(x): return x * x\nclass A:\n @ag.compile\n def f(s, x): return -x"
    )
    user = module("_pickled", source + "\ndef cube(x): return x**3")
    assert pickle.loads(pickle.dumps(user.square)) is user.square
    assert pickle.loads(pickle.dumps(user.A().f))(3.0) == -3
    again = pickle.loads(pickle.dumps(ag.compile(user.cube, check=True)))
    assert again(2.0) == 8 and again._check and copy.deepcopy(user.square)(3.0) == 9


def test_cloudpickle_sends_a_decorated_function_whole():
    cloudpickle = pytest.importorskip("cloudpickle")
    user = module("_script", "@ag.compile\ndef square(x): return x * x")
    data = cloudpickle.dumps(user.square)
    del user.square
    assert pickle.loads(data)(3.0) == 9
