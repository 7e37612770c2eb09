"""The local quadratic model of a function, and what kind of point it describes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...core.support.modes import no_grad
from ...core.support.operands import as_operand
from ...stored import stored
from ...transforms.derivatives import value_and_grad
from ...transforms.jacobians import MAX_ELEMENTS, check_dense_size, hessian
from ..data import Array, as_amount, as_finite, require_constant


@stored
@dataclass(frozen=True, eq=False)
class QuadraticModel:
    """A function's second-order Taylor expansion (5.28). Call it to evaluate that.

    `eigenvalues` ascend, and `eigenvectors[:, i]` belongs to `eigenvalues[i]`. `kind` is "minimum",
    "maximum", "saddle", "degenerate" or "not stationary".
    """

    point: np.ndarray
    value: float
    gradient: np.ndarray
    hessian: np.ndarray
    eigenvalues: np.ndarray
    eigenvectors: np.ndarray
    kind: str

    def __call__(self, w: ArrayLike) -> Array:
        """The expansion at a flat point, or at each of an array of them (..., W)."""
        w = as_operand(w)
        if (np.shape(w) or (1,))[-1] != self.point.size:
            raise ValueError(f"w must have shape (..., {self.point.size}), but has {np.shape(w)}.")
        step = w - self.point
        return self.value + np.sum(step * (self.gradient + 0.5 * (step @ self.hessian)), axis=-1)

    def __repr__(self) -> str:
        low, high = self.eigenvalues[[0, -1]]
        return (
            f"QuadraticModel({self.kind}: value {self.value:.6g}, gradient norm "
            f"{np.linalg.norm(self.gradient):.3g}, eigenvalues from {low:.3g} to {high:.3g})"
        )


def quadratic_model(
    f: Callable[[Array], Array],
    w: ArrayLike,
    *,
    tolerance: float = 1e-4,
    max_elements: int = MAX_ELEMENTS,
) -> QuadraticModel:
    """The gradient, Hessian and its eigenvectors of `f` at `w`, and the kind of point that `w` is.

    `w` counts as stationary if Newton's step changes no coordinate by more than `tolerance` times
    its magnitude. For a coordinate near 0, the tolerance is absolute. The results are flattened.

    >>> q = ag.nn.quadratic_model(lambda w: w[0] ** 2 - w[1] ** 2, [0.0, 0.0])
    >>> q.kind, q.eigenvalues
    ('saddle', array([-2.,  2.]))
    """
    tolerance = as_amount("tolerance", tolerance)
    shape, point = np.shape(w), as_finite(w, "w").ravel()
    check_dense_size("The Hessian", point.size, point.size, max_elements)

    def flat(w: Array) -> Array:
        return f(w.reshape(shape))

    require_constant("f", lambda: flat(point))
    with no_grad():
        value, gradient = value_and_grad(flat, check=False)(point)
        H = hessian(flat, max_elements=max_elements, check=False)(point)
    if not all(np.isfinite(part).all() for part in (value, gradient, H)):
        raise ValueError(
            "The function or its derivatives are not finite at w, so it has no quadratic model "
            "there. Run it inside ag.detect_nan() to find the operation."
        )
    H = (H + H.T) / 2
    kind = _kind(point, gradient, H, tolerance)
    return QuadraticModel(point, np.asarray(value).item(), gradient, H, *np.linalg.eigh(H), kind)


def _kind(point: np.ndarray, gradient: np.ndarray, H: np.ndarray, tolerance: float) -> str:
    # Scaling the coordinates keeps the eigenvalues' signs, and takes units out of "nearly zero".
    scale = np.sqrt(np.abs(np.diag(H)))
    scale = np.maximum(scale, 1e-12 * np.sqrt(np.abs(H).max())) if H.any() else scale + 1.0
    curvatures, axes = np.linalg.eigh(H / scale / scale[:, None])
    zero = 1e-12 * np.abs(curvatures).max()
    flat = np.abs(curvatures) <= zero
    components = axes.T @ (gradient / scale)
    step = axes[:, ~flat] @ (components[~flat] / curvatures[~flat]) / scale
    size = np.where(np.abs(point) <= 2 * np.abs(step), 1.0, np.abs(point))
    # There is no Newton step along a flat axis, so the gradient itself must vanish there.
    level = tolerance**2 * np.linalg.norm(scale * size) * H.any()
    if (np.abs(step) > tolerance * size).any() or (np.abs(components[flat]) > level).any():
        return "not stationary"
    if curvatures[0] < -zero and curvatures[-1] > zero:
        return "saddle"
    return "degenerate" if flat.any() else "minimum" if curvatures[0] > 0 else "maximum"
