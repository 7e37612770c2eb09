"""Awkward functions, each with its first and second derivative in closed form and hard points."""

import numpy as np
from scipy import special

import autograd_lite as ag


def wave(k, size=1.0, offset=0.0):
    return (
        lambda x: offset + size * np.sin(k * x),
        lambda x: size * k * np.cos(k * x),
        lambda x: -size * k * k * np.sin(k * x),
    )


def growth(k):
    return lambda x: np.exp(k * x), lambda x: k * np.exp(k * x), lambda x: k * k * np.exp(k * x)


def power(n):
    return lambda x: x**n, lambda x: n * x ** (n - 1), lambda x: n * (n - 1) * x ** (n - 2)


LOG = np.log, lambda x: 1 / x, lambda x: -1 / x**2
EDGE = lambda x: np.log(1 - x), lambda x: -1 / (1 - x), lambda x: -1 / (1 - x) ** 2
SHIFTED = lambda x: np.sin(1e9 + x), lambda x: np.cos(1e9 + x), lambda x: -np.sin(1e9 + x)
PEAK = (
    lambda x: 1 / (1e-10 + x * x),
    lambda x: -2 * x / (1e-10 + x * x) ** 2,
    lambda x: (6 * x * x - 2e-10) / (1e-10 + x * x) ** 3,
)

# name: (function and derivatives, the range of points). A fault of 0.01% must show in each.
SHARP = {
    "plain": (wave(1), (0.3, 1.2)),
    "steep": (growth(50), (-3, 3)),
    "very steep": (growth(1e6), (-1e-5, 1e-5)),
    "near overflow": (growth(1), (600, 690)),
    "near underflow": (growth(-1), (500, 600)),
    "oscillating": (wave(1000), (-3, 3)),
    "fast oscillating": (wave(1e6), (0.5, 3)),
    "whole periods": (wave(2048 * np.pi), (0.1, 3)),
    "tiny result": (wave(1, 1e-12), (0.3, 1.2)),
    "tinier result": (wave(1, 1e-100), (0.3, 1.2)),
    "huge result": (wave(1, 1e12), (0.3, 1.2)),
    "tiny point": (LOG, (1e-12, 1e-11)),
    "tinier point": (power(0.5), (1e-100, 1e-99)),
    "tiny point, wide function": (growth(1), (1e-13, 1e-12)),
    "tinier point, wide function": (growth(1), (1e-200, 1e-199)),
    "tiny point, narrow function": (wave(1e13), (1e-12, 1e-11)),
    "huge point": (power(3), (1e12, 1e13)),
    "huge point, slow function": (LOG, (1e12, 1e13)),
    "huge point, narrow function": (wave(1), (1e12, 2e12)),
    "offset point": (wave(1), (1e9, 1e9 + 9)),
    "offset result": (wave(1, offset=1e8), (0.3, 1.0)),
    "near an edge": (EDGE, (1 - 1e-8, 1 - 1e-9)),
    "near a pole": (power(-1), (1e-7, 1e-6)),
    "narrow peak": (PEAK, (1e-5, 1e-4)),
}

# Rounding inside these hides small faults, and must raise no alarm.
NOISY = {
    "offset inside": (SHIFTED, (-1, 1)),
    "offset that cancels": ((lambda x: (1e9 + x) - 1e9, lambda x: 1 + 0 * x, None), (-1, 1)),
    "steps on a slope": ((lambda x: x + SHIFTED[0](x), lambda x: 1 + SHIFTED[1](x), None), (-1, 1)),
    "float32 inside": ((lambda x: np.sin(np.float32(x)), np.cos, None), (-3, 3)),
    "naive softplus": ((lambda x: np.log(1 + np.exp(x)), ag.sigmoid, None), (-60, -10)),
    "naive versine": ((lambda x: 1 - np.cos(x), np.sin, None), (1e-9, 1e-6)),
    "naive remainder": ((lambda x: np.exp(x) - 1 - x, np.expm1, None), (1e-20, 1e-17)),
    "naive tanh slope": ((np.tanh, lambda x: 1 - np.tanh(x) ** 2, None), (5, 25)),
    "gelu tail": (
        (
            lambda x: x * (1 + special.erf(x)),
            lambda x: 2 * ag.sigmoid(0 * x) + special.erf(x) + x * np.exp(-x * x) * 2 / np.pi**0.5,
            None,
        ),
        (-8, -2),
    ),
    "seven digits": ((special.erf, lambda x: 1.128379 * np.exp(-x * x), None), (-2, 2)),
    "too fast to see": (wave(1e17), (1, 2)),
    "faint and fast": (
        (lambda x: x + 1e-12 * np.sin(1e12 * x), lambda x: 1 + np.cos(1e12 * x), None),
        (1, 2),
    ),
    "drowned": (wave(1, offset=1e15), (-1, 1)),
    "a hair from the edge": (EDGE, (1 - 1e-13, 1 - 1e-15)),
}


def operation(functions, first=1.0, second=1.0):
    """A primitive named 'mine', with its first and second derivatives scaled by these factors."""
    f, slope, curvature = functions
    if curvature:
        slope = ag.primitive(slope, lambda g, out, x: g * curvature(x) * second, name="my_slope")
    return ag.primitive(f, lambda g, out, x: g * slope(x) * first, name="mine")
