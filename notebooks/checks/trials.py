"""Random questions, which follow the chosen ones. They catch an answer that fits only those.

Each function takes a generator, and returns the arguments of one question and its right answer.
"""

import itertools

import numpy as np
from scipy import optimize, signal, special, stats

import autograd_lite as ag

from .marking import trial


def length(rng):
    return int(rng.integers(2, 6))


def numbers(rng, *shape):
    """Of both signs, and short enough to print."""
    return rng.normal(size=shape).round(2) + 0.005


def positive(rng, *shape):
    return rng.uniform(0.2, 3, shape).round(2)


def probabilities(rng, *shape):
    weights = positive(rng, *shape)
    return weights / weights.sum(axis=-1, keepdims=True)


def positive_definite(rng, size):
    factor = numbers(rng, size, size)
    return factor @ factor.T + np.eye(size)


def coupled_function(rng, size):
    """A convex function in which every element affects the derivative by every other."""
    A, shift = np.vstack([np.eye(size), numbers(rng, 2, size) / 2]), numbers(rng, size + 2)

    def f(w):
        return np.sum(np.cosh(A @ w + shift))

    def gradient(w):
        return A.T @ np.sinh(A @ w + shift)

    def hessian(w):
        return A.T * np.cosh(A @ w + shift) @ A

    return f, gradient, hessian


@trial
def path_slope(rng):
    x = float(numbers(rng))
    return [x], 2 * x / np.cosh(x * x) ** 2


@trial
def two_paths(rng):
    x = 3 * float(numbers(rng))
    return [x], 2**0.5 * np.exp(x) * np.sin(x + np.pi / 4)


@trial
def descend(rng):
    bottom, start = numbers(rng, 2).tolist()
    rate, steps = float(positive(rng)) / 20, int(rng.integers(0, 9))

    def valley(w):
        return np.cosh(w - bottom)

    w = start
    for _ in range(steps):
        w -= rate * np.sinh(w - bottom)
    return [valley, start, rate, steps], w


@trial
def hidden_deltas(rng):
    a, delta = numbers(rng, length(rng)), numbers(rng, length(rng))
    W = numbers(rng, len(delta), len(a))
    return [np.tanh(a), W, delta], ag.grad(lambda a: delta @ W @ np.tanh(a))(a)


@trial
def weight_gradient(rng):
    deltas, inputs = (numbers(rng, rows, length(rng)) for rows in [length(rng)] * 2)
    return [deltas, inputs], sum(map(np.outer, deltas, inputs))


@trial
def central_difference(rng):
    w, step = numbers(rng, length(rng)), float(positive(rng)) / 10
    E, _, _ = coupled_function(rng, len(w))
    up, down = ([E(moved) for moved in w + h * np.eye(len(w))] for h in (step, -step))
    return [E, w, step], np.subtract(up, down) / (2 * step)


@trial
def largest_rate(rng):
    H = positive_definite(rng, length(rng))
    return [H], 2 / np.linalg.norm(H, 2)


@trial
def newton_step(rng):
    w = numbers(rng, length(rng))
    E, gradient, hessian = coupled_function(rng, len(w))
    return [E, w], w - np.linalg.inv(hessian(w)) @ gradient(w)


@trial
def penalised_hessian(rng):
    w, decay = numbers(rng, length(rng)), float(positive(rng))
    E, _, hessian = coupled_function(rng, len(w))
    return [E, w, decay], hessian(w) + np.diag(np.full(len(w), decay))


@trial
def decayed_weights(rng):
    X, decay = numbers(rng, length(rng), length(rng)), float(positive(rng))
    t = numbers(rng, len(X))
    return [X, t, decay], X.T @ np.linalg.inv(X @ X.T + decay * np.eye(len(X))) @ t


