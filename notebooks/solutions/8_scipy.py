"""Solutions to the exercises of lesson 8."""

import autograd_lite as ag
import autograd_lite.numpy as np
from autograd_lite.scipy.integrate import odeint


def sensitivity(k):
    def left(k):
        return odeint(lambda y, t: -k * y**2, [1.0], [0.0, 2.0])[-1, 0]

    return ag.grad(left)(k)


def standard_errors(nll, p):
    return np.sqrt(np.diag(np.linalg.inv(ag.hessian(nll)(p))))


def error_of(f, p, covariance):
    g = ag.grad(f)(p)
    return np.sqrt(g @ covariance @ g)
