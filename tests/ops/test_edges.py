"""Each kind of hard case in the elementwise functions and reductions, against closed forms."""

from math import exp, factorial, log, pi, sqrt

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose
from scipy import special

import autograd_lite as ag
from tests.ops.hard_case import Case, for_cases

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BELL = 2 / sqrt(pi) * exp(-400)
DENSITY = exp(-450) / sqrt(2 * pi)


@pytest.mark.parametrize(
    ("f", "x", "slope", "curvature"),
    [
        (np.tanh, -300.0, 4 * exp(-600), 8 * exp(-600)),
        (np.tanh, 1e-20, 1, -2e-20),
        (ag.sigmoid, 700.0, exp(-700), -exp(-700)),
        (special.expit, 1e-20, 0.25, -1e-20 / 8),
        (ag.softplus, -50.0, exp(-50), exp(-50)),
        (ag.softplus, 50.0, 1, exp(-50)),
        (special.log_expit, 50.0, exp(-50), -exp(-50)),
        (special.erfc, 20.0, -BELL, 40 * BELL),
        (special.ndtr, 30.0, DENSITY, -30 * DENSITY),
        (special.log_ndtr, -1e8, 1e8, -1),
        (special.erfcx, 1e8, -1e-16 / sqrt(pi), 2e-24 / sqrt(pi)),
        (np.arctan, 1e100, 1e-200, -2e-300),
        (np.arcsinh, 1e-20, 1, -1e-20),
        (np.arccosh, 1e200, 1e-200, 0),
        (np.arctanh, 1 - 2.0**-40, 2.0**39, 2.0**79),
        (np.arcsin, 1e-20, 1, 1e-20),
        (np.sinc, 1e-20, -1e-20 * pi**2 / 3, -(pi**2) / 3),
        (np.log, 1e-150, 1e150, -1e300),
        (np.log, -1.0, nan, nan),
        (np.log1p, -2.0, nan, nan),
        (special.logit, 2.0, nan, nan),
        (lambda p: special.xlogy(0, p), 0.0, 0, 0),
        *((f, inf, 0, 0) for f in (np.tanh, np.arctan, ag.sigmoid, special.erf, special.ndtr)),
    ],
)
def test_tails_keep_their_digits(f, x, slope, curvature):
    Case("Value", f, x, slope, curvature, atol=0).check()
    Case("Tensor", lambda x: np.sum(f(x)), [x], slope, curvature, atol=0).check()


def power(x):
    return x[0] ** x[1]


TINY = exp(-40)
CONTRAST = np.array([[1, -1], [-1, 1]])
ENDS = np.array([[1, 0, -1], [0, 0, 0], [-1, 0, 1]])

CASES = [
    Case("zero-to-a-varying-2", power, [0.0, 2.0], [0, 0], [[2, 0], [0, 0]]),
    Case("zero-to-a-varying-3", power, [0.0, 3.0], [0, 0], np.zeros((2, 2))),
    Case("varying-zeroth-power", power, [2.0, 0.0], [0, log(2)], [[0, 0.5], [0.5, log(2) ** 2]]),
    Case("prod-three-zeros", np.prod, [0.0, 0.0, 0.0, 2.0], np.zeros(4), np.zeros((4, 4))),
    Case("prod-underflow", np.prod, [1e-200, 1e-200], [1e-200] * 2, [[0, 1], [1, 0]], atol=0),
    Case(
        "prod-tail-underflow",
        np.prod,
        [2, 1e300, 1e-200, 1e-200],
        [1e-100, 0, 2e100, 2e100],
        atol=0,
    ),
    Case("prod-zero-by-overflow", np.prod, [0, 1e-200, 1e200, 1e200], [1e200, 0, 0, 0], atol=0),
    Case(
        "cumprod-unread",
        lambda x: np.cumprod(x)[1],
        [2, 3, nan],
        [3, 2, 0],
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],
    ),
    Case(
        "softmax-winner",
        lambda x: ag.softmax(x)[0],
        [40.0, 0.0],
        [TINY, -TINY],
        -TINY * CONTRAST,
        atol=0,
    ),
    Case(
        "log-softmax-winner",
        lambda x: ag.log_softmax(x)[0],
        [40.0, 0.0],
        [TINY, -TINY],
        -TINY * CONTRAST,
        atol=0,
    ),
    Case("logsumexp-winner", ag.logsumexp, [1040.0, 1000.0], [1, TINY], TINY * CONTRAST, atol=0),
    Case("logsumexp-huge-tie", ag.logsumexp, [1e17, 1e17], [0.5, 0.5], CONTRAST / 4),
    Case("logsumexp-masked", ag.logsumexp, [0, -inf, 0], [0.5, 0, 0.5], ENDS / 4),
    Case("std-rounded-mean", np.std, [0.1, 0.1, 0.1], [0, 0, 0], atol=0),
    Case("std-tiny", np.std, [1e-200, 3e-200], [-0.5, 0.5]),
    Case("std-huge", np.std, [1e200, 3e200], [-0.5, 0.5]),
    Case(
        "std-squared",
        lambda x: np.std(x) ** 2,
        [2.0, 2.0],
        [0, 0],
        CONTRAST / 2,
        may_be_nan="hessian",
    ),
    Case(
        "hypot-squared",
        lambda x: np.hypot(*x) ** 2,
        [0.0, 0.0],
        [0, 0],
        2 * np.eye(2),
        may_be_nan="hessian",
    ),
    Case(
        "sort-smooth-at-tie",
        lambda x: np.sum(np.sort(x) ** 2),
        [1.0, 1.0, 0.0],
        [2, 2, 0],
        2 * np.eye(3),
    ),
    Case("sort-is-stable", lambda x: np.sort(x) @ [1, 2, 4], [1.0, 1.0, 0.0], [2, 4, 1]),
    Case("median-tie", np.median, [1.0, 1.0, 1.0, 5.0], [1 / 3, 1 / 3, 1 / 3, 0]),
    Case("median-by-infinity", np.median, [1, 2, inf], [0, 1, 0], np.zeros((3, 3))),
    Case(
        "running-max-tie",
        lambda x: np.sum(np.maximum.accumulate(x)),
        [2.0, 1.0, 2.0],
        [2.5, 0, 0.5],
    ),
]


