"""`laplace`: the Gaussian approximation to the posterior at a model's current weights."""

from __future__ import annotations

import copy
from dataclasses import replace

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
from .residuals.diagnostics import (
    announce,
    broken_assumptions,
    fit_warnings,
    is_perfect,
    mode_warning,
)
from .residuals.sandwich import robust_sandwich
from .rounds import Round
from .units import to_users_units

TOO_FEW = (
    "The noise cannot be estimated, because the parameters can fit all {:g} data points exactly. "
    "Give the errors (sigma or beta), a prior (alpha, or prior='single'), or more data."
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

    `alpha` is the prior's precision (1 / variance), for all weights or for each; 0 means no prior.
    `beta` is the noise's precision, for all outputs or for each. If it is None it is estimated, and
    intervals then follow Student's t. Classes and counts have no `beta`. `curvature` chooses H:
    "gauss_newton" or "exact".

    `sigma` and `sample_weight` are as in `nn.fit`. With `beta=1`, `sigma` gives the absolute
    errors. With no `beta` it gives only their relative sizes.

    The noise is assumed to be independent and of the stated form, and a warning says if the
    residuals show otherwise. `robust=True` gives the sandwich covariance (HC3 for least squares),
    which assumes only that the rows are independent.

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
    mode = Round(Objective(model, data), model.weights, alphas, betas)
    stated, estimated = mode.objective.data, betas is not None and beta is None
    with np.errstate(all="ignore"):
        if estimated:
            betas = np.full(data.t.shape[1], _estimate_beta(mode, curvature))
            mode = replace(mode, beta=betas)
        post, off_the_mode = approximate(mode, stated, curvature, estimated=estimated)
        if not (off_the_mode or model.loss == "cross_entropy" or is_perfect(mode)):
            post.warnings += tuple(
                broken_assumptions(mode, mode.freedom(post._root), not estimated, robust)
            )
        if robust:
            robust_sandwich(post, mode)
    if np.ndim(alpha) == 0:
        post.alpha = float(alphas[0])
    if betas is not None and (beta is None or np.ndim(beta) == 0):
        post.beta = float(betas[0])
    post._weighted = sigma is not None
    to_users_units(post)
    announce(post, off_the_mode)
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
) -> tuple[Posterior, list[str]]:
    """The posterior at the round's weights, and a warning if those are not at the mode.

    The round's model must hold those weights, and becomes the posterior's. `stated` has the errors
    as the user gave them. `estimated` says that beta came from the residuals.
    """
    objective, w, alpha, beta = mode.objective, mode.w, mode.alpha, mode.beta
    model = objective.model
    J = mode.finite_jacobian()
    value, gradient, _ = objective.linearised(w)
    precision, factors = _factorise(mode, gradient, J, curvature)
    gamma = factors.root.shape[1] - alpha @ np.sum(factors.root**2, axis=1)
    count = stated.targets / (stated.t.shape[1] if model.output == "softmax" else 1)
    error = least_error = value - 0.5 * w @ (alpha * w)
    if estimated:  # the AIC uses the maximum-likelihood beta, which makes no allowance for gamma
        least_error = count / 2 * (1 + np.log(2 * error / count))
    chi_square = None
    if count > gamma and model.loss != "cross_entropy":
        squares = stated.total(objective.likelihood.residuals(stated, mode.activations) ** 2)
        chi_square = float(squares / (count - gamma))
    off_the_mode = list(mode_warning(mode, gradient, J, factors.root, gamma))
    post = Posterior(
        model=model,
        alpha=alpha,
        beta=float(beta[0]) if beta is not None and len(beta) == 1 else beta,
        gamma=float(gamma),
        log_evidence=mode.log_evidence_from(value, factors.log_determinant)
        if alpha.all()
        else None,
        precision=precision,
        warnings=tuple(fit_warnings(mode, factors, gamma, not off_the_mode)),
        aic=float(2 * (gamma + least_error - mode.normaliser)),
        reduced_chi_square=chi_square,
        _root=factors.root,
        _flat=factors.flat,
        _scale=factors.scale,
        _targets=count,
        _student=estimated,
        _data=mode.base.data,
        _error=float(error),
    )
    return post, off_the_mode


def _factorise(
    mode: Round, gradient: np.ndarray, J: np.ndarray, curvature: str
) -> tuple[np.ndarray, Factors]:
    """The precision A, and its factors."""
    proper = bool(mode.alpha.all())
    # A network's individual weights mean nothing, so poorly determined ones need no report.
    inspect = mode.base.is_parametric or not proper
    if curvature == "gauss_newton":
        upper = square_root(J, mode.alpha, 1e-4 if inspect else 1e-9)
        return upper.T @ upper, from_root(upper, proper=proper, inspect=inspect)
    A = mode.objective.hessian(mode.w) + np.diag(mode.alpha)
    factors = from_matrix(A, gradient, proper=proper)
    return A, factors._replace(weak=factors.weak & inspect)


def _estimate_beta(mode: Round, curvature: str) -> float:
    """Solve beta = (N K - gamma) / 2E (5.180), where gamma depends on beta. The round's is 1."""
    objective, data, alpha, w = mode.objective, mode.base.data, mode.alpha, mode.w
    J, r, count = mode.finite_jacobian(), objective.residuals(w), data.targets
    # A perfect fit still has the targets' rounding errors.
    squares = r @ r or np.sum(np.spacing(data.scaled(data.t)) ** 2) or np.finfo(float).eps ** 2
    beta, upper = count / squares, square_root(J, 0.0)
    # Gauss-Newton goes first, because too large a beta can make the exact A indefinite.
    for kind in dict.fromkeys(["gauss_newton", curvature]):
        start, trial = beta, replace(mode, beta=np.full(data.t.shape[1], beta))
        root = _factorise(trial, beta * (r @ J) + alpha * w, upper * beta**0.5, kind)[1].root
        # The prior's fraction of A along each axis gives gamma at any other beta.
        prior = np.linalg.eigvalsh(root.T * alpha @ root)
        for _ in range(10_000):
            from_data = beta / start * (1 - prior)
            freedom = count - np.sum(from_data / (from_data + prior))
            if freedom < 1e-6:
                raise ValueError(TOO_FEW.format(count))
            beta, previous = freedom / squares, beta
            if abs(beta - previous) <= 1e-14 * beta:
                break
    return float(beta)
