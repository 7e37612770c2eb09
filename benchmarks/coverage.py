"""Local coverage by simulation: how often bayes.fit's 95% intervals hold the truth, place by place.

Each story draws a data set, fits it with the default settings, and says for each place what share
of the intervals there held. An average over all places would hide a failure in any one.
"""

import warnings
from functools import partial

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, softmax

from autograd_lite import bayes, nn

from .harness import Row, show

NEW = 1000


def holds(interval, truth):
    return (interval[0] <= truth) & (truth <= interval[1])


def by_place(inside, X, prefix=""):
    """The tenth of the points that is nearest the centre, and the tenth that is farthest."""
    order = np.argsort(np.linalg.norm(X, axis=1))
    centre, edges = order[: len(X) // 10], order[-len(X) // 10 :]
    return {f"{prefix}centre": inside[centre].mean(), f"{prefix}edges": inside[edges].mean()}


def parameters_held(post, truth):
    """By the intervals that the summary prints."""
    rows = post.summary().partition("95% interval\n")[2].splitlines()[: len(truth)]
    ends = np.array([row.split()[3:5] for row in rows], float)
    return {"parameters": holds(ends.T, truth).mean()}


def regression(f, noise, inputs, rows, hidden, rng):
    X = rng.uniform(-1, 1, (rows + NEW, inputs))
    y, sigma = f(*X.T), noise(*X.T) + 0 * f(*X.T)
    t = y + sigma * rng.normal(size=y.shape)
    net = nn.MLP([inputs, *hidden, y[0].size], seed=rng)
    p = bayes.fit(net, X[NEW:], t[NEW:]).predict(X[:NEW])
    inside = holds(p.interval(), t[:NEW])
    found = by_place(inside, X[:NEW])
    found |= by_place(abs(p.mean - y[:NEW]) < 1.96 * p.model_std, X[:NEW], "curve at the ")
    if np.ptp(sigma):
        order = np.argsort(sigma[:NEW].ravel(), kind="stable")
        found["noisiest tenth"] = inside.ravel()[order[-len(order) // 10 :]].mean()
    return found


def linear(slopes, rows, rng):
    X = 50 + 10 * rng.normal(size=(rows, len(slopes)))
    post = bayes.fit(nn.MLP([len(slopes), 1], seed=rng), X, 3 + X @ slopes + rng.normal(size=rows))
    return parameters_held(post, [*slopes, 3])


def decay(x, size, rate, floor):
    return size * np.exp(-rate * x) + floor


def parametric(noise, rows, rng):
    x, truth = np.linspace(0, 4, rows), {"size": 10.0, "rate": 1.0, "floor": 0.5}
    y = decay(x, **truth)
    post = bayes.fit(nn.Model(decay, truth), x, y + noise(y, rng))
    inside = holds(post.predict(x).interval(), y + noise(y, rng))
    found = {"first tenth": inside[: rows // 10].mean(), "last tenth": inside[-rows // 10 :].mean()}
    return found | parameters_held(post, [*truth.values()])


def serial(y, rng):
    return lfilter([0.2], [1, -0.7], rng.normal(size=len(y) + 50))[50:]


def counts(shape, hidden, rng):
    X = rng.uniform(-1, 1, (300 + NEW, 1))
    rate = 30 * np.exp(np.sin(3 * X[:, 0]) if hidden else X[:, 0])
    t = rng.negative_binomial(shape, shape / (shape + rate))
    post = bayes.fit(nn.MLP([1, *hidden, 1], output="exp", seed=rng), X[NEW:], t[NEW:])
    p = post.predict(X[:NEW])
    inside = holds(p.interval(), t[:NEW])
    found = {"noisiest tenth": inside[np.argsort(rate[:NEW])[-NEW // 10 :]].mean()}
    found |= by_place(abs(p.mean - rate[:NEW]) < 1.96 * p.model_std, X[:NEW], "rate at the ")
    return found if hidden else found | parameters_held(post, [1, np.log(30)])


def classes(chance, inputs, rows, hidden, rng):
    X = rng.normal(size=(rows + NEW, inputs))
    p = chance(*X.T)
    draws = rng.random(len(X))
    labels = draws < p if p.ndim == 1 else np.sum(draws[:, None] > p.cumsum(axis=1), axis=1)
    output = "sigmoid" if p.ndim == 1 else "softmax"
    net = nn.MLP([inputs, *hidden, p[0].size], output=output, seed=rng)
    inside = holds(bayes.fit(net, X[NEW:], labels[NEW:]).predict(X[:NEW]).interval(), p[:NEW])
    margin = abs(p[:NEW] - 0.5)
    return {
        "probabilities from 0.2 to 0.8": inside[margin < 0.3].mean(),
        "others from 0.02 to 0.98": inside[(margin > 0.3) & (margin < 0.48)].mean(),
    }


def curved_classes(rng):
    x, new = rng.uniform(-1, 1, 200), np.linspace(-1, 1, NEW)
    net = nn.MLP([1, 8, 1], output="sigmoid", seed=rng)
    post = bayes.fit(net, x, rng.random(200) < expit(2 * np.sin(3 * x)))
    inside = holds(post.predict(new).interval(), expit(2 * np.sin(3 * new)))
    return by_place(inside, new[:, None], "probability at the ")


def wave(x, *others):
    return np.sin(3 * x)


def surface(x, y, z, *others):
    return np.sin(2 * x) + y * z


def three(x, y):
    return softmax(np.c_[2 * x, 2 * y, 2 - x**2 - y**2], axis=1)


# Each story, and how many data sets it draws.
STORIES = {
    "A line, N = 50": (partial(regression, lambda x: 2 * x, lambda x: 1, 1, 50, []), 400),
    "Five slopes, of which four are near 0": (partial(linear, [0.2, 0.01, 0, -0.02, 0], 80), 300),
    "One slope near 0": (partial(linear, [0.02], 40), 400),
    "A wave, N = 100": (partial(regression, wave, lambda x: 0.2, 1, 100, [10]), 150),
    "A faint wave": (partial(regression, lambda x: wave(x) / 3, lambda x: 1, 1, 100, [10]), 150),
    "A wave whose noise grows 20-fold": (
        partial(regression, wave, lambda x: 0.1 * np.exp(1.5 * x), 1, 200, [10]),
        150,
    ),
    "A wave with a noisy stretch": (
        partial(regression, wave, lambda x: 0.1 + 0.4 * np.exp(-20 * x**2), 1, 300, [10]),
        150,
    ),
    "Five inputs, one of which sets the noise": (
        partial(regression, surface, lambda *x: 0.2 + 0.15 * x[3], 5, 500, [20]),
        15,
    ),
    "Two outputs with different noise levels": (
        partial(regression, lambda x: np.c_[wave(x), x**2], lambda x: [0.02, 0.5], 1, 100, [10]),
        150,
    ),
    "A decay, N = 20": (partial(parametric, lambda y, rng: rng.normal(0, 0.3, len(y)), 20), 500),
    "A decay with 10% errors": (partial(parametric, lambda y, rng: rng.normal(0, y / 10), 60), 400),
    "A decay with AR(1) noise": (partial(parametric, serial, 200), 400),
    "Overdispersed counts, linear": (partial(counts, 3, []), 200),
    "Overdispersed counts, a network": (partial(counts, 5, [8]), 100),
    "Logistic classes, linear": (partial(classes, lambda x, y: expit(2 * x - y), 2, 150, []), 150),
    "Logistic classes, a network": (
        partial(classes, lambda x, y, z: expit(2 * x - y), 3, 200, [10]),
        25,
    ),
    "A ring": (partial(classes, lambda x, y: expit(5 - 3 * (x**2 + y**2)), 2, 400, [10]), 25),
    "A wavy border": (
        partial(classes, lambda x, y: expit(3 * (np.sin(2 * x) - y)), 2, 300, [10]),
        25,
    ),
    "A probability that bends near the edges": (curved_classes, 100),
    "Three classes": (partial(classes, three, 2, 300, [10]), 20),
}


def run(names=STORIES) -> list[Row]:
    rows = []
    for name in names:
        story, count = STORIES[name]
        with warnings.catch_warnings(action="ignore"):
            found = [story(np.random.default_rng([7, seed])) for seed in range(count)]
        shares = {place: np.mean([each[place] for each in found]) for place in found[0]}
        result = "; ".join(f"{place} {share:.1%}" for place, share in shares.items())
        rows.append(Row(name, result, "90 to 99%", all(0.9 <= x <= 0.99 for x in shares.values())))
    return rows


if __name__ == "__main__":
    show(run())
