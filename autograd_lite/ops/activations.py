"""Activations and sums of exponentials. The public ones take nodes or plain numbers."""

from __future__ import annotations

from typing import Any, Never, TypeVar, overload

import numpy as np

from ..core.interface.methods import Methods
from ..core.node import Node
from ..core.primitive import declare
from ..core.support.hints import Array, Axes, Axis, Operand
from ..core.support.messages import unknown_options
from ..core.support.operands import as_operand
from ..core.support.reading import shape_of
from ..core.tensor import Tensor
from ..core.value import Value
from .arithmetic import subtract
from .declaring import batch_of, elementwise, float_type, from_the_end, movement, ufunc
from .elementwise import LOG_2, sech_squared
from .reductions import spread, whole_slices
from .shapes import broadcast

# The result has the type of the argument. For a list, it depends on whether that holds nodes.
Kind = TypeVar("Kind", Value, Tensor, np.ndarray, float)

_relu = elementwise(
    "relu",
    lambda x: np.maximum(x, 0.0),
    lambda g, out, x: g * np.sign(out),
    serves=[Methods.relu],
    selects="by value",
    reach=(lambda live, out, x: np.logical_and(live, np.logical_not(x < 0)),),
)


@np.errstate(over="ignore")  # 1 / (1 + inf) is the right answer
def _logistic(x: Array) -> Array:
    return 1.0 / (1.0 + np.exp(-1.0 * x))


_sigmoid = elementwise(
    "sigmoid",
    _logistic,
    # out * (1 - out) would lose digits for large x, and so would its derivative near 0.
    lambda g, out, x: g * (0.25 * sech_squared(0.5 * x)),
    serves=[Methods.sigmoid, "scipy.special.expit"],
)
_softplus = elementwise(
    "softplus", lambda x: np.logaddexp(0.0, x), lambda g, out, x: g * _sigmoid(x)
)


@np.errstate(invalid="ignore")
def _gap_forward(x: Array, y: Array) -> Array:
    """x - y, except that equal infinities give 0 and not NaN."""
    return np.where(x == y, 0.0, x - y)


_gap = elementwise("gap", _gap_forward, *subtract.rules, linear=True)
# The usual rule, exp(x - out), gives 1 and not 1/2 for huge equal operands, since `out` rounds.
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


def _over_slices(pairwise: np.ufunc, x: Array, axis: Axes, **options: Any) -> Array:
    """`pairwise.reduce`, keeping the axes. NumPy is several times slower along many short rows."""
    if axis == (-1,) and x.size > 1000 and x.shape[-1] <= 32:
        columns = x.reshape(-1, x.shape[-1]).T.copy()
        return pairwise.reduce(columns, **options).reshape(*x.shape[:-1], 1)
    return pairwise.reduce(x, axis, keepdims=True, **options)


_slice_sum = movement(
    "slice_sum",
    lambda x, axis: _over_slices(np.add, x, axis),
    lambda g, out, x, axis: broadcast(g, shape=batch_of(g, out) + shape_of(x)),
    algebra="sums",
    acts_on="axis",
)


def _shifted(x: Array, axis: Axes, tie_infinities: bool = False) -> tuple[Array, Array]:
    """`x` minus the maximum of each slice, so that no exponential overflows; and those maxima."""
    peak = _over_slices(np.maximum, np.asarray(x, float_type(x)), axis, initial=-np.inf)
    if tie_infinities and np.count_nonzero(np.isinf(peak)):
        return _gap_forward(x, peak), peak
    return x - peak, peak


def _softmax_forward(x: Array, axis: Axes, tie_infinities: bool = False) -> Array:
    weights = np.exp(_shifted(x, axis, tie_infinities)[0])
    return weights / _over_slices(np.add, weights, axis)


def _log_total(shifted: Array, axis: Axes) -> Array:
    """log(sum(exp(shifted))). Where the largest term, 1, swamps the others, it uses log1p."""
    weights = np.exp(shifted)
    sums = _over_slices(np.add, weights, axis)
    swamped = sums < 1.001
    if not (np.count_nonzero(swamped) and weights.size):
        return np.log(sums)
    others = _over_slices(np.add, weights - np.floor(weights), axis)
    return np.where(swamped, np.log1p(others), np.log(sums))


def _log_softmax_forward(x: Array, axis: Axes) -> Array:
    shifted = _shifted(x, axis)[0]
    return shifted - _log_total(shifted, axis)


