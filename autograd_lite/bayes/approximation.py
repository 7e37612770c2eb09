"""`laplace`: the Gaussian approximation to the posterior at a model's current weights."""

from __future__ import annotations

import copy

import numpy as np
from numpy.typing import ArrayLike

from ..advice import advising
from ..nn.data import Examples, as_finite, require_choice
from ..nn.fitting.objective import Objective, square_root
from ..nn.models import Model
from ..transforms.jacobians import MAX_ELEMENTS
from .datasets import checked_examples
from .factors import Factors, from_matrix, from_root
from .posterior import Posterior
from .problem import Problem, finite_jacobian, log_evidence, normaliser
from .residuals.diagnostics import OFF_THE_MODE, announce, broken_assumptions, is_perfect, troubles
from .residuals.sandwich import robust_sandwich
from .rounds import Round
from .units import to_users_units

TOO_FEW = (
    "The noise cannot be estimated: the weights use up all {:g} targets. Give the errors (sigma, "
    "or beta), or a prior (alpha, or prior='single'), or more data."
)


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
    robust: bool = False,
    max_elements: int = MAX_ELEMENTS,
) -> Posterior:
    """The posterior N(w, A^-1) at the model's current weights, with A = alpha I + beta H (5.166).

    `alpha` is the prior's precision, for all weights or for each; 0 is a flat prior. `beta` is the
    noise's, for all outputs or for each; None estimates it, and intervals are then Student's.
    Classes and counts have no `beta`. `curvature` is "gauss_newton" or "exact". `sample_weight`
    and `sigma` are as in `nn.fit`: with `beta=1` a known `sigma` is taken as it stands, and with
    None only its proportions count.

    The noise is taken to be independent and as stated, and a warning says if the residuals show
    otherwise. `robust` gives the sandwich covariance (HC3 for least squares), which needs only
    independent rows.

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
    stated, estimated = problem.objective().data, betas is not None and beta is None
    with np.errstate(all="ignore"):
        if estimated:
            betas = np.full(data.t.shape[1], _estimate_beta(problem, curvature))
        mode = Round(problem._replace(beta=betas), model.weights)
        post = approximate(mode, stated, curvature, estimated=estimated)
        off_the_mode = any(message.startswith(OFF_THE_MODE) for message in post.warnings)
        if not (off_the_mode or model.loss == "cross_entropy" or is_perfect(mode)):
            post.warnings += tuple(
                broken_assumptions(mode, mode.spare(post._root), not estimated, robust)
            )
        if robust:
            robust_sandwich(post, mode)
    if np.ndim(alpha) == 0:
        post.alpha = float(alphas[0])
    if betas is not None and (beta is None or np.ndim(beta) == 0):
        post.beta = float(betas[0])
    post._weighted = sigma is not None
    to_users_units(post)
    announce(post.warnings)
    return post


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


def approximate(
    mode: Round, stated: Examples, curvature: str = "gauss_newton", *, estimated: bool = False
) -> Posterior:
    """The posterior at the weights of the round's model, which it keeps.

    `stated` has the errors as the user gave them, and `estimated` says that beta was not given.
    """
    objective, w, (base, alpha, beta) = mode.objective, mode.w, mode.problem
    J = finite_jacobian(objective, w)
    value, gradient, _ = objective.linearised(w)
    if objective.penalty is not None:  # which then holds the whole likelihood
        J = objective.root(w)
    precision, factors = _factorise(objective, gradient, J, curvature)
    gamma = factors.root.shape[1] - alpha @ np.sum(factors.root**2, axis=1)
    count = base.data.targets / (base.data.t.shape[1] if base.model.output == "softmax" else 1)
    error = misfit = value - 0.5 * w @ (alpha * w)
    if estimated:  # the likelihood is greatest with a beta that makes no allowance for gamma
        misfit = count / 2 * (1 + np.log(2 * misfit / count))
    squares = stated.total(base.likelihood.residuals(stated, mode.activations) ** 2)
    has_scatter = count > gamma and base.model.loss != "cross_entropy" and base.penalty is None
    return Posterior(
        model=base.model,
        alpha=alpha,
        beta=float(beta[0]) if beta is not None and len(beta) == 1 else beta,
        gamma=float(gamma),
        log_evidence=log_evidence(objective, value, factors.log_determinant)
        if alpha.all()
        else None,
        precision=precision,
        warnings=tuple(troubles(mode, gradient, J, factors, gamma)),
        aic=float(2 * (gamma + misfit - normaliser(objective))),
        reduced_chi_square=float(squares / (count - gamma)) if has_scatter else None,
        _root=factors.root,
        _flat=factors.flat,
        _scale=factors.scale,
        _targets=count,
        _student=estimated,
        _data=base.data,
        _error=float(error),
    )


def _factorise(
    objective: Objective, gradient: np.ndarray, J: np.ndarray, curvature: str
) -> tuple[np.ndarray, Factors]:
    """A and its factors."""
    alpha = np.asarray(objective.decay)
    # Nobody reads a network's single weights, and a prior determines those that the data do not.
    proper, inspect = bool(alpha.all()), objective.is_law or not alpha.all()
    if curvature == "gauss_newton":
        upper = square_root(J, alpha, 1e-4 if inspect else 1e-9)
        return upper.T @ upper, from_root(upper, proper=proper, inspect=inspect)
    A = objective.hessian(objective.model.weights) + np.diag(alpha)
    factors = from_matrix(A, gradient, proper=proper)
    return A, factors._replace(weak=factors.weak & inspect)


def _estimate_beta(problem: Problem, curvature: str) -> float:
    """Solve beta = (N K - gamma) / 2E (5.180), in which gamma depends on beta. Given beta is 1."""
    data, alpha, w = problem.base.data, problem.alpha, problem.base.model.weights
    J, r, count = finite_jacobian(problem.base, w), problem.base.residuals(w), data.targets
    # A perfect fit still has the targets' rounding errors.
    squares = r @ r or np.sum(np.spacing(data.scaled(data.t)) ** 2) or np.finfo(float).eps ** 2
    beta, upper = count / squares, problem.base.root(w)
    # Gauss-Newton goes first, because too large a beta can make the exact A indefinite.
    for kind in dict.fromkeys(["gauss_newton", curvature]):
        start, trial = beta, problem._replace(beta=np.full(data.t.shape[1], beta)).objective()
        root = _factorise(trial, beta * (r @ J) + alpha * w, upper * beta**0.5, kind)[1].root
        # The prior's share of A along each axis gives gamma at any other beta.
        prior = np.linalg.eigvalsh(root.T * alpha @ root)
        for _ in range(10_000):
            evidence = beta / start * (1 - prior)
            spare = count - np.sum(evidence / (evidence + prior))
            if spare < 1e-6:
                raise ValueError(TOO_FEW.format(count))
            beta, previous = spare / squares, beta
            if abs(beta - previous) <= 1e-14 * beta:
                break
    return float(beta)
