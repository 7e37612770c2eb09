"""Whether bayes.fit's error bars are honest on varied data, beside the textbook procedure."""

import time
import warnings
from functools import partial

import numpy as np
from sklearn import datasets

from autograd_lite import bayes, nn

from . import plain_evidence
from .harness import Row, show

HELD_OUT = 1000
SEEDS = 3


def ours(X, t, hidden, seed):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The fit has collapsed")  # rightly, on pure noise
        post = bayes.fit(nn.MLP([X.shape[1], hidden, t[0].size], seed=seed), X, t)

    def predict(X):
        p = post.predict(X)
        return p.mean, p.std

    return predict


def plain(X, t, hidden, seed):
    """The textbook procedure, with a network for each output."""
    fits = [plain_evidence.fit(X, column, hidden, seed) for column in t.reshape(len(t), -1).T]
    return lambda X: np.stack([f(X) for f in fits], axis=-1).reshape(2, len(X), *t.shape[1:])


def scores(fit, X, t, held_out, hidden, seed):
    """Held-out RMSE, log-likelihood and coverage of 95% intervals, and the time."""
    start = time.perf_counter()
    predict = fit(np.delete(X, held_out, 0), np.delete(t, held_out, 0), hidden, seed)
    mean, std = predict(X[held_out])
    seconds = time.perf_counter() - start
    errors = mean - t[held_out]
    log_likelihood = -((errors / std) ** 2) / 2 - np.log(std * np.sqrt(2 * np.pi))
    covered = np.abs(errors) < 1.96 * std
    return np.sqrt(np.mean(errors**2)), log_likelihood.mean(), covered.mean(), seconds


def synthetic(f, inputs, rows, noise, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows + HELD_OUT, inputs))
    y = f(*X.T)
    t = y + (noise(*X.T) if callable(noise) else noise) * rng.normal(size=y.shape)
    return X, t, np.arange(HELD_OUT)


def friedman(make, rows, noise, seed):
    return *make(rows + HELD_OUT, noise=noise, random_state=seed), np.arange(HELD_OUT)


def diabetes(seed):
    X, t = datasets.load_diabetes(return_X_y=True)
    return X, t, np.random.default_rng(seed).permutation(len(t))[300:]


def wave(x):
    return np.sin(3 * x)


PANEL = {
    "diabetes, N = 300": diabetes,
    "Friedman 1, N = 200": partial(friedman, datasets.make_friedman1, 200, 1.0),
    "Friedman 1, N = 60 with 241 weights": partial(friedman, datasets.make_friedman1, 60, 1.0),
    "Friedman 2, N = 200": partial(friedman, datasets.make_friedman2, 200, 125.0),
    "Friedman 3, N = 1000": partial(friedman, datasets.make_friedman3, 1000, 0.1),
    "slow sinusoid, N = 30": partial(synthetic, wave, 1, 30, 0.2),
    "fast sinusoid, N = 120": partial(synthetic, lambda x: wave(4 * x), 1, 120, 0.2),
    "uneven noise, N = 200": partial(synthetic, wave, 1, 200, lambda x: 0.2 + 0.15 * x),
    "nearly no noise, N = 150": partial(synthetic, lambda x, y: wave(x) * y, 2, 150, 1e-3),
    "pure noise, N = 100": partial(synthetic, lambda *x: 0 * x[0], 5, 100, 1.0),
    "three outputs, N = 100": partial(
        synthetic, lambda x, y: np.c_[wave(x), x * y, y**2], 2, 100, np.array([0.1, 0.02, 0.3])
    ),
}


def run() -> list[Row]:
    rows = []
    for name, make in PANEL.items():
        found, peer = (
            np.mean([scores(fit, *make(seed), 20, seed) for seed in range(SEEDS)], axis=0)
            for fit in (ours, plain)
        )
        result = (
            f"cover {found[2]:.1%} (textbook {peer[2]:.1%}); log-likelihood {found[1]:.2f} "
            f"({peer[1]:.2f}); RMSE {found[0]:.3g} ({peer[0]:.3g})"
        )
        rows.append(Row(f"95% intervals: {name}", result, "90%", found[2] >= 0.9))
    return rows


if __name__ == "__main__":
    show(run())
