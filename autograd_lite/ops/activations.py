"""Activations and sums of exponentials. The public ones take nodes or plain numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.operands import as_operand
from ..core.primitive import declare
from ..core.value import Value
from .arithmetic import subtract
from .declaring import elementwise, float_type, from_the_end, ufunc
from .elementwise import LOG_2, sech_squared
from .reductions import Axes, spread, total

_relu = elementwise(
    "relu",
    lambda x: np.maximum(x, 0.0),
    lambda g, out, x: g * np.sign(out),
    serves=["relu"],
    selects="by value",
    reach=(lambda live, out, x: np.logical_and(live, np.logical_not(x < 0)),),
)


@np.errstate(over="ignore")  # 1 / (1 + inf) is the right answer
def _logistic(x: Any) -> Any:
    return 1.0 / (1.0 + np.exp(-1.0 * x))


_sigmoid = elementwise(
    "sigmoid",
    _logistic,
    # out * (1 - out) would cancel in the right tail, and its own slope near 0.
    lambda g, out, x: g * (0.25 * sech_squared(0.5 * x)),
    serves=["sigmoid", "scipy.special.expit"],
)
_softplus = elementwise(
    "softplus", lambda x: np.logaddexp(0.0, x), lambda g, out, x: g * _sigmoid(x)
)


@np.errstate(invalid="ignore")
def _gap_forward(x: Any, y: Any) -> Any:
    """x - y, except that equal infinities tie."""
    return np.where(x == y, 0.0, x - y)


_gap = elementwise("gap", _gap_forward, *subtract.rules, linear=True)
# The usual exp(x - out) fails for large operands, where rounding takes log(2) out of a tie.
ufunc(
    np.logaddexp,
    lambda g, out, x, y: g * _sigmoid(_gap(x, y)),
    lambda g, out, x, y: g * _sigmoid(_gap(y, x)),
)
ufunc(
    np.logaddexp2,
    lambda g, out, x, y: g * _sigmoid(LOG_2 * _gap(x, y)),
    lambda g, out, x, y: g * _sigmoid(LOG_2 * _gap(y, x)),
)


def _peak(x: Any, axis: Axes) -> Any:
    return np.maximum.reduce(np.asarray(x, float_type(x)), axis, keepdims=True, initial=-np.inf)


def _normalised(shifted: Any, axis: Axes) -> Any:
    weights = np.exp(shifted)
    return weights / np.add.reduce(weights, axis, keepdims=True)


def _log_total(shifted: Any, axis: Axes) -> Any:
    """log(sum(exp(shifted))), for slices whose largest element is 0."""
    weights = np.exp(shifted)
    sums = np.add.reduce(weights, axis, keepdims=True)
    lopsided = sums < 1.001  # beside the peak's 1, the other terms have lost their digits
    if not (np.count_nonzero(lopsided) and weights.size):
        return np.log(sums)
    others = np.add.reduce(weights - (shifted == 0), axis, keepdims=True)
    return np.where(lopsided, np.log1p(others), np.log(sums))


def _log_softmax_forward(x: Any, axis: Axes) -> Any:
    shifted = x - _peak(x, axis)
    return shifted - _log_total(shifted, axis)


@np.errstate(divide="ignore")  # the log of an empty sum is -inf
def _logsumexp_forward(x: Any, axis: Axes, keepdims: bool) -> Any:
    peak = _peak(x, axis)
    out = peak + _log_total(_gap_forward(x, peak), axis)
    return out if keepdims else np.squeeze(out, axis)[()]


# Both rules project twice. In exact arithmetic the second projection changes nothing; in floats
# it restores what 1 - s lost to cancellation where one probability s is close to 1.
def _softmax_rule(g: Any, out: Any, x: Any, axis: Axes) -> Any:
    for _ in range(2):
        g = g - total(g * out, axis=axis, keepdims=True)
    return g * out


def _log_softmax_rule(g: Any, out: Any, x: Any, axis: Axes) -> Any:
    probabilities = np.exp(out)
    for _ in range(2):
        g = g - probabilities * total(g, axis=axis, keepdims=True)
    return g


_WHOLE_SLICE = (lambda live, out, x, axis: np.any(live, axis=axis, keepdims=True),)
_softmax = declare(
    "softmax",
    lambda x, axis: _normalised(x - _peak(x, axis), axis),
    _softmax_rule,
    reach=_WHOLE_SLICE,
)
_log_softmax = declare("log_softmax", _log_softmax_forward, _log_softmax_rule, reach=_WHOLE_SLICE)
# The softmax, except that infinite peaks share equally, as ties do in max, rather than give NaN.
_peak_share = declare(
    "peak_share",
    lambda x, axis: _normalised(_gap_forward(x, _peak(x, axis)), axis),
    _softmax_rule,
    reach=_WHOLE_SLICE,
)
_logsumexp = declare(
    "logsumexp",
    _logsumexp_forward,
    lambda g, out, x, axis, keepdims: spread(g, out, x, axis, keepdims) * _peak_share(x, axis=axis),
    reach=(spread,),
)


def relu(x: Any) -> Any:
    """max(x, 0), with slope 0 at 0.

    >>> ag.relu(np.array([-1.0, 2.0]))
    array([0., 2.])
    """
    return x.relu() if isinstance(x, Value) else _relu(x)


def sigmoid(x: Any) -> Any:
    """The logistic function 1 / (1 + exp(-x)), accurate in both tails.

    >>> ag.grad(ag.sigmoid)(0.0)
    0.25
    """
    return _sigmoid(x)


def softplus(x: Any) -> Any:
    """log(1 + exp(x)), without overflow.

    >>> float(ag.softplus(1000.0))
    1000.0
    """
    return _softplus(x)


def softmax(x: Any, axis: int | tuple[int, ...] | None = -1) -> Any:
    """exp(x), scaled to sum to 1 along `axis`, without overflow.

    >>> ag.softmax([1000.0, 1000.0])
    array([0.5, 0.5])
    """
    x = as_operand(x)
    return _softmax(x, axis=from_the_end(axis, x))


def log_softmax(x: Any, axis: int | tuple[int, ...] | None = -1) -> Any:
    """log(softmax(x)), finite even where the softmax underflows.

    >>> ag.log_softmax([0.0, -1000.0])
    array([    0., -1000.])
    """
    x = as_operand(x)
    return _log_softmax(x, axis=from_the_end(axis, x))


def logsumexp(x: Any, axis: int | tuple[int, ...] | None = None, *, keepdims: bool = False) -> Any:
    """log(sum(exp(x))) over `axis`, or over everything, without overflow.

    >>> ag.grad(ag.logsumexp)(np.array([1000.0, 1000.0]))
    array([0.5, 0.5])
    """
    x = as_operand(x)
    return _logsumexp(x, axis=from_the_end(axis, x), keepdims=keepdims)
