import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag


@pytest.mark.parametrize("rows", [0, 3, 500])  # 500 is tall, and goes by columns
@pytest.mark.parametrize("columns", [2, 400])  # 400 needs several blocks
def test_a_dense_layer(rows, columns):
    rng = np.random.default_rng(0)
    A, x = rng.normal(size=(rows, columns)), rng.normal(size=columns)
    assert_allclose(ag.jacobian(lambda x: np.sin(A @ x))(x), np.cos(A @ x)[:, None] * A)


@pytest.mark.parametrize("n", [2, 100])
def test_nested_outputs_and_arguments_are_indexed_by_output_first(n):
    grid = np.arange(2.0 * n).reshape(2, n)

    def f(a, p):
        return [a * grid * p["b"][1], a * a, 7.0]

    (grid_a, grid_p), (square_a, square_p), (constant_a, _) = ag.jacobian(f, (0, 1))(
        3.0, {"b": np.array([1.0, 5.0])}
    )
    assert_array_equal(grid_a, 5 * grid)
    assert_array_equal(grid_p["b"], np.stack([0 * grid, 3 * grid], axis=-1))
    assert_array_equal(square_p["b"], [0, 0])
    assert (square_a, constant_a) == (6, 0)


@pytest.mark.parametrize("n", [3, 100])
def test_a_jacobian_can_be_differentiated(n):
    grid = np.linspace(0, 1, n)
    third = ag.jacobian(ag.jacobian(ag.jacobian(lambda x: np.exp(x * grid))))(0.5)
    assert_allclose(third, grid**3 * np.exp(0.5 * grid))


def test_a_hessian_of_a_list_is_a_list_of_lists():
    assert ag.hessian(lambda p: p[0] ** 2 * p[1])([1.0, 3.0]) == [[6, 2], [2, 0]]


def test_mixed_advanced_and_basic_indices_keep_the_batch_in_front():
    x, i = np.arange(24.0).reshape(2, 3, 4), np.array([3, 0, 3])
    picks = np.eye(24).reshape(2, 3, 4, 24)[0, :, i].reshape(3, 3, 2, 3, 4)
    assert_array_equal(ag.jacobian(lambda x: x[0, :, i])(x), picks)
    second = ag.jacobian(ag.jacobian(lambda x: x[0, :, i] ** 2))(x)
    assert_array_equal(second, 2 * np.einsum("ijabc,ijdef->ijabcdef", picks, picks))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("copies", [1, 50])
def test_an_infinite_slope_stays_in_its_own_entry(copies):
    matrix = ag.jacobian(lambda x: np.sqrt(x) + np.zeros((copies, 1)))(np.array([0.0, 4.0]))
    assert_array_equal(matrix, [[[np.inf, 0], [0, 0.25]]] * copies)


def test_float32_stays_float32():
    x = np.ones(2, np.float32)
    assert ag.hessian(lambda x: np.sum(x**3))(x).dtype == np.float32


def test_a_huge_matrix_is_refused():
    with pytest.raises(ValueError, match=r"1,000,000 x 1,000,000.*hvp"):
        ag.hessian(lambda x: x @ x)(np.ones(1_000_000))
    with pytest.raises(ValueError, match="limit of 8"):
        ag.jacobian(np.sin, max_elements=8)(np.ones(3))


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    "curve",
    [
        lambda w, x: w[0] * np.exp(-((x - w[1]) ** 2) / np.sum(w**2)),
        lambda w, x: np.where(x > 1, np.sqrt(x - 1) * w[0], w[1] * w[2]).reshape(-1, 1),
        lambda w, x: (w[0] + x * w[1]) / np.mean(x * w[2]),
        lambda w, x: np.cumsum(w[0] * x) + w[1] * x[::-1],
        lambda w, x: (x * w[0]) ** w[1] + w[2:] * x,
    ],
)
def test_a_curve_of_a_few_numbers(curve, compiled):
    x, w = np.linspace(0, 3, 40), np.array([1.5, 2.0, 0.7])
    jacobian = ag.compile(ag.jacobian(curve)) if compiled else ag.jacobian(curve)
    with np.errstate(all="ignore"):
        expected = [(curve(w + h, x) - curve(w - h, x)) / 2e-6 for h in 1e-6 * np.eye(3)]
        for _ in range(2):
            np.testing.assert_allclose(jacobian(w, x), np.stack(expected, -1), atol=1e-6)
