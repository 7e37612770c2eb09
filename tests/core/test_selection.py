"""What was not selected contributes exactly 0, at every order and by every route."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SECOND_ROW = np.array([[False], [True]])
W = np.array([[1.0, 2.0], [3.0, 5.0]])

# Each function reads only the second row of a 2 x 2 matrix; beside it is the same on that row.
CASES = {
    "where": (lambda x: np.where(SECOND_ROW, np.log(x), 0).sum(), lambda r: np.log(r).sum()),
    "slice": (lambda x: np.sum(np.sqrt(x)[1:] ** 3), lambda r: np.sum(r**1.5)),
    "mask": (lambda x: np.log(x)[SECOND_ROW[:, 0]].sum(), lambda r: np.log(r).sum()),
    "reshape": (lambda x: np.sqrt(x).T.reshape(4)[1::2].sum(), lambda r: np.sqrt(r).sum()),
    "sum": (lambda x: np.sqrt(x).sum(axis=1)[1] ** 3, lambda r: np.sqrt(r).sum() ** 3),
    "max": (lambda x: np.log(x).max(axis=1)[1], lambda r: np.log(r[1])),
    "left": (lambda x: np.sum((np.log(x) @ W)[1] ** 2), lambda r: np.sum((np.log(r) @ W) ** 2)),
    "right": (lambda x: (x[1] @ np.log(x).T)[1], lambda r: r @ np.log(r)),
    "vector": (lambda x: (np.sqrt(x) @ x[1])[1], lambda r: np.sum(r**1.5)),
    "stack": (lambda x: np.stack([np.log(x[0]), x[1] ** 3])[1].sum(), lambda r: np.sum(r**3)),
    "softmax": (lambda x: ag.softmax(np.log(x))[1, 0], lambda r: r[0] / r.sum()),
    "scalar": (lambda x: np.where(False, np.log(x[0, 0]), x[1, 0] ** 3), lambda r: r[0] ** 3),
    "checkpoint": (lambda x: ag.checkpoint(np.log)(x)[1].sum(), lambda r: np.log(r).sum()),
    "compiled": (lambda x: ag.compile(np.log)(x)[1].sum(), lambda r: np.log(r).sum()),
    "compiled index": (
        lambda x: ag.compile(lambda y: y[1].sum())(np.log(x)),
        lambda r: np.log(r).sum(),
    ),
}


@pytest.mark.parametrize("unselected", [0.0, -1.0, np.nan])
@pytest.mark.parametrize("name", CASES)
def test_unselected_elements_contribute_zero(name, unselected):
    f, on_row = CASES[name]
    x = np.array([[unselected, unselected], [2.0, 3.0]])
    gradient, hessian = np.zeros((2, 2)), np.zeros((2, 2, 2, 2))
    gradient[1], hessian[1, :, 1] = ag.grad(on_row)(x[1]), ag.hessian(on_row)(x[1])

    t = ag.Tensor(x)
    f(t).backward()
    for found in (t.grad, ag.grad(f)(x), ag.compile(ag.grad(f))(x)):
        assert_allclose(found, gradient)
    assert_allclose(ag.jvp(f, (x,), (np.ones((2, 2)),))[1], gradient.sum())
    assert_allclose(ag.hessian(f)(x), hessian, atol=1e-14)
    assert_allclose(ag.compile(ag.hessian(f))(x), hessian, atol=1e-14)
    assert_allclose(ag.jacobian(ag.compile(ag.grad(f)))(x), hessian, atol=1e-14)


def test_a_flat_branch_hides_an_infinite_slope_after_it():
    a = ag.Value(-1.0)
    (a.relu() ** 0.5).backward()
    assert a.grad == 0
    assert ag.grad(lambda x: np.sqrt(np.maximum(x, 0.0)))(-1.0) == 0


def test_a_zero_factor_does_not_select():
    assert np.isnan(ag.grad(lambda x: np.sqrt(x) ** 2)(0.0))
    assert np.isnan(ag.grad(lambda x: np.sum((x > 0) * np.sqrt(x)))(np.array([-1.0]))).all()


def test_a_scalar_comparison_is_a_mask_and_no_constant_zero():
    assert np.isnan(ag.grad(lambda x: np.sqrt(x * (x > 0)))(0.0))
