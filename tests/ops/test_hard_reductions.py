"""Hard cases in shared nodes, kinds of operand, norms, statistics and sorting.

The expected derivatives come from finite differences in high precision.
"""

import numpy as np

from tests.ops.hard_case import Case, for_cases

SQUARE = [[2.0, -1.0], [0.5, 3.0]]
WIDE = [[1.0, -2.0, 0.5], [3.0, 0.25, -1.5]]
CUBE = [[[1.0, -2.0], [0.5, 3.0], [2.0, -1.0]], [[0.25, 1.5], [-0.5, 4.0], [2.5, -3.0]]]
VECTOR = [0.5, -1.5, 2.0]
WEIGHTS = np.array([1.0, 2.0, 4.0])

CASES = [
    # A shared intermediate must collect all its uses before passing its gradient on.
    Case("diamond", lambda x: (lambda u: (u + x) * (u * x))(x * x), 1.5, 38.8125, 94.5),
    # One node as both operands gets both contributions.
    Case(
        "same-operand-twice",
        lambda x: np.sum(x * x + x / x - (x - x)),
        VECTOR,
        [1, -3, 4],
        np.diag([2, 2, 2]),
    ),
    # x/norm is 0/0.
    Case("norm-at-zero", lambda x: np.linalg.norm(x), [0.0, 0.0], [0, 0]),
    # Equals sum(x*x); a zero subgradient fixes the gradient but not the Hessian.
    Case(
        "norm-squared-at-zero",
        lambda x: np.linalg.norm(x) ** 2,
        [0.0, 0.0],
        [0, 0],
        np.diag([2, 2]),
        may_be_nan="hessian",
    ),
    # A Gaussian at its mode, which is where Laplace takes the Hessian.
    Case(
        "rbf-coincident",
        lambda x: np.exp(-0.5 * np.linalg.norm(x - np.array([1.0, 3.0])) ** 2),
        [1.0, 3.0],
        [0, 0],
        np.diag([-1, -1]),
        may_be_nan="hessian",
    ),
    # Self-distances are constant 0 but pass through sqrt(0).
    Case(
        "pairwise-distances",
        lambda x: np.sum(np.sqrt(np.sum((x[:, None, :] - x[None, :, :]) ** 2, axis=-1))),
        [[0.0, 0.0], [3.0, 4.0]],
        [[-1.2, -1.6], [1.2, 1.6]],
        [
            [0.256, -0.192, -0.256, 0.192],
            [-0.192, 0.144, 0.192, -0.144],
            [-0.256, 0.192, 0.256, -0.192],
            [0.192, -0.144, -0.192, 0.144],
        ],
        may_be_nan="gradient hessian",
    ),
    # Row norms with keepdims.
    Case(
        "norm-axis",
        lambda x: np.sum(np.linalg.norm(x, axis=-1, keepdims=True) * np.array([[1.0], [2.0]])),
        [[3.0, 4.0], [-5.0, 12.0]],
        [[0.6, 0.8], [-10 / 13, 24 / 13]],
        [
            [0.128, -0.096, 0, 0],
            [-0.096, 0.072, 0, 0],
            [0, 0, 288 / 2197, 120 / 2197],
            [0, 0, 120 / 2197, 50 / 2197],
        ],
    ),
    # ord=inf selects the largest magnitude.
    Case(
        "norm-inf",
        lambda x: np.linalg.norm(x, np.inf) ** 2,
        [0.5, -3.0, 2.0],
        [0, -6, 0],
        np.diag([0, 2, 0]),
    ),
    # sign(0) is 0.
    Case("abs-at-zero", lambda x: np.sum(np.abs(x)), [-2.0, 0.0, 3.0], [-1, 0, 1]),
    # An integer gradient buffer would truncate 6.75.
    Case("int-scalar", lambda x: x**3 / 4, 3, 6.75, 4.5),
    # Fractional gradient from integer data.
    Case(
        "int-array",
        lambda x: np.mean(x * x),
        [1, 2, 4],
        [2 / 3, 4 / 3, 8 / 3],
        np.diag([2 / 3, 2 / 3, 2 / 3]),
    ),
    # ddof changes the divisor.
    Case(
        "var-ddof",
        lambda x: np.sum(np.var(x, axis=-1, ddof=1) * np.array([1.0, 3.0])),
        WIDE,
        [[7 / 6, -11 / 6, 2 / 3], [7.25, -1, -6.25]],
        [
            [2 / 3, -1 / 3, -1 / 3, 0, 0, 0],
            [-1 / 3, 2 / 3, -1 / 3, 0, 0, 0],
            [-1 / 3, -1 / 3, 2 / 3, 0, 0, 0],
            [0, 0, 0, 2, -1, -1],
            [0, 0, 0, -1, 2, -1],
            [0, 0, 0, -1, -1, 2],
        ],
    ),
    # std over two axes.
    Case(
        "std-tuple-axis",
        lambda x: np.sum(np.std(x, axis=(0, 2)) * WEIGHTS),
        CUBE,
        [
            [
                [0.1516970091, -0.40841502451],
                [-0.34340140987, 0.34340140987],
                [0.83462232611, -0.50077339567],
            ],
            [
                [0.0116690007, 0.2450490147],
                [-0.61812253777, 0.61812253777],
                [1.0571882797, -1.3910372102],
            ],
        ],
    ),
    # std is a norm; 0/0 at constant data.
    Case("std-constant", lambda x: np.std(x), [2.0, 2.0, 2.0], [0, 0, 0]),
    # E[x*x]-E[x]**2 cancels.
    Case(
        "var-large-offset",
        lambda x: np.var(x),
        [1000000001.0, 1000000002.0, 1000000006.0],
        [-4 / 3, -2 / 3, 2],
        [[4 / 9, -2 / 9, -2 / 9], [-2 / 9, 4 / 9, -2 / 9], [-2 / 9, -2 / 9, 4 / 9]],
    ),
    # axis=None flattens; the gradient is reshaped back.
    Case(
        "cumsum-flat",
        lambda x: np.sum(np.cumsum(x) ** 2),
        SQUARE,
        [[18, 14], [12, 9]],
        [[8, 6, 4, 2], [6, 6, 4, 2], [4, 4, 4, 2], [2, 2, 2, 2]],
    ),
    # Reverse cumulative sum along the right axis.
    Case(
        "cumsum-negative-axis",
        lambda x: np.sum(np.cumsum(x, axis=-1) ** 2),
        WIDE,
        [[-1, -3, -1], [16, 10, 3.5]],
        [
            [6, 4, 2, 0, 0, 0],
            [4, 4, 2, 0, 0, 0],
            [2, 2, 2, 0, 0, 0],
            [0, 0, 0, 6, 4, 2],
            [0, 0, 0, 4, 4, 2],
            [0, 0, 0, 2, 2, 2],
        ],
    ),
    # A 3-cycle tells a permutation from its inverse.
    Case(
        "sort-cycle",
        lambda x: np.sum(np.sort(x) * WEIGHTS),
        [3.0, 1.0, 2.0],
        [4, 1, 2],
        np.zeros((3, 3)),
    ),
    # Row-wise sort.
    Case(
        "sort-axis",
        lambda x: np.sum(np.sort(x, axis=-1) ** 2 * WEIGHTS),
        WIDE,
        [[8, -4, 2], [24, 1, -3]],
        np.diag([8, 2, 4, 8, 4, 2]),
    ),
    # An output that ignores the input has zero gradient of the input's shape.
    Case("constant-output", lambda x: np.sum(np.ones(2)), VECTOR, [0, 0, 0], np.zeros((3, 3))),
    # Unused elements get zeros.
    Case("unused-element", lambda x: x[1] ** 3, VECTOR, [0, 6.75, 0], np.diag([0, -9, 0])),
    # floor and sign are locally constant.
    Case(
        "piecewise-constant",
        lambda x: np.sum(np.floor(x) * x + np.sign(x)),
        [1.5, -2.25],
        [1, -3],
        np.zeros((2, 2)),
    ),
    # NumPy scalars on the left defer to the tracked operand.
    Case(
        "numpy-scalar-left",
        lambda x: np.sum(np.float64(3) * x - np.float32(2) / x),
        VECTOR,
        [11, 35 / 9, 3.5],
        np.diag([-32, 32 / 27, -0.5]),
    ),
    # Comparison and Python control flow.
    Case("python-branch", lambda x: x**2 if x > 1 else -x, 3.0, 6, 2),
]


@for_cases(CASES)
def test_gradient_and_hessian(case):
    case.check()
