"""`laplace`: the Gaussian approximation to the posterior at a model's current weights."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ..nn.curvature import exact_hessian
from ..nn.data import as_finite, require_choice
from ..nn.models import Model
from ..nn.networks import Network
from ..transforms.jacobians import MAX_ELEMENTS
from .diagnostics import announce, troubles
from .factors import Factors, from_jacobian, from_matrix
from .objective import Objective, regression_examples
from .posterior import Posterior
from .priors import Groups


def laplace(
    model: Model,
    X: Any,
    t: Any,
    alpha: Any,
    beta: Any = None,
    *,
    curvature: str = "gauss_newton",
    sigma: Any = None,
    max_elements: int = MAX_ELEMENTS,
) -> Posterior:
    """The posterior N(w, A^-1) at the model's current weights, with A = alpha I + beta H (5.166).

    `alpha` is the prior's precision, for all weights or for each; 0 is a flat prior. `beta` is the
    noise's, for all outputs or for each; None estimates it, and intervals are then Student's.
    `curvature` is "gauss_newton" or "exact". `sigma` is each target's error, as in `nn.fit`: with
    `beta=1` it is taken as it stands, and with None only its proportions count.

    >>> line = ag.nn.Model(lambda x, w: w[0] + w[1] * x, [1.0, 2.0])
    >>> ag.bayes.laplace(line, [-1, -1, 1, 1], [-1.5, -0.5, 2.5, 3.5], alpha=0).stderr.round(3)
    array([0.354, 0.354])
    """
    require_choice("curvature", curvature, ("gauss_newton", "exact"))
    data = regression_examples(model, X, t, sigma, max_elements)
    alphas = _as_precisions("alpha", alpha, model.size, "weight", zero=True)
    betas = _as_precisions("beta", 1.0 if beta is None else beta, data.t.shape[1], "output")
    model = copy.deepcopy(model)
    model.columns = data.columns or model.columns
    objective = Objective(model, data, alphas, betas)
    if beta is None:
        objective = objective._replace(beta=betas * _estimate_beta(objective, curvature))
    post = approximate(objective, curvature, student=beta is None)
    if np.ndim(alpha) == 0:
        post.alpha = float(alphas[0])
    if np.ndim(beta) == 0:
        post.beta = float(objective.beta[0])
    return announce(post)


def _as_precisions(name: str, given: Any, size: int, each: str, zero: bool = False) -> np.ndarray:
    expected = f"{name} must be a finite number, {'0 or more' if zero else 'above 0'}"
    try:
        values = np.array(as_finite(given, name))
    except (TypeError, ValueError) as error:
        raise type(error)(f"{expected}, but got {given!r}.") from None
    if values.shape not in ((1,), (size,)):
        raise ValueError(
            f"{expected}, or have shape ({size},) with one for each {each}, but it has shape "
            f"{values.shape}."
        )
    if values.min() < 0 or not (zero or values.all()):
        raise ValueError(f"{expected}, but got {values.min():g}. It is 1 / variance.")
    return np.broadcast_to(values, size).copy()


def approximate(
    objective: Objective,
    curvature: str = "gauss_newton",
    *,
    student: bool = False,
    groups: Groups | None = None,
) -> Posterior:
    """The posterior at the weights of `objective.model`, which it keeps."""
    model, data, alpha, beta = objective
    w = model.weights
    r, J = objective.linearised(w)
    precision, factors = _factorise(objective, r, J, curvature)
    if curvature == "exact":
        gamma = factors.root.shape[1] - alpha @ np.sum(factors.root**2, axis=1)
    else:
        gamma = np.sum((J @ factors.root) ** 2) if alpha.any() else factors.root.shape[1]
    log_evidence = None
    if alpha.all():
        log_evidence = objective.log_evidence(w, r, factors.log_determinant - np.log(alpha).sum())
    return Posterior(
        model=model,
        alpha=alpha,
        beta=float(beta[0]) if len(beta) == 1 else beta,
        gamma=float(gamma),
        log_evidence=log_evidence,
        precision=precision,
        warnings=tuple(troubles(objective, r, J, factors, gamma)),
        _root=factors.root,
        _flat=factors.flat,
        _scale=factors.scale,
        _targets=r.size,
        _student=student,
        _weighted=data.sigma is not None,
        _groups=groups,
    )


def _factorise(
    objective: Objective, r: np.ndarray, J: np.ndarray, curvature: str
) -> tuple[np.ndarray, Factors]:
    """A and its factors."""
    model, data, alpha, beta = objective
    w, proper = model.weights, bool(alpha.all())
    # Nobody reads a network's single weights, and a prior determines those that the data do not.
    inspect = not (proper and isinstance(model, Network))
    if curvature == "gauss_newton":
        return J.T @ J + np.diag(alpha), from_jacobian(J, alpha, inspect=inspect)
    noise = (np.ones(data.t.shape) if data.sigma is None else data.sigma) / np.sqrt(beta)
    A = exact_hessian(model, data._replace(sigma=noise), w) + np.diag(alpha)
    factors = from_matrix(A, r @ J + alpha * w, proper=proper)
    return A, factors._replace(weak=factors.weak & inspect)


def _estimate_beta(objective: Objective, curvature: str) -> float:
    """Solve beta = (N K - gamma) / 2E (5.180), in which gamma depends on beta. Given beta is 1."""
    data, alpha = objective.data, objective.alpha
    r, J = objective.linearised(objective.model.weights)
    targets = data.t if data.sigma is None else data.t / data.sigma
    # A perfect fit still has the targets' rounding errors.
    squares = r @ r or np.sum(np.spacing(targets) ** 2) or np.finfo(float).eps ** 2
    beta = r.size / squares
    # Gauss-Newton goes first, because too large a beta can make the exact A indefinite.
    for kind in dict.fromkeys(["gauss_newton", curvature]):
        start, trial = beta, objective._replace(beta=beta * objective.beta)
        root = _factorise(trial, r * beta**0.5, J * beta**0.5, kind)[1].root
        # The prior's share of A along each axis gives gamma at any other beta.
        prior = np.linalg.eigvalsh(root.T * alpha @ root)
        for _ in range(10_000):
            evidence = beta / start * (1 - prior)
            spare = r.size - np.sum(evidence / (evidence + prior))
            if spare < 1e-6:
                raise ValueError(
                    f"The noise cannot be estimated: the weights use up all {r.size} targets. Give "
                    "beta, which is 1 / the noise's variance, or a larger alpha, or more data."
                )
            beta, previous = spare / squares, beta
            if abs(beta - previous) <= 1e-14 * beta:
                break
    return float(beta)
