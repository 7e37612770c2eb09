"""The Hessian of a model's error: exact, Gauss-Newton, or its diagonal."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from ...core.support.modes import no_grad
from ...core.support.reading import data_of
from ...transforms.derivatives import grad, vjp
from ...transforms.jacobians import MAX_ELEMENTS, check_dense_size, hessian
from ..data import Array, Examples, require_choice
from ..errors import error_at, examples
from ..layers.dense import Dense
from ..models import Model, require_model
from ..networks import Network
from .constants import Origin
from .jacobians import jacobian_at
from .per_example import Pass, acts_separately, is_separable

_CHUNK_ELEMENTS = 4_000_000  # of the Jacobian that is held at one time


def error_hessian(
    model: Model,
    X: ArrayLike,
    t: ArrayLike,
    *,
    curvature: str = "exact",
    sigma: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    max_elements: int = MAX_ELEMENTS,
) -> np.ndarray:
    """The second derivatives of `nn.error(model, X, t)` at the current weights.

    `curvature` is "exact" or "gauss_newton" (5.84, 5.85), which give (W, W), or "diagonal", which
    gives the exact Hessian's diagonal (W,) and forms no matrix.

    >>> line = ag.nn.Model(lambda x, w: w[0] + w[1] * x, [0, 0])
    >>> ag.nn.error_hessian(line, [1, 2], [0, 0])
    array([[2., 3.],
           [3., 5.]])
    """
    require_model(model)
    kinds = {"exact": exact_hessian, "gauss_newton": gauss_newton, "diagonal": hessian_diagonal}
    require_choice("curvature", curvature, kinds)
    if curvature != "diagonal":
        check_dense_size("The Hessian", model.size, model.size, max_elements)
    data, w = examples(model, X, t, sigma, sample_weight), model.weights
    if curvature == "gauss_newton" and not is_separable(model, data.X, w):
        check_dense_size("The weight Jacobian", data.t.size, model.size, max_elements)
    if curvature == "gauss_newton" and not _is_a_sum(model, data, w):
        raise ValueError(
            "This loss couples the examples, so it has no outer-product approximation. Use "
            "curvature='exact'."
        )
    return Origin("error_hessian", model).mark(kinds[curvature](model, data, w))


def gauss_newton(model: Model, data: Examples, w: np.ndarray) -> np.ndarray:
    """The outer-product approximation, on checked data."""
    total = np.zeros((w.size, w.size))
    for part in _chunks(model, data, w, model._output_width(data.X)):
        head = partial(model._likelihood.whitened, part)
        J = jacobian_at(model, part.X, w, head).reshape(w.size, -1)
        total += J @ J.T
    return total


def exact_hessian(model: Model, data: Examples, w: np.ndarray) -> np.ndarray:
    """Every second derivative, on checked data."""
    if not _is_layerwise(model, data, w):
        with no_grad():
            H = hessian(partial(error_at, model, data), max_elements=w.size**2, check=False)(w)
        return (H + H.T) / 2
    runs = (
        Pass(model, x.X, w, partial(model._likelihood.error, x)) for x in _chunks(model, data, w)
    )
    if (
        model._likelihood.is_canonical
        and len(model.layers) == 2
        and is_separable(model, data.X, w, by_element=True)
    ):
        H = gauss_newton(model, data, w)
        for run in runs:
            _add_residual_terms(H, run)
        return H
    H = np.zeros((w.size, w.size))
    for run in runs:
        _add_lower_blocks(H, run)
    return np.tril(H) + np.tril(H, -1).T


def hessian_diagonal(model: Model, data: Examples, w: np.ndarray) -> np.ndarray:
    """The exact Hessian's diagonal, on checked data. For a network this is (5.79)."""
    if not _is_layerwise(model, data, w):
        with no_grad():
            _, product = vjp(grad(partial(error_at, model, data)), w)
            return np.array([product(np.eye(1, w.size, i)[0])[0][i] for i in range(w.size)])
    run = Pass(model, data.X, w, partial(model._likelihood.error, data))
    parts = []
    for m, delta in enumerate(run.pull(run.result, 1.0, record=True)):
        second = np.empty(delta.shape[::-1])
        for units, (gradients,) in run.by_unit(delta, slice(m, m + 1)):
            second[units] = np.einsum("jnj->jn", gradients[:, :, units])
        layer, squares = run.layers[m], data_of(run.stages[m].inputs) ** 2
        parts.append(layer._join(second @ squares, None if layer.b is None else second.sum(axis=1)))
    return np.concatenate(parts)


