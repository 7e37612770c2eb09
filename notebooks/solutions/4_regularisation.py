"""Solutions to the exercises of lesson 4."""

import numpy as np


def decayed_weights(X, t, decay):
    return np.linalg.solve(X.T @ X + decay * np.eye(X.shape[1]), X.T @ t)


def best_step(errors, patience):
    best = 0
    for step, error in enumerate(errors):
        if error < errors[best]:
            best = step
        if step - best >= patience:
            break
    return best
