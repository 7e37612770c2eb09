"""Solutions to the exercises of lesson 2."""

import numpy as np


def hidden_deltas(z, W, delta):
    return (1 - z**2) * (W.T @ delta)


def weight_gradient(deltas, inputs):
    return deltas.T @ inputs


def central_difference(E, w, step):
    return np.array([(E(w + d) - E(w - d)) / (2 * step) for d in step * np.eye(len(w))])
