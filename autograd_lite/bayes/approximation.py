"""`laplace`: the Gaussian approximation to the posterior at a model's current weights."""

from __future__ import annotations

import copy

import numpy as np
from numpy.typing import ArrayLike

from ..advice import advising
from ..nn.data import as_finite, require_choice
from ..nn.fitting.objective import Objective
from ..nn.models import Model
from ..transforms.jacobians import MAX_ELEMENTS
from .diagnostics import announce, troubles
from .factors import Factors, from_jacobian, from_matrix
from .posterior import Posterior
from .priors import Groups
from .problem import Problem, checked_examples


@advising
def laplace(
    model: Model,
    X: ArrayLike,
    t: ArrayLike,
    alpha: ArrayLike,
    beta: ArrayLike | None = None,
    *,
    curvature: str = "gauss_newton",
    sigma: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    max_elements: int = MAX_ELEMENTS,
) -> Posterior:
    """The posterior N(w, A^-1) at the model's current weights, with A = alpha I + beta H (5.166).

    `alpha` is the prior's precision, for all weights or for each; 0 is a flat prior. `beta` is the
    noise's, for all outputs or for each; None estimates it, and intervals are then Student's.
    Classes and counts have no `beta`. `curvature` is "gauss_newton" or "exact". `sample_weight`
    and `sigma` are as in `nn.fit`: with `beta=1` a known `sigma` is taken as it stands, and with
    None only its proportions count.

    >>> line = ag.nn.Model(lambda x, w: w[0] + w[1] * x, [1.0, 2.0])
    >>> ag.bayes.laplace(line, [-1, -1, 1, 1], [-1.5, -0.5, 2.5, 3.5], alpha=0).stderr.round(3)
    array([0.354, 0.354])
    """
    require_choice("curvature", curvature, ("gauss_newton", "exact"))
    data = checked_examples(model, X, t, sigma, sample_weight, max_elements)
    alphas = _as_precisions("alpha", alpha, model.size, "weight", zero=True)
    betas = None
    if model.loss == "sum_of_squares":
        betas = _as_precisions("beta", 1.0 if beta is None else beta, data.t.shape[1], "output")
    elif beta is not None:
        raise ValueError(f"beta is for Gaussian noise, but the loss is {model.loss}. Omit it.")
    model = copy.deepcopy(model)
    model._remember(data)
    problem = Problem(Objective(model, data), alphas, betas)
    if student := betas is not None and beta is None:
        problem = problem._replace(
            beta=np.full(data.t.shape[1], _estimate_beta(problem, curvature))
        )
    post = approximate(problem, curvature, student=student)
    if np.ndim(alpha) == 0:
        post.alpha = float(alphas[0])
    if problem.beta is not None and (beta is None or np.ndim(beta) == 0):
        post.beta = float(problem.beta[0])
    return announce(post)


def _as_precisions(
    name: str, given: ArrayLike, size: int, each: str, zero: bool = False
) -> np.ndarray:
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


@np.errstate(all="ignore")
def approximate(
    problem: Problem,
    curvature: str = "gauss_newton",
    *,
    student: bool = False,
    groups: Groups | None = None,
    temperature: float = 1.0,
) -> Posterior:
    """The posterior at the weights of the problem's model, which it keeps."""
    (model, data), alpha, beta = (
        (problem.base.model, problem.base.data),
        problem.alpha,
        problem.beta,
    )
    objective, w = problem.objective(), model.weights
    gradient, J = problem.linearised(w)
    precision, factors = _factorise(objective, gradient, J, curvature)
    if curvature == "exact":
        gamma = factors.root.shape[1] - alpha @ np.sum(factors.root**2, axis=1)
    else:
        gamma = np.sum((J @ factors.root) ** 2) if alpha.any() else factors.root.shape[1]
    log_evidence = None
    if alpha.all():
        log_ratio = factors.log_determinant - np.log(alpha).sum()
        log_evidence = problem.log_evidence(objective.value(w), log_ratio)
    one_each = model.output == "softmax" and beta is None
    return Posterior(
        model=model,
        alpha=alpha,
        beta=float(beta[0]) if beta is not None and len(beta) == 1 else beta,
        gamma=float(gamma),
        log_evidence=log_evidence,
        precision=precision / temperature,
        warnings=tuple(troubles(problem, gradient, J, factors, gamma)),
        temperature=temperature,
        _root=factors.root * temperature**0.5,
        _flat=factors.flat,
        _scale=factors.scale,
        _targets=data.targets / data.t.shape[1] if one_each else data.targets,
        _student=student,
        _weighted=data.sigma is not None,
        _groups=groups,
    )


def _factorise(
    objective: Objective, gradient: np.ndarray, J: np.ndarray, curvature: str
) -> tuple[np.ndarray, Factors]:
    """A and its factors."""
    alpha = np.asarray(objective.decay)
    # Nobody reads a network's single weights, and a prior determines those that the data do not.
    inspect = objective.is_law or not alpha.all()
    if curvature == "gauss_newton":
        return J.T @ J + np.diag(alpha), from_jacobian(J, alpha, inspect=inspect)
    A = objective.hessian(objective.model.weights) + np.diag(alpha)
    factors = from_matrix(A, gradient, proper=bool(alpha.all()))
    return A, factors._replace(weak=factors.weak & inspect)


def _estimate_beta(problem: Problem, curvature: str) -> float:
    """Solve beta = (N K - gamma) / 2E (5.180), in which gamma depends on beta. Given beta is 1."""
    data, alpha, w = problem.base.data, problem.alpha, problem.base.model.weights
    J, r, count = problem.linearised(w)[1], problem.base.residuals(w), data.targets
    targets = data.t if data.sigma is None else data.t / data.sigma
    # A perfect fit still has the targets' rounding errors.
    squares = r @ r or np.sum(np.spacing(targets) ** 2) or np.finfo(float).eps ** 2
    beta = count / squares
    # Gauss-Newton goes first, because too large a beta can make the exact A indefinite.
    for kind in dict.fromkeys(["gauss_newton", curvature]):
        start, trial = beta, problem._replace(beta=np.full(data.t.shape[1], beta)).objective()
        root = _factorise(trial, beta * r @ J + alpha * w, J * beta**0.5, kind)[1].root
        # The prior's share of A along each axis gives gamma at any other beta.
        prior = np.linalg.eigvalsh(root.T * alpha @ root)
        for _ in range(10_000):
            evidence = beta / start * (1 - prior)
            spare = count - np.sum(evidence / (evidence + prior))
            if spare < 1e-6:
                raise ValueError(
                    f"The noise cannot be estimated: the weights use up all {count:g} targets. "
                    "Give beta, which is 1 / the noise's variance, or a larger alpha, or more data."
                )
            beta, previous = spare / squares, beta
            if abs(beta - previous) <= 1e-14 * beta:
                break
    return float(beta)
