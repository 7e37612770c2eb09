"""The held-out log loss of bayes.fit's classifiers, beside two of scikit-learn's."""

import warnings
from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from autograd_lite.sklearn import BayesianMLPClassifier

from .harness import Row, show

HELD_OUT = 1000
SEEDS = (10, 11)


def real(load, rows, seed):
    return *load(return_X_y=True), rows


def digits(classes, rows, seed):
    X, t = datasets.load_digits(return_X_y=True)
    return X[np.isin(t, classes)], t[np.isin(t, classes)], rows


def diabetes(seed):
    X, t = datasets.load_diabetes(return_X_y=True)
    return X, t > np.median(t), 220


def made(make, rows, seed, **options):
    return *make(n_samples=rows + HELD_OUT, random_state=seed, **options), rows


PANEL = {
    "iris": partial(real, datasets.load_iris, 90),
    "wine": partial(real, datasets.load_wine, 100),
    "breast cancer": partial(real, datasets.load_breast_cancer, 300),
    "digits 3 and 8": partial(digits, [3, 8], 170),
    "diabetes, above the median": diabetes,
    "clean moons": partial(made, datasets.make_moons, 150, noise=0.12),
    "noisy moons": partial(made, datasets.make_moons, 150, noise=0.3),
    "circles": partial(made, datasets.make_circles, 150, noise=0.15, factor=0.5),
    "four overlapping blobs": partial(made, datasets.make_blobs, 120, centers=4, cluster_std=2.5),
    "clusters, 5% mislabelled": partial(
        made, datasets.make_classification, 200, n_features=10, n_informative=4, flip_y=0.05
    ),
    "three shells": partial(made, datasets.make_gaussian_quantiles, 200, n_features=3),
}


def losses(make, seed):
    """Ours, a standardised MLPClassifier's and LogisticRegressionCV's, all with their defaults."""
    X, t, rows = make(seed)
    X, X_test, t, t_test = train_test_split(X, t, train_size=rows, stratify=t, random_state=seed)
    peers = MLPClassifier(random_state=seed), LogisticRegressionCV(scoring="neg_log_loss")
    models = [BayesianMLPClassifier(random_state=seed)]
    models += [make_pipeline(StandardScaler(), peer) for peer in peers]
    with warnings.catch_warnings(action="ignore"):  # MLPClassifier seldom converges
        return [log_loss(t_test, model.fit(X, t).predict_proba(X_test)) for model in models]


def run() -> list[Row]:
    table = np.array([np.mean([losses(make, s) for s in SEEDS], axis=0) for make in PANEL.values()])
    ratios = table[:, :1] / table[:, 1:]
    rows = [
        Row(
            f"Log loss: {name}",
            "{:.3f} (MLPClassifier {:.3f}, LogisticRegressionCV {:.3f})".format(*found),
            "at most 1.25 of MLPClassifier's",
            ratio <= 1.25,
        )
        for name, found, ratio in zip(PANEL, table, ratios[:, 0], strict=True)
    ]
    network, linear = np.exp(np.log(ratios).mean(axis=0))
    result = f"{network:.2f} of MLPClassifier's, and {linear:.2f} of LogisticRegressionCV's"
    return [*rows, Row("Log loss: geometric mean", result, "at most 0.9", network <= 0.9)]


if __name__ == "__main__":
    show(run())
