"""What `vmap` takes and gives, and every way in which rows could differ from one trace."""

import collections
import itertools
import math
import pickle
import queue
import random

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite.transforms.vmap import evaluation, mapping

X = np.random.default_rng(0).normal(size=(6, 3))
W = np.array([1.0, -2.0, 0.5])
pytestmark = pytest.mark.filterwarnings("error")


def loop(f, *args):
    return np.stack([f(*[x.copy() for x in row]) for row in zip(*args, strict=True)])


@pytest.fixture
def never_loops(monkeypatch):
    monkeypatch.setattr(mapping, "stacked", lambda results: pytest.fail("It looped."))


def test_nested_arguments_results_and_axes(never_loops):
    Pair = collections.namedtuple("Pair", "scale shift")

    def f(row, pair, *, power):
        y = row["x"] * pair.scale + pair.shift * row["w"]
        return {"y": y**power, "more": (np.sum(y), None, 7), "w": row["w"]}

    axes = ({"x": 1, "w": None}, (0, None))
    mapped = ag.vmap(f, axes, out_axes={"y": -1, "more": 0, "w": None})
    found = mapped({"x": X.T, "w": W}, Pair(np.arange(6), 2.0), power=2)
    y = X * np.arange(6)[:, None] + 2 * W
    assert_allclose(found["y"], y.T**2)
    assert_allclose(found["more"][0], y.sum(1))
    assert found["more"][1] is None and found["more"][2].tolist() == [7] * 6
    assert_array_equal(found["w"], W)


@pytest.mark.parametrize("held", [X.tolist(), pd.DataFrame(X), np.asfortranarray(X)], ids=type)
def test_data_as_people_hold_it(held, never_loops):
    assert_allclose(ag.vmap(lambda x: x @ W)(held), X @ W)


def test_a_subclass_of_dict_keeps_its_methods(never_loops):
    class Batch(dict):
        def scaled(self):
            return self["x"] * self["k"]

    found = ag.vmap(lambda batch: batch.scaled(), ({"x": 0, "k": None},))(Batch(x=X, k=W))
    assert_allclose(found, X * W)


def test_lists_of_numbers_are_arrays_and_lists_of_arrays_are_nested():
    assert ag.vmap(lambda n: n * n)([1, 2, 3, 4, 5]).tolist() == [1, 4, 9, 16, 25]
    assert_allclose(ag.vmap(lambda pair: pair[0] * pair[1])([X, X]), X * X)
    assert ag.vmap(len)(["a", "bb", "", "c"]).tolist() == [1, 2, 0, 1]
    values = [ag.Value(x) for x in X[:, 0]]
    ag.vmap(np.square)(values).sum().backward()
    assert_allclose([v.grad for v in values], 2 * X[:, 0])


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8, bool])
@pytest.mark.parametrize(
    "f", [lambda x: x + x, np.sum, lambda x: np.max(x) * x, lambda x: x > 0.1, lambda x: x * 0.3]
)
def test_types_are_the_loops(f, dtype):
    numbers = np.append(abs(X) * 60, [[0.1] * 3], 0).astype(dtype)
    for x in (numbers, numbers[:, 0]):
        with np.errstate(over="ignore"):
            found, expected = ag.vmap(f)(x), loop(f, x)
        assert found.dtype == expected.dtype
        assert_allclose(found * 1, expected * 1, rtol=1e-6)


def test_results_share_no_memory(never_loops):
    found = ag.vmap(lambda x, w: (x, x, w), (0, None))(X, W)
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations([*found, X, W], 2))
    assert all(x.flags.writeable for x in found)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (
            lambda: ag.vmap(np.add)(X, {"w": W}),
            ValueError,
            r"argument 0 has shape \(6, 3\), so 6 .* argument 1\['w'\] has shape \(3,\), so 3",
        ),
        (lambda: ag.vmap(np.add)(X, 2.0), ValueError, r"no axis 0 in argument 1, of shape \(\)"),
        (lambda: ag.vmap(np.add, (0,))(X, X), ValueError, "1 entries, but the call has 2"),
        (lambda: ag.vmap(np.sin, ({"a": 0},))({"b": X}), ValueError, r"with the keys \['b'\]"),
        (lambda: ag.vmap(np.sin, None)(X), ValueError, "nothing to map"),
        (lambda: ag.vmap(np.sin, 0.0)(X), TypeError, "integers and None"),
        (lambda: ag.vmap(np.sin)(X[:0]), ValueError, "at least one row"),
        (lambda: ag.vmap(np.sin, 0, 2)(X), ValueError, "no axis 2 in the result"),
        (lambda: ag.vmap(np.sin, 0, None)(X), ValueError, "differs by row"),
        (lambda: ag.vmap(lambda x: x[x > 0])(X), ValueError, r"the shape \(2,\) in row 0 and"),
        (lambda: ag.vmap(X), TypeError, "needs a function"),
    ],
)
def test_errors_say_what_to_change(call, error, words):
    with pytest.raises(error, match=words):
        call()


