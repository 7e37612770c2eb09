"""A Series, a frame or a masked array means inside a transform what it means outside."""

import copy
import operator
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import autograd_lite as ag
import autograd_lite.numpy as anp
from tests.compiler.spying import runs_compiled

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
X = np.array([[1.0, 0.5], [2.0, -1.0], [0.3, 4.0], [1.5, 2.5]])
Y = np.array([1.2, 2.0, 4.5, 3.1])
W = np.array([0.7, 0.4])
OTHER = pd.Series([10.0, 1.0, 3.0, 7.0], [3, 1, 0, 9])
MASK = np.array([False, True, False, False])


def series(y):
    return pd.Series(y, [2, 0, 3, 1])


def gappy(y):
    return series(np.where(MASK, np.nan, y))


def frame(x):
    return pd.DataFrame(x, [2, 0, 3, 1], ["t", "label"])


def masked(y):
    return np.ma.array(y, mask=MASK)


def slopes(f, x, h=1e-6):
    steps = h * np.eye(x.size).reshape(x.size, *x.shape)
    return np.reshape([(f(x + e) - f(x - e)) / (2 * h) for e in steps], x.shape)


def in_place(s):
    alias = total = s * 1.0
    total += OTHER
    return alias.sum() * alias.iloc[2] if len(alias) == 4 and 2 in alias else 0.0


ON_SERIES = {
    "std": lambda s: s.std() + s.var(ddof=2) + np.std(s) + np.var(s, ddof=1),
    "skipping": lambda s: s.mean() + s.prod() + s.max() * s.min() + s.median() + np.sum(s**2),
    "running": lambda s: (s.cumsum() * np.cumprod(s)).sum(),
    "aligned": lambda s: (s * OTHER).sum() + (OTHER - s).iloc[3] + np.maximum(s, OTHER).mean(),
    "label": lambda s: s[2] * s.loc[1] ** 2 + s.at[3] + s[[1, 3]].iloc[0] + s.get(3),
    "slices": lambda s: ((s[1:] - s[:-1]) ** 2).sum() + s.iloc[0] + (s.loc[3:] ** 2).sum(),
    "shift": lambda s: (s.diff() ** 2).sum() + (s * s.shift(1, fill_value=2.0)).sum(),
    "mask": lambda s: s[s > 1.5].std() + (s[s > 1.5] * OTHER).sum(),
    "ufuncs": lambda s: special.erf(np.log(abs(-s))).std() + np.clip(s, 0, 4).std() + (s > 3).sum(),
    "missing": lambda s: s.fillna(2.0).std() + s.dropna().iloc[1] * s.count() + s.isna().sum(),
    "choices": lambda s: (
        s.where(s > 2.5, s.mean()) * s.mask(s > 4, 2.0).clip(upper=s.mean())
    ).sum(),
    "values": lambda s: np.nansum(s.values * OTHER.values) + s.to_numpy()[0] + next(iter(s)),
    "copies": lambda s: s.copy().std() + copy.deepcopy(s).std() + s.sort_index().iloc[1],
    "type": lambda s: s.sum() if isinstance(s, pd.Series) else -s.sum(),
    "in place": in_place,
    "arrays": lambda s: anp.asarray(s.fillna(0)).std() + np.abs(s.fillna(0) * 1j + 1).sum(),
    "dot": lambda s: s.fillna(1) @ s.fillna(2).sort_index() + s.fillna(0).dot(pd.Series(Y)),
    "checkpoint": lambda s: ag.checkpoint(lambda s: s / s.std())(s).std() * s[2],
}
ON_FRAMES = {
    "by column": lambda d: (
        (d.sum() ** 2).sum() + d.std()["t"] + np.sum(d.mean(axis="columns") ** 2)
    ),
    "standardised": lambda d: (((d - d.mean()) / d.std()) ** 3).sum().sum(),
    "columns": lambda d: (d.t * d.label).std() + d[["label", "t"]].iloc[0, 0] + d["t"][0],
    "by rows": lambda d: d.sub(d.mean(axis=1), axis=0).std().sum() + d.div(d.sum()).t[0],
    "loop": lambda d: sum(len(name) * d[name].var() for name in d),
    "product": lambda d: (
        (d @ pd.Series([1.0, 3.0], ["label", "t"])).std() + (d.T @ d).loc["t", "t"]
    ),
    "numpy": lambda d: np.sum(np.sin(d.to_numpy() @ W)) + np.cumsum(d).iloc[2, 1] + np.mean(d),
}
ON_MASKED = {
    "reductions": lambda a: a.sum() * a.std() + np.mean(a**2) + a.min() + a.cumsum()[2] / a.count(),
    "sides": lambda a: np.sum(Y * a) + (a / Y).prod() + np.exp(a)[1:].sum(),
    "domain": lambda a: np.log(a - 2).sum(),
    "leaving": lambda a: a.filled(2.0) @ Y + a.compressed()[1] ** 2,
}
CASES = [
    pytest.param(make, numbers, f, id=f"{make.__name__}: {name}")
    for make, numbers, table in [
        (series, Y, ON_SERIES),
        (gappy, Y, ON_SERIES),
        (frame, X, ON_FRAMES),
        (masked, Y, ON_MASKED),
    ]
    for name, f in table.items()
]