@np.errstate(divide="ignore")  # the log of an empty sum is -inf
def _logsumexp_forward(x: Array, axis: Axes, keepdims: bool) -> Array:
    shifted, peak = _shifted(x, axis, tie_infinities=True)
    out = peak + _log_total(shifted, axis)
    return out if keepdims else np.squeeze(out, axis)[()]


# Both rules project twice. In exact arithmetic the second projection changes nothing; in floats
# it restores what 1 - s lost to cancellation where one probability s is close to 1.
def _softmax_rule(
    g: Array, out: Array, x: Array, axis: Axes, tie_infinities: bool = False
) -> Array:
    for _ in range(2):
        g = g - _slice_sum(g * out, axis=axis)
    return g * out


def _log_softmax_rule(g: Array, out: Array, x: Array, axis: Axes) -> Array:
    probabilities = np.exp(out)
    for _ in range(2):
        g = g - probabilities * _slice_sum(g, axis=axis)
    return g


def _logsumexp_rule(g: Array, out: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    # A slice that is all -inf has no softmax. It splits the gradient equally, like a tie in max.
    return spread(g, out, x, axis, keepdims) * _softmax(x, axis=axis, tie_infinities=True)


_softmax = declare(
    "softmax", _softmax_forward, _softmax_rule, reach=(whole_slices,), acts_on="axis"
)
_log_softmax = declare(
    "log_softmax", _log_softmax_forward, _log_softmax_rule, reach=(whole_slices,), acts_on="axis"
)
_logsumexp = declare(
    "logsumexp", _logsumexp_forward, _logsumexp_rule, reach=(spread,), acts_on="axis"
)


@overload
def relu(x: Kind) -> Kind: ...
@overload
def relu(x: Operand) -> Any: ...
def relu(x: Operand) -> Operand:
    """max(x, 0). Its derivative at 0 is taken to be 0.

    >>> ag.relu(np.array([-1.0, 2.0]))
    array([0., 2.])
    """
    return x.relu() if isinstance(x, Value) else _relu(x)


@overload
def sigmoid(x: Kind) -> Kind: ...
@overload
def sigmoid(x: Operand) -> Any: ...
def sigmoid(x: Operand) -> Operand:
    """The logistic function 1 / (1 + exp(-x)), accurate in both tails.

    >>> ag.grad(ag.sigmoid)(0.0)
    0.25
    """
    return _sigmoid(x)


@overload
def softplus(x: Kind) -> Kind: ...
@overload
def softplus(x: Operand) -> Any: ...
def softplus(x: Operand) -> Operand:
    """log(1 + exp(x)), without overflow.

    >>> float(ag.softplus(1000.0))
    1000.0
    """
    return _softplus(x)


@overload
def softmax(x: Kind, axis: Axis = -1) -> Kind: ...
@overload
def softmax(x: Operand, axis: Axis = -1) -> Any: ...
def softmax(x: Operand, axis: Axis = -1, **no: Never) -> Operand:
    """exp(x), scaled to sum to 1 along `axis`, without overflow.

    >>> ag.softmax([1000.0, 1000.0])
    array([0.5, 0.5])
    """
    if no:
        raise unknown_options("softmax", no, "axis")
    x = as_operand(x)
    return _softmax(x, axis=from_the_end(axis, x))


@overload
def log_softmax(x: Kind, axis: Axis = -1) -> Kind: ...
@overload
def log_softmax(x: Operand, axis: Axis = -1) -> Any: ...
def log_softmax(x: Operand, axis: Axis = -1, **no: Never) -> Operand:
    """log(softmax(x)), finite even where the softmax underflows.

    >>> ag.log_softmax([0.0, -1000.0])
    array([    0., -1000.])
    """
    if no:
        raise unknown_options("log_softmax", no, "axis")
    x = as_operand(x)
    return _log_softmax(x, axis=from_the_end(axis, x))


@overload
def logsumexp(x: Node) -> Value: ...
@overload
def logsumexp(x: Operand, axis: Axis = None, *, keepdims: bool = False) -> Any: ...
def logsumexp(x: Operand, axis: Axis = None, *, keepdims: bool = False, **no: Never) -> Operand:
    """log(sum(exp(x))) over `axis`, or over everything, without overflow.

    >>> ag.grad(ag.logsumexp)(np.array([1000.0, 1000.0]))
    array([0.5, 0.5])
    """
    if no:
        raise unknown_options("logsumexp", no, "axis", "keepdims")
    x = as_operand(x)
    return _logsumexp(x, axis=from_the_end(axis, x), keepdims=keepdims)
