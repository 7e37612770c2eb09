"""Solutions to the exercises of lesson 7."""

import numpy as np


def softplus_rule(g, out, x):
    return g * np.exp(x - out)


def cumsum_rule(g, out, x):
    return np.cumsum(g[::-1])[::-1]


def exposing_point():
    return 7.0  # the function is flat above 6, where the rule still gives g