@trial
def best_step(rng):
    errors, patience = (rng.integers(0, 6, 12) - np.arange(12.0) // 2).tolist(), length(rng) - 1
    bests = [int(np.argmin(errors[: step + 1])) for step in range(12)]  # a tie is no gain
    stops = (best for step, best in enumerate(bests) if step - best >= patience)
    return [errors, patience], next(stops, bests[-1])


@trial
def feature_map(rng):
    kernel = numbers(rng, length(rng) - 1, length(rng) - 1)
    image = numbers(rng, *[n + length(rng) - 2 for n in kernel.shape])
    return [image, kernel], signal.correlate2d(image, kernel, "valid")


@trial
def max_pool(rng):
    size, rows, columns = (length(rng) - 1 for _ in range(3))
    image = numbers(rng, rows * size, columns * size) - 1
    bands = np.split(image, rows)
    return [image, size], [[block.max() for block in np.hsplit(x, columns)] for x in bands]


@trial
def count_weights(rng):
    channels, size, inputs = rng.integers(1, 9, 3).tolist()
    return [channels, size, inputs], channels * inputs * size**2 + channels


@trial
def predictive_std(rng):
    g, beta = numbers(rng, length(rng)), float(positive(rng))
    A = positive_definite(rng, len(g))
    return [g, A, beta], (g @ np.linalg.inv(A) @ g + 1 / beta) ** 0.5


@trial
def coverage(rng):
    mean, std = numbers(rng, 300), positive(rng, 300)
    errors = rng.choice([0.5, 1.5, 1.7, 1.94, 1.98, 2.1, 3], 300)  # none is near the edge
    t = mean + std * errors * rng.choice([-1, 1], 300)
    return [mean, std, t], np.mean(errors < stats.norm.ppf(0.975))


@trial
def well_determined(rng):
    eigenvalues, alpha = positive(rng, length(rng)) ** 3, float(positive(rng))
    return [eigenvalues, alpha], len(eigenvalues) - np.sum(alpha / (alpha + eigenvalues))


@trial
def softplus_rule(rng):
    g, x = float(numbers(rng)), 5 * float(numbers(rng))
    return [g, np.logaddexp(0, x), x], g * special.expit(x)


@trial
def cumsum_rule(rng):
    g, x = numbers(rng, 2, length(rng))
    return [g, np.cumsum(x), x], g @ np.tri(len(g))


@trial
def sensitivity(rng):
    k = float(positive(rng))
    return [k], -2 / (1 + 2 * k) ** 2


@trial
def standard_errors(rng):
    nll, gradient, hessian = coupled_function(rng, size := length(rng))
    p = optimize.root(gradient, np.zeros(size), jac=hessian).x
    return [nll, p], np.linalg.inv(hessian(p)).diagonal() ** 0.5


@trial
def error_of(rng):
    p = numbers(rng, length(rng))
    (f, gradient, _), covariance = coupled_function(rng, len(p)), positive_definite(rng, len(p))
    return [f, p, covariance], np.linalg.norm(gradient(p) @ np.linalg.cholesky(covariance))


@trial
def matmul_shares(rng):
    g, A, B = numbers(rng, 3, *[length(rng)] * 2)
    return [g, A, B], ag.grad(lambda A, B: np.sum(g * (A @ B)), (0, 1))(A, B)


@trial
def unbroadcast(rng):
    share = numbers(rng, *rng.integers(2, 4, length(rng) - 1))
    shape = tuple(n if rng.random() < 0.5 else 1 for n in share.shape[rng.integers(3) :])
    return [share, shape], ag.grad(lambda x: np.sum(share * x))(np.zeros(shape))


@trial
def softmax(rng):
    scores = numbers(rng, rows := length(rng), length(rng)) + 1000 * numbers(rng, rows, 1)
    scores[0, 0] += 2000 * numbers(rng)
    return [scores], special.softmax(scores, axis=1)


@trial
def moderated(rng):
    mean, variance = 3 * float(numbers(rng)), float(positive(rng)) ** 3
    return [mean, variance], special.expit(mean * (1 + np.pi * variance / 8) ** -0.5)


@trial
def decide(rng):
    p = probabilities(rng, 20, length(rng)) ** 4
    p, costs = p / p.sum(axis=1, keepdims=True), positive(rng, p.shape[1], length(rng))
    return [p, costs], [np.argmin([row @ column for column in costs.T]) for row in p]


def mixture(rng):
    size = length(rng)
    return probabilities(rng, size), numbers(rng, size), positive(rng, size)


@trial
def mixture_loss(rng):
    (proportions, means, deviations), t = mixture(rng), float(numbers(rng))
    each = stats.norm.logpdf(t, means, deviations)
    return [proportions, means, deviations, t], -special.logsumexp(each, b=proportions)


@trial
def mixture_std(rng):
    proportions, means, deviations = mixture(rng)
    variance = proportions @ (means**2 + deviations**2) - (proportions @ means) ** 2
    return [proportions, means, deviations], variance**0.5


@trial
def likeliest_branch(rng):
    proportions = rng.dirichlet(np.ones(length(rng)), length(rng))
    means = numbers(rng, *proportions.shape)
    rows = zip(proportions, means, strict=True)
    return [proportions, means], [max(zip(*row, strict=True))[1] for row in rows]


@trial
def pair_table(rng):
    size = length(rng) + 1
    ids = rng.integers(size - 1, size=12)  # the last letter never occurs
    pairs = list(itertools.pairwise(ids))
    counts = [[1 + pairs.count((i, j)) for j in range(size)] for i in range(size)]
    return [ids, size], counts / np.sum(counts, axis=1, keepdims=True)


@trial
def cross_entropy(rng):
    scores = numbers(rng, length(rng), length(rng))
    targets = rng.integers(scores.shape[1], size=len(scores))
    terms = [special.logsumexp(row) - row[k] for row, k in zip(scores, targets, strict=True)]
    return [scores, targets], np.mean(terms)


@trial
def tempered(rng):
    p, temperature = probabilities(rng, length(rng)), float(positive(rng))
    return [p, temperature], special.softmax(np.log(p) / temperature)


@trial
def elasticities(rng):
    p = numbers(rng, length(rng))
    f, gradient, _ = coupled_function(rng, len(p))
    return [f, p], gradient(p) * p / f(p)


@trial
def planned_errors(rng):
    p, noise = numbers(rng, length(rng)), float(positive(rng))
    A = numbers(rng, len(p) + length(rng), len(p)) / 2

    def model(p):
        return np.exp(A @ p)

    return [model, p, noise], noise * np.linalg.norm(np.linalg.pinv(model(p)[:, None] * A), axis=1)
