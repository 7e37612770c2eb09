"""The quicker routes that sizes and layouts choose give what the plain ones do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("left", [(1, 1), (3, 1), (2, 3, 1), (1,), (0, 1)])
@pytest.mark.parametrize("columns", [1, 4])
@pytest.mark.parametrize("fillers", [(2.0, 3.0), (0.0, np.inf), (np.nan, 0.0)])
def test_a_column_times_a_row(left, columns, fillers):
    a, b = np.full(left, fillers[0]), np.full((1, columns), fillers[1])
    expected = (a[..., None] * b).sum(axis=-2)
    assert_array_equal((ag.Tensor(a) @ b).data, expected, strict=True)
    assert_array_equal(ag.compile(np.matmul)(a, b), expected, strict=True)


def test_a_large_transposed_factor():
    rng = np.random.default_rng(0)
    X, W = rng.normal(size=(3, 80)), rng.normal(size=(70, 80))
    gradient = ag.grad(lambda W: 0.5 * np.sum((X @ W.T) ** 2))
    for engine in (gradient, ag.compile(gradient)):
        assert_allclose(engine(W), W @ X.T @ X)
    jacobian = ag.jacobian(lambda W: (X @ W.T)[:, 0])(W)
    assert_allclose(jacobian, X[:, None] * np.eye(70)[0, :, None])


def test_a_hessian_whose_blocks_each_reach_some_parts():
    weights = np.ones((30_000, 1))  # so large that a block has a few rows

    def f(w):
        return np.mean(weights * w[:2] ** 3) + w[2] * np.sum(w[3:] ** 2)

    expected = np.diag([3.0, 6, 0, 6, 6])
    expected[2, 3:] = expected[3:, 2] = [8, 10]
    assert_allclose(ag.hessian(f)(np.arange(1.0, 6)), expected)
