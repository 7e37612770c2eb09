"""`fit`: the weights, alpha and beta together, by climbing the evidence."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np

from ..nn.data import Examples
from ..nn.invariances import standardise
from ..nn.models import Model
from ..nn.networks import Network
from ..nn.threads import single_threaded_scipy
from ..transforms.jacobians import MAX_ELEMENTS
from .approximation import approximate
from .diagnostics import COLLAPSE, announce
from .modes import Linearisation, converge, descend
from .objective import Objective, regression_examples
from .posterior import Posterior
from .priors import Groups, relevance, weight_groups

# Where the search starts: beta times the targets' variance, the steps in the first round, and the
# factor by which one round may change alpha or beta. A stiff start suits noisy data, and a supple
# one finds fine detail that the other takes for noise.
_STARTS = ((10.0, 5, 100.0), (100.0, 15, 3.0))
_STEPS = 5  # in each later round
_MOST_ROUNDS = 40
_PATIENCE = 4  # rounds without a gain in the evidence
_ALPHA_RANGE = 1e10  # either way from its start, which keeps an unused group's finite
_LEAST_NOISE = 1e-8  # as a share of the targets' spread
_NUDGE = 0.02  # in ln(alpha): long for a finite difference, so that it averages over a ReLU's jumps


def fit(
    net: Model, X: Any, t: Any, *, prior: str = "layer", max_elements: int = MAX_ELEMENTS
) -> Posterior:
    """Fit a model, finding alpha and beta too, and return its posterior. `net` keeps the weights.

    `prior` is "layer" (an alpha for each layer's W and one for its b), "single", or "ard" (one for
    each input as well, ranked in `.relevance`). Each output gets its own beta. A network's data are
    standardised, and the scaling is stored in it.

    >>> x = np.linspace(0, 6, 40)
    >>> t = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 40)
    >>> p = ag.bayes.fit(ag.nn.MLP([1, 8, 1], seed=0), x, t).predict([1.5])
    >>> p.mean.round(1), p.std.round(1)
    (array([1.]), array([0.1]))
    """
    data = regression_examples(net, X, t, None, max_elements)
    model = copy.deepcopy(net)
    model.columns = data.columns or net.columns
    groups = weight_groups(model, prior)
    if isinstance(model, Network):
        standardise(model, data.X, data.t)
    bare, standard = _in_standard_units(model, data)
    found = _search(bare, standard, groups)
    model.weights = found.w
    beta = found.objective.beta
    if model.output_scaling is not None:
        beta = beta / model.output_scaling.scale**2
    post = approximate(Objective(model, data, found.objective.alpha, beta), groups=groups)
    if prior == "single":
        post.alpha = float(found.objective.alpha[0])
    if prior == "ard":
        post._relevance = relevance(bare, standard.X, found.w, groups)
    if not _beats_a_constant(post, data.t) and COLLAPSE not in post.warnings:
        post.warnings += (COLLAPSE,)
    for name in ("weights", "input_scaling", "output_scaling", "columns"):
        setattr(net, name, copy.deepcopy(getattr(model, name)))
    return announce(post)


def _in_standard_units(model: Model, data: Examples) -> tuple[Model, Examples]:
    """The same problem, with the model's scalings moved into the data."""
    bare = copy.copy(model)
    bare.input_scaling = bare.output_scaling = None
    pairs = ((data.X, model.input_scaling), (data.t, model.output_scaling))
    return bare, Examples(*(x if s is None else (x - s.mean) / s.scale for x, s in pairs))


def _beats_a_constant(post: Posterior, t: np.ndarray) -> bool:
    with np.errstate(divide="ignore"):
        constant = -len(t) / 2 * np.log(2 * np.pi * np.e * t.var(axis=0)).sum()
    return bool(post.log_evidence > constant + 1 or np.isinf(constant))


class Found(NamedTuple):
    """A mode, and the objective whose mode it is."""

    w: np.ndarray
    objective: Objective


class Round(NamedTuple):
    """Where one round of re-estimation ended."""

    log_evidence: float
    point: Linearisation
    damping: float


@single_threaded_scipy()
def _search(model: Model, data: Examples, groups: Groups) -> Found:
    w, variance = model.weights, data.t.var(axis=0)
    variance[variance <= (1e-14 * data.t.mean(axis=0)) ** 2] = 1.0
    first = Objective(model, data, np.ones(w.size), 1 / variance)
    J = first.linearised(w)[1]
    if not isinstance(model, Network):
        first = first._replace(alpha=_broad_alpha(w, J, groups))
    shift = np.random.default_rng(0).normal(size=w.size) * first.alpha**-0.5
    linear = np.array_equal(J, first.jacobian(w + shift))
    starts = [(100.0, _STEPS, _ALPHA_RANGE)] if linear else _STARTS
    best = max((_climb(first, groups, linear, *s) for s in starts), key=lambda r: r.log_evidence)
    mode = converge(best.point, 0.0 if linear else best.damping)
    # Dividing both by one factor widens every error bar, and leaves the mode where it is.
    widening = 1.0 if linear else _widening(mode)
    alpha, beta = mode.objective.alpha / widening, mode.objective.beta / widening
    return Found(mode.w, first._replace(alpha=alpha, beta=beta))