@for_cases(CASES)
def test_gradient_and_hessian(case):
    case.check()


@pytest.mark.parametrize("n", range(5))
def test_whole_powers_at_zero_to_every_order(n):
    for exponent in (n, float(n), np.array([n])):

        def derivative(x, exponent=exponent):
            return np.sum(x**exponent)

        for order in range(1, 6):
            derivative = ag.grad(derivative)
            assert derivative(0.0) == (factorial(n) if order == n else 0)


SELECTIONS = {
    "max": np.max,
    "min": lambda y: -np.min(-y),
    "sort": lambda y: np.sort(y)[1],
    "median": lambda y: np.median(np.append(y, 9.0)),
    "quantile": lambda y: np.quantile(y, 1.0),
    "running max": lambda y: np.maximum.accumulate(y)[1],
    "maximum": lambda y: np.sum(np.maximum(y, 1.0)),
    "clip": lambda y: np.sum(np.clip(y, 1.0, 3.0)),
    "relu": lambda y: np.sum(ag.relu(y - 1.0)),
    "select": lambda y: np.sum(np.select([y > 1], [y])),
    "sum where": lambda y: np.sum(y, where=y > 1),
    "prod where": lambda y: np.prod(y, where=y > 1),
}
NAN_SKIPPERS = {
    **{f.__name__: f for f in (np.nansum, np.nanmean, np.nanprod, np.nanmax, np.nanmedian)},
    "nan_to_num": lambda y: np.sum(np.nan_to_num(y)),
    "fmax": lambda y: np.sum(np.fmax(y, 0.0)),
}


@pytest.mark.parametrize("name", [*SELECTIONS, *NAN_SKIPPERS])
def test_an_unselected_root_contributes_nothing(name):
    select, ignored = (SELECTIONS[name], 0.0) if name in SELECTIONS else (NAN_SKIPPERS[name], -1.0)
    curvature = np.diag([0, -1 / 32])
    Case(name, lambda x: select(np.sqrt(x)), [ignored, 4.0], [0, 0.25], curvature).check()


@pytest.mark.parametrize(
    "reduce",
    [
        *(np.mean, np.prod, np.max, np.var, np.std, np.median, np.cumprod, np.sort),
        *(ag.softmax, ag.log_softmax, ag.logsumexp),
    ],
)
def test_an_unread_row_contributes_nothing(reduce):
    def f(x):
        return np.sum(reduce(np.sqrt(x).reshape(2, 3), axis=1)[0] ** 3)

    clean = np.array([1, 4, 2.5, 3, 5, 7])
    Case("", f, [1, 4, 2.5, -1, 0, inf], ag.grad(f)(clean), ag.hessian(f)(clean)).check()


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize(
    "f", [np.power, np.divide, np.hypot, np.arctan2, np.logaddexp, special.xlogy, special.xlog1py]
)
def test_a_narrow_constant_costs_no_precision(f, dtype):
    x, narrow = np.array([0.7, 1.3]), np.array([3, 127] if dtype is np.int8 else [0.1, 3], dtype)

    def derivatives(constant):
        def both_sides(x):
            return np.sum(np.log(abs(f(x, constant) * f(constant, x))))

        return ag.grad(both_sides)(x), ag.hessian(both_sides)(x)

    for found, expected in zip(derivatives(narrow), derivatives(narrow.astype(float)), strict=True):
        assert_allclose(found, expected, rtol=1e-12)
