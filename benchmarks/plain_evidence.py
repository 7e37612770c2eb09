"""The textbook evidence procedure for one tanh layer, in hand-written NumPy: the peer of bayes.fit.

Standardised data; one alpha for each weight matrix and bias, starting at 1, and beta starting at
10; 30 rounds, each of 5 Levenberg-Marquardt steps and then MacKay's re-estimation.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve


def fit(X, t, hidden, seed, rounds=30):
    """A function from new inputs to the predictive means and standard deviations."""
    centre, spread, t_centre, t_spread = X.mean(axis=0), X.std(axis=0), t.mean(), t.std()
    X, t = (X - centre) / spread, (t - t_centre) / t_spread
    sizes = [hidden * X.shape[1], hidden, hidden, 1]
    group, identity = np.repeat(range(4), sizes), np.eye(sum(sizes))

    def forward(X, w):
        W1, b1, W2, b2 = np.split(w, np.cumsum(sizes[:-1]))
        z = np.tanh(X @ W1.reshape(hidden, -1).T + b1)
        return z @ W2 + b2, z, W2

    def linearise(X, w):
        y, z, W2 = forward(X, w)
        delta = (1 - z**2) * W2
        links = (delta[:, :, None] * X[:, None]).reshape(len(X), -1)
        return y, np.hstack([links, delta, z, np.ones((len(X), 1))])

    def objective(y, w):
        return beta * np.sum((y - t) ** 2) + alpha @ w**2

    def posterior():
        y, J = linearise(X, w)
        return y, cho_solve(cho_factor(beta * (J.T @ J) + np.diag(alpha)), identity)

    w = np.random.default_rng(seed).normal(size=len(group))
    w *= np.array([X.shape[1] ** -0.5, 0.1, hidden**-0.5, 0.0])[group]
    alpha, beta, damping = np.ones(len(w)), 10.0, 1.0
    for _ in range(rounds):
        for _ in range(5):
            y, J = linearise(X, w)
            A, gradient = beta * (J.T @ J) + np.diag(alpha), beta * ((y - t) @ J) + alpha * w
            for _ in range(20):
                trial = w - cho_solve(cho_factor(A + damping * identity), gradient)
                if objective(forward(X, trial)[0], trial) < objective(y, w):
                    w, damping = trial, damping / 3
                    break
                damping = min(4 * damping, 1e12)
        y, covariance = posterior()
        gamma = np.bincount(group, 1 - alpha * np.diag(covariance))
        alpha = np.clip(gamma / np.maximum(np.bincount(group, w**2), 1e-300), 1e-6, 1e8)[group]
        beta = min((len(t) - gamma.sum()) / np.sum((y - t) ** 2), 1e8)
    covariance = posterior()[1]

    def predict(X):
        y, J = linearise((X - centre) / spread, w)
        variance = 1 / beta + np.sum(J @ covariance * J, axis=1)
        return t_centre + t_spread * y, t_spread * np.sqrt(variance)

    return predict
