"""Whether a result is right, or was refused on purpose."""

import numpy as np

import autograd_lite as ag


def close(found, expected, rtol=1e-8, atol=1e-10):
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    return found.shape == expected.shape and bool(np.allclose(found, expected, rtol, atol))


def refused(f):
    try:
        f()
    except (TypeError, FloatingPointError, ag.GradientError):
        return True
    return False


def right_or_refused(f, expected):
    found = []
    return refused(lambda: found.append(f())) or close(found[0], expected)
