"""The functions of neural networks that NumPy lacks. They take nodes or plain numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.operands import as_operand
from ..core.primitive import declare
from ..core.value import Value
from .declaring import elementwise, from_the_end
from .reductions import spread, total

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
    lambda g, out, x: g * (out * _sigmoid(-x)),  # 1 - out would cancel in the right tail
    serves=["sigmoid"],
)
_softplus = elementwise(
    "softplus", lambda x: np.logaddexp(0.0, x), lambda g, out, x: g * _sigmoid(x)
)


def _shifted(x: Any, axis: tuple[int, ...]) -> tuple[Any, Any]:
    """`x` less its largest finite value, so that no exponential overflows; and that value."""
    peak = np.maximum.reduce(1.0 * x, axis, keepdims=True, initial=-np.inf)
    peak = np.where(np.isfinite(peak), peak, 0.0)
    return x - peak, peak


def _softmax_forward(x: Any, axis: tuple[int, ...]) -> Any:
    weights = np.exp(_shifted(x, axis)[0])
    return weights / np.add.reduce(weights, axis, keepdims=True)


def _log_softmax_forward(x: Any, axis: tuple[int, ...]) -> Any:
    shifted = _shifted(x, axis)[0]
    return shifted - np.log(np.add.reduce(np.exp(shifted), axis, keepdims=True))


@np.errstate(divide="ignore")  # the log of an empty or zero sum is -inf
def _logsumexp_forward(x: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    shifted, peak = _shifted(x, axis)
    out = peak + np.log(np.add.reduce(np.exp(shifted), axis, keepdims=True))
    return out if keepdims else np.squeeze(out, axis)[()]


_WHOLE_SLICE = (lambda live, out, x, axis: np.any(live, axis=axis, keepdims=True),)
_softmax = declare(
    "softmax",
    _softmax_forward,
    lambda g, out, x, axis: out * (g - total(g * out, axis=axis, keepdims=True)),
    reach=_WHOLE_SLICE,
)
_log_softmax = declare(
    "log_softmax",
    _log_softmax_forward,
    lambda g, out, x, axis: g - np.exp(out) * total(g, axis=axis, keepdims=True),
    reach=_WHOLE_SLICE,
)
_logsumexp = declare(
    "logsumexp",
    _logsumexp_forward,
    lambda g, out, x, axis, keepdims: spread(g, out, x, axis, keepdims) * _softmax(x, axis=axis),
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