def _is_layerwise(model: Model, data: Examples, w: np.ndarray) -> TypeGuard[Network]:
    """Whether this is a network of dense layers, whose error is a sum of independent examples."""
    is_dense = isinstance(model, Network) and all(isinstance(x, Dense) for x in model.layers)
    return is_dense and is_separable(model, data.X, w) and _is_a_sum(model, data, w)


def _is_a_sum(model: Model, data: Examples, w: np.ndarray) -> bool:
    """Whether the loss has a term for each example, which a user's might not."""
    if not model._likelihood.is_custom:
        return True
    gradient = grad(partial(model._likelihood.error, data), check=False)
    return acts_separately(gradient, model._plain_activations(data.X, w))


def _chunks(model: Model, data: Examples, w: np.ndarray, width: int = 1) -> Iterator[Examples]:
    """The examples, a few at a time; or all at once if a user's function might couple them."""
    whole = model._likelihood.is_custom or not is_separable(model, data.X, w)
    step = len(data.t) if whole else max(1, _CHUNK_ELEMENTS // (w.size * width))
    return (data.rows(slice(first, first + step)) for first in range(0, len(data.t), step))


def _add_lower_blocks(H: np.ndarray, run: Pass) -> None:
    """Add the blocks on and below the diagonal (Bishop 1992).

    The gradient for the link from i to j is the sum of delta_j z_i over the examples. So its row of
    the Hessian is the sum of z_i grad(delta_j) + delta_j grad(z_i).
    """
    deltas = run.pull(run.result, 1.0, record=True)
    for m, (layer, stage, delta) in enumerate(zip(run.layers, run.stages, deltas, strict=True)):
        rows = layer._positions
        z = np.column_stack([data_of(stage.inputs), np.ones(len(delta))])
        for j, gradients in _gradients_by_unit(run, delta, m + 1):
            _add_rows(H, rows[j], z, gradients)
        for i, gradients in _gradients_by_unit(run, stage.inputs, m) if m else ():
            _add_rows(H, rows[:, i], data_of(delta), gradients)


def _add_residual_terms(H: np.ndarray, run: Pass) -> None:
    """Add what Gauss-Newton leaves out, for one hidden layer (5.94, 5.95).

    Those terms join only weights that touch the same hidden unit, so two sweeps give them all.
    """
    (hidden, last), (first, second) = run.layers, run.stages
    (output_delta,) = run.pull(run.result, 1.0, slice(1, 2))
    (delta,) = run.pull(second.a, output_delta, slice(1), record=True)
    ones = np.ones(first.a.shape)
    (second_derivative,), (derivative,) = (
        run.pull(delta, ones, slice(1)),
        run.pull(first.z, ones, slice(1)),
    )

    x = np.vstack([data_of(first.inputs).T, np.ones(len(ones))])
    ins, outs = hidden._positions, last.W_index[:, -hidden.units :].T
    within = (second_derivative.T[:, None] * x) @ x.T
    across = (derivative.T[:, None] * output_delta.T) @ x.T
    _add_blocks(H, ins, ins, (within + within.mT) / 2)
    _add_blocks(H, outs, ins, across)
    _add_blocks(H, ins, outs, across.mT)


def _add_blocks(H: np.ndarray, rows: np.ndarray, columns: np.ndarray, blocks: np.ndarray) -> None:
    rows, columns = np.broadcast_arrays(rows[:, :, None], columns[:, None, :])
    present = (rows >= 0) & (columns >= 0)
    H[rows[present], columns[present]] += blocks[present]


def _gradients_by_unit(run: Pass, node: Array, depth: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each column of `node`, and its gradients (weights, N) by the first `depth` layers."""
    out = np.empty((run.layers[depth - 1].span.stop, 1, len(node)))
    for units, deltas in run.by_unit(node, slice(depth)):
        for k, unit in enumerate(range(units.start, units.stop)):
            yield unit, run.by_weights([delta[k : k + 1] for delta in deltas], out)[:, 0]


def _add_rows(H: np.ndarray, rows: np.ndarray, factors: np.ndarray, gradients: np.ndarray) -> None:
    present = rows >= 0
    H[rows[present], : len(gradients)] += (factors.T @ gradients.T)[present]
