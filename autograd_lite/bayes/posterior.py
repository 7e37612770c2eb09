"""A Gaussian posterior over a model's weights: predictions, samples, a summary and storage."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.support.modes import no_grad
from ..core.support.operands import as_operand
from ..core.support.reading import data_of
from ..nn.data import (
    Array,
    Seed,
    as_count,
    as_deviations,
    flat_if_single,
    require_constant,
)
from ..nn.derivatives.jacobians import jacobian_at
from ..nn.derivatives.per_example import is_separable
from ..nn.fitting.objective import Objective
from ..nn.fitting.preconditioners import Spectrum
from ..nn.fitting.runs import minimised
from ..nn.frames import as_table, rows_of
from ..nn.models import Model
from ..nn.networks import Network
from ..nn.storage import PathLike
from ..transforms.jacobians import jacobian
from .classes import ClassPrediction, centred, square_roots
from .counts import CountPrediction
from .estimate import Estimate
from .factors import leaves_determined_space
from .named import NegativeLogLikelihood, Parameters
from .prediction import Prediction
from .reports.extrapolation import allowances
from .reports.profile import profile_interval
from .reports.sampling import truncated_samples
from .reports.storage import read_posterior, write_posterior
from .reports.summaries import Text, summary_lines

_CHUNK_ELEMENTS = 2_000_000  # of the Jacobian that a prediction holds at one time
_UNBOUNDED = 1e6  # a logit's standard deviation, where nothing determines it


class Posterior(Estimate):
    """The result of a fit: a Gaussian N(weights, covariance) (5.167), in the user's units.

    `summary()` gives a report. `weights`, `stderr` and `covariance` give the estimates and their
    uncertainty, and `precision` is the inverse of the covariance. `model` is the posterior's own
    copy of the model, to which `weights` and samples belong.

    `alpha` is the prior's precision, as one number or one for each weight. `beta` is the noise's
    precision, as one number or one for each output; it is None for classes and counts. `gamma` is
    the effective number of parameters (5.179).

    `reduced_chi_square` is the sum of the squared residuals, each divided by its given error if it
    has one, per degree of freedom. `aic` is Akaike's information criterion. `log_evidence` is the
    log marginal likelihood, or None if there is no prior. `warnings` has the text of the fit's
    warnings.

    >>> line = ag.nn.Model(lambda x, w: w[0] * x, [1.0])
    >>> post = ag.bayes.laplace(line, [1, 1, 1], [1, 1, 2], alpha=1, beta=1)
    >>> post.precision, post.predict([2]).model_std.round(3)
    (array([[4.]]), array([1.]))
    """

    @property
    def relevance(self) -> dict[str, float]:
        """After `fit(..., prior="ard")`: the inputs, most relevant first.

        An input's relevance is how much its weights affect the fitted outputs, relative to the most
        relevant input.
        """
        if not self._relevance:
            raise AttributeError("Only bayes.fit(net, X, t, prior='ard') ranks the inputs.")
        return dict(self._relevance)

    def predict(
        self, X: ArrayLike, *, sigma: ArrayLike | None = None
    ) -> Prediction | ClassPrediction | CountPrediction:
        """The distribution of new targets, from the model linearised about the mode (5.169, 5.186).

        If the fitted targets each had their own `sigma`, give the `sigma` of the new ones.
        `sigma=0` gives the uncertainty of the curve alone.
        """
        model = self.model
        inputs = model._inputs(X)
        if self.beta is None and sigma is not None:
            raise ValueError(f"sigma is for regression, but the loss is {model.loss}. Omit it.")
        a, outputs = model._plain_activations(inputs, self.weights), model._likelihood.outputs
        if model.loss == "cross_entropy":
            return self._classes(inputs, a)
        mean = np.array(outputs(a))
        noise = self._noise_at(inputs, mean, sigma)
        head = np.positive if (model.output, model.loss) == ("exp", "poisson") else outputs
        factor, far = self._allowances(inputs, head)
        spread = np.hypot(np.sqrt(factor) * self._spread(inputs, head), far)
        a, mean, spread, noise = map(flat_if_single, (a, mean, spread, noise))
        if self.beta is not None:
            return Prediction(mean, noise, spread, self._freedom)
        if head is np.positive:
            return CountPrediction(a, spread, noise**2)
        return CountPrediction.from_rates(mean, spread, noise**2)

    def _noise_at(self, X: np.ndarray, y: np.ndarray, sigma: Any) -> np.ndarray:
        """The noise's standard deviation; for counts, as a multiple of Poisson's."""
        if sigma is None and self._needs_sigma:
            raise ValueError(
                "The fitted targets each had their own sigma, so new ones need theirs: "
                "predict(X, sigma=...). For the uncertainty of the curve alone, give sigma=0."
            )
        if sigma is None and self._weighted:
            sigma = self._data.sigma[:1]  # type: ignore[union-attr, index]
        noise = as_deviations(1.0 if sigma is None else sigma, y.shape, "sigma")
        if self._noise is not None:
            noise = noise * self._noise.sigma(as_table(X), y)
        return np.maximum(noise, 1.0) if self.beta is None else noise / np.sqrt(self.beta)

    def _classes(self, X: np.ndarray, a: np.ndarray) -> ClassPrediction:
        """A classifier's prediction, whose probabilities use less spread than its intervals.

        Deep inside a class, the Gaussian's tail on the wrong side is an artefact, so there the
        intervals are narrowed too. The left-out examples say nothing about places far from the
        data, so the fraction of `far` that probabilities use is fixed.
        """
        if joint := self.model.output == "softmax":
            near, margin = self._logit_covariances(X), np.diff(np.sort(a))[:, -1:, None]
            factor, far = (x[:, :, None] for x in self._allowances(X, centred))
            far = far * np.eye(a.shape[1])
        else:
            near, margin = self._spread(X, np.positive) ** 2, abs(a)
            factor, far = self._allowances(X, np.positive)
        fraction, depth = self._moderation, np.clip((margin - 5) / 3, 0, 1)
        deep = 0.15 if self._has_hidden_units else max(fraction, 0.15)
        variances = (
            deep**depth * factor * near + far**2,
            fraction * near + far**2 / 3,
        )
        spread, moderated = map(square_roots if joint else np.sqrt, variances)
        return ClassPrediction(a, spread, self.model.classes, moderated)

    def _allowances(
        self, X: np.ndarray, head: Callable[[Array], Array]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The factor on the variance for smoothing, and the deviation to add for extrapolation."""
        if self._data is None or not self._has_hidden_units:
            return np.ones((1, 1)), np.zeros((1, 1))
        seen = self._data.X
        fitted, y = (head(self.model._plain_activations(x, self.weights)) for x in (seen, X))
        return allowances(seen, fitted, X, y, self.gamma / y.shape[1])

    def _jacobians(self, X: np.ndarray, head: Callable[[Array], Array]) -> Iterator[np.ndarray]:
        """The derivatives (rows, K, W) of `head` of the activations, for a few rows at a time."""
        model, w = self.model, self.weights
        rows = 1 + _CHUNK_ELEMENTS // (w.size * model._output_width(X))
        rows = rows if is_separable(model, X, w) else len(X)
        for first in range(0, len(X), rows):
            yield jacobian_at(model, rows_of(X, slice(first, first + rows)), w, head).T

    def _spread(self, X: np.ndarray, head: Callable[[Array], Array]) -> np.ndarray:
        return np.concatenate([self._deviations(g) for g in self._jacobians(X, head)])

    def _deviations(self, gradients: np.ndarray) -> np.ndarray:
        """The standard deviations of functions of the weights, from their gradients (..., W)."""
        g = gradients.reshape(-1, gradients.shape[-1])
        loose = leaves_determined_space(g, self._flat, self._scale)
        return np.where(loose, np.inf, np.linalg.norm(g @ self._root, axis=1)).reshape(
            gradients.shape[:-1]
        )

    def _logit_covariances(self, X: np.ndarray) -> np.ndarray:
        """The covariance (N, K, K) of each row's logits, about their mean."""
        parts = []
        for g in self._jacobians(X, centred):
            half = (g.reshape(-1, g.shape[2]) @ self._root).reshape(*g.shape[:2], -1)
            parts.append(half @ half.mT)
            loose = leaves_determined_space(g, self._flat, self._scale).any(axis=1)
            parts[-1][loose] = _UNBOUNDED**2 * np.eye(g.shape[1])
        return np.concatenate(parts)

    def derived(self, f: Callable[..., ArrayLike]) -> tuple[float | np.ndarray, float | np.ndarray]:
        """The value of a function of the parameters, and its standard error to first order.

        `f` takes the parameters as the model's function does, but without x: as one vector, or by
        name. It may leave out names that it does not need, and may return an array.

        >>> line = ag.nn.Model(lambda x, slope: slope * x, {"slope": 2.0})
        >>> post = ag.bayes.laplace(line, [1] * 4, [2] * 4, alpha=0, beta=1)
        >>> post.derived(lambda slope: 3 * slope)
        (6.0, 1.5)
        """
        layout, w = self.model._layout, self.weights
        names = _names_taken(f, list(layout.shapes)) if self.model._takes_keywords else None

        def at(w: Array) -> ArrayLike:
            if names is None:
                return f(layout.whole(w).copy())
            named = layout.by_name(w)
            return f(**{name: named[name] for name in names})

        require_constant("The function", lambda: at(w))
        with no_grad():
            gradients = jacobian(lambda w: as_operand(at(w)), check=False)(w)
            value = np.array(data_of(as_operand(at(w))), float)
        error = self._deviations(gradients)
        return (value, error) if value.ndim else (float(value), float(error))

    def sample(self, n: int, *, seed: Seed = None) -> np.ndarray:
        """Draw `n` weight vectors from N(weights, covariance), within the bounds: (n, W).

        They are weights of `self.model`. For a network's error bars use `predict` instead, since a
        network is far from linear across its posterior and sampled weights fit badly.
        """
        n = as_count("n", n, 0)
        if self._flat.size:
            raise ValueError(
                "This posterior cannot be sampled: the data cannot identify some weights, so their "
                "variance is infinite. Give them a prior, with alpha above 0."
            )
        rng, limits = np.random.default_rng(seed), self.model._limits
        if np.isfinite(limits).any():
            return truncated_samples(self.weights, self._root, limits, n, rng)
        return self.weights + rng.normal(size=(n, len(self._root))) @ self._root.T

    def profile(self, name: str | int, level: float = 0.95) -> tuple[float, float]:
        """The confidence interval (low, high) for one parameter, from the profile likelihood.

        `name` is as in the summary, or a position in the vector of weights. Unlike the estimate
        plus or minus its error, this interval is right for a skewed likelihood. It stays within the
        bounds, and an end that the data do not limit is infinite.

        >>> counts = ag.nn.Model(lambda x, rate: rate + 0 * x, {"rate": 1.0}, loss="poisson")
        >>> np.round(ag.bayes.fit(counts, [0], [3]).profile("rate"), 2)
        array([0.75, 7.78])
        """
        model, names, quantile = self.model, self._names, self._quantile(level)
        label = name if isinstance(name, str) else f"w[{name}]"
        known = dict(zip([*names, *model._labels], 2 * [*range(model.size)], strict=True))
        if label not in known:
            kind = "a fixed" if label in model.fixed else "an unknown"
            raise ValueError(
                f"{name!r} is {kind} parameter. Those that were fitted are {', '.join(names)}."
            )
        if self._data is None or (isinstance(model, Network) and len(model.layers) > 1):
            raise ValueError(
                "A profile is not available for a network with hidden layers, or for a posterior "
                "that was saved without its data (before format 3). Use .stderr and .predict, or "
                "fit the model again."
            )
        index, w = known[label], self.weights
        if isinstance(model, Parameters):
            objective: Objective = NegativeLogLikelihood(model)
        else:
            data = self._data if self.beta is None else self._data.with_precision(self.beta)
            objective = Objective(model, data, 0.0 if isinstance(model, Network) else self.alpha)
        change = objective.value(w) - 0.5 * w @ (objective.decay * w) - self._error
        if not abs(change) <= 0.01 + objective.rounding(self._error):
            raise ValueError(
                "The function no longer gives what it gave in the fit, so something that it reads "
                "has changed. Take the profile before that, or give each fit a function that holds "
                "its own data, as with functools.partial."
            )
        if isinstance(model, Network):  # whose prior is left out
            plain = minimised(objective, w).raise_failure()
            is_unique = len(Spectrum.of(objective.root(plain.weights)).axes) == w.size
            if not (is_unique and np.all(abs(plain.weights - w) < 3 * self.stderr)):
                raise ValueError(
                    "The data alone do not determine this network's weights, as with a softmax, "
                    "separable classes or redundant inputs. So they have no profile likelihood. "
                    "Use the summary's intervals, which include the prior."
                )
            w = plain.weights
        return profile_interval(
            objective, w, index, self.stderr[index], quantile, bool(self._sandwich)
        )

    def summary(self) -> str:
        """A report of the fit's quality, and of the estimates with their errors and 95% intervals.

        Standard errors have three significant digits, and the other numbers in a row are rounded
        to match. `weights` and `stderr` have every digit.

        >>> line = ag.nn.Model(lambda x, a, b: a + b * x, {"a": 0, "b": 0})
        >>> print(ag.bayes.fit(line, [-2, -1, 0, 1, 2], [1.1, 1.9, 3.2, 3.8, 5.1]).summary())
        data points                       5
        fitted parameters                 2
        degrees of freedom                3
        noise standard deviation          0.1889
        chi-square per degree of freedom  0.0356667
        AIC                               -1.03244
        <BLANKLINE>
        parameter       estimate  standard error                95% interval
        a                 3.0200          0.0845         2.7512       3.2888
        b                 0.9900          0.0597         0.7999       1.1801
        """
        return Text("\n".join(summary_lines(self)))

    def __repr__(self) -> str:
        return f"<Posterior of {self.model!r}; see .summary()>"

    def save(self, path: PathLike) -> None:
        """Write the posterior, its model and its data to one file, which `bayes.load` reads."""
        write_posterior(path, self)


def _names_taken(f: Callable[..., object], names: list[str]) -> list[str]:
    """Those of a model's parameters that `f` asks for."""
    asked = inspect.signature(f).parameters.values()
    for one in asked:
        starred = one.kind in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
        if one.name not in names and one.default is one.empty and not starred:
            raise ValueError(
                f"The function asks for {one.name!r}, which is an unknown parameter. The "
                f"parameters are {', '.join(names)}."
            )
    takes_all = any(one.kind is one.VAR_KEYWORD for one in asked)
    return names if takes_all else [one.name for one in asked if one.name in names]


def load(path: PathLike, *, like: Model | Callable[..., ArrayLike] | None = None) -> Posterior:
    """Read what `Posterior.save` wrote. As in `nn.load`, a function of your own needs `like`.

    A result of `maximum_likelihood` opens without `like`, and needs `like=nll` only for `profile`.

    >>> import tempfile
    >>> line = ag.nn.Model(lambda x, w: w[0] * x, [1.0])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ag.bayes.laplace(line, [1, 2], [1, 2], alpha=0, beta=4).save(f"{folder}/post.npz")
    ...     ag.bayes.load(f"{folder}/post.npz", like=line).precision
    array([[20.]])
    """
    return Posterior(**read_posterior(path, like))