def _broad_alpha(w: np.ndarray, J: np.ndarray, groups: Groups) -> np.ndarray:
    """For weights of unknown units: a prior with room for each to explain all of the targets."""
    slopes = np.sqrt(np.mean(J**2, axis=0))
    reach = np.maximum(abs(w), np.divide(1, slopes, out=np.zeros(w.size), where=slopes > 0))
    squares = groups.total(reach**2)
    return 1 / np.where(squares > 0, squares, 1.0)[groups.of_weight]


def _climb(
    first: Objective, groups: Groups, linear: bool, beta: float, steps: int, limit: float
) -> Round:
    """Alternate steps towards the mode with re-estimation, and return the best round."""
    objective, w = first._replace(beta=beta * first.beta), first.model.weights
    rounds, least_gain = (1000, 1e-12) if linear else (_MOST_ROUNDS, 0.05)
    best, stale, damping = None, 0, 10.0
    for _ in range(rounds):
        here = Linearisation(objective, w)
        here, damping = descend(here, 0.0, 1) if linear else descend(here, damping, steps)
        try:
            this = Round(here.factorise().log_evidence(), here, damping)
        except np.linalg.LinAlgError:
            return best or Round(-np.inf, here, damping)  # the noise is down to rounding
        gain = np.inf if best is None else this.log_evidence - best.log_evidence
        best = this if gain > 0 else best
        stale = 0 if gain > least_gain else stale + 1
        if stale == _PATIENCE:
            break
        alpha, betas = _reestimate(here, groups, linear)
        alpha = _within(_within(alpha, objective.alpha, limit), first.alpha, _ALPHA_RANGE)
        betas = np.minimum(_within(betas, objective.beta, limit), first.beta / _LEAST_NOISE**2)
        objective, w, steps = objective._replace(alpha=alpha, beta=betas), here.w, _STEPS
    assert best is not None
    return best


def _within(new: np.ndarray, old: np.ndarray, factor: float) -> np.ndarray:
    return np.clip(new, old / factor, old * factor)


def _reestimate(here: Linearisation, groups: Groups, linear: bool) -> tuple[np.ndarray, np.ndarray]:
    """MacKay's alpha = gamma / |w|^2 (5.178) and 1 / beta = 2E / (N - gamma) (5.180)."""
    count, outputs = here.objective.data.t.shape
    gain = here.gain()
    shares = gain * here.B
    gamma = groups.total(shares.sum(axis=0))
    gamma_by_output = shares.sum(axis=1).reshape(outputs, count).sum(axis=1)
    charged = gamma
    if not linear:
        # In full, the correction over-smooths small problems, which do not need it.
        weight = 0.7 * gamma.sum() / (gamma.sum() + 10)
        charged = np.maximum(gamma + weight * _curvature_response(here, gain, groups), gamma / 4)
    spare = count - gamma_by_output * (charged.sum() / max(gamma.sum(), 1e-300))
    spare = np.maximum(spare, np.maximum(count - gamma_by_output, 1e-10) / 4)
    with np.errstate(all="ignore"):
        alpha = np.where(gamma > 1e-10, charged / groups.total(here.w**2), np.inf)
        beta = here.objective.beta * spare / np.sum(here.r.reshape(outputs, count) ** 2, axis=1)
    return alpha[groups.of_weight], beta


def _curvature_response(here: Linearisation, gain: np.ndarray, groups: Groups) -> np.ndarray:
    """The part of -d ln|A| / d ln(alpha) that comes from the mode's moving, for each group.

    MacKay's formulas hold the Hessian fixed. But a weaker prior lets a network's weights grow,
    which sharpens its posterior and costs evidence. Blind to that, the formulas go on weakening the
    prior while the evidence falls, and the network fits the noise. The term adds to gamma.
    """
    response = np.zeros(len(groups.names))
    for group in range(len(response)):
        motion = here.unit * here.step(0 * here.r, here.u * (groups.of_weight == group))
        change = here.objective.jacobian(here.w - _NUDGE * motion) * here.unit - here.B
        response[group] = 2 * np.einsum("nw,nw->", change, gain) / _NUDGE
    return np.where(np.isfinite(response), response, 0.0)


def _widening(mode: Linearisation) -> float:
    """The factor, at least 1, by which variances must grow for 95% intervals to be honest.

    They must hold 95% of the linearised model's leave-one-out errors, and be no narrower than
    Student's, since beta is an estimate.
    """
    from scipy.special import ndtri, stdtrit

    try:
        leverage = np.einsum("nw,nw->n", mode.factorise().gain(), mode.B)
    except np.linalg.LinAlgError:
        return 1.0
    count = len(leverage)
    errors = abs(mode.r) / np.sqrt(np.maximum(1 - leverage, 1e-12))
    left_out = np.quantile(errors, min(0.95 * (count + 1) / count, 1))
    student = stdtrit(max(count - leverage.sum(), 1), 0.975)
    return float(max(left_out, student) / ndtri(0.975)) ** 2
