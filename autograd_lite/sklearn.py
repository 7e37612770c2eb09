"""`bayes.fit` as scikit-learn estimators: networks with error bars, and nothing to tune."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from . import bayes, nn
from .nn.frames import refuse_dates, require_aligned
from .nn.layers.dense import Activation

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as missing:
    raise ImportError(
        "autograd_lite.sklearn needs scikit-learn 1.6 or later. Run "
        '`pip install ".[sklearn]"` in the autograd_lite folder.'
    ) from missing

__all__ = ["BayesianMLPClassifier", "BayesianMLPRegressor"]


class _BayesianMLP(BaseEstimator):
    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (20,),
        *,
        activation: Activation = "tanh",
        prior: str = "layer",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.prior = prior
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the weights, and the strength of their prior. A refused fit changes nothing."""
        require_aligned(X=X, y=y)
        refuse_dates(X, "X")
        refuse_dates(y, "y")
        before = dict(vars(self))
        try:
            self._fit(X, y)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: ArrayLike, y: ArrayLike) -> None:
        raise NotImplementedError

    def _network(self, outputs: int, output: str) -> nn.MLP:
        sizes = [self.n_features_in_, *np.ravel(self.hidden_layer_sizes).tolist(), outputs]
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        activation = "sigmoid" if self.activation == "logistic" else self.activation
        net = nn.MLP(sizes, activation=activation, output=output, seed=seed)
        if hasattr(self, "feature_names_in_"):
            net.columns = tuple(self.feature_names_in_)
        return net

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        refuse_dates(X, "X")
        return validate_data(self, X, reset=False, dtype=np.float64)


class BayesianMLPRegressor(RegressorMixin, _BayesianMLP):
    """A multilayer perceptron that finds its own weight decay and noise, and gives error bars.

    It standardises X and y itself. `activation` is as in `nn.MLP`, `prior` as in `bayes.fit`, and
    `random_state` draws the first weights. After `fit`, `posterior_` is the `bayes.Posterior`.

    >>> x = np.linspace(0, 6, 40)[:, None]
    >>> y = np.sin(x[:, 0]) + np.random.default_rng(0).normal(0, 0.01, 40)
    >>> model = BayesianMLPRegressor((8,), random_state=0).fit(x, y)
    >>> mean, std = model.predict([[1.5]], return_std=True)
    >>> mean.round(1), std.round(2)
    (array([1.]), array([0.01]))
    """

    def _fit(self, X: ArrayLike, y: ArrayLike) -> None:
        options = {"multi_output": True, "y_numeric": True, "ensure_min_samples": 2}
        inputs, t = validate_data(self, X, y, dtype=np.float64, **options)
        net = self._network(t[0].size, "identity")
        self.posterior_ = bayes.fit(net, inputs, t, prior=self.prior)

    def predict(
        self, X: ArrayLike, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The mean of a new target; with `return_std`, its standard deviation, noise included."""
        inputs = self._checked(X)
        if not return_std:
            return self.posterior_.model.predict(inputs)
        prediction = self.posterior_.predict(inputs)
        assert isinstance(prediction, bayes.Prediction)
        return prediction.mean, prediction.std

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class BayesianMLPClassifier(ClassifierMixin, _BayesianMLP):
    """A multilayer perceptron whose probabilities are averaged over a calibrated posterior.

    The options, and `posterior_`, are those of `BayesianMLPRegressor`.

    >>> x = np.linspace(-1, 1, 30)[:, None]
    >>> model = BayesianMLPClassifier((3,), random_state=0).fit(x, np.where(x[:, 0] > 0, "+", "-"))
    >>> model.predict([[-0.5], [0.5]]).tolist()
    ['-', '+']
    """

    def _fit(self, X: ArrayLike, y: ArrayLike) -> None:
        inputs, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, t = np.unique(labels, return_inverse=True)
        count = len(self.classes_)
        net = self._network(count, "softmax") if count > 2 else self._network(1, "sigmoid")
        if isinstance(self.classes_[0], str):
            net.classes = self.classes_.astype(str)
        self.posterior_ = bayes.fit(net, inputs, t, prior=self.prior)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each of `classes_`, in columns."""
        inputs = self._checked(X)
        p = self.posterior_.predict(inputs).mean
        return p if p.ndim == 2 else np.column_stack([1 - p, p])

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