def halved(x):
    while np.sum(x**2) > 1:
        x = x / 2
    return x


def caught(x):
    try:
        return np.linalg.cholesky(np.diag(x + 1))[0, 0]
    except np.linalg.LinAlgError:
        return -1.0


def strict(x):
    with np.errstate(invalid="raise"):
        try:
            return np.sqrt(x + 1)
        except FloatingPointError:
            return 0 * x


def either_exp(x):
    try:
        return math.exp(x[0])
    except TypeError:
        return np.exp(np.minimum(x[0], 0.5))


@pytest.mark.parametrize(
    "f",
    [
        *(halved, caught, strict, either_exp),
        lambda x: x if x[0] > 0 else -x,
        lambda x: max(x[0], x[1]),
        lambda x: np.sum(x[x > 0] ** 2),
        lambda x: np.sum(np.arange(np.argmax(x) + 1.0)),
        lambda x: W[np.argmax(x)],
        lambda x: {0: 1.0, 2: 5.0}.get(np.argmin(x), 3.0),
        lambda x: len(f"{x[0]:.0f}"),
        lambda x: (x[0] > -1) + (x[1] > 0) + 0.0,
        lambda x: 1.0 if isinstance(x, np.ndarray) else 2.0,
        lambda x: x * (2 if type(x) is np.ndarray else 3),
        lambda x: math.sin(x[0]) + x.item(1),
        lambda x: scipy.stats.rankdata(x),
        lambda x: np.fft.fft(x),
        lambda x: "up" if x[0] > 0 else "down",
    ],
)
def test_what_one_trace_cannot_stand_for(f):
    found, expected = ag.vmap(f)(X), loop(f, X)
    assert found.dtype == expected.dtype
    (assert_array_equal if found.dtype.kind == "U" else assert_allclose)(found, expected)


def test_branches_under_other_transforms():
    def f(x):
        return np.sum(x**2) if x[0] > 0 else np.sum(x**3)

    compiled, per_row = ag.compile(ag.vmap(f)), ag.compile(ag.vmap(ag.grad(f)))
    for x in (abs(X), X, -abs(X), abs(X) + 1):
        slopes = np.where(x[:, :1] > 0, 2 * x, 3 * x**2)
        assert_allclose(compiled(x), loop(f, x))
        assert_allclose(per_row(x), slopes)
        assert_allclose(ag.grad(lambda x: np.sum(ag.vmap(f)(x)))(x), slopes)


def test_a_failure_in_a_later_row_is_raised():
    def checked(a):
        np.linalg.cholesky(a)
        return a

    with pytest.raises(np.linalg.LinAlgError):
        ag.vmap(checked)(np.eye(2) * np.array([1, 1, 1, -1, 1])[:, None, None])
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        ag.vmap(lambda x: 1 / x)(np.arange(-3.0, 3.0))
    with ag.detect_nan(), pytest.raises(FloatingPointError, match="log gave NaN"):
        ag.vmap(np.log)(ag.Tensor([1.0, 2.0, 3.0, -1.0]))


