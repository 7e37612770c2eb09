"""Comparing a solver's derivatives with closed forms, in every mode."""

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as ag

TIGHT = {"rtol": 1e-10, "atol": 1e-12}


def assert_slopes(f, slope, *points, rtol=1e-6):
    """Eagerly, by jvp, and from one compiled program."""
    compiled = ag.compile(ag.jacobian(f))
    for x in points:
        assert_allclose(ag.jacobian(f)(x), slope(x), rtol, 1e-9)
        assert_allclose(compiled(x), slope(x), rtol, 1e-9)
    assert_allclose(ag.jvp(f, (x,), (x,))[1], np.dot(slope(x), x), rtol, 1e-9)


def assert_like(f, closed_form, *points, rtol=1e-6):
    """To second order, against a formula that calls no solver."""
    assert_slopes(f, ag.jacobian(closed_form), *points, rtol=rtol)
    assert_slopes(ag.jacobian(f), ag.jacobian(ag.jacobian(closed_form)), *points, rtol=30 * rtol)
