"""Solutions to the exercises of lesson 12."""

import numpy as np

import autograd_lite as ag


def pair_table(ids, size):
    counts = np.ones((size, size))
    np.add.at(counts, (ids[:-1], ids[1:]), 1)
    return counts / counts.sum(axis=1, keepdims=True)


def cross_entropy(scores, targets):
    return -np.mean(ag.log_softmax(scores, axis=1)[np.arange(len(targets)), targets])


def tempered(p, temperature):
    # When cold it repeats its likeliest names, and when hot it draws letters almost at random.
    powers = p ** (1 / temperature)
    return powers / powers.sum()
