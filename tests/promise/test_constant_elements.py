"""An element that does not vary has no slope, and one that does keeps its NaN."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import autograd_lite as ag

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
P = np.array([2.0, 1.7, 0.7])
DOSES = np.array([[0.0, 1.0, 3.0], [0.5, 2.0, 4.0], [2.5, 0.0, 0.0]])


def design(x):
    return np.stack([np.ones(3), np.log(x)], 1)


# Laws of the parameters p and the data x, which is 0 in places.
LAWS = {
    "dose over ec50": lambda p, x: p[0] * (x / p[1]) ** p[2] / (1 + (x / p[1]) ** p[2]),
    "ec50 over dose": lambda p, x: p[0] / (1 + (p[1] / x) ** p[2]),
    "negative power": lambda p, x: p[0] / (1 + (x / p[1]) ** -p[2]),
    "two powers": lambda p, x: p[0] * x ** p[2] / (p[1] ** p[2] + x ** p[2]),
    "steep": lambda p, x: p[0] / (1 + (x / p[1]) ** (1 + p[2])),
    "exp of logs": lambda p, x: p[0] / (1 + np.exp(p[2] * (np.log(p[1]) - np.log(x)))),
    "log of ratio": lambda p, x: p[0] / (1 + np.exp(-p[2] * np.log(x / p[1]))),
    "decades": lambda p, x: p[0] / (1 + 10 ** ((p[1] - np.log10(x)) * p[2])),
    "expit": lambda p, x: p[0] * special.expit(p[2] * (np.log(x) - p[1])),
    "tanh": lambda p, x: p[0] * np.tanh(p[2] * np.log(x * p[1])),
    "probit": lambda p, x: p[0] * special.ndtr((np.log(x) - p[1]) / p[2]),
    "softplus": lambda p, x: p[0] * np.exp(-np.logaddexp(0, p[2] * (p[1] - np.log(x)))),
    "design matrix": lambda p, x: p[0] * ag.sigmoid(design(x) @ p[1:]),
    "weibull": lambda p, x: p[0] * -np.expm1(-((x / p[1]) ** p[2])),
    "arrhenius": lambda p, x: p[0] * np.exp(-p[1] / (p[2] * x)),
    "root": lambda p, x: np.sqrt(p * x),
    "root of a sum": lambda p, x: np.sqrt(p[0] * x + (p[1] - 1.7) * x**2),
    "cube root": lambda p, x: np.cbrt(x * p[0]) * p[1],
    "root of a product": lambda p, x: np.sqrt(np.outer(x, [1.0, 2.0, 3.0]) @ p),
    "einsum": lambda p, x: np.einsum("i,j,j->i", x, p, p) ** 0.3,
    "geometric mean": lambda p, x: np.prod(np.stack([p * x, p, p[::-1]]), 0) ** (1 / 3),
    "cumulative": lambda p, x: np.sqrt(np.cumsum(x * p)),
    "entropy": lambda p, x: special.entr(p * x),
    "xlogy": lambda p, x: special.xlogy(p[0] * x, p[1] * x),
    "where": lambda p, x: np.where(x > 0, p[0] * x * np.log(p[1] * x), 0.0),
    "both": lambda p, x: np.where(x < 2.2, np.sqrt(p * x), np.log(p * x - 0.1)),
    "one to a power": lambda p, x: np.sqrt(1 - (1 / (1 + x)) ** p[2]),
    "norm": lambda p, x: (np.linalg.norm(np.outer(x, p), axis=1) / p[0]) ** 1.2,
    "hypot": lambda p, x: np.hypot(x * p[0], x * p[1]) ** p[2],
    "dead unit": lambda p, x: np.sqrt(ag.relu(x * p[0] - 0.7) * p[1]),
    "values": lambda p, x: np.stack([p[0] / (1 + (p[1] / d) ** p[2]) for d in x]),
    "roots of values": lambda p, x: np.stack([(d * p[0] / p[1]) ** 0.5 for d in x]),
    "checkpoint after": lambda p, x: ag.checkpoint(lambda u, n: 1 / (1 + u**n))(p[1] / x, p[2]),
    "checkpoint before": lambda p, x: (ag.checkpoint(lambda q: q * x)(p) / p[0]) ** 0.5,
    "compiled": lambda p, x: np.sqrt(ag.compile(lambda q, x: q * x)(p, x)),
}


def slopes(f, x, h=1e-4):
    """Central differences of fourth order, with the input's axes last."""
    steps = h * np.eye(x.size).reshape(x.size, *x.shape)
    rows = [(8 * (f(x + e) - f(x - e)) - f(x + 2 * e) + f(x - 2 * e)) / (12 * h) for e in steps]
    return np.moveaxis(rows, 0, -1).reshape(np.shape(rows[0]) + x.shape)


