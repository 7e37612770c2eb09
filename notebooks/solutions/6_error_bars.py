"""Solutions to the exercises of lesson 6."""

import numpy as np


def predictive_std(g, A, beta):
    return np.sqrt(1 / beta + g @ np.linalg.solve(A, g))


def coverage(mean, std, t):
    return np.mean(abs(t - mean) < 1.96 * std)


def well_determined(eigenvalues, alpha):
    return np.sum(eigenvalues / (alpha + eigenvalues))
