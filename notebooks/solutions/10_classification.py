"""Solutions to the exercises of lesson 10."""

import numpy as np


def softmax(scores):
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def moderated(mean, variance):
    # The factor is positive, so the likelier class stays the same.
    return 1 / (1 + np.exp(-mean / np.sqrt(1 + np.pi * variance / 8)))


def decide(p, costs):
    return np.argmin(p @ costs, axis=1)
