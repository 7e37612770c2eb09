"""Hard cases in matrix products, einsum and linear algebra.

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
    # 1-D @ 1-D.
    Case("matmul-vec-vec", lambda x: x @ x, VECTOR, [1, -3, 4], np.diag([2, 2, 2])),
    # The matrix gradient is an outer product.
    Case(
        "matmul-mat-vec",
        lambda x: np.sum((x @ WEIGHTS) ** 2),
        WIDE,
        [[-2, -4, -8], [-5, -10, -20]],
        [
            [2, 4, 8, 0, 0, 0],
            [4, 8, 16, 0, 0, 0],
            [8, 16, 32, 0, 0, 0],
            [0, 0, 0, 2, 4, 8],
            [0, 0, 0, 4, 8, 16],
            [0, 0, 0, 8, 16, 32],
        ],
    ),
    # ndarray on the left, batched, 1-D on the right.
    Case(
        "matmul-batch-vec",
        lambda x: np.sum((np.arange(12.0).reshape(2, 2, 3) @ x) ** 2),
        VECTOR,
        [342, 398, 454],
        [[252, 288, 324], [288, 332, 376], [324, 376, 428]],
    ),
    # Broadcast batch axes are summed.
    Case(
        "matmul-batch-broadcast",
        lambda x: np.sum((x @ np.arange(12.0).reshape(3, 2, 2)) ** 2),
        SQUARE,
        [[266, 326], [1633, 2155]],
        [[374, 482, 0, 0], [482, 638, 0, 0], [0, 0, 374, 482], [0, 0, 482, 638]],
    ),
    # outer flattens its inputs.
    Case(
        "outer-flattens",
        lambda x: np.sum(np.outer(x, np.array([1.0, 3.0])) ** 2),
        SQUARE,
        [[40, -20], [10, 60]],
        np.diag([20, 20, 20, 20]),
    ),
    # An index repeated in one operand.
    Case(
        "einsum-trace",
        lambda x: np.einsum("ii->", x) ** 2,
        SQUARE,
        [[10, 0], [0, 10]],
        [[2, 0, 0, 2], [0, 0, 0, 0], [0, 0, 0, 0], [2, 0, 0, 2]],
    ),
    # A diagonal contracted with a vector.
    Case(
        "einsum-diagonal",
        lambda x: np.einsum("jj,j->", x, np.array([2.0, 5.0])),
        SQUARE,
        [[2, 0], [0, 5]],
        np.zeros((4, 4)),
    ),
    # A named axis of length 1 broadcasts.
    Case(
        "einsum-length-one",
        lambda x: np.einsum("k,k->", x, np.array([3.0])),
        VECTOR,
        [3, 3, 3],
        np.zeros((3, 3)),
    ),
    # Summed indices that appear nowhere else.
    Case(
        "einsum-lone-sum",
        lambda x: np.sum(np.einsum("ijk->j", x) ** 2),
        CUBE,
        [[[1.5, 1.5], [14, 14], [1, 1]], [[1.5, 1.5], [14, 14], [1, 1]]],
    ),
    # A non-symmetric matrix exposes a missing transpose.
    Case(
        "solve-matrix",
        lambda x: np.sum(np.linalg.solve(x, np.array([1.0, -2.0])) ** 2),
        SQUARE,
        [[-84 / 2197, 378 / 2197], [128 / 2197, -576 / 2197]],
        [
            [0.045656664683, -0.12898708028, -0.0187668499, -0.032071706173],
            [-0.12898708028, 0.23633626274, 0.12268477994, -0.027730121494],
            [-0.0187668499, 0.12268477994, -0.012324498442, -0.0028010223732],
            [-0.032071706173, -0.027730121494, -0.0028010223732, 0.27478029481],
        ],
    ),
    # Matrix right-hand side.
    Case(
        "solve-rhs",
        lambda x: np.sum(np.linalg.solve(np.array([[2.0, 1.0], [-3.0, 4.0]]), x) ** 2),
        WIDE,
        [[62 / 121, -9 / 11, 19 / 121], [34 / 121, -1 / 22, -13 / 121]],
        [
            [50 / 121, 0, 0, 4 / 121, 0, 0],
            [0, 50 / 121, 0, 0, 4 / 121, 0],
            [0, 0, 50 / 121, 0, 0, 4 / 121],
            [4 / 121, 0, 0, 10 / 121, 0, 0],
            [0, 4 / 121, 0, 0, 10 / 121, 0],
            [0, 0, 4 / 121, 0, 0, 10 / 121],
        ],
    ),
    # Two transposes in the rule.
    Case(
        "inv",
        lambda x: np.sum(np.linalg.inv(x) * np.array([[1.0, 2.0], [3.0, 5.0]])),
        SQUARE,
        [[-32 / 169, -25 / 169], [-132 / 169, -82 / 169]],
        [
            [384 / 2197, 118 / 2197, 856 / 2197, -82 / 2197],
            [118 / 2197, -50 / 2197, 620 / 2197, 18 / 2197],
            [856 / 2197, 620 / 2197, 528 / 2197, 692 / 2197],
            [-82 / 2197, 18 / 2197, 692 / 2197, 656 / 2197],
        ],
    ),
    # det is a polynomial; its gradient is the cofactor matrix.
    Case(
        "det-singular",
        lambda x: np.linalg.det(x),
        [[3.0, 6.0], [1.0, 2.0]],
        [[2, -1], [-6, 3]],
        [[0, 0, 0, 1], [0, 0, -1, 0], [0, -1, 0, 0], [1, 0, 0, 0]],
    ),
    # det([[a]]) is a.
    Case("det-1x1-zero", lambda x: np.linalg.det(x), [[0.0]], [[1]], np.zeros((1, 1))),
    # Singular, and too large for a 2x2 shortcut.
    Case(
        "det-3x3-rank2",
        lambda x: np.linalg.det(x),
        [[1.0, 0.0, 2.0], [0.0, 1.0, 1.0], [1.0, 1.0, 3.0]],
        [[2, 1, -1], [2, 1, -1], [-2, -1, 1]],
    ),
    # The sign does not enter the gradient.
    Case(
        "slogdet-negative",
        lambda x: np.linalg.slogdet(x)[1],
        [[1.0, 3.0], [2.0, 1.0]],
        [[-0.2, 0.4], [0.6, -0.2]],
        [
            [-0.04, 0.08, 0.12, -0.24],
            [0.08, -0.16, -0.04, 0.08],
            [0.12, -0.04, -0.36, 0.12],
            [-0.24, 0.08, 0.12, -0.04],
        ],
    ),
    # Symmetrised in the expression, so no triangle convention matters.
    Case(
        "cholesky",
        lambda x: np.sum(np.linalg.cholesky((x + x.T) / 2) * np.array([[1.0, 0.0], [2.0, 3.0]])),
        [[4.0, 1.0], [1.0, 3.0]],
        [[0.18153337711, 0.27386649157], [0.27386649157, 0.90453403373]],
        [
            [-0.013284113294, -0.0033969239322, -0.0033969239322, -0.010278795838],
            [-0.0033969239322, -0.12334555005, -0.12334555005, 0.041115183352],
            [-0.0033969239322, -0.12334555005, -0.12334555005, 0.041115183352],
            [-0.010278795838, 0.041115183352, 0.041115183352, -0.16446073341],
        ],
    ),
    # Squared, so the eigenvector's sign does not matter.
    Case(
        "eigh-vectors",
        lambda x: np.linalg.eigh((x + x.T) / 2)[1][0, 1] ** 2,
        [[2.0, 1.0], [1.0, 4.0]],
        [[0.088388347648, 0.088388347648], [0.088388347648, -0.088388347648]],
        [
            [0.066291260736, 0.022097086912, 0.022097086912, -0.066291260736],
            [0.022097086912, -0.022097086912, -0.022097086912, -0.022097086912],
            [0.022097086912, -0.022097086912, -0.022097086912, -0.022097086912],
            [-0.066291260736, -0.022097086912, -0.022097086912, 0.066291260736],
        ],
    ),
    # Equals log det, smooth at repeated eigenvalues.
    Case(
        "eigh-repeated-values",
        lambda x: np.sum(np.log(np.linalg.eigh((x + x.T) / 2)[0])),
        [[2.0, 0.0], [0.0, 2.0]],
        [[0.5, 0], [0, 0.5]],
        [[-0.25, 0, 0, 0], [0, -0.125, -0.125, 0], [0, -0.125, -0.125, 0], [0, 0, 0, -0.25]],
        may_be_nan="hessian",
    ),
]


@for_cases(CASES)
def test_gradient_and_hessian(case):
    case.check()
