"""Solutions to the exercises of lesson 3."""

import numpy as np

import autograd_lite as ag


def largest_rate(H):
    return 2 / np.linalg.eigvalsh(H).max()


def newton_step(E, w):
    return w - np.linalg.solve(ag.hessian(E)(w), ag.grad(E)(w))


def penalised_hessian(E, w, decay):
    # Every eigenvalue rises by `decay`, and the eigenvectors stay as they are.
    return ag.hessian(E)(w) + decay * np.eye(len(w))