def assert_near(found, expected):
    assert np.isfinite(expected).all()
    assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def check_every_route(f, p):
    def total(p):
        return np.sum(np.sin(f(p)))

    jacobian, gradient = slopes(f, p), slopes(total, p)
    hessian, v = slopes(lambda p: slopes(total, p), p), np.cos(np.arange(p.size)).reshape(p.shape)
    assert_near(ag.grad(total)(p), gradient)
    assert_near(ag.jacobian(f)(p), jacobian)
    assert_near(ag.jvp(f, (p,), (v,))[1], np.tensordot(jacobian, v, p.ndim))
    assert_near(ag.hessian(total)(p), hessian)
    assert_near(ag.hvp(total)(p, v), np.tensordot(hessian, v, p.ndim))
    assert_near(ag.jvp(ag.grad(total), (p,), (v,))[1], np.tensordot(hessian, v, p.ndim))
    tall = ag.jacobian(lambda p: np.tile(np.ravel(f(p)), 30))(p)
    assert_near(tall[: f(p).size], jacobian.reshape(-1, *p.shape))
    leaf = ag.Tensor(p)
    total(leaf).backward()
    assert_near(leaf.grad, gradient)
    return total, gradient, hessian


@pytest.mark.parametrize("name", LAWS)
def test_zero_data(name):
    check_every_route(lambda p: LAWS[name](p, DOSES[0]), P)


@pytest.mark.parametrize("name", LAWS)
def test_a_compiled_program_finds_the_zeros_of_each_call(name):
    def total(p, x):
        return np.sum(np.sin(LAWS[name](p, x)))

    gradient, hessian = ag.compile(ag.grad(total)), ag.compile(ag.hessian(total))
    loss = ag.compile(total)
    for x in DOSES[[1, 0, 2, 1]]:
        expected = slopes(lambda p, x=x: total(p, x), P)
        assert_near(gradient(P, x), expected)
        assert_near(hessian(P, x), slopes(lambda p, x=x: ag.grad(total)(p, x), P))
        loss(leaf := ag.Tensor(P), x).backward()
        assert_near(leaf.grad, expected)


POINTS = np.array([[0.0, 0.0], [1.0, 0.5], [0.3, 2.0]])
SCALES = np.array([1.0, 2.0])
DISTANCES = {
    "difference first": lambda X, s: np.sqrt(np.sum(((X[:, None] - X[None]) / s) ** 2, -1)),
    "scaled twice": lambda X, s: np.sqrt(np.sum((X[:, None] / s - (X / s)[None]) ** 2, -1)),
    "mapped twice": lambda X, s: np.sqrt(
        np.square((X @ np.diag(s))[:, None] - X @ np.diag(s)).sum(-1)
    ),
    "norm": lambda X, s: np.linalg.norm((X[:, None] - X) * s, axis=-1) / s[0],
    "outer": lambda X, s: sum(np.subtract.outer(x, x) ** 2 / s[0] for x in X.T) ** 0.5,
    "hypot": lambda X, s: np.hypot(*((X[:, None] - X) / s).T),
    "einsum": lambda X, s: np.sqrt(np.einsum("ijk,k,ijk->ij", d := X[:, None] - X, s, d)),
    "indices": lambda X, s: np.sqrt((X[[0, 1, 2]] - X[[0, 2, 2]]) ** 2 @ s),
    "loops": lambda X, s: np.stack(
        [np.sqrt(sum(((a[k] - b[k]) / s[k]) ** 2 for k in (0, 1))) for a in X for b in X]
    ),
}


@pytest.mark.parametrize("by", ["scales", "points"])
@pytest.mark.parametrize("name", DISTANCES)
def test_the_diagonal_of_a_distance_matrix(name, by):
    def matern(p):
        r = np.sqrt(3) * DISTANCES[name](*((POINTS, p) if by == "scales" else (p, SCALES)))
        return (1 + r) * np.exp(-r)

    p = SCALES if by == "scales" else POINTS
    total, gradient, hessian = check_every_route(matern, p)
    assert_near(ag.compile(ag.grad(total))(p), gradient)
    assert_near(ag.compile(ag.hessian(total))(p), hessian)


def test_points_that_repeat_in_some_calls():
    def total(s, X):
        return np.sum(np.exp(-DISTANCES["scaled twice"](X, s)))

    fast = ag.compile(ag.grad(total))
    for X in (POINTS, POINTS[[0, 1, 1]], POINTS[[2, 1, 2]]):
        assert_near(fast(SCALES, X), slopes(lambda s, X=X: total(s, X), SCALES))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.std(x[:1]) + x[0] * x[1] ** 2,
        lambda x: np.sqrt(np.var(x[:, None] ** 2, axis=1)) + x**3,
        lambda x: np.nanstd(x * [1, np.nan, np.nan]),
        lambda x: np.sqrt(x - x.min()),
        lambda x: (x - x[2]) ** x[0],
        lambda x: np.arccos(x / np.max(x)),
    ],
)
def test_an_element_against_itself(f):
    check_every_route(f, P)