def test_side_effects_happen_once_for_each_row_in_order(capsys):
    seen, late, count, box, ticks, sent = [], [], 0, [X[0, 0]], itertools.count(), queue.Queue()

    def counting(x):
        nonlocal count
        count += 1
        return x * count

    ag.vmap(lambda x: seen.append(x[0]))(X)
    ag.vmap(lambda x, log: log.append(x[0]) if x[0] < 0 else None, (0, None))(X, late)
    ag.vmap(lambda x: box.__setitem__(0, x[0]))(X)
    ag.vmap(lambda x: sent.put(1))(X)
    ag.vmap(lambda n: print(n))(np.arange(5))
    assert seen == X[:, 0].tolist() and late == [x for x in seen if x < 0] and box == seen[-1:]
    assert sent.qsize() == 6 and capsys.readouterr().out.split() == list("01234")
    assert_allclose(ag.vmap(counting)(X), X * np.arange(1, 7)[:, None])
    assert_allclose(ag.vmap(lambda x: x + next(ticks))(X), X + np.arange(6)[:, None])


def test_random_draws_are_the_loops():
    def draws(through):
        rng = np.random.default_rng(1)
        np.random.seed(2)
        random.seed(3)
        functions = [
            lambda x: x + rng.normal(),
            lambda x: x + np.random.rand(3),
            lambda x: x + random.random(),
            lambda x: x + scipy.stats.norm.rvs(),
            lambda x: x + rng.normal() if x[0] < 0 else x,
            ag.grad(lambda x: np.sum(x * rng.normal(size=3))),
        ]
        return [through(f) for f in functions]

    assert_allclose(draws(lambda f: ag.vmap(f)(X)), draws(lambda f: loop(f, X)))
    unseeded = ag.vmap(lambda x: x + np.random.default_rng().integers(2))(np.zeros(60))
    assert 0 < unseeded.sum() < 60


def test_writes_reach_later_rows_but_never_the_caller():
    def doubled(x):
        x[0] = x[1]
        x *= 2
        return x

    def running(x, total):
        total += x
        return total.copy()

    x, total = X.copy(), np.zeros(3)
    x[0] = 0  # so that the first row leaves no mark
    given = x.copy()
    assert_allclose(ag.vmap(doubled)(x), loop(doubled, x))
    assert_allclose(ag.vmap(doubled)(ag.Tensor(x)).data, loop(doubled, x))
    for wrap in (lambda f: f, ag.compile):
        assert_allclose(wrap(ag.vmap(running, (0, None)))(x, total), np.cumsum(x, 0))
    assert_array_equal(x, given)
    assert not total.any()


def test_captured_nodes_get_their_gradients(never_loops):
    w, b = ag.Tensor(W), ag.Value(0.5)
    mapped = ag.vmap(lambda x: (x @ w + b * ag.stop_gradient(b)) ** 2)
    for f in (mapped, ag.compile(mapped)):
        w.grad = b.grad = None
        np.sum(f(X)).backward()
        assert_allclose(w.grad, 2 * (X @ W + 0.25) @ X)
        assert_allclose(b.grad, np.sum(X @ W + 0.25))
    with ag.no_grad():
        assert mapped(X).parents == ()


def test_forward_and_higher_derivatives_either_way_round(never_loops):
    def f(x):
        return np.sum(np.sin(x))

    assert_allclose(ag.vmap(ag.hessian(f))(X), -np.sin(X)[..., None] * np.eye(3))
    assert_allclose(ag.vmap(ag.hvp(f), (0, None))(X, W), -np.sin(X) * W)
    assert_allclose(ag.vmap(lambda v: ag.jvp(f, (W,), (v,))[1])(X), X @ np.cos(W))
    assert_allclose(ag.vmap(lambda v: ag.vjp(np.sin, W)[1](v)[0])(X), X * np.cos(W))
    assert_allclose(ag.jvp(ag.vmap(f), (X,), (X,))[1], np.sum(X * np.cos(X), 1))
    for g in (ag.vmap(ag.checkpoint(f)), ag.checkpoint(ag.vmap(f))):
        assert_allclose(ag.grad(lambda x, g=g: np.sum(g(x)))(X), np.cos(X))
    assert ag.jacobian(ag.vmap(ag.softmax), sparse=True)(X).nnz == 6 * 9


def test_per_example_gradients_with_labels(never_loops):
    def loss(weights, x, label):
        return -ag.log_softmax(x @ weights)[label]

    weights, labels = X[:3, :2], np.array([0, 1, 1, 0, 1, 0])
    mapped = ag.vmap(ag.grad(loss), (None, 0, 0))
    for f in (mapped, ag.compile(mapped)):
        for t in (labels, 1 - labels):
            errors = ag.softmax(X @ weights, -1) - np.eye(2)[t]
            assert_allclose(f(weights, X, t), X[:, :, None] * errors[:, None])


