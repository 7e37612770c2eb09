"""Solutions to the exercises of lesson 13."""

import numpy as np

import autograd_lite as ag


def elasticities(f, p):
    value, gradient = ag.value_and_grad(f)(p)
    return gradient * p / value


def planned_errors(model, p, noise):
    J = ag.jacobian(model)(p)
    return noise * np.sqrt(np.diag(np.linalg.inv(J.T @ J)))
