"""Empty arrays, refused arguments, and queries in compiled functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import autograd_lite as ag


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "f", [np.sum, np.mean, np.prod, np.var, np.std, np.median, np.cumsum, np.cumprod, np.sort]
)
@pytest.mark.parametrize("axis", [0, -1])
def test_empty_arrays(f, axis):
    x = np.ones((0, 2))
    expected = f(x, axis)
    np.testing.assert_array_equal(f(ag.Tensor(x), axis).data, expected, strict=True)
    assert ag.jacobian(lambda x: f(x, axis))(x).shape == expected.shape + x.shape


@pytest.mark.parametrize(
    "name", ["sum", "mean", "prod", "var", "std", "max", "min", "cumsum", "cumprod"]
)
def test_methods_take_numpys_arguments(name):
    x = np.array([[1.0, -2.0, 0.5], [3.0, 0.25, -1.5]])
    assert_allclose(getattr(ag.Tensor(x), name)(-2).data, getattr(x, name)(-2))
    assert_allclose(getattr(ag.Value(1.5), name)().data, getattr(np.float64(1.5), name)())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.var(x[:2], ddof=2),
        lambda x: np.nanvar(x, ddof=2),
        lambda x: np.nanstd(x, ddof=2),
        lambda x: np.corrcoef(x[:0], x[:0]),
    ],
)
def test_statistics_of_too_few_numbers(f):
    x = np.array([1.0, 2.0, np.nan])
    np.testing.assert_array_equal(f(ag.Tensor(x)).data, f(x))


def test_logarithmic_bins_include_their_ends():
    data = np.array([5.0, 20.0, 300.0, 1000.0])
    x = ag.Tensor(data)
    edges = np.geomspace(x.min(), x.max(), 4)
    assert edges.data[[0, -1]].tolist() == [5, 1000]
    assert np.histogram(x, edges)[0].tolist() == [2, 0, 2]


def test_softmax_over_many_short_rows():
    x, weights = np.random.default_rng(0).normal(size=(2, 400, 3))
    s = special.softmax(x, -1)
    assert_allclose(ag.log_softmax(x), np.log(s))
    expected = s * (weights - np.sum(s * weights, -1, keepdims=True))
    assert_allclose(ag.grad(lambda x: np.sum(ag.softmax(x) * weights))(x), expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: np.fft.rfft(1j * x), TypeError, "real numbers"),
        (lambda x: np.median(1j * x), TypeError, "complex numbers, np.median"),
        (special.spence, TypeError, "scipy.special.spence is not supported"),
        (lambda x: np.exp(x, where=x > 1), TypeError, "np.where"),
        (lambda x: np.cumsum(x, out=np.empty(3)), TypeError, "out="),
        (lambda x: np.argmax(x, 0, np.empty((), int)), TypeError, "`out`"),
        (lambda x: np.sort(x, order="name"), TypeError, "order"),
        (lambda x: np.nan_to_num(x, copy=False), TypeError, "in place"),
        (lambda x: np.mean(x, axis=1), np.exceptions.AxisError, "out of bounds"),
        (lambda x: np.max(x, where=x > 1), ValueError, "initial"),
        (lambda x: np.quantile(x, 50), ValueError, "between 0 and 1"),
        (lambda x: np.average(x, weights=[1, -1, 0]), ZeroDivisionError, "weights"),
        (lambda x: np.average(x, 0, [1, 2]), ValueError, "shape"),
        (lambda x: np.gradient(x, [0, 1]), ValueError, "3 coordinates"),
    ],
)
def test_refusals_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call(ag.Tensor([1.0, 3.0, 2.0]))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x[np.argmax(x)],
        lambda x: np.array([1.0, 2.0, 4.0])[np.argmin(x)] * x[0],
        lambda x: np.sum(x[np.nonzero(x > 0)]),
        lambda x: np.sum(x[: np.count_nonzero(x > 0)]),
        lambda x: np.sum(x) / np.sum(x > 0),
        lambda x: x[0] if np.allclose(x[0], 1.0) else x[1],
        lambda x: x[0] if np.isnan(np.where(x < 0, np.nan, x)).any() else x[1],
        lambda x: x[np.searchsorted([0.0, 2.0], x[0])],
        lambda x: np.nanmedian(np.where(x < 0, np.nan, x)),
        lambda x: np.sum(np.clip(x, x[0], 1.0)),
        lambda x: np.sum(np.gradient(x**2, np.cumsum(abs(x)))),
    ],
)
def test_a_compiled_query_follows_its_input(f):
    eager = ag.value_and_grad(f)
    compiled = ag.compile(eager)
    for x in np.array([[1.0, 3.0, 2.0], [5.0, -1.0, 4.0], [-2.0, 2.0, 2.0]]):
        assert_allclose(np.hstack(compiled(x)), np.hstack(eager(x)))