def test_integers_and_single_precision_survive_a_trace(never_loops):
    f, x = ag.grad(lambda x: (np.sum(x**2), np.argmax(x)), has_aux=True), X.astype(np.float32)
    assert type(ag.compile(f)(W)[1]) is int
    assert ag.vmap(f)(X)[1].dtype == int
    assert ag.compile(ag.vmap(np.sum))(x).dtype == np.float32


def test_complex_rows_and_results(never_loops):
    z = X + 1j * X[::-1]
    for wrap in (lambda f: f, ag.compile):
        assert_allclose(wrap(ag.vmap(np.fft.fft, 0, 1))(X), np.fft.fft(X).T)
        assert_allclose(wrap(ag.vmap(lambda z, w: np.exp(z) @ w, (0, None)))(z, W), np.exp(z) @ W)
    power = ag.vmap(lambda z: np.sum(abs(z) ** 2))
    assert_allclose(ag.grad(lambda x: np.sum(power(x * (1 + 2j))))(X), 10 * X)


def test_complex_rows_in_a_loop():
    either = ag.vmap(lambda z: z if z[0].real > 0 else z.imag)
    expected = np.where(X[:, :1] > 0, 1 + 2j, 2)
    assert_allclose(
        ag.jvp(lambda x: either(x * (1 + 2j)), (X,), (np.ones_like(X),))[1], expected + 0 * X
    )


def test_a_shared_complex_array_is_a_copy():
    def turned(a, z):
        z *= 1j
        return a * z

    def f(w):
        z = w * (1 + 0j)
        return ag.vmap(turned, (0, None))(np.ones(4), z), z

    (rows, z), _ = ag.jvp(f, (W,), (W,))
    assert_allclose(rows, np.outer([1j, -1, -1j, 1], W))
    assert_allclose(z, W)


def test_nesting_over_captured_rows(never_loops):
    distances = ag.vmap(lambda a: ag.vmap(lambda b: np.sum((a - b) ** 2))(X[:5]))
    for f in (distances, ag.compile(distances)):
        assert_allclose(f(X), np.sum((X[:, None] - X[:5]) ** 2, -1), atol=1e-15)


def test_a_users_primitive_gets_one_row_at_a_time(never_loops):
    centred = ag.primitive(lambda x: x - x.mean(), lambda g, out, x: g - g.mean())
    sine = ag.primitive(math.sin, lambda g, out, x: g * np.cos(x), elementwise=True)
    assert_allclose(ag.vmap(centred)(X), X - X.mean(1, keepdims=True))
    assert_allclose(ag.vmap(ag.value_and_grad(sine))(X[:, 0]), [np.sin(X[:, 0]), np.cos(X[:, 0])])


@pytest.mark.parametrize("bad", [0, 4])
@pytest.mark.parametrize("wrap", [lambda f: f, ag.compile])
def test_a_nan_stays_in_its_row(bad, wrap):
    def f(w, x):
        return ag.logsumexp(np.where(x > 0, x, 0.1 * x) * w) + np.max(np.tanh(x @ np.outer(w, w)))

    x, good = X.copy(), np.arange(6) != bad
    x[bad, 1] = np.nan
    expected = loop(lambda x: ag.grad(f)(W, x), X[good])
    found = wrap(ag.vmap(ag.grad(f), (None, 0)))(W, x)
    assert np.isnan(found[bad]).all()
    assert_allclose(found[good], expected)
    total = ag.grad(lambda w, x: np.sum(ag.vmap(f, (None, 0))(w, x)[good]))
    assert_allclose(wrap(total)(W, x), expected.sum(0))


def test_large_rows_go_in_blocks(monkeypatch, never_loops):
    monkeypatch.setattr(evaluation, "_BLOCK_ELEMENTS", 40)
    assert_allclose(ag.vmap(lambda x: np.outer(x, x).sum(0))(X), X * X.sum(1, keepdims=True))


def test_it_pickles():
    copy = pickle.loads(pickle.dumps(ag.vmap(np.dot, (0, None))))
    assert_allclose(copy(X, W), X @ W)
