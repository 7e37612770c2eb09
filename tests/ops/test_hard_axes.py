"""Hard cases in broadcasting, indexing, axes, joining and empty arrays.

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
    # A 0-d input gets a 0-d gradient.
    Case(
        "bcast-scalar", lambda x: np.sum((x * np.array([[1.0, 2.0], [3.0, 4.0]])) ** 2), 0.5, 30, 60
    ),
    # Added leading axes are summed away.
    Case(
        "bcast-row",
        lambda x: np.sum((x + np.array([[1.0, 0.0, 2.0], [3.0, 1.0, -1.0]])) ** 2),
        VECTOR,
        [10, -4, 10],
        np.diag([4, 4, 4]),
    ),
    # Both operands stretch, along different axes.
    Case(
        "bcast-both",
        lambda x: np.sum((x[:, None] - 2 * x[None, :]) ** 3),
        VECTOR,
        [29.25, -120.75, -189],
        [[-39, -12, 30], [-12, 165, 6], [30, 6, -192]],
    ),
    # broadcast_to may add leading axes.
    Case(
        "bcast-to-new-axis",
        lambda x: np.sum(np.broadcast_to(x, (2, 3)) ** 2 * np.array([[1.0], [5.0]])),
        VECTOR,
        [6, -18, 24],
        np.diag([12, 12, 12]),
    ),
    # A scalar branch gets a scalar gradient.
    Case(
        "bcast-where-scalar",
        lambda x: np.sum(np.where(np.array([True, False, True]), x, 0.0) * WEIGHTS),
        2.0,
        5,
        0,
    ),
    # Repeated indices accumulate; g[idx] += drops them.
    Case(
        "index-repeated",
        lambda x: np.sum(x[np.array([2, 0, 2, 2])] ** 2),
        VECTOR,
        [1, 0, 12],
        np.diag([2, 0, 6]),
    ),
    # -1 and 2 name the same element.
    Case(
        "index-negative-alias",
        lambda x: np.sum(x[np.array([-1, 2, 0])] * WEIGHTS),
        VECTOR,
        [4, 0, 3],
        np.zeros((3, 3)),
    ),
    # A boolean mask built from the input.
    Case("index-mask", lambda x: np.sum(x[x > 0] ** 3), VECTOR, [0.75, 0, 12], np.diag([3, 0, 12])),
    # Negative slice step.
    Case(
        "index-reverse-step",
        lambda x: np.sum(x[::-2] ** 2 * np.array([1.0, 10.0])),
        VECTOR,
        [10, 0, 4],
        np.diag([20, 0, 2]),
    ),
    # take with repeats and a negative axis.
    Case(
        "take-repeated",
        lambda x: np.sum(np.take(x, np.array([1, 1, 0]), axis=-1) ** 2 * WEIGHTS),
        SQUARE,
        [[16, -6], [4, 18]],
        np.diag([8, 6, 8, 6]),
    ),
    # Negative axis.
    Case(
        "sum-negative-axis",
        lambda x: np.sum(np.sum(x, axis=-2) ** 2 * np.array([1.0, 3.0])),
        CUBE,
        [[[7, 0], [7, 0], [7, 0]], [[4.5, 15], [4.5, 15], [4.5, 15]]],
    ),
    # Unsorted tuple with a negative entry; the count is a product.
    Case(
        "mean-tuple-axis",
        lambda x: np.sum(np.mean(x, axis=(-1, 0)) ** 2 * WEIGHTS),
        CUBE,
        [
            [[0.09375, 0.09375], [1.75, 1.75], [0.25, 0.25]],
            [[0.09375, 0.09375], [1.75, 1.75], [0.25, 0.25]],
        ],
    ),
    # On a square input, forgetting to restore the axis silently transposes.
    Case(
        "sum-square-axis",
        lambda x: np.sum(np.sum(x, axis=1) * np.array([1.0, 10.0])),
        SQUARE,
        [[1, 1], [10, 10]],
        np.zeros((4, 4)),
    ),
    # axis=() reduces nothing.
    Case(
        "sum-empty-axis-tuple",
        lambda x: np.sum(np.sum(x, axis=()) ** 2),
        VECTOR,
        [1, -3, 4],
        np.diag([2, 2, 2]),
    ),
    # With equal sides a wrong inverse permutation is silent.
    Case(
        "transpose-negative-cube",
        lambda x: np.sum(np.transpose(x, (0, -1, 1)) * np.arange(8.0).reshape(2, 2, 2)),
        [[[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]],
        [[[0, 2], [1, 3]], [[4, 6], [5, 7]]],
    ),
    # order must be used on the way back too.
    Case(
        "reshape-fortran",
        lambda x: np.sum(np.reshape(x, (3, 2), order="F") * np.arange(6.0).reshape(3, 2)),
        WIDE,
        [[0, 4, 3], [2, 1, 5]],
        np.zeros((6, 6)),
    ),
    # The gradient of an empty input is empty.
    Case("empty-input", lambda x: np.sum(x**2), [], []),
    # Empty sum is 0 and empty product is 1.
    Case(
        "empty-slice",
        lambda x: np.sum(x[2:2]) + np.prod(x[:0]) * x[0],
        VECTOR,
        [1, 0, 0],
        np.zeros((3, 3)),
    ),
    # Length 1 also broadcasts to length 0.
    Case(
        "empty-broadcast",
        lambda x: np.sum(x * np.ones((0, 3))) + np.sum(x),
        [[1.0, 2.0, 3.0]],
        [[1, 1, 1]],
        np.zeros((3, 3)),
    ),
    # Unequal parts, a constant, and the input used twice.
    Case(
        "concatenate-repeat",
        lambda x: np.sum(
            np.concatenate([x, np.ones((2, 1)), x[:, :1]], axis=-1) ** 2 * np.arange(1.0, 5.0)
        ),
        SQUARE,
        [[20, -4], [5, 12]],
        np.diag([10, 4, 10, 4]),
    ),
    # axis=None flattens the parts.
    Case(
        "concatenate-flat",
        lambda x: np.sum(np.concatenate([x, x[0]], axis=None) * np.arange(6.0)),
        SQUARE,
        [[4, 6], [2, 3]],
        np.zeros((4, 4)),
    ),
    # Building an array from tracked scalars keeps the graph.
    Case(
        "array-of-scalars",
        lambda x: np.sum(np.array([x[0] * x[1], 2.0, x[0]]) * WEIGHTS),
        [3.0, 5.0],
        [9, 3],
        [[0, 1], [1, 0]],
    ),
    # Short reps apply to the trailing axes.
    Case(
        "tile-short-reps",
        lambda x: np.sum(np.tile(x, (2,)) * np.arange(8.0).reshape(2, 4)),
        SQUARE,
        [[2, 4], [10, 12]],
        np.zeros((4, 4)),
    ),
    # Per-element counts, one of them 0.
    Case(
        "repeat-counts",
        lambda x: np.sum(np.repeat(x, np.array([2, 0, 1])) * WEIGHTS),
        VECTOR,
        [3, 0, 4],
        np.zeros((3, 3)),
    ),
    # Diagonal of a non-square matrix.
    Case(
        "diag-rectangular",
        lambda x: np.sum(np.diag(x) ** 2),
        WIDE,
        [[2, 0, 0], [0, 0.5, 0]],
        np.diag([2, 0, 0, 0, 2, 0]),
    ),
]


@for_cases(CASES)
def test_gradient_and_hessian(case):
    case.check()
