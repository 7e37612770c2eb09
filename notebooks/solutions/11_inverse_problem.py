"""Solutions to the exercises of lesson 11."""

import numpy as np


def mixture_loss(proportions, means, deviations, t):
    each = np.exp(-(((t - means) / deviations) ** 2) / 2) / (deviations * np.sqrt(2 * np.pi))
    return -np.log(proportions @ each)


def mixture_std(proportions, means, deviations):
    overall = proportions @ means
    return np.sqrt(proportions @ (deviations**2 + (means - overall) ** 2))


def likeliest_branch(proportions, means):
    return means[np.arange(len(means)), proportions.argmax(axis=1)]
