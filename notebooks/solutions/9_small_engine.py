"""Solutions to the exercises of lesson 9."""

import numpy as np


class Number:
    """As much of the lesson's class as these answers need."""

    def __init__(self, value, operands=()):
        self.value, self.operands = value, operands


def divide(a, b):
    return Number(a.value / b.value, [(a, 1 / b.value), (b, -a.value / b.value**2)])


def forward_slope(root, x):
    # It gives the slope by one leaf, so a network would need a pass for each weight.
    if root is x:
        return 1.0
    return sum(slope * forward_slope(operand, x) for operand, slope in root.operands)


def matmul_shares(g, A, B):
    return g @ B.T, A.T @ g


def unbroadcast(share, shape):
    share = share.sum(axis=tuple(range(share.ndim - len(shape))))
    stretched = tuple(axis for axis, length in enumerate(shape) if length == 1)
    return np.sum(share, axis=stretched, keepdims=True)
