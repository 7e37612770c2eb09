"""Error functions. Each is a sum over the examples, as in Bishop's chapter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.modes import scope
from ..core.node import data_of
from ..core.operands import as_operand
from ..ops.activations import log_softmax, softplus
from .data import Examples, examples
from .models import Model, require_model


def sum_of_squares(y: Any, t: Any) -> Any:
    """Half the sum of the squared differences (5.11). A column matches a flat vector.

    >>> float(ag.nn.sum_of_squares([[1.0], [2.0]], [0.0, 0.0]))
    2.5
    """
    y, t = as_operand(y), as_operand(t)
    ours, theirs = np.shape(y), np.shape(t)
    if ours != theirs:
        if (*ours, 1) != theirs and ours != (*theirs, 1):
            raise ValueError(
                f"y and t must have the same shape, but y has {ours} and t has {theirs}. "
                "Give one target for each output."
            )
        t = np.reshape(t, ours)
    return 0.5 * np.sum(np.square(1.0 * y - t))  # as floats, since unsigned integers wrap around


def error(model: Model, X: Any, t: Any, *, sigma: Any = None) -> Callable[..., Any]:
    """The model's error on these examples, as a function `E(w)` of the flat weights.

    `E()` is the error on the graph of `model.parameters()`. `sigma` divides each residual.

    >>> E = ag.nn.error(ag.nn.Model(lambda x, w: w[0] * x, [0.0]), [1, 2], [2, 4])
    >>> ag.value_and_grad(E)(np.array([1.0]))
    (2.5, array([-5.]))
    """
    require_model(model)
    data = examples(model, X, t, sigma, graph=True)

    def E(w: Any = None) -> Any:
        return error_at(model, data, None if w is None else model._as_weights(w))

    return E


def error_at(model: Model, data: Examples, w: Any) -> Any:
    """The error on checked data."""
    return error_from(model, data, model._activations(data.X, w))


def error_from(model: Model, data: Examples, a: Any) -> Any:
    """The error, from the output units' activations: there cross-entropy cannot overflow."""
    with scope("error"):
        if model.loss == "sum_of_squares":
            return 0.5 * np.sum(np.square(residuals_from(model, data, a)))
        if model.output == "softmax":
            return -np.sum(data.t * log_softmax(a))
        return np.sum(data.t * softplus(-a) + (1.0 - data.t) * softplus(a))


def residuals_from(model: Model, data: Examples, a: Any) -> Any:
    """(y - t) / sigma, as (N, K)."""
    difference = model._finish(a) - data.t
    return difference if data.sigma is None else difference / data.sigma


def whitened(model: Model, data: Examples, a: Any) -> Any:
    """A function of `a` whose Jacobian J, at these numbers, makes J'J the Gauss-Newton matrix.

    For cross-entropy that is `a` times a square root of the error's Hessian by `a` (5.85).
    """
    if model.loss == "sum_of_squares":
        return residuals_from(model, data, a)
    fixed = data_of(a)
    y = model._finish(fixed)
    if model.output == "sigmoid":
        return np.sqrt(y * model._finish(-fixed)) * a
    return np.sqrt(y) * (a - np.sum(y * a, axis=1, keepdims=True))