@pytest.mark.filterwarnings("ignore:invalid value", "error:.*uncompiled")
@pytest.mark.parametrize(("make", "numbers", "f"), CASES)
def test_an_argument_or_a_constant_keeps_its_meaning(make, numbers, f):
    value, gradient = f(make(numbers)), slopes(lambda x: f(make(x)), numbers)
    assert np.isfinite(value)
    zeros = make(0 * numbers)
    for found in (
        ag.value_and_grad(f)(make(numbers)),
        ag.value_and_grad(lambda x: f(x + zeros))(numbers),
        ag.compile(ag.value_and_grad(f))(make(numbers)),
        ag.compile(ag.value_and_grad(lambda x, c: f(x + c)))(numbers, zeros),
    ):
        assert_allclose(found[0], value)
        assert_allclose(found[1], gradient, rtol=1e-5, atol=1e-6)
    fast = ag.compile(f)
    for x in (numbers, numbers[::-1] * 1.1):
        assert_allclose(fast(make(x)), f(make(x)))


def test_the_known_values():
    a, b = pd.Series([1.0, 2.0], ["x", "y"]), pd.Series([10.0, 1.0], ["y", "x"])
    assert ag.compile(lambda a, b: (a * b).sum())(a, b) == 21
    assert_allclose(ag.value_and_grad(lambda s: s.std())(pd.Series([1.0, 2, 4]))[0], (7 / 3) ** 0.5)
    assert ag.compile(lambda s: s.mean())(pd.Series([1.0, np.nan, 4.0])) == 2.5
    table = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 5.0]})
    assert ag.compile(lambda d: (d.sum() ** 2).sum())(table) == 73
    data = np.ma.array([1.0, 2.0, 3.0], mask=[False, True, False])
    for f in (lambda w: np.sum(w * data), lambda w: (w * data).sum()):
        assert ag.grad(f)(np.ones(3)).tolist() == [1, 0, 3]
        assert ag.grad(f)(1.0) == 4
    with pytest.raises(TypeError, match="node first"):
        ag.grad(lambda w: np.sum(data * w))(np.ones(3))


def test_a_meaning_is_not_chosen_by_numbers_that_happen_to_match():
    def f(w):
        return ((w * series(Y)) * OTHER).sum() + (w[0] * series(Y)).shift(1, fill_value=0.0).sum()

    assert_allclose(ag.grad(f)(np.zeros(4)), slopes(f, np.zeros(4)))


def test_a_program_follows_the_labels_and_gaps_of_each_call():
    plain, shuffled, gaps = pd.Series(Y), series(Y), pd.Series(Y * [1, np.nan, 1, 1])
    for f in (
        lambda a, b: (a * b).sum() + a.mean(),
        lambda a, b: a[0] * b.iloc[0],
        lambda a, b: (a * plain).sum(),
        lambda a, b: (a[1:] * b[:-1]).sum(),
        lambda a, b: (a[a > 3] * b[b < 4]).sum() + a.index[0],
    ):
        fast = ag.compile(f)
        for a in (plain, shuffled, gaps, plain[::-1]):
            for b in (plain, shuffled):
                assert_allclose(fast(a, b), f(a, b))


