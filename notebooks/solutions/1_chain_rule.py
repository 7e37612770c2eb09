"""Solutions to the exercises of lesson 1."""

import numpy as np

import autograd_lite as ag


def path_slope(x):
    return (1 - np.tanh(x**2) ** 2) * 2 * x


def two_paths(x):
    return np.exp(x) * np.sin(x) + np.exp(x) * np.cos(x)


def descend(f, start, rate, steps):
    w = ag.Value(start)
    for _ in range(steps):
        f(w).backward()
        w.data -= rate * w.grad
        w.zero_grad()
    return w.data
