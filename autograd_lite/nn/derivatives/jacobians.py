"""First derivatives of a model: backpropagated errors, and Jacobians by inputs and by weights."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.support.modes import no_grad
from ...core.support.reading import data_of
from ...stored import stored
from ...transforms.jacobians import MAX_ELEMENTS, check_dense_size, jacobian
from ...transforms.recording import Recording, zeros_if_none
from ..data import Array, as_deviations, flat_if_single, is_differentiating
from ..errors import examples
from ..frames import is_frame
from ..models import Model, require_model
from ..networks import Network
from .constants import Origin
from .per_example import Pass, acts_separately, is_separable, unit_seeds
from .programs import program_for

_SMALL_JACOBIAN = 500_000  # elements; below this, compiling saves much of the time


@stored
class Signals(NamedTuple):
    """One layer's activations `a`, outputs `z` and errors `delta` = dE/da, each (N, units)."""

    a: np.ndarray
    z: np.ndarray
    delta: np.ndarray


def backprop(net: Network, X: ArrayLike, t: ArrayLike) -> list[Signals]:
    """For each layer, `.a`, `.z` and `.delta`, each (N, units). The last `z` is the output.

    >>> net = ag.nn.MLP([1, 3, 1], seed=0)
    >>> hidden, last = ag.nn.backprop(net, [0.5, 1.0], [1.0, 2.0])
    >>> hidden.delta.shape, np.allclose(last.delta, last.z - [[1.0], [2.0]])
    ((2, 3), True)
    """
    if not isinstance(net, Network):
        raise TypeError(
            f"backprop needs a network with layers, but got {type(net).__name__}. For any model's "
            "gradient, use ag.grad(nn.error(model, X, t))."
        )
    data = examples(net, X, t)
    run = Pass(net, data.X, net.weights, partial(net._likelihood.error, data))
    activations = [data_of(stage.a) for stage in run.stages]
    outputs = [
        *(data_of(stage.z) for stage in run.stages[:-1]),
        net._likelihood.outputs(activations[-1]),
    ]
    layers = zip(activations, outputs, run.pull(run.result, 1.0), strict=True)
    return [Signals(*map(np.array, values)) for values in layers]


def weight_jacobian(model: Model, X: ArrayLike, *, max_elements: int = MAX_ELEMENTS) -> np.ndarray:
    """The derivative of each output by each weight, for each example: (N, K, W).

    >>> ag.nn.weight_jacobian(ag.nn.Model(lambda x, w: w[0] + w[1] * x, [0, 0]), [5.0])
    array([[[1., 5.]]])
    """
    require_model(model)
    X = model._inputs(X)
    rows = len(X) * model._output_width(X)
    check_dense_size("The weight Jacobian", rows, model.size, max_elements)
    if isinstance(model, Network) and rows * model.size <= _SMALL_JACOBIAN:
        J = program_for(_output_jacobian, model)(X, model.weights)
    else:
        J = _output_jacobian(model, X, model.weights)
    return Origin("weight_jacobian", model).mark(J.T)


def _output_jacobian(model: Model, X: np.ndarray, w: np.ndarray) -> np.ndarray:
    return jacobian_at(model, X, w, model._likelihood.outputs)


def jacobian_at(
    model: Model, X: np.ndarray, w: np.ndarray, head: Callable[[Array], Array]
) -> np.ndarray:
    """The derivatives (W, K, N) of `head(a)`, where `a` is the output units' activations."""
    if isinstance(model, Network) and is_separable(model, X, w):
        return Pass(model, X, w, head).jacobian()
    J = jacobian(lambda w: head(model._activations(X, w)), max_elements=2**62, check=False)
    with no_grad():
        return J(w).T


def input_jacobian(
    model: Model, X: ArrayLike, w: ArrayLike | None = None, *, max_elements: int = MAX_ELEMENTS
) -> Array:
    """The derivative of each output by each input (5.70), for each example: (N, K, D).

    By default it is taken at the current weights, which count as constants. If you pass `w`, the
    result can be differentiated by `w`. With `w=model.parameters()`, `backward()` reaches those.

    >>> square = ag.nn.Model(lambda x, w: w[0] * x**2, [1.0])
    >>> ag.nn.input_jacobian(square, [3.0])
    array([[[6.]]])
    >>> ag.grad(lambda w: np.sum(ag.nn.input_jacobian(square, [3.0], w) ** 2))(square.weights)
    array([72.])
    """
    require_model(model)
    weights = model.weights if w is None else model._as_weights(w)
    if w is None and is_differentiating():
        model._note_weights(vary=False)
    on_graph = w is not None or is_differentiating()
    inputs = model._inputs(X, graph=on_graph)
    if is_frame(inputs):
        raise TypeError(
            "input_jacobian needs a function that takes X as an array, but this one reads a frame. "
            "Use ag.jacobian(lambda X: model(X, model.weights))(X) on its numeric columns."
        )
    width = model._output_width(inputs)
    check_dense_size("The input Jacobian", len(inputs) * width, inputs[0].size, max_elements)
    plain_X, plain_w = data_of(inputs), data_of(weights)
    if not is_separable(model, plain_X, plain_w) and not acts_separately(
        lambda X: model._outputs(X, plain_w), plain_X
    ):
        raise ValueError(
            "This model's rows are coupled: an example's output depends on other examples' inputs, "
            "so there is no Jacobian for each example. For every derivative, use "
            "ag.jacobian(lambda X: model(X, model.weights))(X)."
        )
    with nullcontext() if on_graph else no_grad():
        run = Recording(lambda X: model._outputs(X, weights), (inputs,), {}, 0)
        (y,) = run.outputs
        (found,) = run.pull({y: unit_seeds(range(width), y.shape)}, batch=(width,))
        J = run.deliver(zeros_if_none(found, inputs, (width,)))
    J = J.reshape(width, len(inputs), -1).transpose(1, 0, 2)
    return J.copy() if w is not None else Origin("input_jacobian", model).mark(J.copy())


def propagate_errors(model: Model, X: ArrayLike, std: ArrayLike) -> np.ndarray:
    """The outputs' standard deviations, from small independent errors in the inputs (5.72).

    `std` is one number, one for each input or each row, or has X's shape.

    >>> ag.nn.propagate_errors(ag.nn.Model(lambda x, w: x @ w, [3, 4]), [[1, 1]], 0.1)
    array([0.5])
    """
    J = input_jacobian(model, X)
    count, _, inputs = J.shape
    if np.ndim(std) > 2:  # images
        std = np.reshape(std, (np.shape(std)[0], -1))
    std = as_deviations(std, (count, inputs), "std", graph=is_differentiating())
    spread = np.linalg.norm(J * std[:, None], axis=2)
    return flat_if_single(spread)