def test_batches_that_only_supply_numbers_share_one_program():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(50, 3)), columns=["a", "b", "y"])

    def loss(w, rows, y):
        r = rows[["a", "b"]] @ w + rows.a * w[0] - y
        return (r**2).mean() + np.sum(r.to_numpy()[:2])

    fast = ag.compile(ag.value_and_grad(loss))
    batches = [table.sample(8, random_state=i) for i in range(20)]
    assert [runs_compiled(fast, W, rows, rows.y) for rows in batches] == [False] + [True] * 19
    found = [fast(W, rows, rows.y)[0] for rows in batches]
    assert_allclose(found, [loss(W, rows, rows.y) for rows in batches])


def test_what_only_nodes_can_do_goes_by_position():
    named = pd.Series(W, ["a", "b"])
    assert_allclose(ag.grad(lambda p: p[0] * p["b"] + p.a)(named), [1.4, 0.7])
    assert_allclose(
        ag.grad(lambda p: p.tanh().sum() + p[:, None][0, 0])(named), np.cosh(W) ** -2 + [1, 0]
    )


@pytest.mark.parametrize(
    "f",
    [
        *(lambda w, m: m * w, lambda w, m: w * m, lambda w, m: m @ w, lambda w, m: w[0] * m),
        *(
            lambda w, m: np.dot(m, w),
            lambda w, m: np.vstack([w, m]),
            lambda w, m: operator.imul(w * X, m),
        ),
    ],
)
@pytest.mark.parametrize("kind", [np.matrix, type("Quantity", (np.ndarray,), {"unit": "m"})])
def test_an_array_with_rules_that_we_cannot_follow_is_refused(f, kind):
    with pytest.raises(TypeError, match="rules of its own"):
        f(ag.Tensor(W) * 1, X.view(kind))
    with pytest.raises(TypeError, match="rules of its own"):
        ag.grad(np.sum)(X.view(kind))


def test_a_tensor_of_the_users_meets_foreign_constants():
    w = ag.Tensor(W)
    residual = gappy(Y) - X @ w
    residual.label = "r"
    residual.std().backward()
    assert isinstance(residual, ag.Tensor) and residual.op == "subtract" and residual.label == "r"
    assert_allclose(w.grad, slopes(lambda w: (gappy(Y) - X @ w).std(), W), rtol=1e-6)
    assert_allclose(residual.data, gappy(Y) - X @ W)
    with pytest.warns(RuntimeWarning, match="axis=None"):
        assert_allclose((w - frame(X)).mean().data, np.mean(W - X))
    with pytest.warns(RuntimeWarning, match="axis=None"):
        assert_allclose(ag.grad(lambda w: ((w - frame(X)) ** 2).sum())(W), 2 * (W - X).sum(0))


@pytest.mark.parametrize(
    ("data", "f", "advice", "remedied"),
    [
        (series(Y), lambda s: s.rank().sum(), "to_numpy", lambda s: s.to_numpy().sum()),
        (gappy(Y), lambda s: s.sum(min_count=2), "to_numpy", lambda s: np.nansum(s.to_numpy())),
        (masked(Y), lambda a: np.dot(a, Y), "filled", lambda a: a.filled(0.0).sum()),
        (masked(Y), lambda a: np.median(a), "compressed", lambda a: a.compressed().sum()),
    ],
)
def test_what_cannot_be_followed_is_refused_or_runs_uncompiled(data, f, advice, remedied):
    with pytest.raises(TypeError, match=advice):
        ag.grad(f)(data)
    assert_allclose(ag.grad(remedied)(data), ~np.isnan(np.ma.filled(data, np.nan)))
    with warnings.catch_warnings(action="ignore"):
        expected = f(data)
    with pytest.warns(match="uncompiled|ignore the 'mask'"):
        assert_allclose(ag.compile(f)(data), expected)


