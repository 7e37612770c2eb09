"""Hard cases in powers, products, saturation, kinks and unselected NaNs.

The expected derivatives come from finite differences in high precision.
"""

import numpy as np

from tests.ops.hard_case import Case, for_cases

VECTOR = [0.5, -1.5, 2.0]
WEIGHTS = np.array([1.0, 2.0, 4.0])

CASES = [
    # prod/x is 0/0 at the zero.
    Case(
        "prod-one-zero",
        lambda x: np.prod(x),
        [4.0, 0.0, -2.5],
        [0, -10, 0],
        [[0, -2.5, 0], [-2.5, 0, 4], [0, 4, 0]],
    ),
    # The gradient is zero but the Hessian is not.
    Case(
        "prod-two-zeros",
        lambda x: np.prod(x),
        [0.0, 7.0, 0.0],
        [0, 0, 0],
        [[0, 0, 7], [0, 0, 0], [7, 0, 0]],
    ),
    # cumprod rules that divide by x fail at a zero.
    Case(
        "cumprod-zero",
        lambda x: np.sum(np.cumprod(x)),
        [2.0, 0.0, 3.0],
        [1, 8, 0],
        [[0, 4, 0], [4, 0, 2], [0, 2, 0]],
    ),
    # x**0 is constant; 0*x**-1 is NaN or ZeroDivisionError.
    Case("pow0-at-zero", lambda x: x**0, 0.0, 0, 0),
    # The second derivative meets 0*x**-1.
    Case("pow1-at-zero", lambda x: x**1, 0.0, 1, 0),
    # A polynomial with an exponent array is smooth at 0.
    Case(
        "poly-int-exponents",
        lambda x: np.sum(np.array([5.0, 3.0, 2.0, 7.0]) * x ** np.arange(4)),
        0.0,
        3,
        4,
    ),
    # Constant float exponents give the same polynomial.
    Case(
        "poly-float-exponents",
        lambda x: np.sum(np.array([5.0, 3.0, 2.0]) * x ** np.array([0.0, 1.0, 2.0])),
        0.0,
        3,
        4,
    ),
    # 0**x is 0 for all x > 0; the rule has 0*log(0).
    Case("pow-zero-base-exponent", lambda x: 0.0**x, 2.5, 0, 0),
    # Base and exponent both vary.
    Case(
        "pow-both",
        lambda x: x[0] ** x[1],
        [1.5, 2.5],
        [4.5927932677, 1.1173304513],
        [[4.5927932677, 3.6993347259], [3.6993347259, 0.45303851222]],
    ),
    # Number on the left of **.
    Case(
        "rpow",
        lambda x: np.sum(3**x),
        VECTOR,
        [1.9028523018, 0.21142803353, 9.887510598],
        np.diag([2.0904969223, 0.23227743581, 10.862540647]),
    ),
    # The one-sided derivative at the edge of the domain is 0.
    Case("pow-1.5-at-zero", lambda x: x**1.5, 0.0, 0),
    # exp- or cosh-based formulas overflow.
    Case(
        "tanh-huge", lambda x: np.sum(np.tanh(x)), [-900.0, 0.0, 900.0], [0, 1, 0], np.zeros((3, 3))
    ),
    # 1-tanh**2 cancels to 0; the true slope is 7.7e-22.
    Case("tanh-tail", lambda x: np.tanh(x), 25.0, 7.7149993919e-22, -1.5429998784e-21, atol=0),
    # Smooth at the tie even if built from max and abs.
    Case("logaddexp-tie", lambda x: np.logaddexp(x, 0.0), 0.0, 0.5, 0.25),
    # exp(x-result) gives 1 and 1 once log 2 is rounded away; weights must sum to 1.
    Case(
        "logaddexp-large-tie",
        lambda x: np.logaddexp(x[0], x[1]),
        [1e17, 1e17],
        [0.5, 0.5],
        [[0.25, -0.25], [-0.25, 0.25]],
        atol=0,
    ),
    # s*(1-s) cancels; the true curvature is 2.9e-20.
    Case(
        "logaddexp-tail-curvature",
        lambda x: np.logaddexp(0.0, x),
        45.0,
        1,
        2.8625185805e-20,
        atol=0,
    ),
    # Adding log(0) is the identity.
    Case("logaddexp-minus-inf", lambda x: np.logaddexp(x, -np.inf), 0.75, 1, 0),
    # exp overflows, the value is right, and the backward pass meets 0*inf.
    Case(
        "sigmoid-by-hand",
        lambda x: np.sum(1 / (1 + np.exp(-x))),
        [-800.0, 0.0],
        [0, 0.25],
        np.zeros((2, 2)),
        may_be_nan="gradient hessian",
    ),
    # result+1 cancels; the slope is exp(-50).
    Case("expm1-tail", lambda x: np.expm1(x), -50.0, 1.928749848e-22, 1.928749848e-22, atol=0),
    # -a/b**2 underflows in b**2; -(a/b)/b does not.
    Case("divide-tiny", lambda x: x[0] / x[1], [1e-170, 2e-170], [5e169, -2.5e169], atol=0),
    # x**2+1 overflows; the slope is 1e-160.
    Case("arcsinh-huge", lambda x: np.arcsinh(x), 1e160, 1e-160, atol=0),
    # Squares overflow; the gradient is (0.6, 0.8).
    Case("hypot-huge", lambda x: np.hypot(x[0], x[1]), [3e200, 4e200], [0.6, 0.8], atol=0),
    # Removable singularity inside one primitive.
    Case("sinc-at-zero", lambda x: np.sinc(x), 0.0, 0, -3.2898681337),
    # The untaken branch is NaN; the function is smooth here.
    Case(
        "where-sqrt",
        lambda x: np.sum(np.where(x > 0, np.sqrt(x), 3 * x)),
        [-9.0, 16.0],
        [3, 0.125],
        np.diag([0, -1 / 256]),
    ),
    # The untaken branch has infinite slope.
    Case(
        "where-log",
        lambda x: np.sum(np.where(x > 1, np.log(x), x - 1)),
        [0.0, 4.0],
        [1, 0.25],
        np.diag([0, -0.0625]),
    ),
    # Masked division by zero.
    Case(
        "where-divide",
        lambda x: np.sum(np.where(np.array([False, True]), x / np.array([0.0, 4.0]), 0.0)),
        [3.0, 5.0],
        [0, 0.25],
        np.zeros((2, 2)),
    ),
    # An element never read has gradient 0.
    Case(
        "index-drops-nan", lambda x: np.sqrt(x)[1], [-1.0, 4.0], [0, 0.25], np.diag([0, -0.03125])
    ),
    # Control: the double-where workaround.
    Case(
        "where-guarded",
        lambda x: np.sum(np.where(x > 0, np.sqrt(np.where(x > 0, x, 1.0)), 3 * x)),
        [-9.0, 16.0],
        [3, 0.125],
        np.diag([0, -1 / 256]),
    ),
    # Tie shares must sum to 1.
    Case("max-tie", lambda x: np.max(x), [3.0, 1.0, 3.0], [0.5, 0, 0.5]),
    # Ties are counted per slice.
    Case(
        "min-tie-axis",
        lambda x: np.sum(np.min(x, axis=1) * np.array([3.0, 1.0])),
        [[1.0, 1.0, 1.0], [2.0, 0.0, 5.0]],
        [[1, 1, 1], [0, 1, 0]],
    ),
    # Binary maximum follows the same rule as max.
    Case("maximum-tie", lambda x: np.maximum(x[0], x[1]), [2.0, 2.0], [0.5, 0.5]),
    # maximum(x,x) is x, whatever the tie rule.
    Case(
        "maximum-self",
        lambda x: np.sum(np.maximum(x, x) * WEIGHTS),
        VECTOR,
        [1, 2, 4],
        np.zeros((3, 3)),
    ),
    # The sum is x; needs tie rules that add up to 1.
    Case("max-plus-min", lambda x: np.maximum(x, 0.0) + np.minimum(x, 0.0), 0.0, 1, 0),
    # Weights other than 1 expose rules that misuse the incoming gradient.
    Case(
        "clip-weighted",
        lambda x: np.sum(np.clip(x, -1.0, 1.0) * np.array([-3.0, 2.0, 4.0])),
        VECTOR,
        [-3, 0, 0],
        np.zeros((3, 3)),
    ),
    # A bound may be None.
    Case(
        "clip-one-sided",
        lambda x: np.sum(np.clip(x, None, 1.0) ** 2),
        VECTOR,
        [1, -3, 0],
        np.diag([2, 2, 0]),
    ),
    # The gradient is constant; the Hessian is zeros, not an error.
    Case("linear", lambda x: np.sum(x * WEIGHTS), VECTOR, [1, 2, 4], np.zeros((3, 3))),
    # Constant Hessian A + A.T.
    Case(
        "quadratic",
        lambda x: x @ np.array([[1.0, 4.0], [0.0, 3.0]]) @ x,
        [1.0, -1.0],
        [-2, -2],
        [[2, 4], [4, 6]],
    ),
    # Dropping zero cotangents to avoid 0*inf must not drop this curvature.
    Case("least-squares-at-optimum", lambda x: np.sin(x) ** 2, 0.0, 0, 2),
    # The cotangent into sqrt is 0 here but its derivative is not; where(g==0,0,...) loses it.
    Case("zero-cotangent-through-sqrt", lambda x: (np.sqrt(x) - 2) ** 2, 4.0, 0, 0.125),
]


@for_cases(CASES)
def test_gradient_and_hessian(case):
    case.check()
