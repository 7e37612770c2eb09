"""A Gaussian posterior over a model's weights: predictions, samples, a summary and storage."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..nn.data import as_count, as_deviations, as_inputs
from ..nn.jacobians import jacobian_at
from ..nn.models import Model
from ..nn.networks import Network
from ..nn.storage import (
    PathLike,
    damage_reported,
    pack_model,
    read_archive,
    unpack_model,
    write_archive,
)
from ..nn.sweeps import is_separable
from .factors import leaves_determined_space
from .prediction import Prediction
from .priors import Groups, weight_groups

_CHUNK_ELEMENTS = 2_000_000  # of the Jacobian that a prediction holds at one time
_MOST_LISTED = 30  # weights, or correlations, in a summary
_STRONG = 0.9  # a correlation worth listing
_ARRAYS = ("alpha", "beta", "precision", "_root", "_flat", "_scale")
_NUMBERS = ("gamma", "log_evidence", "_targets", "_student", "_weighted")


class _Text(str):
    """Text that a notebook or the prompt shows as lines, even without `print`."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(eq=False, repr=False, kw_only=True)
class Posterior:
    """N(weights, covariance) (5.167), as `bayes.laplace` and `bayes.fit` return it.

    `alpha` is a number or one for each weight, and `beta` a number or one for each output. `gamma`
    is the effective number of parameters (5.179). `log_evidence` is None under a flat prior.
    `model` is the posterior's own copy, and `warnings` holds those that making it gave.

    >>> line = ag.nn.Model(lambda x, w: w[0] * x, [1.0])
    >>> post = ag.bayes.laplace(line, [1, 1, 1], [1, 1, 2], alpha=1, beta=1)
    >>> post.precision, post.predict([2]).model_std.round(3)
    (array([[4.]]), array([1.]))
    """

    model: Model
    alpha: Any
    beta: Any
    gamma: float
    log_evidence: float | None
    precision: np.ndarray
    warnings: tuple[str, ...]
    _root: np.ndarray  # these three are as in Factors
    _flat: np.ndarray
    _scale: np.ndarray
    _targets: int  # N K
    _student: bool  # whether beta is the estimate that makes predictions Student's
    _weighted: bool  # whether each target had its own sigma
    _groups: Groups | None
    _relevance: dict[str, float] | None = None

    @property
    def weights(self) -> np.ndarray:
        """The mode, (W,)."""
        return self.model.weights

    @property
    def covariance(self) -> np.ndarray:
        """The inverse of `precision`. It is infinite among weights that nothing determines."""
        free = self._undetermined()
        return np.where(np.outer(free, free), np.inf, self._root @ self._root.T)

    @property
    def stderr(self) -> np.ndarray:
        """Each weight's standard error, (W,)."""
        return np.where(self._undetermined(), np.inf, np.linalg.norm(self._root, axis=1))

    def _undetermined(self) -> np.ndarray:
        return leaves_determined_space(np.eye(self.model.size), self._flat, self._scale)

    @property
    def relevance(self) -> dict[str, float]:
        """After `fit(..., prior="ard")`: the inputs, most relevant first.

        An input's relevance is how far its links move the fitted outputs, over the largest such.
        """
        if not self._relevance:
            raise AttributeError("Only bayes.fit(net, X, t, prior='ard') ranks the inputs.")
        return dict(self._relevance)

    def predict(self, X: Any, *, sigma: Any = None) -> Prediction:
        """The distribution of new targets, from the model linearised about the mode (5.169).

        If the fitted targets had a `sigma`, give the new ones' too; 0 asks about the curve alone.
        """
        if self._weighted and sigma is None:
            raise ValueError(
                "The fitted targets each had their own sigma, so new ones need theirs: "
                "predict(X, sigma=...). For the uncertainty of the curve alone, give sigma=0."
            )
        model, w = self.model, self.weights
        X = as_inputs(model, X)
        mean = model.predict(X)
        shape = mean.reshape(len(X), -1).shape
        noise = as_deviations(1.0 if sigma is None else sigma, shape, "sigma") / np.sqrt(self.beta)
        rows = 1 + _CHUNK_ELEMENTS // (w.size * shape[1]) if is_separable(model, X, w) else len(X)
        spread = np.empty(shape)
        for first in range(0, len(X), rows):
            g = jacobian_at(model, X[first : first + rows], w, model._finish).T.reshape(-1, w.size)
            part = np.linalg.norm(g @ self._root, axis=1)
            part[leaves_determined_space(g, self._flat, self._scale)] = np.inf
            spread[first : first + rows] = part.reshape(-1, shape[1])
        freedom = self._targets - self.gamma if self._student else np.inf
        return Prediction(mean, noise.reshape(mean.shape), spread.reshape(mean.shape), freedom)

    def sample(self, n: int, *, seed: Any = None) -> np.ndarray:
        """`n` weight vectors from N(weights, covariance), as (n, W).

        For a network's error bars use `predict`: these samples stray off its curved valleys.
        """
        n = as_count("n", n, 0)
        if self._flat.size:
            raise ValueError(
                "This posterior cannot be sampled: the data cannot identify some weights, so their "
                "variance is infinite. Give them a prior, with alpha above 0."
            )
        return self.weights + np.random.default_rng(seed).normal(size=(n, len(self._root))) @ (
            self._root.T
        )

    def summary(self) -> str:
        """A report: the noise, evidence, priors, standard errors and strong correlations."""
        return _Text("\n".join(self._lines()))

    def _lines(self) -> Iterator[str]:
        noise = ", ".join(f"{x:.4g}" for x in np.ravel(self.beta) ** -0.5)
        yield f"{self.model.size} weights, {self._targets} targets, gamma {self.gamma:.4g}"
        yield f"noise standard deviation {noise}" + " times sigma" * self._weighted
        if self.log_evidence is not None:
            yield f"log evidence {self.log_evidence:.6g}"
        yield from self._prior_lines()
        if self.model.size <= _MOST_LISTED or not isinstance(self.model, Network):
            yield from self._weight_lines()
        for message in self.warnings:
            yield f"\nWarning: {message}"

    def _prior_lines(self) -> Iterator[str]:
        groups = self._groups or weight_groups(self.model, "single")
        alpha, width = np.broadcast_to(self.alpha, self.model.size), max(map(len, groups.names))
        if groups.inputs:
            yield "\ninputs by relevance"
            for name, share in self.relevance.items():
                yield f"  {name:<{width}}  {share:.3f}  {'#' * round(20 * share)}".rstrip()
        if self.log_evidence is not None and (self._groups or np.ndim(self.alpha) == 0):
            yield "\nalpha"
            for group in np.unique(groups.of_weight):
                yield f"  {groups.names[group]:<{width}}  {alpha[groups.of_weight == group][0]:.4g}"

    def _weight_lines(self) -> Iterator[str]:
        stderr = self.stderr
        yield f"\n{'parameter':<10}{'value':>18}{'standard error':>18}"
        for i, value in enumerate(self.weights):
            yield f"{f'w[{i}]':<10}{value:>18.10g}{stderr[i]:>18.5g}"
        with np.errstate(invalid="ignore"):
            correlation = np.triu(self.covariance / stderr / stderr[:, None], 1)
        pairs = np.argwhere(abs(correlation) >= _STRONG)
        if len(pairs):
            yield "\nstrong correlations"
        for i, j in sorted(pairs, key=lambda pair: -abs(correlation[*pair]))[:_MOST_LISTED]:
            yield f"  w[{i}], w[{j}]  {correlation[i, j]:+.4f}"
        if len(pairs) > _MOST_LISTED:
            yield f"  and {len(pairs) - _MOST_LISTED} more"

    def __repr__(self) -> str:
        return f"<Posterior of {self.model!r}, gamma {self.gamma:.4g}; see .summary()>"

    def save(self, path: PathLike) -> None:
        """Write the posterior and its model to one file, which `bayes.load` reads."""
        header, arrays = pack_model(self.model)
        header |= {name.lstrip("_"): getattr(self, name) for name in (*_NUMBERS, "warnings")}
        arrays |= {name.lstrip("_"): np.asarray(getattr(self, name)) for name in _ARRAYS}
        if self._groups is not None:
            names, index, inputs = self._groups
            header["groups"] = [names, index.tolist(), inputs]
            header["relevance"] = self._relevance
        write_archive(path, "posterior", header, arrays)