@pytest.mark.parametrize(
    "f",
    [lambda s, a: s.fillna(a), lambda s, a: s.clip(upper=a), lambda s, a: s.where(s > 2, a)],
)
def test_a_plain_series_refuses_a_node_with_advice_that_works(f):
    s, a = gappy(Y), np.array(2.5)
    with pytest.raises(AttributeError, match=r"s \+ 0 \* a"):
        ag.grad(lambda a: f(s, a).sum())(2.5)
    found = ag.grad(lambda a: f(s + 0 * a, a).sum())(2.5)
    assert_allclose(found, slopes(lambda a: f(s, a).sum(), a))


def test_a_mask_is_never_dropped_from_a_result():
    with pytest.raises(TypeError, match="filled"):
        ag.jacobian(lambda w: w * masked(Y))(Y)
    with pytest.warns(RuntimeWarning, match="uncompiled"):
        assert ag.compile(lambda a: 2 * a)(masked(Y)).mask.tolist() == MASK.tolist()


@pytest.mark.parametrize("x", [Y, 2.0])
@pytest.mark.parametrize("f", [np.ma.log, np.ma.sqrt, np.ma.array, lambda x: np.ma.multiply(x, Y)])
def test_the_functions_of_np_ma_give_the_gradient_or_refuse(f, x):
    try:
        found = ag.grad(lambda x: f(x).sum())(x)
    except TypeError as error:
        assert "np.where" in str(error)
    else:
        assert_allclose(found, slopes(lambda x: f(x).sum(), np.array(x)), rtol=1e-6)
    assert_allclose(ag.grad(lambda x: np.sum(np.where(x > 0, np.log(x), 0)))(x), 1 / x)


@pytest.mark.parametrize("rcond", [None, -1, 0, 1e-25, 1e-3, 0.5, 1, 2.0])
@pytest.mark.parametrize(
    "a",
    [
        [[1.0, 0], [1, 1], [1, 2]],
        [[1.0, 0], [0, 1e-20], [0, 0]],
        [[1.0, 0], [0, 1.5e-16], [0, 0]],
        [[1.0], [2], [3]],
    ],
)
def test_lstsq_reads_rcond_as_numpy_does(a, rcond):
    a, b = np.array(a), np.array([1.0, 2.0, 4.0])
    expected = np.linalg.lstsq(a, b, rcond=rcond)
    found = np.linalg.lstsq(a, ag.Tensor(b), rcond=rcond)
    assert_allclose(found[0].data, expected[0], atol=1e-12)
    assert found[2] == expected[2]
    slope = ag.jacobian(lambda b: np.linalg.lstsq(a, b, rcond=rcond)[0])(b)
    assert_allclose(slope, np.linalg.lstsq(a, np.eye(3), rcond=rcond)[0], atol=1e-12)


def test_a_users_ufunc_is_not_taken_for_scipys():
    numba = pytest.importorskip("numba")

    @numba.vectorize(["float64(float64)"])
    def gamma(v):
        return 1 / np.sqrt(1 - v * v)

    with pytest.raises(TypeError, match=r"ag\.primitive"):
        ag.grad(gamma.ufunc)(0.6)
    with pytest.raises(TypeError, match=r"ag\.primitive"):
        ag.grad(lambda s: gamma.ufunc(s).sum())(pd.Series([0.6]))
    ours = ag.primitive(gamma.ufunc, lambda g, out, v: g * v * out**3)
    assert_allclose(ag.value_and_grad(ours)(0.6), [1.25, 0.6 * 1.25**3])


@pytest.mark.parametrize("wrap", [lambda f: f, ag.compile])
def test_any_skips_nans(wrap):
    gradient = wrap(ag.grad(lambda s: s.sum() * (3.0 if s.any() else 2.0)))
    assert_allclose(gradient(pd.Series([1.0, np.nan])), [3, 0])
    assert_allclose(gradient(pd.Series([0.0, np.nan])), [2, 0])


@pytest.mark.filterwarnings("error")
def test_a_slice_by_labels_that_are_strings_compiles():
    fast = ag.compile(lambda s: s.loc["b":"c"].sum())
    assert [fast(pd.Series(k * Y, list("abcd"))) for k in (1, 2)] == [6.5, 13.0]