def test_the_known_values():
    dose = np.array([0.0, 1.0, 3.0])
    hill = ag.value_and_grad(lambda c: np.sum((dose / c) ** 0.7))(2.0)
    assert_allclose(hill[1], -0.7 / 2.0 * hill[0])
    assert ag.grad(lambda w: np.sum(np.sqrt(w * np.array([0.0, 1.0, 4.0]))))(4.0) == 0.75
    assert ag.hessian(np.std)(np.array([2.0])).tolist() == [[0.0]]
    third = ag.grad(ag.grad(ag.grad(lambda c: np.sum((dose / c) ** 0.7))))(2.0)
    assert_allclose(third, -0.7 * 1.7 * 2.7 / 8 * hill[0])
    single = ag.grad(lambda w: np.sum(np.sqrt(w * dose.astype("f"))))(np.ones(3, "f"))
    assert single.dtype == "f"
    assert_allclose(single, np.sqrt(dose) / 2, rtol=1e-6)


def test_values_as_leaves():
    top, ec50, n = map(ag.Value, (2.0, 3.0, 0.5))
    with ag.detect_nan():
        sum(top / (1 + (ec50 / dose) ** n) for dose in (0.0, 3.0)).backward()
    assert_allclose([top.grad, ec50.grad, n.grad], [0.5, -1 / 12, 0.0])


def test_detect_nan_passes_over_constant_elements():
    with ag.detect_nan():
        found = ag.grad(lambda p: np.sum(LAWS["ec50 over dose"](p, DOSES[0])[::2]))(P)
        with pytest.raises(FloatingPointError, match="sqrt"):
            ag.grad(lambda w: np.sum(np.sqrt(w * DOSES[0]) ** 2))(np.zeros(3))
    assert_near(found, slopes(lambda p: np.sum(LAWS["ec50 over dose"](p, DOSES[0])[::2]), P))


# At x = [0, 0], each has no finite slope by x[0].
SINGULAR = {
    "root squared": lambda x: np.sqrt(x[0]) ** 2,
    "array root squared": lambda x: np.sum(np.sqrt(x) ** 2),
    "both factors vary": lambda x: np.sqrt((x[1] + 1) * x[0]),
    "root of a square": lambda x: np.sqrt(np.sum(x * x)),
    "points that coincide": lambda x: np.sum(np.sqrt((x[:, None] - x) ** 2)),
    "equal for now": lambda x: np.cbrt(2 * x[0] - x[0]),
    "held": lambda x: np.cbrt(x - ag.stop_gradient(x)).sum(),
    "tie": lambda x: np.sum(np.sqrt(x - x.min())),
    "mask": lambda x: np.sum(np.sqrt(x * (x > 0))),
    "sign": lambda x: np.sum(np.cbrt(np.sign(x) * abs(x))),
    "kink": lambda x: np.sum(np.sqrt(ag.relu(x) * 2)),
    "no value": lambda x: np.sum(np.sin(x * [0, 1] - [np.nan, 1])),
    "product": lambda x: np.sum(np.sqrt(np.array([[0.0, 0.0], [1.0, 0.0]]) @ x)),
    "overflow": lambda x: np.sum(1 / (1 + np.exp(1000 + x))),
    "zero to the zero": lambda x: np.sum(np.sqrt(1 - np.zeros(2) ** x)),
}


@pytest.mark.parametrize("name", SINGULAR)
def test_a_slope_that_does_not_exist_is_no_number(name):
    f, x, v = SINGULAR[name], np.zeros(2), np.array([1.0, 0.0])
    f(leaf := ag.Tensor(x)).backward()
    found = [
        leaf.grad[0],
        ag.grad(f)(x)[0],
        ag.compile(ag.grad(f))(x)[0],
        ag.jvp(f, (x,), (v,))[1],
        ag.compile(lambda x: ag.jvp(f, (x,), (v,))[1])(x),
        ag.jacobian(lambda x: f(x) * np.ones(40))(x)[0, 0],
        ag.hessian(f)(x)[0, 0],
    ]
    assert not np.isfinite(found).any()


@pytest.mark.parametrize("wrap", [lambda f: f, ag.compile], ids=["eager", "compiled"])
@pytest.mark.parametrize("product", [np.multiply, lambda w, x: np.diag(x) @ w])
def test_a_zero_that_is_differentiated_later_is_no_constant(wrap, product):
    w, x = np.array([4.0, 4.0]), np.array([0.0, 1.0])

    def f(w, x):
        return np.sum(np.sqrt(product(w, x)))

    assert not np.isfinite(wrap(ag.grad(f, (0, 1)))(w, x)[1][0])
    assert wrap(ag.grad(f))(w, ag.Tensor(x)).data.tolist() == [0.0, 0.25]
    for mixed in (
        wrap(ag.grad(lambda x: np.sum(ag.grad(f)(w, x)))),
        ag.grad(lambda x: np.sum(wrap(ag.grad(f))(w, x))),
    ):
        assert not np.isfinite(mixed(x)[0])


def test_an_assigned_value_keeps_its_nan_and_raises_nothing():
    w = ag.Value(1.0)
    y = (w * 0.0).sqrt()
    w.data = 2.0
    y.backward()
    assert np.isnan(w.grad)
