"""Singular matrices and repeated eigenvalues: the table "Matrices" in docs/sharp-edges.md."""

import numpy as np
import pytest
from numpy import linalg
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.testing import check_grads

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ROTATION = linalg.qr(np.random.default_rng(0).normal(size=(3, 3))).Q
REPEATED = [np.eye(3), np.diag([1.0, 1.0, 4.0]), ROTATION * [2, 2, 5] @ ROTATION.T]
SINGULAR = [np.zeros((3, 3)), np.ones((3, 3)), np.arange(9.0).reshape(3, 3)]


def right_or_nan(actual, expected):
    assert_allclose(np.where(np.isnan(actual), expected, actual), expected, atol=1e-6)


@pytest.mark.parametrize("a", SINGULAR)
def test_det_to_third_order(a):
    def triple_product(a):
        return a[0] @ np.cross(a[1], a[2])

    ours, expected = linalg.det, triple_product
    for _ in range(3):
        ours, expected = ag.jacobian(ours), ag.jacobian(expected)
        assert_allclose(ours(a), expected(a), atol=1e-10)


@pytest.mark.parametrize("a", REPEATED)
@pytest.mark.parametrize(
    "values",
    [
        lambda a: linalg.eigvalsh((a + a.T) / 2),
        lambda a: linalg.eigh((a + a.T) / 2)[0],
        lambda a: linalg.svd((a + a.T) / 2, compute_uv=False),
    ],
)
def test_a_symmetric_function_of_repeated_values(a, values):
    def f(a):
        return np.sum(values(a) ** 2)

    assert_allclose(ag.grad(f)(a), 2 * a, atol=1e-12)
    right_or_nan(ag.hessian(f)(a), ag.hessian(lambda a: np.sum((a + a.T) ** 2) / 4)(a))


@pytest.mark.parametrize("a", REPEATED)
def test_a_matrix_function_through_repeated_eigenvectors(a):
    def square(a):
        values, vectors = linalg.eigh((a + a.T) / 2)
        return vectors * values**2 @ vectors.T

    right_or_nan(ag.jacobian(square)(a), ag.jacobian(lambda a: (a + a.T) @ (a + a.T) / 4)(a))


@pytest.mark.parametrize("a", REPEATED[1:])
def test_a_simple_eigenvector_beside_repeated_ones(a):
    assert not check_grads(lambda a: linalg.eigh(a)[1][:, 2] ** 2, a).inconclusive


@pytest.mark.parametrize("f", [linalg.eigvalsh, linalg.cholesky])
def test_the_unread_triangle_gets_zero(f):
    gradient = ag.grad(lambda a: np.sum(f(a) ** 3))(ROTATION * [1, 2, 5] @ ROTATION.T)
    assert np.array_equal(gradient != 0, np.tri(3))


def test_pinv_at_constant_rank():
    u, v = np.array([1.0, 2.0, 3.0]), np.array([2.0, -1.0])
    expected = ag.jacobian(lambda u: np.outer(v, u) / (u @ u) / (v @ v))(u)
    assert_allclose(ag.jacobian(lambda u: linalg.pinv(np.outer(u, v)))(u), expected, atol=1e-12)


def test_qr_of_dependent_columns():
    a = np.array([[3.0, 6.0], [4.0, 8.0], [0.0, 0.0]])
    assert_allclose(ag.grad(lambda a: abs(linalg.qr(a)[1][0, 0]))(a), [[0.6, 0], [0.8, 0], [0, 0]])
    assert np.isnan(ag.grad(lambda a: linalg.qr(a)[0][0, 1])(a)).any()


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_a_norm_at_any_scale(scale):
    assert_allclose(ag.grad(linalg.norm)(scale * np.array([3.0, 4.0])), [0.6, 0.8])


def test_a_squared_norm_at_zero():
    def f(x):
        return linalg.norm(x) ** 2

    assert_allclose(ag.grad(f)(np.zeros(2)), 0)
    right_or_nan(ag.hessian(f)(np.zeros(2)), 2 * np.eye(2))