def load(path: PathLike, *, like: Model | None = None) -> Posterior:
    """Read what `Posterior.save` wrote. As in `nn.load`, a function of yours needs `like`.

    >>> import tempfile
    >>> line = ag.nn.Model(lambda x, w: w[0] * x, [1.0])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ag.bayes.laplace(line, [1, 2], [1, 2], alpha=0, beta=4).save(f"{folder}/post.npz")
    ...     ag.bayes.load(f"{folder}/post.npz", like=line).precision
    array([[20.]])
    """
    header, arrays = read_archive(path, "posterior")
    model = unpack_model(path, header, arrays, like)
    with damage_reported(path):
        fields = {name: header[name.lstrip("_")] for name in _NUMBERS}
        size, rank = model.size, arrays["root"].shape[1]
        shapes = {
            "alpha": [(), (size,)],
            "beta": [(), (arrays["beta"].size,)],
            "precision": [(size, size)],
            "_root": [(size, rank)],
            "_flat": [(size, size - rank)],
            "_scale": [(size,)],
        }
        for name in _ARRAYS:
            array = arrays[name.lstrip("_")]
            if array.shape not in shapes[name] or not np.isfinite(array).all():
                raise ValueError(f"{name} has the wrong shape, {array.shape}, or is not finite")
            fields[name] = array if array.ndim else float(array)
        groups = None
        if "groups" in header:
            names, index, inputs = header["groups"]
            groups = Groups(names, np.array(index), inputs)
            fields["_relevance"] = header["relevance"] if inputs else None
        return Posterior(model=model, warnings=tuple(header["warnings"]), _groups=groups, **fields)
