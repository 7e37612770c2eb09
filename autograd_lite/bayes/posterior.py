"""A Gaussian posterior over a model's weights: predictions, samples, a summary and storage."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..core.support.modes import no_grad
from ..core.support.operands import as_operand
from ..core.support.reading import data_of
from ..nn.data import Array, Seed, as_count, as_deviations, flat_if_single, require_constant
from ..nn.derivatives.jacobians import jacobian_at
from ..nn.derivatives.per_example import is_separable
from ..nn.models import Model
from ..nn.storage import (
    PathLike,
    damage_reported,
    pack_model,
    read_archive,
    unpack_model,
    write_archive,
)
from ..transforms.jacobians import jacobian
from .classes import ClassPrediction, centred, square_roots
from .counts import CountPrediction
from .factors import leaves_determined_space
from .prediction import Prediction
from .priors import Groups
from .summaries import Text, prior_lines, weight_lines

_CHUNK_ELEMENTS = 2_000_000  # of the Jacobian that a prediction holds at one time
_UNBOUNDED = 1e6  # a logit's standard deviation, where nothing determines it
_ARRAYS = ("alpha", "beta", "precision", "_root", "_flat", "_scale")
_NUMBERS = ("gamma", "log_evidence", "temperature", "_targets", "_student", "_weighted")


@dataclass(eq=False, repr=False, kw_only=True)
class Posterior:
    """N(weights, covariance) (5.167), as `bayes.laplace` and `bayes.fit` return it.

    `alpha` is a number or one for each weight, and `beta` a number or one for each output; it is
    None for classes and counts. `gamma` is the effective number of parameters (5.179).
    `log_evidence` is None under a flat prior. `precision` is A / `temperature`, which is 1 except
    where `bayes.fit` has calibrated a classifier.
    `model` is the posterior's own copy, and `warnings` holds those that making it gave.

    >>> line = ag.nn.Model(lambda x, w: w[0] * x, [1.0])
    >>> post = ag.bayes.laplace(line, [1, 1, 1], [1, 1, 2], alpha=1, beta=1)
    >>> post.precision, post.predict([2]).model_std.round(3)
    (array([[4.]]), array([1.]))
    """

    model: Model
    alpha: float | np.ndarray
    beta: float | np.ndarray | None
    gamma: float
    log_evidence: float | None
    precision: np.ndarray
    warnings: tuple[str, ...]
    temperature: float = 1.0
    _root: np.ndarray  # these three are as in Factors
    _flat: np.ndarray
    _scale: np.ndarray
    _targets: float  # N K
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

    def predict(
        self, X: ArrayLike, *, sigma: ArrayLike | None = None
    ) -> Prediction | ClassPrediction | CountPrediction:
        """The distribution of new targets, from the model linearised about the mode (5.169, 5.186).

        If the fitted targets had a `sigma`, give the new ones' too; 0 asks about the curve alone.
        """
        if self._weighted and sigma is None:
            raise ValueError(
                "The fitted targets each had their own sigma, so new ones need theirs: "
                "predict(X, sigma=...). For the uncertainty of the curve alone, give sigma=0."
            )
        if self.beta is None and sigma is not None:
            raise ValueError(
                f"sigma is for regression, but the loss is {self.model.loss}. Omit it."
            )
        model = self.model
        inputs = model._inputs(X)
        a, outputs = model._plain_activations(inputs, self.weights), model._likelihood.outputs
        if model.output == "softmax" and model.loss == "cross_entropy":
            return ClassPrediction(a, self._joint_spread(inputs), model.classes)
        if model.loss == "cross_entropy":
            return ClassPrediction(a, self._spread(inputs, np.positive), model.classes)
        if (model.output, model.loss) == ("exp", "poisson"):
            return CountPrediction(*map(flat_if_single, (a, self._spread(inputs, np.positive))))
        mean, spread = np.array(outputs(a)), self._spread(inputs, outputs)
        if self.beta is None:
            return CountPrediction.from_rates(flat_if_single(mean), flat_if_single(spread))
        noise = as_deviations(1.0 if sigma is None else sigma, a.shape, "sigma") / np.sqrt(
            self.beta
        )
        freedom = self._targets - self.gamma if self._student else np.inf
        return Prediction(
            flat_if_single(mean), flat_if_single(noise), flat_if_single(spread), freedom
        )

    def _slopes(self, X: np.ndarray, head: Callable[[Array], Array]) -> Iterator[np.ndarray]:
        """The derivatives (rows, K, W) of `head` of the activations, for a few rows at a time."""
        model, w = self.model, self.weights
        rows = 1 + _CHUNK_ELEMENTS // (w.size * model._output_width(X))
        rows = rows if is_separable(model, X, w) else len(X)
        return (jacobian_at(model, X[i : i + rows], w, head).T for i in range(0, len(X), rows))

    def _spread(self, X: np.ndarray, head: Callable[[Array], Array]) -> np.ndarray:
        return np.concatenate([self._deviations(g) for g in self._slopes(X, head)])

    def _deviations(self, slopes: np.ndarray) -> np.ndarray:
        """The standard deviation of each function of the weights that has these slopes (..., W)."""
        g = slopes.reshape(-1, slopes.shape[-1])
        loose = leaves_determined_space(g, self._flat, self._scale)
        return np.where(loose, np.inf, np.linalg.norm(g @ self._root, axis=1)).reshape(
            slopes.shape[:-1]
        )

    def _joint_spread(self, X: np.ndarray) -> np.ndarray:
        """A square root (N, K, K) of the covariance of each row's logits, about their mean."""
        parts = []
        for g in self._slopes(X, centred):
            half = (g.reshape(-1, g.shape[2]) @ self._root).reshape(*g.shape[:2], -1)
            parts.append(square_roots(half @ half.mT))
            loose = leaves_determined_space(g, self._flat, self._scale).any(axis=1)
            parts[-1][loose] = _UNBOUNDED * np.eye(g.shape[1])
        return np.concatenate(parts)

    def derived(self, f: Callable[..., ArrayLike]) -> tuple[float | np.ndarray, float | np.ndarray]:
        """The value of a function of the parameters, and its standard error to first order.

        `f` takes them as the model's function does, without x: as one vector, or by name. It may
        leave out names that it does not need, and may return an array.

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
            slopes = jacobian(lambda w: as_operand(at(w)), check=False)(w)
            value, error = np.array(data_of(as_operand(at(w))), float), self._deviations(slopes)
        return (value, error) if value.ndim else (float(value), float(error))

    def sample(self, n: int, *, seed: Seed = None) -> np.ndarray:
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
        return Text("\n".join(self._lines()))

    def _lines(self) -> Iterator[str]:
        model = self.model
        yield f"{model.size} weights, {self._targets:.10g} targets, gamma {self.gamma:.4g}"
        if self.beta is not None:
            noise = ", ".join(f"{x:.4g}" for x in np.ravel(self.beta) ** -0.5)
            yield f"noise standard deviation {noise}" + " times sigma" * self._weighted
        if model.classes is not None:
            yield f"classes {', '.join(map(str, model.classes))}"
        if self.temperature != 1:
            yield f"temperature {self.temperature:.3g}"
        if self.log_evidence is not None:
            yield f"log evidence {self.log_evidence:.6g}"
            yield from prior_lines(model, self.alpha, self._groups, self._relevance)
        yield from weight_lines(model, self.stderr, lambda: self.covariance)
        for message in self.warnings:
            yield f"\nWarning: {message}"

    def __repr__(self) -> str:
        return f"<Posterior of {self.model!r}, gamma {self.gamma:.4g}; see .summary()>"

    def save(self, path: PathLike) -> None:
        """Write the posterior and its model to one file, which `bayes.load` reads."""
        header, arrays = pack_model(self.model)
        header |= {name.lstrip("_"): getattr(self, name) for name in (*_NUMBERS, "warnings")}
        held = {name.lstrip("_"): getattr(self, name) for name in _ARRAYS}
        arrays |= {name: np.asarray(array) for name, array in held.items() if array is not None}
        if self._groups is not None:
            names, index, inputs = self._groups
            header["groups"] = [names, index.tolist(), inputs]
            header["relevance"] = self._relevance
        write_archive(path, "posterior", header, arrays)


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
        shapes: dict[str, list[tuple[int, ...]]] = {
            "alpha": [(), (size,)],
            "beta": [(), (np.size(arrays.get("beta", ())),)],
            "precision": [(size, size)],
            "_root": [(size, rank)],
            "_flat": [(size, size - rank)],
            "_scale": [(size,)],
        }
        if model.loss != "sum_of_squares":
            fields["beta"] = None
        for name in set(_ARRAYS) - set(fields):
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
