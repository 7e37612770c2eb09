"""A model's error on a data set: checking the data against the model, and the function E(w)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..advice import advising
from ..core.support.operands import holds_nodes
from .data import (
    Array,
    Examples,
    as_amount,
    as_deviations,
    as_sample_weight,
    column_names,
    refuse_rows,
    require_constant,
)
from .frames import is_frame, require_aligned
from .labels import numbered
from .loss_functions import cross_entropy
from .models import Model, require_model


def examples(
    model: Model,
    X: object,
    t: object,
    sigma: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    classes: np.ndarray | None = None,
    graph: bool = False,
) -> Examples:
    """Check a data set against a model. The result shares no memory with the caller's arrays."""
    require_aligned(X=X, t=t, sigma=sigma, sample_weight=sample_weight)
    likelihood, inputs = model._likelihood, model._inputs(X, graph=graph)
    count, width = len(inputs), model._output_width(inputs)
    classes = model.classes if classes is None else classes
    if (
        model.output == "softmax"
        or (model.output, width) == ("sigmoid", 1)
        or model.loss is cross_entropy
    ):
        t, classes = numbered(t, classes, max(width, 2))
    targets = likelihood.checked_targets(t, count, width, graph)
    if sigma is not None:
        if not likelihood.takes_sigma:
            raise ValueError(
                f"sigma needs the sum_of_squares loss or Huber's, not {model.loss}. Omit it."
            )
        sigma = as_deviations(sigma, targets.shape, "sigma", graph=graph)
        refuse_rows(sigma == 0, "sigma must be positive, but is 0", "Give its standard deviation.")
    weight = None if sample_weight is None else as_sample_weight(sample_weight, count, graph=graph)
    data = Examples(
        inputs, targets, sigma, weight, column_names(inputs if is_frame(inputs) else X), classes
    )
    if likelihood.is_custom and not graph:
        require_constant("The loss", lambda: error_at(model, data, model.weights))
    return data


@advising
def error(
    model: Model,
    X: ArrayLike,
    t: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    weight_decay: float = 0.0,
    sample_weight: ArrayLike | None = None,
) -> Callable[..., Array]:
    """The model's error on these examples, as a function `E(w)` of the flat weights.

    `E()` is the error on the graph of `model.parameters()`. `sigma` divides each residual,
    `sample_weight` multiplies each example's term, and `weight_decay / 2 * w @ w` is added.

    >>> E = ag.nn.error(ag.nn.Model(lambda x, w: w[0] * x, [0.0]), [1, 2], [2, 4])
    >>> ag.value_and_grad(E)(np.array([1.0]))
    (2.5, array([-5.]))
    """
    require_model(model)
    data = examples(model, X, t, sigma, sample_weight, graph=True)
    varies = holds_nodes(weight_decay)
    decay = weight_decay if varies else as_amount("weight_decay", weight_decay, zero=True)

    def E(w: ArrayLike | None = None) -> Array:
        weights = None if w is None else model._as_weights(w)
        value = error_at(model, data, weights)
        if not (varies or decay):
            return value
        weights = model._joined_parameters() if weights is None else weights
        return value + 0.5 * decay * (weights @ weights)

    return E


def error_at(model: Model, data: Examples, w: Array | None) -> Array:
    """The error on checked data."""
    return model._likelihood.error(data, model._activations(data.X, w))
